"""One playing of the input in a trace, from a first detection to its clock, start and rows."""

import math
from dataclasses import replace

import numpy as np

from tdrsim.alignment.arrivals import Arrival
from tdrsim.alignment.clock import BLOCKS, MIN_JUMP, fit_clock
from tdrsim.alignment.features import Features, blend
from tdrsim.alignment.foresight import first_cutter
from tdrsim.alignment.loop import Loop
from tdrsim.alignment.onset import SLOW_RISE, onset, rise_of, slow_onset
from tdrsim.alignment.response import Response, Taps
from tdrsim.alignment.result import Cutter
from tdrsim.alignment.row_sums import RowSums
from tdrsim.alignment.rows import PAST_STEPS, departure, following, splice, strays
from tdrsim.alignment.search import NoLockError
from tdrsim.alignment.slots import STRAIGHT_SLOTS, Clock, Signal, overlap, whole_rows
from tdrsim.core.checks import Floats
from tdrsim.signals.window import Window

# A generator's filter rings for a few slots before an edge.
RINGING = 3
_TIMED_POINTS = 1 << 16
# In slots: the wander that is left alone.
_STRAIGHT = 0.08


class Playing:
    """``clock`` is rough, and ``slots`` are those that are known to follow it.

    ``first`` is the first response on that clock. The ``others``, pickup and echoes, are fitted
    beside it where they would disturb it.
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
        self._signal, self._features, self._tracked = signal, features, slots
        self.clock, self.slots = clock, slots
        self._loop: Loop | None = None
        self._earlier = [other.lag - first.lag for other in others if other.lag < first.lag]
        echoes = [other for other in others if other.lag > first.lag + 2 * first.width]
        echo = max(echoes, key=lambda other: other.energy, default=None)
        self._trip = echo and echo.lag - first.lag + (echo.width - first.width) / 2
        self._centre(first.lag, first.width)

    def _centre(self, lag: float, width: int) -> None:
        """Move the clock to a response that lies in the ``width`` slots from ``lag`` on."""
        self.clock, self._width, self._slow = self.clock.shifted(lag), width, width > 4
        before, after = min(2 * width, 8 + width), min(3 * width, 16 + width)
        self._near = range(-RINGING - before, 2 * RINGING + after)
        sharp, smooth, stride = set(self._near), set[int](), max(width // 4, 1)
        for earlier in self._earlier:
            sharp.update(range(earlier - RINGING, earlier + 4 * RINGING))
        if self._slow and self._trip:
            # A slow response has no edges that stand clear of its echoes, so they are fitted too.
            for middle in (round((trips * self._trip + width / 2) / stride) for trips in (1, 2, 3)):
                smooth.update(range(middle - 5, middle + 7))
        later = [stride * tap for tap in sorted(smooth) if stride * (tap - 1) >= self._near.stop]
        # Pickup's sharp edges keep the best time, unless the samples never slide across them.
        slide = abs(math.remainder(self.clock.period, 1)) * len(self.slots)
        timed = range(min(sharp) if slide > 3 else self._near.start, self._near.stop)
        self._taps = Taps(np.array(sorted(sharp)), np.array(later, np.int64), stride, timed)
        sample = overlap(self.slots, self.clock.slots_within(len(self._signal)))[: 1 << 15]
        self.mix, self.gain = blend(self._signal, self._features, self.clock, sample, width)

    def response(self, clock: Clock, *, slots: range | None = None, fine: bool = False) -> Response:
        """A slow response needs fewer points a slot. A ``fine`` one is for finding the start."""
        resolution = (2 if self._slow else 16) if fine else min(max(16 // self._width, 1), 3)
        return Response(
            *(self._signal, self._features, self.mix, self._taps),
            *(clock, slots or (self.slots if len(self.slots) > 8 * BLOCKS else self._tracked)),
            resolution=resolution,
            points=_TIMED_POINTS * ((4 if self._slow else 2) if fine else 1),
        )

    def settle(self) -> RowSums:
        """Time the record against its response, and narrow ``slots`` to a run with no jump."""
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

    @property
    def is_as_tracked(self) -> bool:
        """Whether the slots are still those in which the first response was told from the rest."""
        shared = overlap(self.slots, self._tracked)
        return len(shared) > 0.75 * min(len(self.slots), len(self._tracked))

    def start(self) -> None:
        """Move the clock to where the response starts."""
        if self._width > 2:
            # Noise moves the box that the response was found in, so its own rise places it anew.
            half, rise = rise_of(self.response(self.clock), self._near, self._width + 1)[:2]
            if rise > SLOW_RISE:
                self._start_slowly(half, rise)
                return
        response = self.response(self.clock, fine=True)
        for _ in range(3 if self._width <= 2 else 0):
            # A sharp edge keeps time best at its full resolution.
            if not self._trim_rate(*response.offsets(self.clock), BLOCKS):
                break
            response.fit(self.clock)
        response.isolate(self.clock)
        self._start_at(*onset(response, self._near, self._width + 1))

    def _start_slowly(self, half: float, rise: float) -> None:
        self._centre(half - rise, 8 if rise < 4.2 * SLOW_RISE else 16)
        lags = range(math.floor(-6 * rise - 3), math.ceil(16 * rise + 56))
        loop = Loop(self._signal, self._features, self.clock, self.slots, self.mix, lags)
        self._loop = loop
        self._trim_rate(*loop.offsets(), BLOCKS // 4)
        self._start_at(*slow_onset(*loop.pulse(), self._width + 1))

    def _start_at(self, lag: float, sign: float) -> None:
        self.clock, self.mix = self.clock.shifted(lag), sign * self.mix

    def cutter(self, window: Window) -> Cutter:
        pattern, guard = self._features.pattern, RINGING + self._width // 2
        cutter = first_cutter(self._signal, pattern, self.clock, self.slots, window, guard)
        if cutter.pickup.gain > self.gain:
            raise NoLockError(
                f"It has a copy of the drive {cutter.pickup.lead} slots before the response, and "
                "as strong, so the start is in doubt. Record more time before the trigger, or "
                "shield the drive's cable. If you gave the start, it is too late."
            )
        return cutter

    def rows(self, cutter: Cutter, sums: RowSums) -> tuple[range, range | None]:
        """The longest run of the input's rows without a dropout, and the first dropout."""
        pattern = self._features.pattern
        held = self.clock.slots_within(len(self._signal))
        rows = whole_rows(overlap(self.slots, held, range(pattern.slots)), pattern.nodes)
        found = [strays(cutter.states, pattern, rows), splice(sums, rows, pattern.nodes)]
        found.append(departure(self._loop, rows, pattern.nodes) if self._loop else None)
        if (dropout := min(filter(None, found), key=lambda one: one.start, default=None)) is None:
            return rows, None
        return overlap(rows, range(rows.start, dropout.start - 1)), dropout

    @property
    def _min_jump(self) -> float:
        """In slots. A sample that slides over a sharp edge makes a step too, of one sample."""
        return min(max(1.3 / self.clock.period, MIN_JUMP), 1 / 3)

    def _jump(self, response: Response, sums: RowSums) -> range | None:
        """Where among these rows, counted from their first, samples were lost or repeated."""
        nodes, clock = self._features.pattern.nodes, self.clock
        if clock.knots:
            # A clock that bends has taken up part of any jump.
            wander = np.interp(np.array(sums.rows) * nodes, clock.knots, clock.wander)
            sums = replace(sums, pull=sums.pull + sums.weight * wander / clock.period)
        # The line leans to take up a jump, so only slots near it show its whole size.
        reach = math.ceil(2 * self._width * STRAIGHT_SLOTS / nodes)
        for step in sums.timings.steps(nodes, MIN_JUMP * (1.5 if self._slow else 1)):
            if self._slow:
                return step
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

    def _trim_rate(self, slots: Floats, late: Floats, weight: Floats, needed: int) -> bool:
        """Whether the offsets at these slots, if as many as ``needed``, showed a better rate."""
        if len(slots) < needed:
            return False
        middle = float(np.average(slots, weights=weight))
        (rate, _), spread = np.polyfit(slots - middle, late, 1, w=np.sqrt(weight), cov=True)
        if rate**2 < 9 * spread[0, 0] or abs(rate) * np.ptp(slots) < _STRAIGHT / 8:
            return False
        start, period = self.clock.start, self.clock.period
        self.clock = replace(
            self.clock, start=start - rate * middle * period, period=period * (1 + rate)
        )
        return True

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
        """At an end with no mark beyond it, half a slot could be lost unseen.

        Where the trace stops following the drive, that may also have begun a few rows sooner.
        """
        pattern, slots = self._features.pattern, self.slots
        room = overlap(pattern.known_slots, self.clock.slots_within(len(self._signal)))
        needed = math.floor(min(sums.within(rows).timings.rows_to_see(0.5), len(rows)))
        beyond = rows.start - slots.start / pattern.nodes, slots.stop / pattern.nodes - rows.stop
        broken = slots.start - room.start, room.stop - slots.stop
        start, stop = (
            (spare < 1) * (needed + PAST_STEPS // 2 * (gap > max(pattern.nodes, self._width + 2)))
            for spare, gap in zip(beyond, broken, strict=True)
        )
        return min(start, len(rows)), min(stop, len(rows))
