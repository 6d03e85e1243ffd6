"""The shots of a calibration, in the order in which they are taken."""

import math

import numpy as np

from tdrsim.calibration.edges import Timing
from tdrsim.calibration.fitting import Fit
from tdrsim.calibration.probing import Prober
from tdrsim.calibration.shots import ECHOES_SHOWN, Purpose, Shot, random_levels, step_levels
from tdrsim.calibration.starting import contenders, first_fits, unknowns
from tdrsim.calibration.survey import RUNGS, CalibrationError, rung_volts, survey
from tdrsim.checks import Floats
from tdrsim.models.device import Device
from tdrsim.progress import track
from tdrsim.seeds import random_stream
from tdrsim.units import format_quantity

# Shares of the supply's range. Small steps come first, so that no turn of the phase is missed.
_BIAS_SHARES = (0.0, 1 / 32, 1 / 12, 0.2, 0.4, 0.6, 0.8, 1.0)
# In radians at the drive's peak: enough to show the curvature, and what a rise aims for.
_ENOUGH_SWING, _WANTED_SWING = 0.6, 0.8
_SLOT, _SAMPLES_A_RESPONSE, _LEAST_SAMPLES_A_SLOT = 3.0, 4.0, 6
_USUAL_SLOTS, _MANY_SLOTS, _MOST_SLOTS = 2000, 12_000, 200_000
_USUAL_TRIPS, _LEAST_TRIPS = 12, 2.5
_LONGER_STEP = 4
_OFF_THE_GRID = 0.382
_IDLE_SAMPLES = 3000


def bias_sweep(prober: Prober) -> list[float]:
    """From the bias nearest zero to the farther limit, and then towards the other."""
    wiring, supply = prober.station.bench.bias, prober.station.supply
    if wiring is None or supply is None:
        return [0.0]
    low, high = max(wiring.min_volts, supply.range[0]), min(wiring.max_volts, supply.range[1])
    start = min(max(0.0, low), high)
    near, far = sorted((low, high), key=lambda limit: abs(limit - start))
    volts = [start + share * (far - start) for share in _BIAS_SHARES]
    volts += [start + share * (near - start) for share in (0.5, 1.0) if near != start]
    return [min(max(round(one, 3), low), high) for one in volts]


class Player:
    """Plays drives that suit a device's times."""

    def __init__(self, prober: Prober, timing: Timing) -> None:
        self._prober, self._timing = prober, timing
        self._random = random_stream(0, "calibration")
        generator, scope = prober.station.generator, prober.station.scope
        self._rate = scope.nearest_rate(_SAMPLES_A_RESPONSE / timing.response_time)
        wanted = max(_SLOT * timing.response_time, _LEAST_SAMPLES_A_SLOT / self._rate)
        # Samples then fall at ever new places in a slot, and echoes well away from its edges.
        wanted = (round(wanted * self._rate) + _OFF_THE_GRID) / self._rate
        wanted = timing.delay / (round(timing.delay / wanted) + _OFF_THE_GRID)
        self._slot = prober.playable_slot(wanted, _USUAL_SLOTS)
        self._late = max(timing.latency, 0.0) + 4 * self._slot
        record = 0.9 * (scope.limits.most_points - _IDLE_SAMPLES) / self._rate - self._late
        self._room = min(int(record / self._slot), generator.limits.most_points - 100, _MOST_SLOTS)
        trip = timing.delay / self._slot
        slots = max(
            _USUAL_SLOTS, min(_USUAL_TRIPS * trip, _MANY_SLOTS), (_LEAST_TRIPS + 0.3) * trip
        )
        self._slots = min(math.ceil(slots), self._room)
        if self._slots < _LEAST_TRIPS * trip:
            raise CalibrationError(
                f"A delay of {format_quantity(timing.delay, 's', 3)} is {trip:.0f} slots of "
                f"{format_quantity(self._slot, 's', 3)}. A shot needs {_LEAST_TRIPS:g} delays, and "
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
        return self._prober.play(purpose, levels, self._slot, before, self._late, self._rate)


def measure(prober: Prober, hint: float | None, *, to_the_limit: bool) -> Timing:
    """Take every shot of a full calibration."""
    biases = bias_sweep(prober)
    timing, rung = survey(prober, hint, biases)
    player, home = Player(prober, timing), prober.bias
    peak = _enough_drive(
        player, timing, rung_volts(prober, -1 if to_the_limit else rung), prober.most_volts
    )
    player.random("random", peak)
    player.step(peak)
    for bias in track([bias for bias in biases if bias != home], "Sweeping the bias"):
        prober.set_bias(bias)
        player.random("random", peak)
    if len(biases) > 1:
        prober.set_bias(round((biases[3] + biases[4]) / 2, 3))
    player.check(peak)
    return timing


def measure_drift(prober: Prober, device: Device, peak: float) -> Timing:
    """The few shots of an update."""
    timing = Timing(device.latency, device.delay, device.response_time, 0.0)
    player, sweep = Player(prober, timing), bias_sweep(prober)
    biases = [sweep[0]] * 2
    if len(sweep) > 1 and device.v_pi_bias:
        span = max(sweep, key=abs) - sweep[0]
        span *= min(abs(device.v_pi_bias / span) * 0.7, 1.0)
        biases = [round(sweep[0] + share * span, 3) for share in (0.0, 0.99, 0.5)]
    elif len(sweep) > 1:
        biases = [device.fixed_bias] * 2
    for bias in biases[:-1]:
        prober.set_bias(bias)
        player.random("random", peak)
    prober.set_bias(biases[-1])
    player.check(peak)
    return timing


def _enough_drive(player: Player, timing: Timing, peak: float, most: float) -> float:
    """Rise a rung at a time, until the drive is sure to bend the response."""
    while peak < most:
        swing = _least_swing(contenders(first_fits(player.random("trial", peak), timing)))
        if swing >= _ENOUGH_SWING:
            break
        rise = min(RUNGS[1] / RUNGS[0] * 1.001, _WANTED_SWING / max(swing, 1e-9))
        peak = min(peak * rise, most)
        if swing * rise >= _ENOUGH_SWING:
            break
    return peak


def _least_swing(fits: list[Fit]) -> float:
    swings = []
    for fit in fits:
        half_wave = fit.device.v_pi_drive
        doubt = fit.uncertainties(unknowns(fit.device))["v_pi_drive"] / half_wave
        swings.append(math.pi * fit.views[0].shot.peak / (2 * half_wave) * (1 - 3 * doubt))
    return float(np.min(swings))
