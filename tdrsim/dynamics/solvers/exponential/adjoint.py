"""How a loss of a network's states changes with the drive in each slot.

The integrator gives the run. The equations, linearised about it, are then taken backwards on a few
cells a slot. That is approximate, but only has to point downhill.
"""

import math
from collections.abc import Callable

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.compiling import kernel
from tdrsim.dynamics.network import INPUT, Network
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.exponential.weights import slot_rows

_MIN_CELLS, _MAX_CELLS = 2, 6
_NUDGE = 1e-5
_ONE_CELL = Mesh((0.0, 1.0), 1)


def drive_gradient(
    network: Network,
    geometry: Geometry,
    levels: Floats,
    output_at: Callable[[int, Floats], Floats],
    by_states: Floats,
) -> Floats:
    """``levels`` is J, (steps, nodes). ``output_at`` samples a stage, at times in slots."""
    rate = max(geometry.filters[index].fastest_rate for index in network.loops)
    cells = min(max(math.ceil(1.5 * rate), _MIN_CELLS), _MAX_CELLS)
    middles = (np.arange(levels.size * cells) + 0.5) / cells
    arriving = {INPUT: levels.repeat(cells)}

    opens, closes = cells * np.array(geometry.window)
    opens = min(opens, closes - 0.01) if closes > 0.01 else 0.0
    edges = np.clip(np.arange(cells + 1), opens, max(closes, 0.01))
    # By each stage's mean output in each cell. The last row is the input's.
    by_outputs = np.zeros((len(network.stages) + 1, len(middles)))
    for index, own in zip(
        network.output_stages, np.hsplit(by_states, len(network.output_stages)), strict=True
    ):
        by_outputs[index] = np.outer(own, np.diff(edges) / np.ptp(edges)).ravel()

    for index, stage in reversed(list(enumerate(network.stages))):
        lines, slopes = geometry.feeds[index], np.full(len(middles), stage.gain)
        lags = np.array([0.0 if line == INPUT else sum(geometry.lines[line].lag) for line in lines])
        sources, weights, _ = map(np.array, zip(*stage.feeds, strict=True))
        if stage.function:
            driven = np.zeros(len(middles))
            for line, feed, lag in zip(lines, stage.feeds, lags, strict=True):
                if line not in arriving:
                    arriving[line] = output_at(feed.source, np.maximum(middles - lag, 0))
                driven += feed.weight * arriving[line]
            slopes = (stage.force(driven + _NUDGE) - stage.force(driven)) / _NUDGE
        rows = slot_rows(geometry.filters[index].stretched(cells), _ONE_CELL, (0.0, 1.0))
        delays = np.maximum(cells * lags, sources == index)
        _backwards(
            by_outputs, index, slopes, rows, sources % len(by_outputs), weights * 1.0, delays
        )
    by_slot: Floats = by_outputs[INPUT].reshape(-1, cells).sum(axis=1)
    return by_slot.reshape(levels.shape)


@kernel
def _backwards(
    by_outputs: Floats,
    stage: int,
    slopes: Floats,
    rows: Floats,
    sources: Integers,
    weights: Floats,
    delays: Floats,
) -> None:
    """Add to ``by_outputs`` what a stage passes back to its sources. ``rows`` cross one cell."""
    order = len(rows) - 1
    later, earlier = np.zeros(order + 1), np.zeros(order + 1)
    for cell in range(len(slopes) - 1, -1, -1):
        later[order] = by_outputs[stage, cell]
        for column in range(order + 1):
            total = 0.0
            for row in range(order + 1):
                total += rows[row, column] * later[row]
            earlier[column] = total
        for row in range(order):
            later[row] = earlier[row]
        for feed in range(len(sources)):
            value, whole = weights[feed] * slopes[cell] * earlier[order], int(delays[feed])
            if cell >= whole:
                by_outputs[sources[feed], cell - whole] += (1 - delays[feed] + whole) * value
            if cell > whole:
                by_outputs[sources[feed], cell - whole - 1] += (delays[feed] - whole) * value
