"""Probing a network for the mesh that it needs."""

import math
from dataclasses import replace

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import LANES
from tdrsim.dynamics.network import INPUT
from tdrsim.dynamics.solvers.exponential.mesh import REFINEMENTS, Geometry, build_mesh
from tdrsim.dynamics.solvers.exponential.stepper import Past, Problem, Stepper
from tdrsim.dynamics.solvers.probe import (
    MIN_MARGIN,
    Aim,
    Choice,
    Span,
    Trial,
    climb,
    harsh_drive,
    roomy,
)

Levels = tuple[tuple[float, float], ...]
"""A constant past, as `Past.constant` takes it."""

_PROBE_DELAY = 64
_PROBE_ROUND_TRIPS = 64
_PROBE_SLOTS = 4096
_MAX_POINTS = 16_000
_LONG_SLOT = 12.0
_NUDGE = 1e-9
# Before this refinement, an element that feeds itself may run away only because it is too long.
_SHORT_ELEMENTS = 11


def choose_mesh(problem: Problem, needed: Span, coarsest: int, start: Levels) -> Choice:
    """The first refinement from ``coarsest`` that meets the tolerance over the span."""
    geometry = problem.geometry
    # In a long slot, two meshes can miss the same late echo and still agree in the window.
    dense = problem.dense or (_is_off_grid(geometry) and geometry.fastest_rate > _LONG_SLOT)
    wide, tight = roomy(needed), (1.05 * needed[0], 1.05 * needed[1])
    # A harsh probe can leave f's domain where the real drive never does.
    for span, share in [(wide, 1.0), (tight, 1.0), (tight, 0.7), (tight, 0.4), (tight, 0.0)]:
        if choice := _Probe(replace(problem, dense=dense), span, share, start).choice(coarsest):
            return choice
    return Choice(max(coarsest, 4), wide)


def _is_off_grid(geometry: Geometry) -> bool:
    return any(line.lag.remainder for line in geometry.lines)


class _Probe:
    def __init__(self, problem: Problem, span: Span, share: float, start: Levels) -> None:
        self._whole, self._span, self._start = problem, span, start
        geometry = problem.geometry.shortened(_PROBE_DELAY)
        self._problem = replace(
            problem, geometry=geometry, kept=tuple(range(len(geometry.filters)))
        )
        period = min(max(geometry.longest, 2), _PROBE_DELAY)
        settling = min(round(400 / (geometry.fastest_rate or 1)), _PROBE_SLOTS)
        self._trips = 3 * (geometry.longest + 1)
        self._slots = max(_PROBE_ROUND_TRIPS * period, settling, min(self._trips, 8 * _PROBE_SLOTS))
        self._drive = harsh_drive((share * span[0], share * span[1]), self._slots, period)
        self._means = np.empty((len(geometry.filters), self._slots + LANES))

    def choice(self, coarsest: int) -> Choice | None:
        """None if the network blows up under this probe."""
        geometry = self._problem.geometry.within_slot
        refinements = (
            one
            for one in range(coarsest, len(REFINEMENTS))
            if one < coarsest + 2 or build_mesh(geometry, one).size <= _MAX_POINTS
        )
        climbing = climb(
            refinements,
            self._span,
            self._aim,
            self._is_hopeless,
            self._trips,
            halves=_is_off_grid(geometry),
        )
        try:
            trial = next(climbing)
            while True:
                trial = climbing.send(self._run(trial))
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]

    def _is_hopeless(self, refinement: int) -> bool:
        short = self._problem.geometry.shortest_loop == 0
        return self._stepper.blown_stage >= 0 and refinement >= (_SHORT_ELEMENTS if short else 3)

    def _run(self, trial: Trial) -> Floats | None:
        """What the caller will be given, a row for each slot; None if the run stopped early."""
        problem, geometry = self._problem, self._problem.geometry
        start = [(output + _NUDGE * trial.nudged, force) for output, force in self._start]
        mesh = build_mesh(geometry.within_slot, trial.refinement)
        self._stepper = stepper = Stepper(problem, mesh, Past.constant(geometry, start))
        sound = stepper.run(self._drive, self._slots, self._means) == self._slots
        for routine in stepper.routines.values():
            for error in routine.raised:
                if not isinstance(error, Exception):
                    raise error
        if not sound:
            return None
        kept = list(self._whole.kept)
        if not problem.dense:
            return self._means[kept, : self._slots].T
        # Sampled on a mesh, so that the places crowd wherever the output changes fast.
        places = build_mesh(geometry.within_slot, 6).spread(np.array([-0.9, -0.3, 0.1, 0.7]))
        return stepper.series().in_every_slot(places.ravel())[kept].reshape(-1, self._slots).T

    def _aim(self, _: Floats) -> Aim:
        """Errors add up to 1 / (1 - gain) of one round trip's.

        A loop steeper than 1 has rare bursts of growth, which a short probe does not see.
        """
        gain = max(map(self._loop_gain, self._problem.network.loops), default=0.0)
        margin = 1000.0 if gain >= 1 else min(max(0.5 / (1 - gain), MIN_MARGIN), 1000.0)
        return Aim(self._problem.tolerance, margin, gain < 1)

    def _loop_gain(self, index: int) -> float:
        """With the steepest slope of f that the last trial can have met."""
        network, past = self._problem.network, self._stepper.past()
        stage, reach = network.stages[index], np.array([-1e-6, 1e-6])
        if stage.function is None:
            return network.round_trip_gain(index)
        for source, weight, _ in stage.feeds:
            seen = [self._drive]
            if source != INPUT:
                lines = zip(past.lines, self._problem.geometry.lines, strict=True)
                seen = [values[:, 0] for values, line in lines if line.source == source]
                seen += [self._means[source, : self._slots], np.array(self._start[source][:1])]
            ends = weight * min(one.min() for one in seen), weight * max(one.max() for one in seen)
            reach += sorted(ends)
        z = stage.phase + np.linspace(reach[0], reach[1], 1024)
        step = min(float(np.ptp(reach)) / len(z), 1e-3)
        try:
            below, above = stage.function(np.array([z, z + step]))
        except (ArithmeticError, ValueError):
            return math.inf
        steepest = float(np.abs(above - below).max()) / step
        return network.round_trip_gain(index) * steepest if math.isfinite(steepest) else math.inf
