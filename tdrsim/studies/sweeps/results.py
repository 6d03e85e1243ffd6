"""A sweep's file: one table, with a row for each point."""

import functools
import json
import math
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Integers
from tdrsim.core.display import Table, Tabular
from tdrsim.core.errors import InputError
from tdrsim.experiment.writer import shown
from tdrsim.io.recording.hdf5 import Format, read_array, read_attributes, read_tree
from tdrsim.studies.dynamics.changes import CHAOS_CHANGES, OSCILLATION_CHANGES, changes, evenly
from tdrsim.studies.dynamics.exponent import is_chaotic
from tdrsim.studies.sweeps.table import STATUSES, as_dicts, plain, read_table
from tdrsim.studies.sweeps.varied_keys import common_task_name

if TYPE_CHECKING:
    import pandas as pd

SWEEP = Format("sweep", 1)
VALIDATION = "validation_"

_DESCRIPTION = ("source", "task", "axes", "following", "measures")
_ROWS_SHOWN = 10
_HIGHER_IS_BETTER = (
    "memory_capacity",
    "processing_capacity",
    "recall_depth",
    "rank",
    "consistency",
)
# Measures that describe a point and do not rank it: what they tell of, and its changes.
_DESCRIPTIVE = {
    "lyapunov_per_step": ("are chaotic", CHAOS_CHANGES),
    "swing": ("oscillate without input", OSCILLATION_CHANGES),
}


def checksum_of(file: h5py.File) -> int:
    """Of a sweep's text, which HDF5 does not guard. The tables' compression has its own."""
    attributes = read_attributes(file)
    attributes = {name: attributes.get(name) for name in _DESCRIPTION}
    texts = [attributes, read_array(file["experiment"]), read_tree(file["provenance"])]
    return zlib.crc32(json.dumps(texts, sort_keys=True).encode())


