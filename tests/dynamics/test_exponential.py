import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import gammainc

import tdrsim as td
from tdrsim.core.lanes import LANES
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.exponential.stepper import Past, Problem, Stepper
from tests.dynamics.oracle import Solution

GRID = np.linspace(-4, 4, 400)
FUNCTIONS = {
    "mach-zehnder": (td.MachZehnder(), lambda z: math.sin(z) ** 2),
    "sigmoid": (td.Sigmoid(slope=4), lambda z: 1 / (1 + math.exp(-4 * z)) - 0.5),
    "mackey-glass": (td.MackeyGlass(exponent=2), lambda z: z / (1 + z**2)),
    "measured": (td.MeasuredCurve(GRID, np.arctan(GRID)), math.atan),
    "arrays": (np.cos, math.cos),
    "numbers": (lambda z: math.tanh(z) if z < 9 else 1.0, math.tanh),
}


def reservoir(f, mask, slot, delay, *, gain=0.8, phase=-0.6, highpass=0.0, **options):
    node = td.DelayNode(
        f,
        response_time=2e-9,
        delay=2e-9 * delay,
        highpass_time=2e-9 / highpass if highpass else None,
        feedback_gain=gain,
        input_gain=0.7,
        phase=phase,
    )
    return td.DelayReservoir(node, mask, node_time=2e-9 * slot, **options)


def case(name, slot, slots_of_delay, *, highpass=0.0, steps=6, **options):
    """A reservoir, its inputs and the independent solution."""
    ours, theirs = FUNCTIONS[name]
    weights = np.array([1.0, -0.8, 0.3, -1.0])
    inputs = np.random.default_rng(1).uniform(-1, 1, steps)
    delay = slots_of_delay * slot
    drive = 0.7 * np.outer(inputs, weights).ravel() - 0.6
    solution = Solution(theirs, drive, slot=slot, delay=delay, gain=0.8, highpass=highpass)
    model = reservoir(ours, td.Mask(weights), slot, delay, highpass=highpass, **options)
    return model, inputs, solution


@pytest.mark.parametrize("slot", [0.01, 0.2, 1, 30, 1000])
def test_open_loop_step_response_is_exponential(slot):
    model = reservoir(td.MachZehnder(), td.Mask(np.ones(9)), slot, 10 * slot, window=(1, 1))
    level = 0.8 * math.sin(0.7 - 0.6) ** 2
    assert_allclose(model.run([1.0])[0], level * -np.expm1(-slot * np.arange(1, 10)), atol=1e-14)


@pytest.mark.parametrize("highpass", [1e-4, 0.1, 0.25, 3.0])
def test_band_pass_step_response_is_the_matrix_exponential(highpass):
    mask = td.Mask(np.ones(30))
    model = reservoir(td.MachZehnder(), mask, 0.7, 50, highpass=highpass, window=(1, 1))
    system = np.array([[-1, -highpass], [1, 0]])
    expected = [0.8 * math.sin(0.1) ** 2 * expm(system * 0.7 * n)[1, 0] for n in range(1, 31)]
    assert_allclose(model.run([1.0])[0], expected, atol=1e-14)


