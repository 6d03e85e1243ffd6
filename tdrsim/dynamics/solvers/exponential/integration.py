"""One call of a delay reservoir: its inputs, through the stepper, a cacheful at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.lanes import LANES, aligned_zeros, large_empty
from tdrsim.core.normals import noise_key
from tdrsim.dynamics.solvers.base import DelayState, Run
from tdrsim.dynamics.solvers.exponential.accuracy import Levels, choose_mesh
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, build_mesh
from tdrsim.dynamics.solvers.exponential.stepper import Past, Problem, Stepper
from tdrsim.dynamics.solvers.probe import Choice
from tdrsim.dynamics.solvers.series import Series

_SLOTS_AT_ONCE = 1 << 15
_POINTS_AT_ONCE, _DENSE_POINTS_AT_ONCE = 1 << 20, 1 << 18
# Points in the fastest time: for the noise that comes round the loop, and to show its roughness.
_NOISY_DENSITY, _ROUGH_DENSITY = 1.5, 4.0


@dataclass(frozen=True, eq=False, repr=False)
class ExponentialState(DelayState):
    geometry: Geometry
    past: Past
    start: Levels


class Integration(Run):
    _before: ExponentialState

    def __init__(self, problem: Problem, *arguments: Any) -> None:
        super().__init__(*arguments, dense=problem.dense)
        self._problem = problem
        self._stepper: Stepper | None = None

    def states(self) -> Floats:
        means = large_empty(len(self._problem.kept), self.steps * self.nodes + LANES)
        for _ in self._chunks(means):
            pass
        return self._as_rows(means)

    def scan(self, take: Callable[[int, Series], None]) -> None:
        for stepper, start in self._chunks(None):
            take(start * self.nodes, stepper.series())

    def state(self) -> ExponentialState:
        if self._stepper is None:
            return self._before
        return replace(self._before, past=self._stepper.past(), **self._progress())

    def surely_forgets(self) -> bool:
        if self.choice and self.covered_until(self.choice.span) == self.steps:
            return self.choice.contracting
        return not self.steps or self._chosen(-1).contracting

    def _chosen(self, step: int) -> Choice:
        if self.solver.refinement is not None:
            return Choice(self.solver.refinement, (-math.inf, math.inf))
        coarsest = math.ceil(self.choice.refinement) if self.choice else 0
        return choose_mesh(self._problem, self.span(step), coarsest, self._before.start)

    def _prepare(self, step: int) -> tuple[Stepper, int]:
        """A stepper that is fine enough for ``step``, and the step up to which it is."""
        if self.choice is None or self.covered_until(self.choice.span) <= step:
            self.choice = self._chosen(step)
            self._warn_if_coarse(self.choice)
        problem, density = self._problem, 0.0
        if noisy := {at for at, stage in enumerate(problem.network.stages) if stage.noise}:
            lines = problem.geometry.lines
            passed_on = any(
                line.source in noisy and line.readers != (line.source,) for line in lines
            )
            density = _ROUGH_DENSITY if self.dense or passed_on else _NOISY_DENSITY
        mesh = build_mesh(problem.geometry.within_slot, self.choice.refinement, density)
        if self._stepper is None or self._stepper.mesh != mesh:
            past = self._stepper.past() if self._stepper else self._before.past
            self._stepper = Stepper(problem, mesh, past, noise_key(self.seed) if noisy else None)
        return self._stepper, self.covered_until(self.choice.span)

    def _chunks(self, means: Floats | None) -> Iterator[tuple[Stepper, int]]:
        """Integrate, and after each chunk give its stepper and its first step."""
        nodes, start = self.nodes, 0
        while start < self.steps:
            stepper, end = self._prepare(start)
            points = _DENSE_POINTS_AT_ONCE if self.dense else _POINTS_AT_ONCE
            slots = min(_SLOTS_AT_ONCE, points // stepper.mesh.size)
            at_once = min(max(slots // nodes, 1), end - start)
            drive = aligned_zeros(at_once * nodes + LANES)
            kept = np.empty((len(self._problem.kept), len(drive))) if means is None else means
            while start < end:
                stop = min(start + at_once, end)
                count, first = (stop - start) * nodes, start * nodes * (kept is means)
                self.spread(start, stop, drive)
                if (done := stepper.run(drive, count, kept, first, self.slot_of(start))) < count:
                    self._fail(stepper, start * nodes + done)
                yield stepper, start
                start = stop

    def _fail(self, stepper: Stepper, slot: int) -> None:
        for routine in stepper.routines.values():
            routine.raise_if_failed()
        if stepper.blown_stage >= 0:
            stage = self._problem.network.stages[stepper.blown_stage]
            raise self._blow_up(slot, stage.blow_up_remedy())
        raise InputError(
            f"The node's equation has no settled solution {self._place(slot)}: its delay is very "
            "short and its loop very steep. Lower feedback_gain, or tolerance."
        )
