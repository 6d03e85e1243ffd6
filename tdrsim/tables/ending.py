"""Noticing a file that stops in the middle of a row."""

import re
from pathlib import Path

from tdrsim.errors import InputError

_TAIL_BYTES = 1 << 13
_LEAST_ROWS = 20


def check_ending(path: Path) -> None:
    """A last line without a line end is cut if it falls short of a form that the others share."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        # Digits and separators are the same in every encoding, but for UTF-16's zeros.
        tail = file.read().replace(b"\0", b"")
    forms = re.split(rb"\r\n|\r|\n", re.sub(rb"[-+ ]", b"", re.sub(rb"\d", b"0", tail)))
    *others, last = [re.sub(rb"(?<![.0])0+", b"0", form) for form in forms[-_LEAST_ROWS - 1 :]]
    if len(others) < _LEAST_ROWS or not last:
        return
    fewer_cells = all(_cells(last) < _cells(form) for form in others)
    if fewer_cells or all(form.startswith(last) and form != last for form in others):
        raise InputError(
            f"{path} is cut short: its last line stops in the middle. "
            "Copy it again, or remove that line."
        )


def _cells(form: bytes) -> int:
    return len(re.findall(rb"[^,;\t|]+", form))
