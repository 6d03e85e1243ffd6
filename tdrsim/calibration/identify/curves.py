"""A nonlinearity of any shape: a spline over the arguments that the shots reach."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tdrsim.calibration.fit.coordinates import Knots
from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.core.checks import Floats

_KNOTS_PER_SHOT, _MAX_KNOTS = 14, 40
# With f free, these only choose its units and its origin.
_CONVENTIONS = ("feedback_gain", "v_pi_drive", "phase_at_zero_bias")


def arguments_of(fit: Fit) -> list[Floats]:
    """What goes into f, at each view's samples."""
    device, found = fit.device, []
    bare = replace(device, tap="modulator", output_scale=1.0, output_offset=0.0)
    for view in fit.views:
        driven, limit = view.predicted(bare, fit.clock), device.saturation
        driven = limit * np.tanh(driven / limit) if limit else driven
        found.append(driven + device.node_at(view.shot.bias).phase)
    return found


def with_knots(fit: Fit) -> Fit:
    """The same f, on knots that cover what the views now reach. It goes on straight beyond."""
    reached = arguments_of(fit)
    low, high = min(one.min() for one in reached), max(one.max() for one in reached)
    count = min(math.ceil(_KNOTS_PER_SHOT * (high - low) / np.ptp(reached[0])), _MAX_KNOTS)
    arguments = np.linspace(low, high, count)
    function = fit.device.nonlinearity
    heights = function(arguments)
    if isinstance(function, Knots):
        known, known_heights = function.arguments, function.heights
        for end, inner in ((0, 2), (-1, -3)):
            slope = (known_heights[end] - known_heights[inner]) / (known[end] - known[inner])
            beyond = (arguments - known[end]) * (known[end] - known[inner]) > 0
            heights[beyond] += 0.5 * slope * (arguments[beyond] - known[end])
    return fit.changed(nonlinearity=Knots(arguments, heights))


def curve_unknowns(fit: Fit, names: Sequence[str]) -> list[str]:
    """One knot stays, since a constant added to f only moves the offset and the phase."""
    curve = fit.device.nonlinearity
    assert isinstance(curve, Knots)
    count = len(curve.heights)
    knots = [str(at) for at in range(count) if at != count // 2]
    return [*(name for name in names if name not in _CONVENTIONS), *knots]
