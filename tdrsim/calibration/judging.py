"""Judging a fit on a drive that it has not seen, and measuring the noise there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.calibration.fitting import Fit
from tdrsim.calibration.identifying import POOR, finished
from tdrsim.calibration.shots import Shot
from tdrsim.calibration.views import View
from tdrsim.checks import Floats

_SAMPLES = 30_000
_VARIANCE_ERROR = 0.025
_TRIAL_LOOP_NOISE = 1e-3
# The share of the noise's variance below which loop noise is not told from chance.
_LEAST_LOOP_SHARE = 0.15


@dataclass(frozen=True)
class Verdict:
    """RMS volts in a sample: the twin's error, the noise, and the response's own variation."""

    residual: float
    noise_floor: float
    signal: float

    @property
    def describes(self) -> bool:
        return self.residual <= POOR * self.noise_floor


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
    checks = [shot for shot in shots if shot.purpose == "check"]
    fits = [aligned(fit, shot) for shot in checks]
    first = fits[0].looking_again(0.5 * (fit.device.tap != "state"), _SAMPLES)
    view, step = first.views[0], checks[0].step
    errors, rounding = view.volts - first.predictions[0], step**2 / 12
    floor, loop = checks[0].noise ** 2, 0.0
    white = floor
    if len(fits) > 1:
        difference = _difference(*fits) / math.sqrt(2)
        white, loop = _split(difference, first)
        floor = max(float(difference.var()), rounding)
    verdict = Verdict(float(errors.std()), math.sqrt(floor), float(view.volts.std()))
    finest = min(shots, key=lambda shot: shot.step)
    if not loop and finest.step < step / 2:
        white, rounding = finest.noise**2, finest.step**2 / 12
    detector = math.sqrt(max(white - rounding, 0.0))
    doubt = math.sqrt(detector**2 + _VARIANCE_ERROR * white) - detector
    return verdict, Noise(detector, doubt, loop)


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
    return difference[np.abs(slots - np.rint(slots)) > 0.6 * shot.interval / shot.slot]


def _split(noise: Floats, fit: Fit) -> tuple[float, float]:
    """The white part's variance, and the loop noise that would give the smooth part."""
    smooth = float(np.mean((noise[1:] - noise.mean()) * (noise[:-1] - noise.mean())))
    # Rounding is smooth too, where the signal is slow and the noise less than a step.
    if smooth < _LEAST_LOOP_SHARE * noise.var() + fit.views[0].shot.step ** 2 / 12:
        return float(noise.var()), 0.0
    view = fit.views[0]
    view = View.of(view.shot, view.arrival, fit.clock, 0.6, 2**62)
    noisy = replace(fit.device, loop_noise=_TRIAL_LOOP_NOISE)
    trial = view.predicted(noisy, fit.clock, 0) - view.predicted(noisy, fit.clock, 1)
    share = smooth / float(np.mean(trial[1:] * trial[:-1]))
    white = max(float(noise.var() - share * trial.var()), 0.0)
    return white, _TRIAL_LOOP_NOISE * math.sqrt(2 * share)
