"""Cutting an acquisition's raw captures again, on the clocks that were found for them."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.alignment.playing import RINGING
from tdrsim.alignment.result import Cutter
from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.alignment.stored import played_pattern
from tdrsim.core.errors import InputError, warn
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.reader import Recording, is_recording
from tdrsim.io.recording.writer import write_recording
from tdrsim.sources.contents import collecting_warnings, contents_of


def was_acquired(path: Path) -> bool:
    if not is_recording(path):
        return False
    with Recording(path) as recording:
        return "instruments" in recording.provenance


def recut_shots(
    experiment: Experiment, path: Path, output: Path, *, force: bool, **guidance: Any
) -> Path:
    """Each shot had marks of its own, which only its plan knows, so nothing is aligned anew."""
    if given := [name for name, value in guidance.items() if value is not None]:
        raise InputError(f"{path} was acquired, and keeps its alignment. Leave out {given[0]}.")
    with Recording(path) as source, collecting_warnings() as caught:
        mask, inputs = experiment.mask, experiment.task.inputs
        pairs = [(mask.weights, source.mask_weights), (inputs, source.task.inputs)]
        if not all(
            np.shape(old) == new.shape and np.allclose(old, new)
            for new, old in pairs
            if old is not None
        ):
            raise InputError(f"{path} was acquired with other inputs or another mask than these.")
        kept = {name: source.provenance.get(name) for name in ("instruments", "plan", "agreement")}
        contents = contents_of(experiment, source.source, mask.nodes, unit=source.unit, **kept)
        window, drive = experiment.mask_settings.window, experiment.table("drive")
        with write_recording(output, contents, force=force) as writer:
            for (start, stop), playings in itertools.groupby(
                source.playings, lambda one: one["rows"]
            ):
                cuts = []
                for playing in playings:
                    trace = source.capture(playing["capture"])
                    pattern, first = played_pattern(source, playing)
                    clock = Clock.of_playing(playing).shifted(-first * mask.nodes)
                    signal, foot = Signal(trace.channels[0]), playing.get("foot", RINGING)
                    slots = overlap(pattern.known_slots, clock.slots_within(len(signal)))
                    cutter = Cutter.of(signal, pattern, clock, slots, window, foot)
                    cuts.append(cutter.states(rows := range(first, first + stop - start)))
                    own = {name: playing[name] for name in playing.keys() - {"capture", "source"}}
                    own |= cutter.describe(rows)
                    writer.add_capture(trace.source, trace.channels, [own], drive)
                writer.append(np.mean(cuts, axis=0))
            for note in source.warnings:
                warn(note)
            writer.keep_warnings(caught)
    return output
