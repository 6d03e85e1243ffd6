import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval
from numpy.testing import assert_allclose

from tdrsim.core.lanes import LANES
from tdrsim.dynamics.solvers.series import Series

SLOTS, EDGES = 601, np.array([0, 0.02, 0.03, 0.25, 0.9, 1])
SERIES = Series(np.random.default_rng(0).normal(size=(2, 5, 6, SLOTS + LANES)), EDGES)


def by_numpy(slots, within):
    element = np.searchsorted(EDGES, within, "right") - 1
    place = 2 * (within - EDGES[element]) / np.diff(EDGES)[element] - 1
    terms = SERIES.terms.transpose(2, 0, 1, 3)[:, :, element, slots]
    return chebval(place, terms, tensor=False)


def test_any_times_are_summed():
    times = np.sort(np.random.default_rng(1).uniform(0, SLOTS, 3000))
    assert_allclose(SERIES.at(times), by_numpy(times.astype(int), times % 1), atol=1e-12)


def test_a_time_just_before_an_edge_is_after_it():
    wanted = by_numpy(np.arange(SLOTS), np.full(SLOTS, 0.25))
    assert_allclose(SERIES.at(np.arange(SLOTS) + 0.25 - 1e-12), wanted, atol=1e-8)
    assert_allclose(SERIES.in_every_slot(np.array([0.25 - 1e-12]))[:, 0], wanted, atol=1e-8)


@pytest.mark.parametrize("period", [1, 2.5, 18.997, 300.1])
def test_shifted_times_are_summed_and_one_beyond_its_slot_repeats_the_last(period):
    times, slots = np.arange(period) / period, np.arange(7, SLOTS)
    shifts = np.random.default_rng(1).uniform(0, 1 / period, len(slots))
    values = np.full((2, len(times), len(slots) + LANES), np.nan)
    SERIES.in_slots(times, shifts, 7, values)
    within = np.add.outer(times, shifts)
    within[within >= 1] -= 1 / period
    assert_allclose(values[..., : len(slots)], by_numpy(slots, within), atol=1e-11)
