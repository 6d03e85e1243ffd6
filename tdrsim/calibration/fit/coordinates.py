"""A device's values as coordinates in which a fit moves evenly."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.parameters import Coordinate, Fitted, marked
from tdrsim.dynamics.measured_curve import MeasuredCurve
from tdrsim.dynamics.nodes.ikeda_device import Device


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
    if name.isdecimal():
        return Coordinate(1.0, low=value_of(device, name) - 2, high=value_of(device, name) + 2)
    fitted: Fitted = marked(type(device), Fitted)[name]
    return fitted.coordinate(device, duration, interval)


def unknowns(device: Device) -> list[str]:
    """The values that are declared as fitted, and that this device has."""
    names = [name for name in marked(type(device), Fitted) if getattr(device, name) is not None]
    return sorted(names, key=lambda name: marked(type(device), Fitted)[name].start is not None)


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
