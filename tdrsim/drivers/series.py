"""The preferred values that instruments' knobs step through."""

import math
from collections.abc import Sequence

ONE_TWO_FIVE = (1.0, 2.0, 5.0)
# Values that differ by less than this fraction differ only by rounding.
SLACK = 1e-9


def series(least: float, most: float, steps: Sequence[float] = ONE_TWO_FIVE) -> list[float]:
    """Each step times each power of ten, from ``least`` to ``most``."""
    powers = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 1)
    values = sorted(float(f"{step}e{power}") for power in powers for step in steps)
    return [value for value in values if least * (1 - SLACK) <= value <= most * (1 + SLACK)]


def at_least(wanted: float, values: Sequence[float]) -> float:
    """The first of the rising ``values`` that is enough, or else the last."""
    return next((value for value in values if value >= wanted * (1 - SLACK)), values[-1])


def round_up(value: float, min_step: float = 0.0) -> float:
    """To three figures, which every instrument here can be set to exactly."""
    step = max(10.0 ** (math.floor(math.log10(value)) - 2), min_step)
    return float(f"{math.ceil(value / step * (1 - SLACK)) * step:.9g}")
