"""How a loss of a delay node's states changes with the drive in each slot.

The integrator gives the run. The loop's equation, linearised about it, is then taken backwards
on a few cells a slot. That is approximate, but only has to point downhill.
"""

import math
from collections.abc import Callable

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.dynamics.solvers.exponential.mesh import Geometry

_MIN_CELLS, _MAX_CELLS = 2, 6
_NUDGE = 1e-5


def drive_gradient(
    node: DelayNode,
    geometry: Geometry,
    levels: Floats,
    x_at: Callable[[Floats], Floats],
    by_states: Floats,
    tap: str,
) -> Floats:
    """``levels`` is J in each slot, and ``x_at`` gives the run at times that count slots."""
    cells = min(max(math.ceil(1.5 * geometry.slot), _MIN_CELLS), _MAX_CELLS)
    width, filters = geometry.slot / cells, geometry.drive_filter
    delay = node.delay / node.response_time / width
    drive = filters.means(levels.repeat(cells), width)
    sent = np.maximum(np.arange(len(drive)) + 0.5 - delay, 0) / cells
    driven = x_at(sent) + node.input_gain * drive
    slopes = (node.force(driven + _NUDGE) - node.force(driven)) / _NUDGE

    opens, closes = cells * np.array(geometry.window)
    opens = min(opens, closes - 0.01) if closes > 0.01 else 0.0
    edges = np.clip(np.arange(cells + 1), opens, max(closes, 0.01))
    seen = np.outer(by_states, np.diff(edges) / np.ptp(edges)).ravel()
    taps = np.array([tap == "state", tap == "detector", tap == "modulator"], np.float64)
    gradient = _backwards(slopes, seen, taps, width, width * geometry.highpass, max(delay, 1.0))
    # A filter's transpose is the filter, run backwards in time.
    gradient = filters.means(gradient[::-1].copy(), width)[::-1]
    by_slot: Floats = node.input_gain * gradient.reshape(-1, cells).sum(axis=1)
    return by_slot.reshape(by_states.shape)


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
