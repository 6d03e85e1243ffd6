"""Running a software reservoir into a recording."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tdrsim.checks import Floats
from tdrsim.errors import TdrsimWarning, warn
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.models.delay.reservoir import DelayReservoir
from tdrsim.models.forgetting import NOT_FORGETTING
from tdrsim.output import check_output
from tdrsim.recording.contents import Contents
from tdrsim.recording.writer import RecordingWriter, check_room, write_recording
from tdrsim.rows import blocks, rows_at_once
from tdrsim.sampling.degrading import relative_noise

_NOISE_STEPS = 1000


def simulate(experiment: ExperimentLike, output: str | Path, *, force: bool = False) -> Path:
    """Run the experiment's reservoir on its task, and write the recording to ``output``."""
    experiment = load_experiment(experiment)
    check_overrides(experiment)
    output = check_output(output, force=force, sources=experiment.arrays.paths)
    check_room(output, experiment.task_settings.known_steps, experiment.known_features)
    reservoir, inputs = experiment.reservoir, experiment.task.inputs
    contents, sources = _contents(experiment), experiment.arrays.paths
    with (
        write_recording(output, contents, force=force, sources=sources) as writer,
        _keeping_warnings(writer),
    ):
        state = None
        for block in blocks(0, len(inputs), rows_at_once(4 * reservoir.features), "Simulating"):
            states, state = reservoir.advance(inputs[block], state)
            writer.append(states)
        if not reservoir.forgets(inputs):
            warn(NOT_FORGETTING)
    return output


def check_overrides(experiment: Experiment) -> None:
    settings = experiment.reservoir_settings
    experiment.refuse_unread(settings.unread, f"this simulated {settings.kind} reservoir")


def _contents(experiment: Experiment) -> Contents:
    reservoir = experiment.reservoir
    timed = reservoir if isinstance(reservoir, DelayReservoir) else None
    noise = {"noise": _relative_noise(timed, experiment.task.inputs)} if timed else {}
    return Contents(
        source="simulation",
        task=experiment.task,
        features=reservoir.features,
        mask=experiment.mask if experiment.reservoir_settings.masked else None,
        node_time=timed.node_time if timed else None,
        window=timed.window if timed else None,
        experiment=experiment.to_toml(),
        model=experiment.arrays.used,
        provenance={
            "seed": experiment.seed,
            "reservoir": experiment.reservoir_settings.kind,
            "states": {"noise": 0.0, **noise},
        },
    )


def _relative_noise(reservoir: DelayReservoir, inputs: Floats) -> float:
    """The noise in the states over their variation, from two runs with different noise."""
    if not reservoir.node.noise:
        return 0.0
    first, second = (
        replace(reservoir, seed=seed).advance(inputs[:_NOISE_STEPS])[0] for seed in (0, 1)
    )
    settled = slice(len(first) // 4, None)
    return relative_noise(first[settled], second[settled])


@contextmanager
def _keeping_warnings(writer: RecordingWriter) -> Iterator[None]:
    """Store the block's warnings in the recording, and give each once when it ends."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TdrsimWarning)
        yield
    for message, category in {str(item.message): item.category for item in caught}.items():
        if category is TdrsimWarning:
            writer.keep_warning(message)
        warnings.warn(message, category, stacklevel=4)
