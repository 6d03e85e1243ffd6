"""A file whose format is not yet known, as each format's ``read`` is given it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tdrsim.core.errors import InputError
from tdrsim.io.tables.head import Head, read_head
from tdrsim.io.tables.statements import WORKBOOK_SUFFIXES, TableFormat
from tdrsim.signals.channel import Trace

if TYPE_CHECKING:
    from tdrsim.io.scope_formats.sheet import Sheet


@dataclass(frozen=True)
class Candidate:
    """Each view of the file is read when a format first asks for it, and only once."""

    path: Path
    table_format: TableFormat

    @cached_property
    def start(self) -> bytes:
        """The first bytes. A workbook has none, since it goes by its suffix."""
        with self.path.open("rb") as file:
            return b"" if self.path.suffix.lower() in WORKBOOK_SUFFIXES else file.read(256)

    @cached_property
    def head(self) -> Head:
        return read_head(self.path, self.table_format)

    @cached_property
    def sheet(self) -> "Sheet":
        # It imports pandas, which takes longer than mapping a binary file does.
        from tdrsim.io.scope_formats.sheet import Sheet

        return Sheet(self.path, self.head, self.table_format)

    def refuse_statements(self, *but: str) -> None:
        if stated := ", ".join(key for key in self.table_format.stated if key not in but):
            raise InputError(
                f"{self.path} is not a text table, so {stated} does not apply. Leave it out."
            )


Reader = Callable[[Candidate], Trace | None]
"""It gives None for a file of another format, and raises for a bad one of its own."""


def signature(pattern: bytes) -> Callable[[Callable[[Path], Trace]], Reader]:
    """Make the `Reader` of a binary format whose first bytes match ``pattern``."""

    def reader(decode: Callable[[Path], Trace]) -> Reader:
        def read(file: Candidate) -> Trace | None:
            if not re.match(pattern, file.start, re.DOTALL):
                return None
            file.refuse_statements()
            return decode(file.path)

        return read

    return reader
