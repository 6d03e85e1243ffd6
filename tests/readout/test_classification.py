import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

from tdrsim.readout.classification import ClassificationResult


def test_the_nearest_symbol_wins():
    symbols = np.array([-1.0, 1, 3])
    tally = ClassificationResult.of_symbols(
        np.array([-9, 0.1, 1.9, 2.1]), np.array([-1.0, -1, 1, 3]), symbols
    )
    assert_array_equal(tally.confusion, [[1, 1, 0], [0, 1, 0], [0, 0, 1]])
    assert (tally.errors, tally.error_rate) == (1, 0.25)


def test_the_interval_is_the_exact_binomial_one():
    for errors in (0, 7, 100):
        tally = ClassificationResult(("a", "b"), np.array([[100 - errors, errors], [0, 0]]))
        assert_allclose(tally.interval, binomtest(errors, 100).proportion_ci(), atol=1e-9)
