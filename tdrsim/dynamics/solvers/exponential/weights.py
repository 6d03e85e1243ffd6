"""The node's linear filter, solved exactly for a force that is polynomial in each element.

With time in response times and y = ∫x, the node is ``x' = -x - highpass · y + force``. Any value
of x in an element is then a fixed combination of x and y at the element's start and of the force
at its Gauss points. A *row* holds those weights, in that order.
"""

import cmath
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from tdrsim.core.checks import Floats, Integers
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh, gauss, lagrange


class Weights(NamedTuple):
    """All that the kernel knows of a geometry and a mesh."""

    slot: Floats
    """Rows over the whole slot's points: x and y at its end, and the mean of x in its window."""
    ends: Floats
    """Rows for x and y at the end of each element."""
    echoes: Floats
    """Rows for the values of x that f will be given one delay later, element by element."""
    first_echo: Integers
    """Where each element's rows begin in ``echoes``."""
    echo_point: Integers
    """The mesh point at which each echo arrives."""
    echo_carry: Integers
    """1 if it arrives one slot later than the delay's whole slots say, else 0."""
    dense: Floats
    """Rows for the Chebyshev series of x in each element, or none."""


@functools.lru_cache(maxsize=128)
def build_weights(geometry: Geometry, mesh: Mesh, dense: bool) -> Weights:
    elements = np.arange(len(mesh.lengths))
    ends = _rows(geometry, mesh, elements, np.ones(len(elements)))

    sources = mesh.times() - geometry.remainder
    carry = (sources < 0).astype(np.int64)
    element, place = mesh.locate(sources + carry * geometry.slot)
    order = np.argsort(element, kind="stable")

    return Weights(
        slot=_slot_rows(geometry, mesh, ends),
        ends=ends.reshape(-1, 2 + mesh.points),
        echoes=np.ascontiguousarray(_rows(geometry, mesh, element[order], place[order])[:, 0]),
        first_echo=np.searchsorted(element[order], np.arange(len(elements) + 1)),
        echo_point=order,
        echo_carry=carry[order],
        dense=_series_rows(geometry, mesh) if dense else np.empty((0, 2 + mesh.points)),
    )


def _series_rows(geometry: Geometry, mesh: Mesh) -> Floats:
    """Through enough Chebyshev points that interpolating x adds little to its error."""
    nodes, elements = -np.cos(np.linspace(0, np.pi, mesh.points + 3)), len(mesh.lengths)
    rows = _rows(geometry, mesh, np.arange(elements).repeat(len(nodes)), np.tile(nodes, elements))
    values = rows[:, 0].reshape(elements, len(nodes), -1)
    series = np.linalg.solve(chebyshev.chebvander(nodes, len(nodes) - 1), values)
    return np.ascontiguousarray(series.reshape(elements * len(nodes), -1), np.float64)


def noise_weights(mesh: Mesh) -> Floats:
    """The RMS at each point of white noise projected onto the mesh's polynomials.

    The noise is the one that gives x an RMS of 1: ``∫ exp(-2t) dt = 1/2`` sets its density to 2.
    """
    return np.sqrt(2 / np.outer(mesh.lengths / 2, gauss(mesh.points)[1])).reshape(-1)


def _free_response(highpass: float, times: Floats) -> Floats:
    """The matrices, on two new last axes, that carry (x, y) over ``times`` with no force."""
    spread = cmath.sqrt(0.25 - highpass)
    decay = np.exp(-times / 2)
    even = decay * np.cosh(spread * times).real
    odd = decay * (np.sinh(spread * times) / spread).real if spread else decay * times
    rows = [[even - odd / 2, -highpass * odd], [odd, even + odd / 2]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def _quadrature(geometry: Geometry, mesh: Mesh) -> tuple[Floats, Floats]:
    """A rule on [0, 1] that is exact to rounding for an element's exponential times polynomial."""
    nodes, weights = gauss(12 + math.ceil(0.7 * mesh.lengths.max() * geometry.fastest_rate))
    return (nodes + 1) / 2, weights / 2


def _rows(geometry: Geometry, mesh: Mesh, element: Integers, place: Floats) -> Floats:
    """The rows for x and for y at places on [-1, 1] in elements: shape (places, 2, row)."""
    fractions, weights = _quadrature(geometry, mesh)
    elapsed = mesh.lengths[element] * (place + 1) / 2
    impulse = _free_response(geometry.highpass, np.outer(elapsed, 1 - fractions))[..., 0]
    basis = lagrange(mesh.points, np.outer(place + 1, fractions) - 1)
    forced = (impulse * np.outer(elapsed, weights)[..., np.newaxis]).swapaxes(1, 2) @ basis
    return np.concatenate([_free_response(geometry.highpass, elapsed), forced], axis=2)


def _window_rows(geometry: Geometry, mesh: Mesh) -> Floats:
    """Each element's share of the mean of x over the window."""
    start, stop = (fraction * geometry.slot for fraction in geometry.window)
    shares = np.zeros((len(mesh.lengths), 2 + mesh.points))
    if start == stop:
        times, weights = np.array([start]), np.ones(1)
    else:
        cuts = np.unique(np.clip(mesh.edges, start, stop))
        fractions, weights = _quadrature(geometry, mesh)
        times = (cuts[:-1, np.newaxis] + np.outer(np.diff(cuts), fractions)).reshape(-1)
        weights = np.outer(np.diff(cuts) / (stop - start), weights).reshape(-1)
    element, place = mesh.locate(times)
    np.add.at(shares, element, weights[:, np.newaxis] * _rows(geometry, mesh, element, place)[:, 0])
    return shares


def _slot_rows(geometry: Geometry, mesh: Mesh, ends: Floats) -> Floats:
    """Chain the elements, from the slot's end back to its start."""
    shares = _window_rows(geometry, mesh)
    on_state = np.eye(3, 2)
    on_forces = []
    for end, share in zip(ends[::-1], shares[::-1], strict=True):
        rows = on_state @ end
        rows[2] += share
        on_state = rows[:, :2]
        on_forces.append(rows[:, 2:])
    chained = np.concatenate([on_state, *on_forces[::-1]], axis=1)
    # Weights that have decayed to nothing would be subnormal numbers, which are slow.
    return np.where(np.abs(chained) < 1e-100, 0.0, chained)
