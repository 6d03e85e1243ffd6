import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td


def test_worked_example_with_channels_lags_and_bias():
    mask = td.Mask([[1, 10, 100], [2, 0, -100]], [0.5, -0.5], [(0, 0), (1, 0), (0, 2)])
    masked = mask.apply([[1, 2], [3, 4], [5, 6]])
    assert_array_equal(masked, [[21.5, 1.5], [43.5, 5.5], [165.5, -90.5]])


def test_uniform_fills_its_range_and_is_seeded():
    weights = td.Mask.uniform(5000, seed=1).weights
    assert_allclose(np.quantile(weights, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.04)
    assert_array_equal(weights, td.Mask.uniform(5000, seed=1).weights)
    assert not np.array_equal(weights, td.Mask.uniform(5000, seed=2).weights)


def test_levels_are_evenly_spaced():
    assert set(td.Mask.binary(99).weights.ravel()) == {-1, 1}
    assert set(td.Mask.multilevel(99, 5).weights.ravel()) == {-1, -0.5, 0, 0.5, 1}


@pytest.mark.parametrize("nodes", [3, 31, 255])
def test_a_maximum_length_sequence_has_a_flat_autocorrelation(nodes):
    first, second = td.Mask.maximum_length(nodes, channels=2).weights.T
    assert [first @ np.roll(first, shift) for shift in range(1, nodes)] == [-1] * (nodes - 1)
    assert first @ second == -1


def test_adding_a_lag_or_a_bias_leaves_the_first_column_as_it_was():
    wider = td.Mask.uniform(50, lags=[0, 9], bias=0.3)
    assert_array_equal(wider.weights[:, :1], td.Mask.uniform(50).weights)
    assert wider.columns == ((0, 0), (0, 9))
    assert 0.25 < np.abs(wider.bias).max() <= 0.3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.Mask([]), "nodes is 0"),
        (lambda: td.Mask([1, np.nan]), "row 1 holds nan"),
        (lambda: td.Mask([1, 2], bias=[1]), "1 values, but 2"),
        (lambda: td.Mask([1, 2], columns=[(0, -1)]), "lag is -1"),
        (lambda: td.Mask.uniform(2.5), "whole number"),
        (lambda: td.Mask.uniform(10**13), "of memory"),
    ],
)
def test_bad_masks_are_named(make, message):
    with pytest.raises(td.InputError, match=message):
        make()
