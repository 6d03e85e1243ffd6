"""Tektronix ISF: the scope's reply to a waveform query, once for each channel."""

import re
from pathlib import Path
from string import ascii_lowercase

from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.io.scope_formats.labels import base_unit
from tdrsim.signals.channel import Channel, Trace

_CURVE = re.compile(r":?CURVE? +(?:#([1-9]))?", re.IGNORECASE)
_FIELD = re.compile(r'([A-Za-z_]+) +("[^"]*"|[^;]*)')
_KINDS = {
    ("RI", 1): "i1",
    ("RI", 2): "i2",
    ("RI", 4): "i4",
    ("RI", 8): "i8",
    ("RP", 1): "u1",
    ("RP", 2): "u2",
    ("RP", 4): "u4",
    ("FP", 4): "f4",
    ("FP", 8): "f8",
}
_LONGEST_HEADER = 4096


@signature(rb"(?i)\s*:?WFM[PIO]\w*:")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    channels: list[Channel] = []
    peak_detect, at = False, 0
    while (head := file.peek(at, _LONGEST_HEADER).decode("latin-1")).strip("; \r\n\0"):
        curve = _CURVE.search(head)
        if curve is None:
            raise damaged(path, f"no samples follow the header at byte {at}")
        header = _Header(path, head[: curve.start()])
        if _spells(header.text("ENCdg", "BIN"), "ASCii"):
            raise unsupported(path, "has its samples as text")
        in_time = base_unit(header.text("XUNit", "s")) == (1, "s")
        if not in_time or not (header.envelope or _spells(header.text("PT_Fmt", "Y"), "Y")):
            raise unsupported(path, "holds a spectrum or an XY curve, not samples in time")
        digits = int(curve[1] or 0)
        length = head[curve.end() :][:digits]
        if not length.isdecimal():
            raise damaged(path, "the length of its samples is missing")
        at += curve.end() + digits
        channels.append(_channel(file, header, at, int(length), len(channels) + 1))
        peak_detect |= header.envelope
        at += int(length)
    return Trace(str(path), "Tektronix ISF", tuple(channels), peak_detect=peak_detect)


def _spells(word: str, keyword: str) -> bool:
    """A keyword may be cut anywhere after its capitals, and written in either case."""
    short = keyword.rstrip(ascii_lowercase)
    return word.upper().startswith(short) and keyword.upper().startswith(word.upper())


class _Header:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._fields: list[tuple[str, str]] = _FIELD.findall(text)[::-1]
        self.envelope = _spells(self.text("PT_Fmt", "Y"), "ENVelope")

    def text(self, keyword: str, default: str | None = None) -> str:
        value = next((value for name, value in self._fields if _spells(name, keyword)), default)
        if value is None:
            raise damaged(self._path, f"its header has no {keyword.upper()}")
        return value.strip('" ')

    def number(self, keyword: str, default: str | None = None) -> float:
        text = self.text(keyword, default)
        try:
            return float(text)
        except ValueError:
            raise damaged(self._path, f"its {keyword.upper()} is {text[:40]!r}") from None


def _channel(file: BinaryFile, header: _Header, at: int, length: int, number: int) -> Channel:
    width, points = header.number("BYT_Nr"), header.number("NR_Pt")
    form, order = header.text("BN_Fmt").upper(), header.text("BYT_Or").upper()
    kind = next((kind for key, kind in _KINDS.items() if key == (form, width)), None)
    if kind is None or order not in ("MSB", "LSB"):
        raise unsupported(file.path, "has samples of an unknown type")
    # An envelope's points may be counted in pairs.
    if length != points * width and not (header.envelope and length == 2 * points * width):
        raise damaged(file.path, f"it promises {points:.0f} samples in {length} bytes")
    file.order = ">" if order == "MSB" else "<"
    gain, dt = header.number("YMUlt"), header.number("XINcr")
    return Channel(
        header.text("WFId", "").partition(",")[0] or str(number),
        file.array(kind, at, length // int(width)),
        dt,
        gain,
        offset=header.number("YZEro") - gain * header.number("YOFf"),
        unit=header.text("YUNit", ""),
        start=header.number("XZEro", "0") - dt * header.number("PT_Off", "0"),
    )
