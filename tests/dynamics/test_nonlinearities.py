import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdrsim as td

Z = np.concatenate([np.linspace(-20, 20, 20_001), np.geomspace(1e-200, 1, 300)])


def test_mach_zehnder_is_the_squared_sine():
    assert_allclose(td.MachZehnder()(Z), np.sin(Z) ** 2, atol=4e-15, rtol=0)


def test_sigmoid_keeps_its_digits_near_zero_and_its_limits_far_away():
    assert_allclose(td.Sigmoid(slope=3)(Z), np.tanh(1.5 * Z) / 2, rtol=2e-15)
    assert_allclose(td.Sigmoid()([-1e300, 1e300, np.nan]), [-0.5, 0.5, np.nan])


@pytest.mark.parametrize("exponent", [1, 2, 7, 10, 63])
def test_mackey_glass_with_a_whole_exponent(exponent):
    z = Z[Z > -0.9]
    assert_allclose(td.MackeyGlass(exponent)(z), z / (1 + z**exponent), rtol=2e-14)


@pytest.mark.parametrize("exponent", [0.5, 9.65])
def test_mackey_glass_with_a_fractional_exponent_takes_the_magnitude(exponent):
    assert_allclose(td.MackeyGlass(exponent)(Z), Z / (1 + np.abs(Z) ** exponent), rtol=2e-14)


def test_a_clean_curve_passes_through_its_points_in_any_order():
    z = np.random.default_rng(0).permutation(np.linspace(0, 3, 40))
    assert_allclose(td.MeasuredCurve(z, np.sin(z))(z), np.sin(z), atol=1e-10)


@pytest.mark.parametrize("points", [100, 20_000])
def test_noise_on_a_curve_does_not_become_slope(points):
    z = np.linspace(0, 3, points)
    curve = td.MeasuredCurve(z, np.sin(z) + np.random.default_rng(0).normal(0, 0.01, points))
    assert_allclose(np.gradient(curve(z), z)[5:-5], np.cos(z)[5:-5], atol=0.1)


def test_a_real_transfer_curve_is_followed_to_its_noise(shared):
    codes, response = np.loadtxt(shared / "measured/transfer_curve.csv", delimiter=",")[10:].T
    assert np.std(td.MeasuredCurve(codes, response)(codes) - response) < 10


def test_a_curve_needs_four_arguments():
    with pytest.raises(td.InputError, match="3 distinct"):
        td.MeasuredCurve([0, 1, 1, 2], [0, 1, 1, 4])
