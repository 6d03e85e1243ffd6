"""LeCroy text: a line for each segment, then times and amplitudes, or amplitudes alone."""

import re

from tdrsim.io.scope_formats.columns import Export, volts_by_custom
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.sheet import Sheet

_SIZES = re.compile(r"Segments\W+([0-9]{1,12})\W+SegmentSize\W+([0-9]{1,12})")


@dialect
def read(sheet: Sheet) -> Export | None:
    sizes = _SIZES.search("\n".join(sheet.preamble[:3]))
    if sizes is None and "ampl" not in map(str.lower, sheet.layout.names):
        return None
    segments, length = map(int, sizes.groups()) if sizes else (1, 0)
    columns = list(map(sheet.column, sheet.indices()))
    columns = [volts_by_custom(one) if one.name.startswith("Ampl") else one for one in columns]
    return Export("LeCroy text", columns, rows=segments * length, segments=max(segments, 1))
