import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import lambertw

import tdrsim as td
from tests.studies.dynamics.nodes import TASK, ikeda, linear_loop, study


def leading_root(own, fed_back, delay):
    """Of ``x' = own x + fed_back x(t - delay)``."""
    argument = fed_back * delay * np.exp(-own * delay)
    return max((own + lambertw(argument, k) / delay for k in range(-9, 10)), key=np.real)


@pytest.mark.parametrize(
    ("gain", "delay"), [(0.7, 3), (-0.7, 3), (-0.8, 300), (0.9, 50.3), (-0.05, 20), (-1.3, 20)]
)
def test_a_loops_disturbance_follows_its_leading_lambert_root(gain, delay):
    rest, root = study(linear_loop(gain, delay), 2e-6).rest, leading_root(-1, gain, delay)
    assert rest.outputs == pytest.approx([abs(gain) / 2], rel=1e-8)
    assert rest.stable == (root.real < 0) == (rest.oscillation is None)
    assert rest.growth_rate == pytest.approx(1e6 * root.real, rel=1e-3)
    assert rest.growth_per_round_trip == pytest.approx(delay * root.real, rel=1e-3)
    assert rest.ringing == pytest.approx(1e6 * abs(root.imag) / 2 / math.pi, rel=1e-3)


@pytest.mark.parametrize("highpass", [None, 200.0])
def test_the_frequency_response_is_the_transfer_function(highpass):
    node = linear_loop(-0.6, 12, highpass_time=highpass and highpass * 1e-6)
    if highpass:
        node = replace(node, phase=-math.pi / 4)
    response = study(node, 2e-6).frequency_response

    def transfer(hertz):
        s = 2e-6j * np.pi * hertz
        passed = s / (s + s**2 + 1 / highpass) if highpass else 1 / (1 + s)
        return -0.6 * passed / (1 + 0.6 * passed * np.exp(-12 * s))

    frequencies, gains = response.curve
    assert_allclose(gains[:, 0], transfer(frequencies), atol=1e-3)
    assert_allclose(response.at([3e4, 1e5])[:, 0], transfer(np.array([3e4, 1e5])), rtol=1e-3)
    dense = np.linspace(0, 1e6, 200_001)
    exact = np.abs(transfer(dense))
    edge = dense[exact > (exact.max() if highpass else exact[0]) / math.sqrt(2)][-1]
    assert response.bandwidths == [pytest.approx(edge, rel=1e-3)]


def test_a_low_pass_has_its_step_response_bandwidth_and_exponent():
    found = study(td.Equations(derivatives={"x": "(3 * J - x) / 2"}, output="x"), 0.5)
    step = found.step_response
    rise = -np.expm1(-np.maximum(step.times, 0) / 2)
    assert_allclose(step.outputs[:, 0], 3 * step.height * rise, atol=5e-3 * step.height)
    assert rise[-1] > 0.99
    assert found.frequency_response.bandwidths == [pytest.approx(1 / (4 * math.pi), rel=1e-3)]
    assert found.exponent.per_second == pytest.approx(-0.5, rel=0.01)
    assert found.exponent.per_step == pytest.approx(-0.5 * 10 * 0.5, rel=0.01)


@pytest.mark.parametrize(("gain", "delay"), [(0.7, 3), (-0.8, 100)])
def test_a_linear_loops_conditional_exponent_is_its_leading_root(gain, delay):
    equation = {"x": "-x + g * x(t - d) + J"}
    node = td.Equations(derivatives=equation, parameters={"g": gain, "d": delay}, output="x")
    exponent = study(node, 1.0).exponent
    assert exponent.per_second == pytest.approx(leading_root(-1, gain, delay).real, rel=0.06)


def test_an_oscillator_that_is_off_loses_its_intensity_twice_as_fast_as_its_field():
    keys = {"feedback_rate": 0.1, "feedback_phase": 0.5, "delay": 10, "input_gain": 0.01}
    found = study(td.StuartLandau(pump=-0.2, frequency=0.1, damping=0.1, **keys), 2.0)
    root = leading_root(-0.2 + 0.1j, 0.1 * np.exp(0.5j), 10)
    assert root == pytest.approx(-0.04544771 + 0.06949018j)
    assert found.rest.stable
    assert found.rest.outputs == pytest.approx([0], abs=1e-12)
    assert found.rest.growth_rate == pytest.approx(2 * root.real, rel=1e-3)
    assert found.exponent.per_second == pytest.approx(2 * root.real, rel=0.01)
    assert found.frequency_response is found.consistency.correlation is None


def solitary(**keys):
    return td.LangKobayashi(alpha=3, pump=0.5, carrier_time=200, delay=40, input_gain=0.01, **keys)


