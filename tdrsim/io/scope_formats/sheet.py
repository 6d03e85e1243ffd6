"""A text table, as the makers' dialects see it."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.io.scope_formats.columns import Column, Export, to_trace
from tdrsim.io.scope_formats.labels import split_label
from tdrsim.io.scope_formats.preamble import read_settings
from tdrsim.io.tables.head import Head
from tdrsim.io.tables.statements import TableFormat
from tdrsim.io.tables.table import Table
from tdrsim.signals.channel import Trace

_MAX_COLUMNS = 1000


class Sheet:
    def __init__(self, path: Path, head: Head, table_format: TableFormat, skip: int = 0) -> None:
        if any(len(re.findall(r"\d[,;|\s]", line)) > _MAX_COLUMNS for line in head.lines[-2:]):
            raise InputError(
                f"{path} has more than {_MAX_COLUMNS} numbers in a line. "
                "Save one capture, with one sample a line."
            )
        self.path = path
        self.table_format = table_format
        self.table = Table(path, table_format, skip=skip, head=head)
        self.layout = self.table.layout
        self.lines = head.lines
        self.preamble = head.lines[: self.layout.first_row]
        self.settings = read_settings(self.preamble, self.layout.decimal)

    def indices(self) -> list[int]:
        """Of the columns that hold samples, even if those begin late."""
        layout = self.layout
        return [
            index
            for index in range(layout.width)
            if index in layout.numeric or (layout.names[index] and self.table.all_numbers(index))
        ]

    def column(self, index: int, name: str | None = None, unit: str = "") -> Column:
        """By default under the table's own label. ``unit`` is for a label that has none."""
        if name is None:
            name, unit = self.layout.names[index], self.layout.units[index] or unit
        bare, own_unit = split_label(name)
        values = self.table.stored(index)
        text = self.table.text(index)
        for row, cell in text[np.isnan(values[text.index])].items():
            if cell.strip().lower() not in ("", "nan", "null"):
                raise InputError(
                    f"{self.table.line(int(str(row)))}: column {self.table.label(index)} holds "
                    f"{cell[:40]!r}. Give one capture, with nothing but numbers below its header."
                )
        stated = self.table_format.time_column is not None
        is_time = index == self.table.time_index if stated else None
        return Column(bare, own_unit or unit, values, self._last_digit(index), is_time)

    def time(self, index: int, unit: str = "s") -> Column:
        """A column that the dialect knows to hold times."""
        column = self.column(index, "time", unit)
        return replace(column, is_time=column.is_time is not False)

    def channel(self, index: int, name: str, unit: str) -> Column:
        """A column that the dialect knows to hold samples, whatever its name and its values."""
        column = self.column(index, name, unit)
        return replace(column, is_time=bool(column.is_time))

    def trace(self, export: Export) -> Trace:
        return to_trace(self.path, export, self.table.line)

    def _last_digit(self, index: int) -> float:
        cell = "".join(self.table.first_rows(1)[0][index : index + 1]).replace(",", ".")
        if not re.fullmatch(r"[-+]?[0-9]+\.?[0-9]*([eE][-+]?0?[0-9]{1,2})?", cell):
            return np.inf
        return 10.0 ** int(Decimal(cell).as_tuple().exponent)
