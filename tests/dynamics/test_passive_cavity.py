import cmath
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdrsim as td
from tests.dynamics.oracle import white

MASK, INPUTS = td.Mask.uniform(5), white(150)


def reservoir(delay, gain=0.8, phase=1.0, window=(0.5, 0.9), **more):
    node = td.PassiveCavity(feedback_gain=gain, phase=phase, delay=delay, steady_input=2, **more)
    return td.DelayReservoir(node, MASK, node_time=1.0, window=window)


def intensity(delay, parts, gain=0.8, phase=1.0):
    """The cavity is a map on any grid that holds both the slots and the delay."""
    field = np.outer(INPUTS, MASK.weights).repeat(parts) + (2 + 0j)
    trip = round(delay * parts)
    for at in range(trip, len(field)):
        field[at] += gain * cmath.exp(1j * phase) * field[at - trip]
    return np.abs(field.reshape(-1, parts)) ** 2


@pytest.mark.parametrize(
    ("delay", "gain", "phase"),
    [
        (6, 0.8, 1),
        (6, 0.99, 0),
        (1, 0.5, math.pi),
        (6.25, 0.8, 1),
        pytest.param(6.37, 0.8, 1, marks=pytest.mark.long),
        (0.3, 0.8, 2),
    ],
)
def test_the_cavity_is_its_map(delay, gain, phase):
    expected = intensity(delay, 100, gain, phase)[:, 50:90].mean(axis=1)
    assert_allclose(reservoir(delay, gain, phase).run(INPUTS).ravel(), expected, atol=1e-6, rtol=0)


def test_the_photodiode_filters_the_intensity():
    kept, expected = math.exp(-0.25 / 0.7), [0.0]
    for level in intensity(6.25, 4).ravel():
        expected.append(kept * expected[-1] + (1 - kept) * level)
    states = reservoir(6.25, window=(1, 1), output_response_time=0.7).run(INPUTS)
    assert_allclose(states.ravel(), expected[4::4], atol=1e-6, rtol=0)


def test_it_rests_at_airys_intensity():
    state, outputs = reservoir(6).rest()
    assert_allclose(outputs, 4 / (1 + 0.64 - 1.6 * math.cos(1)))
    assert_allclose(reservoir(6).advance(np.zeros(9), state)[0], outputs[0])
