"""Finding every playing of a masked input in a trace. It never sees the targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tdrsim.errors import InputError
from tdrsim.masking.pattern import Pattern
from tdrsim.progress import track
from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.echoes import first_response
from tdrsim.traces.edges import fit_edges
from tdrsim.traces.innovations import Features
from tdrsim.traces.matching import Match, match_rows, rows_within
from tdrsim.traces.searching import Sighting, chunks, sight
from tdrsim.traces.tracking import MOST_CLOCK_ERROR, track_clock

LEAST_SAMPLES_A_SLOT = 1.8
LEAST_CORRELATION = 0.1

_ANCHOR_STEPS, _ANCHOR_SLOTS = 48, 2048
_MOST_ANCHORS = 64
# In standard deviations. Marks, which no other experiment has, vouch for the rows between them.
_SURE = {"masked input": 7.0, "sync marks": 4.5}
# Below this a mark may be the masked input's own chance likeness to it.
_SURE_MARK = 10.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where one playing of the input lies in a trace, and which of its rows the trace holds.

    ``clock_ratio`` is the measured length of a slot over its nominal one. ``correlation`` is
    between each slot's innovation and the drive: echoes and noise keep it below 1. ``confidence``
    is how far that stands above chance, in standard deviations.
    """

    method: str
    clock: Clock
    rows: range
    clock_ratio: float
    polarity: int
    correlation: float
    confidence: float
    match: Match = field(repr=False)
    cut_short: bool = False
    """Whether the record ends before the end mark, or before the last row."""

    def describe(self, row: int) -> dict[str, Any]:
        """For a recording that takes its rows from ``row`` on."""
        kept = ("method", "clock_ratio", "polarity", "correlation", "confidence")
        return {
            "start_sample": self.clock.at(row * self.match.nodes),
            "samples_a_slot": self.clock.period,
            **{name: getattr(self, name) for name in kept},
        }


class NoLockError(InputError):
    """The trace does not hold this input, or does not show where."""


