"""Judging a fit on a drive that it has not seen, and measuring the noise there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.calibration.fit.views import View
from tdrsim.calibration.measure.shots import Shot
from tdrsim.core.checks import Floats

POOR = 1.5
"""The residual over the noise, beyond which the model does not describe the device."""

_FITTED_SAMPLES, _SAMPLES = 6000, 30_000
_OUTLYING = 8
_VARIANCE_ERROR = 0.025
_TRIAL_LOOP_NOISE = 1e-3
# The share of the noise's variance below which loop noise is not told from chance.
_MIN_LOOP_SHARE = 0.15


@dataclass(frozen=True)
class Verdict:
    """RMS volts in a sample: the twin's error, the noise, and the response's own variation."""

    residual: float
    noise_floor: float
    signal: float

    @property
    def describes(self) -> bool:
        return self.residual <= POOR * self.noise_floor


def finished(fit: Fit, names: Sequence[str]) -> Fit:
    return fit.looking_again(0.5 * fit.device.jumps, _FITTED_SAMPLES).refined(names, 12, 1e-6)


def aligned(fit: Fit, shot: Shot) -> Fit:
    """The device as it is against ``shot``, of which only the trigger and the clock are fitted."""
    placed = fit.on(shot).placed()
    return finished(replace(placed, device=fit.device), [])


@dataclass(frozen=True)
class Noise:
    detector: float
    uncertainty: float
    loop: float


def judge(fit: Fit, shots: Sequence[Shot]) -> tuple[Verdict, Noise]:
    """Two checks among the shots are repeats of one drive."""
    checks = sorted((shot for shot in shots if shot.purpose == "check"), key=lambda shot: shot.step)
    fits = [aligned(fit, shot) for shot in checks]
    first = fits[0].looking_again(0.5 * (fit.device.shown != "state"), _SAMPLES)
    view, step = first.views[0], checks[0].step
    errors, rounding = view.volts - first.predictions[0], step**2 / 12
    finest = min(shots, key=lambda shot: shot.step)
    white, rounded, smooth, loop = finest.noise**2, finest.step**2 / 12, 0.0, 0.0
    if len(fits) > 1:
        repeated, smooth, loop = _split(_difference(*fits) / math.sqrt(2), first)
        if loop or finest.step > step / 2:
            white, rounded = repeated, (step**2 + checks[1].step ** 2) / 24
    detector = math.sqrt(max(white - rounded, 0.0))
    doubt = math.sqrt(detector**2 + _VARIANCE_ERROR * white) - detector
    floor = math.sqrt(detector**2 + rounding + smooth)
    return Verdict(float(errors.std()), floor, float(view.volts.std())), Noise(
        detector, doubt, loop
    )


def _difference(first: Fit, second: Fit) -> Floats:
    """Of two repeats' residuals, in which what the model lacks cancels."""
    residuals, times = [], []
    for fit in (first, second):
        whole = View.of(fit.views[0].shot, fit.views[0].arrival, fit.clock, samples=2**62)
        residuals.append(whole.volts - whole.predicted(fit.device, fit.clock))
        times.append(whole.times - whole.arrival)
    shot = first.views[0].shot
    nearest = np.rint((times[0] - times[1][0]) / shot.interval).astype(np.int64)
    difference: Floats = residuals[0] - residuals[1].take(nearest, mode="clip")
    slots = times[0] / (1 + first.clock) / shot.slot
    # A sample on a jump may fall on either side of it.
    difference = difference[np.abs(slots - np.rint(slots)) > 0.6 * shot.interval / shot.slot]
    most = _OUTLYING * max(float(np.median(np.abs(difference))), shot.step)
    return difference[np.abs(difference) < most]


def _split(noise: Floats, fit: Fit) -> tuple[float, float, float]:
    """The variances of the white part and of the smooth, and the loop noise that gives that."""
    smooth = float(np.mean((noise[1:] - noise.mean()) * (noise[:-1] - noise.mean())))
    # Rounding is smooth too, where the signal is slow and the noise less than a step.
    if smooth < _MIN_LOOP_SHARE * noise.var() + fit.views[0].shot.step ** 2 / 12:
        return float(noise.var()), 0.0, 0.0
    view = fit.views[0]
    view = View.of(view.shot, view.arrival, fit.clock, 0.6, 2**62)
    noisy = fit.device.with_loop_noise(_TRIAL_LOOP_NOISE)
    trial = view.predicted(noisy, fit.clock, 0) - view.predicted(noisy, fit.clock, 1)
    share = smooth / float(np.mean(trial[1:] * trial[:-1]))
    white = max(float(noise.var() - share * trial.var()), 0.0)
    return white, float(noise.var()) - white, _TRIAL_LOOP_NOISE * math.sqrt(2 * share)
