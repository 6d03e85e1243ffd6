import math
import pickle
import re
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import tdrsim as td


def reservoir(f=None, *, mask=None, slot=1.0, window=(0.5, 0.9), tolerance=1e-6, seed=0, **changes):
    settings = {"delay": 20.0, "feedback_gain": 0.8, "input_gain": 0.5, "phase": -1.0, **changes}
    node = td.DelayNode(f or td.MachZehnder(), response_time=1.0, **settings)
    mask = mask or td.Mask.uniform(20, seed=1)
    return td.DelayReservoir(
        node, mask, node_time=slot, window=window, tolerance=tolerance, seed=seed
    )


def white(steps, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, steps)


@given(
    cuts=st.lists(st.integers(0, 60), max_size=4),
    delay=st.sampled_from([0.3, 1.0, 7.0, 45.6, 700.0]),
    noise=st.sampled_from([0.0, 1e-3]),
    highpass_time=st.sampled_from([None, 50.0]),
)
def test_running_in_pieces_equals_running_at_once(cuts, delay, noise, highpass_time):
    mask = td.Mask.uniform(7, lags=[0, 5], bias=0.1)
    model = reservoir(mask=mask, delay=delay, noise=noise, highpass_time=highpass_time)
    inputs = white(60) * np.geomspace(0.01, 5, 60)
    pieces, state = [], None
    for piece in np.split(inputs, sorted(cuts)):
        states, state = model.advance(piece, state)
        pieces.append(states)
    assert_array_equal(np.concatenate(pieces), model.advance(inputs)[0])


def test_a_state_can_be_continued_twice_and_pickled():
    model = reservoir(noise=1e-3)
    _, state = model.advance(white(30))
    first, _ = model.advance(white(10, 1), state)
    assert_array_equal(model.advance(white(10, 1), state)[0], first)
    model, state = pickle.loads(pickle.dumps((model, state)))
    assert_array_equal(model.advance(white(10, 1), state)[0], first)


def test_a_row_has_seen_no_later_input():
    inputs = white(50)
    changed = np.concatenate([inputs[:30], 40 * white(20, 1)])
    assert_array_equal(reservoir().run(changed)[:30], reservoir().run(inputs)[:30])


def test_run_starts_afresh_and_the_reservoir_is_immutable():
    model = reservoir()
    assert_array_equal(model.run(white(20)), model.run(white(20)))
    with pytest.raises(FrozenInstanceError):
        model.node_time = 2.0
    with pytest.raises(ValueError, match="read-only"):
        model.mask.weights[0] = 1.0


def test_a_trace_continues_a_run():
    model = reservoir(window=(1, 1), delay=20.4, tolerance=1e-8)
    inputs = white(30)
    _, state = model.advance(inputs[:20])
    values, _ = model.trace(inputs[20:], np.arange(1, 201)[::-1], state)
    assert_allclose(values[::-1], model.run(inputs)[20:].ravel(), atol=2e-8, rtol=0)


def test_a_node_started_at_its_resting_point_stays_there():
    rest = brentq(lambda x: 0.8 * math.sin(x - 1) ** 2 - x, 0, 1, xtol=1e-15)
    model = reservoir()
    assert_allclose(model.advance(np.zeros(5), model.constant_past(rest))[0], rest, atol=1e-13)
    model = reservoir(highpass_time=30.0)
    state = model.constant_past(0.0, 0.8 * math.sin(1) ** 2)
    assert_allclose(model.advance(np.zeros(5), state)[0], 0, atol=1e-13)


def test_the_phase_may_change_between_pieces_but_the_delay_may_not():
    model = reservoir()
    _, state = model.advance(white(30))
    shifted = replace(model, node=replace(model.node, phase=-0.9))
    inputs = white(200, 1)
    assert_allclose(shifted.advance(inputs, state)[0][-1], shifted.run(inputs)[-1], atol=2e-6)
    with pytest.raises(td.InputError, match="other times"):
        reservoir(delay=21.0).advance(inputs, state)


@pytest.mark.parametrize("slot", [0.05, 1.0, 25.0])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-10])
def test_noise_has_the_same_strength_on_every_mesh(slot, tolerance):
    model = reservoir(
        slot=slot,
        window=(1, 1),
        tolerance=tolerance,
        noise=0.01,
        feedback_gain=0.0,
        delay=3.3 * slot,
    )
    states = model.run(np.zeros(round(1000 / min(slot, 1))))
    assert states.std() == pytest.approx(0.01, rel=0.025)


