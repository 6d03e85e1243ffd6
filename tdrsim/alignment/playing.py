"""One playing of the input in a trace, from a first sighting to its clock, start and rows."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tdrsim.alignment.arrivals import Arrival
from tdrsim.alignment.clock import BLOCKS, MIN_JUMP, fit_clock
from tdrsim.alignment.features import Features, box_sums
from tdrsim.alignment.onset import onset
from tdrsim.alignment.pickup import Pickup, find_pickup
from tdrsim.alignment.response import Response, RowSums, Taps
from tdrsim.alignment.rows import following, splice, strays
from tdrsim.alignment.slots import STRAIGHT_SLOTS, Clock, Signal, overlap, whole_rows
from tdrsim.checks import Floats
from tdrsim.errors import InputError
from tdrsim.masking.pattern import Pattern
from tdrsim.masking.slots import Window

# A generator's filter rings for a few slots before an edge.
RINGING = 3
_KEPT_SLOTS = 1 << 20
_TIMED_POINTS = 1 << 16
# In slots: the wander that is left alone.
_STRAIGHT = 0.08


class NoLockError(InputError):
    """The trace does not hold this input, or does not show where."""


@dataclass(frozen=True, eq=False)
class Cutter:
    """It cuts the states of one playing, without their pickup."""

    signal: Signal
    pattern: Pattern
    clock: Clock
    window: Window
    pickup: Pickup
    guard: int

    @staticmethod
    def of(
        signal: Signal, pattern: Pattern, clock: Clock, slots: range, window: Window, guard: int
    ) -> "Cutter":
        pickup = find_pickup(signal, pattern, clock, slots, window, guard)
        if pickup.leaks:
            raise NoLockError(
                "Its rows follow later inputs, even with the drive's pickup taken out, so any "
                "score would be too good. Shield or reroute the drive's cable. If you gave the "
                "start, it is too late."
            )
        return Cutter(signal, pattern, clock, window, pickup, guard)

    def states(self, rows: range) -> Floats:
        """Rows are checked and then stored, so those of a short playing are cut only once."""
        if self.pattern.slots > _KEPT_SLOTS:
            return self._cut(rows)
        return self._all_states[rows.start : rows.stop].copy()

    @functools.cached_property
    def _all_states(self) -> Floats:
        return self._cut(range(self.pattern.steps))

    def _cut(self, rows: range) -> Floats:
        nodes = self.pattern.nodes
        slots = range(rows.start * nodes, rows.stop * nodes)
        means = self.signal.cut(self.clock, slots.start, slots.stop, self.window)
        if self.pickup.weights:
            means -= self.pickup.values(self.pattern, self.clock, slots)
        return means.reshape(-1, nodes)

    def describe(self, rows: range) -> dict[str, Any]:
        """For a recording that takes these rows. ``pickup`` is its RMS over the states' own."""
        sample = rows[len(rows) // 4 :][: max((1 << 15) // self.pattern.nodes, 100)]
        slots = range(sample.start * self.pattern.nodes, sample.stop * self.pattern.nodes)
        size = float(self.pickup.values(self.pattern, self.clock, slots).std())
        return {
            **self.clock.shifted(rows.start * self.pattern.nodes).describe(),
            "pickup": size and size / float(self.states(sample).std()),
            "pickup_lead": self.pickup.lead,
            "foot": self.guard,
        }


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where one playing of the input lies in a trace, and which of its ``rows`` follow the drive.

    ``unsure`` is how many rows at its start and end are too near an end for a jump to show.
    ``correlation`` is between the whitened trace and its response to the drive: echoes and noise
    keep it below 1. ``confidence`` is how far the match stands above chance, in deviations.
    """

    method: str
    cutter: Cutter
    rows: range
    sums: RowSums = field(repr=False)
    polarity: int
    confidence: float
    unsure: tuple[int, int] = (0, 0)
    cut_short: bool = False
    """Whether the record ends before the end mark, or before the last row."""
    flaw: Callable[[], str] = str
    """What keeps out the other rows that the record has room for, if anything."""

    @property
    def clock(self) -> Clock:
        return self.cutter.clock

    @property
    def held_rows(self) -> range:
        pattern = self.cutter.pattern
        held = self.clock.slots_within(len(self.cutter.signal))
        return whole_rows(overlap(held, range(pattern.slots)), pattern.nodes)

    @property
    def correlation(self) -> float:
        return self.sums.within(self.rows).correlation


class Playing:
    """``clock`` is rough, and has the ``first`` response near slot 0 of the drive.

    ``slots`` are those that are known to follow it. ``others`` are the copies that
    help to time it.
    """

    def __init__(
        self,
        signal: Signal,
        features: Features,
        clock: Clock,
        slots: range,
        first: Arrival,
        others: list[Arrival],
    ) -> None:
        self._signal, self._features, self._width = signal, features, first.width
        self.clock, self.slots = clock.shifted(first.lag), slots
        self._near = range(
            -RINGING - min(2 * first.width, 8 + first.width),
            2 * RINGING + min(3 * first.width, 16 + first.width),
        )
        self._slow = first.width > 4
        sharp, smooth, stride = set(self._near), set[int](), max(first.width // 4, 1)
        for lag in (other.lag - first.lag for other in others if other.lag < first.lag):
            sharp.update(range(lag - 2, lag + 5))
        echoes = [other for other in others if other.lag - first.lag >= self._near.stop]
        if self._slow and echoes:
            # A slow response has no edges that stand clear of its echoes, so they are fitted too.
            echo = max(echoes, key=lambda other: other.energy)
            trip = echo.lag - first.lag + (echo.width - first.width) / 2
            for middle in (round((trips * trip + first.width / 2) / stride) for trips in (1, 2, 3)):
                smooth.update(range(middle - 5, middle + 7))
        later = [stride * tap for tap in sorted(smooth) if stride * (tap - 1) >= self._near.stop]
        # Pickup's sharp edges keep the best time, unless the samples never slide across them.
        slide = abs(math.remainder(clock.period, 1)) * len(slots)
        timed = range(min(sharp) if slide > 3 else self._near.start, self._near.stop)
        self._taps = Taps(np.array(sorted(sharp)), np.array(later, np.int64), stride, timed)
        sample = overlap(slots, self.clock.slots_within(len(signal)))[: 1 << 15]
        self.mix, self.gain = _mix(signal, features, self.clock, sample, first.width)

    def response(self, clock: Clock, *, slots: range | None = None, fine: bool = False) -> Response:
        """A slow response needs fewer points a slot. A ``fine`` one is for finding the start."""
        resolution = (2 if self._slow else 16) if fine else min(max(16 // self._width, 1), 3)
        return Response(
            *(self._signal, self._features, self.mix, self._taps),
            *(clock, slots or self.slots),
            resolution=resolution,
            points=_TIMED_POINTS * ((4 if self._slow else 2) if fine else 1),
        )

    def settle(self) -> RowSums:
        """Time the record against its response, and narrow ``slots`` to the run that has no jump."""
        pattern = self._features.pattern
        nodes, allowed = pattern.nodes, pattern.known_slots
        for _ in range(5):
            response = self._timed()
            sums = response.row_sums(self.clock, allowed)
            rows = following(sums)
            if jump := self._jump(response, sums.within(rows)):
                rows = max(rows[: max(jump.start - 1, 0)], rows[jump.stop + 1 :], key=len)
                allowed = overlap(allowed, range(rows.start * nodes, rows.stop * nodes))
            # The first row of the record has too few samples before it to be whitened.
            start = allowed.start if rows.start == sums.rows.start else rows.start * nodes
            stop = allowed.stop if rows.stop == sums.rows.stop else rows.stop * nodes
            earlier = overlap(self.slots, self.clock.slots_within(len(self._signal)))
            self.slots = overlap(
                range(start, stop), allowed, self.clock.slots_within(len(self._signal))
            )
            kept = len(overlap(earlier, self.slots))
            if len(self.slots) < 2 * BLOCKS or (
                not jump and kept > 0.9 * max(len(earlier), len(self.slots))
            ):
                break
        self._retime(sums.within(rows))
        if not self._slow and len(self.slots) > 8 * STRAIGHT_SLOTS:
            self._check_sharp(response)
        return sums

    def start(self) -> float:
        """Move the clock to where the response starts, by so many slots."""
        response = self.response(self.clock, fine=True)
        if self._width <= 2:
            self._trim_rate(response)
        response.isolate(self.clock)
        lag = onset(response, self._near, self._width + 1)
        self.clock = self.clock.shifted(lag)
        return lag

    def cutter(self, window: Window) -> Cutter:
        pattern, guard = self._features.pattern, RINGING + self._width // 2
        cutter = Cutter.of(self._signal, pattern, self.clock, self.slots, window, guard)
        if cutter.pickup.gain > self.gain:
            raise NoLockError(
                f"It has a copy of the drive {cutter.pickup.lead} slots before the response, and as "
                "strong, so the start is in doubt. Record more of the time before the trigger, or "
                "shield the drive's cable. If you gave the start, it is too late."
            )
        return cutter

    def rows(self, cutter: Cutter, sums: RowSums) -> tuple[range, range | None]:
        """The longest run of the input's rows without a dropout, and the first dropout."""
        pattern = self._features.pattern
        held = self.clock.slots_within(len(self._signal))
        rows = whole_rows(overlap(self.slots, held, range(pattern.slots)), pattern.nodes)
        found = filter(None, [strays(cutter.states, pattern, rows), splice(sums, rows)])
        if (dropout := min(found, key=lambda one: one.start, default=None)) is None:
            return rows, None
        return overlap(rows, range(rows.start, dropout.start - 1)), dropout

    @property
    def _min_jump(self) -> float:
        """In slots. A sample that slides over a sharp edge makes a step too, of one sample."""
        return min(max(1.3 / self.clock.period, MIN_JUMP), 1 / 3)

    def _jump(self, response: Response, sums: RowSums) -> range | None:
        """Where among these rows, counted from their first, samples were lost or repeated."""
        timings, nodes = sums.timings, self._features.pattern.nodes
        # The line leans to take up a jump, so only slots near it show its whole size.
        slots = np.clip(
            timings.rows_to_see(2 * MIN_JUMP) * nodes / STRAIGHT_SLOTS, 1, 2 * self._width
        )
        reach = math.ceil(slots * STRAIGHT_SLOTS / nodes)
        for step in timings.steps(nodes):
            sides = sums.rows[: step.start + 1][-reach:], sums.rows[step.stop - 1 :][:reach]
            (early, late), (earliest, latest) = (
                response.likely_offsets(self.clock, range(side.start * nodes, side.stop * nodes))
                for side in sides
            )
            apart = earliest > late or early > latest
            if apart and abs(earliest + latest - early - late) / 2 > self._min_jump:
                return step
        return None

    def _timed(self) -> Response:
        response = self.response(self.clock)
        if not self._slow and (unbroken := response.unbroken(self.clock, self._min_jump)):
            self.slots = unbroken
            response = self.response(self.clock)
        for _ in range(8):
            slots, late, weight = response.offsets(self.clock)
            samples = np.array([self.clock.at(slot) for slot in slots + late])
            errors = 0.1 * np.sqrt(weight.mean() / weight)
            tolerance = np.maximum(0.4 * max(self._width / 4, 1), 4 * errors)
            earlier = self.clock
            self.clock = fit_clock(slots, samples, errors, earlier.period, tolerance)
            response.fit(self.clock)
            moved = np.ptp([self.clock.at(slot) - earlier.at(slot) for slot in slots])
            if moved < _STRAIGHT / 4 * earlier.period:
                break
        return response

    def _check_sharp(self, response: Response) -> None:
        """A wrong clock blurs the response, which a short stretch then shows far more clearly."""
        near = self.slots[len(self.slots) // 2 :][: 3 * STRAIGHT_SLOTS]
        own = self.response(self.clock, slots=near).row_sums(self.clock, near)
        shared = response.row_sums(self.clock, near)
        chance = 0.2 * (own.seen.sum() - own.expected.sum())
        if own.presence.sum() > 2 * shared.presence.sum() + chance:
            raise NoLockError(
                "Its clock wanders too fast to follow, or it has many jumps. Let the generator and "
                "the scope share a 10 MHz reference, and record it again."
            )

    def _trim_rate(self, response: Response) -> None:
        """A sharp edge keeps time best at its full resolution."""
        for _ in range(3):
            slots, late, weight = response.offsets(self.clock)
            middle = float(np.average(slots, weights=weight))
            if len(slots) < BLOCKS:
                return
            (rate, _), spread = np.polyfit(slots - middle, late, 1, w=np.sqrt(weight), cov=True)
            if rate**2 < 9 * spread[0, 0] or abs(rate) * np.ptp(slots) < _STRAIGHT / 8:
                return
            start, period = self.clock.start, self.clock.period
            self.clock = replace(
                self.clock, start=start - rate * middle * period, period=period * (1 + rate)
            )
            response.fit(self.clock)

    def _retime(self, sums: RowSums) -> None:
        """By every row, and closely enough to follow any wander."""
        if len(sums.rows) < 4:
            return
        timings, nodes = sums.timings, self._features.pattern.nodes
        firsts = np.unique(np.linspace(0, len(sums.rows), 2 * BLOCKS, endpoint=False).astype(int))
        middles = (np.array(sums.rows) + 0.5) * nodes
        terms = [timings.weight, timings.pull, timings.weight * middles]
        weight, pull, moment = np.add.reduceat(terms, firsts, axis=1)
        slots, errors = moment / weight, 1 / np.sqrt(weight)
        samples = np.array([self.clock.at(slot) for slot in slots + pull / weight])
        tolerance = np.maximum(_STRAIGHT, 5 * errors)
        self.clock = fit_clock(slots, samples, errors, self.clock.period, tolerance)

    def unsure_rows(self, sums: RowSums, rows: range) -> tuple[int, int]:
        """At an end that has no mark beyond it, half a slot could be lost unseen."""
        nodes = self._features.pattern.nodes
        needed = min(sums.within(rows).timings.rows_to_see(0.5), len(rows))
        beyond = rows.start - self.slots.start / nodes, self.slots.stop / nodes - rows.stop
        start, stop = (0 if room >= 1 else math.floor(needed) for room in beyond)
        return start, stop


def _mix(
    signal: Signal, features: Features, clock: Clock, slots: range, width: int
) -> tuple[Floats, float]:
    """The unit blend of features that the response follows, and that response's gain for a step."""
    box = max(width // 4, 1)
    lags = range(-box, width + 2 * box, box)
    drive = box_sums(features.whole(slots.start - lags[-1] - box + 1, slots.stop + box), box) / box
    columns = np.vstack([drive[:, lags[-1] - lag :][:, : len(slots)] for lag in lags])
    columns -= columns.mean(axis=1, keepdims=True)
    # A feature that is rare in these slots must not get a large weight by chance.
    gram = columns @ columns.T + 0.05 * len(slots) / box * np.eye(len(columns))
    weights = np.linalg.solve(gram, columns @ signal.cut(clock, slots.start, slots.stop))
    shapes, sizes, blends = np.linalg.svd(weights.reshape(-1, 3), full_matrices=False)
    steps = np.cumsum(sizes[0] * shapes[:, 0])
    sign = math.copysign(1, shapes[np.abs(shapes[:, 0]).argmax(), 0])
    return sign * blends[0], float(np.abs(steps).max())
