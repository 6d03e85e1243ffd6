"""Refusing, before any work, a job that memory or the disk cannot hold."""

import shutil
from pathlib import Path

from tdrsim.core.errors import InputError

# Asking the system costs more than small jobs do, and every machine has this much.
_ALWAYS_FITS = 1 << 27


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def check_memory(size: float, what: str, remedy: str) -> None:
    if size <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise InputError(
            f"{what} would take {format_size(size)} of memory, "
            f"and {format_size(available)} is available. {remedy}"
        )


def check_disk(path: Path, size: float, remedy: str) -> None:
    free = shutil.disk_usage(path.resolve().parent).free
    if size > free:
        raise InputError(
            f"{path} would take {format_size(size)}, and its disk has {format_size(free)} free. "
            f"{remedy}"
        )
