"""Keysight HDF5: a group for each channel, with a data set for each segment."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.io.binary.allowance import Allowance
from tdrsim.io.binary.file import as_text
from tdrsim.io.binary.refusals import damaged, library_errors, unsupported
from tdrsim.io.scope_formats.candidate import signature
from tdrsim.io.scope_formats.keysight_bin import PEAK_DETECT, end_to_end
from tdrsim.signals.channel import Channel, Trace


@signature(rb"\x89HDF")
def read(path: Path) -> Trace:
    import h5py

    channels, segments, peak_detect = [], 1, False
    allowance = Allowance(path)
    with library_errors(path), h5py.File(path, "r") as file:
        if "Waveforms" not in file:
            raise unsupported(path, "is HDF5, but not a Keysight waveform file")
        for name, group in file["Waveforms"].items():
            header = dict(group.attrs)
            keys = sorted((key for key in group if key.endswith("Data")), key=_numbers)
            analogue = not re.match("digital|pod", name, re.IGNORECASE)
            if keys and analogue and as_text(header.get("XUnits", "s")).lower().startswith("s"):
                allowance.spend_on_hdf5(group)
                parts = [_codes(path, group[key], int(header.get("NumPoints", 0))) for key in keys]
                channels.append(end_to_end([channel(name, codes, header) for codes in parts]))
                segments = max(segments, len(keys))
                peak_detect |= bool(header.get("WaveformType") == PEAK_DETECT)
    return Trace(str(path), "Keysight HDF5", tuple(channels), segments, peak_detect)


def channel(name: str, codes: NDArray[Any], header: Mapping[str, Any]) -> Channel:
    """Keysight's MAT files have the same header."""
    if codes.ndim != 1 or codes.dtype.kind not in "iuf":
        raise ValueError(f"{name} is not a vector of numbers")
    # Floats are volts already, though they come with a scale too.
    gain, offset = (1, 0) if codes.dtype.kind == "f" else (header["YInc"], header["YOrg"])
    dt, start = float(header["XInc"]), float(header.get("XOrg", 0))
    unit = as_text(header.get("YUnits", ""))
    return Channel(name, codes, dt, float(gain), float(offset), unit, start)


def _numbers(key: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", key)))


def _codes(path: Path, stored: Any, points: int) -> NDArray[Any]:
    if stored.size < points or (stored.size and not stored.id.get_storage_size()):
        raise damaged(path, f"{stored.name} promises {max(points, stored.size)} samples")
    return np.asarray(stored[: points or None])
