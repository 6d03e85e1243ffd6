"""A sweep's file: one table, with a row for each point."""

import functools
import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tdrsim.display import Table, Tabular
from tdrsim.errors import InputError
from tdrsim.experiment.writing import shown
from tdrsim.recording.hdf5 import Format, read_array, read_attributes, read_tree, write_tree

if TYPE_CHECKING:
    import pandas as pd

SWEEP = Format("sweep", 1)

_MESSAGE_BYTES, _ROWS_AT_ONCE, _ROWS_SHOWN = 320, 2048, 10
_HIGHER_IS_BETTER = ("memory_capacity", "processing_capacity", "recall_depth", "rank")


class Sweep(Tabular):
    """A finished sweep. ``axes`` are the swept keys' values, and ``measures`` the columns found."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with SWEEP.open(path) as file:
            try:
                attributes = read_attributes(file)
                self.source: str = attributes["source"]
                self.task: str = attributes["task"]
                self.axes: dict[str, list[Any]] = json.loads(attributes["axes"])
                self.measures: list[str] = list(attributes["measures"])
                self.experiment: str = read_array(file["experiment"])
                self.provenance = read_tree(file["provenance"])
                self.table: NDArray[np.void] = file["points"][()]
                self.reference_table = file["references"][()] if "references" in file else None
            except (KeyError, ValueError) as error:
                raise InputError(f"{path} is damaged: {error}") from error

    def __fspath__(self) -> str:
        return str(self.path)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        keys = ", ".join(self.axes) or "seeds"
        return f"Sweep({str(self.path)!r}, {self.source}, {len(self)} points over {keys})"

    @functools.cached_property
    def points(self) -> list[dict[str, Any]]:
        """One for each row. What was not measured is None."""
        return _as_dicts(self.table)

    @property
    def references(self) -> list[dict[str, Any]]:
        """On a bench: the unchanged experiment, each time that it was revisited."""
        return [] if self.reference_table is None else _as_dicts(self.reference_table)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.points).astype(dict.fromkeys(self.measures, float))

    def values(self, measure: str | None = None) -> NDArray[np.float64]:
        """A dimension for each axis, and a last one for the seeds. NaN where a point failed."""
        if (measure := measure or self.measures[0]) not in self.measures:
            raise InputError(f"{self.path} has no {measure}. It has {', '.join(self.measures)}.")
        return self.table[measure].reshape(*map(len, self.axes.values()), -1).astype(np.float64)

    def medians(self, measure: str | None = None) -> NDArray[np.float64]:
        """Over the seeds that did not fail."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.asarray(np.nanmedian(self.values(measure), axis=-1))

    def sign(self, measure: str | None = None) -> int:
        """What makes a lower value the better."""
        return -1 if (measure or self.measures[0]) in _HIGHER_IS_BETTER else 1

    def ranked(self, count: int) -> list[dict[str, Any]]:
        """The best combinations of the axes, with the medians of their measures."""
        medians = {name: self.medians(name).ravel() for name in self.measures}
        order = np.argsort(self.sign() * medians[self.measures[0]], kind="stable")[:count]
        shape = [len(values) for values in self.axes.values()] or [1]
        return [
            {
                key: self.axes[key][at]
                for key, at in zip(self.axes, np.unravel_index(index, shape), strict=False)
            }
            | {name: _plain(values[index].item()) for name, values in medians.items()}
            for index in order
        ]

    def tables(self) -> list[Table]:
        best, seeds = self.ranked(_ROWS_SHOWN), self.values().shape[-1]
        rows = [
            [
                shown(
                    key, "failed" if value is None else value, digits=5 if key in self.axes else 4
                )
                for key, value in row.items()
            ]
            for row in best
        ]
        medians = f", each the median of {seeds} seeds" * (seeds > 1)
        note = f"The best {len(rows)} of {len(self) // seeds}{medians}. All are in {self.path}."
        if visits := [f"{visit[self.measures[0]]:.4g}" for visit in self.references]:
            note += f"\nThe reference point, in the order played: {', '.join(visits)}."
        return [Table(list(best[0]), rows, note=note)]

    def describe(self) -> dict[str, Any]:
        statuses, counts = np.unique(self.table["status"], return_counts=True)
        return {
            "file": str(self.path),
            "format": SWEEP.name,
            "source": self.source,
            "task": self.task,
            "created": self.provenance.get("created"),
            **self.provenance.get("instruments", {}),
            "swept": {key: len(values) for key, values in self.axes.items()},
            "seeds": self.values().shape[-1],
            "outcomes": {
                one.decode(): int(count) for one, count in zip(statuses, counts, strict=True)
            },
        }

    def as_dict(self) -> dict[str, Any]:
        summary = {**self.describe(), "best": self.ranked(1)[0], "points": self.points}
        return summary | ({"references": self.references} if self.references else {})


def table_type(axes: Mapping[str, Sequence[Any]], measures: Sequence[str]) -> np.dtype[np.void]:
    fields: dict[str, Any] = {}
    for key, values in axes.items():
        kinds = {type(value) for value in values}
        width = max(len(_text(value)) for value in values)
        text = h5py.string_dtype(length=max(width, 1))
        fields[key] = "i8" if kinds == {int} else "f8" if kinds <= {int, float} else text
    fields |= {"seed": "i8", **dict.fromkeys(measures, "f8")}
    fields["status"] = h5py.string_dtype(length=8)
    fields["message"] = h5py.string_dtype(length=_MESSAGE_BYTES)
    return np.dtype(list(fields.items()))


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
    # Cut between letters.
    return _text("" if value is None else value)[: kind.itemsize].decode(errors="ignore").encode()


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_dicts(table: NDArray[np.void]) -> list[dict[str, Any]]:
    names = table.dtype.names or ()
    return [dict(zip(names, map(_plain, row), strict=True)) for row in table.tolist()]
