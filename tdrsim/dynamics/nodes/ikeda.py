"""The Ikeda kind: a filter, and a nonlinearity that sees only the past. As a node, and a device."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Annotated, Any, Literal, Self

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.parameters import (
    Angle,
    Coordinate,
    Delay,
    Fitted,
    Number,
    Parameter,
    Size,
    Time,
    Tuned,
    Volts,
)
from tdrsim.dynamics.device import BaseDevice, Detector, DrivenSystem
from tdrsim.dynamics.filters import DriveFilter, FilteredDrive
from tdrsim.dynamics.nonlinearities import Nonlinearity, Saturated, as_nonlinearity
from tdrsim.dynamics.system import DelaySystem, TimeScales
from tdrsim.signals.pattern import Pattern

Tap = Literal["state", "detector", "modulator"]

_OUTWARD = np.append(0, np.geomspace(1e-9, 1e6, 4000))


def fastest_filter(response_time: float, interval: float) -> float:
    """A faster one on the drive looks like a mere delay in the samples, and is slow to simulate."""
    return max(response_time / 12, interval / 3)


def _lowpass(device: "Device", _: float, interval: float) -> Coordinate:
    unit = device.response_time
    return Coordinate(unit, low=max(0.2, interval / 10 / unit), high=5.0)


def _drive_lowpass(device: "Device", _: float, interval: float) -> Coordinate:
    unit = device.response_time
    return Coordinate(unit, low=fastest_filter(unit, interval) / unit, high=30.0)


def _highpass(device: "Device", duration: float, _: float) -> Coordinate:
    shortest = 2 * max(device.response_time, device.drive_response_time or 0.0)
    return Coordinate(duration, -1, 1e-7, duration / shortest)


def _delay(device: "Device", *_: float) -> Coordinate:
    unit = device.response_time
    return Coordinate(unit, low=0.0, high=2 * device.delay / unit + 10)


def _phase(device: "Device", *_: float) -> Coordinate:
    return Coordinate(1.0, low=device.phase_at_zero_bias - 2, high=device.phase_at_zero_bias + 2)


@dataclass(frozen=True)
class _Loop:
    """What a node and a device share."""

    nonlinearity: Nonlinearity | Callable[[Any], Any]
    _: KW_ONLY
    response_time: Annotated[Time, Fitted(_lowpass)]
    highpass_time: Annotated[Time | None, Fitted(_highpass)] = None
    delay: Annotated[Delay, Tuned(0.6, 3.2, of="ratio"), Fitted(_delay)]
    feedback_gain: Annotated[Number, Tuned(0.2, 1.0), Fitted(lambda *_: Coordinate(1, 1, 1e-3, 5))]
    drive_response_time: Annotated[
        Time | None,
        Fitted(
            _drive_lowpass, lambda own, _, gap: 2 * fastest_filter(1.8 * own.response_time, gap)
        ),
    ] = None
    drive_highpass_time: Annotated[
        Time | None, Fitted(_highpass, start=lambda _, duration, __: 100 * duration)
    ] = None
    saturation: Annotated[
        Annotated[Angle, Parameter(above=0)] | None,
        Fitted(lambda *_: Coordinate(1.0, -2, 1e-6, 100.0), start=lambda *_: 5.0),
    ] = None


@dataclass(frozen=True, kw_only=True)
class DelayNode(_Loop, DelaySystem):
    """``T_r dx/dt = -x - (1/T_h) ∫x dt + β f(x(t - τ) + γ J(t) + φ) + noise``

    T_r is ``response_time``, T_h ``highpass_time`` (None for a DC-coupled loop) and τ ``delay``,
    all in seconds. β is ``feedback_gain``, γ ``input_gain`` and φ ``phase``. The noise is white,
    and ``noise`` is the RMS that it alone gives x with the loop open.

    A real loop may also filter J, by ``drive_response_time`` and ``drive_highpass_time``, and
    limit ``x(t - τ) + γJ`` softly to ±``saturation`` before φ is added.

    >>> times = {"response_time": 40e-9, "delay": 1e-6}
    >>> node = td.DelayNode(td.MachZehnder(), **times, feedback_gain=0.8, input_gain=0.4)
    >>> node.time_scales.delay
    1e-06
    """

    input_gain: Annotated[Number, Tuned(0.01, 2.0, logarithmic=True, of="peak")]
    phase: Annotated[Angle, Tuned(-math.pi * 3 / 4, math.pi / 4)] = 0.0
    noise: Size = 0.0

    variables = "x", "integral"
    outputs = ("x",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonlinearity", as_nonlinearity(self.nonlinearity))
        super().__post_init__()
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

    def force(self, driven: Floats) -> Floats:
        """``β f`` of ``x(t - τ) + γJ``."""
        return self.feedback_gain * self.function(driven + self.drive_phase)

    def drive_filter(self, unit: float = 1.0) -> DriveFilter:
        times = self.drive_response_time, self.drive_highpass_time
        return DriveFilter(*(time and time / unit for time in times))

    @property
    def time_scales(self) -> TimeScales:
        response, highpass = self.response_time, self.highpass_time
        # A high-pass that is faster than the low-pass makes the filter ring.
        ringing = math.sqrt(response * (highpass or math.inf))
        return TimeScales(
            (self.delay,),
            response,
            fastest=min(response, ringing, *self.drive_filter().times),
            slowest=max(highpass or 0.0, self.drive_highpass_time or 0.0),
            round_trip_gain=abs(self.feedback_gain),
        )

    @property
    def noise_size(self) -> float:
        return self.noise

    def without_noise(self) -> Self:
        return replace(self, noise=0.0)

    def rest(self) -> tuple[float, float]:
        """x and ``(1/T_h) ∫x dt``. Of several rests, the one that x relaxes to from zero."""
        push = float(self.force(np.zeros(1))[0])
        if math.isfinite(push) and (self.highpass_time or push == 0):
            return 0.0, push
        places = math.copysign(1, push) * _OUTWARD
        # Each pass narrows it 200 times, in far less time than importing a root finder takes.
        for _ in range(6):
            forces = self.force(places)
            onward = (forces - places) * push > 0
            stop = int(onward.argmin())
            if onward.all() or not math.isfinite(forces[stop]):
                raise InputError(
                    f"The device has no steady state when idle. {self.function.blow_up_remedy()}"
                )
            places = np.linspace(places[max(stop - 1, 0)], places[stop], 200)
        return float(places[-1]), 0.0

    def resting_output(self) -> float:
        return self.rest()[0]

    def resting_slope(self) -> float:
        """The idle loop's gain, β f'. Beyond ±1, the loop does not stay at rest."""
        below, above = self.force(self.resting_output() + np.array([-1e-4, 1e-4]))
        return float(above - below) / 2e-4


@dataclass(frozen=True, kw_only=True)
class Device(BaseDevice, _Loop):
    """The keys of a device file, in seconds, volts and radians. `docs/device.md` explains each.

    Under a drive of ``scale`` volts per unit of J and a ``bias``, it is the node with
    ``γ = π scale / (2 v_pi_drive)`` and ``φ = phase_at_zero_bias + π bias / (2 v_pi_bias)``.

    >>> times = {"response_time": 40e-9, "delay": 1e-6}
    >>> device = td.Device(td.MachZehnder(), **times, feedback_gain=0.8, v_pi_drive=2.0)
    >>> round(device.node(scale=1.0).input_gain, 3)  # π/4
    0.785
    """

    v_pi_drive: Annotated[Volts, Fitted(lambda own, *_: Coordinate(own.v_pi_drive, -1, 0.02, 50))]
    v_pi_bias: Annotated[
        Volts | None, Fitted(lambda own, *_: Coordinate(own.v_pi_bias, -1, -10, 10))
    ] = None
    phase_at_zero_bias: Annotated[Angle, Fitted(_phase)] = 0.0
    fixed_bias: Volts = 0.0
    loop_noise: Size = 0.0
    tap: Tap = "state"

    def __post_init__(self) -> None:
        for name in ("v_pi_drive", "v_pi_bias"):
            if getattr(self, name) == 0:
                raise InputError(f"{name} is 0. Give it in volts.")
        super().__post_init__()

    def node(self, *, scale: float, bias: float = 0.0) -> DelayNode:
        if self.v_pi_bias is None and not math.isclose(bias, self.fixed_bias):
            raise InputError(
                f"The bias is {bias:g} V, but the device has no v_pi_bias, and is known only at "
                f"{self.fixed_bias:g} V. Make that the drive.bias, or calibrate it with a supply."
            )
        turn = math.pi * bias / (2 * self.v_pi_bias) if self.v_pi_bias else 0.0
        return DelayNode(
            **{field.name: getattr(self, field.name) for field in fields(_Loop)},
            input_gain=math.pi * scale / (2 * self.v_pi_drive),
            phase=self.phase_at_zero_bias + turn,
            noise=self.loop_noise,
        )

    def node_at(self, bias: float) -> DelayNode:
        return self.node(scale=1.0, bias=bias if self.v_pi_bias else self.fixed_bias)

    def held_at(self, bias: float, drift: float) -> Self:
        return replace(self, phase_at_zero_bias=self.node_at(bias).phase + drift, fixed_bias=0.0)

    def about(self, volts: float) -> Self:
        shift = 0.0 if self.drive_highpass_time else self.node_at(0.0).input_gain * volts
        seen = self.output_scale * shift if self.tap == "modulator" else 0.0
        return replace(
            self,
            phase_at_zero_bias=self.phase_at_zero_bias + shift,
            output_offset=self.output_offset + seen,
        )

    @property
    def full_drive(self) -> float:
        return 2 * abs(self.v_pi_drive)

    @property
    def full_bias(self) -> float | None:
        return self.v_pi_bias and 2 * abs(self.v_pi_bias)

    @property
    def shown(self) -> str:
        return self.tap

    @property
    def jumps(self) -> bool:
        """Whether the scope sees the drive's edges unfiltered."""
        return self.tap != "state" and not self.drive_response_time

    def with_loop_noise(self, size: float) -> Self:
        return replace(self, loop_noise=size)

    @property
    def _lag(self) -> float:
        """The other taps show x one delay later."""
        return 0.0 if self.tap == "state" else self.delay

    def _detector(self, reservoir: DrivenSystem, inputs: Floats) -> Detector:
        if self.tap == "state":
            return super()._detector(reservoir, inputs)
        node, slot = reservoir.solver.system, reservoir.solver.node_time
        drive = FilteredDrive(node.drive_filter(), Pattern(reservoir.mask, inputs), slot)

        def detect(times: Floats, x: Floats) -> Floats:
            driven: Floats = x + node.input_gain * drive.at(times)
            return node.force(driven) if self.tap == "detector" else driven

        return detect
