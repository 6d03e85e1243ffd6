"""Running a software reservoir into a recording."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdrsim.errors import TdrsimWarning, warn
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.models.forgetting import NOT_FORGETTING
from tdrsim.output import check_output
from tdrsim.readout.rows import blocks, rows_at_once
from tdrsim.recording.contents import Contents
from tdrsim.recording.writer import RecordingWriter, check_room, write_recording


def simulate(experiment: ExperimentLike, output: str | Path, *, force: bool = False) -> Path:
    """Run the experiment's reservoir on its task, and write the recording to ``output``."""
    experiment = load_experiment(experiment)
    settings = experiment.reservoir_settings
    experiment.refuse_unread(settings.unread, f"a simulated {settings.kind} reservoir")
    output = check_output(output, force=force, sources=experiment.arrays.paths)
    check_room(output, experiment.task_settings.known_steps, experiment.mask_settings.nodes or 1)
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


def _contents(experiment: Experiment) -> Contents:
    return Contents(
        source="simulation",
        task=experiment.task,
        features=experiment.reservoir.features,
        mask=experiment.mask,
        node_time=experiment.mask_settings.node_time,
        window=experiment.mask_settings.window,
        experiment=experiment.to_toml(),
        model=experiment.arrays.used,
        provenance={"seed": experiment.seed},
    )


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
