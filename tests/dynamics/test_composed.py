import functools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import tdrsim as td
from tests.dynamics.oracle import MethodOfSteps, by_slot, white

MASK = td.Mask([1.0, -0.6, 0.3])
LAYERS = [(1.0, 4.0, 0.5), (0.5, 5.3, 1.0), (2.0, 2.7, -0.8)]


def built_in(time, delay, coupling):
    gains = {"feedback_gain": 0.8, "input_gain": coupling, "phase": -0.9}
    return td.DelayNode(td.MachZehnder(), response_time=time, delay=delay, **gains)


def written(time, delay, coupling):
    return td.Equations(
        derivatives={"x": "(0.8 * sin(x(t - tau) + kappa * J - 0.9)**2 - x) / T"},
        parameters={"T": time, "tau": delay, "kappa": coupling},
        output="x",
    )


def reservoir(node, mask=MASK, slot=1.0, **options):
    return td.DelayReservoir(node, mask, node_time=slot, tolerance=1e-9, **options)


@functools.cache
def cascade_solved():
    times, delays, couplings = np.transpose(LAYERS)

    def slope(x, level, *earlier):
        driven = np.diag(earlier) + couplings * [level, *x[:-1]]
        return (0.8 * np.sin(driven - 0.9) ** 2 - x) / times

    drive = np.outer(white(5), MASK.weights)
    solution = MethodOfSteps(slope, [0, 0, 0], drive, slot=1, delays=list(delays))
    return solution.means((0.5, 0.9), lambda x: x)


each_kind = pytest.mark.parametrize("kind", [built_in, written])


@each_kind
def test_a_cascade_agrees_with_an_independent_solver(kind):
    first, *later = (kind(*layer) for layer in LAYERS)
    for node in (td.Cascade([first, *later]), td.Cascade([first, td.Cascade(later)])):
        states = reservoir(node).run(white(5))
        assert_allclose(by_slot(states, 3), cascade_solved(), atol=1e-9, rtol=0)


@each_kind
def test_a_coupling_of_zero_cuts_off_what_follows(kind):
    model = reservoir(td.Cascade([kind(*LAYERS[0]), kind(1, 5, 0), kind(*LAYERS[2])]))
    assert_allclose(model.run(white(40))[:, 3:], model.run(white(40, 1))[:, 3:], atol=2e-9, rtol=0)


@each_kind
def test_the_layers_come_to_rest_in_turn(kind):
    expected = [0.0]
    for _, _, coupling in LAYERS:
        bias = coupling * expected[-1] - 0.9
        expected.append(brentq(lambda x, bias=bias: 0.8 * math.sin(x + bias) ** 2 - x, 0, 0.8))
    _, outputs = reservoir(td.Cascade([kind(*layer) for layer in LAYERS])).rest()
    assert_allclose(outputs, expected[1:], atol=1e-9)


@each_kind
def test_small_signals_pass_through_the_product_of_the_layers(kind):
    model = reservoir(td.Cascade([kind(*layer) for layer in LAYERS]), td.Mask([1.0]), window=(0, 1))
    state, rests = model.rest()
    s, slots = 2j * math.pi / 64, np.arange(640)
    states, _ = model.advance(1e-3 * np.cos(s.imag * slots), state)
    measured = np.exp(-s * slots[-64:]) @ states[-64:] / 32e-3
    gain, before = np.sinc(1 / 64) ** 2, 0.0
    for (time, delay, coupling), rest, found in zip(LAYERS, rests, measured, strict=True):
        own = 0.8 * math.sin(2 * (rest + coupling * before - 0.9)) / (1 + s * time)
        gain, before = gain * coupling * own / (1 - own * np.exp(-s * delay)), rest
        assert found == pytest.approx(gain, rel=1e-4)


@each_kind
@pytest.mark.long
def test_parallel_nodes_are_the_nodes_alone(kind):
    nodes, inputs = [kind(*LAYERS[0]), kind(*LAYERS[1]), kind(*LAYERS[0])], white(60)
    states = reservoir(td.Parallel(nodes)).run(inputs)
    alone = np.hstack([reservoir(node).run(inputs) for node in nodes])
    assert_allclose(states, alone, atol=2e-9, rtol=0)
    assert np.linalg.matrix_rank(states) == 6


def test_a_noisy_filtered_cascade_gives_the_same_bits_in_pieces():
    first = replace(built_in(*LAYERS[0]), filter=td.Bessel(3), noise=1e-3, drive_response_time=0.5)
    second = replace(built_in(*LAYERS[1]), delay=[0.4, 33], delay_weights=[0.5, 0.5], noise=1e-3)
    model, inputs = reservoir(td.Cascade([first, second])), white(60) * np.geomspace(0.01, 5, 60)
    pieces, state = [], None
    for piece in np.split(inputs, [1, 2, 17, 40]):
        states, state = model.advance(piece, pickle.loads(pickle.dumps(state)))
        pieces.append(states)
    assert_array_equal(np.concatenate(pieces), model.advance(inputs)[0])


def test_a_trace_has_a_column_for_each_output():
    model = reservoir(td.Parallel([built_in(*layer) for layer in LAYERS]), window=(1, 1))
    values, _ = model.trace(white(5), np.arange(1, 16))
    assert_allclose(values, by_slot(model.run(white(5)), 3), atol=2e-9, rtol=0)


def test_parts_that_take_different_solvers_are_refused():
    with pytest.raises(td.InputError, match="1 is a DelayNode and 2 a Equations"):
        td.Cascade([built_in(*LAYERS[0]), written(*LAYERS[0])])
