"""LeCroy TRC: a descriptor, some optional blocks, and one channel's codes."""

import math
import struct
from pathlib import Path
from typing import NamedTuple, Self

from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace

DESCRIPTOR_BYTES = 346
# Record types: single, interleaved, graph, sequence and centred; extrema and peak detect.
_SAMPLES, _ENVELOPES = (0, 1, 3, 7, 8), (6, 9)


class Descriptor(NamedTuple):
    """How the samples are coded, which a file and a remote transfer say in the same bytes."""

    order: str
    width: int
    """Bytes of a code, or 0 if it is of no known type."""
    points: int
    gain: float
    offset: float
    dt: float
    start: float

    @classmethod
    def decode(cls, block: bytes) -> Self:
        """From the `DESCRIPTOR_BYTES` that begin with WAVEDESC."""
        order = "<" if block[34] else ">"
        width = {0: 1, 1: 2}.get(struct.unpack_from(order + "h", block, 32)[0], 0)
        (points,) = struct.unpack_from(order + "i", block, 116)
        gain, offset = struct.unpack_from(order + "ff", block, 156)
        interval, start = struct.unpack_from(order + "fd", block, 176)
        # As a float32 it would be most of a sample out after ten million, so the round number that
        # it stands for is taken, if there is one.
        rounded = float(f"{interval:.6g}")
        dt = rounded if math.isclose(rounded, interval, rel_tol=2**-23) else interval
        return cls(order, width, points, gain, -offset, dt, start)


@signature(rb".{0,40}WAVEDESC\0")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    at = file.peek(0, 64).find(b"WAVEDESC")
    template = file.text(at + 16, 16)
    if not template.startswith("LECROY_2_"):
        raise unsupported(path, f"follows the template {template!r}, which is not read")
    descriptor = Descriptor.decode(file.number(f"{DESCRIPTOR_BYTES}s", at))
    file.order, width, count, gain, offset, dt, start = descriptor
    *before, length = file.unpack("7I", at + 36)
    first, last, _, sparsing, _, segments = file.unpack("6i", at + 124)
    if not width or before[0] < DESCRIPTOR_BYTES or length != count * width:
        raise damaged(path, f"it promises {count} samples in {length} bytes")
    codes = file.array(f"i{width}", at + sum(before), count)
    record = file.number("H", at + 316)
    if record not in _SAMPLES + _ENVELOPES or file.text(at + 244, 48).lower() != "s":
        raise unsupported(path, "holds a spectrum or a histogram, not samples in time")
    if sparsing > 1:
        raise unsupported(path, "was thinned out, which leaves its sample interval in doubt")
    if not 0 <= first <= last <= count or not 0 <= segments <= count:
        raise damaged(path, f"it has samples {first} to {last} of {count}, in {segments} segments")
    if segments < 2:
        # An aborted sweep is padded, as is one in roll mode.
        codes, start = codes[first : last + 1], start + first * dt
    source = file.number("H", at + 344)
    name = f"C{source + 1}" if source < 8 else "1"
    channel = Channel(name, codes, dt, gain, offset, file.text(at + 196, 48), start)
    return Trace(str(path), "LeCroy TRC", (channel,), max(segments, 1), record in _ENVELOPES)
