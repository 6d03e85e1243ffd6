import cmath
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, fsolve

import tdrsim as td
from tests.dynamics.oracle import MethodOfSteps, white

ALPHA, PUMP, T, DELAY = 3.0, 0.5, 200.0, 40.0
DAMPING = (1 + 2 * PUMP) / (2 * T)
RINGING = math.sqrt(2 * PUMP / T - DAMPING**2)
ONE_SLOT = td.Mask([1.0])

GAIN, TRANSPARENCY, PHOTONS, CARRIERS = 8.4e-13, 1.4e24, 1.927e-12, 2.04e-9
THRESHOLD = TRANSPARENCY + 1 / (GAIN * PHOTONS)
INTENSITY_UNIT = GAIN * CARRIERS / 2
INJECTED = {"injection": math.sqrt(6.56e20), "injection_rate": 12.43e9, "detuning": -4e9}


def laser(**changes):
    usual = {"alpha": ALPHA, "pump": PUMP, "carrier_time": T, "delay": DELAY}
    return td.LangKobayashi(**{**usual, "feedback_rate": 0, "input_gain": 0.01, **changes})


def physical(**changes):
    return td.PhysicalLangKobayashi(
        gain_coefficient=GAIN,
        transparency=TRANSPARENCY,
        photon_lifetime=PHOTONS,
        carrier_lifetime=CARRIERS,
        **{"alpha": 3, "current": 1.05, "feedback_rate": 0, "delay": 1e-9, "input_gain": 1e-6}
        | changes,
    )


def sampled(node, slot, mask=ONE_SLOT, tolerance=1e-10, **options):
    return td.DelayReservoir(
        node, mask, node_time=slot, window=(1, 1), tolerance=tolerance, **options
    )


def field(state):
    return complex(*state.past.variables[:2])


def root_of(ringing, interval):
    """Prony's method, for one damped oscillation about any level."""
    steps = np.diff(ringing.ravel())
    weights = np.linalg.lstsq(np.column_stack([steps[1:-1], steps[:-2]]), steps[2:])[0]
    return max(np.log(np.roots([1, *-weights])) / interval, key=np.imag)


def test_the_laser_settles_on_its_external_cavity_mode():
    def mismatch(turning):
        phase = 1 - turning * DELAY
        return 0.002 * (math.sin(phase) - ALPHA * math.cos(phase)) - turning

    turning = brentq(mismatch, -0.01, 0.01, xtol=1e-16)
    inversion = -0.002 * math.cos(1 - turning * DELAY)
    model = sampled(laser(feedback_rate=0.002, feedback_phase=1), 10)
    state, outputs = model.rest()
    assert_allclose(outputs, (PUMP - inversion) / (1 + 2 * inversion), atol=1e-9)
    later = model.advance(np.zeros(100), state)[1]
    assert cmath.phase(field(later) / field(state)) == pytest.approx(1000 * turning, abs=1e-8)


def test_relaxation_oscillation():
    ringing = sampled(laser(input_gain=1e-6), 10).run(np.ones(60))
    assert root_of(ringing, 10) == pytest.approx(complex(-DAMPING, RINGING), abs=2e-7)


def test_relaxation_oscillation_in_physical_units():
    ringing = sampled(physical(current=1.11), 50e-12).advance(np.ones(60))[0]
    undamped = GAIN * THRESHOLD * 0.11 / CARRIERS
    damping = (1 / CARRIERS + undamped * PHOTONS) / 2
    expected = complex(-damping, math.sqrt(undamped - damping**2))
    assert root_of(ringing, 50e-12) == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("share", [0.99, 1.01])
def test_a_mode_loses_its_stability_at_the_hopf_point(share):
    phase = math.pi - math.atan(ALPHA)

    def characteristic(root, rate):
        c, s, z = rate * math.cos(phase), rate * math.sin(phase), 1 - cmath.exp(-root * DELAY)
        r = 2 * (PUMP + c) / (T * root + 1 + 2 * (PUMP + c) / (1 - 2 * c))
        value = (root + r + z * c) * (root + z * c) + z * s * (ALPHA * r + z * s)
        return value.real, value.imag

    frequency, hopf = fsolve(lambda x: characteristic(1j * x[0], x[1]), [RINGING, 1.6e-3])
    rate = share * hopf
    root = complex(*fsolve(lambda x: characteristic(complex(*x), rate), [0, frequency]))
    turning = rate * (math.sin(phase) - ALPHA * math.cos(phase))
    model = sampled(laser(feedback_rate=rate, feedback_phase=phase + turning * DELAY), 10)
    inversion = -rate * math.cos(phase)
    start = model.constant_past(math.sqrt((PUMP - inversion) / (1 + 2 * inversion)), 0, inversion)
    measured = root_of(model.advance(np.zeros(1500), start)[0][200:], 10)
    assert (measured.real > 0) == (share > 1)
    assert measured == pytest.approx(root, abs=5e-6)


