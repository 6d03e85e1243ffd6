"""What both solvers know of a slot: where delays and kinks fall, and where series are fitted.

Times are in slots.
"""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from tdrsim.core.checks import Floats

SAME_TIME = 1e-9


class Lag(NamedTuple):
    whole: int
    remainder: float

    @staticmethod
    def of(slots: float) -> "Lag":
        # A delay meant to be on the grid comes out of a division a few bits off it.
        if math.isclose(slots, round(slots), rel_tol=1e-13, abs_tol=1e-11 * (slots > 0.5)):
            return Lag(round(slots), 0.0)
        return Lag(math.floor(slots), slots % 1)


def shortened(lags: Iterable[Lag], longest: int) -> list[Lag]:
    """Delays that are much the same in their ratios and their differences, but quicker to try."""
    lags = list(lags)
    unit = min((sum(lag) for lag in lags if lag.whole > longest), default=math.inf)
    cut = math.floor(unit) - longest if math.isfinite(unit) else 0
    return [lag._replace(whole=lag.whole - cut * int(sum(lag) / unit + 1e-9)) for lag in lags]


def cut_at(kinks: Iterable[float]) -> list[float]:
    """From 0 to 1, by way of each distinct one."""
    stops = [0.0]
    for kink in sorted(kinks):
        if min(kink - stops[-1], 1 - kink) > SAME_TIME:
            stops.append(kink)
    return [*stops, 1.0]


@functools.cache
def gauss(points: int) -> tuple[Floats, Floats]:
    return legendre.leggauss(points)


@functools.cache
def series_nodes(count: int) -> tuple[Floats, Floats]:
    """Chebyshev points on [-1, 1], and the matrix from the values there to their series."""
    nodes = -np.cos(np.linspace(0, np.pi, count))
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, count - 1)).astype(np.float64)
