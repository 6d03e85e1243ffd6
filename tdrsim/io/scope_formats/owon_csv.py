"""Owon CSV from its scopes and PC programs: a row's number, perhaps a time, and channels."""

import re
from dataclasses import replace

from tdrsim.io.scope_formats.columns import Export, rises
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.preamble import common_quantity
from tdrsim.io.scope_formats.sheet import Sheet

_UNIT = re.compile(r'"?Units?:\((\w+)\)')


@dialect
def read(sheet: Sheet) -> Export | None:
    lines = [line for line in sheet.preamble if line.strip()]
    if lines and re.match(r'"?#\W+Time\(\w+\)\W+CH\d\(', lines[-1]) and sheet.layout.width > 2:
        time, *channels = map(sheet.column, range(1, sheet.layout.width))
        # Its rows are in order, but their times count down.
        time = time if rises(time) else replace(time, values=-time.values)
        return Export("Owon CSV", [time, *channels])
    if "voltageperadcvalue" in sheet.settings and "timeinterval" in sheet.settings:
        # Despite that setting, the values are in the unit of their label.
        dt = common_quantity(sheet.settings["timeinterval"], "s")
        columns = list(map(sheet.column, sheet.indices()))
        return Export("Owon CSV", columns, dt if dt > 0 else None)
    unit = _UNIT.match(lines[0]) if len(lines) > 1 else None
    if unit and len(names := re.findall(r"CH\d", lines[1])) == len(sheet.indices()) - 1:
        # Its Frequency and Period are those of the signal, so there is no time base.
        channels = [sheet.channel(at, name, unit[1]) for at, name in enumerate(names, 1)]
        return Export("Owon CSV", [sheet.time(0, "samples"), *channels])
    return None
