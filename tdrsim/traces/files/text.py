"""Text exports: a maker's own dialect if it is one, and otherwise a table with labels."""

import re
from dataclasses import replace
from pathlib import Path

from tdrsim.binary.refusals import unsupported
from tdrsim.sampling.channel import Trace
from tdrsim.tables.table import read_head
from tdrsim.traces.files import (
    keysight_csv,
    labview_lvm,
    lecroy_text,
    rigol_csv,
    rohde_schwarz_csv,
    siglent_csv,
    tektronix_csv,
)
from tdrsim.traces.files.columns import Export, stated_interval, to_trace
from tdrsim.traces.files.preamble import count, quantity
from tdrsim.traces.files.rohde_schwarz_bin import samples_of
from tdrsim.traces.files.sheet import Sheet

_DIALECTS = (rigol_csv, keysight_csv, siglent_csv, tektronix_csv, lecroy_text, rohde_schwarz_csv)
_PEAK_DETECT = re.compile(
    r"(mode|type|format)\W+(peak|min/max|env\b)|peak[ -]?detect\w* (acquisition|mode)",
    re.IGNORECASE,
)


def read(path: Path) -> Trace:
    head = read_head(path)
    if labview_lvm.recognises(head):
        return labview_lvm.read(path, head)
    if rohde_schwarz_csv.is_header(head):
        path = samples_of(path)
        head = read_head(path)
    sheet = Sheet(path, head)
    export = next(filter(None, (dialect.describe(sheet) for dialect in _DIALECTS)), None)
    export = export or _labelled(sheet)
    export = replace(
        export,
        dt=export.dt or stated_interval(sheet.settings, quantity),
        peak_detect=export.peak_detect or any(map(_PEAK_DETECT.search, sheet.preamble)),
    )
    return to_trace(path, export, sheet.table.line)


def _labelled(sheet: Sheet) -> Export:
    """PicoScope, Digilent, Moku and others need no more than their labels."""
    layout = sheet.layout
    if not any(layout.names) and layout.width > 2 * len(layout.numeric):
        raise unsupported(sheet.path, "is mostly text, not a table of samples")
    digilent = any("Digilent" in line for line in sheet.preamble[:1])
    rows = count(sheet.settings, "samples") if digilent else 0
    return Export("text", [sheet.column(index) for index in sheet.indices()], rows=rows)
