"""The network's inner loop, and the two layouts of its matrix that the loop is fast on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdrsim.core import elementary
from tdrsim.core.checks import Floats, Integers
from tdrsim.core.compiling import inlined, kernel
from tdrsim.core.generated import for_kernels
from tdrsim.core.lanes import (
    LANES,
    add_scaled,
    aligned_zeros,
    filled,
    gather,
    load,
    multiply_add,
    store,
)

MAX_NODES = 65_535

# Roughly how many entries of a diagonal cost as much as one scattered entry.
_DIAGONAL_ADVANTAGE = 9

_tanh = for_kernels(elementary.tanh)


class Matrix(NamedTuple):
    """Diagonals that wrap around, which suit rings, lattices and dense matrices; or else rows.

    Rows of like length are interleaved one a lane.
    """

    offsets: Integers
    diagonals: Floats
    rows: Integers
    group_ends: Integers
    columns: NDArray[np.uint16]
    values: Floats


def lay_out(weights: Any) -> Matrix:
    """``weights`` is a square `scipy.sparse.csr_array` with no duplicate entries."""
    nodes = weights.shape[0]
    lengths = np.diff(weights.indptr)
    row = np.repeat(np.arange(nodes), lengths)
    offset = (weights.indices - row) % nodes
    offsets = np.flatnonzero(np.bincount(offset, minlength=1))
    none = np.empty(0, np.int64)
    if len(offsets) * padded(nodes) < _DIAGONAL_ADVANTAGE * (weights.nnz + 3 * nodes):
        diagonals = aligned_zeros(padded(nodes) // LANES, len(offsets), LANES)
        diagonals[row // LANES, np.searchsorted(offsets, offset), row % LANES] = weights.data
        return Matrix(offsets, diagonals.ravel(), none, none, np.empty(0, np.uint16), np.empty(0))
    lengths = np.pad(lengths, (0, -nodes % LANES))
    rows = np.argsort(-lengths, kind="stable")
    sizes = LANES * lengths[rows[::LANES]].astype(np.int64)
    group_ends = np.cumsum(sizes)
    group, member = np.divmod(np.argsort(rows)[row], LANES)
    within = np.arange(weights.nnz) - weights.indptr[row]
    places = (group_ends - sizes)[group] + LANES * within + member
    columns, values = np.zeros(group_ends[-1], np.uint16), aligned_zeros(group_ends[-1])
    columns[places], values[places] = weights.indices, weights.data
    return Matrix(none, np.empty(0), rows, group_ends, columns, values)


def padded(nodes: int) -> int:
    return -(-nodes // LANES) * LANES


@inlined
def _add_rows(matrix: Matrix, x: Floats, total: Floats) -> None:
    start = 0
    for group in range(len(matrix.group_ends)):
        sums = filled(0.0)
        for at in range(start, matrix.group_ends[group], LANES):
            sums = multiply_add(sums, load(matrix.values, at), gather(x, matrix.columns, at))
        start = matrix.group_ends[group]
        spare = len(matrix.rows)
        store(total, spare, sums)
        for lane in range(LANES):
            total[matrix.rows[LANES * group + lane]] += total[spare + lane]


@kernel
def iterate(
    matrix: Matrix,
    input_weights: Floats,
    bias: Floats,
    leak_rate: float,
    inputs: Floats,
    x: Floats,
    total: Floats,
    states: Floats,
) -> None:
    """``x`` holds the last states twice over, so that a diagonal can read around the ring.

    ``total`` is room for a value a node. It and ``states`` need ``LANES`` values to spare.
    """
    nodes, width, count, zero = states.shape[1], len(bias), len(matrix.offsets), filled(0.0)
    for step in range(len(inputs)):
        for lane in range(0, width, LANES):
            sums = load(bias, lane)
            for channel in range(inputs.shape[1]):
                weights = load(input_weights, channel * width + lane)
                sums = add_scaled(sums, inputs[step, channel], weights)
            for index in range(count):
                weights = load(matrix.diagonals, lane * count + index * LANES)
                sums = multiply_add(sums, weights, load(x, lane + matrix.offsets[index]))
            store(total, lane, sums)
        _add_rows(matrix, x, total)
        for node in range(width):
            total[node] = _tanh(total[node])
        for lane in range(0, width, LANES):
            sums = load(total, lane)
            if leak_rate < 1:
                sums = add_scaled(add_scaled(zero, leak_rate, sums), 1 - leak_rate, load(x, lane))
            store(x, lane, sums)
            store(states, step * nodes + lane, sums)
        for lane in range(0, width if count else 0, LANES):
            store(x, nodes + lane, load(states, step * nodes + lane))
