"""Siglent BIN, layouts 1 to 4: a fixed header with no signature, then each channel's codes."""

from dataclasses import dataclass
from pathlib import Path

from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace


@dataclass(frozen=True)
class _Layout:
    """Where the header has the channels' switches and the time base; the size of a quantity."""

    switches: int
    time: int
    probes: int
    quantity: int


_LAYOUTS = {
    1: _Layout(switches=0, time=212, probes=284, quantity=16),
    2: _Layout(switches=4, time=408, probes=576, quantity=40),
    3: _Layout(switches=4, time=408, probes=576, quantity=40),
    4: _Layout(switches=8, time=412, probes=580, quantity=40),
}
_UNKNOWN = "is in no known oscilloscope format"


@signature(rb"[\0-\6]\0\0\0")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    # The first layout has no version, and starts with a switch.
    version = max(file.number("I", 0), 1)
    if version not in _LAYOUTS or path.suffix.lower() == ".wfm":
        raise unsupported(path, _UNKNOWN)
    layout = _LAYOUTS[version]
    size, after_probes = layout.quantity, layout.probes + 32
    switches = file.unpack("4I", layout.switches)
    points = file.number("I", layout.time + 2 * size)
    rate = _quantity(file, layout.time + 2 * size + 4)
    if max(switches) != 1 or not points or not rate > 0:
        raise unsupported(path, _UNKNOWN)
    width, big_endian = file.unpack("BB", after_probes) if version > 1 else (0, 0)
    divisions, *codes_per_division = 14, 25, 25, 25, 25
    if version > 2:
        divisions, *codes_per_division = file.unpack("5i", after_probes + 8)
    if width > (version > 2) or (version == 4 and any(file.unpack("4I", 1028))):
        raise unsupported(path, "is a Siglent file of a kind that does not settle the volts")
    start = -divisions / 2 * _quantity(file, layout.time) - _quantity(file, layout.time + size)

    at = file.number("I", 4) if version == 4 else 2048
    kind = "u1" if not width else ">u2" if big_endian else "<u2"
    channels = []
    for index in (index for index in range(4) if switches[index]):
        scale = layout.switches + 16 + index * size
        probe = file.number("d", layout.probes + 8 * index)
        if version == 1 and not 1e-4 < probe < 1e5:  # Early firmware does not store it.
            probe = 1.0
        if codes_per_division[index] <= 0:
            raise damaged(path, f"it has {codes_per_division[index]} codes to a division")
        gain = probe * _quantity(file, scale) / codes_per_division[index]
        # The maker's note adds the offset, but captures of known levels show it subtracted.
        offset = -gain * (128 << 8 * width) - probe * _quantity(file, scale + 4 * size)
        codes = file.array("u1", at, points << width).view(kind)
        unit = _unit(file, scale + 12, version)
        channels.append(Channel(f"CH{index + 1}", codes, 1 / rate, gain, offset, unit, start))
        at += codes.nbytes
    return Trace(str(path), "Siglent BIN", tuple(channels))


def _quantity(file: BinaryFile, at: int) -> float:
    """A number, and its prefix as a count of thousands from yocto."""
    value, prefix = file.unpack("dI", at)
    if prefix > 16:
        raise unsupported(file.path, _UNKNOWN)
    return float(value * 1000.0 ** (prefix - 8))


def _unit(file: BinaryFile, at: int, version: int) -> str:
    if version == 1:
        return {0: "V", 1: "A"}.get(file.number("I", at), "")
    kind, volts, _, amperes = file.unpack("4I", at)
    return {(0, 1, 0): "V", (0, 0, 1): "A"}.get((kind, volts, amperes), "")
