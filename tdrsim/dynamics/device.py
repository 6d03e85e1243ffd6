"""A delay node in lab units, and what an oscilloscope sees of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns, check_finite, check_not_negative
from tdrsim.core.errors import InputError, suggest
from tdrsim.core.rows import blocks
from tdrsim.dynamics.filters import DriveFilter
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.dynamics.nonlinearities import Nonlinearity
from tdrsim.dynamics.solvers.exponential.integration import DelayState
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.signals.pattern import Pattern

Tap = Literal["state", "detector", "modulator"]

_SAMPLES_AT_ONCE = 1 << 20
_OUTWARD = np.append(0, np.geomspace(1e-9, 1e6, 4000))


@dataclass(frozen=True)
class Device:
    """The keys of a device file, in seconds, volts and radians. `docs/device.md` explains each.

    Under a drive of ``scale`` volts per unit of J and a ``bias``, it is the node with
    ``γ = π scale / (2 v_pi_drive)`` and ``φ = phase_at_zero_bias + π bias / (2 v_pi_bias)``.
    """

    nonlinearity: Nonlinearity | Callable[[Any], Any]
    _: KW_ONLY
    response_time: float
    delay: float
    feedback_gain: float
    v_pi_drive: float
    v_pi_bias: float | None = None
    phase_at_zero_bias: float = 0.0
    fixed_bias: float = 0.0
    highpass_time: float | None = None
    output_scale: float = 1.0
    output_offset: float = 0.0
    detector_noise: float = 0.0
    loop_noise: float = 0.0
    latency: float = 0.0
    tap: Tap = "state"
    drive_response_time: float | None = None
    drive_highpass_time: float | None = None
    saturation: float | None = None

    def __post_init__(self) -> None:
        scales = {"v_pi_drive": self.v_pi_drive, "output_scale": self.output_scale}
        if self.v_pi_bias is not None:
            scales["v_pi_bias"] = self.v_pi_bias
        check_finite(**scales, output_offset=self.output_offset)
        for name, value in scales.items():
            if value == 0:
                raise InputError(f"{name} is 0. Give it in volts.")
        check_not_negative(detector_noise=self.detector_noise, latency=self.latency)
        if self.tap not in get_args(Tap):
            raise InputError(f"tap is {self.tap!r}. {suggest(self.tap, get_args(Tap))}")
        self.node(scale=1.0, bias=self.fixed_bias)

    def node(self, *, scale: float, bias: float = 0.0) -> DelayNode:
        if self.v_pi_bias is None and not math.isclose(bias, self.fixed_bias):
            raise InputError(
                f"The bias is {bias:g} V, but the device has no v_pi_bias, and is known only at "
                f"{self.fixed_bias:g} V. Make that the drive.bias, or calibrate it with a supply."
            )
        turn = math.pi * bias / (2 * self.v_pi_bias) if self.v_pi_bias else 0.0
        return DelayNode(
            self.nonlinearity,
            response_time=self.response_time,
            highpass_time=self.highpass_time,
            delay=self.delay,
            feedback_gain=self.feedback_gain,
            input_gain=math.pi * scale / (2 * self.v_pi_drive),
            phase=self.phase_at_zero_bias + turn,
            noise=self.loop_noise,
            drive_response_time=self.drive_response_time,
            drive_highpass_time=self.drive_highpass_time,
            saturation=self.saturation,
        )

    def signal(
        self, reservoir: DelayReservoir, inputs: ArrayLike, *, interval: float, lead: float = 0.0
    ) -> Iterator[Floats]:
        """Volts at the scope, before noise, in blocks. ``reservoir`` holds this device's `node`.

        Samples are ``interval`` seconds apart. They begin ``lead`` seconds before the drive does,
        with the device at rest, and end when the response to the last input has arrived.
        """
        inputs = as_columns("The input", inputs, reservoir.mask.channels)
        step_time = reservoir.features * reservoir.node_time
        state = resting_state(reservoir)
        rest, arrival = state.past.x, lead + self.latency
        lag, drive = self._lag, _FilteredDrive(reservoir, inputs)

        def times(start: float, stop: float) -> Floats:
            """Of the samples between two times, which like them count from the arrival."""
            stop = min(stop, len(inputs) * step_time)
            first, last = (max(math.ceil((time + arrival) / interval), 0) for time in (start, stop))
            return np.arange(first, last) * interval - arrival

        waiting = times(-arrival, lag)
        yield self._seen(reservoir.node, drive, waiting, np.full(len(waiting), rest))
        at_once = max(int(_SAMPLES_AT_ONCE / max(step_time / interval, reservoir.features)), 1)
        for block in blocks(0, len(inputs), at_once, "Simulating"):
            when = times(block.start * step_time + lag, block.stop * step_time + lag)
            within = np.clip(
                when - lag - block.start * step_time, 0, (block.stop - block.start) * step_time
            )
            x, state = reservoir.trace(inputs[block], within, state)
            yield self._seen(reservoir.node, drive, when, x)

    def volts_at(self, reservoir: DelayReservoir, inputs: Floats, times: Floats) -> Floats:
        """As `signal`, at ascending ``times`` that count from the response's arrival."""
        end = len(inputs) * reservoir.features * reservoir.node_time
        within = np.clip(times - self._lag, 0, end)
        x, _ = reservoir.trace(inputs, within, resting_state(reservoir))
        return self._seen(reservoir.node, _FilteredDrive(reservoir, inputs), times, x)

    @property
    def _lag(self) -> float:
        """The other taps show x one delay later."""
        return 0.0 if self.tap == "state" else self.delay

    def _seen(self, node: DelayNode, drive: "_FilteredDrive", times: Floats, x: Floats) -> Floats:
        if self.tap != "state":
            x = x + node.input_gain * drive.at(times)
        if self.tap == "detector":
            x = node.feedback_gain * node.function(x + node.drive_phase)
        return self.output_scale * x + self.output_offset


