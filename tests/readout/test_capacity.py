import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import tdrsim as td
from tdrsim.tasks import divide, from_arrays


def white(steps=6000, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, steps)


def measure(states, inputs, **options):
    return td.capacity_of_states(states, divide(from_arrays(inputs)), **options)


def delayed(inputs, *lags):
    return np.column_stack([np.pad(inputs, (lag, 0))[: len(inputs)] for lag in lags])


@pytest.mark.parametrize("taps", [1, 10, 300])
def test_a_delay_line_of_n_taps_scores_n_minus_1(taps):
    result = measure(delayed(white(), *range(taps)), white(), max_degree=2)
    assert result.memory_capacity == pytest.approx(taps - 1)
    assert result.by_degree == pytest.approx({1: taps, 2: 0})
    assert (result.recall_depth, result.rank) == (taps - 1, taps)
    assert result.effective_rank == pytest.approx(taps, rel=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_a_reservoir_without_memory_scores_zero(seed):
    random, inputs = np.random.default_rng(seed), white(3000, seed)
    states = np.tanh(np.outer(inputs, random.normal(size=100)) + random.normal(size=100))
    result = measure(states + 1e-3 * random.normal(size=states.shape), inputs, max_degree=1)
    assert (result.memory_capacity, result.recall_depth) == (0, 0)


def test_one_leaky_node_has_the_geometric_curve():
    inputs = white(100_000)
    result = measure(lfilter([1], [1, -0.8], inputs)[:, np.newaxis], inputs)
    assert_allclose(result.memory_curve[:15], 0.36 * 0.64 ** np.arange(15), atol=0.01)


def test_known_polynomials_land_at_their_degrees():
    a, b, c = delayed(white(), 0, 2, 5).T
    states = np.column_stack([a, b, c, a * b, 3 * c**2 - 1, a * b * c, b * (3 * a**2 - 1)])
    result = measure(states, white())
    assert_allclose([result.by_degree[degree] for degree in (1, 2, 3, 4)], [3, 2, 2, 0], atol=0.02)


def test_noise_halves_a_capacity_as_it_should():
    inputs = white(40_000)
    states = delayed(inputs, 1, 2) + white(80_000, 1).reshape(-1, 2)
    assert measure(states, inputs).memory_capacity == pytest.approx(1, abs=0.03)


@given(
    nodes=st.sampled_from([3, 12, 40]),
    input_gain=st.sampled_from([0.01, 0.5, 3.0]),
    bias=st.sampled_from([0.0, 1.0]),
    seed=st.integers(0, 99),
)
@settings(max_examples=12)
def test_the_total_never_exceeds_the_rank(nodes, input_gain, bias, seed):
    network = td.EchoStateNetwork.build(nodes, "cycle", input_gain=input_gain, bias=bias, seed=seed)
    states = network.run(white(seed=seed))
    result = measure(np.hstack([states, 2 * states]), white(seed=seed))
    assert 0.2 * result.rank < result.total <= result.rank <= nodes
    for note in result.notes:
        if "above the rank" in note:
            assert float(note.split("total at ")[1].split(",")[0]) < 1.05 * result.rank


def test_any_distribution_will_do():
    digits = np.random.default_rng(0).integers(0, 2, 4000).astype(float)
    result = measure(delayed(digits, 0, 1), digits)
    assert result.memory_capacity == pytest.approx(1)


def test_binary_input_has_products_but_no_squares():
    bits = np.sign(white())
    a, b = delayed(bits, 0, 1).T
    assert measure(np.column_stack([a, b, a * b]), bits).by_degree[2] == pytest.approx(1, abs=0.02)


def test_constant_states_have_no_capacity():
    result = measure(np.full((6000, 3), 0.1), white())
    assert (result.total, result.rank, result.effective_rank) == (0, 0, 0)


def logistic(steps):
    values = [0.3]
    while len(values) < steps:
        values.append(3.9999 * values[-1] * (1 - values[-1]))
    return np.array(values)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            lfilter([1], [1, -0.3], white()),
            r"not white: its value has a correlation of 0\.[23].* 1 step",
        ),
        (np.tile(white(40), 150), "not white.* 40 step"),
        (logistic(6000), "not white"),
        (np.ones(6000), "constant"),
        (white(200), "at least 100"),
        (white(12_000).reshape(-1, 2), "Choose one"),
    ],
)
def test_input_that_is_not_white_is_refused_with_the_reason(inputs, message):
    with pytest.raises(td.InputError, match=message):
        measure(np.ones((len(inputs), 2)), inputs)


def test_a_real_nanowire_network_has_its_known_curve(shared):
    table = np.loadtxt(shared / "measured/nanowire.txt", skiprows=1)
    task = divide(from_arrays(table[:, 1]), washout=100, train=2000, test=900)
    states = np.delete(table[:, 1::2], [0, 9], axis=1)
    result = td.capacity_of_states(states, task, max_lag=20)
    assert_allclose(result.memory_curve[1:5], [0.998, 0.747, 0.258, 0.148], atol=0.005)
    assert result.as_dict()["memory_without_threshold"] == pytest.approx(2.29, abs=0.02)
