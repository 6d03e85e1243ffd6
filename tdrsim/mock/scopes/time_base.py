"""The steps in which scopes offer their time scales and sample rates."""

import math
from collections.abc import Sequence
from typing import Any

from tdrsim.mock.parameters import Number


def series(least: float, greatest: float) -> list[float]:
    """The 1-2-5 series between two limits."""
    values = (float(f"{digit}e{power}") for power in range(-12, 12) for digit in (1, 2, 5))
    return [value for value in values if least <= value <= greatest]


def nearest(values: Sequence[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(math.log(value / wanted)))


def fastest_rate(span: float, points: float, top_rate: float) -> float:
    """The fastest of the 1-2-5 series at which ``span`` seconds fit in ``points``."""
    return series(0, min(points / span * (1 + 1e-9), top_rate))[-1]


class TimeScale(Number):
    """Seconds a division, of the 1-2-5 series."""

    def read(self, text: str, owner: Any = None) -> float:
        return nearest(series(0, math.inf), super().read(text, owner))
