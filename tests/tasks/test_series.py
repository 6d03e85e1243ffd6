import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td
from tdrsim.readout.scores import score_baselines
from tdrsim.tasks import divide, from_arrays, narma, predict_ahead, santa_fe


def linear_filter(task):
    return score_baselines(task, features=1)[0]


def test_a_million_steps_of_narma_obey_the_equation_and_never_diverge():
    task = narma(1_000_000, seed=1)
    u, y = task.inputs[:, 0], np.concatenate([[0], task.targets[:, 0]])
    sums = np.convolve(y, np.ones(10))[: len(u)]
    earlier = np.concatenate([np.zeros(9), u[:-9]])
    assert_allclose(
        y[1:], 0.3 * y[:-1] + 0.05 * y[:-1] * sums + 1.5 * u * earlier + 0.1, rtol=1e-13
    )
    assert y.max() < 1.5
    assert_allclose([u.min(), u.mean(), u.max()], [0, 0.25, 0.5], atol=1e-3)
    assert 1 <= len(task.notes["redrawn_rows"]) <= 20


def test_narma_diverges_as_often_as_is_known():
    redrawn = [len(narma(10_000, seed=seed).notes["redrawn_rows"]) > 0 for seed in range(1000)]
    assert np.mean(redrawn) == pytest.approx(0.044, abs=0.02)


def test_a_linear_filter_scores_the_known_figures():
    scores = [linear_filter(divide(narma(8000, seed=seed))).nmse for seed in range(15)]
    assert 0.15 <= np.median(scores) <= 0.17
    laser = divide(santa_fe(), washout=200, train=6000, test=3000)
    assert linear_filter(laser).nrmse == pytest.approx(0.425, abs=0.02)


def test_santa_fe_is_the_competitions_series():
    task = santa_fe()
    assert_array_equal(task.inputs[:3, 0], [86, 141, 95])
    assert len(task.inputs) == 10_092
    assert td.nrmse(task.inputs, task.targets) == pytest.approx(0.96, abs=0.01)


def test_a_horizon_shifts_the_targets():
    task = predict_ahead(np.arange(10), 3)
    assert_array_equal(task.inputs[:, 0], range(7))
    assert_array_equal(task.targets[:, 0], range(3, 10))
    with pytest.raises(td.InputError, match="past the data, which has 10 rows"):
        predict_ahead(np.arange(10), 10)


def test_scaling_is_fitted_on_training_rows_alone():
    inputs = np.array([1e3] * 2 + [1, 5] * 5 + [-1e3] * 3)
    sizes = {"washout": 2, "train": 10, "test": 3}
    task = divide(from_arrays(inputs), **sizes, scaling="standardised")
    assert_array_equal(task.split, [0] * 2 + [1] * 10 + [2] * 3)
    assert_array_equal(task.inputs[:, 0], (inputs - 3) / 2)
    assert_array_equal(
        divide(from_arrays(inputs), **sizes, scaling="centred").inputs[:, 0], inputs - 3
    )
    assert_array_equal(divide(from_arrays(inputs), **sizes).inputs[:, 0], inputs)


def test_too_few_rows_are_counted():
    with pytest.raises(td.InputError, match="need 120 rows, but arrays gives only 100"):
        divide(from_arrays(np.arange(100)), washout=10, train=80, test=30)
