"""A filter from a measured frequency response."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_vector, frozen
from tdrsim.core.errors import InputError
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.filter_shapes import FilterShape
from tdrsim.dynamics.filters import Filter

MIN_POINTS = 8
# Of the response's RMS: what a fit may miss beyond the noise, and with it.
_MAX_MISFIT, _MAX_ERROR = 0.03, 0.2
_LEAK = 0.1


@dataclass(frozen=True, eq=False, init=False)
class MeasuredResponse(FilterShape):
    """The stable filter with the fewest poles that has this ``gain`` at ``frequencies`` in Hz.

    ``gain`` is a ratio of amplitudes, not decibels, and ``phase`` is in radians. A complex gain
    holds its own phase. With none, the filter has the least phase that its gain allows.

    Two things are taken out, since a node has keys for them. ``delay`` is the pure delay in the
    phase, in seconds. ``scale`` is the gain for a steady input or, if it passes none, at its peak.
    ``poles`` and ``zeros`` are in rad/s, and ``error`` is the fit's, over the response's RMS.

    >>> hertz = np.geomspace(1e4, 1e8, 50)
    >>> lowpass = td.MeasuredResponse(hertz, 3 / np.hypot(1, hertz / 1e6))
    >>> [f"{pole.real / (2 * np.pi):.3g} Hz" for pole in lowpass.poles], round(lowpass.scale, 2)
    (['-1e+06 Hz'], 3.0)
    """

    points: Floats
    poles: tuple[complex, ...]
    zeros: tuple[complex, ...]
    delay: float
    scale: float
    error: float

    has_own_times = True

    def __init__(
        self, frequencies: ArrayLike, gain: ArrayLike, phase: ArrayLike | None = None
    ) -> None:
        if np.iscomplexobj(gain):
            if phase is not None:
                raise InputError("The gain is complex, and so has a phase. Leave out the other.")
            gain, phase = np.abs(gain), np.angle(np.asarray(gain))
        columns = [as_vector("The frequencies", frequencies)]
        for name, values in [("The gain", gain), ("The phase", phase)][: 1 + (phase is not None)]:
            columns.append(as_vector(name, np.asarray(values), len(columns[0])))
        points = np.column_stack(columns)
        _check(*points.T[:2])
        vars(self).update(points=frozen(points), **_fitted(points.tobytes(), len(columns)))

    def __repr__(self) -> str:
        return (
            f"MeasuredResponse({len(self.poles)} pole(s) and {len(self.zeros)} zero(s), off by "
            f"{100 * self.error:.2g}%, without a gain of {self.scale:.4g} and a delay of "
            f"{format_quantity(self.delay, 's')})"
        )

    def filter(self) -> Filter:
        return _normalised(self.poles, self.zeros)


def _normalised(poles: tuple[complex, ...], zeros: tuple[complex, ...]) -> Filter:
    found = Filter.of_roots(poles, zeros)
    if not found.steady_gain:
        return found.amplified((-1) ** sum(zero.real > 0 for zero in zeros))
    # A measured high-pass lets a little through, and that little is no measure of its gain.
    rises = min(map(abs, zeros), default=math.inf) < min(map(abs, poles))
    leaks = rises and found.steady_gain < _LEAK * found.peak_gain
    return found.amplified(1 / found.peak_gain) if leaks else found


def _check(frequencies: Floats, gain: Floats) -> None:
    if (count := len(np.unique(frequencies))) < MIN_POINTS:
        raise InputError(f"The response has {count} frequencies. Give at least {MIN_POINTS}.")
    if frequencies.min() < 0:
        raise InputError(f"A frequency is {frequencies.min():g}. Give them in Hz, from 0 up.")
    if gain.min() < 0 or not gain.any():
        raise InputError(
            f"A gain is {gain.min():g}. Give ratios of amplitudes: from decibels, 10 ** (dB / 20)."
        )


@functools.lru_cache(maxsize=32)
def _fitted(points: bytes, width: int) -> dict[str, Any]:
    """Kept, since a sweep builds its node again for every point."""
    from tdrsim.dynamics.response_fit import fit_response, paired

    given, gains, *phase = np.frombuffer(points).reshape(-1, width).T
    hertz, group, repeats = np.unique(given, return_inverse=True, return_counts=True)
    measured = np.zeros(len(hertz), complex)
    np.add.at(measured, group, gains * np.exp(1j * sum(phase)) / repeats[group])
    frequencies, unit, peak = hertz / hertz[-1], 2 * math.pi * hertz[-1], gains.max()
    fit = fit_response(frequencies, np.abs(measured) / peak, np.angle(measured) if phase else None)
    poles, zeros = (tuple((unit * paired(roots)).tolist()) for roots in (fit.poles, fit.zeros))
    if fit.error > min(math.hypot(_MAX_MISFIT, 1.2 * fit.noise), _MAX_ERROR):
        doubt = " If the phase is in doubt, leave it out." * bool(phase)
        raise InputError(
            f"No stable filter fits the response: the nearest, with {len(poles)} pole(s), is off "
            f"by {100 * fit.error:.3g}% RMS, and the noise is about {100 * fit.noise:.2g}%. Check "
            f"the columns and their units. Measure with the loop open: echoes make ripples.{doubt}"
        )
    strongest = frequencies[[np.abs(fit.response(frequencies)).argmax()]]
    shape = _normalised(poles, zeros).response(unit * strongest) * np.exp(
        -1j * strongest * fit.delay
    )
    scale = peak * (fit.response(strongest) / shape)[0].real
    found = {"delay": fit.delay / unit, "scale": scale, "error": fit.error}
    return {"poles": poles, "zeros": zeros, **{key: float(found[key]) for key in found}}