@pytest.mark.parametrize("slot", [0.01, 0.5, 40, 1000])
@pytest.mark.parametrize("slots_of_delay", [5, 5.37, 0.41])
def test_linear_loop_is_a_sum_of_gamma_functions(slot, slots_of_delay):
    """Each mask edge returns after k delays, filtered k + 1 times."""
    random = np.random.default_rng(2)
    mask, inputs = td.Mask.uniform(5, seed=3), random.uniform(-1, 1, 8)
    delay = slots_of_delay * slot
    model = reservoir(lambda z: z, mask, slot, delay, phase=0.0, gain=0.6, tolerance=1e-8)
    times = random.uniform(0, 40 * slot, 400)
    jumps = np.diff(0.7 * np.outer(inputs, mask.weights).ravel(), prepend=0)
    since = times[:, np.newaxis] - slot * np.arange(40)
    expected = sum(
        0.6 ** (k + 1) * gammainc(k + 1, np.maximum(since - k * delay, 0)) @ jumps
        for k in range(60)
    )
    assert_allclose(model.trace(inputs, 2e-9 * times)[0], expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("slots_of_delay", [4, 6.3, 0.45])
def test_every_nonlinearity_agrees_with_an_independent_solver(name, slots_of_delay):
    model, inputs, solution = case(name, 1.5, slots_of_delay, tolerance=1e-7)
    assert_allclose(model.run(inputs).ravel(), solution.means((0.5, 0.9)), atol=1e-7, rtol=0)


@given(
    slot=st.sampled_from([0.01, 0.2, 1.0, 4.0, 15.0]),
    slots_of_delay=st.sampled_from([0, 0.23, 1, 1.5, 3.999, 4, 5, 7.31]),
    highpass=st.sampled_from([0.0, 1e-3, 0.5]),
    window=st.sampled_from([(0.5, 0.9), (1, 1), (0, 1), (0.2, 0.2), (0, 0)]),
    tolerance=st.sampled_from([1e-3, 1e-6, 1e-10]),
)
@settings(max_examples=30)
@pytest.mark.long
def test_tolerance_is_met_by_states_and_by_the_trace(
    slot, slots_of_delay, highpass, window, tolerance
):
    model, inputs, solution = case(
        "mach-zehnder", slot, slots_of_delay, highpass=highpass, window=window, tolerance=tolerance
    )
    assert_allclose(model.run(inputs).ravel(), solution.means(window), atol=tolerance, rtol=0)
    times = np.random.default_rng(0).uniform(0, 24 * slot, 200)
    expected = [solution.at(time)[0] for time in times]
    assert_allclose(model.trace(inputs, 2e-9 * times)[0], expected, atol=tolerance, rtol=0)


def test_tolerance_holds_when_a_large_input_comes_late():
    inputs = np.concatenate([np.full(4, 1e-3), np.random.default_rng(0).uniform(-3, 3, 6)])
    weights = np.array([1.0, -1.0, 0.5])
    drive = 0.7 * np.outer(inputs, weights).ravel()
    solution = Solution(FUNCTIONS["sigmoid"][1], drive, slot=5.0, delay=16.0, gain=0.8)
    model = reservoir(td.Sigmoid(4), td.Mask(weights), 5.0, 16.0, phase=0.0, tolerance=1e-8)
    assert_allclose(model.run(inputs).ravel(), solution.means((0.5, 0.9)), atol=1e-8, rtol=0)


def test_tolerance_holds_for_a_function_with_a_corner():
    inputs, weights = np.random.default_rng(0).uniform(-1, 1, 8), np.array([1.0, -1.0, 0.5])
    drive = 0.7 * np.outer(inputs, weights).ravel()
    solution = Solution(abs, drive, slot=1.0, delay=3.0, gain=-0.8)
    model = reservoir(np.abs, td.Mask(weights), 1.0, 3.0, gain=-0.8, phase=0.0)
    assert_allclose(model.run(inputs).ravel(), solution.means((0.5, 0.9)), atol=1e-6, rtol=0)


def test_a_tolerance_out_of_reach_is_reported():
    model = reservoir(np.sign, td.Mask.uniform(3), 1.0, 3.0, gain=-0.5, phase=0.0, tolerance=1e-10)
    with pytest.warns(td.TdrsimWarning, match="finest mesh"):
        model.advance([0.1, -0.2])


@pytest.mark.parametrize(
    ("slots_of_delay", "points", "order"),
    [(4, 1, 2), (4, 2, 4), (4, 3, 6), (4 + 1 / 3, 2, 3), (4 + 1 / 3, 3, 4), (4 + 1 / 3, 4, 5)],
)
def test_order_of_convergence(slots_of_delay, points, order):
    """2p on the grid, where echoes land on Gauss points, and at least p + 1 off it."""
    model, inputs, solution = case("mach-zehnder", 3.0, slots_of_delay)
    drive = np.append(model.mask.apply(inputs), np.zeros(LANES))
    geometry = Geometry.of(model.node.form, model.node_time, (1, 1))
    problem = Problem(model.node.form, geometry, 1e-12, (0,), dense=False)
    errors = []
    for parts in (4, 16):
        # Every kink is on an edge, but unequal elements keep echoes from landing on points.
        edges = [np.linspace(n, n + 1, parts * (n + 2) // 2 + 1)[:-1] for n in range(3)]
        mesh = Mesh((*np.concatenate(edges) / 3, 1.0), points)
        means = np.empty((1, len(drive)))
        Stepper(problem, mesh, Past.constant(geometry, [(0, 0)])).run(drive, 24, means)
        errors.append(np.abs(means[0, :24] - solution.means((1, 1))).max())
    measured = math.log(errors[0] / errors[1], 4)
    assert measured > order - 0.25
    if slots_of_delay == 4:
        assert measured < order + 0.25
