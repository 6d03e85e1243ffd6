"""Numbers from a user's file: NPY, NPZ, MAT or a text table."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tdrsim.binary.mat_check import check_mat
from tdrsim.checks import Floats, as_columns
from tdrsim.errors import InputError, existing_file, suggest

Key = str | int
BINARY_SUFFIXES = (".npy", ".npz", ".mat")


class Columns(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def numeric(self) -> list[Key]:
        """A key for everything that holds numbers."""

    def find(self, key: Key) -> Key:
        """The same value for every key of the same column."""

    def select(self, keys: Sequence[Key] | None = None) -> Floats:
        """Columns or variables side by side, by name or by number from 1; by default, all."""


def open_columns(path: Path, width: int | None = None) -> Columns:
    """``width`` is the number of columns to expect of a text file, if that is known."""
    if path.suffix.lower() in BINARY_SUFFIXES:
        return _Variables(path, read_variables(path))
    from tdrsim.tables.table import Table

    return Table(path, width=width)


def read_variables(path: Path) -> dict[str, Any]:
    """What a binary file holds, by name. An NPY file holds one, named after the file."""
    suffix = existing_file(path).suffix.lower()
    if suffix == ".mat":
        check_mat(path)
    try:
        if suffix == ".npy":
            return {path.stem: np.load(path, mmap_mode="r")}
        if suffix == ".npz":
            with path.open("rb") as file:
                return dict(np.load(file))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About MATLAB objects, which nobody asks for.
            return {name: value for name, value in _read_mat(path).items() if name[0] not in "_#"}
    except Exception as error:
        # Each library has its own errors for damaged bytes, and many are generic.
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = (
            "it is not plain arrays of numbers, and pickles are never loaded" if pickled else error
        )
        raise InputError(
            f"{path} cannot be read as {suffix[1:].upper()}: {cause}. Save it again."
        ) from error


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import loadmat, matfile_version

    with path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            # pymatreader would call this too, and then copy every array.
            return dict(loadmat(file, simplify_cells=True))
    from pymatreader import read_mat

    return dict(read_mat(path))


def numeric_arrays(variables: Mapping[str, Any]) -> dict[str, Any]:
    """The variables that hold more than one number."""
    return {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc" and value.size > 1
    }


class _Variables:
    def __init__(self, path: Path, variables: Mapping[str, Any]) -> None:
        self._path = path
        # MATLAB keeps a network's weights sparse.
        self._arrays = numeric_arrays(
            {
                name: one.toarray() if hasattr(one, "toarray") else one
                for name, one in variables.items()
            }
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._arrays)

    def select(self, keys: Sequence[Key] | None = None) -> Floats:
        parts = [self._only] if keys is None else [self._columns(key) for key in keys]
        if len({len(part) for part in parts}) > 1:
            lengths = " and ".join(str(len(part)) for part in parts)
            raise InputError(f"{self._path}: {keys} have {lengths} rows. Give equally long ones.")
        return np.hstack(parts)

    @property
    def numeric(self) -> list[Key]:
        return list(self.names if len(self.names) > 1 else range(1, self._only.shape[1] + 1))

    def find(self, key: Key) -> Key:
        if key in self._arrays:
            return key
        if not str(key).isdecimal():
            raise InputError(f"{self._path} has no array {key!r}. {suggest(str(key), self.names)}")
        if not 1 <= int(key) <= self._only.shape[1]:
            raise InputError(
                f"{self._path} has no column {key}. Its columns are 1 to {self._only.shape[1]}."
            )
        return int(key)

    def _columns(self, key: Key) -> Floats:
        found = self.find(key)
        return self._matrix(found) if isinstance(found, str) else self._only[:, found - 1 : found]

    @functools.cached_property
    def _only(self) -> Floats:
        if not self._arrays:
            raise InputError(f"{self._path} holds no array of numbers.")
        if len(self._arrays) > 1:
            raise InputError(f"{self._path} holds {', '.join(self.names)}. Name the one to use.")
        return self._matrix(self.names[0])

    def _matrix(self, name: str) -> Floats:
        array = self._arrays[name]
        row_vector = array.ndim == 2 and len(array) == 1
        return as_columns(f"{self._path}, {name}", np.array(array[0] if row_vector else array))
