"""Hantek text: a bench scope's times and values, or a USB scope's channels, one below another."""

import re
from dataclasses import replace

import numpy as np

from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.columns import Column, Export, rises
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.preamble import LONGEST_PREAMBLE
from tdrsim.io.scope_formats.sheet import Sheet

_BASE = re.compile(r"#voltbase=([0-9]{1,15})\(([^)]*)\)")
_SIZE = re.compile(r"# ?size=([0-9]{1,12})", re.IGNORECASE)
_CHANNEL = re.compile(rb"# ?CHANNEL:(\w+)[^#]*# ?CLOCK[^#]*# ?SIZE=(\d{1,12})[^#]*# ?UNITS:(\w*)")
# Volts span 10 divisions at most, and the least step in millivolts would pass for 40.
_MAX_DIVISIONS = 20


@dialect
def read(sheet: Sheet) -> Export | None:
    header = "\n".join(sheet.lines[:LONGEST_PREAMBLE])
    if _CHANNEL.search(header.encode()):
        return _stacked(sheet)
    if "#timebase=" not in header:
        return None
    base, size = _BASE.search(header), _SIZE.search(header)
    if base is None or len(indices := sheet.indices()) != 2 or not rises(sheet.time(indices[0])):
        raise unsupported(sheet.path, "is from a Hantek scope, but is not one analogue channel")
    column = sheet.channel(indices[1], "", "")
    unit = "mV" if base[2] == "uV" else _unit_by_span(column, int(base[1]) * 1e-6)
    columns = [sheet.time(indices[0]), replace(column, unit=unit)]
    return Export("Hantek CSV", columns, rows=int(size[1]) if size else 0)


def _unit_by_span(column: Column, volts_per_division: float) -> str:
    """Firmware that labels its scale "mv/100" means microvolts, and gives the values no unit."""
    span = np.nanmax(column.values) - np.nanmin(column.values)
    if not span > 0:
        return ""
    return "mV" if span > _MAX_DIVISIONS * volts_per_division else "V"


def _stacked(sheet: Sheet) -> Export:
    """It is not known whether CLOCK is the time of a sample or of a division, so it is not used."""
    blocks = _CHANNEL.findall(sheet.path.read_bytes().replace(b"\0", b""))
    ends = np.cumsum([0, *(int(size) for _, size, _ in blocks)])
    values = sheet.table.numbers(sheet.layout.numeric[0])
    values = values[~np.isnan(values)]
    if len(values) != ends[-1]:
        raise damaged(sheet.path, f"its headers promise {ends[-1]} rows, and it has {len(values)}")
    columns = [
        Column(name.decode(), unit.decode(), values[start:stop], is_time=False)
        for (name, _, unit), start, stop in zip(blocks, ends, ends[1:], strict=False)
    ]
    return Export("Hantek text", columns)
