import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tdrsim as td


def test_nmse_is_the_squared_error_over_the_variance():
    assert td.nmse([1, 1, 5, 5], [0, 0, 4, 4]) == 0.25
    assert td.nrmse([[1], [1], [5], [5]], [0, 0, 4, 4]) == 0.5
    with pytest.raises(td.InputError, match="no variance"):
        td.nmse([1, 2], [3, 3])


def test_the_score_is_that_of_least_squares_on_the_split(recording):
    with h5py.File(recording) as file:
        states = np.column_stack([file["states"], np.ones(850)])
        inputs, targets = file["inputs"][:, 0], file["targets"][:, 0]
    taps = np.column_stack([*(np.roll(inputs, lag) for lag in range(20)), np.ones(850)])
    expected = []
    for design in (states, taps):
        weights = np.linalg.lstsq(design[50:650], targets[50:650])[0]
        expected.append(
            np.mean((design[650:] @ weights - targets[650:]) ** 2) / targets[650:].var()
        )
    result = td.score(recording, penalty=0)
    assert result.nmse == pytest.approx(expected[0], rel=1e-6)
    assert result.baselines[0].nmse == pytest.approx(expected[1], rel=0.02)


def test_nothing_is_fitted_on_test_or_unused_rows(recording):
    before = td.score(recording)
    with h5py.File(recording, "r+") as file:
        for name in ("states", "targets"):
            file[name][:50] = 1e6
            file[name][650:] = 3 * file[name][650:] + 1
    assert_array_equal(td.score(recording).readout.weights, before.readout.weights)


def test_scoring_follows_the_split_and_never_the_experiment(recording):
    with h5py.File(recording, "r+") as file:
        del file["experiment"]
        file["split"][50:] = np.tile([1, 1, 1, 2, 0], 160)
    assert len(td.score(recording).targets) == 160
