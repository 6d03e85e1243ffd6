"""A mapped file, which never hands out more than it holds."""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.io.binary.refusals import damaged


class BinaryFile:
    """``order`` is the byte order of every number, "<" or ">"."""

    def __init__(self, path: Path, order: str = "<") -> None:
        self.path = path
        self.order = order
        self.size = path.stat().st_size
        if not self.size:
            raise damaged(path, "it is empty")
        self._bytes = np.memmap(path, np.uint8, "r")

    def array(self, kind: str | np.dtype[Any], at: int, count: int) -> NDArray[Any]:
        dtype = np.dtype(kind).newbyteorder("<" if self.order == "<" else ">")
        end = at + count * dtype.itemsize
        if not 0 <= at <= end <= self.size:
            raise damaged(self.path, f"it should have bytes {at} to {end}, but has {self.size}")
        return self._bytes[at:end].view(dtype)

    def peek(self, at: int, most: int) -> bytes:
        return self._bytes[at : at + most].tobytes()

    def unpack(self, layout: str, at: int) -> tuple[Any, ...]:
        layout = self.order + layout
        return struct.unpack(layout, self.array("u1", at, struct.calcsize(layout)).tobytes())

    def number(self, layout: str, at: int) -> Any:
        return self.unpack(layout, at)[0]

    def text(self, at: int, most: int) -> str:
        return as_text(self.number(f"{most}s", at))


class BoundedReader(io.BufferedReader):
    """For libraries: a plain file would first allocate whatever length a header asks for."""

    def __init__(self, path: Path) -> None:
        self._size = path.stat().st_size
        super().__init__(io.FileIO(path))

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, self._size))


def as_text(field: bytes | str) -> str:
    text = field.decode("latin-1") if isinstance(field, bytes) else str(field)
    return text.partition("\0")[0].strip()


def in_turn(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([first, second]).ravel()
