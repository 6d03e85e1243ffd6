"""A user's variables and outputs may be of any size, and a mistake is named."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdrsim as td
from tdrsim.core.errors import BlowUpError
from tdrsim.core.units import parse_any_quantity
from tests.dynamics.oracle import white
from tests.studies.dynamics.nodes import study

MASK = td.Mask.uniform(5)


def loop_beside_a_filter(unit, gain, output):
    """In its ``unit``, x is a loop that is chaotic at a gain of 4."""
    return td.Equations(
        derivatives={"x": "-x + s * b * sin(x(t - 7) / s + 0.3 * J + 0.4)", "y": "2 + J - y"},
        parameters={"s": unit, "b": gain},
        output=output,
    )


@pytest.mark.parametrize(
    ("unit", "output"),
    [(1e-15, "x"), (1e20, "x"), pytest.param(1e-15, ["y", "x"], marks=pytest.mark.long)],
)
def test_chaos_is_found_in_any_unit(unit, output):
    for gain, forgets in [(0.5, True), (4, False)]:
        node = loop_beside_a_filter(unit, gain, output)
        assert td.DelayReservoir(node, MASK, node_time=1).forgets(white(200)) is forgets


def test_the_rest_of_a_tiny_output_is_found_beside_a_large_one():
    found = study(loop_beside_a_filter(1e-15, 0.5, ["y", "x"]), 1.0)
    rest = 0.0
    for _ in range(100):
        rest = 0.5 * np.sin(rest + 0.4)
    slope = 0.5 * np.cos(rest + 0.4)
    assert_allclose(found.rest.outputs, [2, 1e-15 * rest], rtol=1e-6)
    gains = found.frequency_response.at([0])[0]
    assert_allclose(gains, [1, 0.3e-15 * slope / (1 - slope)], rtol=1e-3)


def test_a_readout_warns_of_states_that_are_too_small_for_it_to_use():
    task = td.tasks.divide(td.tasks.digit_recall(600, lags=2))
    states = td.NVAR(4, degree=1).run(task.inputs)
    with pytest.warns(td.TdrsimWarning, match="2 of the 4 states stay below"):
        td.score_states(states * [1e24, 1e24, 1e-15, 1e-15], task)
    assert td.score_states(states * [1, 1, 1e-3, 1e-3], task).nmse < 1e-12


@pytest.mark.long
def test_a_gap_that_rounding_holds_open_gives_no_rate_of_zero():
    """A microring's field, carriers and temperature, of which the last is slow."""
    ring = td.Equations(
        derivatives={
            "a": "(1j * (2e10 + 1e-12 * N - 6e10 * T) - 3e10 - 5e-14 * N) * a"
            " + 1.6e5j * (sqrt(1e-3 * (1 + 0.5 * J)) + 4.8e4 * a(t - 0.5e-9))",
            "N": "-N / 10e-9 + 1e57 * abs(a)**4",
            "T": "-T / 50e-9 + 1e20 * abs(a)**2",
        },
        past={"a": 0j},
        output=["N", "abs(a)**2", "T"],
    )
    reservoir = td.DelayReservoir(ring, td.Mask.uniform(20), node_time=20e-12)
    found = td.study_dynamics({"task": {"kind": "narma10"}}, reservoir=reservoir)
    assert found.rest.growth_rate == pytest.approx(-1 / 50e-9, rel=0.2)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"a": 0.5}, r"slot 0\). In its equations, sqrt is taken of -0.5"),
        ({"b": 0}, "divide by zero"),
        ({"c": 3}, "may also be log of a negative number"),
    ],
)
def test_a_blow_up_names_the_function_that_has_no_value(parameters, cause):
    node = td.Equations(
        derivatives={"x": "sqrt(a + J) - 1 / b - c + 0.01 * log(x)"},
        parameters={"a": 2, "b": 1, "c": 0} | parameters,
        past={"x": 1},
        output="x",
    )
    with pytest.raises(BlowUpError, match=cause):
        td.DelayReservoir(node, td.Mask([1.0]), node_time=1, refinement=4).advance([0, -1, 0])


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"derivatives": {"x": "0.5J - x"}, "past": {"x": [1, 0]}}, r"Write 0.5\*J for the input"),
        ({"derivatives": {"x": "i * x"}}, "imaginary unit as 1j"),
        ({"derivatives": {"x": "J(t) - x"}}, "plain J"),
        ({"derivatives": {"dx/dt": "-x"}, "past": {"x": 1}}, "by the name of its variable"),
        ({"definitions": {"a": "b", "b": "x"}}, "only those above it"),
    ],
)
def test_a_habit_from_paper_is_told_how_to_write_it(keys, remedy):
    with pytest.raises(td.InputError, match=remedy):
        td.Equations(**{"derivatives": {"x": "J - x"}, "output": "abs(x)"} | keys)


def test_derivatives_without_their_kind_are_told_to_add_it():
    with pytest.raises(td.InputError, match='Add kind = "equations"'):
        td.load_experiment({"task": {"kind": "narma10"}, "node": {"derivatives": {"x": "-x"}}})


def test_a_parameter_takes_the_units_of_optics_and_circuits():
    texts = ["1 mW", "1550 nm", "2 m", "10 fJ", "300 K", "2 kOhm", "10 nF", "3 uH", "6 Grad/s"]
    expected = [1e-3, 1550e-9, 2, 1e-14, 300, 2e3, 1e-8, 3e-6, 6e9]
    assert_allclose(list(map(parse_any_quantity, texts)), expected, rtol=1e-15)
