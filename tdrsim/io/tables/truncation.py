"""Noticing a file that stops in the middle of a row."""

import re
from pathlib import Path

from tdrsim.core.errors import InputError

_TAIL_BYTES = 1 << 20
_MIN_ROWS = 20
_MAX_ROWS = 1000
_RARE = 0.02


def check_ending(path: Path) -> None:
    """A last line without a line end is cut if it falls short of the form that the others have."""
    with path.open("rb") as file:
        size = path.stat().st_size
        file.seek(max(size - 2, 0))
        if re.search(rb"[\r\n]", file.read()):
            return
        file.seek(max(size - _TAIL_BYTES, 0))
        # Digits and separators are the same in every encoding, but for UTF-16's zeros.
        lines = file.read().replace(b"\0", b"").splitlines()[-_MAX_ROWS:]
    rows = [cells for line in lines if (cells := re.findall(rb'[^,;|\s"]+', line))]
    if len(rows) <= _MIN_ROWS:
        return
    *others, last = rows
    if all(len(last) < len(row) for row in others[-_MIN_ROWS:]) or _is_cut(last, others):
        raise InputError(
            f"{path} seems cut short: its last line stops at {last[-1].decode('latin-1')[:40]!r}, "
            "sooner than the others do. Copy it again, or remove that line. If the line is "
            "whole, put a line end after it."
        )


def _is_cut(last: list[bytes], others: list[list[bytes]]) -> bool:
    """Whether few of the numbers above the last one are written as it is, and some are longer."""
    if not re.fullmatch(rb"[-+\d.]+([eE][-+\d]*)?", last[-1]):
        return False
    form, forms = _form(last[-1]), [_form(row[-1]) for row in others[1:]]
    longer = sum(len(other) > len(form) for other in forms)
    return forms.count(form) < _RARE * len(forms) < longer


def _form(number: bytes) -> bytes:
    """-12.50e-3 gives .00e0."""
    return re.sub(rb"\d", b"0", re.sub(rb"\d+(?=\.)|[-+]", b"", number))
