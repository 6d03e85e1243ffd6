"""Tektronix WFM, versions 1 to 3: one channel, in one frame or as FastFrames."""

from pathlib import Path

import numpy as np

from tdrsim.io.binary.file import BinaryFile
from tdrsim.io.binary.refusals import damaged, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace

# Where each version describes the vertical axis, the time axis and the first frame.
_PLACES = {"001": (166, 478, 800), "002": (168, 480, 802), "003": (168, 488, 818)}
_KINDS = dict(enumerate(["i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1"]))
_VECTOR = 2
_SAMPLES, _MIN_MAX = 0, 1


@signature(rb"(\x0f\x0f|\xf0\xf0):WFM#")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    file.order = "<" if file.number("B", 0) == 0x0F else ">"
    version = file.text(7, 3)
    if version not in _PLACES:
        raise unsupported(path, f"is a Tektronix WFM file of the unknown version {version!r}")
    vertical, horizontal, curve = _PLACES[version]
    width, buffer = file.unpack("Bi", 15)
    frames = file.number("I", 72) + 1
    kind, storage = file.unpack("ii", vertical + 72)
    first, last, frame_size = file.unpack("3I", curve + 4)
    in_time = file.number("i", 122) == _VECTOR and file.text(horizontal + 20, 20) == "s"
    if not in_time or storage not in (_SAMPLES, _MIN_MAX):
        raise unsupported(path, "holds a digital, spectrum or histogram record")
    if kind not in _KINDS or np.dtype(_KINDS[kind]).itemsize != width:
        raise damaged(path, f"its samples are of type {kind} in {width} bytes")
    if not first < last <= frame_size or any(at % width for at in (first, last, frame_size)):
        raise damaged(path, f"its samples run from byte {first} to {last} of {frame_size}")
    stored = file.array(_KINDS[kind], buffer, frames * frame_size // width)
    if b"IQ_" in file.peek(buffer + frames * frame_size, 4096):
        raise unsupported(path, "holds I and Q samples")
    # Each frame has extra samples at both ends, for the display's interpolation.
    codes = stored.reshape(frames, -1)[:, first // width : last // width].reshape(-1)
    gain, offset = file.unpack("dd", vertical)
    dt, start = file.unpack("dd", horizontal)
    name, unit = file.text(40, 32) or "1", file.text(vertical + 20, 20)
    channel = Channel(name, codes, dt, gain, offset, unit, start)
    return Trace(str(path), "Tektronix WFM", (channel,), frames, storage == _MIN_MAX)
