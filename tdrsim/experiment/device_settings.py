"""The `[device]` and `[sampling]` tables, which a device file holds."""

import math
from typing import Annotated, Literal

from pydantic import Field

from tdrsim.core.parameters import Angle, Count, Delay, Number, Rate, Size, Time, Volts
from tdrsim.dynamics.device import Device, Tap
from tdrsim.experiment.files import NamedArrays
from tdrsim.experiment.node_settings import Function, NonlinearitySettings, with_each_nonlinearity
from tdrsim.io.settings import Settings, Word
from tdrsim.signals.digitiser import MAX_BITS, SamplingChain, usual_rate

Noise = Annotated[Volts, Field(ge=0)]


class DeviceSettings(NonlinearitySettings):
    response_time: Time
    highpass_time: Time | None = None
    delay: Delay
    feedback_gain: Number
    v_pi_drive: Volts
    v_pi_bias: Volts | None = None
    phase_at_zero_bias: Angle = 0.0
    fixed_bias: Volts = 0.0
    output_scale: Volts = 1.0
    output_offset: Volts = 0.0
    detector_noise: Noise = 0.0
    loop_noise: Size = 0.0
    latency: Delay = 0.0
    tap: Annotated[Tap, Word] = "state"
    drive_response_time: Time | None = None
    drive_highpass_time: Time | None = None
    saturation: Annotated[Angle, Field(gt=0)] | None = None

    def build(self, arrays: NamedArrays, function: Function | None) -> Device:
        own = self.model_dump(include=DeviceSettings.model_fields.keys() - {"nonlinearity"})
        return Device(self.build_function(arrays, function), **own)


DEVICES: dict[str, type[DeviceSettings]] = with_each_nonlinearity(DeviceSettings)


class SamplingSettings(Settings):
    sample_rate: Rate | None = None
    clock_error: Number = 0.0
    noise: Noise = 0.0
    bits: Annotated[Count, Field(le=MAX_BITS)] | Annotated[Literal["exact"], Word] = 8
    range: tuple[Volts, Volts] | None = None
    max_rate: Rate | None = None
    drive_bits: Annotated[Count, Field(ge=2, le=MAX_BITS)] | None = None

    def build(self, node_time: float, device: Device) -> SamplingChain:
        """The chain's noise is the scope's own and the detector's together."""
        return SamplingChain(
            self.sample_rate or min(usual_rate(node_time), self.max_rate or math.inf),
            self.clock_error,
            math.hypot(self.noise, device.detector_noise),
            None if self.bits == "exact" else self.bits,
            self.range,
        )


SIMULATED_SAMPLING = tuple(
    f"sampling.{key}" for key in SamplingSettings.model_fields if key != "sample_rate"
)
"""The keys that only a simulated scope reads. A bench asks its own scope for the sample rate."""