@pytest.mark.parametrize("slot", [0.3, 8.0])
def test_noise_goes_round_the_loop_as_its_spectrum_says(slot):
    delay, width = 40.5 * slot, 0.4 * slot
    model = reservoir(lambda z: z, slot=slot, delay=delay, phase=0.0, noise=0.01)
    frequency = np.arange(0, 300, 2e-4) + 1e-4
    loop = np.abs(1 + 1j * frequency - 0.8 * np.exp(-1j * frequency * delay)) ** 2
    variance = 2 / np.pi * np.sum(np.sinc(frequency * width / 2 / np.pi) ** 2 / loop) * 2e-4
    states = model.run(np.zeros(round(8000 / min(slot, 1))))
    assert states.std() == pytest.approx(0.01 * math.sqrt(variance), rel=0.025)


def test_noise_is_seeded():
    first, again, other = (reservoir(noise=1e-3, seed=seed).run(white(9)) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert np.abs(first - other).max() > 1e-3


def test_a_node_that_blows_up_says_when():
    """With no delay, x' = x + 2 reaches the limit of 1e10 at t = ln(5e9) = 22.3."""
    model = reservoir(lambda z: z, delay=0.0, feedback_gain=2.0, phase=1.0)
    with pytest.raises(td.BlowUpError, match=re.escape("t = 22 (input step 1, slot 2)")):
        model.run(np.zeros(5))


def test_reaching_the_pole_of_mackey_glass_is_a_blow_up():
    model = reservoir(td.MackeyGlass(), mask=td.Mask(np.ones(20)), phase=0.0)
    with pytest.raises(td.BlowUpError, match=r"step 7, slot 0.*pole"):
        model.run([0.2] * 7 + [-9.0])


def test_leaving_a_measured_curve_is_refused_unless_its_ends_hold():
    z = np.linspace(-1, 1, 50)
    with pytest.raises(td.BlowUpError, match="measured range, -1 to 1"):
        reservoir(td.MeasuredCurve(z, z / 2), phase=3.0).run(np.zeros(9))
    held = reservoir(td.MeasuredCurve(z, z / 2, hold_ends=True), phase=3.0).run(np.zeros(9))
    assert_allclose(held[-1], 0.4)


def test_an_error_in_a_users_function_reaches_the_user():
    with pytest.raises(ValueError, match="math domain|nonnegative"):
        reservoir(math.sqrt, phase=-1.0).run(white(3))


@pytest.mark.parametrize(
    "model",
    [
        reservoir(feedback_gain=4.0),
        reservoir(feedback_gain=1.3, input_gain=0.01, phase=-1.4),
        reservoir(feedback_gain=1.2, input_gain=0.0, phase=0.78, highpass_time=100.0),
        reservoir(td.Sigmoid(), feedback_gain=1.5, input_gain=0.01, phase=0.0),
    ],
    ids=["chaotic", "oscillating", "band-pass", "bistable"],
)
def test_a_node_that_does_not_forget_is_reported(model):
    with pytest.warns(td.TdrsimWarning, match="does not forget"):
        model.run(white(50))


@pytest.mark.parametrize(
    "changes", [{"phase": -0.1}, {"input_gain": 2.0}, {"phase": 0.3, "highpass_time": 2e3}]
)
def test_a_steep_node_that_does_forget_is_not_reported(changes):
    assert reservoir(**{"feedback_gain": 1.1, "input_gain": 0.1, **changes}).forgets(white(500))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: reservoir(delay=-1.0), "delay is -1"),
        (lambda: reservoir(phase=math.nan), "phase is nan"),
        (lambda: reservoir(delay="14 us"), "SI units"),
        (lambda: reservoir(window=(0.9, 0.5)), "window"),
        (lambda: reservoir(slot=1e9), "Check the units"),
        (lambda: reservoir(tolerance=1e-20), "rounding"),
        (lambda: reservoir(td.MachZehnder), r"MachZehnder\(\)"),
        (lambda: reservoir().run([0.0, math.inf]), "row 1 holds inf"),
        (lambda: reservoir().run([1j]), "complex"),
        (lambda: reservoir().run(np.zeros((5, 2))), "2 column"),
        (lambda: reservoir(delay=1e14).run([0.0]), "of memory"),
        (lambda: reservoir(mask=td.Mask.uniform(10**6)).run(np.zeros(10**6)), "8 TB of memory"),
        (lambda: reservoir().trace([0.0], [21.0]), "from 0 to 20 s"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(td.InputError, match=message):
        make()


def test_no_inputs_give_no_rows():
    assert reservoir().run([]).shape == (0, 20)
