"""The `[node]`, `[device]`, `[drive]` and `[sampling]` tables."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tdrsim.core.parameters import Count, NoiseVolts, Number, Parameter, Rate, Volts
from tdrsim.dynamics.device import BaseDevice
from tdrsim.dynamics.nodes.registry import DEVICES, NODES, USUAL_KIND
from tdrsim.dynamics.solvers.base import MIN_TOLERANCE
from tdrsim.experiment.nonlinearity_settings import DeclaredSettings, settings_of
from tdrsim.io.settings import Settings, Word
from tdrsim.reservoirs.delay import USUAL_TOLERANCE
from tdrsim.signals.digitiser import MAX_BITS, SamplingChain, usual_rate


class SystemSettings(DeclaredSettings):
    # Left unsaid, so that the usual kind's tables compare equal with those that had no kind.
    kind: Annotated[
        str | None, AfterValidator(lambda kind: None if kind == USUAL_KIND else kind)
    ] = None


class NodeSettings(SystemSettings):
    tolerance: Annotated[float, Parameter(min=MIN_TOLERANCE)] = USUAL_TOLERANCE


def node_kinds() -> dict[str, type[NodeSettings]]:
    return {name: settings_of(kind, NodeSettings) for name, kind in NODES.items()}


def device_kinds() -> dict[str, type[SystemSettings]]:
    return {name: settings_of(kind, SystemSettings) for name, kind in DEVICES.items()}


class DriveSettings(Settings):
    scale: Volts
    bias: Volts = 0.0
    sample_rate: Rate | None = None


class SamplingSettings(Settings):
    sample_rate: Rate | None = None
    clock_error: Number = 0.0
    noise: NoiseVolts = 0.0
    bits: Annotated[Count, Field(le=MAX_BITS)] | Annotated[Literal["exact"], Word] = 8
    range: tuple[Volts, Volts] | None = None
    max_rate: Rate | None = None
    drive_bits: Annotated[Count, Field(ge=2, le=MAX_BITS)] | None = None

    def build(self, node_time: float, device: BaseDevice) -> SamplingChain:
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
