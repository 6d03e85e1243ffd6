"""Rohde & Schwarz RTO, RTE and RTP: samples in NAME.Wfm.bin, and their header in NAME.bin."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, library_errors, unsupported
from tdrsim.io.scope_formats.candidate import Candidate
from tdrsim.io.tables.head import Head
from tdrsim.signals.channel import Channel, Trace

_KINDS = {0: "i1", 1: "i2", 4: "f4", 6: "f4"}
_WITH_TIMES = 6
_LONGEST_HEADER = 1 << 24


def header_of(path: Path) -> Path | None:
    """Where the header would be, if this is a file of samples."""
    stem = Path(path.stem)
    return path.with_name(stem.stem + path.suffix) if stem.suffix.lower() == ".wfm" else None


def is_text_header(head: Head) -> bool:
    return any(line.startswith("SignalHardwareRecordLength:") for line in head.lines[:200])


def samples_of(header: Path) -> Path:
    samples = header.with_suffix(".Wfm" + header.suffix)
    if not samples.is_file():
        raise InputError(f"{header} is only a header. Copy {samples.name} into the same folder.")
    return samples


def read(candidate: Candidate) -> Trace | None:
    path, start = candidate.path, candidate.start
    named = path.suffix.lower() == ".bin" and header_of(path) is not None
    if not named and not (start.startswith(b"<?xml") and b"<Database" in start):
        return None
    candidate.refuse_statements()
    header_path = header_of(path) or path
    if not header_path.is_file():
        raise InputError(f"{path} needs its header. Copy {header_path.name} into the same folder.")
    file = BinaryFile(path if header_of(path) else samples_of(path))
    with library_errors(header_path):
        root = ElementTree.fromstring(BinaryFile(header_path).peek(0, _LONGEST_HEADER))
        header = {element.get("Name", ""): element.attrib for element in root.iter("Prop")}
        return _decode(file, header)


def _decode(file: BinaryFile, header: dict[str, dict[str, str]]) -> Trace:
    def number(name: str, key: str = "Value") -> float:
        return float(header[name][key])

    kind, rows = file.unpack("II", 0)
    plain = header["TraceType"]["Value"].endswith(("NORMAL", "AVERAGE"))
    if not plain or number("NumberOfAcquisitions") != 1:
        raise InputError(
            f"{file.path} holds peak-detect pairs or several segments, not one even trace. "
            "Save a single acquisition in sample mode."
        )
    # The header's ByteOrder is that of remote transfers. A file is always little-endian.
    if kind not in _KINDS:
        raise unsupported(file.path, "has samples of an unknown type")
    prefix, keys = "", ["Value"]
    if header.get("MultiChannelExport", {}).get("Value", "").endswith("_ON"):
        states = header["MultiChannelExportState"]
        prefix = "MultiChannel"
        keys = [key for key in states if key.startswith("I_") and states[key].endswith("_ON")]
    fields: list[Any] = [("time", "f8")] if kind == _WITH_TIMES else []
    stored = file.array(np.dtype([*fields, ("codes", _KINDS[kind], (len(keys),))]), 8, rows)
    # The record lies between samples that let the scope's filters settle.
    first, count = int(number("LeadingSettlingSamples")), int(number("RecordLength"))
    if not 0 <= first <= rows - count or file.size != 8 + stored.nbytes:
        raise damaged(file.path, f"its header promises {count} samples of {len(keys)} channel(s)")
    start = number("XStart")
    dt = (number("XStop") - start) / count
    unit = header.get("BaseUnit", {}).get("Value", "V").rpartition("_")[2]
    channels = []
    for index, key in enumerate(keys):
        name = header[f"{prefix}Source"][key].partition("SOURCE_")[2].partition("_")[0]
        codes = stored["codes"][first : first + count, index]
        channel = Channel(name, codes, dt, unit=unit, start=start)
        if codes.dtype.kind == "i":
            scale = number(f"{prefix}VerticalScale", key)
            gain = scale * number("VerticalDivisionCount") / number("NofQuantisationLevels")
            position = scale * number(f"{prefix}VerticalPosition", key)
            offset = number(f"{prefix}VerticalOffset", key) - position
            channel = replace(channel, gain=gain, offset=offset)
        channels.append(channel)
    return Trace(str(file.path), "Rohde & Schwarz BIN", tuple(channels))
