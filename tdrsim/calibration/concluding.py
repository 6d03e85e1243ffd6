"""From measurements to a device file: the fit, what it leaves open, and what is wrong with it."""

import math
import time
import tomllib
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from tdrsim.calibration.drawing import curves_of
from tdrsim.calibration.fitting import Fit
from tdrsim.calibration.identifying import (
    NO_TWIN,
    Shape,
    finished,
    free,
    identify,
    rail_of,
    refit_drift,
)
from tdrsim.calibration.judging import Verdict, aligned, judge
from tdrsim.calibration.parameters import Knots
from tdrsim.calibration.result import Calibration, Measurements
from tdrsim.calibration.shots import Shot
from tdrsim.calibration.survey import CalibrationError, oscillates, too_little_drive
from tdrsim.errors import warn
from tdrsim.experiment.experiment import load_experiment
from tdrsim.experiment.writing import DEVICE_NUMBERS, toml_text
from tdrsim.models.device import Device, resting_slope
from tdrsim.models.nonlinearities import MachZehnder
from tdrsim.units import format_quantity

DRIFTING = ("phase_at_zero_bias", "feedback_gain", "delay")
UPDATED = (*DRIFTING, "output_scale", "output_offset")

# A value whose standard error is above this share of it is not fixed by the data.
_LOOSE = 0.1
_NEEDED = ("v_pi_drive", "feedback_gain", "output_scale", "response_time", "delay")
_ALWAYS_WRITTEN = ("phase_at_zero_bias", "output_offset", "detector_noise", "latency")
_POINTS_A_KNOT = 3


def conclude(measured: Measurements, shape: Shape, name: str) -> Calibration:
    """``name`` is that of the file that will keep the measurements."""
    started, notes = time.perf_counter(), []
    if unquiet := sorted({shot.bias for shot in measured.shots if oscillates(shot)}):
        listed = ", ".join(f"{bias:g}" for bias in unquiet)
        notes.append(f"The loop oscillates by itself at a bias of {listed} V, which was left out.")
    quiet = [shot for shot in measured.shots if shot.bias not in unquiet]
    fitted = [shot for shot in quiet if shot.purpose in ("random", "step")]
    checks = [shot for shot in measured.shots if shot.purpose == "check"]
    if not fitted or not checks or measured.timing is None:
        raise CalibrationError(" ".join([*notes, "There are too few shots to fit a device to."]))

    earlier = tomllib.loads(measured.earlier) if measured.earlier else None
    if earlier:
        names = list(DRIFTING)
        fit = refit_drift(load_experiment({"device": earlier["device"]}).device, fitted, names)
    else:
        fit = identify(fitted, measured.timing, shape)
        fit = _without_a_dead_bias(fit)
        names = free(fit)
    errors = fit.uncertainties(names)
    verdict, noise = judge(fit, measured.shots)
    notes += _findings(fit, verdict, errors, checks[0], measured)

    errors = {key: errors[key] for key in DEVICE_NUMBERS if key in errors}
    if earlier:
        known = earlier.get("calibration", {})
        table = {
            **_table(fit.device),
            **{
                key: earlier["device"][key]
                for key in earlier["device"]
                if key not in DEVICE_NUMBERS
            },
        }
        errors = known.get("uncertainty", {}) | {key: errors[key] for key in UPDATED}
        table["latency"], not_fixed = measured.timing.latency, known.get("not_fixed", {})
    else:
        latency = float(np.mean([view.arrival for view in fit.views])) / (1 + fit.clock)
        device = replace(fit.device, detector_noise=noise.detector, loop_noise=noise.loop)
        table, not_fixed = (
            _table(replace(device, latency=max(latency, 0.0))),
            _not_fixed(fit, measured),
        )
        errors["detector_noise"] = noise.uncertainty
        errors = {key: errors[key] for key in errors if key not in not_fixed}
        if "latency" in not_fixed:
            table.pop("latency", None)
    findings = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "measurements": name,
        "shots": measured.provenance.get("playings", len(measured.shots)),
        "peak_volts": max(shot.peak for shot in fitted),
        **asdict(verdict),
        "describes": verdict.describes,
        "warnings": notes,
        "uncertainty": {key: float(f"{error:.3g}") for key, error in errors.items()},
        "not_fixed": not_fixed,
    }
    sampling = (earlier or {}).get("sampling", measured.sampling)
    text = toml_text(
        {"device": table, "sampling": sampling, "calibration": findings},
        {f"device.{key}": error for key, error in errors.items()},
    )
    seconds = time.perf_counter() - started
    for note in notes:
        warn(note)
    return Calibration(
        text, measured, curves_of(fit, aligned(fit, checks[-1])), seconds, _one_simulation(fit)
    )


