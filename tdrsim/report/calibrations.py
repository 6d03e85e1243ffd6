"""Figures of a calibration."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdrsim.calibration.result import Calibration, load_calibration
from tdrsim.core.checks import Floats
from tdrsim.report.style import COLOURS, GREY, new_figure, time_unit


def calibration_figure(calibration: Calibration | str | Path) -> Figure:
    """The transfer curve, the step response with its echoes, and the twin on a new drive.

    >>> small = td.load_experiment(td.init(), {"task.train": 200, "task.test": 100})
    >>> found = td.calibrate_from(td.acquire(small, "mock", "run.h5"), "twin.toml")
    >>> td.report.calibration_figure(found).axes[0].get_title()
    'Transfer curve'
    """
    if not isinstance(calibration, Calibration):
        calibration = load_calibration(calibration)
    curves = calibration.curves
    figure, panels = new_figure(len(curves), 1, height=2.7, width=9)
    transfer = curves["transfer"]
    panels[0].plot(transfer["argument"], transfer["measured"], "o", color=GREY, label="measured")
    panels[0].plot(transfer["argument"], transfer["twin"], color=COLOURS[1], label="twin")
    panels[0].set(xlabel="Argument of f (rad)", ylabel="β f", title="Transfer curve")
    panels[0].legend(frameon=False)
    if "step" in curves:
        unit = _draw_response(panels[1], curves["step"], "A step, with a line at each delay")
        delay = calibration.device.time_scales.delay
        for time in np.arange(0, curves["step"]["time"][-1], delay):
            panels[1].axvline(time / unit, color=GREY, linewidth=0.5)
    ratio = calibration.residual / calibration.noise_floor
    title = f"A drive that the fit has not seen: the residual is {ratio:.2f} times the noise floor"
    _draw_response(panels[-1], curves["check"], title)
    return figure


def _draw_response(axes: Axes, curve: Mapping[str, Floats], title: str) -> float:
    unit, name = time_unit(float(np.ptp(curve["time"])))
    axes.plot(curve["time"] / unit, curve["measured"], ".", color=GREY, markersize=4)
    axes.plot(curve["time"] / unit, curve["twin"], color=COLOURS[1], linewidth=1)
    axes.set(xlabel=f"Time ({name})", ylabel="Output (V)", title=title)
    axes.ticklabel_format(useOffset=False)
    return unit
