"""Applying a trained readout to another recording."""

from pathlib import Path

import numpy as np

from tdrsim.checks import Floats
from tdrsim.errors import warn
from tdrsim.output import new_file
from tdrsim.readout.cases import sequence_means
from tdrsim.readout.ridge import Ridge
from tdrsim.recording.reader import Recording, RecordingLike, opened
from tdrsim.tables.writing import write_csv


def conditions(recording: Recording) -> dict[str, Floats]:
    """What another recording must share for a readout trained on this one to fit it."""
    notes = recording.task.notes
    found = {name: notes.get(name) for name in ("input_offset", "input_scale")}
    found["mask"] = recording.mask_weights
    return {name: values for name, values in found.items() if values is not None}


def mismatches(recording: Recording, readout: Ridge) -> list[str]:
    trained, recorded = readout.conditions, conditions(recording)
    differing = {
        name
        for name in trained.keys() & recorded.keys()
        if not np.array_equal(trained[name], recorded[name])
    }
    notes = []
    if "mask" in differing:
        notes.append(
            "The readout was trained with another mask. For new data under the same mask, "
            "change task.seed and leave seed as it was."
        )
    if differing - {"mask"}:
        notes.append(
            "The readout was trained on inputs that were scaled otherwise. To scale these the same "
            f"way, set task.input_offset = {trained['input_offset'].tolist()} and "
            f"task.input_scale = {trained['input_scale'].tolist()}."
        )
    return notes


def predict(recording: RecordingLike, readout: Ridge) -> Floats:
    """The readout's output for every row, or for every sequence in their source's order."""
    with opened(recording) as source:
        states, sequences = source.states, source.task.sequences
        predicted = readout.predict(sequence_means(states, sequences) if sequences else states)
        if sequences and "sequence_order" in source.task.notes:
            predicted = predicted[np.argsort(source.task.notes["sequence_order"])]
        for note in [*source.warnings, *mismatches(source, readout)]:
            warn(f"{source.path}: {note}")
    return predicted.reshape(len(predicted), -1)


def write_predictions(predicted: Floats, path: str | Path, *, force: bool = False) -> None:
    """Write a CSV of the row's number and each target's prediction."""
    names = ["row", *(f"predicted_{number + 1}" for number in range(predicted.shape[1]))]
    with new_file(path, force=force) as draft:
        write_csv(draft, names, ([row, *values] for row, values in enumerate(predicted.tolist())))
