import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td
from tdrsim.signals.digitiser import usual_rate


def test_codes_round_and_clip():
    chain = td.SamplingChain(1e6, bits=2, range=(-1, 2))
    channel = chain.capture(np.array([-5, -0.4, 0.6, 1.4, 9]), np.random.default_rng(0))
    assert_array_equal(channel.codes, [0, 1, 2, 2, 3])
    assert_array_equal(channel.values, [-1, 0, 1, 1, 2])


def test_the_scope_believes_its_nominal_rate():
    chain = td.SamplingChain(1e6, clock_error=100, noise=0.1, bits=None)
    channel = chain.capture(np.zeros(100_000), np.random.default_rng(0))
    assert_allclose([channel.dt, chain.interval], [1e-6, 1e-6 / 1.0001], rtol=1e-12)
    assert channel.values.std() == pytest.approx(0.1, rel=0.01)


def test_the_usual_rate_is_a_scopes():
    assert [usual_rate(time) for time in (160e-9, 100e-9, 1e-3)] == [1e8, 2e8, 2e4]
