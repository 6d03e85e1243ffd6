"""How a loss of a delay node's states changes with the drive in each slot.

The integrator gives the run. The loop's equation, linearised about it, is then taken backwards
on a few cells a slot. That is approximate, but only has to point downhill.
"""

import math

import numpy as np
from scipy.signal import lfilter

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel
from tdrsim.dynamics.device import Tap
from tdrsim.dynamics.solvers.exponential.integration import DelayState
from tdrsim.reservoirs.delay import DelayReservoir

_MIN_CELLS, _MAX_CELLS = 2, 6
_NUDGE = 1e-5


def drive_gradient(
    reservoir: DelayReservoir, inputs: Floats, start: DelayState, tap: Tap, pull: Floats
) -> Floats:
    """The loss's derivative by J, from ``pull``, that by the states. Both are (steps, nodes)."""
    node = reservoir.node
    cells = min(
        max(math.ceil(1.5 * reservoir.node_time / node.response_time), _MIN_CELLS), _MAX_CELLS
    )
    width = reservoir.node_time / cells
    filters = _drive_filters(reservoir, width)
    drive = reservoir.mask.apply(inputs).ravel().repeat(cells)
    for numerator, denominator in filters:
        drive = lfilter(numerator, denominator, drive)
    sent = np.maximum((np.arange(len(drive)) + 0.5) * width - node.delay, 0)
    argument = reservoir.trace(inputs, sent, start)[0] + node.input_gain * drive + node.drive_phase
    slopes = (
        node.feedback_gain * (node.function(argument + _NUDGE) - node.function(argument)) / _NUDGE
    )

    opens, closes = cells * np.array(reservoir.window)
    opens = min(opens, closes - 0.01) if closes > 0.01 else 0.0
    edges = np.clip(np.arange(cells + 1), opens, max(closes, 0.01))
    seen = np.outer(pull, np.diff(edges) / np.ptp(edges)).ravel()
    highpass = width / node.highpass_time if node.highpass_time else 0.0
    taps = np.array([tap == "state", tap == "detector", tap == "modulator"], np.float64)
    gradient = _backwards(
        slopes, seen, taps, width / node.response_time, highpass, max(node.delay / width, 1.0)
    )
    for numerator, denominator in filters:
        gradient = lfilter(numerator, denominator, gradient[::-1])[::-1]
    by_slot: Floats = node.input_gain * gradient.reshape(-1, cells).sum(axis=1)
    return by_slot.reshape(pull.shape)


def _drive_filters(reservoir: DelayReservoir, width: float) -> list[tuple[Floats, Floats]]:
    """Each gives a cell's mean from the cells' levels."""
    node, filters = reservoir.node, []
    for time, passes_low in ((node.drive_response_time, True), (node.drive_highpass_time, False)):
        if time:
            kept = math.exp(-width / time)
            mean_kept = (1 - kept) * time / width
            high, poles = mean_kept * np.array([1.0, -1.0]), np.array([1.0, -kept])
            filters.append((poles - high if passes_low else high, poles))
    return filters


@kernel
def _backwards(
    slopes: Floats, seen: Floats, taps: Floats, rate: float, highpass: float, delay: float
) -> Floats:
    """The derivative by f's argument in each cell. ``rate`` is a cell in response times."""
    kept = math.exp(-rate)
    mean_kept = (1 - kept) / rate
    whole = int(delay)
    part = delay - whole
    by_argument, by_mean = np.empty(len(seen)), taps[0] * seen
    by_x = by_integral = 0.0
    for cell in range(len(seen) - 1, -1, -1):
        mean = by_mean[cell] + highpass * by_integral
        by_force = (1 - kept) * by_x + (1 - mean_kept) * mean
        by_x = kept * by_x + mean_kept * mean
        by_integral -= by_force
        value = slopes[cell] * (by_force + taps[1] * seen[cell]) + taps[2] * seen[cell]
        by_argument[cell] = value
        if cell > whole:
            by_mean[cell - whole] += (1 - part) * value
            by_mean[cell - whole - 1] += part * value
    return by_argument
