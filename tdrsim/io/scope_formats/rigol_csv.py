"""Rigol CSV with the time base in its header: as Start and Increment, or as t0 and tInc."""

import math
import re

from tdrsim.io.binary.refusals import damaged
from tdrsim.io.scope_formats.columns import Export
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.labels import is_unit
from tdrsim.io.scope_formats.preamble import quantity
from tdrsim.io.scope_formats.sheet import Sheet


@dialect
def read(sheet: Sheet) -> Export | None:
    above = sheet.layout.above
    if len(above) > 1 and ",".join(above[-2][-2:]).lower() == "start,increment":
        names, units = above[-2][:-2], above[-1][:-2]
        if len(units) != len(names) or len(names) > sheet.layout.width:
            raise damaged(sheet.path, "its Start and Increment are missing")
        start, dt = (_seconds(sheet, cell) for cell in above[-1][-2:])
        # Not every model numbers its rows. Digital pods are in hexadecimal, and are left out.
        numbered = names[:1] in (["X"], [""]) or units[:1] == ["Sequence"]
        columns = [sheet.time(0, units[0] if is_unit(units[0]) else "samples")] if numbered else []
        columns += [
            sheet.channel(at, names[at], units[at])
            for at in range(numbered, len(names))
            if not re.fullmatch(r"D\d+-D\d+", names[at])
        ]
        return Export("Rigol CSV", columns, dt, start)
    header = above[-1] if above else []
    if len(header) > 2 and re.match(r"t0 *=", header[-2]) and re.match(r"tInc *=", header[-1]):
        start, dt = (_seconds(sheet, cell.partition("=")[2]) for cell in header[-2:])
        columns = [sheet.column(at, name) for at, name in enumerate(header[:-2])]
        return Export("Rigol CSV", columns, dt, start)
    return None


def _seconds(sheet: Sheet, cell: str) -> float:
    seconds = quantity([cell.replace(sheet.layout.decimal, ".")], "s")
    if math.isnan(seconds):
        raise damaged(sheet.path, f"its header has {cell[:40]!r} for a time")
    return seconds
