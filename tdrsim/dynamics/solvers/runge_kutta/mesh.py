"""How a slot is cut into steps, and where the stages of each find their past. Times are in slots.

If a delay is whole slots, a stage takes the value that the same stage had one delay before. That
keeps the method's order of 8. Any other delay is interpolated, which gives order 6.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.dynamics.solvers.runge_kutta.tableau import (
    STAGES,
    slope_weights,
    tableau,
    value_weights,
)
from tdrsim.dynamics.solvers.slots import SAME_TIME, Lag, cut_at, gauss, series_nodes
from tdrsim.signals.window import Window

SERIES_TERMS = 7
ROWS_AT_ONCE = 8
_SHRINKING = 0.75
_MAX_TRIPS, _MAX_KINKS = 5, 24
_WINDOW_POINTS = 3
_NARROW_WINDOW = 0.3


@dataclass(frozen=True)
class Geometry:
    slot: float
    """In the equations' unit of time."""
    lags: tuple[Lag, ...]
    window: Window


@dataclass(frozen=True)
class Mesh:
    edges: tuple[float, ...]

    @property
    def steps(self) -> int:
        return len(self.edges) - 1

    @functools.cached_property
    def lengths(self) -> Floats:
        return np.diff(self.edges)

    def times(self) -> Floats:
        """Of every stage, in order of time."""
        return self.spread(np.sort(tableau().times))

    def spread(self, shares: Floats) -> Floats:
        starts: Floats = np.array(self.edges[:-1])[:, np.newaxis]
        return (starts + np.outer(self.lengths, shares)).ravel()

    def locate(self, times: Floats) -> tuple[Integers, Floats]:
        """The step that each time is in or ends, and its share of it."""
        edges = np.array(self.edges)
        step = np.searchsorted(edges[1:-1], times - SAME_TIME / 10)
        return step, np.clip((times - edges[step]) / self.lengths[step], 0, 1)

    def showing_noise_in(self, window: Window) -> "Mesh":
        """Noise is too smooth within a step, so a window that is far shorter is given its own."""
        if _NARROW_WINDOW * self.lengths.max() <= window[1] - window[0]:
            return self
        return Mesh(tuple(cut_at([*self.edges, *window])))

    def resample(self, values: Floats, other: "Mesh") -> Floats:
        """From (variables, slots, stages of this mesh) to the stages of the ``other``."""
        step, share = self.locate(other.times())
        by_step = values.reshape(*values.shape[:2], self.steps, STAGES)[..., tableau().ranks]
        ends = np.roll(by_step[..., :1], -1)
        ended = np.concatenate([by_step, ends], axis=3)
        resampled = np.zeros((*values.shape[:2], len(step)))
        for stage, weights in enumerate(value_weights(share).T):
            resampled += weights * ended[:, :, step, stage]
        return resampled


@functools.lru_cache(maxsize=512)
def build_mesh(lags: tuple[Lag, ...], refinement: float) -> Mesh:
    """Each refinement's longest step is shorter by a quarter or more, and no longer than a delay.

    The mask's edge returns as a kink on each trip, and the first few of those end a step. Half a
    refinement has the next one's longest step, and the last one's kinks.
    """
    longest = min(1.0, *(sum(lag) * (1 - SAME_TIME) for lag in lags if not lag.whole), 1.0)
    if refinement:
        longest = _SHRINKING * float(build_mesh(lags, math.ceil(refinement) - 1).lengths.max())
    remainders = sorted({lag.remainder for lag in lags} - {0.0})
    returns = itertools.chain.from_iterable(
        itertools.combinations_with_replacement(remainders, trips + 1)
        for trips in range(min(int(refinement) + 1, _MAX_TRIPS))
    )
    stops = cut_at(sum(path) % 1 for path in itertools.islice(returns, _MAX_KINKS))
    edges = [
        np.linspace(start, stop, math.ceil((stop - start) / longest - 1e-12), endpoint=False)
        for start, stop in itertools.pairwise(stops)
    ]
    return Mesh((*np.concatenate(edges).tolist(), 1.0))


class Tables(NamedTuple):
    """All that the kernel knows of a geometry and a mesh."""

    steps: Floats
    """For each step: its length times each of the tableau's weights, and last 1 / √length."""
    rows: Floats
    """Weights of the leading slopes, a column for each value that is wanted within a step."""
    cuts: Integers
    """The first of those columns in each step: for each delay, and last for the outputs."""
    late: Integers
    """For each delay, the stages of a slot whose past lies a slot further back. -1 on the grid."""
    shares: Floats
    """Of each of the outputs' columns in the window's mean."""


@functools.lru_cache(maxsize=64)
def build_tables(geometry: Geometry, mesh: Mesh, dense: bool) -> Tables:
    times, wanted, late = mesh.times(), [], []
    for _, remainder in geometry.lags:
        count = int(np.searchsorted(times, remainder + SAME_TIME / 10))
        sent = np.concatenate([times[count:], times[:count] + 1]) - remainder
        wanted.append(mesh.locate(sent if remainder else np.empty(0)))
        late.append(count if remainder else -1)
    if dense:
        places = np.tile((series_nodes(SERIES_TERMS)[0] + 1) / 2, mesh.steps)
        wanted.append((np.arange(mesh.steps).repeat(SERIES_TERMS), places))
        shares = np.ones(len(places))
    else:
        times, shares = _window_rule(mesh, geometry.window)
        wanted.append(mesh.locate(times))
    firsts = np.cumsum([0, *(len(step) for step, _ in wanted)])
    cuts = [step.searchsorted(np.arange(mesh.steps + 1)) for step, _ in wanted]
    step, share = map(np.concatenate, zip(*wanted, strict=True))
    lengths = geometry.slot * mesh.lengths
    rows = np.pad(lengths[step] * slope_weights(share).T, [(0, 0), (0, ROWS_AT_ONCE)])
    return Tables(
        np.column_stack(
            [np.outer(lengths, tableau().weights[tableau().weights != 0]), lengths**-0.5]
        ),
        np.ascontiguousarray(rows),
        np.array(cuts) + firsts[:-1, np.newaxis],
        np.array(late, np.int64),
        shares,
    )


def _window_rule(mesh: Mesh, window: Window) -> tuple[Floats, Floats]:
    if window[0] == window[1]:
        return np.array(window[:1]), np.ones(1)
    inside = Mesh(tuple(np.unique(np.clip(mesh.edges, *window))))
    nodes, weights = gauss(_WINDOW_POINTS)
    shares = np.outer(inside.lengths / inside.lengths.sum(), weights / 2).ravel()
    return inside.spread((nodes + 1) / 2), shares
