"""One input of a scope, from its connector to its converter's codes."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.mock.parameters import real
from tdrsim.mock.scpi import number, require
from tdrsim.mock.wiring import divider

LIMITED_BANDWIDTH = 20e6
_AC_CORNER = 10.0


@dataclass
class Input:
    """``scale`` (volts a division), ``offset`` and trigger ``level`` include the probe factor."""

    displayed: bool = False
    scale: float = 1.0
    offset: float = 0.0
    position: float = 0.0
    level: float = 0.0
    factor: float = 1.0
    coupling: str = "DC"
    impedance: float = 1e6
    bandwidth: float = math.inf
    inverted: bool = False
    averages: int = 1
    slope: str = "rising"

    @property
    def probe(self) -> float:
        return self.factor

    @probe.setter
    def probe(self, value: float) -> None:
        # The amplifier stays as it is, so the numbers shown follow the probe.
        change, self.factor = value / self.factor, value
        self.scale, self.offset = self.scale * change, self.offset * change
        self.level *= change

    @property
    def range(self) -> float:
        return 8 * self.scale

    @range.setter
    def range(self, value: float) -> None:
        self.scale = value / 8

    @property
    def termination(self) -> tuple[str, float]:
        """For the families that set both in one word."""
        return self.coupling, self.impedance

    @termination.setter
    def termination(self, value: tuple[str, float]) -> None:
        self.coupling, self.impedance = value

    def gain(self, *, open_circuit: bool) -> float:
        """Volts shown for each. A 50 ohm input halves a source's ``open_circuit`` volts."""
        loaded = open_circuit and self.impedance == 50
        sign = 0 if self.coupling == "GND" else -1 if self.inverted else 1
        return sign * self.factor * divider(50 if loaded else math.inf)

    def filtered(self, volts: Floats, interval: float) -> Floats:
        if math.isfinite(self.bandwidth):
            volts = _low_pass(volts, self.bandwidth * interval)
        if self.coupling == "AC":
            volts = volts - _low_pass(volts, _AC_CORNER * interval)
        return volts


class ListedProbe:
    """For the scopes that take only the probe factors of their menus."""

    def __init__(self, *factors: float) -> None:
        self._factors = factors

    def read(self, text: str, owner: Any = None) -> float:
        factor = number(text)
        require(factor in self._factors, "Illegal parameter value; no such probe factor", -224)
        return factor

    def write(self, value: float, verbose: bool) -> str:
        return real(value)


@dataclass(frozen=True)
class StoredCodes:
    """``volts = centre + step * code``, with signed codes of the converter's width."""

    codes: NDArray[np.int16]
    step: float
    centre: float


@dataclass(frozen=True)
class SampleTimes:
    """``start`` is the time of the first point, from the trigger."""

    rate: float
    points: int
    start: float


@dataclass(frozen=True)
class Record:
    """The first point came ``lateness`` seconds after its nominal time."""

    timing: SampleTimes
    traces: dict[int, StoredCodes]
    lateness: float = 0.0


def gathered(blocks: Iterable[Floats], count: int, unwanted: Callable[[], bool]) -> Floats:
    """``count`` samples along the last axis. Where the blocks end early, the last one holds."""
    volts, taken = np.zeros(count), 0
    for block in blocks:
        if unwanted():
            raise CancelledError
        if block.ndim > volts.ndim:
            volts = np.zeros((len(block), count))
        volts[..., taken : taken + block.shape[-1]] = block
        taken += block.shape[-1]
    volts[..., taken:] = volts[..., [taken - 1]]
    return volts


def acquired(volts: Floats, mode: str) -> Floats:
    """High resolution smooths, and peak detection keeps each pair's least and greatest."""
    if mode == "high resolution":
        volts[1:] = (volts[1:] + volts[:-1]) / 2
    elif mode == "peak":
        volts[: len(volts) // 2 * 2].reshape(-1, 2).sort(axis=1)
    return volts


def as_text(values: NDArray[Any], notation: str = "{:.6e}") -> str:
    return ",".join(map(notation.format, values.tolist()))


def _low_pass(volts: Floats, cycles_per_sample: float) -> Floats:
    """One pole, at rest before the first sample."""
    from scipy.signal import lfilter

    kept = math.exp(-2 * math.pi * cycles_per_sample)
    smooth: Floats = volts[0] + lfilter([1 - kept], [1, -kept], volts - volts[0])
    return smooth
