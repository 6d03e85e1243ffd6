import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import tdrsim as td
from tdrsim.dynamics import device as device_module

DEVICE = td.Device(
    td.MachZehnder(),
    response_time=1.0,
    delay=7.0,
    feedback_gain=0.8,
    v_pi_drive=2.0,
    v_pi_bias=4.0,
    phase_at_zero_bias=-1.4,
    output_scale=-0.4,
    output_offset=0.1,
)
LEVELS = np.random.default_rng(0).uniform(-1, 1, 16)
SLOT, INTERVAL = 2.0, 0.173


def signal(device, levels=LEVELS, lead=0.0):
    node = device.node(scale=0.9, bias=1.0)
    reservoir = td.DelayReservoir(node, td.Mask([1.0]), node_time=SLOT, tolerance=1e-8)
    return np.concatenate(list(device.signal(reservoir, levels, interval=INTERVAL, lead=lead)))


def by_another_solver(device):
    """The loop and the drive's filters as one system, a time unit at a time."""
    gain, phase = math.pi * 0.9 / 4, -1.4 + math.pi / 8
    highpass, limit = 1 / (device.highpass_time or math.inf), device.saturation

    def force(z):
        return 0.8 * math.sin((limit * math.tanh(z / limit) if limit else z) + phase) ** 2

    rest = 0.0
    for _ in range(0 if highpass else 500):
        rest = force(rest)
    pieces = []

    def modulator(time, values, level):
        before = pieces[min(int(time - 7), len(pieces) - 1)](time - 7)[0] if time > 7 else rest
        passed = values[2] if device.drive_response_time else level
        return before + gain * (passed - values[3]), passed

    def slope(time, values, level):
        z, passed = modulator(time, values, level)
        return [
            force(z) - values[0] - values[1],
            highpass * values[0],
            (level - values[2]) / (device.drive_response_time or math.inf),
            (passed - values[3]) / (device.drive_highpass_time or math.inf),
        ]

    values = [rest, force(0) if highpass else 0, 0, 0]
    for start in range(32):
        options = {"args": [LEVELS[start // 2]], "rtol": 1e-11, "atol": 1e-12, "dense_output": True}
        piece = solve_ivp(slope, (start, start + 1), values, "DOP853", **options)
        pieces.append(piece.sol)
        values = piece.y[:, -1]
    seen = []
    for time in np.arange(0, 32, INTERVAL):
        values = pieces[int(time)](time)
        z = modulator(time, values, LEVELS[int(time / 2)])[0]
        seen.append({"state": values[0], "modulator": z, "detector": force(z)}[device.tap])
    return 0.1 - 0.4 * np.array(seen)


@pytest.mark.parametrize("tap", ["state", "detector", "modulator"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"highpass_time": 20.0},
        {"saturation": 0.7},
        {"drive_response_time": 0.1},
        {"drive_highpass_time": 5.0},
        {
            "drive_response_time": 1.5,
            "drive_highpass_time": 9.0,
            "saturation": 1.0,
            "highpass_time": 9.0,
        },
    ],
)
def test_every_tap_and_key_agrees_with_an_independent_solver(tap, changes, monkeypatch):
    monkeypatch.setattr(device_module, "_SAMPLES_AT_ONCE", 40)
    device = replace(DEVICE, tap=tap, **changes)
    assert_allclose(signal(device), by_another_solver(device), atol=2e-8, rtol=0)


@pytest.mark.parametrize("tap", ["state", "detector", "modulator"])
def test_latency_and_lead_delay_the_response_of_a_device_at_rest(tap):
    device = replace(DEVICE, tap=tap, drive_response_time=0.5)
    late = signal(replace(device, latency=60 * INTERVAL), lead=40 * INTERVAL)
    assert_allclose(late[-150:], signal(device)[-150:], atol=1e-8)
    assert_allclose(late[:100], signal(device, np.zeros(16))[-1], atol=1e-9)


def test_a_users_function_can_saturate():
    device = replace(DEVICE, saturation=0.7)
    assert_allclose(signal(replace(device, nonlinearity=lambda z: np.sin(z) ** 2)), signal(device))


def test_bad_devices_are_named():
    with pytest.raises(td.InputError, match="no v_pi_bias"):
        replace(DEVICE, v_pi_bias=None).node(scale=1, bias=1)
    with pytest.raises(td.InputError, match="Did you mean 'detector'"):
        replace(DEVICE, tap="detecter")
    with pytest.raises(td.InputError, match="no steady state"):
        signal(replace(DEVICE, nonlinearity=lambda z: 2 * z))
