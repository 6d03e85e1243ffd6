"""Calls of delay reservoirs: their inputs through the stepper, side by side where they can be."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import large_empty
from tdrsim.core.normals import noise_key
from tdrsim.dynamics.equations.domains import certain_fault, possible_fault
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.base import DelayState, Run, Solver
from tdrsim.dynamics.solvers.probe import Choice, Span, roomy
from tdrsim.dynamics.solvers.runge_kutta.accuracy import Problem, choose_meshes
from tdrsim.dynamics.solvers.runge_kutta.forgetting import soon_forget
from tdrsim.dynamics.solvers.runge_kutta.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.runge_kutta.stepper import Lane, Past, Stepper, batches
from tdrsim.dynamics.solvers.series import Series

# The longest step, in the fastest time: for noise to have its strength, and to show its roughness.
_NOISY_STEP, _ROUGH_STEP = 2.0, 1.0
# A past is less accurate between its steps than at them, which shows when it is carried over to a
# finer mesh. The first inputs, among which the largest so far keeps changing, are so given more.
_OPENING_STEPS, _OPENING_REFINEMENTS = 32, 3
_REMEDY = "Check the signs and the past of its equations, or lower the input or tolerance."


@dataclass(frozen=True, eq=False, repr=False)
class RungeKuttaState(DelayState):
    geometry: Geometry
    past: Past
    start: tuple[float, ...] | None = None
    """The constant past that it began with, unless that was the usual one."""


class Integration(Run):
    _before: RungeKuttaState

    def __init__(self, problem: Problem, *arguments: Any) -> None:
        super().__init__(*arguments, dense=problem.dense)
        self.problem, self.past = problem, self._before.past
        self.model: Model = self.solver.system
        self.meshes: list[tuple[int, Mesh]] | None = None
        """Each with the step up to which it is used."""
        self.results: Floats | None = None
        self._take: Callable[[int, Series], None] | None = None
        self.blown_at: int | None = None
        self.forgets: bool | None = None

    def states(self) -> Floats:
        return self._as_rows(self._finished())

    def scan(self, take: Callable[[int, Series], None]) -> None:
        self._take = take
        self._finished()

    def state(self) -> RungeKuttaState:
        return (
            replace(self._before, past=self.past, **self._progress())
            if self.steps
            else self._before
        )

    def surely_forgets(self) -> bool:
        if self.forgets is None:
            judge_forgetting([self])
        return bool(self.forgets)

    def spans(self) -> Iterator[tuple[int, Span]]:
        """Those that need a choice, each with the step up to which it holds."""
        step = self.covered_until(self.choice.span) if self.choice else 0
        while step < self.steps and self.solver.refinement is None:
            low, high = roomy(self.span(step))
            span = min(low, -high) * bool(low), max(high, -low) * bool(high)
            yield (step := self.covered_until(span)), span

    def settle_meshes(self, choices: dict[tuple[Problem, Span], Choice]) -> None:
        if self.solver.refinement is not None:
            self.choice = Choice(self.solver.refinement, (-math.inf, math.inf))
        plan = [(self.covered_until(self.choice.span), self.choice)] if self.choice else []
        for stop, span in list(self.spans()):
            choice = choices[self.problem, span]
            coarsest = self.choice.refinement if self.choice else 0
            self.choice = replace(choice, refinement=max(choice.refinement, coarsest))
            plan.append((stop, self.choice))
        step = _ROUGH_STEP if self.dense else _NOISY_STEP
        least = self.problem.refinement_for(step * _fastest_under_noise(self.solver))
        opening = (_OPENING_STEPS - self._before.steps) * (self.solver.refinement is None)
        stops, start = [], 0
        for stop, choice in plan:
            for end, more in [(min(stop, opening), _OPENING_REFINEMENTS), (stop, 0)]:
                if start < end:
                    stops.append((start := end, max(choice.refinement + more, least)))
        alike = itertools.groupby(stops, operator.itemgetter(1))
        self.meshes = [(max(group)[0], self._mesh(refinement)) for refinement, group in alike]

    def _mesh(self, refinement: float) -> Mesh:
        mesh, noisy_means = self.problem.mesh(refinement), self.model.noise_size and not self.dense
        return mesh.showing_noise_in(self.solver.window) if noisy_means else mesh

    def mesh_at(self, step: int) -> tuple[int, Mesh]:
        return next(one for one in self.meshes or () if one[0] > step)

    def keep(self, stepper: Stepper, lane: int, means: Floats, start: int, stop: int) -> None:
        """Its part of the stepper's last run, which went from step ``start`` to ``stop``."""
        assert self.results is not None
        first, last = start * self.nodes, stop * self.nodes
        if self.blown_at is None and not np.isfinite(means).all():
            self.blown_at = first + int(np.isfinite(means).all(axis=0).argmin())
        if self._take is None:
            self.results[:, first:last] = means
        elif self.blown_at is None:
            self._take(first, stepper.series(lane))

    def _finished(self) -> Floats:
        if self.results is None:
            integrate([self])
        assert self.results is not None
        if self.blown_at is not None:
            raise self._blow_up(self.blown_at, self._cause(self.blown_at))
        if self.choice and self.choice is not self._before.choice:
            self._warn_if_coarse(self.choice)
        return self.results

    def _cause(self, slot: int) -> str:
        step, within = divmod(slot, self.nodes)
        level, past = self.levels(np.array([step]))[within], self._before.past
        model = replace(self.model, past=tuple(past.variables))
        certain = certain_fault(model, level, at_start=not slot and past.mesh is None)
        return certain or " ".join(filter(None, [_REMEDY, possible_fault(model)]))


