"""Probing models, side by side, for the steps that they need."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.probe import Aim, Choice, Climb, Span, climb, harsh_drive
from tdrsim.dynamics.solvers.runge_kutta.mesh import Geometry, Mesh, build_mesh
from tdrsim.dynamics.solvers.runge_kutta.sizes import shifted_past
from tdrsim.dynamics.solvers.runge_kutta.stepper import WIDTH, Lane, Stepper, batches
from tdrsim.dynamics.solvers.slots import shortened

MAX_STEPS = 20_000

_PROBE_DELAY, _PROBE_ROUND_TRIPS, _PROBE_SLOTS = 32, 48, 2048
_MARGIN = 2.0
# The tolerance is absolute, and a user's output may be tiny in its units.
_SHARE_OF_SPREAD = 1e-3
# Steps, in the fastest time: the longest that is stable, and one too short to be to blame.
_STABLE_STEP, _SAFE_STEP = 6.0, 0.2
_NUDGE = 1e-10
_SAMPLES, _MAX_SAMPLES = np.array([0.05, 0.35, 0.55, 0.85]), 256


@dataclass(frozen=True)
class Problem:
    """A model without its noise, on its slots, with what is asked of it."""

    model: Model
    geometry: Geometry
    tolerance: float
    dense: bool

    def mesh(self, refinement: float) -> Mesh:
        return build_mesh(self.geometry.lags, refinement)

    @functools.cached_property
    def rate(self) -> float:
        """The slot in the model's fastest time."""
        return self.geometry.slot * self.model.time_unit / self.model.time_scales.fastest

    def refinement_for(self, longest: float) -> int:
        """The first whose steps are no longer than so many slots."""
        if min(map(sum, self.geometry.lags), default=1) * MAX_STEPS < 1:
            raise InputError(
                f"A delay is under 1/{MAX_STEPS} of node_time, and no step can be longer than it. "
                "Check its units, or make it zero."
            )
        longest = max(longest, 1 / MAX_STEPS)
        return next(one for one in itertools.count() if self.mesh(one).lengths.max() <= longest)


def choose_meshes(wanted: Iterable[tuple[Problem, Span]]) -> dict[tuple[Problem, Span], Choice]:
    """For each, the first refinement that meets the tolerance for drives within the span."""
    probes = {job: _Probe(*job) for job in wanted}
    while waiting := [probe for probe in probes.values() if probe.choice is None]:
        for batch in batches((probe.shared(), probe) for probe in waiting):
            _try(batch)
    return {job: probe.choice for job, probe in probes.items() if probe.choice}


def _try(probes: list["_Probe"]) -> None:
    first, mesh = probes[0], probes[0].mesh()
    lanes = [probe.lane() for probe in probes]
    stepper = Stepper(lanes, first.geometry, mesh, dense=first.problem.dense, wide=True)
    drive = np.zeros((WIDTH, first.slots))
    drive[: len(probes)] = [probe.drive for probe in probes]
    pieces = []
    for start in range(0, first.slots, stepper.slots_at_once):
        means = stepper.run(drive[:, start : start + stepper.slots_at_once])
        pieces.append([probe.seen(stepper, at, means[at]) for at, probe in enumerate(probes)])
    for probe, own in zip(probes, zip(*pieces, strict=True), strict=True):
        probe.judge(np.hstack(own).T)


class _Probe:
    def __init__(self, problem: Problem, span: Span) -> None:
        self.problem, self._span = problem, span
        lags = tuple(shortened(problem.geometry.lags, _PROBE_DELAY))
        self.geometry = replace(problem.geometry, lags=lags)
        longest = max((lag.whole for lag in lags), default=0)
        self._period, self._trips = min(max(longest, 2), _PROBE_DELAY), 3 * (longest + 1)
        # In steps of a fixed size, so that models which differ a little can share their lanes.
        settling = _PROBE_SLOTS if problem.rate < 4 else _PROBE_SLOTS // 16
        self.slots = max(
            _PROBE_ROUND_TRIPS * self._period, settling, min(self._trips, 16 * _PROBE_SLOTS)
        )
        self.choice: Choice | None = None
        self._climbing = self._climb()
        self.trial = next(self._climbing)

    def shared(self) -> tuple[object, ...]:
        problem = self.problem
        return problem.model.structure, self.geometry, problem.dense, self.slots, self.mesh()

    def mesh(self) -> Mesh:
        mesh = self.problem.mesh(self.trial.refinement)
        return Mesh((*mesh.spread(np.array([0, 0.5])).tolist(), 1.0)) if self.trial.split else mesh

    def lane(self) -> Lane:
        model, nudge = self.problem.model, _NUDGE * self.trial.nudged
        return Lane(model, shifted_past(model, self.geometry, self.mesh(), nudge))

    def seen(self, stepper: Stepper, lane: int, means: Floats) -> Floats:
        """What the caller would be given of the stepper's last run, a column for each slot."""
        if not self.problem.dense:
            return means
        with np.errstate(all="ignore"):
            values = stepper.series(lane).in_every_slot(self._places)
        # Unlike a mean, a sample does not show that a hidden variable has blown up.
        return np.where(np.isfinite(means[0]), values.reshape(-1, means.shape[1]), np.nan)

    def judge(self, values: Floats) -> None:
        try:
            with np.errstate(all="ignore"):
                self.trial = self._climbing.send(values if np.isfinite(values).all() else None)
        except StopIteration as stop:
            self.choice = stop.value

    def _climb(self) -> Climb:
        problem = self.problem
        first = problem.refinement_for(_STABLE_STEP / max(problem.rate, 1))
        places = problem.mesh(first + 2).spread(_SAMPLES)
        self._places = places[:: len(places) // _MAX_SAMPLES * 2 + 1]

        def is_hopeless(refinement: int) -> bool:
            step = problem.mesh(refinement).lengths.max() * problem.rate
            return refinement >= first + 10 and bool(step <= _SAFE_STEP)

        off_grid = any(lag.remainder for lag in self.geometry.lags)
        # A harsh probe can blow up where the real drive never does.
        for share in (1.0, 0.7, 0.4, 0.0):
            span = share * self._span[0], share * self._span[1]
            self.drive = harsh_drive(span, self.slots, self._period)[: self.slots]
            refinements = itertools.takewhile(
                lambda one: one < first + 2 or problem.mesh(one).steps <= MAX_STEPS,
                itertools.count(first),
            )
            judged = self._span, self._aim, is_hopeless, self._trips
            if choice := (yield from climb(refinements, *judged, halves=off_grid, splits=off_grid)):
                return choice
        return Choice(first + 4, self._span)

    def _aim(self, values: Floats) -> Aim:
        shares = _SHARE_OF_SPREAD * values.std(axis=0) / self.problem.tolerance
        return Aim(self.problem.tolerance, _MARGIN, shares=np.where(shares, shares.clip(max=1), 1))
