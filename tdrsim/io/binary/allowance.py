"""How much memory a file may take, since a small one can declare or unpack to any amount."""

import math
from pathlib import Path
from typing import Any

from tdrsim.core.errors import InputError
from tdrsim.core.limits import check_memory, format_size

BYTES_PER_OBJECT = 200
"""What Python needs for an array or a cell, beside its contents."""

_ALWAYS_ALLOWED = 1 << 27
_MAX_EXPANSION = 200
# Opening one is slow, and in a file it takes several hundred bytes.
_BYTES_PER_HDF5_OBJECT = 20_000


class Allowance:
    """Spend it on each part of the file before reading that part."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stored = path.stat().st_size
        self._limit = max(_ALWAYS_ALLOWED, _MAX_EXPANSION * self._stored)
        self._spent = 0

    def spend(self, size: int, what: str) -> None:
        if self._spent + size > self._limit:
            raise InputError(
                f"{self._path}: {what} would unpack to over {format_size(self._limit)}, the limit "
                f"for a file of {format_size(self._stored)}. If the file is not damaged, save "
                "only what is needed, without compression."
            )
        check_memory(size, f"Reading {what} of {self._path}", "Save it in parts.")
        self._spent += size

    def spend_on_hdf5(self, item: Any) -> None:
        """On a dataset or a group, with all that it holds or refers to, as often as it does."""
        import h5py

        what, waiting = item.name, [item]
        while waiting:
            item = waiting.pop()
            if isinstance(item, h5py.Group):
                self.spend(len(item) * _BYTES_PER_HDF5_OBJECT, what)
                waiting += item.values()
            elif isinstance(item, h5py.Dataset):
                count = max(item.size or 0, math.prod(item.chunks or ()))
                self.spend(count * max(item.dtype.itemsize, 8), what)
                if h5py.check_ref_dtype(item.dtype):
                    self.spend(count * _BYTES_PER_HDF5_OBJECT, what)
                    waiting += [item.file[target] for target in item[...].flat if target]
