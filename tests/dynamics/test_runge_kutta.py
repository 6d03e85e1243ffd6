import functools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import tdrsim as td
from tdrsim.dynamics.solvers.runge_kutta import kernel
from tests.dynamics.oracle import MethodOfSteps, by_slot, white

WEIGHTS = np.array([1.0, -0.8, 0.3])
PAST = [0.3, -0.2]


def oscillator(first, second=None, *, noise=0.0, units=(1.0, 0.0), **changes):
    """Duffing's, with two delays. Every test shares its compiled code."""
    delays = {"first": first, "second": first if second is None else second}
    return td.Equations(
        derivatives={
            "x": "v + b * x(t - second)",
            "v": "J - damping * v - x - x**3 + a * sin(x(t - first)) + b * v(t - second)",
        },
        parameters={
            "a": 0.4,
            "b": 0.1,
            "damping": 1.2,
            **delays,
            **changes,
            **dict(zip("pq", units, strict=True)),
        },
        past=dict(zip("xv", PAST, strict=True)),
        noise={"v": noise},
        output="p * (x + v**2) + q",
    )


def slope(y, level, first, second):
    force = level - 1.2 * y[1] - y[0] - y[0] ** 3 + 0.4 * math.sin(first[0]) + 0.1 * second[1]
    return [y[1] + 0.1 * second[0], force]


def output(y):
    return y[0] + y[1] ** 2


def reservoir(lags, slot=1.0, *, mask=None, node=None, **options):
    node = oscillator(*(slot * lag for lag in lags), **node or {})
    return td.DelayReservoir(node, mask or td.Mask(WEIGHTS), node_time=slot, **options)


@functools.cache
def solved(lags, slot, inputs, precision=1e-12):
    drive, delays = np.outer(inputs, WEIGHTS), [slot * lag for lag in lags]
    return MethodOfSteps(slope, PAST, drive, slot=slot, delays=delays, trips=4, precision=precision)


def opened(model):
    """Its start, as if the first inputs, which are given a finer mesh, were over."""
    return replace(model.constant_past(), steps=1000)


@pytest.mark.parametrize(
    ("lags", "order"), [((2, 3), 8), ((0, 0), 8), ((2.37, 2.37), 6), ((2, 1.3), 6)]
)
def test_order_of_convergence(lags, order):
    inputs, slot = tuple(white(4)), 2.0 if order == 8 else 8.0
    expected = solved(lags, slot, inputs, 3e-14).means((1, 1), output)
    errors, steps = [], []
    for refinement in range(3, 9) if order == 8 else range(4, 8):
        states, state = reservoir(lags, slot, window=(1, 1), refinement=refinement).advance(inputs)
        errors.append(np.abs(states.ravel() - expected).max())
        steps.append(state.past.mesh.lengths.max())
    measured = np.polyfit(np.log(steps), np.log(errors), 1)[0]
    assert measured > order - 0.5


