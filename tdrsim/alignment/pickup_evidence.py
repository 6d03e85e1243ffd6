"""What a trace shows of pickup.

Two things show it. Before the start mark's response has arrived, the trace holds nothing else.
And a row cannot follow what is new in a later input. A reservoir does predict a smooth input, but
its prediction is spread over the nodes in its own way, and not as the mask spreads the input. So
each later step is weighed by how much of it no pickup explains.
"""

import math
from typing import NamedTuple

import numpy as np

from tdrsim.alignment.features import box_sums, correlations
from tdrsim.alignment.pickup import Pickup, Term
from tdrsim.alignment.rows import PAST_STEPS, past_terms
from tdrsim.alignment.slots import Clock, Signal, overlap, whole_rows
from tdrsim.core.checks import Floats
from tdrsim.signals.pattern import Pattern
from tdrsim.signals.window import Window

_QUIET_SLOTS, _STEADY = 32, 9
_NEAR_STEPS = 3
_DIRECTIONS = 64
_TRIED_LEADS = 3
_FORECASTING_STEPS, _FORECASTING_TERMS = 10, 64
# The share of a later input's variance that a row may explain.
_HARMLESS_LEAK = 0.05


class Groups(NamedTuple):
    """Groups of ``size`` values, each with a noise of its own that is no less than 1.

    ``products`` are among the terms and, last, the trace.
    """

    products: Floats
    size: int

    @staticmethod
    def of(columns: list[Floats]) -> "Groups":
        stacked = np.stack(columns, axis=1)
        return Groups(stacked @ stacked.transpose(0, 2, 1), stacked.shape[2])


