"""An edge trigger's comparator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tdrsim.mock.scopes.front_end import gathered
from tdrsim.mock.signals import Response, Voltage


@dataclass(frozen=True)
class EdgeTrigger:
    """``gain`` times the signal must go from ``margin`` on one side of ``level`` to the other."""

    gain: float
    level: float
    margin: float
    slope: str

    def first_time(
        self, signal: Voltage | Response, since: float, unwanted: Callable[[], bool]
    ) -> float | None:
        """Within one round of the waveform, from ``since``."""
        if isinstance(signal, Voltage):
            drive, latency = signal, 0.0
        else:
            drive, latency = signal.drive, signal.device.latency
        interval = 1 / drive.rate
        first = math.ceil(since / interval) * interval + latency
        count = len(drive.waveform) + 2
        volts = gathered(signal.samples(first - interval / 2, interval, count), count, unwanted)
        volts *= self.gain
        above = volts > self.level + self.margin
        clear = np.flatnonzero(above | (volts <= self.level - self.margin))
        above = above[clear]
        passes = above[1:] != above[:-1]
        if self.slope != "either":
            passes &= above[1:] == (self.slope == "rising")
        return first + int(clear[passes.argmax() + 1] - 1) * interval if passes.any() else None
