"""Rigol WFM, through RigolWFM's parsers, for the families whose volts they get right.

Its own waveform class is passed over, because that makes times and volts of every sample.
"""

from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.io.binary.file import BinaryFile, in_turn
from tdrsim.io.binary.refusals import damaged, library_errors, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.signals.channel import Channel, Trace

_UNITS = {0: "W", 1: "A", 2: "V"}


@signature(rb"[\xa1\xa5]\xa5|\x01\xff\xff\xff")
def read(path: Path) -> Trace:
    file = BinaryFile(path)
    signature, model = file.number("4s", 0), file.text(4, 20)
    if signature == b"\x01\xff\xff\xff":
        raise unsupported(path, "is from a Rigol DS1000Z, whose codes need a calibration it lacks")
    with library_errors(path):
        if signature == b"\xa5\xa5\x38\0" and model.startswith(("DS2", "MSO2")):
            return _ds2000(path)
        if signature == b"\xa5\xa5\x38\0" and model.startswith(("DS4", "MSO4")):
            return _ds4000(path)
    raise unsupported(path, "is from a Rigol family whose WFM files do not settle the volts")


def _ds2000(path: Path) -> Trace:
    from RigolWFM.rigol_2000_wfm import Rigol2000Wfm

    with path.open("rb") as file:
        header = Rigol2000Wfm.from_io(file).header
        stored = [header.raw_1, header.raw_2, header.raw_3, header.raw_4]
    codes = [np.frombuffer(data or b"", np.uint8) for data in stored]
    enabled = _enabled(header)
    if header.enabled.interwoven:
        # A lone channel uses both channels' memory.
        if len(enabled) != 1:
            raise damaged(path, f"{len(enabled)} channels share one record")
        codes[enabled[0]] = in_turn(codes[0], codes[1])
    first = header.z_pt_offset - header.storage_depth / 2
    channels = tuple(_channel(header, index, codes[index], first) for index in enabled)
    peak_detect = header.acquisition_mode == Rigol2000Wfm.AcquisitionEnum.peak
    return Trace(str(path), "Rigol WFM", channels, peak_detect=peak_detect)


def _ds4000(path: Path) -> Trace:
    from RigolWFM.rigol_4000_wfm import Rigol4000Wfm

    with path.open("rb") as file:
        header = Rigol4000Wfm.from_io(file).header
        codes = {i: np.frombuffer(getattr(header, f"raw_{i + 1}"), "u1") for i in _enabled(header)}
    channels = tuple(_channel(header, i, codes[i], -header.mem_depth / 2) for i in codes)
    return Trace(str(path), "Rigol WFM", channels)


def _enabled(header: Any) -> list[int]:
    return [index for index in range(4) if getattr(header.enabled, f"channel_{index + 1}")]


def _channel(header: Any, index: int, codes: Any, first: float) -> Channel:
    """``first`` counts the samples from the middle of the screen to the first."""
    settings, dt = header.ch[index], header.seconds_per_point
    gain = settings.volt_scale
    offset = -127 * gain - settings.volt_offset
    unit = _UNITS.get(int(settings.unit), "")
    return Channel(f"CH{index + 1}", codes, dt, gain, offset, unit, header.time_offset + first * dt)
