"""How well each row of a trace follows the response that its drive predicts."""

import math
from dataclasses import dataclass

import numpy as np

from tdrsim.alignment.clock import Timings
from tdrsim.alignment.slots import overlap
from tdrsim.core.checks import Floats

SUMS = 10


@dataclass(frozen=True, eq=False)
class RowSums:
    """Sums over the points of each of ``rows``, which go on through the marks.

    ``presence`` is positive where a row looks more like its drive than like silence. The next three
    are the products of the predicted and the measured points, without the part of the drive that
    repeats every step. ``pull`` and ``weight`` are those of `Timings`, but for their scale.
    ``worst`` and ``largest`` are no sums, but the greatest squares of a misfit and of a prediction.
    ``change`` sums the squares of the predicted changes from point to point, and ``missed`` is the
    most of them that passed while the trace stood still.
    """

    rows: range
    presence: Floats
    expected: Floats
    agreed: Floats
    seen: Floats
    pull: Floats
    weight: Floats
    worst: Floats
    largest: Floats
    change: Floats
    missed: Floats

    @staticmethod
    def none() -> "RowSums":
        return RowSums(range(0), *np.zeros((SUMS, 0)))

    def within(self, rows: range) -> "RowSums":
        rows = overlap(rows, self.rows)
        part = slice(rows.start - self.rows.start, rows.stop - self.rows.start)
        return RowSums(rows, *(sums[part] for sums in list(vars(self).values())[1:]))

    @property
    def timings(self) -> Timings:
        return Timings.of(self.pull, self.weight)

    @property
    def correlation(self) -> float:
        size = math.sqrt(max(self.expected.sum() * self.seen.sum(), 1e-300))
        return float(self.agreed.sum()) / size

    @property
    def gain_drift(self) -> float:
        """How much stronger the response is in the last third than in the first, as a fraction."""
        third = max(len(self.rows) // 3, 1)
        first, last = (
            self.agreed[part].sum() / max(self.expected[part].sum(), 1e-300)
            for part in (slice(third), slice(-third, None))
        )
        return float(2 * (last - first) / max(abs(first) + abs(last), 1e-300))
