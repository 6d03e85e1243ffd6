"""From states that are already cut to a recording."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tdrsim import tasks
from tdrsim.arrays import Columns, Key, open_columns
from tdrsim.checks import Floats, check_count
from tdrsim.errors import InputError, suggest, warn
from tdrsim.experiment.experiment import ExperimentLike, load_experiment
from tdrsim.output import check_output
from tdrsim.recording.contents import Contents, Task
from tdrsim.recording.writer import write_recording
from tdrsim.running.common import collecting_warnings
from tdrsim.traces.health import clipping_and_step, clipping_warning

_SAMPLED_ROWS = 5000

Keys = Key | Sequence[Key]


def import_states(
    table: str | Path,
    output: str | Path,
    *,
    inputs: Keys = (),
    states: Keys = (),
    targets: Keys = (),
    exclude: Keys = (),
    horizon: int = 0,
    washout: int | None = None,
    train: int | None = None,
    test: int | None = None,
    experiment: ExperimentLike | None = None,
    unit: str = "unknown",
    force: bool = False,
) -> Path:
    """Write a recording of the columns or variables of a text table, NPY, NPZ or MAT file.

    Each is named, numbered from 1 (``3``, or ``"2-51"``), or matched by a pattern with ``*`` and
    ``?``. By default the states are all columns that have no other role. The target of a row is
    ``horizon`` rows later: in ``targets`` or, without those, in the inputs. In place of inputs,
    targets and split, an ``experiment`` can supply its task.
    """
    table, loaded = Path(table), None if experiment is None else load_experiment(experiment)
    sources = [table, *(loaded.files if loaded else [])]
    check_output(output, force=force, sources=sources)
    columns = open_columns(table)
    chosen_inputs, chosen_targets, left_out = (
        _expand(columns, keys, table) for keys in (inputs, targets, exclude)
    )
    taken = {columns.find(key) for key in (*chosen_inputs, *chosen_targets, *left_out)}
    named = _expand(columns, states, table) or columns.numeric
    chosen_states = [key for key in named if columns.find(key) not in taken]
    if not chosen_states:
        raise InputError(f"{table} has no columns left for the states. Name them with --states.")
    values = columns.select(chosen_states)
    split = {"washout": washout, "train": train, "test": test}
    if loaded:
        if chosen_inputs or chosen_targets or horizon or set(split.values()) != {None}:
            raise InputError("The experiment gives the inputs, targets and split. Leave those out.")
        task = loaded.task
        values = _one_row_a_step(values, len(task.split), table)
    elif not chosen_inputs:
        raise InputError(
            f"Name the input with --inputs, or give --experiment. {suggest('', columns.names)}"
        )
    else:
        given = columns.select(chosen_inputs)
        values = _one_row_a_step(values, len(given), table)
        wanted = columns.select(chosen_targets) if chosen_targets else None
        task = tasks.divide(
            _task(given, wanted, horizon, table), washout=washout, train=train, test=test
        )
    if len(task.split) >= 20:
        values = _without_impostors(values, task, keep_inputs=bool(states))
    provenance = {"import": {"file": str(table)}}
    contents = Contents("import", task, values.shape[1], unit, provenance=provenance)
    with (
        collecting_warnings() as caught,
        write_recording(output, contents, force=force, sources=sources) as writer,
    ):
        if clipped := clipping_and_step(values[:: values.size // 2_000_000 + 1])[0]:
            warn(clipping_warning(clipped))
        writer.append(values[: len(task.split)])
        writer.keep_warnings(caught)
    return Path(output)


def _expand(columns: Columns, keys: Keys, table: Path) -> list[Key]:
    found: list[Key] = []
    for key in [keys] if isinstance(keys, Key) else keys:
        if isinstance(key, int) or key in columns.names:
            found.append(key)
        elif span := re.fullmatch(r"(\d+)[-:](\d+)", key):
            columns.find(int(span[2]))
            found += range(int(span[1]), int(span[2]) + 1)
        elif re.search(r"[*?]", key):
            # Brackets stay as they are: they are common in names, as in "8_V[V]".
            pattern = re.escape(key).replace(r"\*", ".*").replace(r"\?", ".")
            matches = [
                name
                for name in columns.names
                if name and re.fullmatch(pattern, name, re.IGNORECASE)
            ]
            if not matches:
                raise InputError(
                    f"No name in {table} matches {key!r}. {suggest('', columns.names)}"
                )
            found += matches
        else:
            found.append(key)
    return list({columns.find(key): key for key in found}.values())


def _without_impostors(values: Floats, task: Task, keep_inputs: bool) -> Floats:
    """No reservoir made a time stamp, a row number, or a copy of the target or of the input."""
    sample = values[: min(len(task.split), _SAMPLED_ROWS)]
    known = [
        *([] if task.targets is None else [task.targets]),
        *([] if keep_inputs else [task.inputs]),
    ]
    impostor = (np.diff(values[:_SAMPLED_ROWS], axis=0) > 0).all(axis=0)
    if known:
        own, given = (_unit_columns(one[: len(sample)]) for one in (sample, np.hstack(known)))
        impostor |= (np.abs(own.T @ given) > 1 - 1e-9).any(axis=1)
    if impostor.all():
        raise InputError("The states only count up, or copy the input or the target. Name others.")
    return values[:, ~impostor]


def _unit_columns(values: Floats) -> Floats:
    centred: Floats = values - values.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return centred


def _one_row_a_step(values: Floats, steps: int, table: Path) -> Floats:
    if len(values) != steps == values.shape[1]:
        return values.T
    if len(values) != steps:
        raise InputError(f"{table} has {len(values)} rows of states for {steps} input steps.")
    return values


def _task(inputs: Floats, targets: Floats | None, horizon: int, table: Path) -> Task:
    check_count(0, horizon=horizon)
    if targets is None and not horizon:
        return tasks.from_arrays(inputs, name=table.name)
    if targets is not None and len(targets) > len(inputs) and horizon:
        # A series that goes on after the last input has targets for more of the rows.
        later = targets[horizon : horizon + len(inputs)]
        return tasks.from_arrays(inputs[: len(later)], later, name=table.name)
    return tasks.predict_ahead(inputs, horizon, targets, name=table.name)
