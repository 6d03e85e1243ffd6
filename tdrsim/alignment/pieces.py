"""Putting playings together: repeats are averaged, and consecutive parts are joined."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tdrsim.alignment.agreement import check_repeats, departures
from tdrsim.alignment.channels import Located
from tdrsim.alignment.result import Alignment
from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.rows import blocks
from tdrsim.signals.state_noise import variation

# Where a part begins and ends is known to a few rows.
_EDGE_ROWS = 6
_SLOTS_AT_ONCE, _MIN_ROWS_AT_ONCE = 1 << 16, 100


@dataclass(frozen=True, eq=False)
class Piece:
    """The ``rows`` of a pattern that one playing in one capture supplies."""

    capture: Located
    alignment: Alignment
    rows: range

    @property
    def label(self) -> str:
        several = len(self.capture.alignments) > 1
        return (
            self.capture.source
            + several * f" (playing {self.capture.alignments.index(self.alignment) + 1})"
        )

    def states(self, start: int, stop: int) -> Floats:
        return self.alignment.cutter.states(range(start, stop))

    @property
    def unsure_rows(self) -> list[int]:
        """Those so near an end of the playing that lost samples might not show."""
        rows, (first, last) = self.alignment.rows, self.alignment.unsure
        return [row for row in {*rows[:first], *rows[len(rows) - last :]} if row in self.rows]


class MissingRowsError(InputError):
    """The traces together do not hold every row."""


def arrange(captures: Sequence[Located], rows: range) -> list[list[Piece]]:
    """Repeats, each as its pieces in order. Either every capture holds all rows, or none does."""
    for first, second in itertools.combinations(captures, 2):
        codes = [capture.kept[0].codes for capture in (first, second)]
        if np.array_equal(codes[0][:1000], codes[1][:1000]) and np.array_equal(codes[0], codes[1]):
            raise InputError(f"{first.source} and {second.source} hold the same samples. Name one.")
    whole = {
        capture: [Piece(capture, one, rows) for one in capture.alignments if _holds(one.rows, rows)]
        for capture in captures
    }
    if not any(whole.values()):
        return [_joined(captures, rows)]
    for capture, pieces in whole.items():
        if not pieces:
            raise MissingRowsError(
                f"{_holdings([capture])}, and the other traces all of {rows.start} to {rows.stop}. "
                f"{_flaws([capture])}A repeat that lacks rows is not padded: leave it out."
            )
    return [[piece] for pieces in whole.values() for piece in pieces]


def _holds(held: range, rows: range) -> bool:
    return held.start <= rows.start and rows.stop <= held.stop


def _holdings(captures: Sequence[Located]) -> str:
    return "; ".join(
        f"{capture.source} holds rows "
        + " and ".join(f"{one.rows.start} to {one.rows.stop}" for one in capture.alignments)
        for capture in captures
    )


def _flaws(captures: Sequence[Located]) -> str:
    flaws = (one.flaw() for capture in captures for one in capture.alignments)
    return "".join(f"{flaw} " for flaw in itertools.islice(filter(None, flaws), 3))


def _joined(captures: Sequence[Located], rows: range) -> list[Piece]:
    parts = [Piece(capture, one, one.rows) for capture in captures for one in capture.alignments]
    parts.sort(key=lambda part: (part.rows.start, -part.rows.stop))
    chain = parts[:1]
    for part in parts[1:]:
        if part.rows.stop > chain[-1].rows.stop:
            chain.append(part)
    chain = [part for part in chain if part.rows.stop > rows.start and part.rows.start < rows.stop]
    borders = [rows.start, *(_border(*pair) for pair in itertools.pairwise(chain)), rows.stop]
    if (
        not chain
        or None in borders
        or not _holds(range(chain[0].rows.start, chain[-1].rows.stop), rows)
    ):
        flaws = _flaws(captures)
        remedy = (
            f"{flaws}Record it again, or choose the rows that it holds with --rows."
            if flaws
            else "Missing rows are not padded. Record for longer, or choose rows with --rows."
        )
        raise MissingRowsError(
            f"{_holdings(captures)}, and the experiment needs {rows.start} to {rows.stop}. {remedy}"
        )
    edges = [min(max(border or 0, rows.start), rows.stop) for border in borders]
    pieces = [
        replace(part, rows=range(*span))
        for part, span in zip(chain, itertools.pairwise(edges), strict=True)
    ]
    pieces = [piece for piece in pieces if piece.rows]
    for capture in captures:
        if not any(piece.capture is capture for piece in pieces):
            raise InputError(
                f"{_holdings(captures)}. So {capture.source} is neither a whole repeat nor a part "
                "that is needed. Leave it out, or choose the rows that all hold with --rows."
            )
    return pieces


def _border(earlier: Piece, later: Piece) -> int | None:
    """The row at which the later part takes over, or None if rows are missing between them."""
    # As late as is safe, since the later part may have begun from rest.
    border = earlier.rows.stop - _EDGE_ROWS
    if border >= later.rows.start:
        return border
    # Each part ends in a few rows of doubt, which are then left out of training and test.
    border = max(border, later.alignment.held_rows.start)
    near = later.rows.start - earlier.rows.stop <= 2 * _EDGE_ROWS
    return border if near and border <= earlier.rows.stop else None


class Averager:
    """Cuts every repeat, and refuses to average those that differ by more than noise explains.

    ``noise`` is the expected RMS noise of one repeat's states, if known. ``counted`` marks the
    rows to compare: in the washout a looping generator's repeats rightly differ.
    """

    def __init__(
        self,
        repeats: list[list[Piece]],
        counted: NDArray[np.bool_],
        noise: float | None,
    ) -> None:
        self._repeats, self._counted, self._noise = repeats, counted, noise
        self._squares = np.zeros(len(repeats) + 1)

    @property
    def disagreement(self) -> float | None:
        """A repeat's RMS departure from what they share, over the states' variation."""
        if len(self._repeats) < 2 or not self._squares[-1]:
            return None
        return math.sqrt(self._squares[:-1].mean() / self._squares[-1])

    def states(self) -> Iterator[Floats]:
        first = self._repeats[0][0]
        if len(self._repeats) == 1:
            for piece in self._repeats[0]:
                for block in self._blocks(piece):
                    yield piece.states(block.start, block.stop)
            return
        for block in self._blocks(first):
            cuts = np.array([piece.states(block.start, block.stop) for (piece,) in self._repeats])
            counted = self._counted[block.start - first.rows.start : block.stop - first.rows.start]
            if counted.sum() > 1:
                self._compare(
                    cuts[:, counted], block, judge=counted.sum() >= min(20, self._counted.sum())
                )
            yield cuts.mean(axis=0)

    def _blocks(self, piece: Piece) -> Iterator[slice]:
        at_once = max(_SLOTS_AT_ONCE // piece.capture.pattern.nodes, _MIN_ROWS_AT_ONCE)
        return blocks(piece.rows.start, piece.rows.stop, at_once, "Cutting")

    def _compare(self, cuts: Floats, block: slice, judge: bool) -> None:
        self._squares += (
            cuts.shape[1] * np.append(departures(cuts), variation(cuts.mean(axis=0))) ** 2
        )
        if judge:
            pieces = [piece for (piece,) in self._repeats]
            period = min(piece.alignment.clock.period for piece in pieces)
            rows = range(block.start, block.stop)
            check_repeats(cuts, [piece.label for piece in pieces], rows, period, self._noise)
