"""Tektronix ISF: the scope's reply to a waveform query, once for each channel."""

import re
from pathlib import Path

from tdrsim.binary.file import BinaryFile
from tdrsim.binary.refusals import damaged, unsupported
from tdrsim.sampling.channel import Channel, Trace

_CURVE = re.compile(r":?CURVE? +(?:#([1-9]))?")
_FIELD = re.compile(r'([A-Z_]+) +("[^"]*"|[^;]*)')
_KINDS = {
    ("RI", 1): "i1",
    ("RI", 2): "i2",
    ("RI", 4): "i4",
    ("RP", 1): "u1",
    ("RP", 2): "u2",
    ("FP", 4): "f4",
}
_LONGEST_HEADER = 4096


def read(path: Path) -> Trace:
    file = BinaryFile(path)
    channels: list[Channel] = []
    peak_detect, at = False, 0
    while (head := file.peek(at, _LONGEST_HEADER).decode("latin-1")).strip("; \r\n\0"):
        curve = _CURVE.search(head)
        if curve is None:
            raise damaged(path, f"no samples follow the header at byte {at}")
        header = _Header(path, head[: curve.start()])
        if header.text("ENC", "BIN").startswith("ASC"):
            raise unsupported(path, "has its samples as text")
        if header.text("XUN", "s") != "s" or header.text("PT_F", "Y") not in ("Y", "ENV"):
            raise unsupported(path, "holds a spectrum or an XY curve, not samples in time")
        digits = int(curve[1] or 0)
        length = head[curve.end() :][:digits]
        if not length.isdecimal():
            raise damaged(path, "the length of its samples is missing")
        at += curve.end() + digits
        channels.append(_channel(file, header, at, int(length), len(channels) + 1))
        peak_detect |= header.text("PT_F", "Y") == "ENV"
        at += int(length)
    return Trace(str(path), "Tektronix ISF", tuple(channels), peak_detect=peak_detect)


class _Header:
    """Fields are found by their short names, which the long ones start with."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._fields: list[tuple[str, str]] = _FIELD.findall(text)[::-1]

    def text(self, short: str, default: str | None = None) -> str:
        value = next((value for name, value in self._fields if name.startswith(short)), default)
        if value is None:
            raise damaged(self._path, f"its header has no {short}")
        return value.strip('" ')

    def number(self, short: str, default: str | None = None) -> float:
        text = self.text(short, default)
        try:
            return float(text)
        except ValueError:
            raise damaged(self._path, f"its {short} is {text[:40]!r}") from None


def _channel(file: BinaryFile, header: _Header, at: int, length: int, number: int) -> Channel:
    width, points = header.number("BYT_N"), header.number("NR_P")
    kind = next((k for key, k in _KINDS.items() if key == (header.text("BN_F"), width)), None)
    if kind is None or header.text("BYT_O") not in ("MSB", "LSB"):
        raise unsupported(file.path, "has samples of an unknown type")
    # An envelope's points may be counted in pairs.
    if length != points * width and (header.text("PT_F", "Y"), length) != (
        "ENV",
        2 * points * width,
    ):
        raise damaged(file.path, f"it promises {points:.0f} samples in {length} bytes")
    file.order = ">" if header.text("BYT_O") == "MSB" else "<"
    gain, dt = header.number("YMU"), header.number("XIN")
    return Channel(
        header.text("WFI", "").partition(",")[0] or str(number),
        file.array(kind, at, length // int(width)),
        dt,
        gain,
        offset=header.number("YZE") - gain * header.number("YOF"),
        unit=header.text("YUN", ""),
        start=header.number("XZE", "0") - dt * header.number("PT_O", "0"),
    )
