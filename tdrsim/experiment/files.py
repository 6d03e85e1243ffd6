"""The arrays that an experiment names, from their files or from a recording's copies."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.arrays import Columns, Key, open_columns
from tdrsim.checks import Floats


class NamedArrays:
    """Reads each array once, and keeps it for the recording's ``/model``.

    A copy is used for as long as the experiment names the same file and columns for its role.
    """

    def __init__(self, folder: Path, copies: Mapping[str, Any] | None = None) -> None:
        self.folder = folder
        self.used: dict[str, dict[str, Any]] = {}
        self.paths: list[Path] = []
        self._copies = {(role, copy.get("origin")): copy for role, copy in (copies or {}).items()}
        self._open: dict[str, Columns] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": {}}

    def derived(self) -> "NamedArrays":
        """For a changed experiment: the same arrays at hand, and none of them used yet."""
        arrays = NamedArrays(self.folder)
        arrays._copies = self._copies
        arrays.paths = list(self.paths)
        return arrays

    def contents(self) -> list[Any]:
        """Every array of numbers that has been read, by this experiment or one derived from it."""
        copies = (self._copies[key] for key in sorted(self._copies, key=str))
        values = (value for copy in copies for value in copy.values())
        return [
            value for value in values if isinstance(value, np.ndarray) and value.dtype.kind != "O"
        ]

    def locate(self, file: str) -> Path:
        return self.folder / Path(file).expanduser()

    def load(
        self, role: str, file: str, detail: object, read: Callable[[Path], Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        origin = json.dumps([file, detail], ensure_ascii=False)
        if (role, origin) not in self._copies:
            self._copies[role, origin] = {"origin": origin, **read(self.locate(file))}
        self.used[role] = self._copies[role, origin]
        return self.used[role]

    def columns(
        self, role: str, file: str, keys: Sequence[Key] | None, width: int | None = None
    ) -> Floats:
        def read(path: Path) -> dict[str, Floats]:
            if file not in self._open:
                self._open[file] = open_columns(path, width)
            return {"values": self._open[file].select(keys)}

        values: Floats = self.load(role, file, keys, read)["values"]
        return values
