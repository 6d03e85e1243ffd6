"""Text exports: a maker's own dialect if it is one, and otherwise a table with labels."""

import re
from dataclasses import replace
from pathlib import Path

from tdrsim.io.scope_formats import (
    gw_instek_csv,
    hantek_text,
    keysight_csv,
    labelled_text,
    labview_lvm,
    lecroy_text,
    owon_csv,
    rigol_csv,
    rohde_schwarz_csv,
    siglent_csv,
    tektronix_csv,
    yokogawa_csv,
)
from tdrsim.io.scope_formats.columns import stated_interval
from tdrsim.io.scope_formats.preamble import common_quantity
from tdrsim.io.scope_formats.rohde_schwarz_bin import samples_of
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.io.tables.head import read_head
from tdrsim.io.tables.statements import TableFormat
from tdrsim.signals.channel import Trace

# Their headers have lines that would pass for samples, so they find the table themselves.
_READERS = (labview_lvm, gw_instek_csv, yokogawa_csv)
_DIALECTS = (
    rigol_csv,
    keysight_csv,
    siglent_csv,
    tektronix_csv,
    hantek_text,
    owon_csv,
    lecroy_text,
    rohde_schwarz_csv,
)
_PEAK_DETECT = re.compile(
    r"(mode|type|format)\W+(peak|min/max|env(elope)?\b)|peak[ -]?detect\w* (acquisition|mode)",
    re.IGNORECASE,
)


def read(path: Path, table_format: TableFormat) -> Trace:
    head = read_head(path, table_format)
    if rohde_schwarz_csv.is_header(head):
        path = samples_of(path)
        head = read_head(path, table_format)
    for reader in _READERS:
        if reader.recognises(head):
            trace: Trace = reader.read(path, head, table_format)
            return trace
    sheet = Sheet(path, head, table_format)
    export = next(filter(None, (dialect.describe(sheet) for dialect in _DIALECTS)), None)
    export = export or labelled_text.describe(sheet)
    return sheet.trace(
        replace(
            export,
            dt=export.dt or stated_interval(sheet.settings, common_quantity),
            peak_detect=export.peak_detect or any(map(_PEAK_DETECT.search, sheet.preamble)),
        )
    )
