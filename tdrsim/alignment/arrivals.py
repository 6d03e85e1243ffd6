"""Every copy of the drive in a trace, told apart: pickup, the first response, and its echoes.

A loop that forgets gives back less than it was given, so no echo is stronger than the response
that it repeats. What comes before the first strong copy has not been through the device.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdrsim.alignment.features import Features, box_sums, correlations
from tdrsim.alignment.search import BROAD, SIGNIFICANT, Detection
from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.core.checks import Floats

# Of the greatest gain, and of the greatest energy, which pickup may have.
_STRONG_SHARE, _ENERGY_SHARE = 0.7, 0.2
# For the drive, and for its square, which a mask of ±1 holds level through a whole step.
_ALIKE = np.array([0.85, 0.7])
_MAX_PEAKS = 6
_MAX_WIDTH = 64


@dataclass(frozen=True)
class Arrival:
    """A copy that lies in the ``width`` slots from ``lag`` on.

    ``gain`` is its response to a step, and ``energy`` the variance that it gives a white drive.
    """

    lag: int
    width: int
    gain: float = 0.0
    energy: float = 0.0


def first_arrivals(
    signal: Signal, features: Features, clock: Clock, slots: range, detection: Detection
) -> list[Arrival] | None:
    """The first response, the detected copy if that came before it, and the echoes.

    None if the drive cannot tell them apart. The marks are used, or the masked input if there are
    none or their response is faint.
    """
    pattern = features.pattern
    # A generator that loops plays the same again, one waveform away.
    reach = min(max(16 * pattern.nodes, 4096), len(pattern.known_slots) // 2)
    marks = [mark for mark in pattern.mark_slots if overlap(mark, slots)]
    inputs = features.telling(overlap(slots, range(pattern.slots)))
    copies, clarity = list[Arrival](), 0.0
    for stretches in filter(None, [marks, [inputs] * bool(inputs)]):
        drive = features.whole if stretches is marks else features.varying
        drives = [drive(stretch.start, stretch.stop)[:2] for stretch in stretches]
        whole = _WholeResponse(signal, clock, stretches, drives, reach)
        # A detection of the square is placed by the drive, if that is strong and peaks beside it.
        apart = whole.peaks_apart > pattern.nodes // 4
        if whole.vague[[0, detection.power * apart, whole.followed]].any():
            break
        found = whole.copies(detection.width)
        copies, clarity = (found, whole.clarity) if whole.clarity > clarity else (copies, clarity)
        if clarity > 1.5 * SIGNIFICANT:
            break
    if not copies:
        return None
    most = max(copy.energy for copy in copies)
    large = [copy for copy in copies if copy.energy >= _ENERGY_SHARE * most]
    # What was detected is an echo only of something as large.
    large = [
        one
        for one in large
        if one.lag >= copies[0].lag or one.energy > _STRONG_SHARE * copies[0].energy
    ]
    least = _STRONG_SHARE * max(copy.gain for copy in large)
    first = min((copy for copy in large if copy.gain >= least), key=lambda copy: copy.lag)
    # The copy that was detected is the sharpest, and so the best to keep time by.
    detected = [Arrival(0, 1)] if first.lag > first.width + BROAD else []
    return [first, *detected, *(copy for copy in copies if copy.lag > first.lag)]


class _WholeResponse:
    """The trace's linear response to the drive and to its square, at every lag within reach.

    A correlation has false peaks wherever the drive resembles itself. So the highest peak is taken,
    all that it explains is taken off, and so on, as in matching pursuit.
    """

    def __init__(
        self, signal: Signal, clock: Clock, stretches: list[range], drives: list[Floats], reach: int
    ) -> None:
        self._reach = reach
        self._cross, self._own = np.zeros((2, 2 * reach)), np.zeros((2, 2, 4 * reach))
        held, firsts = clock.slots_within(len(signal)), np.arange(-reach, reach)
        shares = np.zeros(2 * reach)
        for stretch, drive in zip(stretches, drives, strict=True):
            ends = np.clip([firsts + stretch.start, firsts + stretch.stop], held.start, held.stop)
            shares += (ends[1] - ends[0]) / sum(map(len, stretches))
            means = signal.cut(clock, stretch.start - reach, stretch.stop + reach)
            drive = drive - drive.mean(axis=1, keepdims=True)
            self._cross += correlations(means - means.mean(), drive, 2 * reach)[:, 2 * reach :]
            self._own += correlations(drive[:, np.newaxis], drive, 2 * reach)
        # A record that begins inside a mark holds less of the first response than of its echo.
        self._cross /= np.maximum(shares, 0.4)
        # A feature that the drive hardly has would give nothing but noise.
        self._own[[0, 1], [0, 1], 2 * reach] += 0.02 * self._own[0, 0, 2 * reach] + 1e-300
        alike = np.abs(self._own[[0, 1], [0, 1], 2 * reach :])
        # One that is much the same again at another lag cannot say where its response is.
        self.vague = alike[:, 2:].max(axis=1) > _ALIKE * alike[:, 0]
        linear, square = np.max(self._cross**2, axis=1) / alike[:, 0]
        # A slow filter favours the square, whose spectrum is lower.
        self.followed = int(square > 4 * linear)
        self.peaks_apart = int(np.ptp(np.abs(self._cross).argmax(axis=1)))
        self._own[1, 1, 2 * reach] *= 1e6 if self.vague[1] else 1
        self.clarity = 0.0

    def copies(self, width: int) -> list[Arrival]:
        """The first is the one that was detected, within ``width`` slots of lag 0."""
        peaks: list[range] = []
        boxes: list[list[range]] = []
        heights: list[float] = []
        left, taken = self._cross, np.zeros(2 * self._reach, bool)
        while len(peaks) < _MAX_PEAKS and not taken.all():
            sought = ~taken if peaks else np.abs(np.arange(len(taken)) - self._reach) <= width
            peak, significance = self._highest(left * ~taken, sought)
            heights.append(float(np.abs(left[:, peak]).max()))
            # What rivals the highest so far counts on less evidence, lest faint pickup stand alone.
            rival = heights[-1] == max(heights) or (
                heights[-1] > 0.4 * max(heights) and significance > 0.4 * SIGNIFICANT
            )
            if significance < 0.8 * SIGNIFICANT and not (peaks and rival):
                if peaks:
                    break
                # Too faint to show its width here, it keeps that of the detection.
                peak = (
                    peak
                    if significance > 0.6 * SIGNIFICANT
                    else range(self._reach, self._reach + width)
                )
                heights[-1] = float(np.abs(left[:, peak]).max())
            self.clarity = significance if heights[-1] == max(heights) else self.clarity
            # Its skirts belong to it too, and its shape is a few boxes.
            part = max(len(peak) // 2, 1)
            firsts = range(peak.start - len(peak), peak.stop + len(peak), part)
            parts = (overlap(range(first, first + part), range(len(taken))) for first in firsts)
            boxes.append([box for box in parts if box and not taken[box].any()] or [peak])
            peaks.append(peak)
            taken[boxes[-1][0].start : boxes[-1][-1].stop] = True
            pulses = self._fit([box for own in boxes for box in own])
            left = self._cross - self._explained(pulses)
        copies = []
        for peak, own in zip(peaks, boxes, strict=True):
            pulse = pulses[:, [lag for box in own for lag in box]]
            gain = math.hypot(*np.abs(np.cumsum(pulse, axis=1)).max(axis=1))
            copies.append(
                Arrival(peak.start - self._reach, len(peak), gain, float(np.sum(pulse**2)))
            )
        return copies

    def _highest(self, left: Floats, sought: NDArray[np.bool_]) -> tuple[range, float]:
        """A box about the highest peak, widened for as long as it gains energy."""
        sizes = np.sqrt(self._own[[0, 1], [0, 1], 2 * self._reach])[:, np.newaxis]
        power, top = map(int, np.unravel_index(np.abs(left * sought / sizes).argmax(), left.shape))
        peak, energy = range(top, top + 1), 0.0
        for width in (2**doubling for doubling in range(_MAX_WIDTH.bit_length())):
            earliest = max(top - width + 1, 0)
            sums = np.abs(
                box_sums(left[power, earliest : top + width], width)[: top - earliest + 1]
            )
            # Noise, and the drive's correlation to itself, give a wider box a little by chance.
            alike = self._own[power, power, 2 * self._reach + np.arange(1 - width, width)]
            gained = sums.max() ** 2 / float(alike @ (width - np.abs(np.arange(1 - width, width))))
            if gained < 1.05 * energy:
                break
            first, energy = earliest + int(sums.argmax()), gained
            peak = overlap(range(first, first + width), range(left.shape[1]))
        # The trace is louder in some places than in others, and so is the chance of a peak.
        boxes = np.abs(box_sums(left[power], len(peak)))
        around = boxes[max(top - 8 * _MAX_WIDTH, 0) : top + 8 * _MAX_WIDTH]
        noise = max(np.quantile(boxes[::4], 0.9) / 1.645, np.quantile(around, 0.68))
        return peak, float(boxes[peak.start] / (noise + 1e-300))

    def _fit(self, boxes: list[range]) -> Floats:
        """The response at every lag, by least squares, if it is level within each box."""
        lags = np.concatenate([np.array(box) for box in boxes])
        lengths = np.array([len(box) for box in boxes])
        firsts = np.cumsum(lengths) - lengths
        gram = self._own[:, :, np.subtract.outer(lags, lags) + 2 * self._reach]
        gram = np.add.reduceat(np.add.reduceat(gram, firsts, axis=2), firsts, axis=3)
        gram = gram.transpose(1, 2, 0, 3).reshape(2 * len(boxes), -1)
        moments = np.add.reduceat(self._cross[:, lags], firsts, axis=1).ravel()
        pulses = np.zeros_like(self._cross)
        pulses[:, lags] = np.linalg.lstsq(gram, moments)[0].reshape(2, -1).repeat(lengths, axis=1)
        return pulses

    def _explained(self, pulses: Floats) -> Floats:
        reach = self._reach
        products = correlations(self._own, pulses[:, np.newaxis, ::-1], 2 * reach + 1)
        explained: Floats = products.sum(axis=0)[:, 2 * reach + 2 :]
        return explained
