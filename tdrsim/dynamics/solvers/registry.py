"""The solvers, the fastest first."""

from typing import Any

from tdrsim.core.errors import InputError
from tdrsim.dynamics.solvers.base import Solver
from tdrsim.dynamics.solvers.exponential.solver import ExponentialSolver
from tdrsim.dynamics.solvers.runge_kutta.solver import RungeKuttaSolver
from tdrsim.dynamics.system import DelaySystem

SOLVERS: list[type[Solver[Any]]] = [ExponentialSolver, RungeKuttaSolver]


def solver_for(system: DelaySystem) -> type[Solver[Any]]:
    for solver in SOLVERS:
        if isinstance(system, DelaySystem) and isinstance(system.form, solver.takes):
            return solver
    raise InputError(f"The node is {system!r}. Give one such as a DelayNode.")
