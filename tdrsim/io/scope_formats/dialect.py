"""A maker's way of writing a plain table, as a format that can be recognised."""

import re
from collections.abc import Callable
from dataclasses import replace

from tdrsim.io.scope_formats.candidate import Candidate, Reader
from tdrsim.io.scope_formats.columns import Export, stated_interval
from tdrsim.io.scope_formats.preamble import common_quantity
from tdrsim.io.scope_formats.sheet import Sheet
from tdrsim.signals.channel import Trace

_PEAK_DETECT = re.compile(
    r"(mode|type|format)\W+(peak|min/max|env(elope)?\b)|peak[ -]?detect\w* (acquisition|mode)",
    re.IGNORECASE,
)


def dialect(describe: Callable[[Sheet], Export | None]) -> Reader:
    """Make the `Reader` of a maker's plain table. What it leaves open, the preamble may state."""

    def read(file: Candidate) -> Trace | None:
        sheet = file.sheet
        if (export := describe(sheet)) is None:
            return None
        dt = export.dt or stated_interval(sheet.settings, common_quantity)
        peak_detect = export.peak_detect or any(map(_PEAK_DETECT.search, sheet.preamble))
        return sheet.trace(replace(export, dt=dt, peak_detect=peak_detect))

    return read
