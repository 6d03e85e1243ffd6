import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import tdrsim as td
from tests.dynamics.oracle import MethodOfSteps, white

MASK, INPUTS, SLOT, TIME = td.Mask([1.0, -0.6, 0.3]), white(6), 1.5, 0.8
DRIVE = np.outer(INPUTS, MASK.weights).ravel()


def steady(poles, zeros=()):
    return zeros, poles, (np.prod(np.negative(poles)) / np.prod(np.negative(zeros))).real


def bessel(order):
    return signal.bessel(order, 1 / TIME, analog=True, norm="mag", output="zpk")


def butterworth(order):
    return signal.butter(order, 1 / TIME, analog=True, output="zpk")


def roots(poles, zeros=()):
    return {"filter": td.PolesAndZeros(poles, zeros)}, steady(poles, zeros)


def shaped(shape, expected, **more):
    return {"filter": shape, "response_time": TIME, **more}, expected


FILTERS = {
    "first-order": shaped(None, steady([-1 / TIME])),
    **{f"bessel-{n}": shaped(td.Bessel(n), bessel(n)) for n in (1, 4, 5, 12)},
    **{f"butterworth-{n}": shaped(td.Butterworth(n), butterworth(n)) for n in (2, 3, 12)},
    **{
        f"resonant-{q}": shaped(td.Resonant(q), steady(np.roots([1, 1 / q, 1]) / TIME))
        for q in (0.1, 0.5, 8)
    },
    "repeated": roots([-2.0] * 5),
    "repeated-pair": roots([-1 + 2j, -1 - 2j] * 2),
    "close": roots([-1.0, -1 - 1e-9, -1 + 1e-9]),
    "far-apart": roots([-1e-3, -1.0, -40.0], [-2e-3]),
    "notch": roots([-1 + 1j, -1 - 1j, -3], [2j, -2j]),
    "non-minimum-phase": roots([-1.0, -2.0], [1.5]),
    "high-passes": shaped(
        td.Butterworth(2),
        ([0] * 3, [*butterworth(2)[1], -1 / 3, -1 / 3, -1 / 20], butterworth(2)[2]),
        highpass_time=[3, 3, 20],
    ),
}


def reservoir(f=None, window=(1, 1), **settings):
    usual = {"delay": [], "feedback_gain": 0.7, "input_gain": 0.8, "phase": 0.5}
    node = td.DelayNode(f or td.MachZehnder(), **usual | settings)
    return td.DelayReservoir(node, MASK, node_time=SLOT, window=window, tolerance=1e-8)


