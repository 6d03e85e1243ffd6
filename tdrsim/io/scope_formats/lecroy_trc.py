"""LeCroy TRC: a descriptor, some optional blocks, and one channel's codes."""

from pathlib import Path

from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace

_DESCRIPTOR = 346
# Record types: single, interleaved, graph, sequence and centred; extrema and peak detect.
_SAMPLES, _ENVELOPES = (0, 1, 3, 7, 8), (6, 9)


@signature(rb".{0,40}WAVEDESC\0")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    at = file.peek(0, 64).find(b"WAVEDESC")
    template = file.text(at + 16, 16)
    if not template.startswith("LECROY_2_"):
        raise unsupported(path, f"follows the template {template!r}, which is not read")
    file.order = "<" if file.number("B", at + 34) else ">"
    width = {0: 1, 1: 2}.get(file.number("h", at + 32), 0)
    *before, length = file.unpack("7I", at + 36)
    count, _, first, last, _, sparsing, _, segments = file.unpack("8i", at + 116)
    if not width or before[0] < _DESCRIPTOR or length != count * width:
        raise damaged(path, f"it promises {count} samples in {length} bytes")
    codes = file.array(f"i{width}", at + sum(before), count)
    record = file.number("H", at + 316)
    if record not in _SAMPLES + _ENVELOPES or file.text(at + 244, 48).lower() != "s":
        raise unsupported(path, "holds a spectrum or a histogram, not samples in time")
    if sparsing > 1:
        raise unsupported(path, "was thinned out, which leaves its sample interval in doubt")
    if not 0 <= first <= last <= count or not 0 <= segments <= count:
        raise damaged(path, f"it has samples {first} to {last} of {count}, in {segments} segments")
    gain, offset = file.unpack("ff", at + 156)
    dt, start = file.unpack("fd", at + 176)
    if segments < 2:
        # An aborted sweep is padded, as is one in roll mode.
        codes, start = codes[first : last + 1], start + first * dt
    source = file.number("H", at + 344)
    name = f"C{source + 1}" if source < 8 else "1"
    channel = Channel(name, codes, dt, gain, -offset, file.text(at + 196, 48), start)
    return Trace(str(path), "LeCroy TRC", (channel,), max(segments, 1), record in _ENVELOPES)
