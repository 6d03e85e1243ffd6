"""Scoring states on a task: train on its training rows, and measure on its test rows."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.checks import Floats, check_count
from tdrsim.display import Table, Tabular
from tdrsim.errors import InputError, warn
from tdrsim.readout.baselines import DEFAULT_TAPS, baselines
from tdrsim.readout.cases import FoldUnit, cases_of
from tdrsim.readout.metrics import nmse
from tdrsim.readout.ridge import LEAST_ROWS, Ridge
from tdrsim.readout.tally import Tally
from tdrsim.readout.transfer import conditions, mismatches
from tdrsim.recording.contents import Task
from tdrsim.recording.reader import RecordingLike, opened
from tdrsim.rows import Rows, SelectedRows

_WIDEST_CONFUSION = 30


@dataclass(frozen=True, eq=False)
class Score(Tabular):
    """Errors on the test rows. NMSE is the mean squared error over the target's variance.

    Symbols and classes also get a ``tally``. With folds, the errors are those of every fold's
    test cases together, and ``readout`` is the last fold's.
    """

    name: str
    task: str
    nmse: float
    tested: str
    readout: Ridge = field(repr=False)
    predicted: Floats = field(repr=False)
    targets: Floats = field(repr=False)
    tally: Tally | None = field(default=None, repr=False)
    baselines: tuple["Score", ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def nrmse(self) -> float:
        return math.sqrt(self.nmse)

    def tables(self) -> list[Table]:
        counted = ("Errors", "Error rate", "95% interval") if self.tally else ()
        rows = [result._row() for result in (self, *self.baselines)]
        tables = [Table(("", "NMSE", "NRMSE", *counted), rows, f"{self.task}, {self.tested}")]
        if self.tally and len(labels := self.tally.labels) <= _WIDEST_CONFUSION:
            counts = zip(labels, self.tally.confusion.tolist(), strict=True)
            title = "Confusion: a row for each true value, a column for each answer"
            tables.append(Table(("", *labels), [(name, *row) for name, row in counts], title))
        return tables

    def _row(self) -> tuple[object, ...]:
        if (tally := self.tally) is None:
            return self.name, self.nmse, self.nrmse
        interval = "{:.2g} to {:.2g}".format(*tally.interval)
        return self.name, self.nmse, self.nrmse, tally.errors, tally.error_rate, interval

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "task": self.task,
            "tested": self.tested,
            "nmse": self.nmse,
            "nrmse": self.nrmse,
            **(self.tally.as_dict() if self.tally else {}),
            "features": len(self.readout.weights),
            "penalties": self.readout.penalties.tolist(),
            "baselines": [baseline.as_dict() for baseline in self.baselines],
            "warnings": list(self.warnings),
        }


def score(
    recording: RecordingLike,
    *,
    readout: Ridge | str | Path | None = None,
    penalty: float | None = None,
    taps: int = DEFAULT_TAPS,
    folds: int | None = None,
    by: FoldUnit = "group",
) -> Score:
    """Score a recording, beside a linear filter of its last ``taps`` inputs on the same split.

    A trained ``readout``, or its file, is applied as it is. Otherwise one is trained. Sequences
    can be cross-validated in ``folds`` that keep groups together, or ``by`` single sequences.
    """
    check_count(taps=taps)
    readout = Ridge.load(readout) if isinstance(readout, str | Path) else readout
    if readout is not None and (penalty is not None or folds is not None):
        raise InputError("A saved readout is not trained again. Leave out the penalty and folds.")
    with opened(recording) as source:
        task, name = source.task, str(source.path)
        try:
            result = score_states(
                source.states, task, name=name, readout=readout, penalty=penalty, folds=folds, by=by
            )
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        notes = [*source.warnings, *(mismatches(source, readout) if readout else [])]
        if readout is None:
            result.readout.conditions = conditions(source)
    for note in notes:
        warn(f"{name}: {note}")
    trainable = readout is None or len(task.train) >= LEAST_ROWS
    rivals = (
        score_baselines(task, len(result.readout.weights), taps, folds, by) if trainable else ()
    )
    return replace(result, baselines=rivals, warnings=tuple(notes))


def score_baselines(
    task: Task,
    features: int,
    taps: int = DEFAULT_TAPS,
    folds: int | None = None,
    by: FoldUnit = "group",
) -> tuple[Score, ...]:
    return tuple(
        score_states(states, task, name=name, folds=folds, by=by)
        for name, states in baselines(task, features, taps).items()
    )


def score_states(
    states: Rows,
    task: Task,
    *,
    name: str = "states",
    readout: Ridge | None = None,
    penalty: float | None = None,
    folds: int | None = None,
    by: FoldUnit = "group",
) -> Score:
    """Score states that hold one row for each step of the task."""
    cases = cases_of(states, task, folds, by)
    targets = cases.targets[np.concatenate([test for _, test in cases.divisions])]
    unit = "rows" if task.sequences is None else "sequences"
    if len(targets) < 2:
        raise InputError(f"There are {len(targets)} test {unit}. Give at least 2.")
    parts = []
    for train, test in cases.divisions:
        if readout is None and len(train) < LEAST_ROWS:
            raise InputError(f"There are {len(train)} training {unit}. Give {LEAST_ROWS} or more.")
        trained = readout or Ridge(penalty).fit(cases.rows(train), cases.targets[train])
        parts.append(trained.predict(cases.rows(test)).reshape(len(test), -1))
    predicted = np.concatenate(parts)
    if predicted.shape != targets.shape:
        raise InputError(
            f"The readout gives {predicted.shape[1]} target(s), not {targets.shape[1]}."
        )
    tally = None
    if task.target_kind == "classes":
        tally = Tally.of_classes(predicted, targets, task.classes)
        # All columns as one, since a class that is missing from the test has no variance.
        error = nmse(predicted.ravel(), targets.ravel())
    else:
        error = nmse(predicted, targets)
    if task.target_kind == "symbols":
        tally = Tally.of_symbols(predicted, targets, np.unique(cases.targets))
    tested = f"{len(targets)} {unit} in {folds} folds" if folds else f"{len(targets)} test {unit}"
    return Score(name, task.name, error, tested, trained, predicted, targets, tally)


def validation_nmse(states: Floats, task: Task) -> float:
    """On the last fifth of the training rows. A series' states may stop after them."""
    assert task.targets is not None
    if task.sequences is None:
        train = task.train[task.train < len(states)]
        rows, targets = SelectedRows(states, train)[:], task.targets[train]
    else:
        cases = cases_of(states, task)
        train = cases.divisions[0][0]
        rows, targets = cases.rows(train)[:], cases.targets[train]
    variance = targets.var(axis=0)
    return float(
        np.mean(Ridge().fit(rows, targets).validation_mse / np.where(variance, variance, 1))
    )
