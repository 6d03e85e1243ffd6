"""Finding a known stretch of the drive anywhere in a trace, to half a slot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from tdrsim.alignment.features import box_sums, fit_predictor, half_slot_means, unpredicted
from tdrsim.alignment.slots import Clock, Signal
from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.signals.pattern import Pattern

# In standard deviations. Chance passes it about once in a billion places.
SIGNIFICANT = 6.5

_MIN_CHUNK = 1 << 15
# A smooth response spreads its correlation over about this many slots, even when whitened.
BROAD = 4


class NoLockError(InputError):
    """The trace does not hold this input, or does not show where."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The stretch seems to begin at ``clock.start``, following feature ``power`` with ``sign``.

    The peak is about ``width`` slots wide. It may be of the response, an echo or pickup.
    ``predictor`` is what the trace was whitened by.
    """

    clock: Clock
    power: int
    sign: float
    width: int
    significance: float
    predictor: Floats


def anchor_length(pattern: Pattern) -> int:
    """The slots of a stretch of the masked input that chance does not imitate."""
    return min(max(48 * pattern.nodes, 2048), pattern.slots)


def correlate(means: Floats, predictor: Floats, references: Floats) -> Floats:
    """``result[reference, 2 · lag + half]``, for `half_slot_means` that ``predictor`` whitens.

    They are in standard deviations of what unrelated values of the same energy would give.
    """
    values = unpredicted(means, predictor)
    values -= values.mean()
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


def broadened(scores: Floats, width: int) -> Floats:
    """Scores at half slots, summed over ``width`` slots about each, and still in deviations."""
    if width == 1:
        return scores
    padded = np.pad(scores, [(0, 0), (width - 1, 0)])
    return box_sums(padded, 2 * width - 1)[:, : scores.shape[1]] / (2 * math.sqrt(width))


def peak_place(scores: Floats, peak: int) -> float:
    """In slots, by a parabola through the highest of the scores at half slots."""
    if not 0 < peak < len(scores) - 1:
        return peak / 2
    before, top, after = scores[peak - 1 : peak + 2]
    return float(peak + (after - before) / (2 * (2 * top - before - after) or 1.0)) / 2


def detect(signal: Signal, clock: Clock, lags: int, references: Floats) -> Detection | None:
    """The best match of the references, at ``lags`` slots from the clock's start on."""
    means = half_slot_means(signal, clock, 0, lags + references.shape[1])
    sharp = correlate(means, predictor := fit_predictor(means[0]), references)
    scores = {width: broadened(sharp, width) for width in (1, BROAD)}
    strengths = {width: np.sqrt(one[0] ** 2 + one[1] ** 2) for width, one in scores.items()}
    # Summing halves a sharp peak, so one that nearly keeps its height is broad.
    width = BROAD if strengths[BROAD].max() > 0.8 * strengths[1].max() else 1
    peak = int(strengths[width].argmax())
    if (significance := max(float(one.max()) for one in strengths.values())) < 0.85 * SIGNIFICANT:
        return None
    power = int(np.abs(scores[width][:, peak]).argmax())
    sign = math.copysign(1, scores[width][power, peak])
    place = clock.shifted(peak_place(strengths[width], peak))
    return Detection(place, power, sign, width, significance, predictor)


def chunks(signal: Signal, start: float, period: float, length: int) -> Iterator[tuple[float, int]]:
    """Where to look for ``length`` slots from sample ``start`` on: a first sample, and the lags."""
    size = max(_MIN_CHUNK, 4 * length) - length - 1
    # A record may begin a moment after the drive does.
    start -= 2 * period
    while (room := int((len(signal) - start) / period) - length + 2) > 0:
        yield start, min(size, room)
        start += size * period
