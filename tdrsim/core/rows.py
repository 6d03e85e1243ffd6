"""Matrices that are read a block of rows at a time, and so may exceed memory."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.progress import track


class Rows(Protocol):
    """An array, an h5py dataset, or anything else whose rows can be sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


def blocks(start: int, stop: int, size: int, description: str) -> Iterator[slice]:
    for first in track(range(start, stop, size), description):
        yield slice(first, min(first + size, stop))


def rows_at_once(width: int) -> int:
    """Rows in a block of about 8 MB."""
    return max((1 << 20) // width, 1)


class SelectedRows:
    """Some rows of a matrix."""

    def __init__(self, matrix: Rows, rows: Integers) -> None:
        self._matrix, self._rows = matrix, rows
        self.shape = (len(rows), matrix.shape[1])

    def __getitem__(self, rows: slice) -> Floats:
        wanted = self._rows[rows]
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) != 1) + 1)
        parts = [self._matrix[run[0] : run[-1] + 1] for run in runs]
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


class DelayedInputs:
    """Row n holds u[n], u[n - 1] and so on, for ``taps`` steps. Before the start they are zero."""

    def __init__(self, inputs: Floats, taps: int) -> None:
        padded = np.pad(inputs, [(taps - 1, 0), (0, 0)])
        self._windows = np.lib.stride_tricks.sliding_window_view(padded, taps, axis=0)[..., ::-1]
        self.shape = (len(inputs), taps * inputs.shape[1])

    def __getitem__(self, rows: slice) -> Floats:
        return self._windows[rows].reshape(-1, self.shape[1])
