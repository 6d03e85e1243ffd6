"""Whole systems that a user might write."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td
from tdrsim.reservoirs.delay import side_by_side
from tests.dynamics.oracle import MethodOfSteps, by_slot, white

SPIN_VCSEL = {
    "derivatives": {
        "R": "k * (1 + 1j * alpha) * (N + m - 1) * R - (γ_a + 1j * γ_p) * L + η * R(t - tau)",
        "L": "k * (1 + 1j * alpha) * (N - m - 1) * L - (γ_a + 1j * γ_p) * R + η * L(t - tau)",
        "N": "μ - N - right - left",
        "m": "μ * J - γ_s * m - right + left",
    },
    "definitions": {"right": "(N + m) * abs(R)**2", "left": "(N - m) * abs(L)**2"},
    "parameters": {"k": 325, "alpha": 5, "γ_s": 450, "γ_a": -1.16, "γ_p": 200 * math.pi, "μ": 3}
    | {"η": 0, "tau": 0.035},
    "past": {"R": 1 + 0j, "L": 1 + 0j, "N": 1},
    "output": ["abs(R)**2", "abs(L)**2"],
}


def test_the_spin_vcsel_rests_in_its_linear_mode_and_rings_at_its_birefringence():
    model = td.DelayReservoir(td.Equations(**SPIN_VCSEL), td.Mask([1.0]), node_time=1e-3)
    state, outputs = model.rest()
    assert_allclose(outputs, [(3 / (1 - 1.16 / 325) - 1) / 2] * 2, atol=1e-6)
    states, _ = model.advance(0.1 * np.eye(500)[0], state)
    spectrum = np.abs(np.fft.rfft(states[:, 0] - states[:, 1], 10_000))
    assert spectrum.argmax() / 10 == pytest.approx(200, abs=0.5)


def test_the_spin_torque_oscillator_is_logistic_in_each_slot():
    node = td.Equations(
        derivatives={"p": "2 * p * Γ * (ζ - 1 - (ζ + Q) * p)"},
        definitions={"ζ": "2 + 0.6 * J + κ * p(t - 7)"},
        parameters={"Γ": 0.4, "Q": 2, "κ": 0},
        past={"p": 0.01},
        output="sqrt(p)",
    )
    mask, inputs, power, expected = td.Mask.uniform(10), white(200), 0.01, []
    for current in 2 + 0.6 * np.outer(inputs, mask.weights).ravel():
        final = (current - 1) / (current + 2)
        power = final / (1 + (final / power - 1) * math.exp(-0.8 * (current - 1) * 1.5))
        expected.append(math.sqrt(power))
    model = td.DelayReservoir(node, mask, node_time=1.5, window=(1, 1), tolerance=1e-9)
    assert_allclose(model.run(inputs).ravel(), expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("delay", [21.0, 27.3, 300.7])
@pytest.mark.parametrize("tolerance", [1e-4, 1e-8])
def test_both_solvers_agree_over_a_long_run(delay, tolerance):
    written = td.Equations(
        derivatives={"x": "0.9 * sin(x(t - tau) + 0.5 * J - 0.9)**2 - x"},
        parameters={"tau": 2 * delay},
        output="x",
    )
    gains = {"feedback_gain": 0.9, "input_gain": 0.5, "phase": -0.9}
    node = td.DelayNode(td.MachZehnder(), response_time=1, delay=2 * delay, **gains)
    mask, inputs = td.Mask.uniform(20), white(600) * np.geomspace(0.01, 3, 600)
    expected = td.DelayReservoir(node, mask, node_time=2, tolerance=1e-11).advance(inputs)[0]
    states = td.DelayReservoir(written, mask, node_time=2, tolerance=tolerance).advance(inputs)[0]
    assert_allclose(states, expected, atol=tolerance, rtol=0)


def test_long_equations_are_right_alone_and_side_by_side():
    """These phase oscillators have too many sines to be compiled into every stage."""

    def reservoir(coupling):
        derivatives = {
            f"p{i}": f"{i} * J - p{i}"
            + "".join(f" + K * sin(p{j}(t - 2.3) - p{i})" for j in range(4))
            for i in range(4)
        }
        node = td.Equations(
            derivatives=derivatives, parameters={"K": coupling}, output=[*derivatives]
        )
        return td.DelayReservoir(node, td.Mask([1.0]), node_time=1, tolerance=1e-8)

    def slope(p, level, earlier):
        return np.arange(4) * level - p + 0.2 * np.sin(earlier - p[:, np.newaxis]).sum(axis=1)

    inputs = white(8)
    solution = MethodOfSteps(slope, np.zeros(4), inputs, slot=1, delays=[2.3])
    states = reservoir(0.2).run(inputs)
    assert_allclose(by_slot(states, 1), solution.means((0.5, 0.9), lambda p: p), atol=1e-8, rtol=0)
    assert_array_equal(side_by_side([(reservoir(k), inputs) for k in (0.19, 0.2)])[1](), states)
