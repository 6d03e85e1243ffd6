"""Siglent CSV with a preamble, whose last line has "Second" and a unit or "Value" a channel."""

from tdrsim.io.scope_formats.columns import Export
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.labels import is_unit
from tdrsim.io.scope_formats.preamble import count
from tdrsim.io.scope_formats.sheet import Sheet


@dialect
def read(sheet: Sheet) -> Export | None:
    settings, above = sheet.settings, sheet.layout.above
    if [row[3:4] for row in above[-2:]] == [["Source"], ["Second"]]:
        # Older models have their settings in the first two columns, beside the samples.
        beside = map(sheet.channel, range(4, sheet.layout.width), above[-2][4:], above[-1][4:])
        return Export("Siglent CSV", [sheet.time(3), *beside])
    if "second" not in settings or not {"recordlength", "source"} & set(settings):
        return None
    # Without a Source line, the scale is given as "CH1:0.05".
    scales = [cell.partition(":")[0] for cell in settings.get("verticalscale", []) if ":" in cell]
    blanks = [""] * sheet.layout.width
    names = [*settings.get("source", scales), *blanks]
    stated = [cell.rpartition(":")[2].strip() for cell in settings.get("verticalunits", [])]
    units = [*filter(is_unit, settings["second"])] or [*filter(None, stated)]
    units += blanks
    channels = [sheet.column(at, names[at - 1], units[at - 1]) for at in sheet.indices() if at]
    columns = [sheet.column(0, "time", "s"), *channels]
    return Export("Siglent CSV", columns, rows=count(settings, "recordlength"))
