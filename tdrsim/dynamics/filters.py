"""First-order filters on the masked input, which turn each level into decaying exponentials."""

from dataclasses import dataclass

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel
from tdrsim.core.lanes import LANES
from tdrsim.signals.pattern import Pattern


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

    def means(self, levels: Floats, slot: float) -> Floats:
        """The output's mean over each slot, from rest."""
        amplitudes = self.amplitudes(levels, slot, np.zeros(len(self.times)))[:, : len(levels)]
        means: Floats = -np.expm1(-slot / self.times) * self.times / slot @ amplitudes
        return means + self.steady * levels


class FilteredDrive:
    """J after the drive's filters, at times that never go back."""

    def __init__(self, filters: DriveFilter, pattern: Pattern, slot: float) -> None:
        self._filter, self._pattern, self._slot = filters, pattern, slot
        self._state, self._done = np.zeros(len(self._filter.times)), 0

    def at(self, times: Floats) -> Floats:
        if not len(times):
            return times
        # A sample that rounding has put just before an edge belongs after it.
        slots = np.maximum(np.floor(times / self._slot + 1e-9), -1).astype(np.int64)
        first = min(self._done, slots[0])
        levels = self._pattern.levels(first, slots[-1] + 1)
        amplitudes = self._filter.amplitudes(levels, self._slot, self._state.copy())
        # The next call may begin in the last of these slots.
        self._filter.amplitudes(levels[:-1], self._slot, self._state)
        self._done = slots[-1]
        elapsed = np.maximum(times - slots * self._slot, 0)
        decayed = amplitudes[:, slots - first] * np.exp(
            -elapsed / self._filter.times[:, np.newaxis]
        )
        values: Floats = self._filter.steady * levels[slots - first] + decayed.sum(axis=0)
        return values


@kernel
def _relax(levels: Floats, decays: Floats, weights: Floats, state: Floats, out: Floats) -> None:
    for mode in range(len(state)):
        value = state[mode]
        for slot in range(len(levels)):
            out[mode, slot] = weights[mode] * (value - levels[slot])
            value = levels[slot] + decays[mode] * (value - levels[slot])
        state[mode] = value
