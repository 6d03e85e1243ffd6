"""First-order filters on the masked input, which turn each level into decaying exponentials."""

from dataclasses import dataclass

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel
from tdrsim.core.lanes import LANES


@dataclass(frozen=True)
class DriveFilter:
    """A low-pass and then a high-pass, either of which may be absent. Times share one unit.

    Within a slot it gives ``steady · level + Σ_k amplitude[k] · exp(-t / times[k])``.
    """

    lowpass: float | None = None
    highpass: float | None = None

    @property
    def times(self) -> Floats:
        return np.array([time for time in (self.lowpass, self.highpass) if time], np.float64)

    @property
    def steady(self) -> float:
        return 0.0 if self.highpass else 1.0

    def amplitudes(self, levels: Floats, slot: float, state: Floats) -> Floats:
        """One row for each of ``times``, with lanes to spare. ``state`` is moved on to the end."""
        amplitudes = np.zeros((len(state), len(levels) + LANES))
        if self.lowpass and self.highpass:
            weights = np.array([1.0, -1.0]) * self.highpass / (self.highpass - self.lowpass)
        else:
            weights = np.array([-1.0 if self.highpass else 1.0])
        _relax(levels, np.exp(-slot / self.times), weights, state, amplitudes)
        return amplitudes


@kernel
def _relax(levels: Floats, decays: Floats, weights: Floats, state: Floats, out: Floats) -> None:
    for mode in range(len(state)):
        value = state[mode]
        for slot in range(len(levels)):
            out[mode, slot] = weights[mode] * (value - levels[slot])
            value = levels[slot] + decays[mode] * (value - levels[slot])
        state[mode] = value
