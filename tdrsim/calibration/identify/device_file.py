"""From measurements to a device file."""

import math
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from tdrsim.calibration.fit.coordinates import Knots
from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.calibration.identify.findings import (
    LOOSE,
    not_fixed,
    oscillating_biases,
    refuse_if_worthless,
    warnings_about,
)
from tdrsim.calibration.identify.model_selection import (
    Shape,
    free,
    identify,
    refit_drift,
)
from tdrsim.calibration.identify.plot_data import curves_of
from tdrsim.calibration.measure.survey import CalibrationError
from tdrsim.calibration.result import DEVICE_NUMBERS, Calibration, Measurements, device_of
from tdrsim.calibration.validation import Noise, aligned, finished, judge
from tdrsim.core.errors import warn
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.dynamics.nonlinearities import MachZehnder
from tdrsim.experiment.writer import toml_text
from tdrsim.io.settings import normal_keys, parse_toml

DRIFTING = ("phase_at_zero_bias", "feedback_gain", "delay")
UPDATED = (*DRIFTING, "output_scale", "output_offset")

_ALWAYS_WRITTEN = ("phase_at_zero_bias", "output_offset", "detector_noise", "latency")
_POINTS_PER_KNOT = 3

_Values = tuple[dict[str, Any], dict[str, float], dict[str, str]]
"""The `[device]` table, its uncertainties, and why some keys are not fixed."""


def conclude(measured: Measurements, shape: Shape, name: str) -> Calibration:
    """``name`` is that of the file that will keep the measurements."""
    started, unquiet = time.perf_counter(), oscillating_biases(measured)
    fitted = [
        shot
        for shot in measured.shots
        if shot.purpose in ("random", "step") and shot.bias not in unquiet
    ]
    checks = [shot for shot in measured.shots if shot.purpose == "check"]
    if not fitted or not checks or measured.timing is None:
        why = "the loop oscillates by itself" if unquiet else "the calibration was stopped"
        raise CalibrationError(f"There are too few shots to fit a device to, since {why}.")

    earlier = parse_toml(measured.earlier or "", name)
    if earlier:
        fit = refit_drift(device_of(earlier), fitted, DRIFTING)
    else:
        fit = _without_a_dead_bias(identify(fitted, measured.timing, shape))
    errors = fit.uncertainties(DRIFTING if earlier else free(fit))
    verdict, noise = judge(fit, measured.shots)
    refuse_if_worthless(fit, verdict, errors, measured)
    table, errors, unknown = (
        _updated(earlier, fit, errors) if earlier else _found(measured, fit, errors, noise)
    )
    notes = warnings_about(fit, verdict, measured)
    findings = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "measurements": name,
        "shots": measured.provenance.get("playings", len(measured.shots)),
        "peak_volts": max(shot.peak for shot in fitted),
        **asdict(verdict),
        "describes": verdict.describes,
        "warnings": notes,
        "uncertainty": {key: float(f"{error:.3g}") for key, error in errors.items()},
        "not_fixed": unknown,
    }
    # Where edges are quicker than samples, a clock that slides past them is noise too.
    clock = (
        {}
        if "recordings" in measured.provenance
        else {"clock_error": round(1e6 * float(fit.clock), 2)}
    )
    sampling = earlier.get("sampling", normal_keys({**measured.sampling, **clock}, name))
    text = toml_text(
        {"device": table, "sampling": sampling, "calibration": findings},
        {f"device.{key}": error for key, error in errors.items()},
    )
    seconds = time.perf_counter() - started
    for note in notes:
        warn(note)
    curves = curves_of(fit, aligned(fit, checks[-1]))
    return Calibration(text, measured, curves, seconds, _one_simulation(fit))


def _found(measured: Measurements, fit: Fit, errors: dict[str, float], noise: Noise) -> _Values:
    latency = float(np.mean([view.arrival for view in fit.views])) / (1 + fit.clock)
    table = _table(
        replace(
            fit.device,
            latency=max(latency, 0.0),
            detector_noise=noise.detector,
            loop_noise=noise.loop,
        )
    )
    unknown, errors = not_fixed(fit, measured), errors | {"detector_noise": noise.uncertainty}
    if "latency" in unknown:
        del table["latency"]
    return table, {key: errors[key] for key in table if key in errors.keys() - unknown}, unknown


def _updated(earlier: dict[str, Any], fit: Fit, errors: dict[str, float]) -> _Values:
    known, table = earlier.get("calibration", {}), _table(fit.device)
    return (
        earlier["device"] | {key: table[key] for key in UPDATED},
        known.get("uncertainty", {}) | {key: errors[key] for key in UPDATED},
        known.get("not_fixed", {}),
    )


def _table(device: Device) -> dict[str, Any]:
    """Of all the equivalent phases of sin², the one within ±π/2."""
    numbers = {name: float(getattr(device, name) or 0) for name in DEVICE_NUMBERS}
    table: dict[str, Any] = {"nonlinearity": "mach-zehnder", "tap": device.tap}
    table |= {name: value for name, value in numbers.items() if value or name in _ALWAYS_WRITTEN}
    if isinstance(curve := device.nonlinearity, Knots):
        spare = 0.03 * np.ptp(curve.arguments)
        inside = np.linspace(curve.lowest, curve.highest, _POINTS_PER_KNOT * len(curve.arguments))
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
    if half_wave is None or fit.uncertainties(free(fit))["v_pi_bias"] < LOOSE * abs(half_wave):
        return fit
    fit = fit.changed(v_pi_bias=None, fixed_bias=fit.views[0].shot.bias)
    return finished(fit, free(fit))


def _one_simulation(fit: Fit) -> float:
    """The seconds that every sample of the fitted shots takes."""
    whole = fit.looking_again(0.0, 2**62)
    started = time.perf_counter()
    _ = whole.predictions
    return time.perf_counter() - started
