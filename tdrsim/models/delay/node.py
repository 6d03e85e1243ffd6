"""The parameters of the delay equation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tdrsim.checks import check_finite, check_not_negative, check_positive
from tdrsim.models.nonlinearities import Nonlinearity, as_nonlinearity


@dataclass(frozen=True)
class DelayNode:
    """``T_r dx/dt = -x - (1/T_h) ∫x dt + β f(x(t - τ) + γ J(t) + φ) + noise``

    T_r is ``response_time``, T_h ``highpass_time`` (None for a DC-coupled loop) and τ ``delay``,
    all in seconds. β is ``feedback_gain``, γ ``input_gain`` and φ ``phase``. The noise is white,
    and ``noise`` is the RMS that it alone gives x with the loop open.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonlinearity", as_nonlinearity(self.nonlinearity))
        check_positive(response_time=self.response_time)
        check_not_negative(delay=self.delay, noise=self.noise)
        check_finite(feedback_gain=self.feedback_gain, input_gain=self.input_gain, phase=self.phase)
        if self.highpass_time is not None:
            check_positive(highpass_time=self.highpass_time)

    @property
    def function(self) -> Nonlinearity:
        return as_nonlinearity(self.nonlinearity)