def resting_state(reservoir: DelayReservoir) -> DelayState:
    return reservoir.constant_past(*resting_point(reservoir.node))


def resting_slope(device: Device, bias: float) -> float:
    """The idle loop's gain, β f'. Beyond ±1, the loop does not stay at rest."""
    node = device.node(scale=1.0, bias=bias if device.v_pi_bias else device.fixed_bias)
    below, above = node.function(
        resting_point(node)[0] + node.drive_phase + np.array([-1e-4, 1e-4])
    )
    return node.feedback_gain * float(above - below) / 2e-4


def resting_point(node: DelayNode) -> tuple[float, float]:
    """x and its integral's term with no drive. Of several, what x relaxes to from zero."""

    def force(x: Floats) -> Floats:
        return node.feedback_gain * node.function(x + node.drive_phase)

    push = float(force(np.zeros(1))[0])
    if math.isfinite(push) and (node.highpass_time or push == 0):
        return 0.0, push
    places = math.copysign(1, push) * _OUTWARD
    for _ in range(6):
        forces = force(places)
        onward = (forces - places) * push > 0
        stop = int(onward.argmin())
        if onward.all() or not math.isfinite(forces[stop]):
            raise InputError(
                f"The device has no steady state when idle. {node.function.blow_up_remedy()}"
            )
        places = np.linspace(places[max(stop - 1, 0)], places[stop], 200)
    return float(places[-1]), 0.0


class _FilteredDrive:
    """J after the drive's filters, at times that never go back."""

    def __init__(self, reservoir: DelayReservoir, inputs: Floats) -> None:
        node = reservoir.node
        self._pattern, self._slot = Pattern(reservoir.mask, inputs), reservoir.node_time
        self._filter = DriveFilter(node.drive_response_time, node.drive_highpass_time)
        self._state, self._done = np.zeros(len(self._filter.times)), 0

    def at(self, times: Floats) -> Floats:
        if not len(times):
            return times
        # A sample that rounding has put just before an edge belongs after it.
        slots = np.maximum(np.floor(times / self._slot + 1e-9), -1).astype(np.int64)
        first = min(self._done, slots[0])
        levels = self._pattern.levels(first, slots[-1] + 1)
        amplitudes = self._filter.amplitudes(levels, self._slot, self._state.copy())
        # The next call may begin in the last of these slots.
        self._filter.amplitudes(levels[:-1], self._slot, self._state)
        self._done = slots[-1]
        elapsed = np.maximum(times - slots * self._slot, 0)
        decayed = amplitudes[:, slots - first] * np.exp(
            -elapsed / self._filter.times[:, np.newaxis]
        )
        values: Floats = self._filter.steady * levels[slots - first] + decayed.sum(axis=0)
        return values
