import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import tdrsim as td

build = td.EchoStateNetwork.build


def white(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape)


def test_the_chain_is_equation_2():
    mask, inputs = td.Mask.uniform(9, seed=2), white(30)
    rows = [[0.0] * 9]
    for value in inputs:
        row, previous = [], rows[-1][-1]
        for delayed, weight in zip(rows[-1], mask.weights[:, 0], strict=True):
            force = 1 / (1 + math.exp(-5 * (delayed + 0.2 * weight * value))) - 0.5
            previous = 0.9 * previous + 0.1 * 0.6 * force
            row.append(previous)
        rows.append(row)
    chain = td.ChainReservoir(
        td.Sigmoid(slope=5), mask, feedback_gain=0.6, input_gain=0.2, step=0.1
    )
    assert_allclose(chain.run(inputs), rows[1:], atol=1e-15)


def test_the_chain_approaches_the_continuous_node_at_first_order():
    weights, inputs, gains = white(10), white(20), {"feedback_gain": 0.7, "input_gain": 0.5}
    node = td.DelayNode(td.Sigmoid(), response_time=1, delay=5, **gains)
    exact = td.DelayReservoir(node, td.Mask(weights), node_time=0.5, window=(1, 1)).run(inputs)
    errors = []
    for parts in (5, 50, 500):
        mask = td.Mask(weights.repeat(parts))
        states = td.ChainReservoir(td.Sigmoid(), mask, step=0.5 / parts, **gains).run(inputs)
        errors.append(np.abs(states[:, parts - 1 :: parts] - exact).max())
    assert_allclose(np.diff(np.log10(errors)), -1, atol=0.05)


def test_a_chain_that_blows_up_says_when():
    chain = td.ChainReservoir(lambda z: z, td.Mask([1.0]), feedback_gain=10, input_gain=1, step=1)
    with pytest.raises(td.BlowUpError, match="input step 9"):
        chain.run([1.0] + [0.0] * 20)


@given(
    nodes=st.sampled_from([1, 5, 32, 33, 130, 300]),
    density=st.sampled_from([0.003, 0.05, 1.0]),
    channels=st.integers(1, 3),
    leak_rate=st.sampled_from([1.0, 0.3]),
    dense=st.booleans(),
)
def test_the_network_is_its_equation(nodes, density, channels, leak_rate, dense):
    random = np.random.default_rng(1)
    weights = random.normal(size=(nodes, nodes)) * (random.random((nodes, nodes)) < density)
    weights /= max(1.2 * math.sqrt(nodes * density), 2)
    input_weights, bias, inputs = white(nodes, channels), white(nodes), white(25, channels)
    expected, x = [], np.zeros(nodes)
    for row in inputs:
        x = (1 - leak_rate) * x + leak_rate * np.tanh(weights @ x + input_weights @ row + bias)
        expected.append(x)
    given_weights = weights if dense else sparse.coo_matrix(weights)
    network = td.EchoStateNetwork(given_weights, input_weights, leak_rate=leak_rate, bias=bias)
    assert_allclose(network.run(inputs), expected, atol=1e-13)


@pytest.mark.parametrize(
    "reservoir",
    [
        build(200, leak_rate=0.5),
        build(40, "ring"),
        td.NVAR(3, stride=2),
        td.ChainReservoir(
            td.Sigmoid(), td.Mask.uniform(40, lags=[0, 3]), feedback_gain=0.6, input_gain=1
        ),
    ],
)
def test_running_in_pieces_equals_running_at_once(reservoir):
    pieces, state = [], None
    for piece in np.split(white(40), [1, 1, 17]):
        states, state = reservoir.advance(piece, state)
        pieces.append(states)
    assert_array_equal(np.concatenate(pieces), reservoir.run(white(40)))
    assert reservoir.forgets(white(40))


def links(network, row):
    return np.flatnonzero(network.weights.toarray()[row]).tolist()


def test_each_topology_has_its_links():
    assert links(build(10, "ring", radius=2), 1) == [0, 1, 2, 3, 9]
    assert links(build(20, "lattice"), 0) == [0, 1, 4, 5, 6, 9, 15, 16, 19]
    assert links(build(5, "cycle"), 0) == [4]
    assert_array_equal(build(4, "delay-line").weights.toarray(), 0.9 * np.eye(4, k=-1))
    assert build(200, density=0.2).weights.nnz == pytest.approx(8000, rel=0.04)
    world = build(200, "small-world", radius=2, shortcuts=0.1)
    assert set(links(world, 50)) >= {48, 49, 50, 51, 52}
    assert world.weights.nnz == pytest.approx(200 * (5 + 19.5), rel=0.04)


@pytest.mark.parametrize("topology", ["random", "ring", "lattice", "small-world", "cycle"])
def test_the_spectral_radius_is_as_asked(topology):
    weights = build(100, topology, spectral_radius=0.8).weights.toarray()
    assert np.abs(np.linalg.eigvals(weights)).max() == pytest.approx(0.8)


@pytest.mark.long
def test_the_spectral_radius_of_a_large_network_is_as_asked():
    weights = build(1600, density=0.01).weights.toarray()
    assert np.abs(np.linalg.eigvals(weights)).max() == pytest.approx(0.9, rel=1e-6)


def test_input_placements():
    assert np.flatnonzero(build(50, placement="selective").input_weights).tolist() == [
        0,
        1,
        2,
        3,
        4,
    ]
    assert set(build(50, "cycle").input_weights.ravel()) == {-0.1, 0.1}
    assert np.argwhere(build(6, "delay-line", channels=2).input_weights).tolist() == [
        [0, 0],
        [3, 1],
    ]
    reached = np.array(
        [
            build(10, "cycle", placement="generic", seed=seed).input_weights != 0
            for seed in range(600)
        ]
    )
    assert reached.any(axis=1).all()
    assert_allclose(reached.mean(axis=0), 0.1 / (1 - 0.9**10), atol=0.045)


def test_an_unstable_network_does_not_forget():
    assert not build(100, spectral_radius=1.8).forgets(white(100))
    assert build(300, "delay-line", spectral_radius=1.0).forgets(white(100))


def test_nvar_is_lags_and_their_products():
    assert_array_equal(td.NVAR(2).run([2, 3]), [[2, 0, 4, 0, 0], [3, 2, 9, 6, 4]])
    assert_array_equal(
        td.NVAR(2, degree=3, stride=2, product_taps=1).run([2, 5, 3])[2], [3, 2, 9, 27]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: build(97, "lattice"), "1 × 97 at best.*Use 100 nodes"),
        (lambda: build(10, "ring", radius=8), "17 nodes wide.*Lower radius to 4"),
        (lambda: build(5, density=1e-9), "spectral radius is zero"),
        (lambda: build(5, "rign"), "Did you mean 'ring'"),
        (lambda: build(10**7), "above the limit"),
        (lambda: td.EchoStateNetwork(np.eye(2), [0, 0]), "all zero"),
        (lambda: td.EchoStateNetwork(np.zeros((2, 2)), [1, 1], leak_rate=0), "leak_rate is 0"),
        (lambda: td.EchoStateNetwork(np.ones((2, 3)), [1, 1]), "square"),
        (lambda: td.EchoStateNetwork([[np.nan]], [1]), "holds nan"),
        (lambda: td.EchoStateNetwork(np.eye(2), [1, 1, 1]), r"shape \(2, channels\)"),
        (lambda: td.NVAR(100, degree=5), "above the limit"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(td.InputError, match=message):
        make()
