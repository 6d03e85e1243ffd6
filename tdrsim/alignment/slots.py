"""From samples to one value a slot."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import inlined, leaf_kernel
from tdrsim.core.errors import InputError
from tdrsim.signals.channel import Channel
from tdrsim.signals.window import Window

WHOLE_SLOT: Window = (0.0, 1.0)
SAMPLES_AT_ONCE = 1 << 17
STRAIGHT_SLOTS = 1024
"""Over so few, any clock runs straight."""

# With a slight error of the start, a sample this late in a slot may belong to the next one. It
# is faded out, so that the states do not jump as a drifting clock carries it over the edge.
_FADING = 0.05
_ON_THE_EDGE = 1e-7


@dataclass(frozen=True)
class Clock:
    """Slot k of the masked input begins at sample ``start + k · period``.

    A clock that wanders is later than that by ``wander`` samples at the slots ``knots``, and
    straight between them.
    """

    start: float
    period: float
    knots: tuple[float, ...] = ()
    wander: tuple[float, ...] = ()

    def at(self, slot: float) -> float:
        late = float(np.interp(slot, self.knots, self.wander)) if self.knots else 0.0
        return self.start + slot * self.period + late

    def shifted(self, slots: float) -> "Clock":
        """The clock whose slot 0 is this one's slot ``slots``."""
        knots = tuple(knot - slots for knot in self.knots)
        return Clock(self.start + slots * self.period, self.period, knots, self.wander)

    def straight(self, start: int, stop: int) -> "Clock":
        """The clock without wander that agrees with this one at both slots."""
        if not self.knots:
            return self
        period = (self.at(stop) - self.at(start)) / (stop - start)
        return Clock(self.at(start) - start * period, period)

    def slot_at(self, sample: float) -> float:
        slot = (sample - self.start) / self.period
        return slot + (sample - self.at(slot)) / self.period if self.knots else slot

    def describe(self) -> dict[str, Any]:
        """As a recording keeps it, for each playing."""
        bends = {"wander_slots": self.knots, "wander_samples": self.wander} if self.knots else {}
        return {"start_sample": self.start, "samples_a_slot": self.period, **bends}

    @staticmethod
    def of_playing(playing: Mapping[str, Any]) -> "Clock":
        bends = (tuple(playing.get(name, ())) for name in ("wander_slots", "wander_samples"))
        return Clock(playing["start_sample"], playing["samples_a_slot"], *bends)

    def slots_within(self, samples: int) -> range:
        """The slots that a record of so many samples holds, give or take half a sample."""
        first = math.ceil(self.slot_at(-0.5))
        return range(first, max(math.floor(self.slot_at(samples + 0.5)), first))


