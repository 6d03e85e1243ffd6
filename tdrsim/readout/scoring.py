"""Scoring states on a task: train on its training rows, and measure on its test rows."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from tdrsim.checks import Floats, check_count
from tdrsim.errors import InputError, warn
from tdrsim.readout.metrics import nmse
from tdrsim.readout.ridge import LEAST_ROWS, Ridge
from tdrsim.readout.rows import DelayedInputs, Rows, SelectedRows
from tdrsim.readout.transfer import conditions, mismatches
from tdrsim.recording.contents import Task
from tdrsim.recording.reader import RecordingLike, opened

DEFAULT_TAPS = 20
_WIDEST_FILTER = 2000


@dataclass(frozen=True, eq=False)
class Score:
    """Errors on the test rows. NMSE is the mean squared error over the target's variance."""

    name: str
    task: str
    nmse: float
    readout: Ridge = field(repr=False)
    predicted: Floats = field(repr=False)
    targets: Floats = field(repr=False)
    baselines: tuple["Score", ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def nrmse(self) -> float:
        return math.sqrt(self.nmse)

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "task": self.task,
            "nmse": self.nmse,
            "nrmse": self.nrmse,
            "test_rows": len(self.targets),
            "features": len(self.readout.weights),
            "penalties": self.readout.penalties.tolist(),
            "baselines": [baseline.as_dict() for baseline in self.baselines],
            "warnings": list(self.warnings),
        }


def score(
    recording: RecordingLike,
    *,
    readout: Ridge | None = None,
    penalty: float | None = None,
    taps: int = DEFAULT_TAPS,
) -> Score:
    """Score a recording, beside a linear filter of its last ``taps`` inputs on the same split.

    A trained ``readout`` is applied as it is. Otherwise a new one is trained.
    """
    check_count(taps=taps)
    if readout is not None and penalty is not None:
        raise InputError("A saved readout is not trained again. Leave out the penalty.")
    with opened(recording) as source:
        task, name = source.task, str(source.path)
        try:
            result = score_states(source.states, task, name=name, readout=readout, penalty=penalty)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        notes = [*source.warnings, *(mismatches(source, readout) if readout else [])]
        if readout is None:
            result.readout.conditions = conditions(source)
    for note in notes:
        warn(f"{name}: {note}")
    baselines = (linear_filter(task, taps),) if len(task.train) >= LEAST_ROWS else ()
    return replace(result, baselines=baselines, warnings=tuple(notes))


def score_states(
    states: Rows,
    task: Task,
    *,
    name: str = "states",
    readout: Ridge | None = None,
    penalty: float | None = None,
) -> Score:
    """Score states that hold one row for each step of the task."""
    if task.targets is None:
        raise InputError("There are no targets to score against. Give the task some.")
    if states.shape[0] != len(task.split):
        raise InputError(f"There are {states.shape[0]} rows of states for {len(task.split)} steps.")
    if len(task.test) < 2:
        raise InputError(f"There are {len(task.test)} test rows. Give at least 2.")
    if readout is None:
        readout = Ridge(penalty).fit(SelectedRows(states, task.train), task.targets[task.train])
    targets = task.targets[task.test]
    predicted = readout.predict(SelectedRows(states, task.test)).reshape(len(targets), -1)
    return Score(name, task.name, nmse(predicted, targets), readout, predicted, targets)


def linear_filter(task: Task, taps: int = DEFAULT_TAPS) -> Score:
    """The score of a readout on the inputs themselves. Nonlinear computation has to beat it."""
    taps = max(min(taps, _WIDEST_FILTER // task.inputs.shape[1], len(task.inputs)), 1)
    return score_states(DelayedInputs(task.inputs, taps), task, name=f"linear filter, {taps} taps")
