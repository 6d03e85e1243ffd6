"""The loops over a trace's points that `Response` needs, compiled."""

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.compiling import kernel


@kernel
def merge(samples: Floats, merged: int) -> Floats:
    points = np.zeros(len(samples) // merged)
    for point in range(len(points)):
        for sample in range(point * merged, (point + 1) * merged):
            points[point] += samples[sample]
        points[point] /= merged
    return points


@kernel
def whiten(points: Floats, predictor: Floats) -> Floats:
    left = points[len(predictor) :].copy()
    for lag in range(len(predictor)):
        earlier, weight = points[lag:], predictor[lag]
        for point in range(len(left)):
            left[point] -= weight * earlier[point]
    return left


@kernel
def design_by_bin(
    points: Floats, first: float, spacing: float, drive: Floats, places: Integers, bins: int
) -> tuple[Floats, Integers, Floats]:
    """A row for each point: the drive at ``places`` from its slot, and last the point itself.

    They are sorted by their place in a slot, and the second array says where each bin begins.
    The third is the sum of each bin's places.
    """
    slots = first + spacing * np.arange(len(points))
    parts = np.minimum(((slots - np.floor(slots)) * bins).astype(np.int64), bins - 1)
    begins, totals = np.zeros(bins + 1, np.int64), np.zeros(bins)
    for point, part in enumerate(parts):
        begins[part + 1] += 1
        totals[part] += slots[point] % 1
    begins = np.cumsum(begins)
    design, filled = np.empty((len(points), len(places) + 1)), begins.copy()
    for point in range(len(points)):
        row, slot = design[filled[parts[point]]], int(slots[point])
        filled[parts[point]] += 1
        for tap in range(len(places)):
            row[tap] = drive[np.uint64(slot + places[tap])]
        row[-1] = points[point]
    return design, begins, totals


@kernel
def predict(
    count: int,
    first: float,
    spacing: float,
    drive: Floats,
    varying: Floats,
    places: Integers,
    table: Floats,
    slope: Floats,
    centres: Floats,
) -> Floats:
    """For each point: the response to the drive and to its varying part, and its slope.

    The table holds at the ``centres`` of its bins. If it were level across each, samples that slide
    slowly through one would pass for an error of the clock.
    """
    predicted = np.empty((3, count))
    for point in range(count):
        place = first + spacing * point
        slot = int(place)
        part = min(int((place - slot) * len(table)), len(table) - 1)
        whole = own = rising = 0.0
        for tap in range(len(places)):
            at = np.uint64(slot + places[tap])
            whole += table[part, tap] * drive[at]
            own += table[part, tap] * varying[at]
            rising += slope[part, tap] * drive[at]
        whole += rising * (place - slot - centres[part])
        predicted[0, point], predicted[1, point], predicted[2, point] = whole, own, rising
    return predicted


@kernel
def add_sums(
    points: Floats,
    calmed: Floats,
    held: NDArray[np.bool_],
    predicted: Floats,
    first: float,
    spacing: float,
    smooth: bool,
    sums: Floats,
) -> None:
    """Add each point to its row of `RowSums`. ``first`` and ``spacing`` count rows.

    Only in a ``smooth`` trace does one large misfit show a splice.
    """
    missed = 0.0
    for point in range(len(points)):
        row = min(max(int(first + spacing * point), 0), sums.shape[1] - 1)
        whole, own, rising = predicted[0, point], predicted[1, point], predicted[2, point]
        left = points[point] - whole
        sums[0, row] += whole * (left + whole / 2)
        sums[1, row] += own * own
        sums[2, row] += own * (left + own)
        sums[3, row] += (left + own) ** 2
        sums[4, row] -= (calmed[point] - whole) * rising
        sums[5, row] += rising * rising
        sums[6, row] = max(sums[6, row], left * left * smooth)
        sums[7, row] = max(sums[7, row], whole * whole)
        change = (whole - predicted[0, max(point - 1, 0)]) ** 2
        missed = missed + change if held[point] else 0.0
        sums[8, row] += change
        sums[9, row] = max(sums[9, row], missed)
