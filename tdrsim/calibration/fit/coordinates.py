"""A device's values as coordinates in which a fit moves evenly."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.dynamics.device import Device
from tdrsim.dynamics.measured_curve import MeasuredCurve


def fastest_filter(response_time: float, interval: float) -> float:
    """A faster one on the drive looks like a mere delay in the samples, and is slow to simulate."""
    return max(response_time / 12, interval / 3)


@dataclass(frozen=True)
class Coordinate:
    """``(value / unit) ** power``. With a negative power, a value can go to infinity: be absent."""

    unit: float
    power: float = 1.0
    least: float = -np.inf
    most: float = np.inf

    def of(self, value: float) -> float:
        return float((value / self.unit) ** self.power)

    def value(self, place: float) -> float:
        return float(self.unit * place ** (1 / self.power))


class Knots(MeasuredCurve):
    """A spline through evenly spaced ``heights``, which a fit moves."""

    arguments: Floats
    heights: Floats

    def __init__(self, arguments: Floats, heights: Floats) -> None:
        super().__init__(arguments, heights, smooth=False, hold_ends=True)
        object.__setattr__(self, "arguments", arguments)
        object.__setattr__(self, "heights", heights)


def coordinate(name: str, device: Device, duration: float, interval: float) -> Coordinate:
    """``duration`` is that of the longest shot, and ``interval`` that of its samples."""
    response = device.response_time
    match name:
        case "response_time":
            return Coordinate(response, least=max(0.2, interval / 10 / response), most=5.0)
        case "delay":
            return Coordinate(response, least=0.0, most=2 * device.delay / response + 10)
        case "highpass_time" | "drive_highpass_time":
            shortest = 2 * max(response, device.drive_response_time or 0.0)
            return Coordinate(duration, -1, 1e-7, duration / shortest)
        case "drive_response_time":
            return Coordinate(
                response, least=fastest_filter(response, interval) / response, most=30.0
            )
        case "saturation":
            return Coordinate(1.0, -2, 1e-6, 100.0)
        case "feedback_gain":
            return Coordinate(1.0, least=1e-3, most=5.0)
        case "v_pi_drive":
            return Coordinate(device.v_pi_drive, -1, 0.02, 50.0)
        case "v_pi_bias":
            return Coordinate(device.v_pi_bias or 1.0, -1, -10.0, 10.0)
    return Coordinate(1.0, least=value_of(device, name) - 2, most=value_of(device, name) + 2)


def value_of(device: Device, name: str) -> float:
    """A knot is named by its number."""
    if isinstance(curve := device.nonlinearity, Knots) and name.isdecimal():
        return float(curve.heights[int(name)])
    return float(getattr(device, name))


def with_values(device: Device, values: Mapping[str, float]) -> Device:
    changes: dict[str, Any] = {name: values[name] for name in values if not name.isdecimal()}
    if isinstance(curve := device.nonlinearity, Knots) and len(changes) < len(values):
        heights = [values.get(str(at), height) for at, height in enumerate(curve.heights)]
        changes["nonlinearity"] = Knots(curve.arguments, np.array(heights))
    return replace(device, **changes)