def test_a_laser_rings_at_its_relaxation_oscillation():
    found = study(solitary(feedback_rate=0), 8.0)
    damping = (1 + 2 * 0.5) / (2 * 200)
    angular = math.sqrt(2 * 0.5 / 200 - damping**2)
    assert found.rest.outputs == pytest.approx([0.5], rel=1e-6)
    assert found.rest.growth_rate == pytest.approx(-damping, rel=1e-4)
    assert found.rest.ringing == pytest.approx(angular / 2 / math.pi, rel=1e-5)
    # The phase is never forgotten, and must not count.
    assert found.exponent.per_second == pytest.approx(-damping, rel=0.02)
    assert found.consistency.correlation == pytest.approx(1, abs=1e-6)


def root_of_the_mode(rate):
    """Of an external cavity mode of `solitary`, by Newton's method near the relaxation."""
    psi = math.pi - math.atan(3)
    c, s = rate * math.cos(psi), rate * math.sin(psi)
    intensity = (0.5 + c) / (1 - 2 * c)

    def characteristic(root):
        z, r = 1 - np.exp(-40 * root), 2 * (0.5 + c) / (200 * root + 1 + 2 * intensity)
        return (root + r + z * c) * (root + z * c) + z * s * (3 * r + z * s)

    root = 0.07j
    for _ in range(20):
        root -= characteristic(root) * 1e-8 / (characteristic(root + 1e-8) - characteristic(root))
    return root


@pytest.mark.long
def test_a_laser_starts_to_oscillate_at_its_hopf_point():
    hopf = 1.633703e-3
    below = study(solitary(feedback_rate=0.99 * hopf, feedback_phase=2.015296), 8.0).rest
    above = study(solitary(feedback_rate=1.01 * hopf, feedback_phase=2.017776), 8.0).rest
    assert (below.stable, above.stable) == (True, False)
    assert below.growth_rate == pytest.approx(root_of_the_mode(0.99 * hopf).real, rel=0.01)
    assert 2 * math.pi * below.ringing == pytest.approx(0.0713323, rel=1e-3)
    assert 2 * math.pi * above.oscillation == pytest.approx(0.0713323, rel=0.01)


def test_a_long_ikeda_loop_doubles_its_period_where_its_map_does():
    def mapped(x, gain):
        return gain * math.sin(x - 1.5) ** 2

    def rest(gain):
        return brentq(lambda x: mapped(x, gain) - x, 0, 1.5)

    doubling = brentq(lambda gain: gain * math.sin(2 * (rest(gain) - 1.5)) + 1, 0.5, 1.5)
    gains = [0.5, 0.99 * doubling, 1.01 * doubling, 1.3]
    points = td.study_dynamics(ikeda(), {"node.feedback_gain": gains}, workers=1).diagram.points
    cycle = [0.1]
    for _ in range(2000):
        cycle = [cycle[-1], mapped(cycle[-1], 1.3)]
    assert [point.swing > 0 for point in points] == [False, False, True, True]
    assert points[0].extrema[0] == pytest.approx([rest(0.5)], rel=1e-8)
    assert points[3].extrema[0] == pytest.approx(sorted(cycle), abs=1e-5)
    assert points[0].consistency == pytest.approx(1)
    assert points[3].consistency < 0.9


@pytest.mark.long
@pytest.mark.parametrize("driven", ["+ 1e-3 * J", ""])
def test_the_lorenz_system_has_its_exponent(driven):
    derivatives = {"x": f"10 * (y - x) {driven}", "y": "x * (28 - z) - y", "z": "x * y - 8 / 3 * z"}
    found = study(td.Equations(derivatives=derivatives, past={"x": 1}, output=["x", "z"]), 0.02)
    assert found.exponent.per_second == pytest.approx(0.9056, rel=0.05)
    assert found.exponent.is_chaotic
    assert abs(found.consistency.correlation) < 0.3
    assert not found.rest.stable
    assert found.rest.outputs is found.frequency_response is None


def test_noise_lowers_a_linear_filters_consistency_by_its_share_of_the_variance():
    strength, kept = 0.2, math.exp(-1)
    node = td.Equations(derivatives={"x": "J - x"}, noise={"x": strength}, output="x")
    reservoir = td.DelayReservoir(node, td.Mask([1.0]), node_time=1.0, window=(1, 1))
    white = td.load_experiment({"task": {"kind": "white-noise"}}, reservoir=reservoir)
    signal = white.task.inputs.var() * (1 - kept) ** 2 / (1 - kept**2)
    expected = 1 / (1 + strength**2 / 2 / signal)
    assert td.study_dynamics(white).consistency.correlation == pytest.approx(expected, abs=0.01)


def test_a_nearly_linear_network_forgets_at_its_spectral_radius():
    network = td.EchoStateNetwork.build(20, "cycle", spectral_radius=0.8, input_gain=1e-3)
    found = td.study_dynamics(TASK, reservoir=network)
    assert found.exponent.per_step == pytest.approx(math.log(0.8), rel=1e-3)
    assert found.rest is found.step_response is found.exponent.per_second is None
    assert "do not apply" in str(found)
