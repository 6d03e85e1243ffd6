"""The Runge-Kutta solver, as the rest of tdrsim sees it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_vector
from tdrsim.core.errors import InputError
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.base import DelayState, Run, Solver
from tdrsim.dynamics.solvers.runge_kutta.accuracy import Problem
from tdrsim.dynamics.solvers.runge_kutta.forgetting import starts_of
from tdrsim.dynamics.solvers.runge_kutta.integration import (
    Integration,
    RungeKuttaState,
    integrate,
    judge_forgetting,
)
from tdrsim.dynamics.solvers.runge_kutta.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.runge_kutta.sizes import sizes_of
from tdrsim.dynamics.solvers.runge_kutta.stepper import WIDTH, Past
from tdrsim.dynamics.solvers.slots import Lag
from tdrsim.signals.mask import Mask

_ONE_SLOT = Mask([1.0])
_STRETCHES, _MAX_STRETCH = 24, 1 << 16
# Some tens of thousands of steps in a slot.
_FINEST = 36
_UNLIKE = 1e-3


@dataclass(frozen=True)
class RungeKuttaSolver(Solver[Model]):
    takes = Model
    lanes = WIDTH

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= (self.refinement or 0) <= _FINEST:
            raise InputError(f"refinement is {self.refinement}. Give from 0 to {_FINEST}.")

    def constant_past(self, *values: float) -> RungeKuttaState:
        """A complex variable takes two values: its real and its imaginary part."""
        if len(values) not in (0, count := len(self.system.past)):
            raise InputError(f"The past has {len(values)} values. Give {count}: two if complex.")
        start = as_vector("The past", values or self.system.past)
        return RungeKuttaState(self._geometry, Past(start), tuple(start) if values else None)

    def rest(self) -> tuple[RungeKuttaState, Floats]:
        return _rest(replace(self, system=self.system.without_noise()))

    def other_pasts(self) -> list[DelayState]:
        others = starts_of(self._quiet, self._geometry, self._stable_mesh)[1:]
        return [RungeKuttaState(self._geometry, past) for past in others]

    def balanced(self) -> tuple[Model, Floats]:
        if len(self.system.outputs) > 1:
            sizes = sizes_of(self._quiet, self._geometry, self._stable_mesh).outputs
            shares = np.where(sizes, sizes, sizes.max() or 1) / (sizes.max() or 1)
            if shares.min() < _UNLIKE:
                units = 2.0 ** np.ceil(np.log2(shares))
                return self.system.in_units(units.tolist()), units
        return super().balanced()

    def begin(
        self, mask: Mask, inputs: ArrayLike, state: DelayState, seed: int, *, dense: bool
    ) -> Integration:
        if (
            not isinstance(state, RungeKuttaState)
            or state.geometry != self._geometry
            or len(state.past.variables) != len(self.system.past)
        ):
            raise InputError("The state comes from a reservoir with other times or another window.")
        probed = replace(self._quiet, past=state.start) if state.start else self._quiet
        problem = Problem(probed, self._geometry, self.tolerance, dense)
        return Integration(problem, self, mask, inputs, state, seed)

    @staticmethod
    def prepare(runs: Sequence[Run]) -> None:
        own = cast("Sequence[Integration]", runs)
        integrate(own)
        judge_forgetting([run for run in own if run.blown_at is None])

    @staticmethod
    def prepare_states(runs: Sequence[Run]) -> None:
        integrate(cast("Sequence[Integration]", runs))

    @functools.cached_property
    def _quiet(self) -> Model:
        return self.system.without_noise()

    @functools.cached_property
    def _stable_mesh(self) -> Mesh:
        problem = Problem(self._quiet, self._geometry, self.tolerance, dense=False)
        return problem.mesh(problem.refinement_for(1 / max(problem.rate, 1)))

    @functools.cached_property
    def _geometry(self) -> Geometry:
        slot = self.node_time / self.system.time_unit
        lags = tuple(Lag.of(delay / slot) for delay in self.system.delays)
        return Geometry(slot, lags, self.window)


@functools.lru_cache(maxsize=8)
def _rest(solver: RungeKuttaSolver) -> tuple[RungeKuttaState, Floats]:
    """A laser's field may turn for ever, so rest is where the outputs stop changing.

    One that never comes to rest is left where it is after some thousands of round trips.
    """
    state, scales = solver.constant_past(), solver.system.time_scales
    slots = min(math.ceil(scales.settling_time(1e-4) / solver.node_time) + 2, _MAX_STRETCH)
    for _ in range(_STRETCHES):
        run = solver.begin(_ONE_SLOT, np.zeros(slots), state, 0, dense=False)
        late, state = run.states()[slots // 2 :], run.state()
        if (np.ptp(late, axis=0) <= 1e-12 * np.abs(late).max(axis=0) + 1e-300).all():
            break
    return RungeKuttaState(state.geometry, state.past), late[-1]
