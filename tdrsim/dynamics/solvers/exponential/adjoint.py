"""How a loss of a network's states changes with the drive in each slot.

The integrator gives the run. The equations, linearised about it, are then taken backwards on a few
cells a slot. That is approximate, but only has to point downhill.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.compiling import kernel
from tdrsim.dynamics.filters import Filter
from tdrsim.dynamics.network import INPUT, Network
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.exponential.weights import slot_rows
from tdrsim.signals.window import Window

_MIN_CELLS, _MAX_CELLS = 2, 6
_NUDGE = 1e-5
_ONE_CELL = Mesh((0.0, 1.0), 1)


def drive_gradient(
    network: Network,
    geometry: Geometry,
    levels: Floats,
    lines: Sequence[Floats],
    output_at: Callable[[int, Floats], Floats],
    by_states: Floats,
) -> Floats:
    """``levels`` is J, (steps, nodes), and ``lines`` are those of the `Past` that it starts from.

    ``output_at`` samples a stage, at times in slots.
    """
    cells = _cells(geometry)
    middles = (np.arange(levels.size * cells) + 0.5) / cells

    @functools.cache
    def arriving(line: int) -> Floats:
        if line == INPUT:
            return levels.repeat(cells)
        source, lag, _ = geometry.lines[line]
        early = middles.searchsorted(sum(lag))
        before = lines[line].mean(axis=0).take(np.arange(early) // cells, mode="clip")
        return np.concatenate([before, output_at(source, middles[early:] - sum(lag))])

    outputs = network.output_stages
    by_means = dict(zip(outputs, np.hsplit(by_states, len(outputs)), strict=True))
    # By each stage's mean output in each cell. The last row is the input's.
    by_outputs = np.zeros((len(network.stages) + 1, len(middles)))
    for index, stage in reversed(list(enumerate(network.stages))):
        read, slopes = geometry.feeds[index], np.full(len(middles), stage.gain, float)
        lags = np.array([0.0 if line == INPUT else sum(geometry.lines[line].lag) for line in read])
        sources, weights, _ = map(np.array, zip(*stage.feeds, strict=True))
        if stage.function:
            driven = sum(map(np.multiply, weights, map(arriving, read)), np.zeros(len(middles)))
            slopes = (stage.force(driven + _NUDGE) - stage.force(driven)) / _NUDGE
        own = geometry.filters[index].stretched(cells)
        _backwards(
            by_outputs,
            index,
            slopes,
            slot_rows(own, _ONE_CELL, (0.0, 1.0)),
            by_means.get(index, 0.0 * levels).flatten(),
            _window_rows(own, geometry.window, cells),
            sources % len(by_outputs),
            weights * 1.0,
            np.maximum(cells * lags, sources == index),
        )
    by_slot: Floats = by_outputs[INPUT].reshape(-1, cells).sum(axis=1)
    return by_slot.reshape(levels.shape)


def _cells(geometry: Geometry) -> int:
    """The most, if a jump or a loop's own output can arrive within a slot."""
    for source, lag, _ in geometry.lines:
        if lag.remainder and not geometry.filters[source].smoothing:
            return _MAX_CELLS
    if geometry.shortest_loop == 0:
        return _MAX_CELLS
    return min(max(math.ceil(1.5 * geometry.fastest_rate), _MIN_CELLS), _MAX_CELLS)


def _window_rows(own: Filter, window: Window, cells: int) -> Floats:
    """Each cell's share of the window's mean, from the state at its start and from its force."""
    opens, closes = (np.clip(cells * edge - np.arange(cells), 0, 1) for edge in window)
    shares = closes - opens
    if not shares.any():
        shares[min(int(cells * window[0]), cells - 1)] = 1
    rows = np.zeros((cells, len(own.poles) + 1))
    for cell in np.flatnonzero(shares):
        rows[cell] = shares[cell] * slot_rows(own, _ONE_CELL, (opens[cell], closes[cell]))[-1]
    return rows / float(shares.sum())


@kernel
def _backwards(
    by_outputs: Floats,
    stage: int,
    slopes: Floats,
    rows: Floats,
    by_means: Floats,
    window_rows: Floats,
    sources: Integers,
    weights: Floats,
    delays: Floats,
) -> None:
    """Add to ``by_outputs`` what a stage passes back to its sources. ``rows`` cross one cell."""
    order = len(rows) - 1
    later, earlier = np.zeros(order + 1), np.zeros(order + 1)
    for cell in range(len(slopes) - 1, -1, -1):
        later[order] = by_outputs[stage, cell]
        slot, within = divmod(cell, len(window_rows))
        for column in range(order + 1):
            total = by_means[slot] * window_rows[within, column]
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