@pytest.mark.parametrize(
    ("lags", "slot"),
    [
        ((4, 1), 1.0),
        ((3.37, 3.37), 1.0),
        ((2.5, 4.25), 3.0),
        ((0, 0), 3.0),
        ((0, 2.999), 0.05),
        pytest.param((0.23, 0.23), 1.0, marks=pytest.mark.long),
        pytest.param((0.3, 1.71), 12.0, marks=pytest.mark.long),
        pytest.param((1.001, 7), 0.5, marks=pytest.mark.long),
        pytest.param((0.04, 2), 1.0, marks=pytest.mark.long),
    ],
)
def test_tolerance_is_met_by_states_and_by_the_trace(lags, slot):
    inputs = tuple(white(5))
    solution = solved(lags, slot, inputs)
    for window, tolerance in [((1, 1), 1e-9), ((0.5, 0.9), 1e-7), ((0, 1), 1e-4), ((0, 0), 1e-6)]:
        model = reservoir(lags, slot, window=window, tolerance=tolerance)
        states, _ = model.advance(inputs, opened(model))
        assert_allclose(states.ravel(), solution.means(window, output), atol=tolerance, rtol=0)
    times = np.append(np.random.default_rng(0).uniform(0, 15 * slot, 200), slot * np.arange(16))
    expected = [output(solution.at(time)) for time in times]
    assert_allclose(model.trace(inputs, times, opened(model))[0], expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("lag", [4, 4.37])
@pytest.mark.parametrize("window", [(1, 1), (0.5, 0.9)])
@pytest.mark.parametrize("growth", [2.5, pytest.param(40, marks=pytest.mark.long)])
def test_tolerance_holds_when_a_large_input_comes_late(lag, window, growth):
    inputs = (*0.25 * white(4), *0.25 * growth * white(3, 1))
    expected = solved((lag, lag), 1.5, inputs).means(window, output)
    for tolerance in (1e-4, 1e-6, 1e-8, 1e-10):
        model = reservoir((lag, lag), 1.5, window=window, tolerance=tolerance)
        states, _ = model.advance(inputs, opened(model))
        assert_allclose(states.ravel(), expected, atol=tolerance, rtol=0)


def test_tolerance_holds_where_two_meshes_share_the_step_that_errs_most():
    """The mask's edge sets off a transient, and the first kink ends a step soon after it."""
    node = td.Equations(
        derivatives={"x": "0.3 * tanh(x(t - 585) - x(t - 46.53) / 2 + J) - x"}, output="x"
    )
    model = td.DelayReservoir(
        node, td.Mask(WEIGHTS), node_time=15, window=(0.2, 0.2), tolerance=1e-8
    )
    states, _ = model.advance([1], opened(model))
    expected = [0.3 * math.tanh(WEIGHTS[0]) * -math.expm1(-3)]
    assert_allclose(states[0, :1], expected, atol=1e-8, rtol=0)


def test_tolerance_holds_from_a_past_that_is_far_from_the_usual_one():
    inputs, model = white(3), reservoir((2, 2), tolerance=1e-7)
    solution = MethodOfSteps(slope, [12, 0], np.outer(inputs, WEIGHTS), slot=1, delays=[2, 2])
    states, _ = model.advance(inputs, model.constant_past(12, 0))
    assert_allclose(states.ravel(), solution.means((0.5, 0.9), output), atol=1e-7, rtol=0)


@pytest.mark.parametrize(("unit", "error"), [(1e-20, 1e-3), (1e20, 1e-10)])
def test_an_output_that_is_tiny_or_huge_in_its_units_is_still_right(unit, error):
    inputs = 1, -1
    model = reservoir((2.5, 4.25), 3.0, node={"units": (unit, 0.0)})
    expected = solved((2.5, 4.25), 3.0, inputs).means((0.5, 0.9), output)
    states, _ = model.advance(inputs, opened(model))
    assert_allclose(states.ravel() / unit, expected, atol=error, rtol=0)


@pytest.mark.parametrize(
    ("units", "other", "error"), [(1.0, (0.0, 1e20), 1e-6), (1e-20, (0.0, 1.0), 1e-3)]
)
def test_an_output_is_as_accurate_beside_one_of_another_size(units, other, error):
    nodes = [oscillator(0, units=(units, 0.0)), oscillator(0, units=other)]
    model, inputs = td.DelayReservoir(td.Parallel(nodes), td.Mask(WEIGHTS), node_time=3.0), (1, -1)
    states = by_slot(model.advance(inputs, opened(model))[0], 3)
    expected = solved((0, 0), 3.0, inputs).means((0.5, 0.9), output)
    assert_allclose(states[:, 0] / units, expected, atol=error, rtol=0)


@pytest.mark.parametrize("past", [0.0, 1e-3])
def test_a_system_that_is_flat_where_it_starts_is_solved(past):
    node = td.Equations(derivatives={"x": "J - x**3"}, past={"x": past}, output="x")
    inputs = 3 * white(4)
    solution = MethodOfSteps(lambda y, u: u - y**3, [past], np.outer(inputs, WEIGHTS), slot=2)
    states = td.DelayReservoir(node, td.Mask(WEIGHTS), node_time=2).run(inputs)
    assert_allclose(states.ravel(), solution.means((0.5, 0.9)), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    "lags", [(7, 45), (45.6, 0.3), pytest.param((0, 0), marks=pytest.mark.long)]
)
@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_running_in_pieces_equals_running_at_once(lags, noise):
    model = reservoir(lags, mask=td.Mask.uniform(7, lags=[0, 5], bias=0.1), node={"noise": noise})
    inputs = white(70) * np.geomspace(0.3, 5, 70)
    whole, _ = model.advance(inputs)
    for cuts in ([1, 2, 2, 31, 32, 33], [0, 17, 55, 69]):
        pieces, state = [], None
        for piece in np.split(inputs, cuts):
            states, state = model.advance(piece, state)
            pieces.append(states)
        assert_array_equal(np.concatenate(pieces), whole)


def test_a_row_has_seen_no_later_input():
    inputs, model = white(50), reservoir((4, 5.5))
    changed = np.concatenate([inputs[:40], 9 * white(10, 1)])
    assert_array_equal(model.advance(changed)[0][:40], model.advance(inputs)[0][:40])


def test_a_state_can_be_continued_twice_and_pickled():
    model = reservoir((7, 4.4), node={"noise": 1e-3})
    _, state = model.advance(white(40))
    first, _ = model.advance(white(10, 1), state)
    assert_array_equal(model.advance(white(10, 1), state)[0], first)
    model, state = pickle.loads(pickle.dumps((model, state)))
    assert_array_equal(model.advance(white(10, 1), state)[0], first)


def test_a_long_trace_continues_a_run():
    model, inputs = reservoir((7, 4.4), window=(1, 1), tolerance=1e-8), white(12_000)
    _, state = model.advance(inputs[:40])
    values, _ = model.trace(inputs[40:], 1 + np.arange(3 * 11_960), state)
    assert_allclose(values, model.advance(inputs)[0][40:].ravel(), atol=2e-8, rtol=0)


def test_a_new_value_of_a_parameter_compiles_nothing(monkeypatch):
    reservoir((4, 5)).run(white(5))
    monkeypatch.setattr(kernel, "compile_function", None)
    changes = {"a": 0, "b": 1e-3, "damping": 1}
    reservoir((3.3, 9), 0.7, node=changes, window=(1, 1), tolerance=1e-9).run(white(9))


def test_rest_is_where_the_derivatives_vanish():
    model = reservoir((4, 5.5), node={"a": 1.5, "noise": 0.1}, tolerance=1e-9)
    x = brentq(lambda x: 0.11 * x - x - x**3 + 1.5 * math.sin(x), 0.1, 2, xtol=1e-15)
    state, outputs = model.rest()
    assert_allclose(outputs, [x + (0.1 * x) ** 2], atol=1e-9)
    quiet = reservoir((4, 5.5), node={"a": 1.5})
    assert_allclose(quiet.advance(np.zeros(3), state)[0], outputs[0], atol=1e-9)


@pytest.mark.parametrize("shown", ["x", "max(0, x)", "min(1, abs(x)**p)", "y"])
def test_a_blow_up_says_when_even_if_the_output_hides_it(shown):
    """From x = 1, x' = x² has its pole one unit of time after the input comes on."""
    derivatives, past = {"x": "J * x**2", "y": "J - y"}, {"x": 1}
    node = td.Equations(derivatives=derivatives, parameters={"p": 0.5}, past=past, output=shown)
    model = td.DelayReservoir(node, td.Mask([1.0]), node_time=0.3, refinement=9)
    with pytest.raises(td.BlowUpError, match="input step 5"):
        model.advance([0, 0, 1, 1, 1, 1, 1, 1])


def test_a_delay_that_nothing_uses_does_no_harm():
    node = td.Equations(derivatives={"x": "J - x + 0 * x(t - 2.5)"}, output="x")
    states = td.DelayReservoir(node, td.Mask([1.0]), node_time=0.1, window=(1, 1)).run(np.ones(50))
    assert_allclose(states[:, 0], -np.expm1(-0.1 * np.arange(1, 51)), atol=1e-6)


def test_no_inputs_give_no_rows():
    assert reservoir((4, 5)).run([]).shape == (0, 3)
    assert reservoir((4, 5)).trace([], [])[0].shape == (0,)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: reservoir((1e-6, 1)).run([0]), "A delay is under"),
        (lambda: reservoir((1e14, 1)).run([0]), "of memory"),
        (lambda: reservoir((1, 1), 1e6), "Check the units"),
        (lambda: reservoir((1, 1), 1e-9), "Check the units"),
        (lambda: reservoir((1, 1)).constant_past(1), "Give 2"),
        (lambda: reservoir((1, 1)).constant_past(1, math.nan), "nan"),
        (lambda: reservoir((1, 1)).advance([0], reservoir((1, 2)).constant_past()), "other times"),
        (lambda: reservoir((1, 1), refinement=-1).run([0]), "refinement"),
        (lambda: reservoir((1, 1), refinement=200).run([0]), "refinement"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(td.InputError, match=message):
        make()
