"""Columns that no reservoir made: time stamps, row numbers, and copies of the task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.readout.response import unit_columns

Flags = NDArray[np.bool_]

# With fewer rows, a state could pass for either by chance.
_MIN_ROWS = 20
_SAMPLED_ROWS = 5000
_MIN_CORRELATION = 0.9
# A state may well tell a few levels apart, in their order, without copying them.
_MIN_ROUNDED_LEVELS = 8


def counting(values: Floats) -> Flags:
    """The columns that only run one way, but for starting over as the seconds of a minute do."""
    signs = np.sign(np.diff(values[:_MIN_ROWS], axis=0))
    turns = np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0))
    flags: Flags = (turns <= 1) & (len(values) >= _MIN_ROWS)
    flags[flags] = [_counts(column) or _counts(-column) for column in values[:, flags].T]
    return flags


def _counts(column: Floats) -> bool:
    """A coarse clock stands still for many rows, and one that starts over falls all the way."""
    steps, span = np.diff(column), np.ptp(column)
    falls, longest = steps[steps < 0], steps.max(initial=0)
    if not len(falls):
        return bool(span)
    return bool(_MIN_ROWS * longest <= span and falls.max() <= longest - span)


def copying(values: Floats, originals: Floats) -> Flags:
    """The columns that are one of the ``originals``, but for a scale, an offset and rounding."""
    copies = np.zeros(values.shape[1], bool)
    rows = min(len(values), len(originals))
    if rows < _MIN_ROWS:
        return copies
    sample = slice(0, rows, rows // _SAMPLED_ROWS + 1)
    own, given = unit_columns(values[sample]), unit_columns(originals[sample])
    correlations = own.T @ given
    for column, original in np.argwhere(np.abs(correlations) > _MIN_CORRELATION):
        correlation = correlations[column, original]
        copies[column] |= abs(correlation) > 1 - 1e-9 or _differ_by_rounding(
            own[:, column] * np.sign(correlation), given[:, original], abs(correlation)
        )
    return copies


def naming_classes(values: Floats, labels: NDArray[Any]) -> Flags:
    """The columns that have one value for each class, and so are labels too."""
    rows = min(len(values), len(labels))
    # From the whole file, whose first rows may all be of one class.
    sample = slice(0, rows, rows // _SAMPLED_ROWS + 1)
    own = values[sample]
    _, first, label = np.unique(labels[sample], return_index=True, return_inverse=True)
    fixed = (own == own[first[label]]).all(axis=0)
    flags: Flags = fixed & (np.ptp(own, axis=0) > 0) & (rows >= _MIN_ROWS)
    return flags


def _differ_by_rounding(column: Floats, original: Floats, slope: float) -> bool:
    """Rounding keeps the order of the rows, and moves a value by less than half a step."""
    if (np.diff(column[np.lexsort((column, original))]) < 0).any():
        return False
    step = _mean_step(column, 2) + _mean_step(original, _MIN_ROUNDED_LEVELS)
    return bool(np.abs(column - slope * original).mean() < step / 2)


def _mean_step(values: Floats, min_levels: int) -> float:
    """From a value to the nearest one that differs."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < min_levels:
        return 0.0
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    return float(np.average(np.minimum(gaps[:-1], gaps[1:]), weights=counts))
