"""Choosing the coarsest mesh that meets the tolerance.

A short, harsh drive that spans the real one's range is run on ever finer meshes, until one agrees
with the next. The drive is fixed, so the choice depends on nothing but the system and the span.
"""

import functools
import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import LANES

Span = tuple[float, float]
"""The least and the greatest J."""

MIN_MARGIN = 6.0
ROUNDING = 2e-14
_LEVELS_FOR_MARGIN = 4
# Past this growth of a nudge the probe measures chaos, and no longer the mesh.
_CHAOTIC_GROWTH = 100.0


@dataclass(frozen=True)
class Choice:
    refinement: float
    span: Span
    """The drives that the refinement is good for."""
    error: float = 0.0
    """The probe's error on this refinement."""
    missed: bool = False
    contracting: bool = False
    """Whether the loop's gain stayed below 1, so that it is sure to forget."""


class Trial(NamedTuple):
    refinement: float
    nudged: bool = False
    split: bool = False
    """With every step cut in two."""


class Aim(NamedTuple):
    tolerance: float
    margin: float
    """How far below the tolerance the probe must stay, for what a long run adds to its error."""
    contracting: bool = False
    shares: Floats | float = 1.0
    """Of the tolerance, for each column of the results."""


Climb = Generator[Trial, Floats | None, Choice | None]
"""It asks for trials, and is sent each one's results, a row a slot, or None if it blew up."""


def climb(
    refinements: Iterable[int],
    span: Span,
    aim_for: Callable[[Floats], Aim],
    is_hopeless: Callable[[int], bool],
    first_trips: int,
    *,
    halves: bool = False,
    splits: bool = False,
) -> Climb:
    """``is_hopeless`` says whether a refinement's blow-up is the system's, and not the mesh's.

    ``halves`` of a refinement are too like the whole to measure its error, but may be enough.
    Where neighbours can share the step that errs most, ``splits`` check a mesh that seems to do.
    """
    tried: list[Choice] = []
    coarse, coarser, aim, compared = None, 0, None, None
    for refinement in refinements:
        fine = yield Trial(refinement)
        if fine is None and is_hopeless(refinement):
            return None
        if fine is not None and coarse is not None:
            if aim is None:
                aim = aim_for(fine)
            allowed = aim.tolerance / aim.margin
            # Each output may have units of its own, and none is asked to beat its rounding.
            units = np.maximum(aim.shares, ROUNDING * np.abs(fine).max(axis=0) / allowed)
            errors = np.abs(fine - coarse) / units
            if compared is None and not aim.contracting and errors.max() > allowed:
                compared = _predictable(fine, (yield Trial(refinement, True)), first_trips)
            error, best = float(errors[:compared].max()), fine
            if splits and error <= allowed:
                best = fine if (split := (yield Trial(coarser, split=True))) is None else split
                error = max(error, float(np.abs((best - coarse) / units)[:compared].max()))
            missed = error > aim.tolerance
            tried.append(Choice(coarser, span, error, missed, aim.contracting))
            if halves and error <= allowed and len(tried) > 1:
                half = yield Trial(coarser - 0.5)
                own = math.inf if half is None else np.abs((best - half) / units)[:compared].max()
                if own <= allowed:
                    return Choice(coarser - 0.5, span, float(own), False, aim.contracting)
            if error <= allowed or _no_use_going_on(tried, aim.tolerance):
                break
        coarse, coarser = fine, refinement
    return min(tried, key=lambda choice: choice.error, default=None)


def roomy(needed: Span) -> Span:
    """A wider span, so that the choice seldom has to be made again."""
    low, high = (2.0 ** math.ceil(math.log2(abs(end))) if end else 0.0 for end in needed)
    return -low, high


def harsh_drive(span: Span, slots: int, period: int) -> Floats:
    """With lanes to spare."""
    return span[0] + (span[1] - span[0]) * _unit_drive(slots, period)


@functools.lru_cache(maxsize=16)
def _unit_drive(slots: int, period: int) -> Floats:
    """Levels on [0, 1]: random, then a held input, whose errors add up, then long swings."""
    random = np.random.default_rng(0)
    levels = np.clip(random.uniform(-0.2, 1.2, slots + LANES), 0, 1)
    half, quarter = slots // 2, slots // 4
    levels[half : half + quarter] = np.resize(levels[:period], quarter)
    levels[half + quarter :] = np.arange(len(levels) - half - quarter) * 6 // quarter % 2
    return levels


def _predictable(values: Floats, nudged: Floats | None, first_trips: int) -> int:
    if nudged is None:
        return len(values)
    gaps = np.abs(nudged - values).max(axis=1)
    floor = ROUNDING * float(np.abs(values).max())
    grown = gaps > _CHAOTIC_GROWTH * max(gaps[: first_trips * 2 // 3].max(), floor)
    return max(int(grown.argmax()), first_trips) if grown.any() else len(values)


def _no_use_going_on(tried: list[Choice], tolerance: float) -> bool:
    """The tolerance was met several levels ago, or rounding has stopped the error from falling."""
    errors = [choice.error for choice in tried]
    if sum(error <= tolerance / MIN_MARGIN for error in errors) > _LEVELS_FOR_MARGIN:
        return True
    return len(errors) > 10 and min(errors[-3:]) > 0.7 * min(errors[:-3])
