import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdrsim as td
from tests.dynamics.oracle import MethodOfSteps, white

MASK, INPUTS = td.Mask([1.0, -0.6, 0.3]), white(6)
DRIVE = np.outer(INPUTS, MASK.weights)


def reservoir(f=None, mask=MASK, slot=1.0, **settings):
    usual = {"response_time": 1, "feedback_gain": 0.8, "input_gain": 0.7, "phase": -0.5}
    return td.DelayReservoir(
        td.DelayNode(f or td.MachZehnder(), **usual | settings),
        mask,
        node_time=slot,
        tolerance=1e-8,
    )


@pytest.mark.parametrize("delays", [(3, 7), (2.3, 5.81), (0, 4.5), (0.4, 3)])
def test_two_delays_agree_with_an_independent_solver(delays):
    def slope(x, level, first, second):
        return 0.8 * np.sin(0.6 * first - 0.4 * second + 0.7 * level - 0.5) ** 2 - x

    solution = MethodOfSteps(slope, [0], DRIVE, slot=1, delays=delays, trips=4)
    states = reservoir(delay=list(delays), delay_weights=[0.6, -0.4]).run(INPUTS)
    assert_allclose(states.ravel(), solution.means((0.5, 0.9)), atol=1e-8, rtol=0)


def test_two_taps_at_one_delay_are_one_tap():
    both = reservoir(delay=[4.3, 4.3], delay_weights=[0.2, 0.7]).run(white(50))
    assert_allclose(both, reservoir(delay=4.3, delay_weights=0.9).run(white(50)), atol=2e-8, rtol=0)


@pytest.mark.parametrize("gap", [pytest.param(2, marks=pytest.mark.long), 1.42])
def test_the_input_of_a_phase_loop_passes_through_the_difference_too(gap):
    """The input is given one delay early, so that a row still answers its own input."""
    levels = np.append(DRIVE, 0)

    def slope(y, level, first, second):
        gone = y[2] - gap
        other = levels[int(gone)] if gone > 0 else 0
        difference = first[0] - second[0] + 0.7 * (level - other)
        return [0.4 * math.sin(difference - 0.5) ** 2 - y[0] - y[1] / 30, y[0], 1]

    delays = [4, 4 + gap]
    solution = MethodOfSteps(slope, [0, 0, 0], DRIVE, slot=1, delays=delays, precision=1e-11)
    loop = {"delay": delays, "delay_weights": [1, -1], "input_enters": "before-delays"}
    states = reservoir(feedback_gain=0.4, highpass_time=30, **loop).run(INPUTS)
    assert_allclose(states.ravel(), solution.means((0.5, 0.9)), atol=1e-8, rtol=0)


@pytest.mark.parametrize("share", [0.97, 1.03])
def test_the_phase_loop_has_its_threshold(share):
    frequency, bias = np.linspace(0, 5, 5000), 2 * math.pi / 5
    peak = (2 * np.abs(np.sin(frequency * 0.7)) / np.hypot(1, frequency)).max()
    model = reservoir(
        mask=td.Mask.uniform(1115),
        slot=0.2,
        delay=[223, 224.4],
        delay_weights=[1, -1],
        input_enters="before-delays",
        highpass_time=1 / 1.5e-4,
        feedback_gain=share / (peak * math.sin(2 * bias)),
        phase=bias + math.pi / 2,
    )
    sizes = model.advance(1e-6 * np.eye(200)[0], model.rest()[0])[0].std(axis=1)
    # A pulse also spreads, which costs it the fourth root of the time.
    assert (sizes[199] / sizes[99] * 2**0.25) ** 0.01 == pytest.approx(share, abs=0.005)


def test_the_loop_of_ortin_and_pesquera_is_a_delay_node():
    def f(z):
        return 2.5 * (1 - np.exp(-z)) / (2 + np.exp(-z))

    solution = MethodOfSteps(
        lambda x, level, earlier: f(0.8 * earlier + 0.1 * level) - x,
        [0],
        DRIVE,
        slot=0.2,
        delays=[0.8],
    )
    states = reservoir(f, slot=0.2, delay=0.8, input_gain=0.1, phase=0).run(INPUTS)
    assert_allclose(states.ravel(), 0.8 * solution.means((0.5, 0.9)), atol=1e-8, rtol=0)


def test_a_linear_loop_is_the_sum_of_its_pulse_responses():
    model = reservoir(lambda z: z, delay=[4, 9.3], delay_weights=[0.5, 0.5], phase=0)
    inputs, pulse = white(80), model.run(np.eye(80)[0])
    expected = np.column_stack([np.convolve(inputs, one)[:80] for one in pulse.T])
    assert_allclose(model.run(inputs), expected, atol=1e-7, rtol=0)


def test_each_delay_needs_its_weight():
    with pytest.raises(td.InputError, match=r"2 delay\(s\) and 0 delay_weights"):
        reservoir(delay=[1, 2])
