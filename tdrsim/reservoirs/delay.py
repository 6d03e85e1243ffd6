"""A delay system and a mask, as a reservoir."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns, as_vector
from tdrsim.core.errors import InputError, noting_warnings, warn
from tdrsim.core.parameters import Positive, Time, Whole, check_arguments
from tdrsim.dynamics.solvers.base import DelayState, Run, Solver
from tdrsim.dynamics.solvers.registry import solver_for
from tdrsim.dynamics.system import DelaySystem
from tdrsim.reservoirs.consistency import NOT_FORGETTING, STEPS_TO_FORGET, forgets_its_start
from tdrsim.reservoirs.discrete import check_room_for_states
from tdrsim.signals.mask import Mask, check_mask
from tdrsim.signals.window import DEFAULT_WINDOW, Window, as_window

USUAL_TOLERANCE = 1e-6
_ROUGH_TOLERANCE = 1e-2


@dataclass(frozen=True)
class DelayReservoir:
    """``states[n, i]`` is the mean of the node's output over ``window`` of slot i in input step n.

    Several outputs are joined, one after the other.
    A slot lasts ``node_time`` seconds, and ``window`` is in fractions of it. ``tolerance`` bounds
    the absolute error in the output, unless the node is chaotic. ``seed`` seeds the node's noise.
    A ``refinement`` of the solver's mesh takes the tolerance's place, as a fit's derivatives need.

    >>> times = {"response_time": 40e-9, "delay": 1e-6}
    >>> node = td.DelayNode(td.MachZehnder(), **times, feedback_gain=0.8, input_gain=0.4)
    >>> reservoir = td.DelayReservoir(node, td.Mask.uniform(5), node_time=160e-9)
    >>> reservoir.run([0.1, 0.4, 0.2]).shape
    (3, 5)
    """

    node: DelaySystem
    mask: Mask
    _: KW_ONLY
    node_time: Time
    window: Window = DEFAULT_WINDOW
    tolerance: Positive = USUAL_TOLERANCE
    seed: Whole = 0
    refinement: int | None = None
    solver: Solver[Any] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_mask(self.mask)
        check_arguments(type(self), vars(self))
        window = as_window(self.window)
        solver = solver_for(self.node)(
            self.node.form, self.node_time, window, self.tolerance, self.refinement
        )
        vars(self).update(window=window, solver=solver)

    @property
    def features(self) -> int:
        return len(self.node.outputs) * self.mask.nodes

    @property
    def step_time(self) -> float:
        return self.mask.nodes * self.node_time

    def run(self, inputs: ArrayLike) -> Floats:
        """The states, (steps, features), from the usual past. Warns if the node does not forget."""
        states, state = self.advance(inputs)
        if state.choice and not state.choice.contracting:
            start = replace(self.constant_past(), choice=state.choice, chosen_for=state.chosen_for)
            self._warn_unless_forgetting(self._begin(inputs, start, dense=False), inputs)
        return states

    def advance(
        self, inputs: ArrayLike, state: DelayState | None = None
    ) -> tuple[Floats, DelayState]:
        """The states, continuing from ``state``, and the state to continue from next.

        The gains and the phase may differ from those that made the state; the times may not.
        """
        run = self._begin(inputs, state, dense=False)
        return run.states(), run.state()

    def trace(
        self, inputs: ArrayLike, times: ArrayLike, state: DelayState | None = None
    ) -> tuple[Floats, DelayState]:
        """The output at ``times``, in seconds from the first of these inputs, and the state.

        With several outputs, there is a column for each.
        """
        run = self._begin(inputs, state, dense=True)
        slots, end = as_vector("times", times) / self.node_time, run.steps * self.mask.nodes
        if len(slots) and (end == 0 or slots.min() < 0 or slots.max() > end * (1 + 1e-12)):
            raise InputError(
                f"The times must lie within the inputs, from 0 to {end * self.node_time:g} s."
            )
        if (slots[1:] < slots[:-1]).any():
            order = np.argsort(slots, kind="stable")
            samples = run.samples(slots[order])[:, np.argsort(order)]
        else:
            samples = run.samples(slots)
        return samples.T if len(samples) > 1 else samples[0], run.state()

    def constant_past(self, *values: float) -> DelayState:
        """The state in which the node's variables have had these values for ever."""
        return self.solver.constant_past(*values)

    def rest(self) -> tuple[DelayState, Floats]:
        """The state after a long time without input or noise, and each output's value in it."""
        return self.solver.rest()

    def forgets(self, inputs: ArrayLike) -> bool:
        # Whether these rough runs meet their own tolerance is nothing to the caller.
        with noting_warnings():
            return self._forgets(inputs)

    def _forgets(self, inputs: ArrayLike) -> bool:
        inputs = as_columns("The input", inputs, self.mask.channels)
        quiet = replace(self, node=self.node.form.without_noise(), tolerance=_ROUGH_TOLERANCE)
        if quiet._begin(inputs, None, dense=False).surely_forgets():
            return True
        quiet, scales = replace(quiet, node=quiet.solver.balanced()[0]), self.node.time_scales
        allowed = STEPS_TO_FORGET * scales.round_trip
        allowed += min(10 * scales.slowest, 10 * allowed)
        steps, starts = math.ceil(allowed / self.step_time) or 1, quiet.solver.other_pasts()
        return forgets_its_start(quiet.advance, self.features, inputs, starts, steps)

    def _begin(self, inputs: ArrayLike, state: DelayState | None, *, dense: bool) -> Run:
        start = self.constant_past() if state is None else state
        run = self.solver.begin(self.mask, inputs, start, self.seed, dense=dense)
        check_room_for_states(run.steps, self.features * (not dense))
        return run

    def _warn_unless_forgetting(self, run: Run, inputs: ArrayLike) -> None:
        if not run.surely_forgets() and not self.forgets(inputs):
            warn(NOT_FORGETTING)


def side_by_side(jobs: Sequence[tuple[DelayReservoir, Floats]]) -> list[Callable[[], Floats]]:
    """For each reservoir and its inputs, what gives or raises the same as its `run`, but sooner."""
    runs = [reservoir._begin(inputs, None, dense=False) for reservoir, inputs in jobs]
    for kind in {type(run.solver) for run in runs}:
        kind.prepare([run for run in runs if type(run.solver) is kind])

    def finish(index: int) -> Floats:
        (reservoir, inputs), states = jobs[index], runs[index].states()
        reservoir._warn_unless_forgetting(runs[index], inputs)
        return states

    return [functools.partial(finish, index) for index in range(len(jobs))]
