"""What every delay system tells of itself. Nothing above `dynamics` knows more of one."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from tdrsim.core.parameters import check_arguments

BLOWN_UP = 1e10


@dataclass(frozen=True)
class TimeScales:
    """In seconds. ``response`` is that of the loop's main filter, and ``slowest`` may be zero."""

    delays: tuple[float, ...]
    response: float
    fastest: float
    slowest: float
    round_trip_gain: float
    """Roughly how much of a disturbance is left after one trip round the loop."""

    @property
    def delay(self) -> float:
        return max(self.delays, default=0.0)

    @property
    def round_trip(self) -> float:
        return self.delay + self.response

    def settling_time(self, residue: float) -> float:
        """How long a disturbance takes to fall to this share of its size."""
        gain = min(max(self.round_trip_gain, 0.1), 0.95)
        # Feedback can stretch the slowest time by up to 1 + gain.
        return -math.log(residue) * max(
            self.round_trip / -math.log(gain), (1 + gain) * self.slowest
        )


class DelaySystem(ABC):
    """A frozen dataclass, whose fields declare its parameters as `core.parameters` describes."""

    variables: tuple[str, ...]
    outputs: tuple[str, ...]

    def __post_init__(self) -> None:
        check_arguments(type(self), vars(self))

    @property
    @abstractmethod
    def time_scales(self) -> TimeScales: ...

    @abstractmethod
    def rest(self) -> tuple[float, ...]:
        """The variables, once it has settled with no input."""

    @abstractmethod
    def resting_output(self) -> float: ...

    @property
    @abstractmethod
    def noise_size(self) -> float:
        """Roughly the RMS that its noise gives an output. Zero if it has none."""

    @abstractmethod
    def without_noise(self) -> Self: ...
