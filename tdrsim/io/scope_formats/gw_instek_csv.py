"""GW Instek CSV: two columns a channel, with settings above times and volts, or above codes."""

import re
from dataclasses import replace

import numpy as np

from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import Candidate
from tdrsim.io.scope_formats.columns import Column, Export, are_whole
from tdrsim.io.scope_formats.labels import base_unit, plain_key
from tdrsim.io.scope_formats.preamble import LONGEST_PREAMBLE, Settings, count, first, quantity
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.io.tables.cells import split
from tdrsim.io.tables.head import Head
from tdrsim.signals.channel import Trace

_LENGTH = re.compile(r'[\s"]*Memory Length[ "]*([,;\t|])', re.IGNORECASE)
_CODES_PER_DIVISION = 25


def read(file: Candidate) -> Trace | None:
    path, head = file.path, file.head
    if not ({"memorylength", "waveformdata"} <= set(_keys(head))):
        return None
    end = _keys(head).index("waveformdata") + 1
    lengths = next(filter(None, map(_LENGTH.match, head.lines[:end])), None)
    if lengths is None:
        raise damaged(path, "its Memory Length is missing")
    # A code and the separator after it would pass for a number with a decimal comma.
    sheet = Sheet(path, head, replace(file.table_format, separator=lengths[1], header=False), end)
    rows = [split(line, lengths[1]) for line in head.lines[:end]]
    columns, shared = [], _settings(rows, 0)
    for at, cell in enumerate(split(lengths.string, lengths[1])):
        if plain_key(cell) == "memorylength":
            columns += _columns(sheet, at, _settings(rows, at), first(shared, "format"))
    dt, length = quantity(shared.get("samplingperiod", [""]), "s"), count(shared, "memorylength")
    start = quantity(shared.get("horizontalposition", [""]), "s") - dt * length / 2
    return sheet.trace(
        Export("GW Instek CSV", columns, dt if dt > 0 else None, np.nan_to_num(start), length)
    )


def _keys(head: Head) -> list[str]:
    return [plain_key(re.split("[,;\t|]", line)[0]) for line in head.lines[:LONGEST_PREAMBLE]]


def _settings(rows: list[list[str]], at: int) -> Settings:
    pairs = (row[at : at + 2] for row in rows if len(row) > at + 1)
    return {plain_key(key): [value.replace(",", ".")] for key, value in pairs}


def _columns(sheet: Sheet, at: int, settings: Settings, version: str) -> list[Column]:
    name, unit = first(settings, "source"), first(settings, "verticalunits")
    if base_unit(first(settings, "horizontalunits") or "s")[1] != "s":
        raise unsupported(sheet.path, "holds a spectrum, not samples in time")
    if at not in sheet.layout.numeric:
        raise damaged(sheet.path, f"it has settings for {name!r}, but no samples below them")
    # Older firmware states no mode.
    detail = first(settings, "mode").lower() == "detail" and at + 1 < sheet.layout.width
    if detail or at + 1 in sheet.layout.numeric:
        return [sheet.time(at), sheet.channel(at + 1, name, unit)]
    column = sheet.channel(at, name, "")
    scale = quantity(settings.get("verticalscale", [""]), "V")
    # The codes of a later format, or of more than 8 bits, have a scale that is not known here.
    known = version[:1] in "012" and are_whole(column.values)
    if not (known and scale > 0 and np.nanmax(column.values) - np.nanmin(column.values) < 256):
        return [column]
    # The codes count from 0 V, wherever that is on the screen, and the scale includes the probe.
    return [replace(column, unit=unit, gain=scale / _CODES_PER_DIVISION)]
