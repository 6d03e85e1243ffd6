"""LabVIEW TDMS, through npTDMS."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.core.limits import check_memory
from tdrsim.io.binary.file import BinaryFile, BoundedReader
from tdrsim.io.binary.refusals import damaged, library_errors
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.io.scope_formats.columns import Column, Export, to_trace
from tdrsim.io.scope_formats.labels import base_unit
from tdrsim.signals.channel import Channel, Trace

_LEAD_IN = 28
_BIG_ENDIAN = 1 << 6
_BLOCK = 1 << 20
# The length that stays in a segment whose program never closed the file.
_OPEN_END = 2**64 - 1
_MAX_SCALES = 1000


@signature(rb"TDSm")
def read(path: Path) -> Trace:
    from nptdms import TdmsFile

    _check_lengths(BinaryFile(path))
    found: list[tuple[str, Channel]] = []
    segments = 1
    with library_errors(path), BoundedReader(path) as file, np.errstate(all="ignore"), _quiet():
        _check_promises(path, TdmsFile.read_metadata(file))
        file.seek(0)
        for group in TdmsFile.read(file).groups():
            stored = [c for c in group.channels() if len(c) > 1 and c.dtype.kind in "iuf"]
            timed = [c for c in stored if "wf_increment" in c.properties]
            waveforms = [_waveform(c) for c in timed if _time_unit(c)[1] == "s"]
            plain = [c for c in stored if "wf_increment" not in c.properties]
            export = Export("", [Column(c.name, _unit(c), c[:]) for c in plain])
            table = to_trace(path, export, lambda row: f"{path}, sample {row + 1}")
            found += [(group.name, channel) for channel in (*waveforms, *table.channels)]
            segments = max(segments, table.segments)
    counts = Counter(channel.name for _, channel in found)
    channels = [
        replace(channel, name=f"{group}/{channel.name}") if counts[channel.name] > 1 else channel
        for group, channel in found
    ]
    return Trace(str(path), "LabVIEW TDMS", tuple(channels), segments)


@contextmanager
def _quiet() -> Iterator[None]:
    """npTDMS prints what is checked here, such as an open end."""
    from nptdms.log import log_manager

    level = log_manager.log_level
    log_manager.set_level(logging.ERROR)
    try:
        yield
    finally:
        log_manager.set_level(level)


def _check_lengths(file: BinaryFile) -> None:
    """npTDMS reads what there is of a file that was cut short, and only logs it."""
    at = 0
    while at < file.size:
        file.order = ">" if file.number("B", at + 4) & _BIG_ENDIAN else "<"
        length = file.number("Q", at + 12)
        if length == _OPEN_END:
            return
        at += _LEAD_IN + len(file.array("u1", at + _LEAD_IN, length))


def _check_promises(path: Path, contents: Any) -> None:
    """npTDMS allocates what the headers promise before it reads anything."""
    size = path.stat().st_size
    channels = [channel for group in contents.groups() for channel in group.channels()]
    for part in (contents, *contents.groups(), *channels):
        scales = [part.properties.get("NI_Number_Of_Scales", 0)]
        scales += re.findall(r"NI_Scale\[(\d+)", " ".join(part.properties))
        if (most := max(map(int, scales))) > _MAX_SCALES:
            raise damaged(path, f"it promises {most} scales for a channel")
    # Digital lines are the densest, at eight to a byte.
    if (samples := sum(map(len, channels))) > 8 * size:
        raise damaged(path, f"it promises {samples} samples in {size} bytes")
    for status in (contents.file_status.channel_statuses or {}).values():
        if status.expected_length > max(size, _BLOCK):
            raise damaged(path, f"it promises {status.expected_length} samples in {size} bytes")
    check_memory(max(size, samples), f"Reading {path}", "Save it in parts.")


def _unit(stored: Any) -> str:
    """Empty for codes that npTDMS has no scale for: the unit is that of the scaled values."""
    unscaled = stored.properties.get("NI_Scaling_Status") == "unscaled"
    if unscaled and stored.dtype.kind in "iu":
        return ""
    return str(stored.properties.get("unit_string", ""))


def _time_unit(stored: Any) -> tuple[float, str]:
    return base_unit(str(stored.properties.get("wf_xunit_string") or "s"))


def _waveform(stored: Any) -> Channel:
    """With its raw codes, if their scale is a straight line."""
    codes = stored.read_data(scaled=False)
    if isinstance(codes, dict):  # By scaler, from DAQmx.
        codes = next(iter(codes.values()))
    dt, start = (
        _time_unit(stored)[0] * float(stored.properties.get(key, 0))
        for key in ("wf_increment", "wf_start_offset")
    )
    channel = Channel(stored.name, codes, dt, unit=_unit(stored), start=start)
    if not any(name.startswith("NI_Scale") for name in stored.properties) and (
        codes.dtype == stored.dtype
    ):
        return channel
    blocks = range(0, len(codes), _BLOCK)
    low, high = int(codes.argmin()), int(codes.argmax())
    bottom, top = (float(stored.read_data(at, 1)[0]) for at in (low, high))
    if top != bottom and low != high:
        gain = (top - bottom) / (float(codes[high]) - float(codes[low]))
        line = replace(channel, gain=gain, offset=bottom - gain * float(codes[low]))
        errors = (
            replace(line, codes=codes[at : at + _BLOCK]).values - stored.read_data(at, _BLOCK)
            for at in blocks
        )
        if all(np.abs(error).max() <= 1e-9 * abs(top - bottom) for error in errors):
            return line
    scaled = np.empty(len(codes), np.promote_types(codes.dtype, np.float32))
    for at in blocks:
        scaled[at : at + _BLOCK] = stored.read_data(at, _BLOCK)
    return replace(channel, codes=scaled)
