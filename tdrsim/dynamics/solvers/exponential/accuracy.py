"""Choosing the coarsest mesh that meets the tolerance.

A short, harsh drive that spans the real one's range is run on ever finer meshes,
until one agrees with the next. The drive is fixed, so the choice depends on nothing but its
arguments.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import LANES
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.dynamics.solvers.exponential.mesh import REFINEMENTS, Geometry, Mesh, build_mesh
from tdrsim.dynamics.solvers.exponential.stepper import Past, Stepper

Span = tuple[float, float]
"""The least and the greatest γJ."""

_PROBE_DELAY = 64
_PROBE_ROUND_TRIPS = 64
_MAX_POINTS = 16_000
_LONG_SLOT = 12.0
_LEVELS_FOR_MARGIN = 4
_MIN_MARGIN = 6.0
_ROUNDING = 2e-14
_NUDGE = 1e-9
# Past this growth of a nudge the probe measures chaos, and no longer the mesh.
_CHAOTIC_GROWTH = 100.0
# Before this refinement, an element that feeds itself may run away only because it is too long.
_SHORT_ELEMENTS = 11


@dataclass(frozen=True)
class Choice:
    refinement: int
    span: Span
    """The drives that the refinement is good for."""
    loop_gain: float
    """The steepest ``|β f'|`` that the probe met. Below 1, the node is sure to forget."""
    error: float
    """The probe's error on this refinement."""


@dataclass(frozen=True)
class Problem:
    """A node on its slots, with what is asked of it."""

    node: DelayNode
    geometry: Geometry
    tolerance: float
    dense: bool
    refinement: int | None = None

    def stepper(self, mesh: Mesh, past: Past, noise: float = 0.0) -> Stepper:
        return Stepper(
            self.node.function,
            self.node.feedback_gain,
            self.geometry,
            mesh,
            past,
            tolerance=self.tolerance,
            dense=self.dense,
            noise=noise,
            phase=self.node.drive_phase,
        )


def choose_mesh(
    problem: Problem, needed: Span, coarsest: int, start: tuple[float, float]
) -> Choice:
    """The first refinement from ``coarsest`` that meets the tolerance for drives within ``needed``.

    The choice covers a wider span where it can, so that it seldom has to be made again.
    ``start`` is the (x, y) that the run began from.
    """
    if problem.refinement is not None:
        return Choice(problem.refinement, (-math.inf, math.inf), math.inf, 0.0)
    geometry = replace(
        problem.geometry, whole_slots=min(problem.geometry.whole_slots, _PROBE_DELAY)
    )
    # In a long slot, two meshes can miss the same late echo and still agree in the window.
    everywhere = geometry.remainder > 0 and geometry.slot * geometry.fastest_rate > _LONG_SLOT
    short = replace(problem, geometry=geometry, dense=problem.dense or everywhere)
    low, high = needed
    roomy, tight = (-_round_up(-low), _round_up(high)), (1.05 * low, 1.05 * high)
    # A harsh probe can leave f's domain where the real drive never does.
    for span, share in [(roomy, 1.0), (tight, 1.0), (tight, 0.7), (tight, 0.4), (tight, 0.0)]:
        probe = _Probe(short, span, share, start)
        if choice := probe.climb(coarsest):
            return choice
    return Choice(max(coarsest, 4), roomy, math.inf, 0.0)


def _round_up(size: float) -> float:
    return 0.0 if size <= 0 else 2.0 ** max(math.ceil(math.log2(size)), -2)


@functools.lru_cache(maxsize=16)
def _unit_drive(slots: int, period: int) -> Floats:
    """Levels on [0, 1]: random, then a held input, whose errors add up, then long swings."""
    random = np.random.default_rng(0)
    levels = np.clip(random.uniform(-0.2, 1.2, slots + LANES), 0, 1)
    half, quarter = slots // 2, slots // 4
    levels[half : half + quarter] = np.resize(levels[:period], quarter)
    levels[half + quarter :] = np.arange(len(levels) - half - quarter) * 6 // quarter % 2
    return levels


