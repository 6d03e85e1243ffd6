"""The trace's response to one slot of drive, with no model of its shape, and rows held against it.

Samples are merged into a few points a slot, and whitened: what the points before predict is taken
off, which leaves little of the echoes. The response is then a table, found by least squares, of
how much of each earlier slot's drive a point holds, for each place in a slot.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tdrsim.alignment import kernels
from tdrsim.alignment.clock import BLOCKS
from tdrsim.alignment.features import Features, fit_predictor, unwhitened
from tdrsim.alignment.row_sums import SUMS, RowSums
from tdrsim.alignment.search import NoLockError
from tdrsim.alignment.slots import STRAIGHT_SLOTS, Clock, Signal, overlap
from tdrsim.core.checks import Floats, Integers

_ORDER = 16
_FIRST_POINTS = 1 << 16
_BINS_PER_POINT, _MAX_BINS = 8, 64


@dataclass(frozen=True, eq=False)
class Stretch:
    """The points of some ``slots``. The first is centred on the sample ``begin``.

    ``drive`` and its ``varying`` part are followed by their smoothed copies, if taps need them.
    """

    slots: range
    begin: float
    points: Floats
    drive: Floats
    varying: Floats
    held: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """Once whitened: the points at which the trace stands still."""


@dataclass(frozen=True, eq=False)
class Taps:
    """The lags that count, in slots. The ``smooth`` ones, of echoes, each span ``stride`` slots."""

    sharp: Integers
    smooth: Integers
    stride: int
    timed: range
    """The sharp ones that time is kept by."""


class Response:
    """It is fitted on about ``points`` points of ``slots``, at up to ``resolution`` points a slot.

    ``mix`` weighs the features into one drive.
    """

    def __init__(
        self,
        signal: Signal,
        features: Features,
        mix: Floats,
        taps: Taps,
        clock: Clock,
        slots: range,
        *,
        resolution: int,
        points: int,
    ) -> None:
        self._signal, self._features, self._mix = signal, features, mix
        self._sharp, self._stride = taps.sharp, taps.stride
        self._slow = taps.stride > 1
        self.taps = np.append(taps.sharp, taps.smooth)
        self._timed = np.flatnonzero(np.isin(taps.sharp, taps.timed))
        self.merged = math.ceil(clock.period / resolution - 1e-3)
        self.spacing = self.merged / clock.period
        slots = self._usable(clock, slots)
        if len(slots) < BLOCKS:
            raise NoLockError("Too little of it follows the masked input. Record for longer.")
        length = min(max(round(points * self.spacing / BLOCKS), 1), -(-len(slots) // BLOCKS))
        firsts = np.linspace(slots.start, slots.stop - length, min(BLOCKS, len(slots) // length))
        self._predictor = np.empty(0)
        plain = [self._stretch(clock, range(first, first + length)) for first in map(int, firsts)]
        shortest = min(len(stretch.points) for stretch in plain)
        self._predictor = fit_predictor(np.array([one.points[:shortest] for one in plain]), _ORDER)
        self._stretches = [self._whitened(stretch) for stretch in plain]
        # Each place in a slot needs several points for each lag.
        enough = sum(len(one.points) for one in self._stretches) // (8 * len(self.taps))
        self.bins = max(min(_BINS_PER_POINT * resolution, _MAX_BINS, enough), 1)
        self._shift = max(round(self.bins / resolution), 1)
        # A first fit may be rough, unless hum is to be judged by it.
        self._fit(clock, self._stretches[:: 1 if self._slow else max(points // _FIRST_POINTS, 1)])
        self._scale_slope(clock)

    def fit(self, clock: Clock) -> None:
        self._fit(clock, self._stretches)
        self._scale_slope(clock)

    def _fit(self, clock: Clock, stretches: list[Stretch]) -> None:
        products = np.zeros((self.bins, len(self.taps) + 1, len(self.taps) + 1))
        centres = np.array([np.arange(self.bins) + 0.5, np.full(self.bins, self.bins)]) / self.bins
        for stretch in stretches:
            drive = stretch.drive, self._tapped(stretch)
            design, begins, places = kernels.design_by_bin(
                stretch.points, *self._places(clock, stretch), *drive, self.bins
            )
            centres += places, np.diff(begins)
            for total, (begin, end) in zip(products, itertools.pairwise(begins), strict=True):
                total += design[begin:end].T @ design[begin:end]
        self._centres = centres[0] / centres[1]
        grams, moments = products[:, :-1, :-1], products[:, :-1, -1]
        # Where the two clocks keep step, samples fall at only a few places in a slot.
        # Points of an idle or unchanging drive say little, so a bin counts by its determinant.
        grams += (1e-6 * grams.max() + 1e-300) * np.eye(len(self.taps))
        worth = np.exp(np.linalg.slogdet(grams)[1] / len(self.taps))
        self.known = worth >= min(4 * len(self.taps), worth.max() / 2)
        self._grams, self._moments = grams, moments[..., np.newaxis]
        table: Floats = np.linalg.solve(grams, self._moments)[..., 0].astype(np.float64)
        shift = self._shift / self.bins
        slope = (self._filled(table, shift) - self._filled(table, -shift)) / (2 * shift)
        # A steady drive says nothing of time, and the echoes are known too roughly to.
        sharp = slope[:, self._timed]
        self._table, self._slope = self._filled(table), np.zeros_like(slope)
        self._slope[:, self._timed] = sharp - sharp.mean(axis=1, keepdims=True)

    def _scale_slope(self, clock: Clock) -> None:
        """Noise in the table, and edges sharper than it, put the offsets out of scale."""
        shift = self._shift / self.bins
        early, late = (self.offsets(clock.shifted(way * shift / 2), 8) for way in (-1, 1))
        self._slope *= np.clip(np.average(early[1] - late[1], weights=early[2]) / shift, 0.2, 4)

    def offsets(self, clock: Clock, every: int = 1) -> tuple[Floats, Floats, Floats]:
        """The middle slot of each fitted stretch, how many slots late it is, and its weight."""
        stretches = self._stretches[::every]
        sums = np.zeros((len(stretches), SUMS, 1))
        for stretch, own in zip(stretches, sums, strict=True):
            self._add(clock, stretch, stretch.slots.start, 2 * len(stretch.slots) + 8, own)
        middles = np.array([one.slots.start + len(one.slots) / 2 for one in stretches])
        weight = sums[:, 5, 0] + 0.05 * sums[:, 5].mean() + 1e-300
        return middles, sums[:, 4, 0] / weight, weight

    def likely_offsets(self, clock: Clock, slots: range) -> tuple[float, float]:
        """The least and the most by which these slots may be late, of up to two slots."""
        stretch = self._whitened(self._stretch(clock, self._usable(clock, slots)))
        shifts = np.arange(-32, 33) / 16
        misfits = self._misfits(clock, stretch, shifts)
        likely = shifts[misfits <= misfits.min() * (1 + 4 / max(len(stretch.points), 1))]
        return likely[0], likely[-1]

    def unbroken(self, clock: Clock, min_jump: float) -> range | None:
        """If the fitted stretches step in time, the slots of the longest run that does not.

        Where edges are sharp, `offsets` cannot see beyond them, so shifts are tried one by one.
        """
        shifts, offsets = np.arange(-3, 4) / 5, []
        for stretch in self._stretches:
            misfits = self._misfits(clock, stretch, shifts)
            gained = float(stretch.points @ stretch.points) - misfits.min()
            likely = shifts[misfits <= misfits.min() + 0.02 * abs(gained)]
            offsets.append(np.clip(0, likely[0], likely[-1]))
        steps = np.abs(np.diff(offsets, prepend=offsets[0]))
        breaks = np.flatnonzero(steps > max(min_jump, 3 * np.quantile(steps, 0.8)))
        if not len(breaks):
            return None
        run = max(np.split(np.arange(len(steps)), breaks), key=len)
        # The stretch beside a step may hold it.
        run = run[bool(run[0]) : len(run) - (run[-1] < len(steps) - 1)] if len(run) > 2 else run
        return range(self._stretches[run[0]].slots.start, self._stretches[run[-1]].slots.stop)

    def isolate(self, clock: Clock) -> None:
        """Fit the drive's varying part alone. The echoes of the rest never average out."""
        for index, stretch in enumerate(self._stretches):
            whole, own, _ = self._predicted(clock, stretch)
            points = stretch.points - (whole - own)
            points = _without_hum(points, own) if self._slow else points
            self._stretches[index] = replace(stretch, points=points, drive=stretch.varying)
        self._fit(clock, self._stretches)

    def row_sums(self, clock: Clock, slots: range) -> RowSums:
        slots, nodes = self._usable(clock, slots), self._features.pattern.nodes
        rows = range(slots.start // nodes, -(-slots.stop // nodes))
        sums = np.zeros((SUMS, len(rows)))
        at_once = STRAIGHT_SLOTS * (1 if clock.knots else 16)
        for first in range(0, len(slots), at_once):
            stretch = self._whitened(self._stretch(clock, slots[first : first + at_once]))
            self._add(clock, stretch, rows.start * nodes, nodes, sums)
        return RowSums(rows, *sums)

    def pulse(self, taps: range, span: tuple[float, float], fade: float) -> tuple[Floats, Floats]:
        """The lags of these taps' bins, and the response there as it was before whitening.

        Undoing the whitening adds up errors, so the table is held to zero outside the lags
        ``span``. That sets in over ``fade`` slots, or the response would jump as a tap comes in.
        """
        near = np.isin(self.taps, taps)
        outside = np.maximum(span[0] - self._lags, self._lags - span[1]).clip(0) * near / fade
        penalty = self._grams.diagonal(axis1=1, axis2=2) * 4 * outside**4
        grams = self._grams + penalty[..., np.newaxis] * np.eye(len(self.taps))
        table = self._filled(np.linalg.solve(grams, self._moments)[..., 0])
        lags, whitened = self._lags[:, near].T.ravel(), table[:, near].T.ravel()
        # The predictor joins lags that are one point apart, so each row here is one point later.
        between = np.linspace(0, 1, math.ceil(4 * self.spacing * self.bins), endpoint=False)
        grid = lags[0] + self.spacing * np.add.outer(np.arange(len(taps) / self.spacing), between)
        pulse = unwhitened(np.interp(grid, lags, whitened), self._predictor)
        return lags, np.interp(lags, grid.ravel(), pulse.ravel())

    @property
    def _lags(self) -> Floats:
        """Of each entry of the table, in slots."""
        return np.add.outer((np.arange(self.bins) + 0.5) / self.bins, self.taps)

    def _filled(self, table: Floats, shift: float = 0.0) -> Floats:
        """The table so many slots later, with straight lines across the bins that had no points."""
        known = self.known
        lags, values = self._lags[known].T.ravel(), table[known].T.ravel()
        return np.asarray(np.interp(self._lags + shift, lags, values))

    def _usable(self, clock: Clock, slots: range) -> range:
        held = clock.slots_within(len(self._signal) - self.merged - 1)
        return overlap(slots, held[math.ceil((_ORDER + 1) * self.spacing) + 1 :])

    def _stretch(self, clock: Clock, slots: range) -> Stretch:
        """Not yet whitened, and so with the points before it."""
        begin = math.ceil(clock.at(slots.start))
        count = int((clock.at(slots.stop) - begin) / self.merged)
        codes = self._signal.codes(begin - _ORDER * self.merged, begin + count * self.merged)
        points = kernels.merge(codes, self.merged) * self._signal.channel.gain
        # The margin lets the clock move a little.
        around = slots.start - self._margin, slots.stop - int(self.taps.min()) + 2 * _ORDER
        drive = self._mix @ self._features.whole(*around)
        varying = drive - self._mix @ self._features.repeating(*around)
        centre = begin + (self.merged - 1) / 2
        drive, varying = self._with_smoothed(drive), self._with_smoothed(varying)
        return Stretch(slots, centre, points, drive, varying)

    def _with_smoothed(self, drive: Floats) -> Floats:
        drive = drive - float(drive.mean())
        if len(self.taps) == len(self._sharp):
            return drive
        triangle = np.bartlett(2 * self._stride + 1) / self._stride
        return np.append(drive, np.convolve(drive, triangle, "same"))

    def _tapped(self, stretch: Stretch) -> Integers:
        """Where each tap lies in the stretch's drive, from a point's own slot."""
        smooth = np.arange(len(self.taps)) >= len(self._sharp)
        return smooth * (len(stretch.drive) // 2) - self.taps

    def _whitened(self, stretch: Stretch) -> Stretch:
        points = kernels.whiten(stretch.points, self._predictor)
        # Whitened points repeat only after many equal ones. At an extreme, that is clipping.
        inside = (stretch.points.min() < stretch.points) & (stretch.points < stretch.points.max())
        held = (np.diff(points, prepend=np.nan) == 0) & inside[_ORDER:]
        return replace(stretch, points=points - points.sum() / max(len(points), 1), held=held)

    @property
    def _margin(self) -> int:
        return int(self.taps.max()) + _ORDER

    def _places(self, clock: Clock, stretch: Stretch) -> tuple[float, float]:
        """Of the first point in the stretch's drive, and from each point to the next, in slots."""
        line = clock.straight(stretch.slots.start, stretch.slots.stop)
        first = line.slot_at(stretch.begin) - stretch.slots.start
        # However wrong the clock, the points stay within the drive that was worked out for them.
        spacing = min(
            self.merged / line.period, (len(stretch.slots) + _ORDER) / (len(stretch.points) + 1)
        )
        return self._margin + min(max(first, -_ORDER / 2), _ORDER / 2), spacing

    def _misfits(self, clock: Clock, stretch: Stretch, shifts: Floats) -> Floats:
        predicted = (self._predicted(clock.shifted(shift), stretch)[0] for shift in shifts)
        return np.array([np.sum((stretch.points - one) ** 2) for one in predicted])

    def _predicted(self, clock: Clock, stretch: Stretch) -> Floats:
        drives, tables = (stretch.drive, stretch.varying), (self._table, self._slope, self._centres)
        places = self._places(clock, stretch)
        return kernels.predict(
            len(stretch.points), *places, *drives, self._tapped(stretch), *tables
        )

    def _add(self, clock: Clock, stretch: Stretch, origin: int, nodes: int, sums: Floats) -> None:
        """Into rows of ``nodes`` slots, which count from the slot ``origin``."""
        predicted, (first, spacing) = self._predicted(clock, stretch), self._places(clock, stretch)
        calmed = _without_hum(stretch.points, predicted[0]) if self._slow else stretch.points
        first += stretch.slots.start - self._margin - origin
        kernels.add_sums(
            *(stretch.points, calmed, stretch.held, predicted),
            *(first / nodes, spacing / nodes, self._slow, sums),
        )


def _without_hum(points: Floats, predicted: Floats) -> Floats:
    """No frequency of what the response leaves unexplained may stand far above the others.

    A slow response shares its band with hum, which whitening cannot take out.
    """
    if len(points) < _ORDER:
        return points
    size = fft.next_fast_len(len(points), real=True)
    spectrum = fft.rfft(points - predicted, size)
    strengths = np.abs(spectrum) + 1e-300
    kept = np.minimum(2.5 * np.median(strengths) / strengths, 1) ** 2
    calmed: Floats = predicted + fft.irfft(spectrum * kept, size)[: len(points)]
    return calmed
