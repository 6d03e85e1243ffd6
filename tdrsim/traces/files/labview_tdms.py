"""LabVIEW TDMS, through npTDMS."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.binary.file import BinaryFile, BoundedReader
from tdrsim.binary.refusals import damaged, library_errors
from tdrsim.limits import check_memory
from tdrsim.sampling.channel import Channel, Trace
from tdrsim.traces.files.columns import Column, Export, to_trace

_LEAD_IN = 28
_BIG_ENDIAN = 1 << 6
_BLOCK = 1 << 20


def read(path: Path) -> Trace:
    from nptdms import TdmsFile

    _check_lengths(BinaryFile(path))
    check_memory(path.stat().st_size, f"Reading {path}", "Save it in parts.")
    channels: list[Channel] = []
    segments = 1
    with library_errors(path), BoundedReader(path) as file, np.errstate(all="ignore"):
        contents = TdmsFile.read(file)
        if contents.file_status.incomplete_final_segment:
            raise damaged(path, "its last samples are missing")
        for group in contents.groups():
            stored = [c for c in group.channels() if len(c) > 1 and c.dtype.kind in "iuf"]
            channels += [_waveform(c) for c in stored if "wf_increment" in c.properties]
            plain = [c for c in stored if "wf_increment" not in c.properties]
            export = Export("", [Column(c.name, _unit(c), c[:]) for c in plain])
            table = to_trace(path, export, lambda row: f"{path}, sample {row + 1}")
            channels += table.channels
            segments = max(segments, table.segments)
    return Trace(str(path), "LabVIEW TDMS", tuple(channels), segments)


def _check_lengths(file: BinaryFile) -> None:
    """npTDMS reads what there is of a file that was cut short, and only logs it."""
    at = 0
    while at < file.size:
        file.order = ">" if file.number("B", at + 4) & _BIG_ENDIAN else "<"
        length = file.number("Q", at + 12)
        at += _LEAD_IN + len(file.array("u1", at + _LEAD_IN, length))


def _unit(stored: Any) -> str:
    return str(stored.properties.get("unit_string", ""))


def _waveform(stored: Any) -> Channel:
    """With its raw codes, if their scale is a straight line."""
    codes = stored.read_data(scaled=False)
    if isinstance(codes, dict):  # By scaler, from DAQmx.
        codes = next(iter(codes.values()))
    dt, start = stored.properties["wf_increment"], stored.properties.get("wf_start_offset", 0)
    channel = Channel(stored.name, codes, float(dt), unit=_unit(stored), start=float(start))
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
