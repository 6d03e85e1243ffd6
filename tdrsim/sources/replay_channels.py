"""Which channels of saved traces are a replay's detectors."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.io.recording.reader import Recording, is_recording
from tdrsim.signals.channel import Trace

ChannelKey = str | int


def listed(channel: ChannelKey | Sequence[ChannelKey] | None) -> list[ChannelKey]:
    return [] if channel is None else np.ravel(np.array(channel, object)).tolist()


def in_order(trace: Trace, keys: Sequence[ChannelKey], drive: ChannelKey | None) -> Trace:
    """With only the detectors, and then any copy of the drive, as a recording keeps them."""
    channels = tuple(map(trace.channel, [*keys, *listed(drive)]))
    for place, channel in enumerate(channels):
        if channel in channels[:place]:
            raise InputError(f"{trace.source}: {channel.name} is named twice. Name it once.")
    return replace(trace, channels=channels)


def earlier_options(paths: list[Path], newer: dict[str, Any]) -> dict[str, Any]:
    """A recording is cut again as it was aligned before. Its channels are chosen already."""
    if not paths or not is_recording(paths[0]):
        return {}
    with Recording(paths[0]) as recording:
        options = json.loads(recording.provenance.get("replay", {}).get("options", "{}"))
        count = len(recording.detectors)
    chosen = {"channel": list(range(1, count + 1)) if count > 1 else 1}
    if len(paths) > 1:
        return chosen if count > 1 else {}
    for forms in ({"start", "start_sample"}, {"period", "period_samples"}):
        if forms & newer.keys():
            options = {key: value for key, value in options.items() if key not in forms}
    copy = count + 1 if options.get("drive_channel") else None
    return {**options, **chosen, "drive_channel": copy}
