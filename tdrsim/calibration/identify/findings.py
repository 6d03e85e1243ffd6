"""What is wrong with a fitted device, and what its data leave open."""

from tdrsim.calibration.fit.coordinates import Knots
from tdrsim.calibration.fit.least_squares import Fit
from tdrsim.calibration.identify.model_selection import (
    NO_TWIN,
    rail_of,
)
from tdrsim.calibration.measure.survey import CalibrationError, oscillates, too_little_drive
from tdrsim.calibration.result import Measurements
from tdrsim.calibration.validation import Verdict
from tdrsim.core.units import format_quantity

LOOSE = 0.1
"""A value whose standard error is above this share of it is not fixed by the data."""

_FAINT = 10
_NEEDED = ("v_pi_drive", "feedback_gain", "output_scale", "response_time", "delay")


def not_fixed(fit: Fit, measured: Measurements) -> dict[str, str]:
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


def refuse_if_worthless(
    fit: Fit, verdict: Verdict, errors: dict[str, float], measured: Measurements
) -> None:
    recorded = "recordings" in measured.provenance
    cause = "" if verdict.describes else _likely_cause(fit, measured)
    limit, peak = "drive.scale" if recorded else "max_volts, or --peak,", fit.views[0].shot.peak
    if verdict.residual > NO_TWIN * verdict.signal and not verdict.describes:
        # A fit of little but noise is arbitrary, and so is any cause that is read from it.
        if all(view.volts.std() < _FAINT * view.shot.noise for view in fit.views):
            raise CalibrationError(
                too_little_drive(peak, "the response is too faint to fit", limit)
            )
        also = "its response clear of the noise" if recorded else "--delay-hint near its delay"
        raise CalibrationError(
            "The model does not describe this device: its best fit misses most of the response."
            + (cause or f" Check that the loop is stable, and {also}.")
        )
    loose = [key for key in _NEEDED if errors.get(key, 0) > LOOSE * abs(getattr(fit.device, key))]
    if loose:
        symptom = f"the data do not fix {', '.join(loose)}"
        raise CalibrationError(
            too_little_drive(peak, symptom, limit)
            + cause
            + " If the device is no filtered loop, such as a laser, it cannot be calibrated."
        )


def warnings_about(fit: Fit, verdict: Verdict, measured: Measurements) -> list[str]:
    notes = []
    if not verdict.describes:
        notes.append(
            "The model does not describe this device: the residual is "
            f"{verdict.residual / verdict.noise_floor:.1f} times the noise floor. The values are "
            "those of the nearest model, and are less sure than their uncertainties say."
            + _likely_cause(fit, measured)
        )
    if unstable := _unstable_biases(fit) | oscillating_biases(measured):
        listed = ", ".join(f"{bias:g}" for bias in sorted(unstable))
        notes.append(f"The loop oscillates by itself at a bias of {listed} V: its gain is above 1.")
    if (fit.device.v_pi_bias or 0) < 0 and not measured.earlier:
        notes.append(
            "v_pi_bias is negative: the bias turns the phase the other way from the drive."
        )
    return notes


def oscillating_biases(measured: Measurements) -> set[float]:
    return {shot.bias for shot in measured.shots if oscillates(shot)}


def _unstable_biases(fit: Fit) -> set[float]:
    biases = {view.shot.bias for view in fit.views}
    return {bias for bias in biases if abs(fit.device.node_at(bias).resting_slope()) >= 1}


def _likely_cause(fit: Fit, measured: Measurements) -> str:
    if (rail := rail_of(fit)) is not None:
        return (
            f" The output piles up at {format_quantity(rail, 'V', 3)}: the detector is likely "
            "saturated, so lower its light."
        )
    if _unstable_biases(fit):
        return " The loop's gain is above 1: lower it."
    return " More has changed than drifts: calibrate it afresh." * bool(measured.earlier)