class Signal:
    """A channel, read a stretch at a time. Samples beyond the scope's range count as its ends."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._codes, self._limits = np.asarray(channel.codes), None
        if not len(channel):
            raise InputError("The trace holds no samples.")
        if (
            self._codes.dtype.kind == "f"
            and not np.isfinite([self._codes.min(), self._codes.max()]).all()
        ):
            self._limits = self._finite_limits()

    def __len__(self) -> int:
        return len(self._codes)

    def codes(self, start: int, stop: int) -> Floats:
        codes = np.array(self._codes[start:stop], np.float64)
        return codes if self._limits is None else np.clip(codes, *self._limits)

    def values(self, start: int, stop: int) -> Floats:
        return self.channel.gain * self.codes(start, stop) + self.channel.offset

    def cut(self, clock: Clock, start: int, stop: int, window: Window = WHOLE_SLOT) -> Floats:
        """The mean over ``window`` of each slot from ``start`` to ``stop``.

        Only a slot's own samples count, joined by straight lines and held beyond the outer ones,
        so that no row sees a later input. Slots beyond the record take its nearest sample.
        """
        means = np.empty(stop - start)
        at_once = STRAIGHT_SLOTS if clock.knots else max(int(SAMPLES_AT_ONCE / clock.period), 1)
        for first in range(start, stop, at_once):
            last = min(first + at_once, stop)
            begin = min(max(math.floor(clock.at(first)) - 1, 0), len(self) - 1)
            codes = self.codes(begin, max(math.ceil(clock.at(last)) + 1, begin + 1))
            part = means[first - start : last - start]
            period = float(clock.straight(first, last).period)
            _window_means(codes, float(clock.at(first) - begin), period, *window, part)
        means *= self.channel.gain
        means += self.channel.offset
        return means

    def _finite_limits(self) -> tuple[float, float]:
        least, greatest = math.inf, -math.inf
        for start in range(0, len(self), SAMPLES_AT_ONCE):
            codes = self.codes(start, start + SAMPLES_AT_ONCE)
            if np.isnan(codes).any():
                raise InputError(
                    f"Sample {start + np.isnan(codes).argmax()} is NaN. Save it without gaps."
                )
            finite = codes[np.isfinite(codes)]
            least, greatest = finite.min(initial=least), finite.max(initial=greatest)
        if least > greatest:
            raise InputError(
                "Every sample is beyond the scope's range. Widen it, and record again."
            )
        return least, greatest


class Columns:
    """Slots of a record that begins with slot 0, held with each slot's own samples in a column.

    Only ``rows`` count towards the means over ``window``, or any window within it. Their samples
    are ``times[k] + shifts[n]`` slots into slot n. A column's last may be beyond its slot.
    """

    def __init__(self, period: float, start: int, stop: int, window: Window) -> None:
        self._period = period
        self._edges, self.shifts = np.empty((2, stop - start))
        _column_edges(start, period, self._edges, self.shifts)
        earliest, latest = self._edges.min(), self._edges.max()
        first = max(math.floor(earliest + window[0] * period - 2 * _ON_THE_EDGE), 0)
        own = math.ceil(latest + period - _ON_THE_EDGE) or 1
        self.rows = slice(first, min(math.floor(latest + window[1] * period) + 2, own))
        self.times = np.arange(first, self.rows.stop) / period

    def within(self, samples: Floats) -> Floats:
        """Their ``rows``, without any columns to spare."""
        return samples[..., self.rows, : len(self._edges)]

    def cut(self, samples: Floats, window: Window, means: Floats) -> None:
        """Write what `Signal.cut` gives for these slots."""
        _column_means(samples, self._edges, self._period, *window, means)


@leaf_kernel
def _window_means(
    samples: Floats, start: float, period: float, opens: float, closes: float, means: Floats
) -> None:
    for slot in range(len(means)):
        means[slot] = _window_mean(samples, start + slot * period, period, opens, closes)


@leaf_kernel
def _column_edges(start: int, period: float, edges: Floats, shifts: Floats) -> None:
    """Where each slot begins, counted from its first sample, and that sample's time in it."""
    for slot in range(len(edges)):
        edge = (start + slot) * period
        edges[slot] = edge - np.ceil(edge - _ON_THE_EDGE)
        shifts[slot] = min(max(edges[slot] * (-1 / period), 0.0), 1.0)


@leaf_kernel
def _column_means(
    samples: Floats, edges: Floats, period: float, opens: float, closes: float, means: Floats
) -> None:
    for slot in range(len(edges)):
        means[slot] = _window_mean(samples[:, slot], edges[slot], period, opens, closes)


@inlined
def _window_mean(samples: Floats, edge: float, period: float, opens: float, closes: float) -> float:
    end = len(samples) - 1
    first = min(max(math.ceil(edge - _ON_THE_EDGE), 0), end)
    last = min(max(math.ceil(edge + period - _ON_THE_EDGE) - 1, first), end)
    opening, closing = edge + opens * period, edge + closes * period
    kept = samples[last]
    if last > max(first, closing):
        trust = min(max((edge + period - last) / (_FADING * period), 0.0), 1.0)
        samples[last] += (1 - trust) * (samples[last - 1] - kept)
    left, right = min(max(opening, first), last), min(max(closing, first), last)
    below, under = int(left), int(right)
    at_left = samples[below] + (left - below) * (samples[min(below + 1, last)] - samples[below])
    at_right = samples[under] + (right - under) * (samples[min(under + 1, last)] - samples[under])
    # Whole trapezoids from `below` to `under`, and then the parts at each end.
    area = 0.5 * (samples[under] - samples[below])
    for index in range(np.uint64(below), np.uint64(under)):
        area += samples[index]
    area += (right - under) * (samples[under] + at_right) / 2
    area -= (left - below) * (samples[below] + at_left) / 2
    area += (left - opening) * at_left + (closing - right) * at_right
    samples[last] = kept
    mean: float = area / (closing - opening) if right > left else at_left
    return mean


def overlap(*ranges: range) -> range:
    start = max(one.start for one in ranges)
    return range(start, max(min(one.stop for one in ranges), start))


def whole_rows(slots: range, nodes: int) -> range:
    first = -(-slots.start // nodes)
    return range(first, max(slots.stop // nodes, first))
