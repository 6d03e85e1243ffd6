"""Checking, row by row, that a trace on a given clock really follows the masked input."""

import math
from dataclasses import dataclass

import numpy as np

from tdrsim.checks import Floats
from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.innovations import Features, fit_predictor, innovations, regress

_SLOTS_AT_ONCE = 1 << 15
_FITTED_STRETCHES = 4
# The least rows and slots of the blocks that are checked.
_BLOCKS = ((3, 150), (10, 500), (40, 2048))
_SURE = 8.0
# A block whose response is below this share of the usual one has lost the drive.
_LOST_SHARE = 0.3
_EDGE_ROWS = 4


@dataclass(frozen=True, eq=False)
class Match:
    """Each row's sums over its slots, for the rows from ``first`` that the record has room for.

    ``expected``, ``agreed`` and ``seen`` are the products of the predicted and the measured
    innovations, without the part that repeats every step. ``presence`` is positive where a row
    looks more like its drive than like silence.
    """

    first: int
    nodes: int
    slope: float
    """Volts of response for a rise of the drive: its sign is the polarity."""
    expected: Floats
    agreed: Floats
    seen: Floats
    presence: Floats

    def driven_rows(self) -> range:
        """The one run of rows in which the drive is present."""
        totals = np.append(0, np.cumsum(self.presence))
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        start = int(totals[: stop + 1].argmin())
        # Rests and weak inputs at either end say little, and are given the benefit of the doubt.
        doubt = _EDGE_ROWS * (totals[stop] - totals[start]) / max(stop - start, 1)
        start = 0 if totals[start] > -doubt else start
        stop = len(self.presence) if totals[-1] > totals[stop] - doubt else stop
        return range(self.first + start, self.first + stop)

    def correlation(self, rows: range) -> float:
        expected, agreed, seen = (
            self._of(sums, rows).sum() for sums in (self.expected, self.agreed, self.seen)
        )
        return float(agreed / math.sqrt(max(expected * seen, 1e-300)))

    def significance(self, rows: range) -> float:
        """In standard deviations of what another input under the same mask would give."""
        agreed = self._of(self.agreed, rows)
        return float(agreed.sum() / max(float(np.linalg.norm(agreed)), 1e-300))

    def lost_rows(self, rows: range) -> range | None:
        """The first block that clearly does not follow the drive, if there is one."""
        expected, agreed, seen = (
            self._of(sums, rows) for sums in (self.expected, self.agreed, self.seen)
        )
        wanted = expected * agreed.sum() / max(expected.sum(), 1e-300)
        terms = np.array([wanted, agreed, expected * seen / (4 * self.nodes), expected])
        totals = np.cumsum(np.pad(terms, [(0, 0), (1, 0)]), axis=1)
        for least_rows, least_slots in _BLOCKS:
            length = min(max(least_rows, least_slots // self.nodes), len(rows))
            due, got, variance, energy = totals[:, length:] - totals[:, :-length]
            # Echoes a whole step apart scatter a few rows more than independent slots would.
            scatter = np.quantile((due - got) ** 2 / np.maximum(energy, 1e-300), 0.68) * energy
            lost = (got < _LOST_SHARE * due) & (
                due - got > _SURE * np.sqrt(np.abs(np.maximum(variance, scatter)))
            )
            if (lost := lost & (energy > 0.05 * energy.mean())).any():
                return rows[lost.argmax() :][:length]
        return None

    def gain_drift(self, rows: range) -> float:
        """How much stronger the response is in the last third than in the first, as a fraction."""
        third = max(len(rows) // 3, 1)
        first, last = (
            self._of(self.agreed, part).sum() / max(self._of(self.expected, part).sum(), 1e-300)
            for part in (rows[:third], rows[-third:])
        )
        return float(2 * (last - first) / max(abs(first) + abs(last), 1e-300))

    def presence_in(self, rows: range) -> Floats:
        return self._of(self.presence, rows)

    def _of(self, sums: Floats, rows: range) -> Floats:
        return sums[rows.start - self.first : rows.stop - self.first]


def rows_within(slots: range, features: Features) -> range:
    nodes = features.pattern.nodes
    first = max(-(-slots.start // nodes), 0)
    return range(first, max(min(slots.stop // nodes, features.pattern.steps), first))


def match_rows(signal: Signal, features: Features, clock: Clock, trusted: range) -> Match:
    """Fit the response on some of the ``trusted`` rows, and hold every row against it."""
    nodes = features.pattern.nodes
    at_once = max(_SLOTS_AT_ONCE // nodes, 1)
    length = min(max(at_once // 2, 64), len(trusted))
    starts = np.unique(
        np.linspace(trusted.start, trusted.stop - length, _FITTED_STRETCHES).astype(int)
    )
    spans = [(start * nodes, (start + length) * nodes) for start in starts]
    predictor = fit_predictor(
        np.array([signal.cut(clock, start - 4, stop) for start, stop in spans])
    )

    def measured(start: int, stop: int) -> Floats:
        return innovations(signal, clock, start, stop, predictor).reshape(-1, nodes)

    def columns(start: int, stop: int) -> Floats:
        varying = features.varying(start - 1, stop)
        return np.vstack([varying[:, 1:], varying[:, :-1]])

    values = np.vstack([measured(*span) for span in spans])
    known = np.hstack([columns(*span) for span in spans])
    # A constant for each node takes up what repeats every step.
    grouped = known.reshape(len(known), -1, nodes)
    within = grouped - grouped.mean(axis=1, keepdims=True) * features.centred
    weights = regress(within.reshape(known.shape), values.ravel())
    usual = values - (weights @ known).reshape(-1, nodes)
    repeating = usual.mean(axis=0) if features.centred else np.full(nodes, usual.mean())
    rows = rows_within(clock.slots_within(len(signal)), features)
    sums = np.empty((4, len(rows)))
    for first in range(0, len(rows), at_once):
        part = rows[first : first + at_once]
        span = part.start * nodes, part.stop * nodes
        seen, expected = measured(*span) - repeating, (weights @ columns(*span)).reshape(-1, nodes)
        drive = expected + repeating - repeating.mean()
        pairs = [
            (expected, expected),
            (expected, seen),
            (seen, seen),
            (drive, seen - expected + drive / 2),
        ]
        sums[:, first : first + at_once] = [np.einsum("ij,ij->i", *pair) for pair in pairs]
    return Match(rows.start, nodes, float(weights[0]), *sums)
