"""The even time base behind a column of rounded times."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError

Flags = NDArray[np.bool_]
# A long column is never converted as a whole, unless it is uneven.
Times = NDArray[Any]

_FITTED_ROWS = 1 << 14
_BLOCK = 1 << 15
_MIN_DISTINCT_TIMES = 20


@dataclass(frozen=True)
class TimeBase:
    """In the column's unit. ``dt`` is None if the times have too few digits to tell it."""

    dt: float | None
    start: float
    segments: int = 1


def fit_times(times: Times, stated: float | None, place: Callable[[int], str]) -> TimeBase:
    """A header's ``stated`` interval is used if the times bear it out. ``place`` names a row."""
    if (even := _even(times, stated)) is not None:
        return even
    times = np.asarray(times, np.float64)
    usable = np.abs(times) < 1e30
    if not usable.all():
        raise InputError(f"{place(int(usable.argmin()))} has no time. Correct or remove that row.")
    steps = np.diff(times)
    usual = float(np.median(steps))
    if usual < 0:
        raise InputError(
            f"{place(0)}: the times fall from here on, so the order of the samples is in doubt. "
            "Give one capture, evenly sampled, with rising times."
        )
    length = _segment_length(steps)
    if length and (first := _even(times[:length], stated)) is not None:
        return TimeBase(first.dt, first.start, len(times) // length)
    row = int(np.abs(steps - usual).argmax())
    raise InputError(
        f"{place(row + 1)}: the time steps from {times[row]:.10g} to {times[row + 1]:.10g}, but "
        f"its usual step is {usual:.4g}. Give one capture, evenly sampled, with no rows missing."
    )


def _segment_length(steps: Floats) -> int | None:
    """If time restarts or leaps after equally many rows, that number."""
    breaks = np.flatnonzero(steps < 0)
    if not len(breaks):
        breaks = np.flatnonzero(steps > 3 * np.median(steps[steps > 0]))
    lengths = np.diff([-1, *breaks, len(steps)])
    return int(lengths[0]) if len(breaks) and lengths.min() == lengths.max() > 2 else None


def _even(times: Times, stated: float | None) -> TimeBase | None:
    """A line is fitted to rows from the whole column, and then every row is held against it."""
    rows = _rows_to_fit(times)
    sample = times[rows].astype(np.float64)
    if not (np.abs(sample) < 1e30).all() or times[-1] < times[0]:
        return None
    if times[-1] == times[0]:
        return TimeBase(stated, float(times[0])) if (times == times[0]).all() else None
    rough = float(sample[-1] - sample[0]) / (len(times) - 1)
    largest = float(np.abs(sample).max())
    # Many scopes work out their times in single precision, in another unit than they print.
    slack = 0.01 * rough + min(0.2 * rough, 2.4e-7 * largest) + 4e-16 * largest
    rounding = _Rounding(sample)
    steps = rounding.steps[rounding.decade(sample)]
    elapsed = sample - sample[0]
    dt, first = np.polyfit(rows, elapsed, 1, w=slack / (steps + slack))
    start = float(sample[0] + first)

    # Half a step, and room for the fitted line to lean away from the true one.
    limits = 0.85 * rounding.steps
    # Coarse times that all round the same way pull the line off the fine ones.
    limits = np.maximum(limits, max(slack, min(limits.max(), 0.25 * dt)))
    steady = _steady_decades(times[rows[1:] - 1].astype(np.float64), sample[1:], dt, rounding)
    if not _on_line(times, start, dt, rounding, limits, steady):
        return None

    scatter = np.abs(elapsed - first - dt * rows).max()
    if stated and _bears_out(elapsed - stated * rows, np.minimum(0.51 * steps, 2 * scatter)):
        return TimeBase(stated, start)
    if len(np.unique(sample)) < min(_MIN_DISTINCT_TIMES, len(sample) / 2):
        return TimeBase(stated, start)
    return TimeBase(float(f"{dt:.12g}"), start)


def _rows_to_fit(times: Times) -> NDArray[np.intp]:
    count = len(times)
    if count <= _FITTED_ROWS:
        return np.arange(count)
    # At random, since a fixed stride could keep step with the rounding.
    spread = np.random.default_rng(0).integers(count, size=_FITTED_ROWS)
    # Times that are printed with an exponent are finest around zero.
    near = np.geomspace(1, count, _FITTED_ROWS // 8).astype(np.intp)
    zero = bisect.bisect_left(times, 0)
    rows = np.concatenate([[0, count - 1], spread, zero - near, zero + near - 1])
    return np.unique(rows.clip(0, count - 1))


class _Rounding:
    """For each power of ten among some times: their last digit, and their whole rounding step."""

    def __init__(self, times: Floats) -> None:
        sizes = np.maximum(np.abs(times[times != 0]), 1e-30)
        powers = 10 ** np.floor(np.log10(sizes))
        self._powers = np.unique(powers)
        decades = [sizes[powers == power] for power in self._powers]
        digits = np.array(list(map(_last_digit, decades, self._powers)))
        # The last decade may have few times, such as 1.000 alone, that seem to have few digits.
        if len(decades) > 1:
            digits[-1] = min(digits[-1], digits[-2] * (100 if len(decades[-1]) > 1 else 1))
        self.digits = np.minimum.accumulate(digits[::-1])[::-1]
        self.steps = self.digits + list(map(_single_precision_step, decades, self.digits))

    def decade(self, times: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self._powers[1:] * (1 - 1e-15), np.abs(times), "right")


def _last_digit(sizes: Floats, power: float) -> float:
    for places in range(13):
        digit = float(f"{power / 10**places:.0e}")
        counts = sizes / digit
        if (np.abs(counts - counts.round()) <= 1e-14 * counts).all():
            return digit
    return 0.0


def _single_precision_step(sizes: Floats, digit: float) -> float:
    single = sizes.astype(np.float32)
    return float(np.spacing(single.max())) if np.abs(sizes - single).max() <= 0.51 * digit else 0.0


def _odd_steps(before: Floats, after: Floats, dt: float, rounding: _Rounding) -> Flags:
    """Those that are off by half a step, other than where the last digit changes its place."""
    digits = [rounding.digits[rounding.decade(times)] for times in (before, after)]
    comparable = (digits[0] == digits[1]) | (np.maximum(*digits) < dt / 2)
    return np.asarray(comparable & (np.abs(after - before - dt) > dt / 2))


def _steady_decades(before: Floats, after: Floats, dt: float, rounding: _Rounding) -> Flags:
    """Where odd steps are too rare to come from rounding.

    Times of 1, 2, 3, 5, 6 could be rounded ones, but a lost row is far likelier.
    """
    odd = _odd_steps(before, after, dt, rounding)
    digits = rounding.digits[rounding.decade(after)]
    steady = np.zeros(len(rounding.digits), bool)
    for digit in np.unique(rounding.digits):
        among = odd[digits == digit]
        rare = among.sum() <= max(4, len(among) / 100) and 2 * among.sum() < len(among)
        # Finer times have shown the step, and it is no multiple of this digit.
        due = digit > max(rounding.digits[0], dt / 2) and 0.01 < dt / digit % 1 < 0.99
        steady[rounding.digits == digit] = rare and not due
    return steady


def _on_line(
    times: Times, start: float, dt: float, rounding: _Rounding, limits: Floats, steady: Flags
) -> bool:
    """Most blocks are settled by their extremes. They overlap, so that no step is missed."""
    ramp = dt * np.arange(min(_BLOCK + 1, len(times)))
    scratch = np.empty_like(ramp)
    for row in range(0, len(times), _BLOCK):
        block = np.asarray(times[row : row + len(ramp)], np.float64)
        starts = np.subtract(block, ramp[: len(block)], out=scratch[: len(block)])
        expected = start + dt * row
        above, below = starts.max() - expected, expected - starts.min()
        low, high = sorted(rounding.decade(block[[0, -1]]))
        decades = slice(0 if block[0] < 0 < block[-1] else low, high + 1)
        near = max(above, below) <= limits[decades].min()
        if not near and not (abs(starts - expected) <= limits[rounding.decade(block)]).all():
            return False
        if above + below > dt / 2 and steady[decades].any():
            at = np.flatnonzero(np.abs(np.diff(starts)) > dt / 2)
            odd = _odd_steps(block[at], block[at + 1], dt, rounding)
            if (odd & steady[rounding.decade(block[at])]).any():
                return False
    return True


def _bears_out(starts: Floats, margins: Floats) -> bool:
    """Whether one start is within the margin of every row's."""
    return bool((starts - margins).max() <= (starts + margins).min())
