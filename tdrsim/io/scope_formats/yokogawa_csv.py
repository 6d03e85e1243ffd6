"""Yokogawa CSV: settings with a cell for each trace, then the samples, after times or none."""

import re
from dataclasses import replace

import numpy as np

from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import Candidate
from tdrsim.io.scope_formats.columns import Export
from tdrsim.io.scope_formats.labels import base_unit, plain_key
from tdrsim.io.scope_formats.preamble import LONGEST_PREAMBLE, count, first, quantity
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.io.tables.cells import split
from tdrsim.signals.channel import Trace

_NAMES = re.compile(r'[\s"]*TraceName[ "]*([,;\t|])', re.IGNORECASE)
_SAMPLES = re.compile(r'[\s",;|]*[-+−]?\.?\d')


def read(file: Candidate) -> Trace | None:
    path, head = file.path, file.head
    if not (any(map(_NAMES.match, head.lines[:LONGEST_PREAMBLE]))):
        return None
    lines = head.lines
    top, mark = next((at, found[1]) for at, found in enumerate(map(_NAMES.match, lines)) if found)
    end = next((at for at in range(top, len(lines)) if _SAMPLES.match(lines[at])), len(lines))
    sheet = Sheet(path, head, replace(file.table_format, separator=mark, header=False), end)
    rows = filter(None, (split(line, mark) for line in lines[:end]))
    settings = {plain_key(key): cells for key, *cells in rows}
    traces = sum(cell.isdecimal() for cell in settings.get("blocksize", []))
    names, indices = settings.get("tracename", [])[: traces or None], sheet.indices()
    if len(indices) - len(names) not in (0, 1):
        raise damaged(path, f"it has {len(indices)} columns for {len(names)} trace(s)")
    across = first(settings, "hunit") or "s"
    scale, base = base_unit(across)
    if base != "s":
        raise unsupported(path, "holds a spectrum, or samples from an external clock")
    columns = [sheet.time(index, across) for index in indices[: len(indices) - len(names)]]
    units = settings.get("vunit", []) + [""] * len(names)
    columns += map(sheet.channel, indices[len(columns) :], names, units)
    dt, start = (
        scale * quantity([cell.replace(",", ".") for cell in settings.get(key) or [""]], "s")
        for key in ("hresolution", "hoffset")
    )
    # Traces with several rates are saved at one, and the header does not say at which.
    known = dt > 0 and len(set(settings["hresolution"])) == 1
    return sheet.trace(
        Export(
            "Yokogawa CSV",
            columns,
            dt if known else None,
            float(np.nan_to_num(start)),
            rows=count(settings, "blocksize"),
            segments=max(count(settings, "blocknumber"), 1),
        )
    )
