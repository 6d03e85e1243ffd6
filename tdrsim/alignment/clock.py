"""The clock through a record: following it from one known place, fitting it, and finding jumps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tdrsim.alignment.features import Features, half_slot_means
from tdrsim.alignment.search import SIGNIFICANT, Detection, correlate, peak_place
from tdrsim.alignment.slots import STRAIGHT_SLOTS, Clock, Signal, overlap
from tdrsim.core.checks import Floats

MAX_CLOCK_ERROR = 300e-6
BLOCKS = 32
"""A record is timed at this many places."""

MIN_JUMP = 0.2
"""In slots. A smaller step is followed as wander."""

_MIN_GROUPS = 24
# In slots: as far as a response's table reaches, and so could take up a jump unseen.
_SIGHT = 24


def fit_clock(
    slots: Floats, samples: Floats, errors: Floats, period: float, tolerance: Floats | float
) -> Clock:
    """The clock that begins each of ``slots`` near its sample: straight, if within ``tolerance``.

    ``errors`` and ``tolerance`` are in slots. What the places leave open, ``period`` settles.
    """
    middle = float(np.average(slots, weights=errors**-2))
    late = samples / period - (slots - middle)
    level = float(np.average(late, weights=errors**-2))
    leverage = (slots - middle) / errors**2
    drift = float(leverage @ (late - level) / (leverage @ (slots - middle) + MAX_CLOCK_ERROR**-2))
    line = Clock((level - middle * (1 + drift)) * period, period * (1 + drift))
    wander = late - level - drift * (slots - middle)
    if (np.abs(wander) <= tolerance).all():
        return line

    def cost(left: Floats, pieces: int) -> float:
        """Each piece must earn its place, as in Schwarz's criterion but twice over."""
        misfit = math.log(np.sum((left / errors) ** 2) + 1e-300)
        return len(slots) * misfit + 2 * pieces * math.log(len(slots))

    clocks = {cost(wander, 1): line}
    for pieces in (2**doubling for doubling in range(1, int(math.log2(len(slots))))):
        knots = np.linspace(slots.min(), slots.max(), pieces + 1)
        hats = np.transpose([np.interp(slots, knots, one) for one in np.eye(pieces + 1)])
        heights = np.linalg.lstsq(hats / errors[:, np.newaxis], wander / errors)[0]
        bends = tuple(knots.tolist()), tuple((heights * period).tolist())
        clocks[cost(wander - hats @ heights, pieces)] = Clock(line.start, line.period, *bends)
    return clocks[min(clocks)]


def follow(
    signal: Signal, features: Features, detection: Detection, anchor: range
) -> tuple[Clock, range]:
    """A rough clock from the detection of the slots ``anchor``, and the slots seen to follow it.

    Blocks ever further away are each sought where the nearest ones that were found predict them.
    """
    clock, error = detection.clock.shifted(-anchor.start), 0.25 * detection.width
    sides = _blocks(features, clock.slots_within(len(signal)), anchor, detection.width)
    find = _Finder(signal, features, detection, clock, anchor)
    found: dict[range, float] = {anchor: 0.0}
    correlations: list[float] = []
    for side in sides:
        for block in side:
            offset, drift, doubt = _foreseen(found, block, error)
            late, correlation = find(block, offset, drift, doubt)
            # Anywhere else the mask resembles itself a little.
            if correlation <= 0.6 * np.median(correlations or 0):
                continue
            if abs(late - offset) > doubt:
                break
            found[block] = late
            correlations.append(correlation)
    # A smooth input keeps poor time, and may have led astray. The two marks alone cannot.
    if (
        end := sides[0][-1] if sides[0] else anchor
    ) not in found and end.start > features.pattern.slots:
        late, correlation = find(end, *_foreseen({anchor: 0.0}, end, error))
        marks = {anchor: 0.0, end: late}
        guesses = {block: _foreseen(marks, block, error) for block in sides[0]}
        tried = [
            (*find(block, *guess), guess[0]) for block, guess in guesses.items() if correlation
        ]
        near = sum(own > 0.3 * correlation and abs(at - due) < 3 * error for at, own, due in tried)
        if near > max(len(found), 0.75 * len(guesses)):
            found = marks
    slots = np.array([_middle(block) for block in found])
    samples = clock.start + (slots + list(found.values())) * clock.period
    seen = range(min(block.start for block in found), max(block.stop for block in found))
    errors = np.full(len(slots), error)
    # Blocks beyond a small jump must not tilt the line: where the samples hardly slide, that stays.
    for _ in range(4):
        line = fit_clock(slots, samples, errors, clock.period, math.inf)
        off = np.abs(samples - line.start - slots * line.period) / line.period
        errors = error * np.maximum(off / (3 * np.median(off) + 0.1 * error), 1)
    return fit_clock(slots, samples, errors, clock.period, 2.5 * error), seen


