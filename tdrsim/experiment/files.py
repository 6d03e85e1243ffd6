"""The arrays that an experiment names, from their files or from a recording's copies."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import StrictBool, model_validator

from tdrsim.core.checks import Floats
from tdrsim.io.arrays import Columns, Key, open_columns, select_targets
from tdrsim.io.settings import Settings
from tdrsim.io.tables.statements import UNSTATED, TableFormat

_FILE_KEYS = ("file", "curve")


def named_files(table: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each key that names a file, in a table or in the nodes within it, with its own table."""
    for key, value in table.items():
        if key.rpartition("_")[2] in _FILE_KEYS and value and isinstance(value, str):
            yield table, key
        for part in value if isinstance(value, list | tuple) else ():
            yield from named_files(part) if isinstance(part, dict) else ()


class TableSettings(Settings):
    """The keys that state how a file's table is laid out."""

    separator: str | None = None
    decimal: str | None = None
    header: StrictBool | int | str | None = None
    time_column: StrictBool | int | str | None = None
    sheet: str | None = None

    @property
    def table_format(self) -> TableFormat:
        return TableFormat(self.separator, self.decimal, self.header, self.time_column, self.sheet)

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        _ = self.table_format
        return self


class NamedArrays:
    """Reads each array once, and keeps it for the recording's ``/model``.

    A copy is used for as long as the experiment names the same file and columns for its role.
    """

    def __init__(self, folder: Path, copies: Mapping[str, Any] | None = None) -> None:
        self.folder, self._prefix = folder, ""
        self.used: dict[str, dict[str, Any]] = {}
        self.paths: list[Path] = []
        self._copies = {(role, one.get("origin")): one for role, one in (copies or {}).items()}
        self._open: dict[str, Columns] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": {}}

    def derived(self) -> "NamedArrays":
        """For a changed experiment: the same arrays at hand, and none of them used yet."""
        arrays = NamedArrays(self.folder)
        arrays._copies = self._copies
        arrays.paths = list(self.paths)
        return arrays

    def under(self, prefix: str) -> "NamedArrays":
        """The same arrays, for one of several parts that have the same roles."""
        arrays = copy.copy(self)
        arrays._prefix, arrays._open = self._prefix + prefix, self._open
        return arrays

    def contents(self) -> list[Any]:
        """Every array of numbers that has been read, by this experiment or one derived from it."""
        copies = (self._copies[key] for key in sorted(self._copies, key=str))
        values = (value for one in copies for value in one.values())
        return [
            value for value in values if isinstance(value, np.ndarray) and value.dtype.kind != "O"
        ]

    def locate(self, file: str) -> Path:
        return self.folder / Path(file).expanduser()

    def load(
        self, role: str, file: str, detail: object, read: Callable[[Path], Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        role, origin = self._prefix + role, json.dumps([file, detail], ensure_ascii=False)
        if (role, origin) not in self._copies:
            self._copies[role, origin] = {"origin": origin, **read(self.locate(file))}
        self.used[role] = self._copies[role, origin]
        return self.used[role]

    def columns(
        self,
        role: str,
        file: str,
        keys: Sequence[Key] | None,
        width: int | None = None,
        *,
        rows: int | None = None,
        table_format: TableFormat = UNSTATED,
    ) -> Floats:
        """``width`` and ``rows`` are the shape to expect, where it is known."""
        return self._selection(
            role, file, keys, table_format, width, lambda columns: columns.select(keys, rows)
        )

    def targets(
        self, role: str, file: str, keys: Sequence[Key], table_format: TableFormat
    ) -> NDArray[Any]:
        """Columns of numbers, or one of words."""
        return self._selection(
            role, file, keys, table_format, None, lambda columns: select_targets(columns, keys)
        )

    def _selection(
        self,
        role: str,
        file: str,
        keys: Sequence[Key] | None,
        table_format: TableFormat,
        width: int | None,
        select: Callable[[Columns], NDArray[Any]],
    ) -> NDArray[Any]:
        def read(path: Path) -> dict[str, NDArray[Any]]:
            # The format goes in as text, since header = true is not header = 1.
            source = repr((file, table_format))
            if source not in self._open:
                self._open[source] = open_columns(path, width, table_format)
            return {"values": select(self._open[source])}

        detail = [keys, table_format.stated] if table_format.stated else keys
        values: NDArray[Any] = self.load(role, file, detail, read)["values"]
        return values
