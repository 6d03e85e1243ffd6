import cmath
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import lambertw

import tdrsim as td
from tests.dynamics.oracle import white

MASK = td.Mask(np.random.default_rng(0).uniform(0, 1, 30))


def reservoir(mask=MASK, slot=80 / 30, **changes):
    usual = {"pump": -0.02, "damping": 0.1, "feedback_rate": 0.1, "delay": 105, "input_gain": 0.01}
    node = td.StuartLandau(**usual | changes)
    return td.DelayReservoir(node, mask, node_time=slot, tolerance=1e-11)


def field(state):
    return complex(*state.past.variables)


def test_it_settles_on_its_rotating_wave():
    def intensity(turning):
        return (0.05 + 0.1 * math.cos(0.5 - 4 * turning)) / 0.1

    def mismatch(turning):
        return 0.1 + 0.03 * intensity(turning) + 0.1 * math.sin(0.5 - 4 * turning) - turning

    turning = brentq(mismatch, -1, 1, xtol=1e-15)
    model = reservoir(
        td.Mask([1.0]), pump=0.05, frequency=0.1, shear=0.03, feedback_phase=0.5, delay=4
    )
    state, outputs = model.rest()
    assert_allclose(outputs, intensity(turning), atol=1e-10)
    turn = field(model.advance([0], state)[1]) / field(state)
    assert cmath.phase(turn) == pytest.approx(turning * model.node_time, abs=1e-9)


def test_the_off_state_decays_by_lamberts_root():
    own = -0.2 + 0.1j
    root = own + lambertw(0.1 * 10 * cmath.exp(0.5j - 10 * own)) / 10
    model = reservoir(td.Mask([1.0]), 0.7, pump=-0.2, frequency=0.1, feedback_phase=0.5, delay=10)
    _, state = model.advance(np.zeros(400))
    ratio = field(model.advance([0], state)[1]) / field(state)
    assert cmath.log(ratio) / 0.7 == pytest.approx(root, abs=1e-8)


def test_small_signals_are_those_of_a_linear_delay_node():
    a, b, radius = 0.04 - 0.3, 0.1, math.sqrt(0.8)
    gains = {"feedback_gain": -b / a, "input_gain": radius / b}
    linear = td.DelayNode(lambda z: z, response_time=-1 / a, delay=105, **gains)
    pulse = np.eye(12)[0]
    expected = 2 * radius * td.DelayReservoir(linear, MASK, node_time=80 / 30).run(pulse)
    up, down = (reservoir(input_gain=gain).run(pulse) for gain in (1e-4, -1e-4))
    assert_allclose((up - down) / 2e-4, expected, atol=1e-5 * expected.max())


def test_memory_is_what_the_pulse_response_says():
    model, noise, lags = reservoir(input_gain=1e-3), 1e-5, 30
    pulse = model.run(np.eye(150)[0]) - 0.8
    spread = np.linalg.inv(pulse.T @ pulse + 3 * noise**2 * np.eye(30))
    expected = np.einsum("ki,ij,kj->k", pulse, spread, pulse)[1:lags]
    inputs = white(10_000)
    states = model.run(inputs) + noise * np.random.default_rng(1).standard_normal((10_000, 30))
    states = states[lags:] - states.mean(axis=0)
    earlier = np.column_stack([inputs[lags - lag : -lag] for lag in range(1, lags)])
    recalled = states @ np.linalg.lstsq(states, earlier)[0]
    assert_allclose(recalled.var(axis=0) / earlier.var(axis=0), expected, atol=0.03)
