"""Telling the first response from the loop's echoes of it, and finding whether there are any."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tdrsim.checks import Floats
from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.innovations import Features, half_slot_innovations, innovations, regress
from tdrsim.traces.searching import SIGNIFICANT, STRONG_SHARE, earliest_peak

_MOST_SLOTS = 1 << 20
_REGULARISATION = 0.01
# Anything earlier that is this strong, beside the first response, leaves the start in doubt.
_DOUBTFUL_SHARE = 0.35
# Slots that a filter of the drive is given before what follows counts as an echo.
_NEAR = 8
_ECHO_WIDTH = 5
_FAINTEST_ECHO = 0.03


def first_response(
    signal: Signal, features: Features, clock: Clock, slots: range, power: int
) -> float | None:
    """How many slots from the clock the first response is, or None if that is in doubt."""
    start, stop = _stretch(features, slots)
    nodes = features.pattern.nodes
    reach = min(max(8 * nodes, 1024), (stop - start) // 4)
    drives = features.varying(start, stop)
    values = half_slot_innovations(signal, clock, start, stop)
    strengths, likeness = _responses(values, drives[power], reach)
    peak = earliest_peak(strengths, 0.0)
    if peak is None:
        return None
    # Where f is flat, the drive's square comes first and the drive itself shows a step later.
    others, _ = _responses(values, drives[1 - power], reach)
    other = earliest_peak(others, STRONG_SHARE * strengths[peak])
    if other is not None and other < peak - 2 * max(nodes - 2, 2):
        return None
    earlier = strengths[: max(peak - 3, 0)].max(initial=0) / max(strengths[peak], 1e-300)
    return None if max(earlier, likeness) > _DOUBTFUL_SHARE else peak / 2 - reach


def _responses(values: Floats, drive: Floats, reach: int) -> tuple[Floats, float]:
    """The response's strength at each half slot within ``reach``, and the worst false peak's share.

    A correlation has false peaks wherever the mask or the input resembles itself, so it is
    divided, in frequency, by the drive's correlation with itself.
    """
    taper = np.minimum(1.0, 2 - np.abs(np.arange(-2 * reach, 2 * reach)) / reach)
    own, *cross = fft.rfft(
        fft.ifftshift(taper * _correlations(np.vstack([drive, values]), drive, 2 * reach), axes=1)
    )
    damped = np.maximum(own.real, 0) + _REGULARISATION * np.abs(own).mean() + 1e-300
    blur, *halves = fft.fftshift(fft.irfft(np.array([own, *cross]) / damped), axes=1)
    strengths = np.abs(np.transpose(halves)[reach : 3 * reach]).ravel()
    return strengths, float(np.abs(blur[: 2 * reach - 2]).max() / max(blur[2 * reach], 1e-300))


@dataclass(frozen=True)
class Echo:
    """The strongest late copy of the drive: its ``size`` is beside the first response."""

    size: float
    absent: bool
    """Whether the trace is, beyond doubt, a linear filter of the drive and nothing more."""


def find_echo(signal: Signal, features: Features, clock: Clock, slots: range) -> Echo | None:
    """None if the record is too short to tell, or a step too short to tell echo from filter."""
    start, stop = _stretch(features, slots)
    reach = min(max(32 * features.pattern.nodes, 4096), (stop - start) // 3)
    if reach < 8 * _NEAR or features.pattern.nodes <= _NEAR:
        return None
    values = innovations(signal, clock, start, stop)
    whole = features.whole(start - _NEAR, stop + 1)
    near = np.lib.stride_tricks.sliding_window_view(whole[0], stop - start)
    columns = np.vstack([near, whole[1:, _NEAR:-1]])
    weights = regress(columns, values)
    # A filter's long tail, unlike an echo, follows from the slots just before.
    tails = np.array([np.pad(values, (lag, 0))[:-lag] for lag in range(1, _NEAR)])
    columns = np.vstack([columns, tails])
    left = values - regress(columns, values) @ columns
    drive, square = features.varying(start, stop)[:2]
    direct = float(np.linalg.norm(weights))
    if not drive.any() or not direct:
        return None
    # Where f is flat, only the drive's square goes round the loop.
    late = _correlations(np.array([drive, square]), left - left.mean(), reach)[:, : reach - _NEAR]
    late /= direct * float(drive @ drive)
    sizes = np.sqrt(np.convolve(np.sum(late**2, axis=0), np.ones(_ECHO_WIDTH), "same"))
    doubt = SIGNIFICANT * float(left.std()) / (direct * float(np.linalg.norm(drive)))
    linear = np.linalg.norm(weights[-2:]) < 0.1 * direct
    absent = linear and sizes.max() < max(_FAINTEST_ECHO, doubt) and doubt < 4 * _FAINTEST_ECHO
    return Echo(float(sizes.max()), bool(absent))


def _stretch(features: Features, slots: range) -> tuple[int, int]:
    length = min(max(300 * features.pattern.nodes, 1 << 16), _MOST_SLOTS)
    return slots.start, min(slots.stop, slots.start + length)


def _correlations(rows: Floats, reference: Floats, reach: int) -> Floats:
    """Each row's correlation with the reference, at lags from ``-reach`` up to ``reach``."""
    size = fft.next_fast_len(len(reference) + reach, real=True)
    products = fft.irfft(fft.rfft(rows, size) * fft.rfft(reference, size).conj(), size)
    return np.hstack([products[:, -reach:], products[:, :reach]])
