"""How a slot is cut into elements. Times here are in slots."""

import functools
import heapq
import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from tdrsim.core.checks import Floats, Integers, frozen
from tdrsim.dynamics.filters import Filter
from tdrsim.dynamics.network import INPUT, Network
from tdrsim.dynamics.solvers.slots import SAME_TIME, Lag, cut_at, gauss, shortened
from tdrsim.signals.window import Window

# The refinements, coarsest first: points in an element, the highest derivative whose jumps get
# an element edge of their own, and subdivision. Each is better than the last in every part
# of the slot, so the difference between two neighbours measures the error of the coarser.
REFINEMENTS = (
    *((points, echoes, 1) for points, echoes in enumerate([1, 2, 3, 4, 6, 8, 11], start=2)),
    *((8, 11, parts) for parts in (2, 3, 4, 6, 9, 14, 20, 32, 48, 72, 108, 162)),
)

_FIRST_ELEMENT = 3.0
_LONGEST_ELEMENT = 24.0
_JUMPS_PER_KINK = 8


class Line(NamedTuple):
    """A stage's output, on its way to the ``readers``."""

    source: int
    lag: Lag
    readers: tuple[int, ...]


@dataclass(frozen=True)
class Geometry:
    """What the mesh and the weights depend on: neither the gains nor f."""

    filters: tuple[Filter, ...]
    lines: tuple[Line, ...]
    feeds: tuple[tuple[int, ...], ...]
    """The line of each stage's each feed, or `INPUT`."""
    window: Window

    @staticmethod
    def of(network: Network, slot: float, window: Window) -> "Geometry":
        named = [
            [(feed.source, Lag.of(feed.delay / slot)) for feed in stage.feeds]
            for stage in network.stages
        ]
        lines = list(dict.fromkeys(key for keys in named for key in keys if key[0] != INPUT))
        return Geometry(
            tuple(stage.filter.stretched(1 / slot) for stage in network.stages),
            tuple(
                Line(*line, tuple(stage for stage, keys in enumerate(named) if line in keys))
                for line in lines
            ),
            tuple(
                tuple(INPUT if key[0] == INPUT else lines.index(key) for key in keys)
                for keys in named
            ),
            window,
        )

    @functools.cached_property
    def fastest_rate(self) -> float:
        return max(one.fastest_rate for one in self.filters)

    @functools.cached_property
    def longest(self) -> int:
        """In whole slots, as `shortest_loop` is."""
        return max((line.lag.whole for line in self.lines), default=0)

    @functools.cached_property
    def shortest_loop(self) -> int | None:
        loops = (line.lag.whole for line in self.lines if line.source in line.readers)
        return min(loops, default=None)

    def shortened(self, longest: int) -> "Geometry":
        lags = shortened((line.lag for line in self.lines), longest)
        return self._with_lags(lags)

    @functools.cached_property
    def within_slot(self) -> "Geometry":
        """Without the delays' whole slots, which no mesh or weight depends on."""
        return self._with_lags([line.lag._replace(whole=0) for line in self.lines])

    def _with_lags(self, lags: list[Lag]) -> "Geometry":
        lines = (line._replace(lag=lag) for line, lag in zip(self.lines, lags, strict=True))
        return replace(self, lines=tuple(lines))


