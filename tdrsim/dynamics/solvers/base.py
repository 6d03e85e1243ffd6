"""What a solver offers: runs of one system, driven through a mask."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.system import DelaySystem
from tdrsim.signals.mask import Mask
from tdrsim.signals.window import Window

System = TypeVar("System", bound=DelaySystem)

SHORTEST_SLOT, LONGEST_SLOT = 1e-4, 1e4
"""In the system's fastest time."""

MIN_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DelayState:
    """Where a run of a `DelayReservoir` stopped. It can be continued from any number of times.

    >>> times = {"response_time": 40e-9, "delay": 1e-6}
    >>> node = td.DelayNode(td.MachZehnder(), **times, feedback_gain=0.8, input_gain=0.4)
    >>> reservoir = td.DelayReservoir(node, td.Mask.uniform(5), node_time=160e-9)
    >>> _, state = reservoir.advance([0.1, 0.4])
    >>> reservoir.advance([0.2], state)[1]
    DelayState(steps=3)
    """

    steps: int = 0
    earlier_inputs: Floats | None = None
    random: np.random.Generator | None = None

    def __repr__(self) -> str:
        return f"DelayState(steps={self.steps})"

    @property
    def is_contracting(self) -> bool:
        """Whether the run so far was sure to forget its start. If not, it still may."""
        return False


class Run(ABC):
    """Some input steps, of which either the states or samples are taken, once."""

    steps: int

    @abstractmethod
    def states(self) -> Floats:
        """The outputs' means over each slot's window: (steps, outputs × nodes)."""

    @abstractmethod
    def samples(self, slots: Floats) -> Floats:
        """The output at ascending times, which are counted in slots."""

    @abstractmethod
    def state(self) -> DelayState: ...

    def is_contracting(self) -> bool:
        """As `DelayState.is_contracting`, without running."""
        return False


@dataclass(frozen=True)
class Solver(ABC, Generic[System]):
    """``refinement`` fixes the mesh or the step in the tolerance's place."""

    system: System
    node_time: float
    window: Window
    tolerance: float
    refinement: int | None = None

    has_gradient: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.tolerance < MIN_TOLERANCE:
            raise InputError(
                f"tolerance is {self.tolerance:g}, which rounding would exceed. "
                f"Give {MIN_TOLERANCE:g} or more."
            )
        slot = self.node_time / self.system.time_scales.fastest
        if not SHORTEST_SLOT <= slot <= LONGEST_SLOT:
            raise InputError(
                f"node_time = {format_quantity(self.node_time, 's')} is {slot:.3g} times the "
                f"node's shortest time; it must be from {SHORTEST_SLOT:g} to {LONGEST_SLOT:g} "
                "times. Check the units of node_time and of the node's times: a bare number is in "
                "seconds."
            )

    @staticmethod
    @abstractmethod
    def accepts(system: DelaySystem) -> bool: ...

    @abstractmethod
    def constant_past(self, *values: float) -> DelayState:
        """The state in which the variables have had these values; without any, the usual start."""

    @abstractmethod
    def other_pasts(self) -> list[DelayState]:
        """Starts unlike the usual one, which set off whatever can oscillate."""

    @abstractmethod
    def begin(
        self, mask: Mask, inputs: ArrayLike, state: DelayState, seed: int, *, dense: bool
    ) -> Run:
        """Only a ``dense`` run gives samples."""

    def drive_gradient(
        self, mask: Mask, inputs: Floats, start: DelayState, by_states: Floats, tap: str
    ) -> Floats:
        """A loss's derivative by J, from that by the states at ``tap``. Both are (steps, nodes)."""
        raise InputError("The solver of this kind of node gives no gradients.")
