"""What a study chooses by: the last fifth of the training rows, and never a test row."""

from dataclasses import replace

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.core.rows import Rows
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.contents import TEST, TRAIN, UNUSED, Sequences, Task
from tdrsim.readout.capacity import Capacity, capacity_of_states
from tdrsim.readout.ridge import Ridge

_MIN_CAPACITY_ROWS = 100


def training_part(task: Task) -> Task:
    """The task up to its last training row. Its test rows or sequences all come later."""
    stop, sequences = task.train[-1] + 1, task.sequences
    if sequences is not None:
        kept = sequences.start < stop
        sequences = Sequences(*(column[kept] for column in vars(sequences).values()))
    targets = None if task.targets is None else task.targets[:stop]
    inputs, split = task.inputs[:stop], task.split[:stop]
    return replace(task, inputs=inputs, targets=targets, split=split, sequences=sequences)


def validation_task(task: Task, min_rows: int = 0) -> Task:
    """A series that is tested on its validation rows. Its own test rows are unused."""
    train = task.train
    split = np.where(task.split == TRAIN, TRAIN, UNUSED).astype(np.int8)
    split[train[-max(len(train) // 5, min_rows) :]] = TEST
    return replace(task, split=split)


def validation_capacity(
    states: Rows, task: Task, *, max_degree: int, max_lag: int | None = None
) -> Capacity:
    held_out = validation_task(task, _MIN_CAPACITY_ROWS)
    try:
        return capacity_of_states(states, held_out, max_lag=max_lag, max_degree=max_degree)
    except InputError as error:
        raise InputError(f"With validation rows set aside from task.train: {error}") from error


def validation_nmse_of(readout: Ridge, task: Task) -> float:
    """What `validation_nmse` gives, from a readout that has been trained on the task already."""
    assert task.targets is not None
    cases = np.arange(len(task.split)) if task.sequences is None else task.sequences.start
    variance = task.targets[cases[task.split[cases] == TRAIN]].var(axis=0)
    return float(np.mean(readout.validation_mse / np.where(variance, variance, 1)))


def has_fixed_data(experiment: Experiment) -> bool:
    """Whether its data come from a file, so that no seed gives new ones."""
    return not experiment.task_settings.known_steps


def with_fixed_split(experiment: Experiment) -> Experiment:
    """The same experiment, whose test sequences stay its test sequences under any other seed."""
    if experiment.task.sequences is None or experiment.task_settings.seed is not None:
        return experiment
    return experiment.with_settings({"task.seed": experiment.seed})


def tested_cases(task: Task) -> set[int]:
    """The test rows, or the test sequences, by their place in the data."""
    if task.sequences is None:
        return set(task.test.tolist())
    return set(task.notes["sequence_order"][task.split[task.sequences.start] == TEST].tolist())