@dataclass(frozen=True)
class Mesh:
    """Elements between ``edges``, in each of which f is a polynomial through Gauss points."""

    edges: tuple[float, ...]
    points: int

    @property
    def size(self) -> int:
        return (len(self.edges) - 1) * self.points

    @functools.cached_property
    def lengths(self) -> Floats:
        return frozen(np.diff(self.edges))

    def spread(self, nodes: Floats) -> Floats:
        """Nodes on [-1, 1], placed in every element: shape (elements, nodes)."""
        starts: Floats = np.array(self.edges[:-1])
        return starts[:, np.newaxis] + np.outer(self.lengths, (nodes + 1) / 2)

    def times(self) -> Floats:
        return self.spread(gauss(self.points)[0]).reshape(-1)

    def locate(self, times: Floats) -> tuple[Integers, Floats]:
        """The element that each time is in, and its place there on [-1, 1]."""
        edges = np.array(self.edges)
        element = np.searchsorted(edges[1:-1], times, side="right")
        return element, 2 * (times - edges[element]) / self.lengths[element] - 1

    def resample(self, values: Floats, other: "Mesh") -> Floats:
        """Values at this mesh's points, one row a point, interpolated to those of ``other``."""
        element, place = self.locate(other.times())
        weights = lagrange(self.points, place)
        resampled = np.zeros((other.size, values.shape[1]))
        for point in range(self.points):
            resampled += weights[:, [point]] * values[element * self.points + point]
        return resampled


@functools.cache
def _to_legendre(points: int) -> Floats:
    """From the values at the Gauss points to the coefficients of their Legendre series."""
    return np.asarray(np.linalg.inv(legendre.legvander(gauss(points)[0], points - 1)), np.float64)


def lagrange(points: int, places: Floats) -> Floats:
    """The weights, along a new last axis, that interpolate from the Gauss points to ``places``."""
    return legendre.legvander(places, points - 1) @ _to_legendre(points)


@functools.lru_cache(maxsize=512)
def build_mesh(geometry: Geometry, refinement: float, density: float = 0.0) -> Mesh:
    """Half a refinement has the last one's elements, and the next one's points in them.

    ``density`` is the fewest points in the system's fastest time, which noise needs.
    """
    points, (_, echoes, parts) = REFINEMENTS[math.ceil(refinement)][0], REFINEMENTS[int(refinement)]
    # What is in a line ends at its remainder. An element across that could not be resampled.
    ends, edges = [line.lag.remainder for line in geometry.lines], []
    for start, stop in itertools.pairwise(cut_at(ends + _kinks(geometry, echoes, parts))):
        length = (stop - start) * geometry.fastest_rate
        fractions = _graded(length, parts, points / density if density else math.inf)
        edges += list(start + (stop - start) * fractions[:-1])
    return Mesh((*map(float, edges), 1.0), points)


def _kinks(geometry: Geometry, derivative: int, parts: int) -> list[float]:
    """Where the mask's edge returns to a stage, the roughest first. Each filter smooths it."""
    allowed = derivative * parts * len({line.lag.remainder for line in geometry.lines} - {0.0})
    waiting = [(0, 0, 0.0, stage) for stage, lines in enumerate(geometry.feeds) if INPUT in lines]
    seen, kinks = set(), {0: 0.0}
    while waiting and allowed > 0:
        order, trips, time, stage = heapq.heappop(waiting)
        name = round(time / SAME_TIME) % round(1 / SAME_TIME)
        if order > derivative or (name, stage) in seen:
            continue
        seen.add((name, stage))
        if name not in kinks:
            kinks[name] = time
            allowed -= 1 if order else 1 / _JUMPS_PER_KINK  # type: ignore[assignment]
        order += geometry.filters[stage].smoothing
        for line in geometry.lines:
            for reader in line.readers if line.source == stage else ():
                heapq.heappush(waiting, (order, trips + 1, (time + line.lag.remainder) % 1, reader))
    return list(kinks.values())


def _graded(length: float, parts: int, longest: float) -> Floats:
    """Edges on [0, 1] that widen with the root of the time since a kink, as echoes do."""
    edges = [0.0]
    while edges[-1] < length or len(edges) < 2:
        widened = _FIRST_ELEMENT * math.sqrt(1 + edges[-1] / 4)
        edges.append(edges[-1] + min(widened, _LONGEST_ELEMENT, longest))
    elements = len(edges) - 1
    places = np.linspace(0, elements, elements * parts + 1)
    return np.interp(places, np.arange(elements + 1), edges) / edges[-1]
