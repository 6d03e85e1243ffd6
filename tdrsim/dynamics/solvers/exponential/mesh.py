"""How a slot is cut into elements. Times here are in response times."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from tdrsim.core.checks import Floats, Integers, frozen
from tdrsim.dynamics.filters import DriveFilter
from tdrsim.signals.window import Window

# The refinements, coarsest first: points in an element, echoes of the mask edge that get
# an element edge of their own, and subdivision. Each is better than the last in every part
# of the slot, so the difference between two neighbours measures the error of the coarser.
REFINEMENTS = (
    *((points, echoes, 1) for points, echoes in enumerate([1, 2, 3, 4, 6, 8, 11], start=2)),
    *((8, 11, parts) for parts in (2, 3, 4, 6, 9, 14, 20, 32, 48, 72, 108, 162)),
)

_FIRST_ELEMENT = 3.0
_LONGEST_ELEMENT = 24.0
_SAME_TIME = 1e-9
_UNFILTERED = DriveFilter()


@dataclass(frozen=True)
class Geometry:
    """What the mesh and the weights depend on: neither the gains nor f.

    The delay is ``whole_slots · slot + remainder``. ``highpass`` is T_r / T_h, or zero.
    """

    slot: float
    whole_slots: int
    remainder: float
    highpass: float
    window: Window
    drive_filter: DriveFilter = _UNFILTERED

    @staticmethod
    def of(
        slot: float,
        delay: float,
        highpass: float,
        window: Window,
        drive_filter: DriveFilter = _UNFILTERED,
    ) -> "Geometry":
        slots = delay / slot
        # A delay meant to be on the grid comes out of the division a few bits off it.
        if math.isclose(slots, round(slots), rel_tol=1e-13):
            return Geometry(slot, round(slots), 0.0, highpass, window, drive_filter)
        return Geometry(slot, math.floor(slots), slot * (slots % 1), highpass, window, drive_filter)

    @functools.cached_property
    def fastest_rate(self) -> float:
        """A high-pass faster than the low-pass makes the filter ring."""
        return max(1.0, math.sqrt(self.highpass), *(1 / self.drive_filter.times))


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
def gauss(points: int) -> tuple[Floats, Floats]:
    return legendre.leggauss(points)


@functools.cache
def _to_legendre(points: int) -> Floats:
    """From the values at the Gauss points to the coefficients of their Legendre series."""
    return np.asarray(np.linalg.inv(legendre.legvander(gauss(points)[0], points - 1)), np.float64)


def lagrange(points: int, places: Floats) -> Floats:
    """The weights, along a new last axis, that interpolate from the Gauss points to ``places``."""
    return legendre.legvander(places, points - 1) @ _to_legendre(points)


@functools.lru_cache(maxsize=512)
def build_mesh(geometry: Geometry, refinement: int, noisy: bool = False) -> Mesh:
    points, echoes, parts = REFINEMENTS[refinement]
    slot = geometry.slot
    # Each mask edge returns as a kink once a round trip, one derivative smoother each time.
    kinks = [echo * geometry.remainder % slot for echo in range(1, echoes + 1)]
    if noisy:
        # Noise is rough everywhere. The ends of an element get its whole variance.
        points = max(points, 4)
        kinks += [fraction * slot for fraction in geometry.window]
    stops = [0.0]
    for kink in sorted(kinks):
        if min(kink - stops[-1], slot - kink) > _SAME_TIME * slot:
            stops.append(kink)
    edges = []
    for start, stop in itertools.pairwise([*stops, slot]):
        length = (stop - start) * geometry.fastest_rate
        if noisy:
            fractions = np.linspace(0, 1, max(math.ceil(4 * length / points), parts) + 1)
        else:
            fractions = _graded(length, parts)
        edges += list(start + (stop - start) * fractions[:-1])
    return Mesh((*map(float, edges), slot), points)


def _graded(length: float, parts: int) -> Floats:
    """Edges on [0, 1] that widen with the root of the time since a kink, as echoes do."""
    edges = [0.0]
    while edges[-1] < length:
        edges.append(
            edges[-1] + min(_FIRST_ELEMENT * math.sqrt(1 + edges[-1] / 4), _LONGEST_ELEMENT)
        )
    elements = len(edges) - 1
    places = np.linspace(0, elements, elements * parts + 1)
    return np.interp(places, np.arange(elements + 1), edges) / edges[-1]
