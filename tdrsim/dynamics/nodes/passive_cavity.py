"""A linear optical cavity, whose photodiode is its only nonlinearity. After Vinckier et al."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated

from tdrsim.core.parameters import Angle, Number, Parameter, Time, Tuned
from tdrsim.dynamics.filters import UNFILTERED, Filter
from tdrsim.dynamics.network import INPUT, Feed, Network, Stage
from tdrsim.dynamics.nonlinearities import Square
from tdrsim.dynamics.system import DelaySystem


@dataclass(frozen=True, kw_only=True)
class PassiveCavity(DelaySystem):
    """``A(t) = a exp(iφ) A(t - τ) + γJ + A₀``, read as ``|A|²``.

    a is ``feedback_gain``, φ ``phase`` in radians, τ ``delay`` in seconds, γ ``input_gain`` and A₀
    ``steady_input``. The photodiode is a low-pass of ``output_response_time`` seconds, if given.

    >>> cavity = td.PassiveCavity(feedback_gain=0.5, phase=np.pi, delay=1.0)
    >>> td.DelayReservoir(cavity, td.Mask([1.0]), node_time=1.0).run([2, 0, 0]).round(4).tolist()
    [[4.0], [1.0], [0.25]]
    """

    feedback_gain: Annotated[float, Parameter(min=0, max=0.999), Tuned(0.5, 0.98)]
    phase: Annotated[Angle, Tuned(0.0, math.pi)] = 0.0
    delay: Time
    input_gain: Annotated[Number, Tuned(0.1, 10.0, logarithmic=True, of="peak")] = 1.0
    steady_input: Number = 0.0
    output_response_time: Time | None = None

    @functools.cached_property
    def form(self) -> Network:
        """A is ``w(t) - a exp(-iφ) w(t - τ)``, for a real w that feeds back over two trips."""
        gain, delay, detector = self.feedback_gain, self.delay, self.output_response_time
        real, imaginary = gain * math.cos(self.phase), gain * math.sin(self.phase)
        trips = Feed(0, 2 * real, delay), Feed(0, -(gain**2), 2 * delay)
        stages = (
            Stage((Feed(INPUT, self.input_gain), *trips), phase=self.steady_input),
            Stage((Feed(0), Feed(0, -real, delay)), function=Square()),
            Stage((Feed(0, imaginary, delay),), function=Square()),
            Stage((Feed(1), Feed(2)), Filter.lowpass(detector) if detector else UNFILTERED),
        )
        return Network(stages, (3,), ("intensity",))
