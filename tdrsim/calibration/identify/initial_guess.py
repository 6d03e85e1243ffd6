"""First fits of one shot, one for each tap, from rough times alone."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np

from tdrsim.calibration.fit.coordinates import unknowns
from tdrsim.calibration.fit.least_squares import Fit, best
from tdrsim.calibration.fit.views import View
from tdrsim.calibration.measure.edges import RoughTimes
from tdrsim.calibration.measure.shots import Shot
from tdrsim.dynamics.nodes.ikeda import Tap, fastest_filter
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.dynamics.nonlinearities import MachZehnder

DOUBTFUL = 1.4
"""The misfit beyond which more than noise is left."""

_PHASES = math.pi * (np.arange(8) + 0.5) / 8
_SWINGS = (0.15, 0.5, 1.0)
_QUICK_HIGHPASSES = (1, 4, 20)
_WORST_CLOCK = 250e-6
_FEW_SAMPLES = 2500
# Beyond this many times the best misfit, a candidate is dropped.
_HOPELESS, _WORTH_RETRYING = 1.5, 5.0


def first_fits(shot: Shot, timing: RoughTimes) -> list[Fit]:
    """Best first. At one bias a DC-coupled loop is one whose high-pass is very slow."""
    clock = clock_of(shot, timing)
    view = View.of(shot, timing.latency, clock, samples=_FEW_SAMPLES)
    devices = [guess(shot, timing, tap) for tap in get_args(Tap)]
    fits = [_settled(Fit(device, (view,), clock)) for device in devices]
    if best(fits).misfit > DOUBTFUL:
        for fit in contenders(fits, _WORTH_RETRYING):
            retried = (_closed(start, timing.response_time) for start in _restarts(fit, timing))
            fits[fits.index(fit)] = best([fit, *retried])
    if best(fits).misfit > DOUBTFUL:
        # A filtered drive makes the state look like the other taps.
        times = best(fits).device
        filtered = replace(
            devices[0],
            response_time=times.response_time,
            delay=times.delay,
            drive_response_time=0.6 * times.response_time,
        )
        fits.append(_settled(Fit(filtered, (view,), clock)))
    return contenders(fits, math.inf)


def _restarts(fit: Fit, timing: RoughTimes) -> Iterator[Fit]:
    """Ways out of the valleys in which a fit is known to stop."""
    phase, peak = fit.device.phase_at_zero_bias, fit.views[0].shot.peak
    # A quarter turn on, with the output inverted, only the echoes' sign is different.
    yield fit.changed(phase_at_zero_bias=phase + math.pi / 2, delay=timing.delay)
    # Without its high-pass, the loop's rectified mean passes for a change of phase.
    yield best(
        fit.changed(highpass_time=delays * timing.delay, phase_at_zero_bias=phase + turn).scaled()
        for delays, turn in itertools.product(_QUICK_HIGHPASSES, np.linspace(-0.3, 0.3, 7))
    )
    # Once the drive's swing is small, the curvature no longer pulls at it.
    if (half_wave := math.pi * peak / (2 * _SWINGS[1])) < fit.device.v_pi_drive / 2:
        yield best(
            fit.changed(v_pi_drive=half_wave, phase_at_zero_bias=phase + turn).scaled()
            for turn in _PHASES - _PHASES[0]
        )


def _settled(start: Fit) -> Fit:
    shot, response_time = start.views[0].shot, start.device.response_time
    fit = best(
        start.changed(
            phase_at_zero_bias=phase, v_pi_drive=math.pi * shot.peak / (2 * swing)
        ).scaled()
        for phase, swing in itertools.product(_PHASES, _SWINGS)
    ).placed(response_time)
    return _closed(fit, response_time)


def _closed(fit: Fit, response_time: float) -> Fit:
    """With the loop found, from a fit of the first response."""
    delays = fit.device.delay + max(response_time, fit.views[0].shot.interval) * np.linspace(
        -2, 2, 9
    )
    # Too strong an echo would fit best at a wrong delay.
    fit = best(
        fit.changed(delay=max(delay, 0.0), feedback_gain=gain).scaled()
        for delay, gain in itertools.product(delays, (0.15, 0.5))
    )
    fit = fit.looking_again(samples=_FEW_SAMPLES).refined(unknowns(fit.device), 6, 1e-2)
    return fit.placed().looking_again(samples=_FEW_SAMPLES).refined(unknowns(fit.device), 12, 1e-3)


def guess(shot: Shot, timing: RoughTimes, tap: Tap) -> Device:
    least = 2 * fastest_filter(timing.response_time, shot.interval)
    return Device(
        MachZehnder(),
        response_time=timing.response_time,
        delay=timing.delay,
        feedback_gain=0.6,
        v_pi_drive=math.pi * shot.peak,
        fixed_bias=shot.bias,
        highpass_time=len(shot.levels) * shot.slot,
        tap=tap,
        drive_response_time=timing.rise if tap != "state" and timing.rise > least else None,
    )


def contenders(fits: list[Fit], hopeless: float = _HOPELESS) -> list[Fit]:
    ranked = sorted(fits, key=lambda fit: fit.misfit)
    return [fit for fit in ranked if fit.misfit <= hopeless * ranked[0].misfit]


def as_dc_coupled(fit: Fit) -> Fit:
    """The loop with no high-pass that rests at the same operating point."""
    device = fit.device
    rest = float(device.node_at(device.fixed_bias).force(np.zeros(1))[0])
    seen = 0.0 if device.tap == "detector" else device.output_scale * rest
    turn = device.saturation * math.tanh(rest / device.saturation) if device.saturation else rest
    return fit.changed(
        highpass_time=None,
        phase_at_zero_bias=device.phase_at_zero_bias - turn,
        output_offset=device.output_offset - seen,
    )


def clock_of(shot: Shot, timing: RoughTimes) -> float:
    """Where a clock's error would add up to a slot: the one that keeps the drive in step."""
    count = math.floor(4 * _WORST_CLOCK * len(shot.levels))
    if count < 4 or shot.settling:
        return 0.0
    view = View.of(shot, timing.latency, samples=20_000)
    view = replace(view, volts=view.volts - view.volts.mean())
    powers = np.array([shot.levels, shot.levels**2])
    # Differences, since slow levels look alike on any clock.
    powers = powers - np.roll(powers, 3, axis=1)
    powers /= powers.std(axis=1, keepdims=True)

    def correlation(clock: float) -> float:
        slots = (view.times - view.arrival - 0.7 * timing.rise) / (1 + clock) / shot.slot
        return float(
            np.square(powers.take(slots.astype(int), axis=1, mode="clip") @ view.volts).sum()
        )

    return float(max(np.linspace(-_WORST_CLOCK, _WORST_CLOCK, 4 * count + 1), key=correlation))