class _Probe:
    def __init__(self, problem: Problem, span: Span, share: float, start: tuple[float, float]):
        self._problem, self._span, self._start = problem, span, start
        geometry = problem.geometry
        period = max(geometry.whole_slots, 2)
        self._slots = max(_PROBE_ROUND_TRIPS * period, min(round(400 / geometry.slot), 4096))
        low, high = (share * end for end in span)
        self._drive = (
            problem.node.drive_phase + low + (high - low) * _unit_drive(self._slots, period)
        )

    def climb(self, coarsest: int) -> Choice | None:
        """The choice, or None if the node blows up under this probe."""
        problem = self._problem
        tried: list[Choice] = []
        coarse = None
        loop_gain, allowed, compared = math.nan, math.nan, self._slots
        for refinement in range(coarsest, len(REFINEMENTS)):
            mesh = build_mesh(problem.geometry, refinement)
            if mesh.size > _MAX_POINTS and tried:
                break
            fine, stepper = self._run(mesh)
            if fine is None:
                ahead = problem.geometry.whole_slots > 0
                if stepper.blown_up and refinement >= (3 if ahead else _SHORT_ELEMENTS):
                    return None
            elif coarse is not None:
                if not tried:
                    loop_gain = self._loop_gain(fine, stepper.past())
                    allowed = max(problem.tolerance / _margin(loop_gain), _ROUNDING * _size(fine))
                    if loop_gain >= 1:
                        compared = self._predictable_slots(mesh, fine)
                error = float(np.abs(fine - coarse)[:compared].max())
                tried.append(Choice(refinement - 1, self._span, loop_gain, error))
                if error <= allowed or _no_use_going_on(tried, problem.tolerance):
                    break
            coarse = fine
        return min(tried, key=lambda choice: choice.error, default=None)

    def _run(self, mesh: Mesh, nudge: float = 0.0) -> tuple[Floats | None, Stepper]:
        """What the caller will be given, a row for each slot; None if the run stopped early."""
        x, y = self._start
        stepper = self._problem.stepper(mesh, Past.constant(self._problem.geometry, x + nudge, y))
        means = np.empty(self._slots + LANES)
        sound = stepper.run(self._drive, self._slots, means) == self._slots
        for error in stepper.routine.raised:
            if not isinstance(error, Exception):
                raise error
        if not sound:
            return None, stepper
        if not self._problem.dense:
            return means[: self._slots, np.newaxis], stepper
        # Sampled on a mesh, so that the places crowd wherever x changes fast.
        geometry = self._problem.geometry
        places = build_mesh(geometry, 6).spread(np.array([-0.9, -0.3, 0.1, 0.7])) / geometry.slot
        times = np.add.outer(np.arange(self._slots), places.ravel())
        return stepper.sample(times.ravel()).reshape(times.shape), stepper

    def _loop_gain(self, values: Floats, past: Past) -> float:
        node = self._problem.node
        seen = np.concatenate([values.ravel(), past.history[:, 0], self._start[:1]])
        drive = self._drive[: self._slots]
        if self._problem.geometry.drive_filter.highpass:
            drive = node.drive_phase + np.ptp(np.append(drive, node.drive_phase)) * np.array(
                [-1, 1]
            )
        z, width = np.linspace(
            seen.min() + drive.min() - 1e-6, seen.max() + drive.max() + 1e-6, 1024, retstep=True
        )
        step = min(float(width), 1e-3)
        try:
            slopes = np.abs(node.function(z + step) - node.function(z)) / step
        except (ArithmeticError, ValueError):
            return math.inf
        steepest = float(slopes.max())
        return abs(node.feedback_gain) * steepest if math.isfinite(steepest) else math.inf

    def _predictable_slots(self, mesh: Mesh, values: Floats) -> int:
        nudged, _ = self._run(mesh, _NUDGE)
        if nudged is None:
            return self._slots
        grown = np.abs(nudged - values).max(axis=1) > _CHAOTIC_GROWTH * _NUDGE
        first_trips = 3 * (self._problem.geometry.whole_slots + 1)
        return max(int(grown.argmax()), first_trips) if grown.any() else self._slots


def _size(values: Floats) -> float:
    return max(float(np.abs(values).max()), 1.0)


def _margin(loop_gain: float) -> float:
    """How far below the tolerance the probe must stay, for what a long run adds to its error.

    Errors add up to 1 / (1 - gain) of one round trip's. A loop steeper than 1 has rare bursts
    of growth, which a short probe does not see.
    """
    return 1000.0 if loop_gain >= 1 else min(max(0.5 / (1 - loop_gain), _MIN_MARGIN), 1000.0)


def _no_use_going_on(tried: list[Choice], tolerance: float) -> bool:
    """The tolerance was met several levels ago, or rounding has stopped the error from falling."""
    errors = [choice.error for choice in tried]
    if sum(error <= tolerance / _MIN_MARGIN for error in errors) > _LEVELS_FOR_MARGIN:
        return True
    return len(errors) > 10 and min(errors[-3:]) > 0.7 * min(errors[:-3])
