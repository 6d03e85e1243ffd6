"""The parameters of the delay equation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tdrsim.core.checks import check_finite, check_not_negative, check_positive
from tdrsim.core.errors import InputError
from tdrsim.dynamics.nonlinearities import Nonlinearity, Saturated, as_nonlinearity


@dataclass(frozen=True)
class DelayNode:
    """``T_r dx/dt = -x - (1/T_h) ∫x dt + β f(x(t - τ) + γ J(t) + φ) + noise``

    T_r is ``response_time``, T_h ``highpass_time`` (None for a DC-coupled loop) and τ ``delay``,
    all in seconds. β is ``feedback_gain``, γ ``input_gain`` and φ ``phase``. The noise is white,
    and ``noise`` is the RMS that it alone gives x with the loop open.

    A real loop may also filter J, by ``drive_response_time`` and ``drive_highpass_time``, and
    limit ``x(t - τ) + γJ`` softly to ±``saturation`` before φ is added.
    """

    nonlinearity: Nonlinearity | Callable[[Any], Any]
    _: KW_ONLY
    response_time: float
    delay: float
    feedback_gain: float
    input_gain: float
    phase: float = 0.0
    highpass_time: float | None = None
    noise: float = 0.0
    drive_response_time: float | None = None
    drive_highpass_time: float | None = None
    saturation: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonlinearity", as_nonlinearity(self.nonlinearity))
        check_positive(response_time=self.response_time)
        check_not_negative(delay=self.delay, noise=self.noise)
        check_finite(feedback_gain=self.feedback_gain, input_gain=self.input_gain, phase=self.phase)
        for name in ("highpass_time", "drive_response_time", "drive_highpass_time", "saturation"):
            if getattr(self, name) is not None:
                check_positive(**{name: getattr(self, name)})
        lowpass, highpass = self.drive_response_time, self.drive_highpass_time
        if lowpass and highpass and highpass < 1.01 * lowpass:
            raise InputError("drive_highpass_time must be longer than drive_response_time.")

    @property
    def function(self) -> Nonlinearity:
        """What is applied to ``x(t - τ) + γJ + drive_phase``."""
        function = as_nonlinearity(self.nonlinearity)
        return Saturated(function, self.saturation, self.phase) if self.saturation else function

    @property
    def drive_phase(self) -> float:
        return 0.0 if self.saturation else self.phase