def test_injection_locks_both_forms_to_the_same_intensity():
    pump = GAIN * PHOTONS * THRESHOLD * 0.05 / 2
    force = 12.43e9 * PHOTONS * math.sqrt(6.56e20 * INTENSITY_UNIT)
    detuning = 2 * math.pi * -4e9 * PHOTONS

    def intensity(n):
        return (pump - n) / (1 + 2 * n)

    n = brentq(lambda n: intensity(n) * (n**2 + (3 * n - detuning) ** 2) - force**2, -0.2, -0.02)
    scaled = laser(pump=pump, carrier_time=CARRIERS / PHOTONS, injection=force, detuning=detuning)
    assert_allclose(sampled(scaled, 50).rest()[1], intensity(n), atol=1e-10)
    assert_allclose(sampled(physical(**INJECTED), 1e-10).rest()[1], intensity(n), atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "light"),
    [
        ("current", lambda _: 1),
        ("phase", lambda level: cmath.exp(0.7j * level)),
        ("mach-zehnder", lambda level: math.sin(0.5 + 0.7 * level)),
    ],
)
def test_the_physical_laser_agrees_with_an_independent_solver(kind, light):
    """The other solver counts in nanoseconds, and in units of 1e20 per cubic metre."""

    def slope(y, level, earlier):
        e, n = y[0], y[1].real
        gain = 8.4e-2 * (n - 1.4e4) / (1 + 2e-3 * abs(e) ** 2)
        pumped = (1.05 + 0.7 * level * (kind == "current")) * THRESHOLD / 1e20
        own = ((1 + 3j) / 2 * (gain - 1 / 1.927e-3) + 8j * math.pi) * e
        others = 15 * cmath.exp(0.4j) * earlier[0] + 12.43 * math.sqrt(6.56) * light(level)
        return [own + others, (pumped - n) / 2.04 - gain * abs(e) ** 2]

    inputs, mask = white(4), td.Mask([1.0, -0.5, 0.2])
    feedback = {"feedback_rate": 15e9, "feedback_phase": 0.4, "delay": 0.43e-9}
    modulator = {"input": kind, "input_gain": 0.7, "modulator_bias": 0.5}
    model = sampled(
        physical(gain_compression=2e-23, **INJECTED, **feedback, **modulator), 1e-10, mask, 1e-7
    )
    drive, past = np.outer(inputs, mask.weights), [2 + 1j, 2e4]
    solution = MethodOfSteps(slope, past, drive, slot=0.1, delays=[0.43])
    expected = solution.means((1, 1), lambda y: INTENSITY_UNIT * 1e20 * abs(y[0]) ** 2)
    states, _ = model.advance(inputs, model.constant_past(2e10, 1e10, 2e24))
    assert_allclose(states.ravel(), expected, atol=1e-7, rtol=0)


def test_the_phase_diffuses_as_henry_says():
    """The output has no phase, so the equations are written again with the field as outputs."""
    node = td.Equations(
        derivatives={"E": "(1 + 3j) * n * E", "n": "(0.5 - n - (1 + 2 * n) * abs(E)**2) / 10"},
        past={"E": 0.5**0.5 + 0j},
        noise={"E": 1e-3},
        output=["real(E)", "imag(E)"],
    )
    states, _ = sampled(node, 500, tolerance=1e-3).advance(np.zeros(5000))
    turns = np.diff(np.unwrap(np.arctan2(states[:, 1], states[:, 0])))
    assert turns.var() / 500 == pytest.approx(1e-6 * (1 + ALPHA**2) / PUMP, rel=0.07)


def test_noise_sets_the_intensity_below_threshold():
    states, _ = sampled(laser(pump=-0.05, noise=1e-4), 20, tolerance=1e-6).advance(np.zeros(40_000))
    assert states[200:].mean() == pytest.approx(1e-8 / 0.05, rel=0.025)


def test_spontaneous_emission_has_the_stated_rate():
    model = sampled(physical(current=0.9, spontaneous_emission=1e-9), 1e-11, tolerance=1e-6)
    expected = INTENSITY_UNIT * 1e-9 * THRESHOLD / CARRIERS / (GAIN * THRESHOLD * 0.1)
    assert model.advance(np.zeros(40_000))[0][2000:].mean() == pytest.approx(expected, rel=0.025)


def reservoir(**changes):
    usual = {"alpha": 0, "pump": 0.05, "feedback_rate": 0.1, "delay": 497}
    mask = td.Mask(np.random.default_rng(0).uniform(0, 1, 50))
    return td.DelayReservoir(laser(**usual | changes), mask, node_time=7)


@pytest.mark.parametrize(("pump", "time"), [(0.05, 1), (-0.05, 1), (0.05, 100)])
def test_a_working_laser_does_not_warn(pump, time):
    assert reservoir(pump=pump, carrier_time=time, noise=1e-7).run(white(60)).std() > 1e-4


def test_an_injected_laser_that_forgets_slowly_does_not_warn():
    feedback = {"feedback_rate": 15.53e9, "delay": 40.1e-9, "gain_compression": 2e-23}
    node = physical(**INJECTED, **feedback, input="phase", input_gain=math.pi / 2)
    mask = td.Mask(np.random.default_rng(0).choice([-1.0, 1.0], 400))
    assert td.DelayReservoir(node, mask, node_time=1e-10).run((white(30) + 1) / 2).std() > 1e-3


def test_a_chaotic_laser_warns():
    with pytest.warns(td.TdrsimWarning, match="does not forget"):
        reservoir(alpha=3, carrier_time=100).run(white(60))


def test_modulated_light_needs_to_get_in():
    with pytest.raises(td.InputError, match="Give injection"):
        laser(input="phase")
    with pytest.raises(td.InputError, match="Give injection_rate"):
        physical(injection=1.0)
