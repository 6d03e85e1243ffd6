"""Saying where a trace stops following the drive, and how many samples were lost or repeated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tdrsim.alignment.clock import MIN_JUMP
from tdrsim.alignment.features import Features
from tdrsim.alignment.response import Response
from tdrsim.alignment.row_sums import RowSums
from tdrsim.alignment.search import anchor_length, detect
from tdrsim.alignment.slots import Clock, Signal, overlap, whole_rows

# Rows beside a break, which may be on either side of it.
_UNSURE_ROWS = 3
_USUAL_REACH = 1500


@dataclass(frozen=True, eq=False)
class Flaws:
    """``clock`` is that of ``response``, ``lag`` slots after the copy that a search sights."""

    signal: Signal
    features: Features
    clock: Clock
    lag: int
    response: Callable[[], Response]

    def beyond(self, rows: range, dropout: range | None = None) -> str:
        """Why ``rows`` are not all that the record has room for, if they are not."""
        pattern, nodes = self.features.pattern, self.features.pattern.nodes
        held = overlap(self.clock.slots_within(len(self.signal)), range(pattern.slots))
        if (room := whole_rows(held, nodes)) == rows:
            return ""
        after = rows.stop + 1 < room.stop or rows.start <= room.start + 1
        edge, length = rows.stop if after else rows.start, anchor_length(pattern)
        first = (edge + _UNSURE_ROWS) * nodes if after else (edge - _UNSURE_ROWS) * nodes - length
        stretch = overlap(range(first, first + length), range(pattern.slots))
        # A short or smooth stretch of the input would be found at other steps too.
        vague = len(stretch) < length or (
            self.features.alike_rows > 2 and 64 * len(rows) > len(room)
        )
        stretch = stretch if 4 * len(stretch) >= length else range(0)
        late = self._displacement(
            pattern.mark_slots[after] if pattern.marked and vague else stretch
        )
        if late is not None and abs(late) > MIN_JUMP:
            return self._jump(edge, late if after else -late)
        if dropout and (late is not None or not stretch):
            return f"Rows {dropout.start} to {dropout.stop} do not follow the masked input."
        return f"{'From' if after else 'Before'} row {edge} it does not follow the masked input."

    def displaced_mark(self, sums: RowSums, slots: range) -> str:
        """A smooth input looks much the same a few whole steps on, and then only a mark tells."""
        pattern = self.features.pattern
        for mark in pattern.mark_slots:
            own = sums.within(range(mark.start // pattern.nodes, -(-mark.stop // pattern.nodes)))
            if own.presence.sum() > 0 and 2 * len(overlap(mark, slots)) > len(mark):
                continue
            if (late := self._displacement(mark)) is not None and abs(late) > MIN_JUMP:
                clocks = (self.clock, self.clock.shifted(late))[:: 1 if mark.start > 0 else -1]
                row = min(max(self._changeover(*clocks), 0), pattern.steps)
                return self._jump(row, late if mark.start > 0 else -late)
        return ""

    def _displacement(self, slots: range) -> float | None:
        """By how many slots these lie later than the clock has them, if they can be found."""
        near = self._displacement_within(slots, _USUAL_REACH)
        return self._displacement_within(slots, 32 * _USUAL_REACH) if near is None else near

    def _displacement_within(self, slots: range, reach: int) -> float | None:
        detected = self.clock.shifted(-self.lag)
        held = detected.slots_within(len(self.signal))
        around = overlap(range(slots.start - reach, slots.stop + reach), held)
        if len(slots) < 32 or len(around) <= len(slots):
            return None
        line = detected.straight(slots.start, slots.stop)
        reference = self.features.whole(slots.start, slots.stop)[:2]
        found = detect(self.signal, line.shifted(around.start), len(around) - len(slots), reference)
        if found is None:
            return None
        late = (found.clock.start - line.at(slots.start)) / line.period
        late += sum(self.response().likely_offsets(self.clock.shifted(late), slots)) / 2
        # The mask alone makes a peak at every step, where the input does not fit.
        sums = self.response().row_sums(self.clock.shifted(late), slots)
        return late if sums.agreed.sum() > 0.6 * sums.expected.sum() else None

    def _changeover(self, first: Clock, second: Clock) -> int:
        """The row from which the second clock fits better."""
        response, slots = self.response(), self.features.pattern.known_slots
        before, after = (response.row_sums(clock, slots) for clock in (first, second))
        rows = overlap(before.rows, after.rows)
        lead = before.within(rows).presence - after.within(rows).presence
        return rows.start + int(np.append(0, np.cumsum(lead)).argmax())

    def _jump(self, row: int, slots: float) -> str:
        sample = max(self.clock.at(row * self.features.pattern.nodes), 0)
        return (
            f"It has a jump near row {row} (sample {sample:.0f}): about "
            f"{abs(slots) * self.clock.period:.0f} samples, or {abs(slots):.1f} slots, are "
            f"{'missing' if slots < 0 else 'repeated or added'}."
        )
