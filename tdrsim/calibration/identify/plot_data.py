"""The curves by which a calibration is looked at: measured volts beside the twin's."""

from dataclasses import replace

import numpy as np

from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.calibration.fit.views import View
from tdrsim.calibration.identify.curves import arguments_of
from tdrsim.calibration.measure.shots import ECHOES_SHOWN
from tdrsim.core.checks import Floats

_POINTS = 1500
_SLOTS_SHOWN = 40


def curves_of(fit: Fit, check: Fit) -> dict[str, dict[str, Floats]]:
    device, view = fit.device, check.views[0]
    curves = {"transfer": _transfer(fit)}
    middle = len(view.shot.levels) // 2 + view.shot.settling // 2
    curves["check"] = _stretch(
        check, view, *view.shot.slot * (middle + np.array([0, _SLOTS_SHOWN]))
    )
    for step in (one for one in fit.views if one.shot.purpose == "step"):
        curves["step"] = _stretch(fit, step, -0.3 * device.delay, ECHOES_SHOWN * device.delay)
    return curves


def _stretch(fit: Fit, view: View, start: float, stop: float) -> dict[str, Floats]:
    times = view.shot.times
    stop = min(stop, (len(view.shot.levels) - 1) * view.shot.slot)
    chosen = np.flatnonzero((times >= view.arrival + start) & (times <= view.arrival + stop))
    chosen = chosen[:: -(-len(chosen) // _POINTS)]
    view = replace(view, times=times[chosen], volts=view.shot.channel.values[chosen])
    twin = view.predicted(fit.device, fit.clock)
    return {"time": view.times - view.arrival, "measured": view.volts, "twin": twin}


def _transfer(fit: Fit) -> dict[str, Floats]:
    """Each measured point is β f plus the mean residual of the samples with that argument."""
    device, arguments = fit.device, np.concatenate(arguments_of(fit))
    residuals = np.concatenate([view.volts for view in fit.views]) - np.concatenate(fit.predictions)
    counts, edges = np.histogram(arguments, 60)
    sums = np.histogram(arguments, edges, weights=residuals / device.output_scale)[0]
    middles = (edges[1:] + edges[:-1]) / 2
    twin = device.feedback_gain * device.nonlinearity(middles)
    measured = np.where(counts > 4, twin + sums / np.maximum(counts, 1), np.nan)
    return {"argument": middles, "measured": measured, "twin": twin}