class Rows:
    """The rows' dependence on each later step, in units of its noise, and what else they hold."""

    def __init__(
        self,
        signal: Signal,
        pattern: Pattern,
        clock: Clock,
        slots: range,
        window: Window,
        guard: int,
    ) -> None:
        # A later step's lagged columns hold inputs that have been played already.
        columns = pattern.column_sources
        newest = [
            index
            for index, (channel, lag) in enumerate(columns)
            if lag == min(other[1] for other in columns if other[0] == channel)
        ]
        nodes, width = pattern.nodes, 2 * len(newest)
        self._pattern, self._clock, self._guard = pattern, clock, guard
        rows = whole_rows(slots, nodes)[PAST_STEPS + guard // nodes :][
            : max((1 << 17) // nodes, 600)
        ]
        # Where the lead is several rows long, the quiet before a mark shows pickup well enough.
        quiet = pattern.marked and clock.at(pattern.start_mark - 4 * nodes) > 0
        steps = _NEAR_STEPS if quiet else min(max(8, 1024 // nodes), 32)
        self._steps = min(steps, len(rows) // (8 * width))
        rows = rows[: max(len(rows) - self._steps, 0)]
        self.floor, self._terms = 0.0, dict[Term, tuple[Floats, Floats]]()
        self._reach = self._steps * nodes + guard
        if not self._steps:
            return
        # Rows end early here, so that the response's own foot is no leak.
        self._slots = range(rows.start * nodes - guard, rows.stop * nodes - guard)
        states = signal.cut(clock, self._slots.start, self._slots.stop, window).reshape(-1, nodes)
        later = pattern.columns[np.add.outer(np.array(rows), 1 + np.arange(self._steps))]
        later = later[..., newest]
        later = np.concatenate([later, later**2], axis=2).reshape(len(rows), -1)
        past = np.hstack([past_terms(pattern, rows), _forecasting_terms(pattern, rows)])
        self._basis, triangle = np.linalg.qr(np.hstack([past, later]))
        self._past = past.shape[1]
        news = triangle[self._past :, self._past :].reshape(self._steps, width, self._steps, width)
        self._news = np.sum(news[..., : len(newest)] ** 2, axis=(1, 3))
        """How much of each later step (columns) is first known at each step (rows)."""
        # Whether the past foretells the next input by more than chance.
        explained = np.sum(triangle[1 : self._past, self._past] ** 2) / np.sum(
            triangle[1:, self._past] ** 2 + 1e-300
        )
        self._foretold = explained > 0.02 + 2 * self._past / len(rows)
        left = states - self._basis @ (self._basis.T @ states)
        self.floor = 1e-3 * float(states.std())
        self._whitening = _Whitening(left, len(rows) - self._basis.shape[1], self.floor)
        self._sampled = slice(None, None, max(states.size >> 15, 1))
        self._states, self._trace = states, self._parts(states)

    def groups(self, terms: list[Term]) -> list[Groups]:
        if not self._steps:
            return []
        parts = [*map(self._of, terms), self._trace]
        return [Groups.of([part[index] for part in parts]) for index in (0, 1)]

    def likeliest(self, terms: list[Term], weights: Floats) -> list[Term]:
        if not self._steps:
            return []
        nodes, left = self._pattern.nodes, self._left(terms, weights)
        trust = 1 / np.maximum(np.mean(left**2, axis=1), 1)
        weighed = self._whitening((left * trust[:, np.newaxis]).reshape(-1, nodes))
        series = (self._basis[:, self._past :] @ weighed).ravel()
        reach = self._reach
        if self._foretold and self._pattern.marked:
            # So far ahead, a smooth input holds nothing new, and the loop's echoes pass for pickup.
            reach = min(reach, _NEAR_STEPS * nodes + self._guard)
        drive = Term(0).values(
            self._pattern, self._clock, range(self._slots.start, self._slots.stop + reach)
        )
        leads = np.arange(self._guard + 1, reach)
        scores = correlations(np.array([drive, drive**2]), series, reach)[:, reach + leads]
        # A lead between whole steps takes some nodes from each of two later inputs.
        steps, sizes = np.arange(self._steps + 1), np.append(0, trust @ self._news)
        shares = np.interp((leads - self._guard) / nodes, steps, sizes) + 1e-300
        best = np.argsort(scores**2 / shares, axis=1)[:, -_TRIED_LEADS:]
        return [Term(lead, power) for power in (1, 2) for lead in leads[best[power - 1]].tolist()]

    def leak(self, pickup: Pickup) -> bool:
        """Whether the rows tell something of a later input that its own past does not.

        What the first half of them shows must show in the second too, as noise would not.
        """
        if not self._steps or self._foretold:
            return False
        left = pickup.values(self._pattern, self._clock, self._slots).reshape(self._states.shape)
        left = self._states - left
        past, later = np.split(self._basis, [self._past], axis=1)
        left -= past @ (past.T @ left)
        halves = np.array_split(np.arange(len(left)), 2)
        whitening = _Whitening(left, len(left) - self._past, self.floor)
        first, second = (whitening(later[half].T @ left[half]) for half in halves)
        shared = np.sum(first * second, axis=1)
        even = whitening(left[: _DIRECTIONS * 8])
        chance = float(np.linalg.norm(even @ even.T)) / len(even) / 2
        return bool((shared > max(7 * chance, _HARMLESS_LEAK * len(left) / 4)).any())

    def _left(self, terms: list[Term], weights: Floats) -> Floats:
        taken = (weight * self._of(term)[0] for term, weight in zip(terms, weights, strict=True))
        return self._trace[0] - sum(taken)

    def _of(self, term: Term) -> tuple[Floats, Floats]:
        if term not in self._terms:
            values = term.values(self._pattern, self._clock, self._slots)
            later, rest = self._parts(values.reshape(-1, self._pattern.nodes))
            # Only the sampling phase may be read from the rest, which a smooth input foretells.
            seen = term.lead < self._reach
            self._terms[term] = later * seen, rest * bool(term.harmonic)
        return self._terms[term]

    def _parts(self, rows: Floats) -> tuple[Floats, Floats]:
        along = self._basis.T @ rows
        rest = rows[self._sampled] - self._basis[self._sampled] @ along
        later = self._whitening(along[self._past :])
        return later.reshape(self._steps, -1), self._whitening(rest).reshape(1, -1)


def _forecasting_terms(pattern: Pattern, rows: range) -> Floats:
    """Random smooth functions of the last inputs, which foretell the next much as a reservoir does.

    What a reservoir foretells beyond them would hide faint pickup.
    """
    steps = np.subtract.outer(np.array(rows), np.arange(_FORECASTING_STEPS))
    past = pattern.columns[steps].reshape(len(rows), -1)
    past = (past - past.mean(axis=0)) / (past.std(axis=0) + 1e-300)
    random, count = np.random.default_rng(0), min(_FORECASTING_TERMS, len(rows) // 16)
    weights = random.normal(0, 1.25 / math.sqrt(past.shape[1]), (past.shape[1], count))
    terms: Floats = np.tanh(past @ weights + random.standard_normal(count))
    return terms


class _Whitening:
    """It scales rows so that what the inputs leave unexplained is alike in every direction."""

    def __init__(self, left: Floats, freedom: int, floor: float) -> None:
        nodes = left.shape[1]
        count = min(_DIRECTIONS, nodes - 1, freedom // 4)
        probe = np.random.default_rng(0).standard_normal((len(left), count))
        basis = np.linalg.qr(left.T @ (left @ (left.T @ probe)))[0]
        along = left @ basis
        strengths, turns = np.linalg.eigh(along.T @ along / freedom)
        rest = (np.sum(left**2) / freedom - strengths.sum()) / (nodes - count)
        self._noise = math.sqrt(max(rest, floor**2, 1e-300))
        self._directions = basis @ turns
        self._taken = 1 - self._noise / np.sqrt(np.maximum(strengths, self._noise**2))

    def __call__(self, rows: Floats) -> Floats:
        taken: Floats = (rows @ self._directions * self._taken) @ self._directions.T
        return (rows - taken) / self._noise


class Lead:
    """The quiet before the start mark's response, latest slot first."""

    def __init__(
        self,
        signal: Signal,
        pattern: Pattern,
        clock: Clock,
        slots: range,
        window: Window,
        guard: int,
        floor: float,
    ) -> None:
        self._pattern, self._clock, self._guard = pattern, clock, guard
        stop = pattern.start_mark - guard
        whole_mark = pattern.marked and slots.start <= pattern.start_mark
        # Further back, a generator that loops played this very mark.
        quiet = range(stop - min(len(pattern.known_slots) // 2, 1 << 16) * whole_mark, stop)
        self._slots = overlap(quiet, clock.slots_within(len(signal)))
        self._means = _steadied(
            signal.cut(clock, self._slots.start, self._slots.stop, window)[::-1]
        )
        mark = signal.cut(
            clock, pattern.start_mark, pattern.start_mark + pattern.layout.mark, window
        )
        self._floor = max(floor, 1e-3 * float(mark.std()), 1e-300)

    def groups(self, terms: list[Term]) -> list[Groups]:
        count = min(max(term.lead for term in terms) - self._guard + _QUIET_SLOTS, len(self._means))
        if count < _QUIET_SLOTS // 2:
            return []
        columns = np.array([*(self._of(term, count) for term in terms), self._means[:count]])
        columns /= self._floor
        return [Groups((columns @ columns.T)[np.newaxis], count * (_STEADY - 2) // _STEADY)]

    def likeliest(self, terms: list[Term], weights: Floats) -> list[Term]:
        if (count := len(self._means)) < _QUIET_SLOTS // 2:
            return []
        taken = (
            weight * self._of(term, count) for term, weight in zip(terms, weights, strict=True)
        )
        left, lengths = self._means - sum(taken), 1 + np.arange(count)
        first = self._pattern.start_mark
        drive = self._from_mark(Term(0), range(first, first + count))
        found = []
        for power in (1, 2):
            # With each longer lead, one more slot of the quiet meets the mark's beginning.
            steadied = _steadied(drive**power)
            products = correlations(steadied, left[::-1], count)[1 : count + 1]
            energies = np.cumsum(left**2 + self._floor**2) * np.cumsum(steadied**2 + 1e-9)
            evidence = -(lengths - 3).clip(0) * np.log1p(-(products**2) / energies)
            found.append(Term(self._guard + 1 + int(evidence.argmax()), power))
        return found

    def _of(self, term: Term, count: int) -> Floats:
        slots = self._slots[-count - _STEADY :]
        return _steadied(self._from_mark(term, slots)[::-1])[:count]

    def _from_mark(self, term: Term, slots: range) -> Floats:
        """The masked input is left out, since a generator that loops has just played its like."""
        pattern, values = self._pattern, term.values(self._pattern, self._clock, slots)
        values[max(pattern.start_mark + pattern.layout.mark - term.lead - slots.start, 0) :] = 0
        return values


def _steadied(values: Floats) -> Floats:
    """Without hum and drift, which a few slots of quiet could not tell from pickup."""
    if not len(values):
        return values
    around = box_sums(np.pad(values, _STEADY // 2, "reflect"), _STEADY)
    return values - around[: len(values)] / _STEADY
