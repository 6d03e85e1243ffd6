"""Checking a MAT file's structure, since SciPy's reader trusts it and can crash Python."""

import math
import zlib
from pathlib import Path

from tdrsim.binary.file import BinaryFile
from tdrsim.binary.refusals import damaged, library_errors

_HEADER = 128
_VERSION_5 = {b"\0\1IM": "<", b"\1\0MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_PLAIN = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_SPARSE, _OPAQUE = 5, 17
_NUMERIC = range(6, 16)
_COMPLEX = 1 << 11
_BLOCK = 1 << 16


def check_mat(path: Path) -> None:
    file = BinaryFile(path)
    if order := _VERSION_5.get(file.peek(_HEADER - 4, 4)):
        file.order = order
        with library_errors(path):
            _check_elements(file, _HEADER, file.size)


def _check_elements(file: BinaryFile, at: int, end: int) -> list[int]:
    """Returns their types."""
    kinds = []
    while at < end:
        kind, size = file.unpack("II", at)
        if kind >> 16:  # Up to four bytes are held within the tag.
            kind, size = kind & 0xFFFF, 0
        if kind not in (*_PLAIN, _MATRIX, _COMPRESSED) or at + 8 + size > end:
            raise damaged(file.path, f"at byte {at}, it promises {size} bytes of type {kind}")
        if kind == _COMPRESSED:
            _check_compressed(file, at + 8, size)
        elif kind == _MATRIX and size:
            _check_matrix(file, at + 8, size)
        kinds.append(kind)
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
    return kinds


def _check_matrix(file: BinaryFile, at: int, size: int) -> None:
    """Its parts are flags, a shape, a name and then the contents."""
    parts = _check_elements(file, at, at + size)
    flags = file.number("I", at + 8)
    kind = flags & 0xFF
    if kind in (_SPARSE, _OPAQUE):
        return
    dimensions = min(file.number("I", at + 20) // 4, 32)
    count = math.prod(file.unpack(f"{dimensions}I", at + 24))
    whole = len(parts) == 4 + bool(flags & _COMPLEX) and parts[-1] in _PLAIN
    if count > size or (kind in _NUMERIC and not whole):
        raise damaged(file.path, f"at byte {at}, it promises {count} values in {size} bytes")


def _check_compressed(file: BinaryFile, at: int, size: int) -> None:
    """The checksum comes last, after SciPy has acted on the damaged bytes."""
    stream = zlib.decompressobj()
    for start in range(at, at + size, _BLOCK):
        stream.decompress(file.peek(start, min(_BLOCK, at + size - start)))