def integrate(runs: Sequence[Integration]) -> None:
    _plan(runs)
    for run in runs:
        size = 0 if run.dense else run.steps * run.nodes
        run.results = large_empty(len(run.model.output_names), size)
    for alike in batches(
        ((_shared(run), run.steps, run.dense, run.slot_of(0)), run) for run in runs
    ):
        start = 0
        while (going := [run for run in alike if run.blown_at is None]) and start < going[0].steps:
            stop = min(run.mesh_at(start)[0] for run in going)
            noisy = (tuple(map(bool, run.model.noise)) for run in going)
            meshes = (run.mesh_at(start)[1] for run in going)
            for batch in batches(zip(zip(meshes, noisy, strict=True), going, strict=True)):
                _advance(batch, start, stop)
            start = stop


def judge_forgetting(runs: Sequence[Integration]) -> None:
    _plan(runs)
    for run in runs:
        run.forgets = not run.steps
    keyed = (((_shared(run), run.mesh_at(run.steps - 1)[1]), run) for run in runs if run.steps)
    for alike in batches(keyed):
        geometry, mesh = alike[0].problem.geometry, alike[0].mesh_at(alike[0].steps - 1)[1]
        for run, forgets in zip(alike, soon_forget(alike, geometry, mesh), strict=True):
            run.forgets = forgets


def _plan(runs: Sequence[Integration]) -> None:
    runs = [run for run in runs if run.meshes is None]
    choices = choose_meshes({(run.problem, span): None for run in runs for _, span in run.spans()})
    for run in runs:
        run.settle_meshes(choices)


@functools.lru_cache(maxsize=64)
def _fastest_under_noise(solver: Solver[Model]) -> float:
    """In slots. The probe has no noise, and so does not see where it takes the variables."""
    model = solver.system
    if not model.noise_size:
        return math.inf
    longest = min(model.time_scales.fastest, solver.node_time) / model.time_unit
    return model.linearised.fastest_under(model.noise, longest) * model.time_unit / solver.node_time


def _shared(run: Integration) -> tuple[object, ...]:
    return run.model.structure, run.problem.geometry, run.nodes


def _advance(runs: list[Integration], start: int, end: int) -> None:
    first, mesh = runs[0], runs[0].mesh_at(start)[1]
    # Noise is drawn by the count of steps, and each mesh counts them in its own way.
    purpose = f"noise in {mesh.steps} steps"
    lanes = [
        Lane(run.model, run.past, noise_key(run.seed, purpose) if run.model.noise_size else 0)
        for run in runs
    ]
    stepper = Stepper(lanes, first.problem.geometry, mesh, dense=first.dense, wide=len(runs) > 1)
    at_once = min(max(stepper.slots_at_once // first.nodes, 1), end - start)
    levels = np.zeros((stepper.width, at_once * first.nodes))
    for begin in range(start, end, at_once):
        stop = min(begin + at_once, end)
        for lane, run in enumerate(runs):
            run.spread(begin, stop, levels[lane])
        means = stepper.run(levels[:, : (stop - begin) * first.nodes], first.slot_of(begin))
        for lane, run in enumerate(runs):
            run.keep(stepper, lane, means[lane], begin, stop)
        if all(run.blown_at is not None for run in runs):
            return
    for lane, run in enumerate(runs):
        run.past = stepper.past(lane)
