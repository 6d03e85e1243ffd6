import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from tdrsim import InputError, tasks


@pytest.mark.parametrize("order", [2, 5, 20, 30])
def test_narma_of_any_order_stays_bounded_and_reads_that_far_back(order):
    task = tasks.narma(5000, order=order)
    u, y = task.inputs[:, 0], task.targets[:, 0]
    weight = 0.05 if order <= 10 else 0.5 / order
    expected = (
        0.3 * y[99]
        + weight * y[99] * y[100 - order : 100].sum()
        + 1.5 * u[100] * u[101 - order]
        + 0.1
    )
    assert y[100] == pytest.approx(expected)
    assert y.max() < 1.5


def test_a_narma_that_must_diverge_is_refused():
    with pytest.raises(InputError, match="diverges whatever its input"):
        tasks.narma(1000, order=30, coefficients=(0.3, 0.05, 1.5, 0.1))


def test_mackey_glass_obeys_its_equation_on_its_attractor():
    x = tasks.mackey_glass(20_000, interval=0.1).inputs[:, 0]
    slope = (x[:-4] - 8 * x[1:-3] + 8 * x[3:-1] - x[4:]) / 1.2
    delayed = x[2:-172]
    assert_allclose(slope[170:], 0.2 * delayed / (1 + delayed**10) - 0.1 * x[172:-2], atol=1e-7)
    task = tasks.mackey_glass(5000, seed=1)
    assert_allclose(
        [task.inputs.min(), task.inputs.max(), task.inputs.std()], [0.42, 1.32, 0.226], atol=0.01
    )
    assert_array_equal(task.inputs[1:], task.targets[:-1])


def test_lorenz_agrees_with_an_independent_solver():
    def slope(_, p):
        return [10 * (p[1] - p[0]), p[0] * (28 - p[2]) - p[1], p[0] * p[1] - 8 * p[2] / 3]

    inputs, times = tasks.lorenz(51).inputs, np.linspace(0, 1, 51)
    expected = solve_ivp(slope, (0, 1), inputs[0], "DOP853", times, rtol=1e-12, atol=1e-12).y.T
    assert_allclose(inputs, expected, atol=1e-5)
    assert_array_equal(tasks.lorenz(51, variables="zx").inputs, inputs[:, [2, 0]])


def test_recall_targets_are_earlier_digits():
    task = tasks.digit_recall(500, lags=3)
    assert set(task.inputs.ravel()) == set(range(10))
    assert_array_equal(task.targets[10], task.inputs[[9, 8, 7], 0])


def test_the_channel_is_the_published_one():
    task = tasks.channel_equalisation(20_000, snr_db=200)
    d, n = task.targets[2:, 0], 50
    q = (
        0.08 * d[n + 2] - 0.12 * d[n + 1] + d[n] + 0.18 * d[n - 1] - 0.1 * d[n - 2]
        + 0.091 * d[n - 3] - 0.05 * d[n - 4] + 0.04 * d[n - 5] + 0.03 * d[n - 6] + 0.01 * d[n - 7]
    )  # fmt: skip
    assert task.inputs[n, 0] == pytest.approx(q + 0.036 * q**2 - 0.011 * q**3)
    noise = tasks.channel_equalisation(20_000, snr_db=20).inputs - task.inputs
    assert noise.std() / task.inputs.std() == pytest.approx(0.1, rel=0.02)


def test_each_period_is_the_shape_that_its_class_names():
    task = tasks.sine_square(1200)
    square = (np.abs(task.inputs.reshape(-1, 12)) == 1).all(axis=1)
    assert_array_equal(task.targets[:, task.classes.index("square")], square.repeat(12))
    assert 30 < square.sum() < 70
