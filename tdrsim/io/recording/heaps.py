"""Keeping a damaged global heap, where HDF5 stores text, from the HDF5 library.

A heap has no checksum, and the library never returns from one in which it meets zeros.
"""

import io
import struct
from typing import Any

_SIGNATURE = b"GCOL\x01"
# A heap's header and an object's are both 16 bytes, and end in a size.
_HEADER = struct.Struct("<H6xQ")


class HeapCheckingFile(io.FileIO):
    """A file for h5py to read through. It raises OSError where it would return such a heap."""

    def readinto(self, buffer: Any, /) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        if bytes(buffer[: len(_SIGNATURE)]) == _SIGNATURE:
            self._check_heap(start)
            self.seek(start + count)
        return count

    def _check_heap(self, start: int) -> None:
        at, end = start + _HEADER.size, start + self._header(start)[1]
        while at + _HEADER.size <= end:
            index, size = self._header(at)
            # Object 0 is the free space, whose size includes its header. The rest are padded to 8.
            length = _HEADER.size + size + -size % 8 if index else size
            if not _HEADER.size <= length <= end - at:
                raise OSError(f"the text at byte {at} is lost")
            at += length

    def _header(self, at: int) -> tuple[int, int]:
        self.seek(at)
        index, size = _HEADER.unpack(self.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
        return index, size
