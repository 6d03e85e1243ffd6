"""Checking a MAT file's structure, since SciPy's reader trusts it and can crash Python."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from tdrsim.io.binary.allowance import BYTES_PER_OBJECT, Allowance
from tdrsim.io.binary.file import BinaryFile, as_text
from tdrsim.io.binary.refusals import damaged

HEADER = 128
VERSION_5 = {b"\0\1IM": "<", b"\1\0MI": ">"}

_MATRIX, _COMPRESSED = 14, 15
_PLAIN = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_NUMERIC = range(6, 16)
_COMPLEX = 1 << 11
_DESCRIPTION_BYTES = 1 << 12


@dataclass(frozen=True)
class _Part:
    kind: int
    data: memoryview


class MatVariable:
    """One variable of a version 5 file. Only its name and shape are read until it is unpacked."""

    def __init__(self, file: BinaryFile, at: int) -> None:
        self._file = file
        kind, size = file.unpack("II", at)
        if kind not in (_MATRIX, _COMPRESSED):
            raise damaged(file.path, f"at byte {at}, it promises {size} bytes of type {kind}")
        self.end = at + 8 + size
        self._compressed = kind == _COMPRESSED
        self._stored = file.array("u1", at, 8 + size).data
        start = self._start(_DESCRIPTION_BYTES)
        self._size = 8 + self._numbers("I", start[4:8])[0]
        parts = self._parts(start[8:])
        self._class: int = self._numbers("I", next(parts).data)[0] & 0xFF
        self.name, self.shape = "", (1, 1)
        if self._class not in (_FUNCTION, _OPAQUE):
            self.shape = self._numbers("i", next(parts).data)
            self.name = as_text(bytes(next(parts).data))

    @property
    def holds_numbers(self) -> bool:
        return self._class == _SPARSE or self._class in _NUMERIC

    @property
    def is_struct(self) -> bool:
        return self._class == _STRUCT

    def checked(self, allowance: Allowance) -> BinaryIO:
        """An open MAT file in which this variable is sound, and is not compressed."""
        allowance.spend(self._size, self.name)
        matrix = self._start(self._size + 1)
        if len(matrix) != self._size:
            raise damaged(self._file.path, f"{self.name} does not have {self._size} bytes")
        self._check_matrix(matrix[8:], allowance)
        if self._compressed:
            return io.BytesIO(b"".join([self._file.peek(0, HEADER), matrix]))
        return self._file.path.open("rb")

    def _start(self, size: int) -> memoryview:
        if not self._compressed:
            return self._stored[:size]
        # zlib copies what it does not use, and no stream is twice as long as what it holds.
        return memoryview(zlib.decompressobj().decompress(self._stored[8 : 2 * size + 999], size))

    def _numbers(self, code: str, data: memoryview) -> tuple[Any, ...]:
        return struct.unpack_from(f"{self._file.order}{min(len(data) // 4, 32)}{code}", data)

    def _parts(self, data: memoryview) -> Iterator[_Part]:
        at = 0
        while at < len(data):
            kind, size = self._numbers("I", data[at : at + 8])
            start, at = at + 8, at + 8 + size + -size % 8
            if kind >> 16:  # Up to four bytes are held within the tag.
                kind, size, start, at = kind & 0xFFFF, kind >> 16, start - 4, start
            if kind not in (*_PLAIN, _MATRIX) or start + size > min(at, len(data)):
                raise damaged(self._file.path, f"it promises {size} bytes of type {kind}")
            yield _Part(kind, data[start : start + size])

    def _check_matrix(self, data: memoryview, allowance: Allowance) -> None:
        """Its parts are flags, a shape, a name and then the contents."""
        parts = self._parts(data)
        flags = self._numbers("I", next(parts).data)[0]
        kind, count = flags & 0xFF, 1
        if kind != _OPAQUE:
            count = math.prod(self._numbers("I", next(parts).data))
        if kind in (_CELL, _STRUCT, _OBJECT):
            allowance.spend(count * BYTES_PER_OBJECT, self.name)
        elif kind != _SPARSE:  # A number that is stored in one byte is used in eight.
            allowance.spend(max(8 * count - len(data), 0), self.name)
        contents = []
        for part in islice(parts, 1, None):
            allowance.spend(BYTES_PER_OBJECT, self.name)
            contents.append(part)
        if kind != _OPAQUE and not self._is_whole(flags, count, contents):
            raise damaged(self._file.path, f"{self.name} promises {count} values that it lacks")
        for part in contents:
            if part.kind == _MATRIX and part.data:
                self._check_matrix(part.data, allowance)

    def _is_whole(self, flags: int, count: int, contents: list[_Part]) -> bool:
        kind, imaginary = flags & 0xFF, bool(flags & _COMPLEX)
        matrices = sum(part.kind == _MATRIX for part in contents)
        if kind in (_CELL, _FUNCTION):
            return matrices == len(contents) == count
        if kind in (_STRUCT, _OBJECT):
            length, names, *values = contents[kind == _OBJECT :]
            fields = len(names.data) // max(self._numbers("I", length.data)[0], 1)
            return matrices == len(values) == count * fields and count <= max(matrices, 1)
        if kind == _SPARSE:
            return not matrices and len(contents) == 3 + imaginary
        whole = not matrices and len(contents) == 1 + imaginary
        # Blank text may be stored as no bytes at all.
        return whole and (kind == _CHAR or (kind in _NUMERIC and count <= len(contents[0].data)))


def list_variables(file: BinaryFile) -> Iterator[MatVariable]:
    at, names = HEADER, set()
    while at < file.size:
        variable = MatVariable(file, at)
        at = variable.end
        if variable.name in names:
            raise damaged(file.path, f"it holds {variable.name} twice")
        if variable.name:
            names.add(variable.name)
            yield variable
