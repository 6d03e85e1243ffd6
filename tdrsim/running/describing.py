"""Saying what a file is."""

from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.recording.reader import Recording, RecordingLike, is_recording, opened
from tdrsim.sampling.channel import Channel


def info(file: RecordingLike, *, experiment: bool = False) -> dict[str, Any]:
    """A summary of a recording or a scope file, and on request a recording's experiment."""
    if isinstance(file, Recording) or is_recording(Path(file)):
        with opened(file) as source:
            return source.describe() | ({"experiment": source.experiment} if experiment else {})
    from tdrsim.traces.files.read import read_trace

    trace = read_trace(file)
    return {
        "file": str(file),
        "format": trace.format,
        "segments": trace.segments,
        "peak_detect": trace.peak_detect,
        "channels": [_describe(channel) for channel in trace.channels],
    }


def _describe(channel: Channel) -> dict[str, Any]:
    codes = channel.codes
    finite = np.isfinite(codes) if codes.dtype.kind == "f" else True
    ends = None
    if len(codes) and np.any(finite):
        known = codes[int(np.argmax(finite))]
        extremes = (reduce(codes, where=finite, initial=known) for reduce in (np.min, np.max))
        ends = sorted(channel.gain * float(code) + channel.offset for code in extremes)
    return {
        "name": channel.name,
        "samples": len(channel),
        "dt": channel.dt,
        "unit": channel.unit,
        "min": ends and ends[0],
        "max": ends and ends[1],
    }
