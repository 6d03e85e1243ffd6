"""What the reservoirs that run in discrete time share."""

from dataclasses import dataclass

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.lanes import LANES
from tdrsim.core.limits import check_memory


@dataclass(frozen=True, eq=False)
class DiscreteState:
    """Where a run stopped: its last row of states, and the inputs that lags will still read."""

    last: Floats
    earlier_inputs: Floats | None = None
    steps: int = 0


def resume(state: DiscreteState | None, features: int) -> DiscreteState:
    if state is None:
        return DiscreteState(np.zeros(features))
    if not isinstance(state, DiscreteState) or state.last.shape != (features,):
        raise InputError("The state comes from a reservoir of another kind or size.")
    return state


def check_room_for_states(steps: int, features: int) -> None:
    check_memory(
        8 * steps * features,
        f"{steps} steps of {features} states",
        "Run them in pieces with `advance`, or into a recording with `simulate`.",
    )


def empty_states(steps: int, features: int) -> Floats:
    """With ``LANES`` values to spare after the last."""
    check_room_for_states(steps, features)
    return np.empty(steps * features + LANES)[:-LANES].reshape(steps, features)
