"""A dense run's outputs, as a Chebyshev series in each element of each slot. Times are in slots."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import leaf_kernel
from tdrsim.core.generated import Memory, Value, counting
from tdrsim.core.lanes import LANES, aligned_zeros
from tdrsim.dynamics.solvers.slots import SAME_TIME

# Three vectors of so many fit in the registers of AVX2.
_WIDTH = 16
# The series of so many slots stay in the first-level cache, from one time to the next.
_TILE = 256


class Series(NamedTuple):
    """A time that rounding has put just before an edge, where the output may jump, is after it."""

    terms: Floats
    """(outputs, elements, degrees, slots), with ``LANES`` slots to spare."""
    edges: Floats

    @property
    def slots(self) -> int:
        return int(self.terms.shape[-1]) - LANES

    def at(self, times: Floats) -> Floats:
        """(outputs, times), for ascending times."""
        values = np.empty((len(self.terms), len(times)))
        for terms, row in zip(self.terms, values, strict=True):
            _sum_at(terms, self.edges, times, row)
        return values

    def in_slots(self, times: Floats, shifts: Floats, first: int, values: Floats) -> None:
        """Write ``values[output, k, n]`` at ``times[k] + shifts[n]`` of the slot ``first + n``.

        This is many times as fast as `at`. The times ascend, and where one is shifted beyond its
        slot the value before it is repeated. ``values`` needs ``LANES`` slots to spare.
        """
        for terms, rows in zip(self.terms, values, strict=True):
            _sum_in_slots(terms, self.edges, times, shifts, first, rows, np.zeros(_TILE))

    def in_every_slot(self, times: Floats) -> Floats:
        """(outputs, times, slots)"""
        values = aligned_zeros(len(self.terms), len(times), self.slots + LANES)
        self.in_slots(times, np.zeros(self.slots), 0, values)
        return values[..., : self.slots]


@leaf_kernel
def _sum_at(terms: Floats, edges: Floats, times: Floats, values: Floats) -> None:
    element = 0
    for index in range(len(times)):
        slot = min(int(times[index] + SAME_TIME), terms.shape[2] - LANES - 1)
        within = times[index] - slot
        if within + SAME_TIME < edges[element]:
            element = 0
        while within + SAME_TIME >= edges[element + 1] and element + 2 < len(edges):
            element += 1
        place = 2 * (within - edges[element]) / (edges[element + 1] - edges[element]) - 1
        later, latest = 0.0, 0.0
        for degree in range(terms.shape[1] - 1, 0, -1):
            later, latest = terms[element, degree, slot] - latest + 2 * place * later, later
        values[index] = terms[element, 0, slot] - latest + place * later


@intrinsic  # type: ignore[untyped-decorator]
def _sum_element(_: Any, arrays: Any, counts: Any, numbers: Any) -> Any:
    """`_sum_at`'s sum in neighbouring slots, kept for those whose shift is within the bounds."""

    def generate(context: Any, builder: Any, signature: Any, passed: Any) -> None:
        members = [builder.extract_value(passed[0], at) for at in range(3)]
        terms, shifts, values = (
            Memory(builder, context.make_array(kind)(context, builder, one).data)
            for kind, one in zip(arrays, members, strict=True)
        )
        slots, degrees, stride = (
            Value(builder, builder.extract_value(passed[1], at)) for at in range(3)
        )
        centre, scale, least, beyond = (
            Value(builder, builder.extract_value(passed[2], at)).tiled(_WIDTH) for at in range(4)
        )
        with counting(slots.like(0), slots, _WIDTH) as slot:
            shift = shifts.load(slot, _WIDTH)
            twice = (shift - centre) * scale
            sums = [terms.load(slot + (degrees - 1) * stride, _WIDTH), shift.like(0)]
            with counting(slots.like(2), degrees, carried=sums) as done:
                term = terms.load(slot + (degrees - done) * stride, _WIDTH)
                sums[:] = twice * sums[0] + (term - sums[1]), sums[0]
            value = twice * 0.5 * sums[0] + (terms.load(slot, _WIDTH) - sums[1])
            other = values.load(slot, _WIDTH)
            value = value.where(shift.compared(">=", least), other)
            values.store(slot, value.where(shift.compared("<", beyond), other))

    return types.none(arrays, counts, numbers), generate


@leaf_kernel
def _sum_in_slots(
    terms: Floats,
    edges: Floats,
    times: Floats,
    shifts: Floats,
    first: int,
    values: Floats,
    tile: Floats,
) -> None:
    for start in range(0, len(shifts), _TILE):
        slots, earliest, latest = min(len(shifts) - start, _TILE), math.inf, -math.inf
        for slot in range(slots):
            tile[slot] = shift = shifts[start + slot]
            earliest, latest = min(earliest, shift), max(latest, shift)
        for row, time in enumerate(times):
            kept = values[row, start:]
            if row and latest >= 1 - time:
                before = values[row - 1, start:]
                for slot in range(slots):
                    kept[slot] = before[slot]
            for element in range(len(terms)):
                opens, closes = edges[element] - time, edges[element + 1] - time
                least = opens - SAME_TIME if element else -math.inf
                beyond = closes if row or element + 1 < len(terms) else math.inf
                if earliest < beyond and latest >= least:
                    _sum_element(
                        (terms[element, 0, first + start :], tile, kept),
                        (slots, terms.shape[1], terms.shape[2]),
                        ((opens + closes) / 2, 4 / (closes - opens), least, beyond),
                    )
