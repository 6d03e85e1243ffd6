"""Rohde & Schwarz RTO, RTE and RTP: samples in NAME.Wfm.csv, and their header in NAME.csv."""

from dataclasses import replace

import numpy as np

from tdrsim.io.scope_formats.columns import Export, rises, volts_by_custom
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.preamble import count, first, quantity, read_settings
from tdrsim.io.scope_formats.rohde_schwarz_bin import header_of
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.io.tables.head import read_head


@dialect
def read(sheet: Sheet) -> Export | None:
    header = header_of(sheet.path)
    if header is None or sheet.layout.above:
        return None
    lines = read_head(header).lines if header.is_file() else []
    # Each of its lines ends in a colon.
    settings = read_settings(line.rstrip(": ") for line in lines)
    unit = first(settings, "baseunit").rpartition("_")[2] or "V"
    dt = quantity(settings.get("signalresolution", settings.get("resolution", [""])), "s")
    indices = sheet.indices()
    leftmost = sheet.column(indices[0])
    # A ramp rises too, but by far more than the record is long.
    timed = rises(leftmost) and not np.ptp(leftmost.values) > 2 * dt * len(sheet.table)
    columns = [sheet.time(indices[0])] if timed and len(indices) > 1 else []
    for index in indices[len(columns) :]:
        # An export of raw data has the header's unit too, but holds codes.
        column = volts_by_custom(sheet.channel(index, "", ""))
        columns.append(replace(column, unit=column.unit and unit))
    segments = max(count(settings, "numberofacquisitions"), 1)
    settling = len(sheet.table) == count(settings, "signalhardwarerecordlength")
    start = quantity(settings.get("hardwarexstart" if settling else "xstart", [""]), "s")
    modes = (first(settings, "tracetype") + first(settings, "decimationmode")).lower()
    return Export(
        "Rohde & Schwarz CSV",
        columns,
        dt if dt > 0 else None,
        float(np.nan_to_num(start)),
        rows=count(settings, "recordlength"),
        segments=segments,
        peak_detect=any(word in modes for word in ("peak", "pdet", "env", "minmax")),
    )
