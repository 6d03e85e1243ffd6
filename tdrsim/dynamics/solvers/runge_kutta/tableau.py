"""Dormand and Prince's method of order 8, and values between its steps at no further cost."""

import functools
from typing import NamedTuple

import numpy as np

from tdrsim.core.checks import Floats, Integers

STAGES = 12
LEADING = (0, *range(5, STAGES))
"""The stages whose slopes a step's result is made of. The others only lead up to them."""

_DEGREE = 7


class Tableau(NamedTuple):
    weights: Floats
    """Of each stage's slope (column) in each stage's value, and last in the step's result."""
    times: Floats
    """Of the stages, as shares of the step."""
    ranks: Integers
    """Each stage's place in order of time."""


@functools.cache
def tableau() -> Tableau:
    from scipy.integrate import DOP853

    return Tableau(np.vstack([DOP853.A, DOP853.B]), DOP853.C, DOP853.C.argsort().argsort())


def slope_weights(shares: Floats) -> Floats:
    """For values at these shares of a step: the weights of the `LEADING` slopes, of order 5."""
    inside = np.vander(shares, _DEGREE + 1, True) @ _from_slopes()
    return np.where(shares[:, np.newaxis] == 1, tableau().weights[-1, LEADING], inside)


def value_weights(shares: Floats) -> Floats:
    """The same, from the stages' values and the step's result. They may also be exact values."""
    weights: Floats = np.vander(shares, _DEGREE + 1, True) @ _from_values()
    return weights


@functools.cache
def _trees() -> list[tuple[int, Floats, float]]:
    """Butcher's order conditions: a tree's order, its value at each stage, and its density."""
    trees, stages = [(1, np.ones(STAGES), 1.0)], tableau().weights[:STAGES]
    for order in range(2, _DEGREE + 1):
        trees += [
            (order, trunk * (stages @ branch), density * grafted * order / size)
            for size, trunk, density in trees
            for rest, branch, grafted in trees
            if size + rest == order
        ]
    return trees


def _solved(conditions: list[tuple[int, Floats, float]]) -> Floats:
    """Polynomials that meet the conditions of low order, and come nearest to the others."""
    orders, values, densities = map(np.array, zip(*conditions, strict=True))
    weights = 1e-3 ** np.maximum(orders - 4, 0)[:, np.newaxis]
    wanted = np.eye(_DEGREE + 1)[orders] / densities[:, np.newaxis]
    return np.asarray(np.linalg.lstsq(weights * values, weights * wanted, rcond=1e-14)[0].T, float)


@functools.cache
def _from_slopes() -> Floats:
    return _solved([(order, values[[*LEADING]], density) for order, values, density in _trees()])


@functools.cache
def _from_values() -> Floats:
    weights, times, _ = tableau()
    exact = [(power, np.append(times, 1) ** power, 1.0) for power in range(_DEGREE + 1)]
    return _solved(
        exact + [(order, weights @ values, density) for order, values, density in _trees()]
    )
