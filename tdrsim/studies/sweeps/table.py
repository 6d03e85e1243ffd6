"""A sweep's rows as an HDF5 table."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tdrsim.io.recording.hdf5 import write_tree

STATUSES = ("ok", "failed", "diverged", "no response", "unstable")
"""From the mildest on. Several seeds together have the last that any of them has."""

_MESSAGE_BYTES, _ROWS_AT_ONCE = 320, 2048


def table_type(axes: Mapping[str, Sequence[Any]], measures: Sequence[str]) -> np.dtype[np.void]:
    fields: dict[str, Any] = {}
    for key, values in axes.items():
        kinds = {type(value) for value in values}
        width = max(len(_text(value)) for value in values)
        text = h5py.string_dtype(length=max(width, 1))
        fields[key] = "i8" if kinds == {int} else "f8" if kinds <= {int, float} else text
    fields |= {"seed": "i8", **dict.fromkeys(measures, "f8")}
    fields["status"] = h5py.string_dtype(length=max(map(len, STATUSES)))
    fields["message"] = h5py.string_dtype(length=_MESSAGE_BYTES)
    return np.dtype(list(fields.items()))


def read_table(dataset: h5py.Dataset) -> NDArray[np.void]:
    table: NDArray[np.void] = dataset[()]
    # HDF5 gives zeros for a stretch whose address is lost.
    if not np.isin(table["status"], np.array(STATUSES, "S")).all():
        raise ValueError(f"rows of {dataset.name} are missing")
    return table


def write_table(
    file: h5py.File,
    name: str,
    kind: np.dtype[np.void],
    count: int,
    rows: Iterable[Mapping[str, Any]],
) -> None:
    dataset = file.create_dataset(name, (count,), kind, compression="gzip")
    remaining = iter(rows)
    for start in range(0, count, _ROWS_AT_ONCE):
        block = [
            tuple(_stored(row.get(key), kind[key]) for key in kind.names or ())
            for row in islice(remaining, _ROWS_AT_ONCE)
        ]
        dataset[start : start + len(block)] = np.array(block, kind)
    write_tree(dataset, {"axes": "point"})


def _text(value: Any) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def _stored(value: Any, kind: np.dtype[Any]) -> Any:
    if kind.kind != "S":
        return math.nan if value is None else value
    text = _text("" if value is None else value)
    if len(text) <= kind.itemsize:
        return text
    # After the last whole sentence or, if the first is too long, between letters.
    end = text.rfind(b". ", 0, kind.itemsize + 1) + 1
    return text[:end] or text[: kind.itemsize - 3].decode(errors="ignore").encode() + b"..."


def plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_dicts(table: NDArray[np.void]) -> list[dict[str, Any]]:
    names = table.dtype.names or ()
    return [dict(zip(names, map(plain, row), strict=True)) for row in table.tolist()]
