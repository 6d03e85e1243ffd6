"""Running a software reservoir, or a simulated device, into a recording."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import warn
from tdrsim.core.rows import blocks, rows_at_once
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.io.atomic import check_output
from tdrsim.io.recording.contents import GIVEN_MASKS, GIVEN_SERIES
from tdrsim.io.recording.writer import check_room, write_recording
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.consistency import NOT_FORGETTING
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.reservoirs.discrete import check_room_for_states
from tdrsim.signals.state_noise import relative_noise
from tdrsim.sources.contents import collecting_warnings, contents_of

if TYPE_CHECKING:
    from tdrsim.sources.twin import Twin

_NOISE_STEPS = 1000


def simulate(
    experiment: ExperimentLike,
    output: str | Path,
    *,
    device: str | Path | None = None,
    force: bool = False,
) -> Path:
    """Run the experiment's reservoir on its task, and write the recording to ``output``.

    With a ``device`` file, that device is driven by `[drive]` and seen through a simulated scope.
    """
    experiment = load_experiment(experiment, device=device)
    check_overrides(experiment)
    sources = experiment.files
    output = check_output(output, force=force, sources=sources)
    check_room(output, experiment.task_settings.known_steps, experiment.known_features)
    with collecting_warnings() as caught:
        reservoir, inputs = experiment.reservoir, experiment.task.inputs
        twin = _twin_of(experiment)
        kind = experiment.reservoir_settings.kind
        source, unit = ("simulated device", "V") if twin else ("simulation", "1")
        contents = contents_of(experiment, source, reservoir.features, unit=unit, reservoir=kind)
        with write_recording(output, contents, force=force, sources=sources) as writer:
            for states in twin.states() if twin else _states(reservoir, inputs):
                writer.append(states)
            if not reservoir.forgets(inputs):
                warn(NOT_FORGETTING)
            precision: dict[str, Any] = twin.precision(writer.settled_states()) if twin else {}
            precision["noise"] = math.hypot(
                precision.get("noise", 0), _loop_noise(reservoir, inputs)
            )
            writer.note({"states": precision})
            if twin:
                writer.note({"device": experiment.table("device"), "sampling": asdict(twin.chain)})
            writer.keep_warnings(caught)
    return output


def simulated_states(experiment: Experiment) -> Floats:
    """What `simulate` would record, in memory."""
    reservoir, inputs = experiment.reservoir, experiment.task.inputs
    check_room_for_states(len(inputs), reservoir.features)
    if (twin := _twin_of(experiment)) is None:
        return reservoir.run(inputs)
    states = np.concatenate(list(twin.states()))
    if not reservoir.forgets(inputs):
        warn(NOT_FORGETTING)
    return states


def check_overrides(experiment: Experiment) -> None:
    settings = experiment.reservoir_settings
    if experiment.has("device"):
        remedy = "Set drive.bias for the phase, drive.scale for the input gain, or a key of device."
        experiment.refuse_unread(("node",), "a device", remedy)
    else:
        unread, reader = (*settings.unread, "sampling"), f"this simulated {settings.kind} reservoir"
        experiment.refuse_unread(unread, reader)
        experiment.warn_of_unread_sampling(unread, reader)
    if experiment.has("task") and experiment.task_settings.kind in GIVEN_SERIES:
        experiment.refuse_unread(("task.seed",), "a task whose rows are given")
    mask = experiment.mask_settings if settings.masked and experiment.has("mask") else None
    if mask and mask.kind in GIVEN_MASKS and not mask.bias:
        experiment.refuse_unread(("mask.seed",), "a mask whose weights are given")


def _twin_of(experiment: Experiment) -> "Twin | None":
    if not experiment.has("device"):
        return None
    from tdrsim.sources.twin import Twin

    return Twin(experiment)


def _states(reservoir: Reservoir, inputs: Floats) -> Iterator[Floats]:
    state = None
    for block in blocks(0, len(inputs), rows_at_once(4 * reservoir.features), "Simulating"):
        states, state = reservoir.advance(inputs[block], state)
        yield states


def _loop_noise(reservoir: Reservoir, inputs: Floats) -> float:
    """The noise in the states over their variation, from two runs with different noise."""
    if not isinstance(reservoir, DelayReservoir) or not reservoir.node.noise:
        return 0.0
    runs = np.array(
        [replace(reservoir, seed=seed).advance(inputs[:_NOISE_STEPS])[0] for seed in (0, 1)]
    )
    return relative_noise(*runs[:, runs.shape[1] // 4 :])
