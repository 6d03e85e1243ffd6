"""Text in no maker's dialect. Nothing is taken from a header that is not understood."""

import re

from tdrsim.io.binary.refusals import unsupported
from tdrsim.io.scope_formats.columns import Export
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.labels import base_unit, names_time, split_label
from tdrsim.io.scope_formats.preamble import count, first
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.io.tables.cells import COMMENT, Cells, split

_CLOCK = re.compile(r"\d:\d\d|\d+([-/.])\w+\1\d")
_CHANNEL = r"(ch|chan|channel|kanal|canal|input|in|ai)[ _]?(\d+|[a-h])\b"
# Such as "gain=2", "1.0e-3", "500", "5 kHz" or "Scale 50 mV", but not "2" or "Input 2 mV".
_VALUE = re.compile(rf"[=:]\s*[-+.]?\d|^[-+.]?\d(?!\d?$)|^(?!{_CHANNEL}).* [\d.,]+ ?\w*V$", re.I)
_TIME_UNITS = ("timeunit", "timeunits", "horizontalunit", "horizontalunits", "xunit", "xunits")
# As a unit by itself, and not as that of a number such as "5 ms/div".
_PART_OF_A_SECOND = re.compile(
    r"([(\[:=,;\t]|\bin )[\s\"]*([mµμunp][sS]|(milli|micro|nano|pico)seconds?)(?![\w/])"
)


@dialect
def read(sheet: Sheet) -> Export:
    """PicoScope, Digilent, Moku, Saleae and others need no more than their labels."""
    layout, indices = sheet.layout, sheet.indices()
    if not any(layout.names) and layout.width > 2 * len(layout.numeric):
        raise unsupported(sheet.path, "is mostly text, not a table of samples")
    lines = [line for line in sheet.preamble if line.strip(" ,;\t")]
    if sheet.table_format.header or _names_columns(sheet):
        columns, doubtful = [sheet.column(index) for index in indices], False
    else:
        columns = [sheet.column(index, "") for index in indices]
        doubtful = not all(map(COMMENT.match, lines))
    across = next(filter(None, (first(sheet.settings, key) for key in _TIME_UNITS)), "")
    if base_unit(across)[1] != "s":
        # Times without a unit are seconds only if nothing above them hints at another.
        doubtful |= bool(across) or any(map(_PART_OF_A_SECOND.search, lines))
        across = "samples" if doubtful else "s"
    digilent = any("Digilent" in line for line in sheet.preamble[:1])
    rows = count(sheet.settings, "samples") if digilent else 0
    return Export("text", columns, rows=rows, time_unit=across)


def _names_columns(sheet: Sheet) -> bool:
    """Whether the row that fits the columns holds their names, and is not the last setting."""
    layout = sheet.layout
    cells = list(filter(None, layout.names))
    labels = [split_label(cell) for cell in cells]
    if any(map(_CLOCK.search, cells)):
        return False
    if not cells or any(layout.units):
        return True
    timed = any(names_time(name) for name, _ in labels)
    if any(map(_VALUE.search, cells)):
        return timed and _stands_alone(sheet, cells)
    if timed or any(unit or re.match(_CHANNEL, name, re.IGNORECASE) for name, unit in labels):
        return True
    return _stands_alone(sheet, cells)


def _stands_alone(sheet: Sheet, names: Cells) -> bool:
    """Whether no row of settings is next to it: neither right above, nor anywhere below."""
    lines = [line for line in sheet.preamble if not COMMENT.match(line)]
    rows = [list(filter(None, split(line, sheet.layout.separator))) for line in lines]
    while rows and set("".join(rows[-1])) <= set("-="):
        rows.pop()
    if len(names) == 1 and len(lines) > 1:
        return not re.search(r"[,;:=\t].*\w", lines[-2])
    if names not in rows:  # It is a comment, or its names have spaces in them.
        return True
    return rows[-1] == names and not (len(rows) > 1 and len(rows[-2]) == len(names) > 1)
