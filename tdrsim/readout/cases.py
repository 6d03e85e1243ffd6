"""What a readout is trained and tested on: a task's rows, or one mean row for each sequence."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from tdrsim.checks import Floats, Integers, check_count
from tdrsim.errors import InputError, suggest
from tdrsim.folds import spread_evenly
from tdrsim.progress import track
from tdrsim.recording.contents import TEST, TRAIN, UNUSED, Sequences, Task
from tdrsim.rows import Rows, SelectedRows

FoldUnit = Literal["group", "sequence"]


@dataclass(frozen=True, eq=False)
class Cases:
    """``divisions`` holds the training and the test cases of each fold."""

    states: Rows
    targets: Floats
    divisions: list[tuple[Integers, Integers]]

    def rows(self, chosen: Integers) -> Rows:
        return SelectedRows(self.states, chosen)


def cases_of(states: Rows, task: Task, folds: int | None = None, by: FoldUnit = "group") -> Cases:
    if by not in get_args(FoldUnit):
        raise InputError(f"by is {by!r}. {suggest(by, get_args(FoldUnit))}")
    if task.targets is None:
        raise InputError("There are no targets to score against. Give the task some.")
    if states.shape[0] != len(task.split):
        raise InputError(f"There are {states.shape[0]} rows of states for {len(task.split)} steps.")
    sequences = task.sequences
    if sequences is None:
        if folds is not None:
            raise InputError(
                "Folds share out sequences, and this task is one series in time order."
            )
        return Cases(states, task.targets, [(task.train, task.test)])
    last_rows = sequences.start + sequences.length - 1
    split = task.split[last_rows]
    groups = sequences.group if by == "group" else np.arange(len(split))
    if folds is None:
        divisions = [(np.flatnonzero(split == TRAIN), np.flatnonzero(split == TEST))]
    else:
        divisions = _folds(sequences.label, groups, np.flatnonzero(split != UNUSED), folds)
    # The penalty is chosen on the last fifth, which must be a fair share too.
    divisions = [
        (train[_places(sequences.label, groups, train).argsort(kind="stable")], test)
        for train, test in divisions
    ]
    return Cases(sequence_means(states, sequences), task.targets[last_rows], divisions)


def sequence_means(states: Rows, sequences: Sequences) -> Floats:
    spans = list(zip(sequences.start, sequences.start + sequences.length, strict=True))
    return np.array([states[start:stop].mean(axis=0) for start, stop in track(spans, "Averaging")])


def _places(labels: Integers, groups: Integers, chosen: Integers) -> Floats:
    return spread_evenly(labels[chosen], groups[chosen], np.random.default_rng(0))


def _folds(
    labels: Integers, groups: Integers, used: Integers, folds: int
) -> list[tuple[Integers, Integers]]:
    check_count(2, folds=folds)
    units = len(np.unique(groups[used]))
    if folds > units:
        raise InputError(
            f"{folds} folds need as many groups or sequences, and there are {units}. Use fewer."
        )
    fold = (_places(labels, groups, used) * folds).astype(np.int64)
    return [(used[fold != number], used[fold == number]) for number in range(folds)]
