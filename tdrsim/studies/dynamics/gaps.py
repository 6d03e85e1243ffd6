"""The gap between two runs that differ by a small disturbance, and the rate at which it changes."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError
from tdrsim.studies.dynamics.lockstep import Job, Procedure
from tdrsim.studies.dynamics.subject import ROUNDING, Start

_DEEPEST_FALL = 1e-9
# Of the outputs' spread: where a gap that began large is no longer small, and one that began tiny.
_SATURATED, _STILL_LINEAR = 0.1, 1e-3
_TINY_GAP = 10 * ROUNDING
_BLOCKS, _CLIFF, _STUCK = 12, 1e4, 1e-3

Disturbance = Callable[[Start, float], Sequence[Job]]
"""The first stretch of two runs, which differ in proportion to the number."""


@dataclass(frozen=True, eq=False)
class Gap:
    """``differences`` has a row for each moment and a column for each output."""

    differences: Floats
    ending: Literal["closed", "saturated", "open"]
    floor: float
    ceiling: float
    disturbed: int
    """For how many moments the disturbance acted."""
    after: Start
    """Where the first run stopped."""

    @functools.cached_property
    def sizes(self) -> Floats:
        return np.asarray(np.abs(self.differences).max(axis=1))

    @functools.cached_property
    def first_size(self) -> float:
        drive = self.after.drive
        return float(self.sizes[: self.disturbed + 2 * drive.trip * drive.slots].max())

    @property
    def is_faint(self) -> bool:
        """Whether the disturbance made too little of a gap to follow it down."""
        return bool(self.sizes.max() <= _CLIFF * self.floor)

    @functools.cached_property
    def late(self) -> slice:
        """The later two thirds of the stretch in which it was neither rounding nor saturated."""
        start, stop = self.disturbed, len(self.sizes)
        if self.ending == "closed":
            start = max(start, int(self.sizes.argmax()))
            stop -= int((self.sizes[::-1] > 10 * self.floor).argmax())
        elif self.ending == "saturated" and (above := self.sizes > self.ceiling).any():
            stop = max(int(above.argmax()), 2)
            # From one level to another: a share of the time would favour slow beginnings.
            level = self.first_size ** (2 / 3) * self.ceiling ** (1 / 3)
            return slice(min(int((self.sizes > level).argmax()), stop - 2), stop)
        stop = min(max(stop, start + 2), len(self.sizes))
        return slice(min(start + (stop - start) // 3, stop - 2), stop)

    @property
    def duration(self) -> int:
        """Of the `late` part."""
        return int(self.late.stop - self.late.start)

    @functools.cached_property
    def is_abrupt(self) -> bool:
        """Whether it vanished at once, as in a reservoir with no feedback and no filter."""
        if self.ending != "closed":
            return False
        seen = self.sizes[: self.late.stop]
        return bool(seen[-1] > _CLIFF * self.floor and self.sizes[len(seen) :].max() <= self.floor)

    @functools.cached_property
    def rate(self) -> float:
        """Of its logarithm, in a moment. If it `is_abrupt`, the true one is lower."""
        late, power = self.late, np.square(self.differences).sum(axis=1)
        if self.is_abrupt:
            return math.log(self.floor / self.sizes.max()) / int(late.stop - self.sizes.argmax())
        # Sums are smooth where the gap itself comes in echoes, or swings through zero.
        if self.ending == "closed":
            last = len(power) - int((self.sizes[::-1] > self.floor / 10).argmax())
            sums, width = np.cumsum(power[: max(last, late.stop)][::-1])[::-1][late], 1
        elif self.ending == "saturated":
            ends = self.sizes[: late.start + 1].max(), self.sizes[: late.stop + 1].max()
            return math.log(ends[1] / (ends[0] or self.floor)) / self.duration
        else:
            width = max(self.duration // _BLOCKS, 1)
            sums = power[-_BLOCKS * width :].reshape(_BLOCKS, width).sum(axis=1)
        times = np.arange(len(sums)) - (len(sums) - 1) / 2
        return float(times @ np.log(sums + 1e-300) / (times @ times)) / width / 2

    def course(self) -> tuple[Floats, Floats]:
        """Input steps since the disturbance, and its greatest size around each: for a figure."""
        drive, sizes = self.after.drive, self.sizes[: self.late.stop * 6 // 5 + 2]
        width = max(len(sizes) // 200, min(drive.trip * drive.slots, len(sizes) // 8), 1)
        starts = np.arange(0, len(sizes) - width + 1, width)
        return starts / drive.slots, sizes[: len(starts) * width].reshape(-1, width).max(axis=1)

    @property
    def growth(self) -> float:
        """The logarithm of its growth over the `late` part."""
        return self.rate * self.duration


def follow(
    start: Start, jobs: Sequence[Job], disturbed: int, stretches: int, limit: float
) -> Procedure[Gap]:
    """Go on from these two jobs under the same input, until their gap can tell no more.

    That is when it is lost in rounding, or has passed a ``limit``, in the outputs' spread.
    """
    drive, pieces, peak = start.drive, list[Floats](), 0.0
    ceiling = max(
        limit * start.spread if limit < math.inf else limit, _CLIFF * _TINY_GAP * start.size
    )
    # A gap that began tiny has to be followed down to the last digits.
    rounding = drive.rounding * start.size / (1000 if limit < _SATURATED else 1)
    ending: Literal["closed", "saturated", "open"] = "open"
    stretch, late = start.stretch, math.inf
    while ending == "open" and len(pieces) < stretches:
        first, second = yield jobs
        pieces.append(drive.in_time(second.states - first.states))
        sizes, stretch = np.abs(pieces[-1]), stretch + 1
        peak = max(peak, float(sizes.max()))
        floor = max(rounding, _DEEPEST_FALL * peak, 1e-140)
        earlier, late = late, float(sizes[len(sizes) // 2 :].max())
        if abs(late - earlier) <= _STUCK * late and late <= min(100 * floor, peak / _CLIFF):
            # Rounding has stopped a slow variable sooner than was reckoned.
            floor = max(floor, 2 * late)
        if late <= floor:
            ending = "closed"
        elif late > ceiling:
            ending = "saturated"
        job = drive.job(stretch, first.state)
        jobs = [job, job._replace(state=second.state)]
    after = replace(start, state=first.state, stretch=stretch)
    return Gap(np.concatenate(pieces), ending, floor, ceiling, disturbed, after)


def follow_either_way(
    start: Start, disturb: Disturbance, disturbed: int, stretches: int, share: float = 1.0
) -> Procedure[tuple[Gap, float]]:
    """A gap needs room to fall or to rise. One that saturates is tried again from far lower.

    The ``share`` of the disturbance that was used is the one to begin with next time.
    """
    if share == 1:
        try:
            gap = yield from follow(start, disturb(start, 1.0), disturbed, stretches, _SATURATED)
            if gap.ending != "saturated":
                return gap, 1.0
            share = min(_TINY_GAP * start.size / (gap.first_size or math.inf), 1e-2) or 1e-6
        except BlowUpError:
            share = 1e-8
    gap = yield from follow(start, disturb(start, share), disturbed, stretches, _STILL_LINEAR)
    return gap, share


def follow_other_past(start: Start, stretches: int) -> Procedure[Gap]:
    """For a node that its input cannot disturb, as it cannot an oscillator that is off."""
    assert start.drive.delay
    job = start.drive.job(start.stretch, start.state)
    other = job._replace(state=start.drive.delay.solver.other_pasts()[-1])
    return (yield from follow(start, [job, other], 0, stretches, math.inf))
