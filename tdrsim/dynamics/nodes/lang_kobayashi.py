"""A semiconductor laser with delayed optical feedback, after Lang and Kobayashi."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated, Literal

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import (
    Angle,
    Delay,
    Frequency,
    Number,
    PerSecond,
    Positive,
    Size,
    Time,
    Tuned,
)
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.equations.written import model_of
from tdrsim.dynamics.system import DelaySystem

_INJECTED = {
    "current": "injection",
    "phase": "injection * exp(1j * input_gain * J)",
    "mach-zehnder": "injection * sin(modulator_bias + input_gain * J)",
}
# A field of zero would stay zero. Of the intensity that doubles the carriers' loss.
_FAINTEST = 1e-4


@dataclass(frozen=True, kw_only=True)
class _Laser(DelaySystem):
    alpha: Number = 0.0
    delay: Annotated[Delay, Tuned(0.6, 3.2, of="ratio")]
    feedback_phase: Angle = 0.0
    input: Literal["current", "phase", "mach-zehnder"] = "current"
    input_gain: Annotated[Number, Tuned(0.003, 2.0, logarithmic=True, of="peak")]
    injection: Size = 0.0
    modulator_bias: Angle = math.pi / 4

    def _model(
        self,
        field: str,
        carriers: str,
        output: str,
        past: tuple[float, float],
        noise: float,
        **more: str,
    ) -> Model:
        if self.input != "current" and not self.injection:
            raise InputError(
                f"input is {self.input!r}, which modulates injected light. Give injection."
            )
        return model_of(
            {
                "E": f"{field} + feedback_rate * exp(1j * feedback_phase) * E(t - delay)",
                "n": carriers,
            },
            [output],
            {name: value for name, value in vars(self).items() if name != "input"},
            {"E": complex(past[0]), "n": past[1]},
            {"E": noise},
            {
                "F": _INJECTED[self.input],
                "drive": "input_gain * J" if self.input == "current" else "0",
                **more,
            },
        )


def _first_mode(pump: float, feedback: float) -> tuple[float, float]:
    """The dimensionless field and inversion that feedback in phase would settle on."""
    inversion = min(-min(feedback, 0.25), pump)
    return math.sqrt(max((pump - inversion) / (1 + 2 * inversion or 1), _FAINTEST)), inversion


@dataclass(frozen=True, kw_only=True)
class LangKobayashi(_Laser):
    """The laser in dimensionless form, with time in photon lifetimes. Its output is ``|E|²``.

        E' = (1 + iα) n E - iΔ E + κ exp(iφ) E(t - τ) + F + σ (ξ₁ + iξ₂)
        T n' = P + ηJ - n - (1 + 2n) |E|²

    P is ``pump``, zero at threshold. T is ``carrier_time``, κ ``feedback_rate``, φ
    ``feedback_phase``, τ ``delay``, Δ ``detuning`` and σ ``noise``. With ``input="current"``, η is
    ``input_gain`` and F is ``injection``. Otherwise η is 0, and F is ``injection`` times
    ``exp(i γJ)`` for "phase" or ``sin(modulator_bias + γJ)`` for "mach-zehnder", with γ the gain.

    >>> laser = td.LangKobayashi(pump=0.5, carrier_time=1, feedback_rate=0, delay=9, input_gain=0.1)
    >>> td.DelayReservoir(laser, td.Mask([1.0]), node_time=50).run([1]).round(4).tolist()  # P + ηJ
    [[0.6]]
    """

    pump: Annotated[Number, Tuned(-0.08, 0.3)]
    carrier_time: Positive
    feedback_rate: Annotated[Size, Tuned(0.01, 0.2)]
    detuning: Number = 0.0
    noise: Size = 0.0

    @functools.cached_property
    def form(self) -> Model:
        return self._model(
            "(n + 1j * (alpha * n - detuning)) * E + F",
            "(pump + drive - n - (1 + 2 * n) * abs(E)**2) / carrier_time",
            "abs(E)**2",
            _first_mode(self.pump, self.feedback_rate),
            self.noise,
        )


@dataclass(frozen=True, kw_only=True)
class PhysicalLangKobayashi(_Laser):
    """The laser in SI units. N and ``|E|²`` are both densities, or both numbers.

        G = g (N - N₀) / (1 + ε |E|²)
        E' = (1 + iα) (G - 1/τ_p) E / 2 - 2πi Δf E + κ exp(iφ) E(t - τ) + κ_inj F + noise
        N' = (j + ηJ) N_th / τ_s - N / τ_s - G |E|²

    g is ``gain_coefficient``, N₀ ``transparency``, ε ``gain_compression``, τ_p ``photon_lifetime``,
    τ_s ``carrier_lifetime``, j ``current`` over its threshold, Δf ``detuning`` in Hz, and κ_inj
    ``injection_rate``. The rest are as in `LangKobayashi`. Noise alone raises ``|E|²`` at the rate
    ``spontaneous_emission · N_th / τ_s``. The output is ``g τ_s |E|² / 2``, which is of order 1.

    >>> laser = td.PhysicalLangKobayashi(
    ...     gain_coefficient=1.2e4, transparency=1.5e8, photon_lifetime=2e-12,
    ...     carrier_lifetime=2e-9, current=1.1, feedback_rate=0, delay=1e-9, input_gain=0.0)
    >>> td.DelayReservoir(laser, td.Mask([1.0]), node_time=1e-9).run([0]).round(3).tolist()
    [[0.23]]
    """

    gain_coefficient: Positive
    transparency: Size
    photon_lifetime: Time
    carrier_lifetime: Time
    gain_compression: Size = 0.0
    current: Annotated[Size, Tuned(0.95, 1.5)]
    feedback_rate: Annotated[PerSecond, Tuned(1e9, 5e10, logarithmic=True)]
    injection_rate: PerSecond = 0.0
    detuning: Frequency = 0.0
    spontaneous_emission: Size = 0.0

    @functools.cached_property
    def form(self) -> Model:
        if self.injection and not self.injection_rate:
            raise InputError("injection is given, but no light gets in. Give injection_rate.")
        photons, carriers = self.photon_lifetime, self.carrier_lifetime
        excess = 1 / (self.gain_coefficient * photons)
        threshold = self.transparency + excess
        pump = threshold * (self.current - 1) / (2 * excess)
        field, inversion = _first_mode(pump, self.feedback_rate * photons)
        return self._model(
            "(1 + 1j * alpha) * (G - 1 / photon_lifetime) / 2 * E - 2j * pi * detuning * E"
            " + injection_rate * F",
            "((current + drive) * threshold - n) / carrier_lifetime - G * abs(E)**2",
            "intensity",
            (
                field * math.sqrt(2 / (self.gain_coefficient * carriers)),
                threshold + 2 * excess * inversion,
            ),
            math.sqrt(self.spontaneous_emission * threshold / (2 * carriers)),
            threshold="transparency + 1 / (gain_coefficient * photon_lifetime)",
            intensity="gain_coefficient * carrier_lifetime / 2 * abs(E)**2",
            G="gain_coefficient * (n - transparency) / (1 + gain_compression * abs(E)**2)",
        )
