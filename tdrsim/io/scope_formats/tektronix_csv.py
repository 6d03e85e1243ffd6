"""Tektronix CSV, with the settings above the samples or beside them."""

import re

from tdrsim.io.binary.refusals import damaged
from tdrsim.io.scope_formats.columns import Export, stated_interval, volts_by_custom
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.labels import is_unit, plain_key
from tdrsim.io.scope_formats.preamble import count, first, quantity, read_settings
from tdrsim.io.scope_formats.sheet import Sheet

_FORMAT = "Tektronix CSV"
_SETTING_ROWS = 30


@dialect
def read(sheet: Sheet) -> Export | None:
    rows = sheet.table.first_rows(_SETTING_ROWS)
    blocks = [at for at, cell in enumerate(rows[0]) if cell == "Record Length"]
    if blocks:
        return _beside(sheet, rows, blocks)
    return _above(sheet) if {"model", "recordlength"} <= set(sheet.settings) else None


def _beside(sheet: Sheet, rows: list[list[str]], blocks: list[int]) -> Export:
    """Each channel has five columns: a setting's name, value and unit, then time and volts."""
    columns = []
    for at in blocks:
        if at + 4 >= sheet.layout.width:
            raise damaged(sheet.path, "it has settings, but no samples beside them")
        lines = ("\t".join(row[at : at + 2]) for row in rows)
        settings = read_settings(lines, sheet.layout.decimal)
        columns += [
            sheet.column(at + 3, "time", first(settings, "horizontalunits")),
            volts_by_custom(
                sheet.channel(at + 4, first(settings, "source"), first(settings, "verticalunits"))
            ),
        ]
    return Export(
        _FORMAT,
        columns,
        stated_interval(settings, quantity),
        rows=count(settings, "recordlength"),
        segments=max(count(settings, "fastframecount"), 1),
        peak_detect=first(settings, "ptfmt").upper().startswith("ENV"),
    )


def _above(sheet: Sheet) -> Export:
    settings, names = sheet.settings, sheet.layout.names
    # Each channel's unit is above its column, or else there is one for all.
    units = ["", *settings.get("verticalunits", []), *[""] * len(names)]
    shared = units[1] if len(set(filter(is_unit, units))) < 2 else ""
    columns = [
        sheet.column(index, unit=first(settings, "horizontalunits"))
        if plain_key(names[index]) in ("time", "frequency")
        else sheet.column(index, unit=units[index] or shared)
        for index in sheet.indices()
        # A DPO2000 saves an envelope beside each channel's ordinary samples.
        if not names[index].endswith(" Peak Detect")
    ]
    whole = re.fullmatch(r"|0\.0+% to 100\.0+%", first(settings, "gating"))
    return Export(
        _FORMAT,
        columns,
        rows=count(settings, "recordlength") if whole else 0,
        segments=max(count(settings, "fastframecount"), 1),
    )