def _middle(block: range) -> float:
    return block.start + len(block) / 2


def _foreseen(found: dict[range, float], block: range, error: float) -> tuple[float, float, float]:
    """How late the block should be, how that changes with each slot, and how far off it may be."""
    near = sorted(found, key=lambda other: abs(_middle(other) - _middle(block)))[:6]
    design = np.array([[1, _middle(other) - _middle(block)] for other in near]) / error
    covariance = np.linalg.inv(design.T @ design + np.diag([0, MAX_CLOCK_ERROR**-2]))
    offset, drift = covariance @ design.T @ [found[other] / error for other in near]
    return offset, drift, 4 * math.hypot(error, math.sqrt(covariance[0, 0]))


class _Finder:
    """It finds a block by the shape that the correlation has about the anchor.

    Whitening turns a sharp copy in a slow trace into several peaks, of which any may be highest.
    """

    def __init__(
        self, signal: Signal, features: Features, detection: Detection, clock: Clock, anchor: range
    ) -> None:
        self._signal, self._features, self._clock = signal, features, clock
        self._predictor, self._skirt = detection.predictor, 2 + detection.width
        shape = self._scores(clock.shifted(anchor.start), anchor, self._skirt)[detection.power, :-1]
        shape *= np.clip(1 - 4 / (shape**2 + 1e-300), 0.05, 1)
        # Neighbouring half slots share half of their noise.
        self._shape = shape / math.sqrt(shape @ shape + shape[1:] @ shape[:-1] + 1e-300)
        self._own = 0.0
        self._own = self(anchor, 0.0, 0.0, 0.0)[0]

    def __call__(
        self, block: range, offset: float, drift: float, doubt: float
    ) -> tuple[float, float]:
        """How many slots late the block is, and its correlation, or 0 if that may be chance."""
        # After a small jump the mask still matches a little where the block was due, so the true
        # peak must be in sight too. That of the next step must not.
        sight = min(_SIGHT, (self._features.pattern.nodes - 1) // 2) if doubt else 0
        reach = max(math.ceil(doubt) + self._skirt, sight)
        start = self._clock.at(block.start + offset - drift * len(block) / 2)
        local = Clock(start, self._clock.period * (1 + drift))
        # The working point moves with the drive, and with it the square's share of the response.
        both = self._scores(local, block, reach + self._skirt)
        scores = np.hypot(*(np.correlate(one, self._shape) for one in both))
        peak = int(scores.argmax())
        correlation = scores[peak] / math.sqrt(len(block)) * (scores[peak] > 0.75 * SIGNIFICANT)
        return offset + peak_place(scores, peak) - reach - self._own, correlation

    def _scores(self, local: Clock, block: range, reach: int) -> Floats:
        means = half_slot_means(self._signal, local, -reach, len(block) + reach)
        return correlate(means, self._predictor, self._features.whole(block.start, block.stop)[:2])


def _blocks(features: Features, held: range, anchor: range, width: int) -> list[list[range]]:
    """Those after the anchor and those before it, each from the nearest on."""
    pattern = features.pattern
    inputs = overlap(held, range(pattern.slots))
    length = min(STRAIGHT_SLOTS * width, len(inputs))
    marks = [overlap(mark, held) for mark in pattern.mark_slots if mark != anchor]
    blocks = [mark for mark in marks if 2 * len(mark) > pattern.layout.mark]
    if length >= STRAIGHT_SLOTS // 16:
        away = length * 2 ** np.arange(math.log2(len(inputs) / length) + 1, step=0.5)
        middle = anchor.start + len(anchor) // 2
        places = [
            [middle],
            middle + away,
            middle - away,
            np.linspace(inputs.start, inputs.stop, BLOCKS // 2),
        ]
        firsts = np.clip(
            np.concatenate(places) // length * length, inputs.start, inputs.stop - length
        )
        blocks += [range(first, first + length) for first in np.unique(firsts).astype(int).tolist()]
    blocks.sort(key=lambda block: block.start)
    split = sum(block.stop <= anchor.start + len(anchor) // 2 for block in blocks)
    return [blocks[split:], blocks[:split][::-1]]


@dataclass(frozen=True, eq=False)
class Timings:
    """Each row is late by about ``pull / weight`` slots, with a variance of 1 / ``weight``."""

    pull: Floats
    weight: Floats

    @staticmethod
    def of(pull: Floats, weight: Floats) -> "Timings":
        """From sums of unknown scale, which the scatter between neighbours gives.

        The errors of a smooth input's rows go together, so groups of rows are compared too.
        """
        weight = weight + 1e-9 * weight.max(initial=0) + 1e-100
        variance, size = 1e-100, 1
        while len(pull) >= (_MIN_GROUPS if size > 1 else 2) * size:
            pulls, weights = np.add.reduceat([pull, weight], np.arange(0, len(pull), size), axis=1)
            gaps = np.diff(pulls / weights)
            # A clock that runs a little fast is no scatter.
            gaps = np.sort((gaps - np.median(gaps)) ** 2 / (1 / weights[1:] + 1 / weights[:-1]))
            # The two widest may be those of a jump.
            variance, size = max(variance, gaps[: max(len(gaps) - 2, 1)].mean()), 2 * size
        return Timings(pull / variance, weight / variance)

    def rows_to_see(self, slots: float) -> float:
        """How many rows it takes for an offset of so many slots to be sure to show."""
        return ((SIGNIFICANT + 2.5) / slots) ** 2 / (
            float(self.weight.sum()) / max(len(self.weight), 1) + 1e-100
        )

    def steps(self, nodes: int, min_size: float) -> Iterator[range]:
        """The rows among which the timing clearly steps, the clearest first."""
        count = len(self.pull)
        if count < 4:
            return
        # A line with a step is fitted about each border, over rows that a wander hardly bends in.
        reach = math.ceil(
            min(
                max(4 * self.rows_to_see(MIN_JUMP), 2 * STRAIGHT_SLOTS / nodes, count / 8, 8), count
            )
        )
        place, borders = np.arange(count) - count / 2, np.arange(1, count)
        terms = [
            self.weight,
            self.weight * place,
            self.weight * place**2,
            self.pull,
            self.pull * place,
        ]
        totals = np.cumsum(np.pad(terms, [(0, 0), (1, 0)]), axis=1)
        ends = np.clip([borders - reach, borders, borders + reach], 0, count)
        weight, first, second, pull, moment = np.diff(totals[:, ends], axis=1)
        weight = np.maximum(weight, 1e-12 * totals[0, -1])
        centre, late = first / weight, pull / weight
        spread = np.maximum((second - first * centre).sum(axis=0), 1e-12 * totals[0, -1])
        slope = (moment - first * late).sum(axis=0) / spread
        distance = centre[1] - centre[0]
        size = late[1] - late[0] - slope * distance
        evidence = size**2 / ((1 / weight).sum(axis=0) + distance**2 / spread)
        evidence *= np.abs(size) > min_size
        while evidence.max() > SIGNIFICANT**2:
            near = np.abs(borders - borders[evidence.argmax()]) < reach
            likely = borders[near & (evidence > evidence.max() - 0.7 * SIGNIFICANT**2)]
            yield range(int(likely[0]) - 1, int(likely[-1]) + 1)
            evidence[near] = 0
