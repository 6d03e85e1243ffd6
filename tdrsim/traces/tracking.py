"""Following the drive through a trace from one known place, to find the ratio of the clocks."""

import math

import numpy as np

from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.innovations import Features, half_slot_innovations
from tdrsim.traces.searching import correlate

MOST_CLOCK_ERROR = 300e-6

_BLOCK = 1024
_EVEN_BLOCKS = 16
_SIGNIFICANT = 4.5
_PLACE_ERROR = 0.3
_WIDEST_SEARCH = 40


def track_clock(
    signal: Signal, features: Features, clock: Clock, anchor: int, power: int, sign: float
) -> tuple[Clock, range] | None:
    """The clock that keeps slot ``anchor`` where ``clock`` has it, and the slots seen to follow it.

    Blocks ever further from the anchor are each sought where the nearer ones predict them.
    """
    held = clock.slots_within(len(signal))
    start, stop = max(held.start, 0), min(held.stop, features.pattern.slots)
    length = min(_BLOCK, stop - start)
    if length < _BLOCK // 16:
        return None
    doublings = length * 2 ** np.arange(math.ceil(math.log2((stop - start) / length)) + 1, step=0.5)
    places = [
        [anchor],
        anchor + doublings,
        anchor - doublings,
        np.linspace(start, stop, _EVEN_BLOCKS),
    ]
    firsts = np.unique(np.clip(np.concatenate(places), start, stop - length).astype(np.int64))
    # The offset in slots is a line through the blocks' distances, kept as its normal equations.
    precision, pull = np.diag([1.0, MOST_CLOCK_ERROR**-2]), np.zeros(2)
    seen = []
    for first in sorted(firsts.tolist(), key=lambda first: abs(first - anchor)):
        row = np.array([1.0, first + length / 2 - anchor])
        offset, variance = row @ np.linalg.solve(precision, np.column_stack([pull, row]))
        reach = min(math.ceil(1 + 3 * math.sqrt(variance)), _WIDEST_SEARCH)
        drift = np.linalg.solve(precision, pull)[1]
        local = Clock(clock.at(first + offset - drift * length / 2), clock.period * (1 + drift))
        values = half_slot_innovations(signal, local, -reach, length + reach)
        scores = sign * correlate(values, features.varying(first, first + length)[[power]])[0]
        peak = int(scores.argmax())
        if scores[peak] < _SIGNIFICANT or not 0 < peak < len(scores) - 1:
            continue
        before, top, after = scores[peak - 1 : peak + 2]
        found = (peak + (after - before) / (2 * (2 * top - before - after))) / 2 - reach
        precision += np.outer(row, row) / _PLACE_ERROR**2
        pull += row * (offset + found) / _PLACE_ERROR**2
        seen.append(first)
    if not seen:
        return None
    period = clock.period * (1 + np.linalg.solve(precision, pull)[1])
    return Clock(clock.at(anchor) - anchor * period, period), range(min(seen), max(seen) + length)