def filtered(levels, *filters, parts=1):
    """From time zero on, at so many times in each slot."""
    zeros, poles, gains = zip(*filters, strict=True)
    system = np.concatenate(zeros), np.concatenate(poles), math.prod(gains)
    held = np.append(np.repeat(levels, parts), 0)
    return signal.lsim(system, held, SLOT / parts * np.arange(len(held)), interp=False)[1]


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("no_feedback", [{"delay": []}, {"delay": 4.4, "delay_weights": 0}])
def test_an_open_loop_is_its_filter(name, no_feedback):
    settings, expected = FILTERS[name]
    model = reservoir(**settings, **no_feedback)
    expected = filtered(0.7 * np.sin(0.8 * DRIVE + 0.5) ** 2, expected, parts=4)
    assert_allclose(model.run(INPUTS).ravel(), expected[4::4], atol=1e-8, rtol=0)
    assert_allclose(model.trace(INPUTS, SLOT / 4 * np.arange(73))[0], expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("place", ["drive", "output"])
def test_the_drive_and_the_output_take_the_same_filters(name, place):
    settings, expected = FILTERS[name]
    settings = {f"{place}_{key}": value for key, value in settings.items()}
    model = reservoir(lambda z: z, response_time=0.5, phase=0, **settings)
    expected = filtered(0.56 * DRIVE, expected, steady([-2]))
    assert_allclose(model.run(INPUTS).ravel(), expected[1:], atol=1e-8, rtol=0)


def test_later_high_passes_follow_the_band_pass():
    model = reservoir(lambda z: z, response_time=0.5, highpass_time=[1.5, 9, 9], phase=0)
    band = [0], np.roots([0.5 * 1.5, 1.5, 1]), 2
    expected = filtered(0.56 * DRIVE, band, ([0, 0], [-1 / 9] * 2, 1))
    assert_allclose(model.run(INPUTS).ravel(), expected[1:], atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", ["bessel-4", "resonant-8", "repeated", "notch", "high-passes"])
@pytest.mark.parametrize("delay", [6.0, 4.9, pytest.param(0.6, marks=pytest.mark.long)])
def test_a_closed_loop_agrees_with_an_independent_solver(name, delay):
    settings, expected = FILTERS[name]
    a, b, (c,), _ = signal.zpk2ss(*expected)

    def slope(y, level, earlier):
        return a @ y + b[:, 0] * 0.7 * math.sin(c @ earlier + 0.8 * level + 0.5) ** 2

    solution = MethodOfSteps(slope, np.zeros(len(a)), DRIVE, slot=SLOT, delays=[delay])
    states, _ = reservoir(window=(0.5, 0.9), delay=delay, **settings).advance(INPUTS)
    assert_allclose(states.ravel(), solution.means((0.5, 0.9), c.dot), atol=1e-8, rtol=0)


@pytest.mark.parametrize("delay", [5.25, 0.8, 20.3])
@pytest.mark.parametrize("tolerance", [1e-4, 1e-6])
def test_a_smooth_loop_keeps_its_past_when_a_larger_input_refines_the_mesh(delay, tolerance):
    model = reservoir(delay=delay, **FILTERS["bessel-4"][0] | {"response_time": 2.5})
    inputs = white(40) * np.geomspace(1e-3, 3, 40)
    expected, _ = replace(model, refinement=9).advance(inputs)
    states, _ = replace(model, tolerance=tolerance).advance(inputs)
    assert_allclose(states, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("tap", ["state", "modulator", "detector"])
@pytest.mark.parametrize("output_response_time", [None, 0.4])
@pytest.mark.parametrize("drive_response_time", [None, 0.6])
def test_taps_agree_with_an_independent_solver(tap, output_response_time, drive_response_time):
    def taps(y, level, earlier):
        modulator = earlier[0] + 0.8 * (y[1] if drive_response_time else level)
        detector = 0.7 * math.sin(1.2 * math.tanh(modulator / 1.2) + 0.5) ** 2
        return {"state": y[0], "modulator": modulator, "detector": detector}

    def slope(y, level, earlier):
        now = taps(y, level, earlier)
        return [now["detector"] - y[0], (level - y[1]) / 0.6, (now[tap] - y[2]) / 0.4]

    def shown(time):
        y = solution.at(time)
        return (
            y[2]
            if output_response_time
            else taps(y, solution.level(time), solution.at(time - 7))[tap]
        )

    solution = MethodOfSteps(slope, [0, 0, 0], DRIVE[:12], slot=SLOT, delays=[7], precision=1e-11)
    times = {
        "output_response_time": output_response_time,
        "drive_response_time": drive_response_time,
    }
    model = reservoir(window=(0.5, 0.9), response_time=1, delay=7, saturation=1.2, tap=tap, **times)
    expected = solution.means_in_time((0.5, 0.9), shown)
    assert_allclose(model.run(INPUTS[:4]).ravel(), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", FILTERS)
def test_a_filtered_loop_stays_at_its_rest(name):
    settings, (zeros, _, _) = FILTERS[name]
    model = reservoir(
        delay=4.9, feedback_gain=0.1, output_filter=td.Bessel(3), output_response_time=1, **settings
    )
    state, (x,) = model.rest()
    assert x == pytest.approx(0 if 0 in zeros else 0.1 * math.sin(x + 0.5) ** 2, abs=1e-12)
    assert_allclose(model.advance(np.zeros(5), state)[0], x, atol=1e-12)


@pytest.mark.parametrize("quality", [0.9, 2, 5, 20])
def test_a_resonance_has_its_peak(quality):
    peak = quality / math.sqrt(1 - 1 / (4 * quality**2))
    assert td.Resonant(quality).filter().peak_gain == pytest.approx(peak, rel=1e-9)


@pytest.mark.parametrize(("share", "forgets"), [(0.95, True), (1.05, False)])
def test_a_long_resonant_loop_oscillates_once_its_gain_passes_the_peaks_inverse(share, forgets):
    gain = share * math.sqrt(1 - 1 / 36) / 3
    settings = {"filter": td.Resonant(3), "response_time": 1, "delay": 300, "phase": 0}
    assert reservoir(td.Sigmoid(4), feedback_gain=gain, **settings).forgets([0.0]) == forgets
