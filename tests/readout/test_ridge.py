import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td


def textbook(states, targets, penalty):
    """Ridge as ordinary least squares on rows with √penalty added."""
    count, features = states.shape
    design = np.block(
        [
            [states, np.ones((count, 1))],
            [np.sqrt(penalty) * np.eye(features), np.zeros((features, 1))],
        ]
    )
    solution = np.linalg.lstsq(design, np.concatenate([targets, np.zeros(features)]))[0]
    return solution[:-1], solution[-1]


def noisy(rows, features, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    states = random.normal(5, 1, (rows, features))
    return states, states @ random.normal(size=features) + random.normal(3, noise, rows)


@given(
    rows=st.integers(2, 300),
    features=st.integers(1, 40),
    penalty=st.sampled_from([1e-3, 1.0, 1e3]),
)
def test_a_given_penalty_gives_the_textbook_solution(rows, features, penalty):
    states, targets = noisy(rows, features)
    readout = td.Ridge(penalty).fit(states, targets)
    weights, intercept = textbook(states, targets, penalty)
    assert_allclose(readout.weights, weights, atol=1e-8)
    assert_allclose(readout.predict(states), states @ weights + intercept, atol=1e-8)


@pytest.mark.parametrize("rows", [60, 130, 2000])
def test_the_penalty_is_the_best_for_the_last_fifth_and_then_all_rows_are_fitted(rows):
    states, targets = noisy(rows, 80, noise=8.0)
    readout = td.Ridge().fit(states, targets)
    split = rows - rows // 5

    def error(penalty):
        weights, intercept = textbook(states[:split], targets[:split], penalty)
        return np.mean((states[split:] @ weights + intercept - targets[split:]) ** 2)

    assert readout.validation_mse[0] == pytest.approx(error(readout.penalties[0]))
    assert readout.validation_mse[0] < 1.02 * min(map(error, np.logspace(-3, 5, 33)))
    assert_allclose(readout.weights, textbook(states, targets, readout.penalties[0])[0], atol=1e-8)


def test_exact_data_gets_no_penalty():
    states, targets = noisy(200, 10, noise=0.0)
    readout = td.Ridge().fit(states, targets)
    assert readout.penalties[0] == 0
    assert_allclose(readout.predict(states), targets, atol=1e-12)


def test_states_of_condition_number_1e16_keep_their_smallest_directions():
    x = np.random.default_rng(0).uniform(0, 1, 3000)
    states, targets = np.vander(x, 26)[:, :-1], np.cos(16 * np.arccos(2 * x - 1))
    assert np.linalg.cond(states) > 1e16
    predicted = td.Ridge().fit(states[:2000], targets[:2000]).predict(states[2000:])
    assert td.nrmse(predicted, targets[2000:]) < 1e-3
    weights, intercept = textbook(states[:2000], targets[:2000], 1e-12)
    assert td.nrmse(states[2000:] @ weights + intercept, targets[2000:]) > 0.5


def test_each_target_is_fitted_as_if_alone():
    states, clean = noisy(300, 30, noise=0.0)
    targets = np.column_stack([clean, noisy(300, 30, noise=20.0)[1], np.full(300, 7.0)])
    together = td.Ridge().fit(states, targets)
    for column in range(3):
        alone = td.Ridge().fit(states, targets[:, column])
        assert_allclose(together.predict(states)[:, column], alone.predict(states), atol=1e-9)
    assert together.penalties[0] == 0 < together.penalties[1]


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e9])
def test_units_offsets_and_dead_or_repeated_states_change_little(scale):
    states, targets = noisy(1500, 20)
    plain = td.Ridge().fit(states[:1000], targets[:1000]).predict(states[1000:])
    for extra in (np.full((1500, 2), 0.1), states[:, :3]):
        odd = scale * (np.hstack([states, extra]) + 1e5)
        readout = td.Ridge().fit(odd[:1000], targets[:1000])
        assert_allclose(readout.predict(odd[1000:]), plain, atol=0.2)
        assert np.abs(readout.weights).max() * scale < 10


def test_constant_states_predict_the_mean():
    readout = td.Ridge().fit(np.ones((20, 3)), np.arange(20.0))
    assert_allclose(readout.predict(np.ones((1, 3))), [9.5])


@pytest.mark.parametrize("repeated", [0, 1])
def test_a_dataset_is_streamed(tmp_path, repeated):
    states, targets = noisy(300_000, 50)
    states[:, 1] = states[:, 1 - repeated]
    expected = td.Ridge().fit(states, targets).weights
    with h5py.File(tmp_path / "states.h5", "w") as file:
        file["states"] = states
        tracemalloc.start()
        weights = td.Ridge().fit(file["states"], targets).weights
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_allclose(weights, expected)
    assert peak < states.nbytes / 2


def test_lists_frames_and_narrow_types_are_read_as_floats():
    codes = np.random.default_rng(0).integers(0, 256, (50, 3))
    targets = codes @ [1, -2, 3]
    for states in (codes.astype(np.uint8), codes.tolist(), pd.DataFrame(codes)):
        assert_allclose(td.Ridge().fit(states, targets).weights, [1, -2, 3])


@pytest.mark.parametrize("shape", [(100,), (100, 1), (100, 3)])
def test_a_saved_readout_predicts_the_same(tmp_path, shape):
    states, targets = noisy(100, 5)[0], np.random.default_rng(1).normal(size=shape)
    readout = td.Ridge().fit(states, targets)
    readout.save(tmp_path / "readout.h5")
    loaded = td.Ridge.load(tmp_path / "readout.h5")
    assert loaded.predict(states).shape == shape
    assert_array_equal(loaded.predict(states), readout.predict(states))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.Ridge(-1), "penalty is -1"),
        (lambda: td.Ridge().predict(np.ones((2, 2))), "Call fit first"),
        (lambda: td.Ridge().fit(*noisy(4, 2)), "4 training rows"),
        (lambda: td.Ridge().fit(np.ones((20, 2)), np.ones(19)), "19 rows"),
        (lambda: td.Ridge().fit(np.diag([1.0] * 19 + [np.nan]), np.ones(20)), "row 19 holds nan"),
        (lambda: td.Ridge().fit(*noisy(20, 2)).predict(np.ones((2, 3))), "trained on 2 states"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(td.InputError, match=message):
        call()