class Aligner:
    """``period`` is the nominal number of samples a slot; with ``fixed_period``, the true one."""

    def __init__(
        self, signal: Signal, pattern: Pattern, period: float, *, fixed_period: bool = False
    ) -> None:
        self._signal, self._pattern = signal, pattern
        self._mark = pattern.layout.mark
        self._period, self._fixed_period = period, fixed_period
        self.features = Features(pattern.with_marks(False))
        self._doubt = (
            "No part of it follows this masked input. It may be of another experiment or seed; "
            "or check the channel, mask.node_time and the trace's time base."
        )

    def find_all(self) -> list[Alignment]:
        """By sync marks if there are any, and otherwise by the masked input itself."""
        if self._period < LEAST_SAMPLES_A_SLOT:
            raise NoLockError(
                f"It has {self._period:.3g} samples a slot, and alignment needs about 2. Check "
                "mask.node_time and the time base, sample faster, or give the start and the period."
            )
        found, marks_seen = self._by_marks()
        if not found and not marks_seen:
            found = self._by_input()
        if not found:
            raise NoLockError(self._doubt)
        return found

    def given(self, clock: Clock, rows: range) -> Alignment:
        """An alignment that is taken on trust."""
        return self._described(
            "given", clock, rows, match_rows(self._signal, self.features, clock, rows)
        )

    def _by_marks(self) -> tuple[list[Alignment], bool]:
        marked = Features(self._pattern.with_marks(True))
        mark = marked.whole(self._pattern.start_mark, self._pattern.start_mark + self._mark)[:2]
        found: list[Alignment] = []
        # A record that begins inside the mark must not lock on the mark's echo.
        resume, seen = -0.9 * self._mark * self._period, False
        for start, lags in track(
            list(chunks(self._signal, resume, self._period, self._mark)), "Searching"
        ):
            end = start + lags * self._period
            while (start := max(start, resume)) < end:
                clock, lags = Clock(start, self._period), math.ceil((end - start) / self._period)
                if (sighting := sight(self._signal, clock, lags, mark, earliest=True)) is None:
                    break
                seen |= sighting.significance > _SURE_MARK
                alignment = self._from_mark(marked, sighting)
                found += filter(None, [alignment])
                # The next start mark cannot come before this playing has ended.
                resume = sighting.clock.at(self._pattern.end_mark - self._pattern.start_mark)
        return found, seen

    def _from_mark(self, marked: Features, sighting: Sighting) -> Alignment | None:
        signal, pattern = self._signal, self._pattern
        clock, distance = (
            sighting.clock.shifted(-self._pattern.start_mark),
            pattern.end_mark - self._pattern.start_mark,
        )
        spans = [range(self._pattern.start_mark, self._pattern.start_mark + self._mark)]
        reach = math.ceil(3 * MOST_CLOCK_ERROR * distance) + 4
        end_mark = marked.whole(pattern.end_mark, pattern.end_mark + self._mark)[:2]
        # From well before its place: if the start was an echo, the first response here shows it up.
        back = reach + min(max(8 * pattern.nodes, 1024), pattern.slots)
        end = sight(
            signal, clock.shifted(pattern.end_mark - back), back + reach, end_mark, earliest=True
        )
        if end and end.clock.start < clock.at(pattern.end_mark - reach):
            self._doubt = (
                "It begins after the start mark. Record more of the time before the trigger."
            )
            return None
        self._doubt = (
            "It has the start mark, but what follows is not this masked input. Check that the "
            "generator played the whole waveform at its rate, and the record for a gap or a jump."
        )
        if end and end.clock.at(self._mark) < len(signal):
            period = (
                self._period
                if self._fixed_period
                else (end.clock.start - sighting.clock.start) / distance
            )
            clock = Clock(sighting.clock.start - self._pattern.start_mark * period, period)
            spans += [range(pattern.slots), range(pattern.end_mark, pattern.end_mark + self._mark)]
        elif tracked := self._track(clock, self._pattern.start_mark + self._mark // 2, sighting):
            clock = tracked[0]
            spans.append(tracked[1])
        else:
            if clock.at(pattern.slots) > len(signal):
                self._doubt = "It ends just after the start mark. Record for longer."
            return None
        alignment = self._refined("sync marks", marked, clock, spans, spans[1])
        if alignment is None:
            return None
        rows = range(pattern.steps) if len(spans) == 3 else alignment.rows
        return replace(
            alignment,
            rows=rows,
            cut_short=len(spans) < 3,
            confidence=max(alignment.confidence, sighting.significance),
        )

    def _by_input(self) -> list[Alignment]:
        """Try stretches of the input, from its beginning on, until one is in the trace."""
        pattern = self._pattern
        held = int(len(self._signal) / self._period)
        length = min(max(_ANCHOR_STEPS * pattern.nodes, _ANCHOR_SLOTS), pattern.slots, held // 2)
        spacing = max(min(held, pattern.slots) // 4, length, pattern.slots // _MOST_ANCHORS)
        for anchor in range(0, pattern.slots - length + 1, spacing) if length >= 64 else ():
            if found := list(self._from_anchor(anchor, length)):
                return found
        return []

    def _from_anchor(self, anchor: int, length: int) -> Iterator[Alignment]:
        reference = self.features.varying(anchor, anchor + length)[:2]
        # Over a long stretch the clocks' difference would smear the peak, so ratios are tried.
        tries = 0 if self._fixed_period else int(MOST_CLOCK_ERROR * length / 1.2 + 0.5)
        periods = self._period * (1 + 1.2 / length * np.arange(-tries, tries + 1))
        resume = -math.inf
        for start, lags in track(list(chunks(self._signal, 0, self._period, length)), "Searching"):
            end = start + lags * self._period
            while (start := max(start, resume)) < end:
                # One playing at most, so that the best peak is not that of a later one.
                lags = min(math.ceil((end - start) / self._period), self._pattern.slots)
                tried = (
                    sight(self._signal, Clock(start, period), lags, reference, earliest=False)
                    for period in periods
                )
                best = max(filter(None, tried), key=lambda one: one.significance, default=None)
                resume = start + lags * self._period
                if best and (alignment := self._from_input(best, anchor, length)):
                    yield alignment
                    resume = max(alignment.clock.at(self._pattern.slots + anchor - 2), start + 1)

    def _from_input(self, sighting: Sighting, anchor: int, length: int) -> Alignment | None:
        tracked = self._track(sighting.clock.shifted(-anchor), anchor + length // 2, sighting)
        if tracked is None:
            return None
        clock, span = tracked
        # The mask alone makes peaks at whole steps, and this turns them away cheaply.
        if not self._followed("masked input", clock, span):
            return None
        offset = first_response(self._signal, self.features, clock, span, sighting.power)
        if offset is None:
            self._doubt = (
                "It follows the masked input at several places equally well, as it does when the "
                "input is smooth, periodic or short, and it lacks this experiment's sync marks. "
                "Play the waveform from `tdrsim waveform`, or give the start and the period."
            )
            return None
        return self._refined("masked input", self.features, clock.shifted(offset), [span], span)

    def _track(self, clock: Clock, anchor: int, sighting: Sighting) -> tuple[Clock, range] | None:
        tracked = track_clock(
            self._signal, self.features, clock, anchor, sighting.power, sighting.sign
        )
        return (clock, tracked[1]) if tracked and self._fixed_period else tracked

    def _refined(
        self, method: str, features: Features, clock: Clock, spans: list[range], inputs: range
    ) -> Alignment | None:
        """Fit the edges, and then accept the clock only if the rows follow it."""
        held = clock.slots_within(len(self._signal))
        spans = [range(max(span.start, held.start), min(span.stop, held.stop)) for span in spans]
        spans = [span for span in spans if len(span) >= 32]
        if not spans:
            return None
        clock, wander = fit_edges(
            self._signal, features, clock, spans, fixed_period=self._fixed_period
        )
        if (alignment := self._followed(method, clock, inputs)) is None:
            return None
        if lost := alignment.match.lost_rows(alignment.rows):
            self._doubt = (
                f"Rows {lost.start} to {lost.stop} do not follow the masked input, though others "
                "do. The record has a gap or a jump there, or the device or input changed."
            )
            return None
        if wander:
            self._doubt = (
                f"Part of it is {wander:g} slots or more off the clock that fits the rest. The "
                "record has a gap or a jump, or a clock wanders: share a 10 MHz reference."
            )
            return None
        return alignment

    def _followed(self, method: str, clock: Clock, inputs: range) -> Alignment | None:
        """The alignment on this clock, unless chance could explain how the rows follow it."""
        held = clock.slots_within(len(self._signal))
        slots = range(max(inputs.start, held.start), min(inputs.stop, held.stop))
        if not (trusted := rows_within(slots, self.features)):
            return None
        match = match_rows(self._signal, self.features, clock, trusted)
        alignment = self._described(method, clock, match.driven_rows(), match)
        # Few rows cannot be that sure. Marks vouch for them, and so does a short input's whole.
        rows = len(alignment.rows) if method == "sync marks" else self._pattern.steps
        # Two smooth series can run alike for a while, by chance.
        alike = 1.0 if method == "sync marks" else self.features.alike_rows
        sure = alignment.confidence >= min(_SURE[method] * math.sqrt(alike), 0.4 * math.sqrt(rows))
        return alignment if sure and alignment.correlation >= LEAST_CORRELATION else None

    def _described(self, method: str, clock: Clock, rows: range, match: Match) -> Alignment:
        return Alignment(
            method=method,
            clock=clock,
            rows=rows,
            clock_ratio=clock.period / self._period,
            polarity=1 if match.slope >= 0 else -1,
            correlation=match.correlation(rows),
            confidence=match.significance(rows),
            match=match,
            cut_short=method != "given" and rows.stop < self._pattern.steps,
        )
