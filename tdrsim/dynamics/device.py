"""A delay system in lab units, and its one response: from the drive's volts to the scope's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns
from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Delay, NoiseVolts, Volts, check_arguments
from tdrsim.core.rows import blocks
from tdrsim.dynamics.solvers.base import DelayState, Solver
from tdrsim.dynamics.system import DelaySystem, TimeScales
from tdrsim.signals.mask import Mask

_SAMPLES_AT_ONCE = 1 << 20

Detector = Callable[[Floats, Floats], Floats]
"""From times that never go back, and the system's output one `lag` before, to what is detected."""


class DrivenSystem(Protocol):
    """A `DelayReservoir` that holds a device's `node`."""

    @property
    def mask(self) -> Mask: ...
    @property
    def solver(self) -> Solver[Any]: ...
    def resting_state(self) -> DelayState: ...
    def trace(
        self, inputs: ArrayLike, times: ArrayLike, state: DelayState
    ) -> tuple[Floats, DelayState]: ...


@dataclass(frozen=True, kw_only=True)
class BaseDevice(ABC):
    """The scope sees ``output_scale · output + output_offset``, ``latency`` after the drive."""

    output_scale: Volts = 1.0
    output_offset: Volts = 0.0
    detector_noise: NoiseVolts = 0.0
    latency: Delay = 0.0

    def __post_init__(self) -> None:
        check_arguments(type(self), vars(self))
        if self.output_scale == 0:
            raise InputError("output_scale is 0. Give it in volts.")
        self.node_at(0.0)

    @abstractmethod
    def node(self, *, scale: float, bias: float = 0.0) -> DelaySystem:
        """The system that it is, under ``scale`` volts per unit of J and a ``bias``."""

    @abstractmethod
    def node_at(self, bias: float) -> DelaySystem:
        """With J in volts. A device that has no bias port takes no notice of ``bias``."""

    @abstractmethod
    def held_at(self, bias: float, drift: float) -> Self:
        """The device that is, with no bias, what this is at ``bias``, after a ``drift``."""

    @abstractmethod
    def about(self, volts: float) -> Self:
        """The device whose drive counts from a steady level of ``volts``."""

    @property
    @abstractmethod
    def full_drive(self) -> float:
        """The volts beyond which no drive is of use."""

    @property
    @abstractmethod
    def full_bias(self) -> float | None:
        """The volts within which the bias reaches every operating point. None with no bias port."""

    @property
    def time_scales(self) -> TimeScales:
        return self.node_at(0.0).time_scales

    @property
    def shown(self) -> str:
        """What the detector is connected to: the "state", or another of the solver's taps."""
        return "state"

    def response(self, reservoir: DrivenSystem, inputs: Floats, times: Floats) -> Floats:
        """Volts at the scope, before noise, at ascending ``times`` from the response's arrival."""
        detector = self._detector(reservoir, inputs)
        return self._volts(reservoir, detector, inputs, 0.0, times, reservoir.resting_state())[0]

    def signal(
        self, reservoir: DrivenSystem, inputs: ArrayLike, *, interval: float, lead: float = 0.0
    ) -> Iterator[Floats]:
        """The `response` in blocks, at samples that are ``interval`` seconds apart.

        They begin ``lead`` seconds before the drive does, with the device at rest, and end when
        the response to the last input has arrived.
        """
        inputs = as_columns("The input", inputs, reservoir.mask.channels)
        step_time = reservoir.mask.nodes * reservoir.solver.node_time
        state, detector = reservoir.resting_state(), self._detector(reservoir, inputs)
        arrival, lag = lead + self.latency, self._lag

        def times(start: float, stop: float) -> Floats:
            """Of the samples between two times, which like them count from the arrival."""
            stop = min(stop, len(inputs) * step_time)
            first, last = (max(math.ceil((time + arrival) / interval), 0) for time in (start, stop))
            return np.arange(first, last) * interval - arrival

        waiting = times(-arrival, lag)
        idle = detector(waiting, np.full(len(waiting), reservoir.solver.system.resting_output()))
        yield self.output_scale * idle + self.output_offset
        at_once = max(int(_SAMPLES_AT_ONCE / max(step_time / interval, reservoir.mask.nodes)), 1)
        for block in blocks(0, len(inputs), at_once, "Simulating"):
            begins = block.start * step_time
            when = times(begins + lag, block.stop * step_time + lag)
            volts, state = self._volts(reservoir, detector, inputs[block], begins, when, state)
            yield volts

    def _volts(
        self,
        reservoir: DrivenSystem,
        detector: Detector,
        inputs: Floats,
        begins: float,
        times: Floats,
        state: DelayState,
    ) -> tuple[Floats, DelayState]:
        duration = len(inputs) * reservoir.mask.nodes * reservoir.solver.node_time
        within = np.clip(times - self._lag - begins, 0, duration)
        output, state = reservoir.trace(inputs, within, state)
        return self.output_scale * detector(times, output) + self.output_offset, state

    @property
    def _lag(self) -> float:
        return 0.0

    def _detector(self, reservoir: DrivenSystem, inputs: Floats) -> Detector:
        return lambda _, output: output
