"""From shots to the simplest device that explains them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tdrsim.calibration.fit.coordinates import Knots, unknowns
from tdrsim.calibration.fit.least_squares import Fit, best
from tdrsim.calibration.fit.views import View
from tdrsim.calibration.identify.curves import curve_unknowns, with_knots
from tdrsim.calibration.identify.initial_guess import (
    DOUBTFUL,
    as_dc_coupled,
    clock_of,
    contenders,
    first_fits,
)
from tdrsim.calibration.measure.edges import RoughTimes
from tdrsim.calibration.measure.shots import Shot
from tdrsim.calibration.validation import POOR, finished
from tdrsim.core.parameters import Fitted, marked
from tdrsim.dynamics.nodes.ikeda_device import Device

Shape = Literal["auto", "mach-zehnder", "measured"]

NO_TWIN = 0.5
"""The residual over the signal, beyond which a fit is worthless."""

_FEW_SAMPLES = 1500
# A value earns its place by lowering the sum of squares by this much, and by this share.
_SIGNIFICANT, _MATTERS = 30.0, 0.005
_CURVE_WINS = 0.5
_PILED_UP = 0.06
_OPTIONAL = {name: one.start for name, one in marked(Device, Fitted).items() if one.start}


def identify(shots: Sequence[Shot], timing: RoughTimes, shape: Shape) -> Fit:
    """The first shot decides what is worth trying on all of them."""
    others = sorted(shots[1:], key=lambda shot: abs(shot.bias - shots[0].bias))
    plain = starts = first_fits(shots[0], timing)
    view = plain[0].views[0]
    if plain[0].misfit > max(POOR**2, NO_TWIN**2 * view.volts.var() / view.shot.noise**2):
        return plain[0]
    if plain[0].misfit > DOUBTFUL:
        starts = contenders([_with_optional_values(fit) for fit in contenders(plain, 10.0)])
        if starts[0].device.saturation:
            # A DC-coupled loop rests off the middle of its amplifier's range.
            starts = contenders([*starts, _polished(as_dc_coupled(starts[0]), 15)])
    curves = None
    if shape == "measured" or (shape == "auto" and starts[0].misfit > DOUBTFUL):
        unsaturated = starts[0].changed(saturation=None)
        trials = [*contenders(plain, 4.0), *[unsaturated] * (starts is not plain)]
        curves = contenders([_polished(with_knots(fit), 12) for fit in trials])
    if curves and (shape == "measured" or curves[0].misfit < _CURVE_WINS * starts[0].misfit):
        fit = _grown(curves, others, with_knots)
    else:
        fit = _grown(contenders(starts), others, lambda fit: fit)
        # It may be sin² about one bias, and not over all.
        worse = fit.misfit > max(POOR**2, 4 * starts[0].misfit)
        if shape == "auto" and worse and rail_of(fit) is None:
            curve = _grown([with_knots(one) for one in contenders(starts)], others, with_knots)
            fit = curve if curve.misfit < _CURVE_WINS * fit.misfit else fit
    if not isinstance(fit.device.nonlinearity, Knots) or fit.misfit > DOUBTFUL:
        fit = _with_optional_values(fit)
    else:
        fit = _pruned(fit)
    return finished(fit, free(fit))


def rail_of(fit: Fit) -> float | None:
    """An extreme at which far more samples lie than the twin has there."""
    seen = np.concatenate([view.volts for view in fit.views])
    twin, noise = np.concatenate(fit.predictions), max(view.shot.noise for view in fit.views)
    for sign in (1, -1):
        shares = [
            np.mean(sign * volts > np.quantile(sign * volts, 0.995) - 5 * noise)
            for volts in (seen, twin)
        ]
        if shares[0] > max(_PILED_UP, 3 * shares[1]):
            return sign * (float(np.quantile(sign * seen, 0.995)) - 2 * noise)
    return None


def free(fit: Fit) -> list[str]:
    names = unknowns(fit.device)
    return curve_unknowns(fit, names) if isinstance(fit.device.nonlinearity, Knots) else names


def _polished(fit: Fit, max_steps: int) -> Fit:
    return fit.refined(free(fit), max_steps, 1e-3)


def _grown(starts: list[Fit], shots: Sequence[Shot], widen: Callable[[Fit], Fit]) -> Fit:
    """Take in one shot after another, from the nearest bias outwards, while candidates drop out."""
    fits = [
        fit.looking_again(samples=_FEW_SAMPLES)
        for start in starts
        for fit in ([start, as_dc_coupled(start)] if start.device.highpass_time else [start])
    ]
    for shot in shots:
        grown = [widen(_joined(fit, shot)) for fit in fits]
        fits = contenders([_polished(fit, 4) for fit in contenders(grown, 30.0)], 2.0)
    fit = best(_polished(fit.looking_again(samples=_FEW_SAMPLES), 15) for fit in contenders(fits))
    if not fit.device.highpass_time:
        return fit
    # On the same samples, since chance alone parts two choices of them by more than is asked.
    rivals = [as_dc_coupled(fit)] * (fit.device.v_pi_bias is None)
    rivals += [replace(fit, device=one.device) for one in fits if not one.device.highpass_time]
    simpler = _polished(best(rivals), 10) if rivals else fit
    return fit if _is_better(fit, simpler) else simpler


def _joined(fit: Fit, shot: Shot) -> Fit:
    device, alone = fit.device, fit.on(shot, _FEW_SAMPLES)
    if device.v_pi_bias is None and shot.bias != device.fixed_bias:
        turns = np.outer([-1, 1], np.geomspace(0.005, math.pi / 2, 14)).ravel()
        slopes = turns / (shot.bias - device.fixed_bias)
        alone = best(
            alone.changed(
                v_pi_bias=math.pi / (2 * slope),
                phase_at_zero_bias=device.phase_at_zero_bias - slope * device.fixed_bias,
                fixed_bias=0.0,
            )
            for slope in slopes
        )
    views = alone.placed().looking_again(samples=_FEW_SAMPLES).views
    return Fit(alone.device, fit.views + views, fit.clock)


def _with_optional_values(fit: Fit) -> Fit:
    """Add each filter, and the saturation, that matters. Take out those that do not."""
    device = fit.device
    duration = max(len(view.shot.levels) * view.shot.slot for view in fit.views)
    interval = fit.views[0].shot.interval
    untried = {
        name: start(device, duration, interval)
        for name, start in _OPTIONAL.items()
        if not getattr(device, name)
    }
    while untried:
        trials = {name: _polished(_adding(fit, name, untried[name]), 6) for name in untried}
        untried = {name: untried[name] for name in trials if _is_better(trials[name], fit)}
        if untried:
            name = min(untried, key=lambda name: trials[name].misfit)
            fit = _polished(trials[name], 20)
            del untried[name]
    return _pruned(fit)


def _pruned(fit: Fit) -> Fit:
    for name in _OPTIONAL:
        if getattr(fit.device, name):
            simpler = _polished(fit.changed(**{name: None}), 6)
            fit = fit if _is_better(fit, simpler) else simpler
    return fit


def _adding(fit: Fit, name: str, value: float) -> Fit:
    if name == "drive_response_time" and fit.device.tap == "state":
        # The arrivals had taken up the filter's lag.
        fit = replace(fit, views=tuple(view.moved(-0.8 * value) for view in fit.views))
    return fit.changed(**{name: value})


def _is_better(fit: Fit, simpler: Fit) -> bool:
    gain = 1 - fit.misfit / simpler.misfit
    return gain > max(_MATTERS, _SIGNIFICANT / len(fit.residuals))


def refit_drift(device: Device, shots: Sequence[Shot], names: Sequence[str]) -> Fit:
    """The phase may have gone anywhere. The rest has not gone far."""
    view = View.of(shots[0], device.latency)
    start = Fit(replace(device, latency=0.0, loop_noise=0.0), (view,))
    start = replace(start, clock=clock_of(shots[0], RoughTimes(device.latency, 0.0, 0.0, 0.0)))
    turns = np.linspace(-math.pi / 2, math.pi / 2, 17)
    fit = best(start.changed(phase_at_zero_bias=device.phase_at_zero_bias + turn) for turn in turns)
    fit = replace(fit.placed(), device=fit.device).looking_again().refined(names, 10, 1e-3)
    for shot in shots[1:]:
        fit = _joined(fit, shot)
    return finished(fit, names)
