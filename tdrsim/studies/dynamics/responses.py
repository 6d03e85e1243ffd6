"""A node's responses from its rest: to a step, and to small signals of each frequency."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdrsim.core.checks import Floats, as_vector

# In radians a sample. Above it, the staircase of the probe's J would show.
_HIGHEST = 0.7
_BLOCKED = 0.01
_MAX_BINS = 1 << 20


@dataclass(frozen=True, eq=False)
class StepResponse:
    """J steps from 0 to ``height`` at time 0. ``outputs`` is (times, outputs), times in seconds."""

    height: float
    times: Floats
    outputs: Floats


@dataclass(frozen=True, eq=False)
class FrequencyResponse:
    """Gains are complex, in the output's unit for a unit of J, with a column for each output."""

    pulse: Floats
    """The outputs' means over each ``interval``, after J was 1 for the first."""
    interval: float
    smooth: bool
    """Whether any filter lies between J and the outputs."""

    def at(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        """The gains at these frequencies, in Hz."""
        cycles = as_vector("frequencies", frequencies) * self.interval
        samples = np.arange(len(self.pulse))
        sums = [np.exp(-2j * np.pi * one * samples) @ self.pulse for one in cycles]
        return self._unheld(cycles, np.reshape(sums, (len(cycles), -1)))

    @functools.cached_property
    def curve(self) -> tuple[Floats, NDArray[np.complex128]]:
        """Evenly spaced frequencies from 0 Hz on, close enough for every resonance, and gains."""
        least = max(min(4 * len(self.pulse), _MAX_BINS), len(self.pulse), 1 << 14)
        count = 1 << math.ceil(math.log2(least))
        cycles = np.arange(int(count * _HIGHEST / 2 / np.pi)) / count
        sums = np.fft.rfft(self.pulse, count, axis=0)[: len(cycles)]
        return cycles / self.interval, self._unheld(cycles, sums)

    @functools.cached_property
    def references(self) -> Floats:
        """The gain at 0 Hz, or the greatest for an output that blocks steady signals."""
        gains = np.abs(self.curve[1])
        peaks = gains.max(axis=0)
        return np.asarray(np.where(gains[0] > _BLOCKED * peaks, gains[0], peaks))

    @functools.cached_property
    def bandwidths(self) -> list[float | None]:
        """The highest frequency within 3 dB of the reference. None if it is beyond the curve."""
        frequencies, gains = self.curve
        found: list[float | None] = []
        for gain, level in zip(np.abs(gains.T), self.references / math.sqrt(2), strict=True):
            last = len(gain) - 1 - int((gain[::-1] > level).argmax())
            edge = slice(last + 1, last - 1 if last else None, -1)
            within = last < 0.9 * len(gain)
            found.append(float(np.interp(level, gain[edge], frequencies[edge])) if within else None)
        return found

    def _unheld(self, cycles: Floats, sums: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """Holding J for an interval is a low-pass, and so is the mean over one."""
        return sums / np.sinc(cycles * self.smooth)[:, np.newaxis] ** 2
