"""The chain reservoir of Gutiérrez, San-Martín, Ortín and Pesquera."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns
from tdrsim.core.compiling import kernel
from tdrsim.core.errors import BlowUpError
from tdrsim.core.lanes import LANES
from tdrsim.core.parameters import Angle, Fraction, Number, Tuned, check_arguments
from tdrsim.dynamics.nonlinearities import Nonlinearity, as_nonlinearity, call_routine
from tdrsim.dynamics.system import BLOWN_UP
from tdrsim.reservoirs.consistency import STEPS_TO_FORGET, forgets_its_start
from tdrsim.reservoirs.discrete import DiscreteState, empty_states, resume
from tdrsim.signals.mask import Mask, check_mask
from tdrsim.signals.masked_input import spread


@dataclass(frozen=True)
class ChainReservoir:
    """``R_i(n) = (1 - h) R_{i-1}(n) + h ρ f(R_i(n - 1) + γ J_i(n) + φ)``

    with ``R_0(n) = R_N(n - 1)``. This is the paper's Eq. 2: Euler's method on a delay node whose
    delay is one input step, and whose slots are ``step`` (h) response times long. ρ is
    ``feedback_gain`` and γ ``input_gain``. The paper has no ``phase`` φ.

    >>> mask = td.Mask.uniform(20)
    >>> chain = td.ChainReservoir(td.Sigmoid(5), mask, feedback_gain=0.6, input_gain=0.2)
    >>> chain.run([0.1, 0.4, 0.2]).shape
    (3, 20)
    """

    nonlinearity: Nonlinearity | Callable[[Any], Any]
    mask: Mask
    _: KW_ONLY
    feedback_gain: Annotated[Number, Tuned(0.1, 1.0)]
    input_gain: Annotated[Number, Tuned(0.01, 2.0, logarithmic=True, of="peak")]
    step: Annotated[Fraction, Tuned(0.03, 1.0, logarithmic=True)] = 0.1
    phase: Annotated[Angle, Tuned(-1.0, 1.0)] = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonlinearity", as_nonlinearity(self.nonlinearity))
        check_mask(self.mask)
        check_arguments(type(self), vars(self))

    @property
    def features(self) -> int:
        return self.mask.nodes

    def run(self, inputs: ArrayLike) -> Floats:
        return self.advance(inputs)[0]

    def advance(
        self, inputs: ArrayLike, state: DiscreteState | None = None
    ) -> tuple[Floats, DiscreteState]:
        state = resume(state, self.features)
        values, earlier = self.mask.gather(inputs, state.earlier_inputs)
        states = empty_states(len(values), self.features)
        spread(values, *self.mask.scaled(self.input_gain, self.phase), states.reshape(-1))
        function = as_nonlinearity(self.nonlinearity)
        routine, last = function.routine(), state.last.copy()
        step, push = float(self.step), float(self.step * self.feedback_gain)
        done = _iterate(routine.address, routine.parameters, 1 - step, push, last, states)
        if done < len(states):
            routine.raise_if_failed()
            at = state.steps + done
            raise BlowUpError(
                f"The chain blew up at input step {at}. {function.blow_up_remedy()}", at
            )
        return states, DiscreteState(last, earlier, state.steps + len(states))

    def forgets(self, inputs: ArrayLike) -> bool:
        inputs = as_columns("The input", inputs, self.mask.channels)
        levels = abs(self.feedback_gain) * np.random.default_rng(0).uniform(0, 1, self.features)
        starts = [DiscreteState(levels), DiscreteState(-0.3 * levels)]
        steps = round(STEPS_TO_FORGET * (1 + 1 / (self.step * self.features)))
        return forgets_its_start(self.advance, self.features, inputs, starts, steps)


@kernel
def _iterate(
    routine: int, parameters: Floats, keep: float, push: float, last: Floats, states: Floats
) -> int:
    """Replace each row of drive by its states, and return how many rows were sound."""
    nodes = len(last)
    force = np.zeros(nodes + LANES)
    value = last[-1]
    for step in range(len(states)):
        row = states[step]
        for node in range(nodes):
            force[node] = last[node] + row[node]
        call_routine(routine, force, 0, nodes, parameters)
        for node in range(nodes):
            force[node] *= push
        for node in range(nodes):
            value = keep * value + force[node]
            row[node] = last[node] = value
        if not abs(value) < BLOWN_UP:
            return step
    return len(states)
