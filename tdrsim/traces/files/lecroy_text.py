"""LeCroy text: a line for each segment, then times and amplitudes, or amplitudes alone."""

import re

from tdrsim.traces.files.columns import Export
from tdrsim.traces.files.sheet import Sheet

_SIZES = re.compile(r"Segments\W+([0-9]{1,12})\W+SegmentSize\W+([0-9]{1,12})")


def describe(sheet: Sheet) -> Export | None:
    sizes = _SIZES.search("\n".join(sheet.preamble[:3]))
    if sizes is None and "ampl" not in map(str.lower, sheet.layout.names):
        return None
    segments, length = map(int, sizes.groups()) if sizes else (1, 0)
    columns = [
        sheet.column(index, unit="V" if sheet.layout.names[index].startswith("Ampl") else "")
        for index in sheet.indices()
    ]
    return Export("LeCroy text", columns, rows=segments * length, segments=max(segments, 1))
