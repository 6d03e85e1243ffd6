"""Measures of a prediction's error."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import as_columns
from tdrsim.core.errors import InputError


def nmse(predicted: ArrayLike, targets: ArrayLike) -> float:
    """The mean squared error over the target's variance; for several targets, the mean of that.

    >>> td.nmse([2, 2], [1, 3])  # Always answering the mean scores 1.
    1.0
    """
    targets = as_columns("The targets", targets)
    predicted = as_columns("The predictions", predicted, targets.shape[1])
    if len(predicted) != len(targets) or not len(targets):
        raise InputError(f"There are {len(predicted)} predictions for {len(targets)} targets.")
    constant = np.flatnonzero(np.ptp(targets, axis=0) == 0)
    if len(constant):
        raise InputError(
            f"Target {constant[0] + 1} is {targets[0, constant[0]]:g} in every row that is scored, "
            "so it has no variance to measure an error against. Choose other rows or targets."
        )
    return float(np.mean(np.mean((predicted - targets) ** 2, axis=0) / targets.var(axis=0)))


def nrmse(predicted: ArrayLike, targets: ArrayLike) -> float:
    """The RMS error over the target's standard deviation, which is the square root of `nmse`.

    >>> td.nrmse([1.5, 2.5], [1, 3])
    0.5
    """
    return math.sqrt(nmse(predicted, targets))
