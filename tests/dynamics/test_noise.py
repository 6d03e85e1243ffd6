"""Noise has the strength that is asked for, whatever the solver, the step and the filter."""

import math

import numpy as np
import pytest
from scipy import signal

import tdrsim as td

ONE_SLOT = td.Mask([1.0])


def linear(gain=0.0, delay=1.0):
    """With no feedback, its variance is 1."""
    return td.Equations(
        derivatives={"x": "gain * x(t - delay) - x"},
        parameters={"gain": gain, "delay": delay},
        noise={"x": math.sqrt(2)},
        output="x",
    )


def idle(node, slot, duration=40_000, **options):
    model = td.DelayReservoir(node, ONE_SLOT, node_time=slot, **options)
    return model.advance(np.zeros(round(duration / min(slot, 1))))[0]


@pytest.mark.parametrize("slot", [0.1, 1.9, 25.0])
@pytest.mark.parametrize("options", [{}, {"refinement": 5}])
@pytest.mark.parametrize("window", [(1, 1), (0.3, 0.3), (0.6, 0.7), (0.5, 0.9)])
def test_equations_have_the_same_noise_at_every_step(slot, options, window):
    width = slot * (window[1] - window[0])
    variance = 2 * (width + math.expm1(-width)) / width**2 if width else 1
    states = idle(linear(delay=slot), slot, window=window, **options)
    assert states.std() == pytest.approx(math.sqrt(variance), rel=0.015)


@pytest.mark.parametrize(("slot", "lag"), [(0.3, 40), (1.9, 10), (1.9, 10.37), (8.0, 4.5)])
def test_noise_goes_round_the_equations_loop_as_its_spectrum_says(slot, lag):
    frequency = np.arange(0, 300, 1e-3) + 5e-4
    loop = np.abs(1 + 1j * frequency - 0.8 * np.exp(-1j * frequency * slot * lag)) ** 2
    variance = 2 / np.pi * (np.sum(1e-3 / loop) + 1 / 300)
    states = idle(linear(0.8, slot * lag), slot, 100_000, window=(1, 1))
    assert states.std() == pytest.approx(math.sqrt(variance), rel=0.015)


@pytest.mark.parametrize("slot", [0.2, 5.0])
@pytest.mark.parametrize("pump", [1.0, 0.0])
def test_strong_noise_fills_a_well_as_boltzmann_says(slot, pump):
    """It takes x to where the equation is far faster than at rest."""
    node = td.Equations(
        derivatives={"x": "pump * x - x**3"}, parameters={"pump": pump}, noise={"x": 1}, output="x"
    )
    x = np.linspace(-5, 5, 1001)
    variance = np.average(x**2, weights=np.exp(pump * x**2 - x**4 / 2))
    assert np.mean(idle(node, slot, window=(1, 1)) ** 2) == pytest.approx(variance, rel=0.035)


@pytest.mark.parametrize("slot", [0.2, 9.0])
@pytest.mark.parametrize("refinement", [0, 6])
@pytest.mark.parametrize(
    "settings",
    [{"filter": td.Bessel(4)}, {"filter": td.Resonant(3)}, {"highpass_time": [2, 5]}],
    ids=["bessel", "resonant", "high-passes"],
)
def test_any_filter_gives_an_open_loop_the_stated_noise(slot, refinement, settings):
    gains = {"feedback_gain": 0, "input_gain": 1, "noise": 1}
    node = td.DelayNode(td.MachZehnder(), response_time=1, delay=[], **gains, **settings)
    states = idle(node, slot, window=(1, 1), refinement=refinement)
    assert states.std() == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("slot", [0.2, 9.0])
@pytest.mark.parametrize("time", [0.1, 3.0])
def test_an_output_filter_smooths_the_loops_noise(slot, time):
    gains = {"feedback_gain": 0, "input_gain": 1, "noise": 1}
    node = td.DelayNode(
        td.MachZehnder(), response_time=1, delay=[], output_response_time=time, **gains
    )
    assert idle(node, slot, window=(1, 1)).std() == pytest.approx((1 + time) ** -0.5, rel=0.02)


@pytest.mark.parametrize("solver", ["exponential", "runge-kutta"])
def test_parallel_nodes_have_noise_of_their_own(solver):
    gains = {"feedback_gain": 0, "input_gain": 1, "noise": 1}
    node = td.DelayNode(td.MachZehnder(), response_time=1, delay=[], **gains)
    states = idle(td.Parallel([node if solver == "exponential" else linear()] * 2), 1.0)
    assert abs(np.corrcoef(states.T)[0, 1]) < 0.025


def test_noise_is_not_drawn_again_when_the_step_changes():
    """The first inputs have shorter steps, so counting steps would come to their numbers twice."""
    model = td.DelayReservoir(linear(), td.Mask(np.ones(100)), node_time=1, window=(1, 1))
    _, opening = model.advance(np.zeros(1))
    states, state = model.advance(np.zeros(400))
    kicks = signal.lfilter([1, -math.exp(-1)], 1, states.ravel())
    ratio = opening.past.mesh.steps / state.past.mesh.steps
    again = np.add.reduceat(kicks, np.round(ratio * np.arange(3201)).astype(int))[:-1]
    assert ratio > 1
    assert abs(np.corrcoef(kicks[:3200], again)[0, 1]) < 0.06
