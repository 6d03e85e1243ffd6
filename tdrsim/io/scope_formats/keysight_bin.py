"""Keysight BIN, which Rigol writes too: a header and buffers of floats for each waveform."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.io.binary.file import BinaryFile, in_turn
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace

PEAK_DETECT = 2

_UNITS = {1: "V", 4: "A", 5: "dB", 6: "Hz"}
_UNKNOWN, _SECONDS = 0, 2
_NORMAL, _MAXIMA, _MINIMA = 1, 2, 3
_SHORTEST_HEADER = 128


@signature(rb"(AG|RG)\d\d.{0,7}\0")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    rigol = file.text(0, 2) == "RG"
    # Version 3 has its sizes in 64 bits.
    at = 16 if file.text(2, 2) == "03" else 12
    waveforms: dict[str, list[Channel]] = {}
    peak_detect = False
    for number in range(file.number("I", at - 4)):
        size, mode, buffer_count, points = file.unpack("4I", at)
        if size < _SHORTEST_HEADER:
            raise damaged(path, f"waveform {number + 1} has a header of {size} bytes")
        dt, origin, across, unit = file.unpack("ddII", at + 32)
        name = file.text(at + 112, 16) or str(number + 1)
        buffers, at = _buffers(file, at + size, buffer_count, points)
        if across not in (_UNKNOWN, _SECONDS) or not buffers or (rigol and name[:2] == "LA"):
            continue
        peak_detect |= mode == PEAK_DETECT or _NORMAL not in buffers
        codes = buffers[min(buffers)]
        if _MINIMA in buffers and _MAXIMA in buffers:
            codes, dt = in_turn(buffers[_MINIMA], buffers[_MAXIMA]), dt / 2
        start = -origin if rigol else origin
        channel = Channel(name, codes, dt, unit=_UNITS.get(unit, ""), start=start)
        # Each segment is a waveform of its own, under its channel's name.
        waveforms.setdefault(name, []).append(channel)
    if file.size - at > _SHORTEST_HEADER:
        raise unsupported(path, f"has {file.size - at} bytes more than its headers describe")
    channels = tuple(map(end_to_end, waveforms.values()))
    segments = max(map(len, waveforms.values()), default=1)
    return Trace(
        str(path), "Rigol BIN" if rigol else "Keysight BIN", channels, segments, peak_detect
    )


def end_to_end(segments: list[Channel]) -> Channel:
    if len(segments) == 1:
        return segments[0]
    return replace(segments[0], codes=np.concatenate([segment.codes for segment in segments]))


def _buffers(
    file: BinaryFile, at: int, count: int, points: int
) -> tuple[dict[int, NDArray[Any]], int]:
    """A waveform's analogue buffers by their type, and where the next waveform starts."""
    buffers = {}
    for _ in range(count):
        size, kind, width = file.unpack("IHH", at)
        if size < 12:
            raise damaged(file.path, f"the buffer at byte {at} has a header of {size} bytes")
        length = file.number("Q" if size == 16 else "I", at + 8)
        stored = file.array("u1", at + size, length)
        if kind in (_NORMAL, _MAXIMA, _MINIMA):
            if width != 4 or length != 4 * points:
                raise damaged(file.path, f"it promises {points} samples in {length} bytes")
            buffers[kind] = stored.view("<f4")
        at += size + length
    return buffers, at
