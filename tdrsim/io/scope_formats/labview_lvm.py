"""LabVIEW LVM: a header for the file, and one for each block of rows, or for the first only."""

from dataclasses import replace

import numpy as np

from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import Candidate
from tdrsim.io.scope_formats.columns import Column, Export, to_trace
from tdrsim.io.scope_formats.preamble import quantity, read_settings
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.signals.channel import Trace

_TIMES = "X_Value"


def read(file: Candidate) -> Trace | None:
    path, head = file.path, file.head
    if not (any(line.startswith("LabVIEW Measurement") for line in head.lines[:1])):
        return None
    header = next((at for at, line in enumerate(head.lines) if line.startswith(_TIMES)), None)
    if header is None:
        raise damaged(path, f"it has no line of column names, starting with {_TIMES}")
    sheet = Sheet(path, head, file.table_format, header)
    table, names = sheet.table, sheet.layout.names
    settings = read_settings(head.lines[:header], sheet.layout.decimal)
    if any(cell.startswith("Freq") for cell in settings.get("xdimension", [])):
        raise unsupported(path, "holds a spectrum, not samples in time")

    def setting(key: str, index: int) -> list[str]:
        return settings.get(key, [])[index - 1 : index] or [""]

    # The headers of later blocks are the rows that start with a word.
    labels = table.text(0).str.strip()
    labels = labels[(labels != "") & np.isnan(table.numbers(0)[labels.index])]
    # A row of empty cells comes before each.
    spacers = labels.index[labels.index > 0] - 1
    for index in sheet.layout.numeric:
        spacers = spacers[np.isnan(table.numbers(index)[spacers])]
    headers = labels.index.union(spacers)
    rows = np.delete(np.arange(len(table)), headers) if len(headers) else slice(None)
    columns, channels = [], []
    for index, name in enumerate(names):
        values = table.numbers(index)[rows]
        if name == "Comment" or np.isnan(values).all():
            continue
        if name == _TIMES:
            columns.append(Column("time", "s", values))
        else:
            columns.append(Column(name, setting("yunitlabel", index)[0], values, is_time=False))
            channels.append(index)
    intervals = [quantity(setting("deltax", index), "s") for index in channels]
    export = Export("LabVIEW LVM", columns, next((dt for dt in intervals if dt > 0), None))
    trace = to_trace(path, export, lambda row: table.line(np.arange(len(table))[rows][row]))
    if len(columns) > len(channels):
        return trace
    # With no times, nothing shows that one block follows another without a gap.
    own = [
        replace(channel, dt=dt if dt > 0 else None)
        for channel, dt in zip(trace.channels, intervals, strict=True)
    ]
    return replace(trace, channels=tuple(own), segments=1 + int((labels == _TIMES).sum()))
