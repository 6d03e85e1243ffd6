"""The shots of a calibration, in the order in which they are taken."""

import math

import numpy as np

from tdrsim.calibration.fit.coordinates import unknowns
from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.calibration.identify.initial_guess import contenders, first_fits
from tdrsim.calibration.measure.edges import RoughTimes
from tdrsim.calibration.measure.probe import Probe
from tdrsim.calibration.measure.shots import ECHOES_SHOWN, Purpose, Shot, random_levels, step_levels
from tdrsim.calibration.measure.survey import (
    DRIVE_LEVELS,
    CalibrationError,
    drive_level_volts,
    survey,
)
from tdrsim.core.checks import Floats
from tdrsim.core.progress import track
from tdrsim.core.seeds import random_stream
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.nodes.ikeda_device import Device

# Shares of the supply's range. Small steps come first, so that no turn of the phase is missed.
_BIAS_SHARES = (0.0, 1 / 32, 1 / 12, 0.2, 0.4, 0.6, 0.8, 1.0)
# In radians at the drive's peak: enough to show the curvature, and what a rise aims for.
_ENOUGH_SWING, _WANTED_SWING = 0.6, 0.8
_SLOT, _SAMPLES_PER_RESPONSE, _MIN_SAMPLES_PER_SLOT = 3.0, 4.0, 6
_USUAL_SLOTS, _MANY_SLOTS, _MAX_SLOTS = 2000, 12_000, 200_000
_USUAL_TRIPS, _MIN_TRIPS = 12, 2.5
_LONGER_STEP = 4
_OFF_THE_GRID = 0.382
_IDLE_SAMPLES = 3000


def bias_sweep(probe: Probe) -> list[float]:
    """From the bias nearest zero to the farther limit, and then towards the other."""
    wiring, supply = probe.station.bench.bias, probe.station.supply
    if wiring is None or supply is None:
        return [0.0]
    low, high = max(wiring.min_volts, supply.range[0]), min(wiring.max_volts, supply.range[1])
    start = min(max(0.0, low), high)
    near, far = sorted((low, high), key=lambda limit: abs(limit - start))
    volts = [start + share * (far - start) for share in _BIAS_SHARES]
    volts += [start + share * (near - start) for share in (0.5, 1.0) if near != start]
    return [min(max(round(one, 3), low), high) for one in volts]


class StimulusPlan:
    """Plays drives that suit a device's times."""

    def __init__(self, probe: Probe, timing: RoughTimes) -> None:
        self._probe, self._timing = probe, timing
        self._random = random_stream(0, "calibration")
        generator, scope = probe.station.generator, probe.station.scope
        self._rate = scope.nearest_rate(_SAMPLES_PER_RESPONSE / timing.response_time)
        wanted = max(_SLOT * timing.response_time, _MIN_SAMPLES_PER_SLOT / self._rate)
        # Samples then fall at ever new places in a slot, and echoes well away from its edges.
        wanted = (round(wanted * self._rate) + _OFF_THE_GRID) / self._rate
        wanted = timing.delay / (round(timing.delay / wanted) + _OFF_THE_GRID)
        self._slot = probe.playable_slot(wanted, _USUAL_SLOTS)
        self._late = max(timing.latency, 0.0) + 4 * self._slot
        record = 0.9 * (scope.limits.max_points - _IDLE_SAMPLES) / self._rate - self._late
        self._room = min(int(record / self._slot), generator.limits.max_points - 100, _MAX_SLOTS)
        trip = timing.delay / self._slot
        slots = max(_USUAL_SLOTS, min(_USUAL_TRIPS * trip, _MANY_SLOTS), (_MIN_TRIPS + 0.3) * trip)
        self._slots = min(math.ceil(slots), self._room)
        if self._slots < _MIN_TRIPS * trip:
            raise CalibrationError(
                f"A delay of {format_quantity(timing.delay, 's', 3)} is {trip:.0f} slots of "
                f"{format_quantity(self._slot, 's', 3)}. A shot needs {_MIN_TRIPS:g} delays, and "
                f"holds {self._room} slots at most. Shorten the loop, or use deeper memories."
            )

    def random(self, purpose: Purpose, peak: float) -> Shot:
        return self._play(purpose, random_levels(self._slots, peak, self._random))

    def step(self, peak: float) -> Shot:
        slots = min(_LONGER_STEP * self._slots, self._slots + _MANY_SLOTS, self._room)
        clean = math.ceil(ECHOES_SHOWN * self._timing.delay / self._slot)
        return self._play("step", step_levels(slots, peak, clean, self._random))

    def check(self, peak: float) -> None:
        """A new drive, twice: what differs between the two is the noise."""
        levels = random_levels(self._slots, peak, self._random)
        for _ in range(2):
            self._play("check", levels)

    def _play(self, purpose: Purpose, levels: Floats) -> Shot:
        before = _IDLE_SAMPLES / self._rate
        return self._probe.play(purpose, levels, self._slot, before, self._late, self._rate)


def measure(probe: Probe, hint: float | None, *, to_the_limit: bool) -> RoughTimes:
    """Take every shot of a full calibration."""
    biases = bias_sweep(probe)
    timing, level = survey(probe, hint, biases)
    stimuli, home = StimulusPlan(probe, timing), probe.bias
    peak = _enough_drive(
        stimuli, timing, drive_level_volts(probe, -1 if to_the_limit else level), probe.max_volts
    )
    stimuli.random("random", peak)
    stimuli.step(peak)
    for bias in track([bias for bias in biases if bias != home], "Sweeping the bias"):
        probe.set_bias(bias)
        stimuli.random("random", peak)
    if len(biases) > 1:
        probe.set_bias(round((biases[3] + biases[4]) / 2, 3))
    stimuli.check(peak)
    return timing


def measure_drift(probe: Probe, device: Device, peak: float) -> RoughTimes:
    """The few shots of an update."""
    timing = RoughTimes(device.latency, device.delay, device.response_time, 0.0)
    stimuli, sweep = StimulusPlan(probe, timing), bias_sweep(probe)
    biases = [sweep[0]] * 2
    if len(sweep) > 1 and device.v_pi_bias:
        span = max(sweep, key=abs) - sweep[0]
        span *= min(abs(device.v_pi_bias / span) * 0.7, 1.0)
        biases = [round(sweep[0] + share * span, 3) for share in (0.0, 0.99, 0.5)]
    elif len(sweep) > 1:
        biases = [device.fixed_bias] * 2
    for bias in biases[:-1]:
        probe.set_bias(bias)
        stimuli.random("random", peak)
    probe.set_bias(biases[-1])
    stimuli.check(peak)
    return timing


def _enough_drive(stimuli: StimulusPlan, timing: RoughTimes, peak: float, most: float) -> float:
    """Rise a level at a time, until the drive is sure to bend the response."""
    while peak < most:
        swing = _min_swing(contenders(first_fits(stimuli.random("trial", peak), timing)))
        if swing >= _ENOUGH_SWING:
            break
        rise = min(DRIVE_LEVELS[1] / DRIVE_LEVELS[0] * 1.001, _WANTED_SWING / max(swing, 1e-9))
        peak = min(peak * rise, most)
        if swing * rise >= _ENOUGH_SWING:
            break
    return peak


def _min_swing(fits: list[Fit]) -> float:
    swings = []
    for fit in fits:
        half_wave = fit.device.v_pi_drive
        doubt = fit.uncertainties(unknowns(fit.device))["v_pi_drive"] / half_wave
        swings.append(math.pi * fit.views[0].shot.peak / (2 * half_wave) * (1 - 3 * doubt))
    return float(np.min(swings))
