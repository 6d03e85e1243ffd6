"""Recurrent and input weights, as Thelen and Ravindra define them, and two minimal networks."""

import math
from typing import Any, Literal

import numpy as np
from scipy import linalg, sparse

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.errors import InputError
from tdrsim.core.limits import check_memory

Topology = Literal["random", "ring", "lattice", "small-world", "cycle", "delay-line"]
Placement = Literal["generic", "selective", "full", "signs", "first"]

_LARGEST_DENSE_SPECTRUM = 1500


def recurrent_weights(
    topology: Topology,
    nodes: int,
    random: np.random.Generator,
    *,
    density: float,
    radius: int,
    shortcuts: float,
) -> Any:
    """A sparse matrix of spectral radius 1; for the delay line, which has none, weights of 1."""
    if topology in ("cycle", "delay-line"):
        rows = np.arange(int(topology == "delay-line"), nodes)
        return sparse.csr_array((np.ones(len(rows)), (rows, (rows - 1) % nodes)), (nodes, nodes))
    if topology == "random":
        links = _chance_links(nodes, density, random)
    elif topology == "ring":
        links = _ring_links(nodes, radius)
    elif topology == "small-world":
        links = np.union1d(_ring_links(nodes, radius), _chance_links(nodes, shortcuts, random))
    else:
        links = _lattice_links(nodes, radius)
    values = random.uniform(-1, 1, len(links))
    weights = sparse.csr_array((values, np.divmod(links, nodes)), (nodes, nodes))
    return with_spectral_radius(weights, 1.0)


def with_spectral_radius(weights: Any, wanted: float) -> Any:
    nodes = weights.shape[0]
    loops = sparse.csgraph.connected_components(weights, connection="strong")[0] < nodes
    if not (loops or weights.diagonal().any()):
        raise InputError(
            f"The matrix has {weights.nnz} link(s) and no loop among them, so its spectral radius "
            "is zero and cannot be scaled. Give it more links."
        )
    if nodes <= _LARGEST_DENSE_SPECTRUM:
        spectrum = linalg.eigvals(weights.toarray())
    else:
        # A random matrix has many eigenvalues of nearly the largest size: asked for one, ARPACK
        # often settles on another.
        spectrum = sparse.linalg.eigs(
            weights, k=12, ncv=120, tol=1e-9, v0=np.ones(nodes), return_eigenvectors=False
        )
    largest = np.abs(spectrum).max()
    if largest == 0:
        raise InputError("The matrix has a spectral radius of zero, which cannot be scaled.")
    return weights * (wanted / largest)


def input_weights(
    placement: Placement, nodes: int, channels: int, fraction: float, random: np.random.Generator
) -> Floats:
    """Weights on [-1, 1], of shape (nodes, channels), in which every channel reaches a node."""
    weights = random.uniform(-1, 1, (nodes, channels))
    if placement == "generic":
        for column in weights.T:
            # Drawn until some node is reached, which the first of them has this chance to be.
            chances = (1 - fraction) ** np.arange(nodes)
            first = random.choice(nodes, p=chances / chances.sum())
            reached = random.random(nodes) < fraction
            reached[: first + 1] = np.arange(first + 1) == first
            column *= reached
    elif placement == "selective":
        weights[max(round(fraction * nodes), 1) :] = 0
    elif placement == "signs":
        weights = np.sign(weights)
    elif placement == "first":
        weights = np.eye(channels)[np.arange(nodes) * channels // nodes]
        weights[1:] *= weights[:-1] == 0
    return weights


def _check_links(count: float) -> None:
    check_memory(100 * count, f"A network of {count:.3g} links", "Use fewer nodes or links.")


def _chance_links(nodes: int, chance: float, random: np.random.Generator) -> Integers:
    """Each link, as ``row * nodes + column``, present with the given chance."""
    _check_links(chance * nodes**2)
    return np.sort(random.choice(nodes**2, random.binomial(nodes**2, chance), replace=False))


def _neighbours(count: int, radius: int) -> Integers:
    return np.add.outer(np.arange(count), np.arange(-radius, radius + 1)) % count


def _ring_links(nodes: int, radius: int) -> Integers:
    if 2 * radius + 1 > nodes:
        raise InputError(
            f"A ring of radius {radius} is {2 * radius + 1} nodes wide, and there are only "
            f"{nodes}. Lower radius to {(nodes - 1) // 2} or less, or add nodes."
        )
    _check_links(nodes * (2 * radius + 1))
    return (nodes * np.arange(nodes)[:, np.newaxis] + _neighbours(nodes, radius)).ravel()


def _lattice_links(nodes: int, radius: int) -> Integers:
    """On the most nearly square torus that the nodes fill, with square neighbourhoods."""
    height = max(side for side in range(1, math.isqrt(nodes) + 1) if nodes % side == 0)
    width, least = nodes // height, 2 * radius + 1
    if height < least:
        side = max(round(math.sqrt(nodes)), least)
        raise InputError(
            f"{nodes} nodes fill a lattice of {height} × {width} at best, and radius {radius} "
            f"needs at least {least} each way. Use {side * side} nodes, or lower radius."
        )
    _check_links(nodes * least**2)
    rows, columns = _neighbours(height, radius), _neighbours(width, radius)
    sources = (width * rows[:, None, :, None] + columns[None, :, None, :]).reshape(nodes, -1)
    links: Integers = (nodes * np.arange(nodes)[:, np.newaxis] + sources).ravel()
    return links