class Sweep(Tabular):
    """A finished sweep. ``axes`` are the swept keys' values, and ``measures`` the columns found.

    The measures are of the test rows, except the ``criterion``, by which the best is chosen.
    A sweep of the Lyapunov exponent or of the undriven swing has neither.
    ``experiment`` is what the sweep started from, and ``varied`` its keys that the points change.

    >>> small = td.load_experiment(td.init(), {"mask.nodes": 10, "task.train": 300})
    >>> found = td.sweep(small, {"node.phase": "-1.5:-1:3"}, "map.h5", workers=1)
    >>> td.Sweep("map.h5").values("nmse").shape  # Phases, and seeds.
    (3, 1)
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with SWEEP.open(path) as file:
            attributes = read_attributes(file)
            if "checksum" in attributes and attributes["checksum"] != checksum_of(file):
                raise ValueError("its description does not match its checksum")
            self.source: str = attributes["source"]
            self.axes: dict[str, list[Any]] = json.loads(attributes["axes"])
            self.measures: list[str] = list(attributes["measures"])
            self.experiment: str = read_array(file["experiment"])
            self.task = common_task_name(attributes["task"], self.experiment, self.axes)
            self.provenance = read_tree(file["provenance"])
            self.table = read_table(file["points"])
            played = "turn" in (self.table.dtype.names or ())
            self.reference_table = read_table(file["references"]) if played else None
            # Naming the columns shows that none is lost.
            columns = self.table[[*{*self.axes, "seed", *self.measures, "message"}]]
            self.seeds: int = columns.reshape(*map(len, self.axes.values()), -1).shape[-1]
            following = json.loads(attributes.get("following", "[]"))
            self.varied: list[str] = [*self.axes, *following, *["seed"] * (self.seeds > 1)]
        # Nothing is fitted for the consistency, so it needs no rows of its own to be chosen on.
        criteria = VALIDATION + self.measures[0], "consistency"
        self.criterion = next((name for name in criteria if name in self.measures), None)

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
        return as_dicts(self.table)

    @property
    def references(self) -> list[dict[str, Any]]:
        """On a bench: the unchanged experiment, each time that it was revisited."""
        return [] if self.reference_table is None else as_dicts(self.reference_table)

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
        name = (measure or self.measures[0]).removeprefix(VALIDATION)
        return -1 if name in _HIGHER_IS_BETTER else 1

    def statuses(self) -> NDArray[np.str_]:
        """A dimension for each axis. It is "ok" only where every seed's is."""
        return np.asarray(np.array(STATUSES)[self._status_codes.max(axis=-1)])

    @functools.cached_property
    def _status_codes(self) -> Integers:
        matches = self.table["status"][:, np.newaxis] == np.array(STATUSES, "S")
        codes: Integers = matches.argmax(axis=1).reshape(*map(len, self.axes.values()), -1)
        return codes

    @functools.cached_property
    def order(self) -> tuple[Integers, Integers]:
        """Flat indices of the combinations that may be chosen, best first, and of the others.

        One that failed under some seeds comes after those that never did, since its median is
        that of its luckier seeds.
        """
        codes = self._status_codes.reshape(-1, self.seeds)
        errors = np.full(len(codes), math.nan)
        if self.criterion:
            errors = self.sign() * self.medians(self.criterion).ravel()
        sound = np.isfinite(errors) & (codes.max(axis=1) <= STATUSES.index("diverged"))
        order = np.lexsort((errors, np.count_nonzero(codes, axis=1)))
        return order[sound[order]], np.flatnonzero(~sound)

    def ranked(self, count: int) -> list[dict[str, Any]]:
        """The stable combinations that did best on the validation rows, with their medians."""
        return self._combinations(self.order[0][:count])

    @property
    def best(self) -> dict[str, Any] | None:
        return next(iter(self.ranked(1)), None)

    def _combinations(self, indices: Integers) -> list[dict[str, Any]]:
        columns: dict[str, Any] = {name: self.medians(name).ravel() for name in self.measures}
        columns["status"] = self.statuses().ravel()
        shape = [len(values) for values in self.axes.values()] or [1]
        return [
            {
                key: self.axes[key][at]
                for key, at in zip(self.axes, np.unravel_index(index, shape), strict=False)
            }
            | {name: plain(values[index].item()) for name, values in columns.items()}
            for index in indices
        ]

    def tables(self) -> list[Table]:
        indices = np.concatenate(self.order)[:_ROWS_SHOWN]
        if self.measures[0] in _DESCRIPTIVE:
            indices = evenly(len(self) // self.seeds, 2 * _ROWS_SHOWN + 1)
        listed = self._combinations(indices)
        names = list(listed[0])
        if all(row["status"] == "ok" for row in listed):
            names.remove("status")
        rows = [
            [
                "" if row[key] is None else shown(key, row[key], digits=4 + (key in self.axes))
                for key in names
            ]
            for row in listed
        ]
        medians = f", each the median of {self.seeds} seeds" * (self.seeds > 1)
        notes = [f"{len(rows)} of {len(self) // self.seeds}{medians}. All are in {self.path}."]
        notes += self._notes_on_the_choice()
        if visits := [shown("", visit[self.measures[0]], digits=4) for visit in self.references]:
            notes.append(f"The reference point, in the order played: {', '.join(visits)}.")
        return [Table(names, rows, note="\n".join(notes))]

    def _notes_on_the_choice(self) -> list[str]:
        if self.measures[0] in _DESCRIPTIVE:
            return self._notes_on_the_changes()
        if not self.criterion:
            return [
                "No best is named: this file has only the test rows' results, and the best of "
                "those would flatter. Run the sweep again to choose on validation rows."
            ]
        validated = self.criterion.startswith(VALIDATION)
        if not len(chosen := self.order[0]):
            lacking = "is both stable and measured on validation rows" if validated else "responds"
            return [f"No best is named: no point {lacking}."]
        others = " The other results are of the test rows." * validated
        notes = [f"The best is first, by {self.criterion}.{others}"]
        if unstable := np.count_nonzero(self.statuses() == "unstable"):
            notes.append(f"{unstable} cannot be chosen, being unstable.")
        messages = self.table["message"].reshape(-1, self.seeds)[chosen[0]]
        return notes + [f"Of the best: {text.decode()}" for text in messages[messages != b""][:1]]

    def _notes_on_the_changes(self) -> list[str]:
        state, change = _DESCRIPTIVE[self.measures[0]]
        values = [*map(plain, self.medians().ravel().tolist())]
        if "lyapunov_error" in self.measures:
            errors = map(plain, self.medians("lyapunov_error").ravel().tolist())
            values = [
                one and is_chaotic(one, error) for one, error in zip(values, errors, strict=True)
            ]
        notes = [
            f"{sum(map(bool, values))} of {len(values)} {state}. No best is named: this "
            "measure describes a point, and does not rank it."
        ]
        if len(self.axes) == 1:
            notes += changes(change, *next(iter(self.axes.items())), values)
        return notes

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
            "seeds": self.seeds,
            "outcomes": {
                one.decode(): int(count) for one, count in zip(statuses, counts, strict=True)
            },
        }

    def as_dict(self) -> dict[str, Any]:
        chosen = {"best": self.best, "chosen_by": self.criterion}
        summary = {**self.describe(), **chosen, "points": self.points}
        return summary | ({"references": self.references} if self.references else {})
