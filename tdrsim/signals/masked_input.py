"""The masking kernel. It is apart from `Mask`, so that scoring a recording never loads Numba."""

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel


@kernel
def spread(values: Floats, weights: Floats, bias: Floats, slots: Floats) -> None:
    """Write ``values @ weights + bias`` into ``slots``, row after row."""
    nodes = len(bias)
    for step in range(len(values)):
        row = slots[step * nodes : (step + 1) * nodes]
        value = values[step, 0]
        for node in range(nodes):
            row[node] = bias[node] + value * weights[0, node]
        for column in range(1, len(weights)):
            value = values[step, column]
            for node in range(nodes):
                row[node] += value * weights[column, node]
