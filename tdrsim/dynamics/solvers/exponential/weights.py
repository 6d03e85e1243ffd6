"""Each stage's linear filter, solved exactly for a force that is polynomial in each element.

Any value of its output or its state in an element is then a fixed combination of the state at the
element's start and of the force at its Gauss points. A *row* holds those weights, in that order.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats, Integers
from tdrsim.dynamics.filters import Filter
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh, lagrange
from tdrsim.dynamics.solvers.slots import cut_at, gauss, series_nodes
from tdrsim.signals.window import Window


class Weights(NamedTuple):
    """Rows, stage by stage. All have room for the states of the largest filter."""

    slot: Floats
    """Over the whole slot's points: each state at its end, and last the mean in its window."""
    ends: Floats
    """Each state at the end of each element."""
    echoes: Floats
    """The outputs that the lines carry to mesh points, element by element."""
    dense: Floats
    """The Chebyshev series of the output in each element, or none."""
    first_echo: Integers
    """Where the rows of each stage's each element begin in ``echoes``."""
    echo_stage: Integers
    echo_line: Integers
    echo_point: Integers
    """The mesh point at which each echo arrives."""
    echo_carry: Integers
    """1 if it arrives one slot later than the delay's whole slots say, else 0."""
    echo_stays: NDArray[np.bool_]
    """Whether its point is in the element that sends it."""


