"""Keysight Infiniium CSV: a preamble with a cell for each waveform, then their samples."""

import re

import numpy as np

from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.columns import Column, Export
from tdrsim.io.scope_formats.dialect import dialect
from tdrsim.io.scope_formats.labels import base_unit
from tdrsim.io.scope_formats.preamble import count, first, quantity
from tdrsim.io.scope_formats.sheet import Sheet


@dialect
def read(sheet: Sheet) -> Export | None:
    settings = sheet.settings
    if not {"xinc", "xorg", "points"} <= set(settings):
        return None
    if base_unit(first(settings, "xunits") or "s")[1] != "s":
        raise unsupported(sheet.path, "holds a spectrum, not samples in time")
    waveforms = max(len(list(filter(None, settings["xinc"]))), 1)
    # The samples may come alone, after one column of times, or each after its own times.
    indices = list(sheet.layout.numeric)
    if len(indices) not in (waveforms, waveforms + 1, 2 * waveforms):
        raise damaged(sheet.path, f"it has {len(indices)} columns for {waveforms} waveform(s)")
    samples = indices[1::2] if len(indices) == 2 * waveforms else indices[-waveforms:]
    written = {cell for row in sheet.table.first_rows(50) for cell in row[samples[0] :][:1]}
    if len(written) > 1 and all(re.fullmatch(r"-?\d+", cell) for cell in written):
        raise unsupported(sheet.path, "holds codes in place of volts")
    title = [cell.strip('" ') for cell in re.split("[,;\t]", sheet.preamble[0])]
    names = settings.get("channelname", [] if title[0] else title[1:]) + [""] * waveforms
    units = settings.get("yunits", []) + ["V"] * waveforms
    labels = dict(zip(samples, zip(names, units, strict=False), strict=False))
    columns = [sheet.column(index, *labels.get(index, ("time", "s"))) for index in indices]
    start = float(np.nan_to_num(quantity(settings["xorg"], "s")))
    if waveforms > 1 and names[0] and len(set(names[:waveforms])) == 1:
        joined = np.concatenate([sheet.table.numbers(index) for index in samples])
        column = Column(names[0], units[0], joined)
        return Export("Keysight CSV", [column], start=start, segments=waveforms)
    return Export("Keysight CSV", columns, start=start, rows=count(settings, "points"))
