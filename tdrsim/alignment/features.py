"""What is new in each slot of a trace, and the functions of the drive that it should follow.

A node's filter smears each slot into the next ones. Taking off what the slots before predict
leaves the push that the slot's own drive gave, so that correlations with the drive are sharp.
"""

import functools
import math

import numpy as np
from scipy import fft

from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.core.checks import Floats
from tdrsim.signals.pattern import Pattern

_ORDER = 3
_FITTED_VALUES = 1 << 13
_SAMPLED_STEPS = 1024
# With fewer, a node's mean over the steps takes away more signal than mask.
_STEPS_TO_CENTRE = 60


def fit_predictor(values: Floats, order: int = _ORDER) -> Floats:
    """Weights on the earlier values along the last axis, oldest first, that predict the next."""
    windows = np.lib.stride_tricks.sliding_window_view(values, order + 1, axis=-1)
    windows = windows.reshape(-1, order + 1) if values.ndim > 1 else windows
    windows = windows[:: len(windows) // _FITTED_VALUES + 1]
    return regress(windows[:, :-1].T, windows[:, -1])


def regress(columns: Floats, values: Floats) -> Floats:
    """Least-squares weights on a few ``columns``, one a row, beside a constant."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    gram = centred @ centred.T
    gram += (1e-10 * gram.trace() + 1e-300) * np.eye(len(gram))
    weights: Floats = np.linalg.solve(gram, centred @ (values - values.mean()))
    return weights


def unpredicted(values: Floats, predictor: Floats) -> Floats:
    """Shorter than ``values`` along the last axis, by the predictor's length."""
    count = values.shape[-1] - len(predictor)
    left = values[..., len(predictor) :].copy()
    for index in np.flatnonzero(predictor):
        left -= predictor[index] * values[..., index : index + count]
    return left


def unwhitened(whitened: Floats, predictor: Floats) -> Floats:
    """It undoes `unpredicted` along the first axis, from rest."""
    values = np.concatenate([np.zeros((len(predictor), *whitened.shape[1:])), whitened])
    for at in range(len(whitened)):
        values[at + len(predictor)] += predictor @ values[at : at + len(predictor)]
    return values[len(predictor) :]


def innovations(signal: Signal, clock: Clock, start: int, stop: int) -> Floats:
    means = signal.cut(clock, start - _ORDER, stop)
    return unpredicted(means, fit_predictor(means))


def box_sums(values: Floats, width: int) -> Floats:
    """Along the last axis, the sum of ``width`` values from each place on, as far as they go."""
    padding = [(0, 0)] * (values.ndim - 1) + [(1, width - 1)]
    totals = np.cumsum(np.pad(values, padding), axis=-1)
    return totals[..., width:] - totals[..., :-width]


def correlations(rows: Floats, references: Floats, reach: int) -> Floats:
    """``Σ rows[k + lag] · references[k]``, at lags from ``-reach`` up to ``reach``."""
    size = fft.next_fast_len(max(rows.shape[-1], references.shape[-1]) + reach, real=True)
    products = fft.irfft(fft.rfft(rows, size) * fft.rfft(references, size).conj(), size)
    return np.concatenate([products[..., -reach:], products[..., :reach]], axis=-1)


def half_slot_means(signal: Signal, clock: Clock, start: int, stop: int) -> Floats:
    """On the clock's slots, and on slots half a period later, with the slots to whiten them by."""
    return np.array([signal.cut(clock.shifted(half), start - _ORDER, stop) for half in (0, 0.5)])


class Features:
    """The drive, its square and its cube, of about unit size and nearly uncorrelated.

    At the top of a sine's square a node follows the drive's square, and not the drive.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        _, _, self._mean, self._deviation = pattern.extent
        steps = np.unique(np.linspace(0, pattern.steps - 1, _SAMPLED_STEPS).astype(np.int64))
        powers = self._powers(pattern.rows(steps[:: len(steps) * pattern.nodes // (1 << 18) + 1]))
        self.centred = pattern.steps >= _STEPS_TO_CENTRE
        self._node_means = powers.mean(axis=1) * self.centred
        if pattern.marked:
            powers = np.hstack([powers.reshape(3, -1), self._powers(np.concatenate(pattern.marks))])
        covariance = np.cov(powers.reshape(3, -1)) + 1e-3 * np.eye(3)
        self._mixing = np.linalg.inv(np.linalg.cholesky(covariance))

    @functools.cached_property
    def alike_rows(self) -> float:
        """How many rows count as one against chance (Bartlett's sum): about 1 for a white input."""
        rows = self.pattern.rows(np.arange(min(self.pattern.steps, _SAMPLED_STEPS)))[:, :16]
        rows = rows - rows.mean(axis=0)
        lags = range(1, len(rows) // 20)
        products = np.array([np.vdot(rows[lag:], rows[:-lag]) for lag in lags])
        return 1 + 2 * float(np.sum((products / max(np.vdot(rows, rows), 1e-300)) ** 2))

    def telling(self, slots: range) -> range:
        """As many of these slots as it takes to tell the response from chance."""
        return slots[: min(max(300 * self.pattern.nodes, 1 << 16), 1 << 20)]

    def whole(self, start: int, stop: int) -> Floats:
        """Shape (3, slots)."""
        return self._mixing @ self._powers(self.pattern.levels(start, stop))

    def varying(self, start: int, stop: int) -> Floats:
        """Without the part that repeats every step, and so would match at any step."""
        return self.whole(start, stop) - self.repeating(start, stop)

    def repeating(self, start: int, stop: int) -> Floats:
        nodes, inputs = self.pattern.nodes, overlap(range(start, stop), range(self.pattern.slots))
        means = np.roll(self._mixing @ self._node_means, -start, axis=1)
        repeating = np.tile(means, -(-(stop - start) // nodes))[:, : stop - start]
        repeating[:, : inputs.start - start] = repeating[:, max(inputs.stop - start, 0) :] = 0
        return repeating

    def _powers(self, levels: Floats) -> Floats:
        # Bounded, so that a rare spike in the input does not outweigh the rest.
        first = np.clip((levels - self._mean) / self._deviation, -3.5, 3.5)
        square = first * first
        return np.array([first, square, square * first])


def blend(
    signal: Signal, features: Features, clock: Clock, slots: range, width: int
) -> tuple[Floats, float]:
    """The unit blend of features that the response follows, and that response's gain for a step."""
    box = max(width // 4, 1)
    lags = range(-box, width + 2 * box, box)
    drive = box_sums(features.whole(slots.start - lags[-1] - box + 1, slots.stop + box), box) / box
    columns = np.vstack([drive[:, lags[-1] - lag :][:, : len(slots)] for lag in lags])
    columns -= columns.mean(axis=1, keepdims=True)
    # A quick response may ring on beyond its few lags, and the mask would pass that off as any
    # feature's. The trace just before them holds all that still rings, so it is fitted too.
    if box == 1 and slots:
        before = signal.cut(clock, slots.start - lags[-1] - _ORDER, slots.stop - lags[-1])
        earlier = np.lib.stride_tricks.sliding_window_view(before, _ORDER + 1)[:, :-1]
        basis = np.linalg.qr(earlier - earlier.mean(axis=0))[0]
        columns -= columns @ basis @ basis.T
    # A feature that is rare in these slots must not get a large weight by chance.
    gram = columns @ columns.T + 0.05 * len(slots) / box * np.eye(len(columns))
    weights = np.linalg.solve(gram, columns @ signal.cut(clock, slots.start, slots.stop))
    shapes, sizes, blends = np.linalg.svd(weights.reshape(-1, 3), full_matrices=False)
    steps = np.cumsum(sizes[0] * shapes[:, 0])
    sign = math.copysign(1, shapes[np.abs(shapes[:, 0]).argmax(), 0])
    return sign * blends[0], float(np.abs(steps).max())
