"""The lines at the start of a table."""

import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TextIO

from tdrsim.core.errors import InputError
from tdrsim.io.tables.statements import UNSTATED, WORKBOOK_SUFFIXES, TableFormat
from tdrsim.io.tables.text import read_text
from tdrsim.io.tables.workbook import read_sheet

_HEAD_BYTES = 1 << 18
_WIDE_HEAD_BYTES = 1 << 23


@dataclass(frozen=True)
class Head:
    """Enough whole lines of a file to see a table's layout. Of a workbook's sheet, all."""

    lines: list[str]
    encoding: str
    bare_returns: bool
    workbook: bool = False

    def open(self, path: Path) -> TextIO:
        """The whole table."""
        if self.workbook:
            return StringIO("\n".join(self.lines))
        return path.open(encoding=self.encoding, errors="replace")


def read_head(path: Path, table_format: TableFormat = UNSTATED) -> Head:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        lines = read_sheet(path, table_format.sheet, table_format.decimal or ".")
        return Head(lines, "utf-8", bare_returns=False, workbook=True)
    if table_format.sheet is not None:
        raise InputError(f"{path} is not an XLSX workbook, and has no sheets. Leave out the sheet.")
    for size in (_HEAD_BYTES, _WIDE_HEAD_BYTES):
        text, encoding = read_text(path, size)
        lines = re.split(r"\r\n|\r|\n", text)
        whole = path.stat().st_size <= size
        if whole or len(lines) > 20:
            break
    return Head(lines if whole else lines[:-1], encoding, bool(re.search(r"\r[^\n]", text)))
