"""One call of a delay reservoir: its inputs, through the stepper, a cacheful at a time.

The mesh is chosen for the largest drive so far, and refined at the step where a larger one
arrives. No step therefore depends on a later input, or on how the inputs were cut into calls.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError, InputError, warn
from tdrsim.core.lanes import LANES, aligned_zeros
from tdrsim.core.seeds import random_stream
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.solvers.base import DelayState, Run
from tdrsim.dynamics.solvers.exponential.accuracy import Choice, Problem, Span, choose_mesh
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, build_mesh
from tdrsim.dynamics.solvers.exponential.stepper import Past, Stepper
from tdrsim.signals.mask import Mask, spread

_SLOTS_AT_ONCE = 1 << 16
_POINTS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class ExponentialState(DelayState):
    geometry: Geometry
    past: Past
    start: tuple[float, float]
    span: Span = (0.0, 0.0)
    choice: Choice | None = None
    chosen_for: Problem | None = None

    @property
    def is_contracting(self) -> bool:
        return self.choice is None or self.choice.loop_gain < 1


class Integration(Run):
    def __init__(
        self, problem: Problem, mask: Mask, inputs: ArrayLike, state: ExponentialState, seed: int
    ) -> None:
        self._problem, self._nodes, self._state = problem, mask.nodes, state
        self._values, self._earlier = mask.gather(inputs, state.earlier_inputs)
        self.steps = len(self._values)
        self._weights, self._bias = mask.scaled(problem.node.input_gain, problem.node.drive_phase)
        self._random = copy.deepcopy(state.random)
        if problem.node.noise and self._random is None:
            self._random = random_stream(seed, "noise")
        self._choice = state.choice if state.chosen_for == problem else None
        self._stepper: Stepper | None = None
        self._lowest, self._highest = self._reach()

    def states(self) -> Floats:
        means = np.empty(self.steps * self._nodes + LANES)
        for _ in self._chunks(means):
            pass
        return means[:-LANES].reshape(self.steps, self._nodes)

    def samples(self, slots: Floats) -> Floats:
        values, first = np.empty(len(slots)), 0
        for stepper, start, stop in self._chunks(None):
            last = len(slots) if stop == self.steps else np.searchsorted(slots, stop * self._nodes)
            values[first:last] = stepper.sample(slots[first:last] - start * self._nodes)
            first = int(last)
        return values

    def state(self) -> ExponentialState:
        if self._stepper is None:
            return self._state
        return replace(
            self._state,
            past=self._stepper.past(),
            steps=self._state.steps + self.steps,
            earlier_inputs=self._earlier,
            random=self._random,
            span=self._span(self.steps - 1),
            choice=self._choice,
            chosen_for=self._problem,
        )

    def is_contracting(self) -> bool:
        start = self._state.start
        return not self.steps or choose_mesh(self._problem, self._span(-1), 0, start).loop_gain < 1

    def _reach(self) -> tuple[Floats, Floats]:
        """How far γJ has gone below and above zero by each step, at most."""
        by_least = self._values * self._weights.min(axis=1)
        by_most = self._values * self._weights.max(axis=1)
        bias = self._bias - self._problem.node.drive_phase
        below = -np.minimum(by_least, by_most).sum(axis=1) - bias.min()
        above = np.maximum(by_least, by_most).sum(axis=1) + bias.max()
        low, high = self._state.span
        return (
            np.maximum.accumulate(np.maximum(below, -low)),
            np.maximum.accumulate(np.maximum(above, high)),
        )

    def _span(self, step: int) -> Span:
        return -float(self._lowest[step]), float(self._highest[step])

    def _covered_until(self, choice: Choice) -> int:
        low, high = choice.span
        return int(
            min(self._lowest.searchsorted(-low, "right"), self._highest.searchsorted(high, "right"))
        )

    def _prepare(self, step: int) -> tuple[Stepper, int]:
        """A stepper that is fine enough for ``step``, and the step up to which it is."""
        problem, choice = self._problem, self._choice
        if choice is None or self._covered_until(choice) <= step:
            coarsest = choice.refinement if choice else 0
            choice = choose_mesh(problem, self._span(step), coarsest, self._state.start)
            if choice.error > problem.tolerance and not problem.node.noise:
                warn(
                    f"The finest mesh leaves an error of about {choice.error:.1g}, above "
                    f"tolerance = {problem.tolerance:g}. This happens where f has a jump or a "
                    "corner, or the node is nearly chaotic. Raise tolerance."
                )
            self._choice = choice
        mesh = build_mesh(problem.geometry, choice.refinement, problem.node.noise > 0)
        if self._stepper is None or self._stepper.mesh != mesh:
            past = self._stepper.past() if self._stepper else self._state.past
            self._stepper = problem.stepper(mesh, past, problem.node.noise)
        return self._stepper, self._covered_until(choice)

    def _chunks(self, means: Floats | None) -> Iterator[tuple[Stepper, int, int]]:
        """Integrate, and after each chunk give its stepper and its range of steps."""
        nodes, start = self._nodes, 0
        while start < self.steps:
            stepper, end = self._prepare(start)
            slots = min(_SLOTS_AT_ONCE, _POINTS_AT_ONCE // stepper.mesh.size)
            at_once = min(max(slots // nodes, 1), end - start)
            drive = aligned_zeros(at_once * nodes + LANES)
            unwanted = np.empty(len(drive) if means is None else 0)
            while start < end:
                stop = min(start + at_once, end)
                count = (stop - start) * nodes
                spread(self._values[start:stop], self._weights, self._bias, drive)
                output = unwanted if means is None else means[start * nodes :]
                done = stepper.run(drive, count, output, self._random)
                if done < count:
                    self._fail(stepper, (self._state.steps + start) * nodes + done)
                yield stepper, start, stop
                start = stop

    def _fail(self, stepper: Stepper, slot: int) -> None:
        stepper.routine.raise_if_failed()
        node = self._problem.node
        time = format_quantity(slot * self._problem.geometry.slot * node.response_time, "s")
        step = slot // self._nodes
        where = f"at t = {time} (input step {step}, slot {slot % self._nodes})"
        if stepper.blown_up:
            raise BlowUpError(f"The node blew up {where}. {node.function.blow_up_remedy()}", step)
        raise InputError(
            f"The node's equation has no settled solution {where}: its delay is very short and "
            "its loop very steep. Lower feedback_gain, or tolerance."
        )
