"""The exponential solver, as the rest of tdrsim sees it."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.dynamics.solvers.base import DelayState, Solver
from tdrsim.dynamics.solvers.exponential.accuracy import Problem
from tdrsim.dynamics.solvers.exponential.adjoint import drive_gradient
from tdrsim.dynamics.solvers.exponential.integration import ExponentialState, Integration
from tdrsim.dynamics.solvers.exponential.mesh import Geometry
from tdrsim.dynamics.solvers.exponential.stepper import Past
from tdrsim.dynamics.system import DelaySystem
from tdrsim.signals.mask import Mask


@dataclass(frozen=True)
class ExponentialSolver(Solver[DelayNode]):
    has_gradient = True

    @staticmethod
    def accepts(system: DelaySystem) -> bool:
        return isinstance(system, DelayNode)

    def constant_past(self, *values: float) -> ExponentialState:
        geometry, (x, integral, *_) = self._geometry, (*map(float, values), 0.0, 0.0)
        y = integral / geometry.highpass if geometry.highpass else 0.0
        return ExponentialState(geometry, Past.constant(geometry, x, y), start=(x, y))

    def other_pasts(self) -> list[DelayState]:
        state, shape = self.constant_past(), (1, self._geometry.whole_slots + 1)
        ragged = np.random.default_rng(0).uniform(0, 1.5, shape)
        return [
            replace(state, past=replace(state.past, x=level, history=level * ragged))
            for level in abs(self.system.feedback_gain) * np.array([0.8, -0.3, 1e-3])
        ]

    def begin(
        self, mask: Mask, inputs: ArrayLike, state: DelayState, seed: int, *, dense: bool
    ) -> Integration:
        if not isinstance(state, ExponentialState) or state.geometry != self._geometry:
            raise InputError("The state comes from a reservoir with other times or another window.")
        problem = Problem(self.system, self._geometry, self.tolerance, dense, self.refinement)
        return Integration(problem, mask, inputs, state, seed)

    def drive_gradient(
        self, mask: Mask, inputs: Floats, start: DelayState, by_states: Floats, tap: str
    ) -> Floats:
        x_at = self.begin(mask, inputs, start, 0, dense=True).samples
        levels = mask.apply(inputs).ravel()
        return drive_gradient(self.system, self._geometry, levels, x_at, by_states, tap)

    @functools.cached_property
    def _geometry(self) -> Geometry:
        node = self.system
        return Geometry.of(
            self.node_time / node.response_time,
            node.delay / node.response_time,
            node.response_time / node.highpass_time if node.highpass_time else 0.0,
            self.window,
            node.drive_filter(node.response_time),
        )
