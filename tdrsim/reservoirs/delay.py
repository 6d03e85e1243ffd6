"""A delay node and a mask, as a reservoir."""

import functools
import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns, as_vector, check_count, check_positive
from tdrsim.core.errors import InputError, warn
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.filters import DriveFilter
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.dynamics.solvers.exponential.accuracy import Problem
from tdrsim.dynamics.solvers.exponential.integration import DelayState, Integration
from tdrsim.dynamics.solvers.exponential.mesh import Geometry
from tdrsim.dynamics.solvers.exponential.stepper import Past
from tdrsim.reservoirs.consistency import NOT_FORGETTING, STEPS_TO_FORGET, forgets_its_start
from tdrsim.reservoirs.discrete import check_room_for_states
from tdrsim.signals.mask import Mask, check_mask
from tdrsim.signals.window import DEFAULT_WINDOW, Window, as_window

SHORTEST_SLOT, LONGEST_SLOT = 1e-4, 1e4
MIN_TOLERANCE = 1e-12
_ROUGH_TOLERANCE = 1e-2


@dataclass(frozen=True)
class DelayReservoir:
    """``states[n, i]`` is the mean of the node's x over ``window`` of slot i in input step n.

    A slot lasts ``node_time`` seconds, and ``window`` is in fractions of it. ``tolerance`` bounds
    the absolute error in x, unless the node is chaotic. ``seed`` seeds the node's noise.
    A ``rung`` of the mesh takes the tolerance's place, as a fit's derivatives need.
    """

    node: DelayNode
    mask: Mask
    _: KW_ONLY
    node_time: float
    window: Window = DEFAULT_WINDOW
    tolerance: float = 1e-6
    seed: int = 0
    refinement: int | None = None

    def __post_init__(self) -> None:
        check_mask(self.mask)
        check_positive(node_time=self.node_time, tolerance=self.tolerance)
        check_count(0, seed=self.seed)
        object.__setattr__(self, "window", as_window(self.window))
        if self.tolerance < MIN_TOLERANCE:
            raise InputError(
                f"tolerance is {self.tolerance:g}, which rounding would exceed. "
                f"Give {MIN_TOLERANCE:g} or more."
            )
        geometry = self._geometry
        if not SHORTEST_SLOT <= geometry.slot * geometry.fastest_rate <= LONGEST_SLOT:
            raise InputError(
                f"node_time = {format_quantity(self.node_time, 's')} is "
                f"{geometry.slot * geometry.fastest_rate:.3g} times the node's shortest time; it "
                f"must be from {SHORTEST_SLOT:g} to {LONGEST_SLOT:g} times. Check the units of "
                "node_time, response_time and highpass_time: a bare number is in seconds."
            )

    @property
    def features(self) -> int:
        return self.mask.nodes

    def run(self, inputs: ArrayLike) -> Floats:
        """The states, (steps, nodes), from a past of zero. Warns if the node does not forget."""
        states, state = self.advance(inputs)
        if state.loop_gain >= 1 and not self.forgets(inputs):
            warn(NOT_FORGETTING)
        return states

    def advance(
        self, inputs: ArrayLike, state: DelayState | None = None
    ) -> tuple[Floats, DelayState]:
        """The states, continuing from ``state``, and the state to continue from next.

        The gains and the phase may differ from those that made the state; the times may not.
        """
        integration = self._begin(inputs, state, dense=False)
        check_room_for_states(integration.steps, self.features)
        return integration.states(), integration.state()

    def trace(
        self, inputs: ArrayLike, times: ArrayLike, state: DelayState | None = None
    ) -> tuple[Floats, DelayState]:
        """x at ``times``, in seconds from the first of these inputs, and the state after them."""
        integration = self._begin(inputs, state, dense=True)
        slots = as_vector("times", times) / self.node_time
        end = integration.steps * self.features
        if len(slots) and (end == 0 or slots.min() < 0 or slots.max() > end * (1 + 1e-12)):
            raise InputError(
                f"The times must lie within the inputs, from 0 to {end * self.node_time:g} s."
            )
        return integration.samples(slots), integration.state()

    def constant_past(self, x: float, integral: float = 0.0) -> DelayState:
        """The state in which x has been constant, and ``(1/T_h) ∫x dt`` is ``integral``."""
        geometry = self._geometry
        y = integral / geometry.highpass if geometry.highpass else 0.0
        return DelayState(geometry, Past.constant(geometry, float(x), y), start=(float(x), y))

    def forgets(self, inputs: ArrayLike) -> bool:
        inputs = as_columns("The input", inputs, self.mask.channels)
        quiet = replace(self, node=replace(self.node, noise=0.0), tolerance=_ROUGH_TOLERANCE)
        if quiet._begin(inputs, None, dense=False).loop_gain() < 1:
            return True
        node = self.node
        memory = STEPS_TO_FORGET * (node.delay + node.response_time)
        memory += min(10 * (node.highpass_time or 0.0), 10 * memory)
        steps = math.ceil(memory / (self.features * self.node_time))
        size = abs(node.feedback_gain)
        starts = [quiet._ragged_past(0.8 * size), quiet._ragged_past(-0.3 * size)]
        starts.append(quiet._ragged_past(1e-3 * size))
        return forgets_its_start(quiet.advance, self.features, inputs, starts, steps)

    def _ragged_past(self, level: float) -> DelayState:
        """A past unlike zero in every mode, so that whichever can oscillate is set off."""
        state = self.constant_past(0.0)
        random = np.random.default_rng(0)
        history = level * random.uniform(0, 1.5, (1, self._geometry.whole_slots + 1))
        return replace(state, past=replace(state.past, x=level, history=history))

    @functools.cached_property
    def _geometry(self) -> Geometry:
        node = self.node
        return Geometry.of(
            self.node_time / node.response_time,
            node.delay / node.response_time,
            node.response_time / node.highpass_time if node.highpass_time else 0.0,
            self.window,
            DriveFilter(
                node.drive_response_time and node.drive_response_time / node.response_time,
                node.drive_highpass_time and node.drive_highpass_time / node.response_time,
            ),
        )

    def _begin(self, inputs: ArrayLike, state: DelayState | None, *, dense: bool) -> Integration:
        if state is None:
            state = self.constant_past(0.0)
        elif not isinstance(state, DelayState) or state.geometry != self._geometry:
            raise InputError("The state comes from a reservoir with other times or another window.")
        problem = Problem(self.node, self._geometry, self.tolerance, dense, self.refinement)
        return Integration(problem, self.mask, inputs, state, self.seed)
