"""An experiment's drive, for a generator that the user loads."""

from pathlib import Path

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.io.atomic import check_output
from tdrsim.io.waveform import Waveform
from tdrsim.signals.pattern import Pattern

UNREAD_BY_HARDWARE = ("node", "device", "sampling", "reservoir")


def waveform(experiment: ExperimentLike) -> Waveform:
    """The whole run, between its sync marks. ``volts()`` gives the points; ``save`` writes them."""
    return _waveforms(load_experiment(experiment), per_sequence=False)[0]


def write_waveform(
    experiment: ExperimentLike,
    output: str | Path,
    *,
    per_sequence: bool = False,
    force: bool = False,
) -> dict[Path, Waveform]:
    """Write the drive; or one numbered file for each sequence, in the order of their source."""
    experiment, output = load_experiment(experiment), Path(output)
    waveforms = _waveforms(experiment, per_sequence)
    digits = len(str(len(waveforms)))
    numbered = (
        output.with_stem(f"{output.stem}-{at:0{digits}}") for at in range(1, len(waveforms) + 1)
    )
    files = dict(zip(numbered if per_sequence else [output], waveforms, strict=True))
    for path in files:
        check_output(path, force=force, sources=experiment.files)
    for path, one in files.items():
        one.save(path, force=force)
    return files


def patterns_of(experiment: Experiment, per_sequence: bool) -> list[Pattern]:
    if experiment.reservoir_settings.kind != "delay":
        raise InputError(
            f"{experiment.source}: reservoir.kind is {experiment.reservoir_settings.kind!r}, and a "
            "real device is a delay reservoir. Leave [reservoir] out."
        )
    task, mask = experiment.task, experiment.mask
    if not per_sequence:
        return [Pattern(mask, task.inputs)]
    if task.sequences is None:
        raise InputError(f"{experiment.source}: {task.name} is one series, and has no sequences.")
    order = np.argsort(task.notes["sequence_order"])
    spans = zip(task.sequences.start[order], task.sequences.length[order], strict=True)
    return [Pattern(mask, task.inputs[start : start + length]) for start, length in spans]


def _waveforms(experiment: Experiment, per_sequence: bool) -> list[Waveform]:
    unread = (*UNREAD_BY_HARDWARE, "drive.bias", "mask.window")
    experiment.refuse_unread(unread, "the waveform")
    drive, node_time = experiment.drive_settings, experiment.node_time
    with experiment.naming_source():
        if drive.sample_rate is None:
            raise InputError(
                'drive.sample_rate is missing. Give the generator\'s, such as "50 MSa/s".'
            )
        return [
            Waveform(pattern.with_marks(True), drive.scale, node_time, drive.sample_rate)
            for pattern in patterns_of(experiment, per_sequence)
        ]
