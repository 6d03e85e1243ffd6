"""What alignment finds: a playing's clock and rows, and the means to cut its states."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tdrsim.alignment.pickup import Pickup
from tdrsim.alignment.row_sums import RowSums
from tdrsim.alignment.slots import Clock, Signal, overlap, whole_rows
from tdrsim.core.checks import Floats
from tdrsim.signals.pattern import Pattern
from tdrsim.signals.window import Window

_KEPT_SLOTS = 1 << 20


@dataclass(frozen=True, eq=False)
class Cutter:
    """It cuts the states of one playing, without their pickup."""

    signal: Signal
    pattern: Pattern
    clock: Clock
    window: Window
    pickup: Pickup
    guard: int

    def states(self, rows: range) -> Floats:
        """Rows are checked and then stored, so those of a short playing are cut only once."""
        if self.pattern.slots > _KEPT_SLOTS:
            return self._cut(rows)
        return self._all_states[rows.start : rows.stop].copy()

    @functools.cached_property
    def _all_states(self) -> Floats:
        return self._cut(range(self.pattern.steps))

    def _cut(self, rows: range) -> Floats:
        nodes = self.pattern.nodes
        slots = range(rows.start * nodes, rows.stop * nodes)
        means = self.signal.cut(self.clock, slots.start, slots.stop, self.window)
        if self.pickup.weights:
            means -= self.pickup.values(self.pattern, self.clock, slots)
        return means.reshape(-1, nodes)

    def describe(self, rows: range) -> dict[str, Any]:
        """For a recording that takes these rows. ``pickup`` is its RMS over the states' own."""
        sample = rows[len(rows) // 4 :][: max((1 << 15) // self.pattern.nodes, 100)]
        slots = range(sample.start * self.pattern.nodes, sample.stop * self.pattern.nodes)
        size = float(self.pickup.values(self.pattern, self.clock, slots).std())
        return {
            **self.clock.shifted(rows.start * self.pattern.nodes).describe(),
            "pickup": size and size / float(self.states(sample).std()),
            "pickup_lead": self.pickup.lead,
            "foot": self.guard,
        }


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where one playing of the input lies in a trace, and which of its ``rows`` follow the drive.

    ``unsure`` is how many rows at its start and end are too near an end for a jump to show.
    ``correlation`` is between the whitened trace and its response to the drive: echoes and noise
    keep it below 1. ``confidence`` is how far the match stands above chance, in deviations.
    """

    method: str
    cutter: Cutter
    rows: range
    sums: RowSums = field(repr=False)
    polarity: int
    confidence: float
    unsure: tuple[int, int] = (0, 0)
    cut_short: bool = False
    """Whether the record ends before the end mark, or before the last row."""
    flaw: Callable[[], str] = str
    """What keeps out the other rows that the record has room for, if anything."""

    @property
    def clock(self) -> Clock:
        return self.cutter.clock

    @property
    def held_rows(self) -> range:
        pattern = self.cutter.pattern
        held = self.clock.slots_within(len(self.cutter.signal))
        return whole_rows(overlap(held, range(pattern.slots)), pattern.nodes)

    @property
    def correlation(self) -> float:
        return self.sums.within(self.rows).correlation