@functools.lru_cache(maxsize=128)
def build_weights(geometry: Geometry, mesh: Mesh, dense: bool) -> Weights:
    room = max(len(one.poles) for one in geometry.filters)
    elements, times = np.arange(len(mesh.lengths)), mesh.times()
    nodes, to_series = series_nodes(mesh.points + 3) if dense else (np.empty(0), np.empty((0, 0)))
    slot = np.zeros((len(geometry.filters), room + 1, room + mesh.size))
    ends = np.zeros((len(slot), len(elements), room, room + mesh.points))
    series = np.zeros((len(slot), len(elements), len(nodes), room + mesh.points))
    echoes, places = [], []
    for stage, own in enumerate(geometry.filters):
        lines = [index for index, line in enumerate(geometry.lines) if line.source == stage]
        sent = np.subtract.outer(times, [geometry.lines[index].lag.remainder for index in lines])
        element, place = mesh.locate(sent.ravel() % 1)
        rows = _rows(
            own,
            mesh,
            np.concatenate([elements, element, elements.repeat(len(nodes))]),
            np.concatenate([np.ones(len(elements)), place, np.tile(nodes, len(elements))]),
        )
        order, count = len(own.poles), len(elements)
        slot[stage, [*range(order), room]] = _padded(
            _chained(own, mesh, geometry.window, rows[:count, :order]), order, room
        )
        rows = _padded(rows, order, room)
        ends[stage, :, :order] = rows[:count, :order]
        echoes.append(rows[count : count + len(place), order])
        series[stage] = to_series @ rows[count + len(place) :, order].reshape(series.shape[1:])
        point, line = np.indices(sent.shape).reshape(2, -1)
        places.append(
            [stage * count + element, np.array(lines, int)[line], point, sent.ravel() < 0]
        )
    source, *others = np.concatenate(places, axis=1).astype(np.int64)
    stays = others[1] // mesh.points == source % len(elements)
    order_sent = np.argsort(source, kind="stable")
    first = np.searchsorted(
        source[order_sent],
        np.add.outer(np.arange(len(slot)) * len(elements), np.arange(len(elements) + 1)),
    )
    return Weights(
        slot,
        ends,
        np.concatenate(echoes)[order_sent],
        series,
        first,
        *(one[order_sent] for one in (source // len(elements), *others, stays)),
    )


@functools.lru_cache(maxsize=128)
def noise_weights(own: Filter, mesh: Mesh, window: Window) -> Floats:
    """For white noise that gives the output an RMS of 1, the RMS of its parts in one slot.

    They are its projection onto the mesh's polynomials, at each point, and last what the rest of
    it adds to the window's mean. That rest is too quick to come round the loop.
    """
    count = math.ceil(own.fastest_rate / 2)
    fine = Mesh(tuple(cut_at([*window, *np.arange(count) / count])), 8)
    whole, resolved = (_in_window(own, one, window) for one in (fine, mesh))
    variances = np.append(_white(mesh), max(whole - resolved, 0))
    sizes: Floats = np.sqrt(variances / own.noise_gain)
    return sizes


def _white(mesh: Mesh) -> Floats:
    return np.ravel(2 / np.outer(mesh.lengths, gauss(mesh.points)[1]))


def _in_window(own: Filter, mesh: Mesh, window: Window) -> float:
    return float(slot_rows(own, mesh, window)[-1, -mesh.size :] ** 2 @ _white(mesh))


def _padded(rows: Floats, order: int, room: int) -> Floats:
    spare = np.zeros((*rows.shape[:-1], room - order))
    return np.concatenate([rows[..., :order], spare, rows[..., order:]], axis=-1)


def _quadrature(own: Filter, mesh: Mesh) -> tuple[Floats, Floats]:
    """A rule on [0, 1] that is exact to rounding for an element's exponential times polynomial."""
    nodes, weights = gauss(12 + math.ceil(0.7 * mesh.lengths.max() * own.fastest_rate))
    return (nodes + 1) / 2, weights / 2


def _rows(own: Filter, mesh: Mesh, element: Integers, place: Floats) -> Floats:
    """The rows for each state and then the output, at places on [-1, 1] in elements."""
    space, (fractions, weights) = own.state_space, _quadrature(own, mesh)
    fractions, order = np.append(fractions, [0, 1]), len(space.a)
    elapsed = mesh.lengths[element] * (place + 1) / 2
    free = space.propagators(np.outer(elapsed, 1 - fractions[:-1]))
    basis = lagrange(mesh.points, np.outer(place + 1, fractions) - 1)
    impulse = free[:, :-1] @ space.b * np.outer(elapsed, weights)[..., np.newaxis]
    states = np.concatenate([free[:, -1], impulse.swapaxes(1, 2) @ basis[:, :-2]], axis=2)
    output = space.c @ states
    output[:, order:] += space.d * basis[:, -1]
    return np.concatenate([states, output[:, np.newaxis]], axis=1)


def _window_rows(own: Filter, mesh: Mesh, window: Window) -> Floats:
    """Each element's share of the output's mean over the window."""
    (start, stop), order = window, len(own.poles)
    shares = np.zeros((len(mesh.lengths), order + mesh.points))
    if start == stop:
        times, weights = np.array([start]), np.ones(1)
    else:
        cuts = np.unique(np.clip(mesh.edges, start, stop))
        fractions, weights = _quadrature(own, mesh)
        times = (cuts[:-1, np.newaxis] + np.outer(np.diff(cuts), fractions)).reshape(-1)
        weights = np.outer(np.diff(cuts) / (stop - start), weights).reshape(-1)
    element, place = mesh.locate(times)
    np.add.at(shares, element, weights[:, np.newaxis] * _rows(own, mesh, element, place)[:, order])
    return shares


def slot_rows(own: Filter, mesh: Mesh, window: Window) -> Floats:
    """As `Weights.slot`, for one filter."""
    elements = np.arange(len(mesh.lengths))
    return _chained(own, mesh, window, _rows(own, mesh, elements, np.ones(len(elements)))[:, :-1])


def _chained(own: Filter, mesh: Mesh, window: Window, ends: Floats) -> Floats:
    """Chain the elements, from the slot's end back to its start."""
    shares, order = _window_rows(own, mesh, window), len(own.poles)
    on_state = np.eye(order + 1, order)
    on_forces = []
    for end, share in zip(ends[::-1], shares[::-1], strict=True):
        rows = on_state @ end
        rows[order] += share
        on_state = rows[:, :order]
        on_forces.append(rows[:, order:])
    chained = np.concatenate([on_state, *on_forces[::-1]], axis=1)
    # Weights that have decayed to nothing would be subnormal numbers, which are slow.
    return np.where(np.abs(chained) < 1e-100, 0.0, chained)