def _table(device: Device) -> dict[str, Any]:
    """Of all the equivalent phases of sin², the one within ±π/2."""
    numbers = {name: float(getattr(device, name) or 0) for name in DEVICE_NUMBERS}
    table: dict[str, Any] = {"nonlinearity": "mach-zehnder", "tap": device.tap}
    table |= {name: value for name, value in numbers.items() if value or name in _ALWAYS_WRITTEN}
    if isinstance(curve := device.nonlinearity, Knots):
        spare = 0.03 * np.ptp(curve.arguments)
        inside = np.linspace(curve.lowest, curve.highest, _POINTS_A_KNOT * len(curve.arguments))
        points = np.column_stack([inside, curve(inside)])
        # A new drive of the same peak may reach a little further.
        ends = [
            points[end] + (points[end] - points[inner]) * spare / (inside[1] - inside[0])
            for end, inner in ((0, 1), (-1, -2))
        ]
        table |= {"nonlinearity": "measured", "smooth": False}
        table["curve_points"] = np.vstack([ends[0], points, ends[1]]).round(7).tolist()
    elif isinstance(curve, MachZehnder):
        table["phase_at_zero_bias"] = math.remainder(device.phase_at_zero_bias, math.pi)
    return table


def _without_a_dead_bias(fit: Fit) -> Fit:
    half_wave = fit.device.v_pi_bias
    if half_wave is None or fit.uncertainties(free(fit))["v_pi_bias"] < _LOOSE * abs(half_wave):
        return fit
    fit = fit.changed(v_pi_bias=None, fixed_bias=fit.views[0].shot.bias)
    return finished(fit, free(fit))


def _not_fixed(fit: Fit, measured: Measurements) -> dict[str, str]:
    device, reasons = fit.device, {}
    if device.v_pi_bias is None:
        moved = len({view.shot.bias for view in fit.views}) > 1
        reasons["v_pi_bias"] = (
            "The bias has no clear effect: check its cable, and that its range is not too small."
            if moved
            else f"The bias never changed, so the phase is that at {device.fixed_bias:g} V."
        )
    if isinstance(device.nonlinearity, Knots):
        reason = "By convention: it sets the measured curve's units."
        reasons |= dict.fromkeys(("feedback_gain", "v_pi_drive", "phase_at_zero_bias"), reason)
    if "recordings" in measured.provenance:
        reasons["latency"] = "A recording is aligned on the response, and has no trigger."
    return reasons


def _findings(
    fit: Fit, verdict: Verdict, errors: dict[str, float], check: Shot, measured: Measurements
) -> list[str]:
    """Warnings, unless the fit is worthless: that is an error."""
    device, notes = fit.device, []
    updated, recorded = bool(measured.earlier), "recordings" in measured.provenance
    unstable = [
        view.shot.bias for view in fit.views if abs(resting_slope(device, view.shot.bias)) >= 1
    ]
    rail = rail_of(fit)
    cause = ""
    if rail is not None and not verdict.describes:
        cause = (
            f" The output piles up at {format_quantity(rail, 'V', 3)}: the detector is likely "
            "saturated, so lower its light."
        )
    elif unstable:
        cause = " The loop's gain is above 1: lower it."
    elif updated:
        cause = " More has changed than drifts: calibrate it afresh."
    if verdict.residual > NO_TWIN * verdict.signal and not verdict.describes:
        raise CalibrationError(
            "The model does not describe this device: its best fit misses most of the response."
            + (
                cause
                or " Check that the loop is stable, and "
                + (
                    "its response clear of the noise."
                    if recorded
                    else "that --delay-hint is near its delay."
                )
            )
        )
    loose = [key for key in _NEEDED if errors.get(key, 0) > _LOOSE * abs(getattr(device, key))]
    if loose:
        symptom = f"the data do not fix {', '.join(loose)}"
        raise CalibrationError(
            too_little_drive(
                check.peak, symptom, "drive.scale" if recorded else "max_volts, or --peak,"
            )
            + cause * (not verdict.describes)
        )
    if not verdict.describes:
        notes.append(
            "The model does not describe this device: the residual is "
            f"{verdict.residual / verdict.noise_floor:.1f} times the noise floor. The values are "
            f"those of the nearest model, and are less sure than their uncertainties say.{cause}"
        )
    if unstable:
        listed = ", ".join(f"{bias:g}" for bias in sorted(set(unstable)))
        notes.append(f"The loop oscillates by itself at a bias of {listed} V: its gain is above 1.")
    if (device.v_pi_bias or 0) < 0 and not updated:
        notes.append(
            "v_pi_bias is negative: the bias turns the phase the other way from the drive."
        )
    return notes


def _one_simulation(fit: Fit) -> float:
    """The seconds that every sample of the fitted shots takes."""
    whole = fit.looking_again(0.0, 2**62)
    started = time.perf_counter()
    _ = whole.predictions
    return time.perf_counter() - started
