"""Which rows of a trace follow the drive."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tdrsim.alignment.features import Features, box_sums, innovations
from tdrsim.alignment.loop import Loop
from tdrsim.alignment.row_sums import RowSums
from tdrsim.alignment.search import Detection
from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.core.checks import Floats, Integers
from tdrsim.signals.pattern import Pattern

PAST_STEPS = 24
"""How far back a row is predicted from."""

_ROWS_PER_TERM = 8
_SLOTS_AT_ONCE = 1 << 18
_SHORTEST_DROPOUT = 16
# A short dropout may show only where it ends.
_SPLICED_ROWS = 2
# A spike has so many times the mean power, and its misfit outlasts it by so many cells.
_SPIKE, _LOUD_CELLS = 5, 12


def significance(
    signal: Signal, features: Features, clock: Clock, rows: range, detection: Detection
) -> float:
    """How well the rows follow this input, in deviations of what another input would give."""
    nodes, width = features.pattern.nodes, detection.width
    slots = features.telling(range(rows.start * nodes, rows.stop * nodes))
    slots = slots[: len(slots) // nodes * nodes]
    seen = innovations(signal, clock, slots.start, slots.stop).reshape(-1, nodes)
    seen -= seen.mean(axis=0) if features.centred and len(seen) else 0
    first = slots.start - width // 2
    drive = box_sums(features.varying(first, first + len(slots))[detection.power], width)
    agreed = detection.sign * np.einsum("ij,ij->i", seen, drive.reshape(-1, nodes))
    return float(agreed.sum() / max(float(np.linalg.norm(agreed)), 1e-300))


def following(sums: RowSums) -> range:
    """The longest run of rows that look like their drive, and not like silence or another input."""
    present, agreeing = _best_run(sums.presence), sums.agreed - sums.expected / 2
    rows = sums.rows[present]
    # Where the clock is still far off, other rows may agree best by chance.
    return overlap(rows, sums.rows[_best_run(agreeing)]) or rows[_best_run(agreeing[present])]


def _best_run(scores: Floats) -> slice:
    totals = np.append(0, np.cumsum(scores))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    if stop - start < 2:
        return slice(start, stop)
    # A run that drifts upwards falls back by this much once in about e² runs, by chance.
    mean, variance = scores[start:stop].mean(), scores[start:stop].var()
    chance = mean + variance / mean
    inside = totals[start : stop + 1]
    fallen = np.maximum.accumulate(inside) - inside
    if fallen.max() > 15 * chance:
        gap = start + int(fallen.argmax())
        before, after = _best_run(scores[:gap]), _best_run(scores[gap:])
        after = slice(gap + after.start, gap + after.stop)
        return max(before, after, key=lambda run: run.stop - run.start)
    # Rests and weak inputs at either end say little, and are given the benefit of the doubt.
    start = 0 if totals[start] > -4 * chance else start
    return slice(start, len(scores) if totals[-1] > totals[stop] - 4 * chance else stop)


def splice(sums: RowSums, rows: range, nodes: int) -> range | None:
    """The rows about the first place where a trace breaks, or stands still, against its drive."""
    own = sums.within(range(rows.start, rows.stop + _SPLICED_ROWS))
    if len(own.rows) < PAST_STEPS:
        return None
    broken = own.worst > max(_rare(own.worst), 4 * own.largest.max())
    broken |= own.missed > max(_rare(own.missed), own.change.mean() / nodes)
    if not broken.any():
        return None
    row = own.rows[int(broken.argmax())]
    return range(row - _SPLICED_ROWS, row + 1)


def _rare(errors: Floats) -> float:
    """What chance never reaches. The wider most errors are spread, the further their tail goes."""
    usual, high = np.quantile(errors, [0.5, 0.9]) + 1e-300
    return float(2.5 * high * (high / usual) ** 3)


def past_terms(pattern: Pattern, rows: range) -> Floats:
    """Functions of each row's own and earlier inputs, the likeliest to matter first."""
    steps = np.subtract.outer(np.array(rows), np.arange(PAST_STEPS))
    past = np.where(steps[..., np.newaxis] >= 0, pattern.columns[np.maximum(steps, 0)], 0.0)
    past -= past[:, 0].mean(axis=0)
    past /= past[:, 0].std(axis=0) + 1e-300
    now, recent = past[:, :1], past[:, 1:4]
    terms = [now, now**2, recent, now**3, past[:, 4:8], recent**2, now * recent, past[:, 8:]]
    terms += [recent[:, :1] * past[:, 2:4]]
    columns = np.concatenate(terms, axis=1).reshape(len(rows), -1)
    count = min(len(rows) // _ROWS_PER_TERM, 4 * PAST_STEPS)
    return np.column_stack([np.ones(len(rows)), columns[:, :count]])


def strays(states: Callable[[range], Floats], pattern: Pattern, rows: range) -> range | None:
    """The first rows that are far from what the inputs predict, where the others are near it.

    Each node has its own fit, which takes in every echo. The first rows have an unknown past.
    """
    rows = rows[PAST_STEPS:]
    at_once = max(_SLOTS_AT_ONCE // pattern.nodes, 128 * _ROWS_PER_TERM)
    if len(rows) < 16 * _ROWS_PER_TERM:
        return None
    for first in range(0, len(rows), at_once):
        # The last block reaches back, to be as long as the others.
        block = rows[max(min(first, len(rows) - at_once), 0) :][:at_once]
        if (found := _strays(states(block), past_terms(pattern, block))).any():
            start = int(found.argmax())
            return block[start : start + int(np.append(~found[start:], True).argmax())]
    return None


def _strays(states: Floats, terms: Floats) -> NDArray[np.bool_]:
    nodes = states.shape[1]
    gram = terms.T @ terms + 1e-9 * len(terms) * np.eye(terms.shape[1])
    predicted = terms @ np.linalg.solve(gram, terms.T @ states)
    left = states - predicted
    # Hum, drift and a high-pass's settling move the level slowly, and spoil no row.
    levels = np.pad(left.mean(axis=1), _ROWS_PER_TERM, "reflect")
    around = np.lib.stride_tricks.sliding_window_view(levels, 2 * _ROWS_PER_TERM + 1)
    left -= np.median(around, axis=1, keepdims=True)
    predicted -= predicted.mean(axis=0)
    far = _far(left.ravel(), predicted.ravel(), nodes)
    return np.isin(np.arange(len(states)), far // nodes)


def departure(loop: Loop, rows: range, nodes: int) -> range | None:
    """The first rows that are far from what a slow loop makes of the drive and of its own past."""
    slots = loop.foreseen(range(rows.start * nodes, rows.stop * nodes))
    for first in range(0, len(slots) if len(slots) > _SLOTS_AT_ONCE // 256 else 0, _SLOTS_AT_ONCE):
        block = slots[max(min(first, len(slots) - _SLOTS_AT_ONCE), 0) :][:_SLOTS_AT_ONCE]
        if len(far := _far(*loop.misfits(block), nodes)):
            row = block[far.min()] // nodes
            return range(max(row - _SPLICED_ROWS, 0), row + 1)
    return None


def _far(left: Floats, predicted: Floats, nodes: int) -> Integers:
    """The ends of the runs of slots that leave far more unexplained than the others do."""
    # Squares are summed over cells of half the shortest dropout, and then over runs of cells.
    cell = _SHORTEST_DROPOUT // 2
    cells = (np.pad(one, (0, -one.size % cell)).reshape(-1, cell) for one in (left, predicted))
    squares = np.array([np.einsum("ij,ij->i", one, one) for one in cells])
    ends = []
    for width in {2, max(nodes // cell, 2)}:
        error, size = box_sums(squares, width) / width
        # A spike is further from any fit than the rest, and chance goes further there.
        padded = np.pad(size / (size.mean() + 1e-300), _LOUD_CELLS)
        near = np.lib.stride_tricks.sliding_window_view(padded, 2 * _LOUD_CELLS + 1).max(axis=1)
        rare = _rare(error) * np.maximum(near / _SPIKE, 1)
        far = np.flatnonzero(error > np.maximum(rare, 0.3 * np.maximum(size, size.mean())))
        ends += [far * cell, (far + width) * cell - 1]
    return np.minimum(np.concatenate(ends), len(left) - 1)
