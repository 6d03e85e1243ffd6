"""The Stuart-Landau oscillator: any system near a Hopf bifurcation, with delayed feedback."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated

from tdrsim.core.parameters import Angle, Delay, Number, Positive, Size, Tuned
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.equations.written import model_of
from tdrsim.dynamics.system import DelaySystem

_DERIVATIVE = (
    "(pump + input_gain * J + 1j * frequency + (1j * shear - damping) * abs(Z)**2) * Z"
    " + feedback_rate * exp(1j * feedback_phase) * Z(t - delay)"
)


@dataclass(frozen=True, kw_only=True)
class StuartLandau(DelaySystem):
    """``Z' = (λ + ηJ + iω + γ|Z|²) Z + κ exp(iφ) Z(t - τ) + σ (ξ₁ + iξ₂)``, read as ``|Z|²``.

    λ is ``pump``, η ``input_gain``, ω ``frequency`` and κ ``feedback_rate``, all rates in the unit
    of time that τ, the ``delay``, has. γ is ``-damping + i shear``, φ ``feedback_phase`` in
    radians, and σ ``noise``.

    >>> node = td.StuartLandau(pump=-0.02, damping=0.1, feedback_rate=0.1, delay=105, input_gain=1)
    >>> td.DelayReservoir(node, td.Mask([1.0]), node_time=3).run([0]).round(4).tolist()
    [[0.8]]
    """

    pump: Annotated[Number, Tuned(-0.1, 0.1)]
    frequency: Number = 0.0
    damping: Positive
    shear: Number = 0.0
    feedback_rate: Annotated[Size, Tuned(0.01, 0.3)]
    feedback_phase: Angle = 0.0
    delay: Annotated[Delay, Tuned(0.6, 3.2, of="ratio")]
    input_gain: Annotated[Number, Tuned(0.001, 0.3, logarithmic=True, of="peak")]
    noise: Size = 0.0

    @functools.cached_property
    def form(self) -> Model:
        # It starts as feedback in phase would leave it, but never at zero, where it would stay.
        start = math.sqrt(max((self.pump + self.feedback_rate) / self.damping, 1e-4))
        past, noise = {"Z": complex(start)}, {"Z": self.noise}
        return model_of({"Z": _DERIVATIVE}, ["abs(Z)**2"], vars(self), past, noise)
