"""Finding a known stretch of the drive anywhere in a trace, to half a slot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from tdrsim.checks import Floats
from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.innovations import half_slot_innovations

# In standard deviations. Chance passes it about once in a billion places.
SIGNIFICANT = 6.5
# An echo is weaker than the response that it repeats, but sampling can favour it by a little.
STRONG_SHARE = 0.5

_LEAST_CHUNK = 1 << 15


@dataclass(frozen=True)
class Sighting:
    """The stretch seems to begin at ``clock.start``, following feature ``power`` with ``sign``."""

    clock: Clock
    power: int
    sign: float
    significance: float


def correlate(values: Floats, references: Floats) -> Floats:
    """``result[reference, 2 · lag + half]``, for ``values`` of shape (2, slots).

    They are in standard deviations of what unrelated values of the same energy would give.
    """
    length, lags = references.shape[1], values.shape[1] - references.shape[1] + 1
    size = fft.next_fast_len(values.shape[1], real=True)
    units = references - references.mean(axis=1, keepdims=True)
    units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-6)
    scaled = values / max(float(np.abs(values).max()), 1e-300)
    spectra = fft.rfft(scaled.astype(np.float32), size)
    wanted = fft.rfft(units.astype(np.float32), size).conj()
    products = fft.irfft(wanted[:, np.newaxis] * spectra, size)[..., :lags]
    energy = np.cumsum(np.pad(scaled**2, [(0, 0), (1, 0)]), axis=1)
    energy = (energy[:, length:] - energy[:, :-length]) / length
    scores: Floats = products / np.sqrt(np.maximum(energy, 1e-8))
    return scores.transpose(0, 2, 1).reshape(len(references), -1)


def earliest_peak(strengths: Floats, least: float) -> int | None:
    """The first peak that is both above ``least`` and comparable with the highest."""
    strong = strengths >= max(STRONG_SHARE * strengths.max(), least)
    if not strong.any():
        return None
    first = int(strong.argmax())
    return first + int(strengths[first : first + 4].argmax())


def sight(
    signal: Signal, clock: Clock, lags: int, references: Floats, *, earliest: bool
) -> Sighting | None:
    """Look for the references at ``lags`` slots from the clock's start on."""
    values = half_slot_innovations(signal, clock, 0, lags + references.shape[1])
    scores = correlate(values, references)
    strengths = np.sqrt(scores[0] ** 2 + scores[1] ** 2)
    peak = earliest_peak(strengths, SIGNIFICANT) if earliest else int(strengths.argmax())
    if peak is None or strengths[peak] < SIGNIFICANT:
        return None
    power = int(np.abs(scores[:, peak]).argmax())
    sign = math.copysign(1, scores[power, peak])
    return Sighting(clock.shifted(peak / 2), power, sign, float(strengths[peak]))


def chunks(signal: Signal, start: float, period: float, length: int) -> Iterator[tuple[float, int]]:
    """Where to look for ``length`` slots from sample ``start`` on: a first sample, and the lags."""
    size = max(_LEAST_CHUNK, 4 * length) - length - 1
    # A record may begin a moment after the drive does.
    start -= 2 * period
    while (room := int((len(signal) - start) / period) - length + 2) > 0:
        yield start, min(size, room)
        start += size * period
