"""The start and the clock to a small fraction of a sample, by fitting the filtered drive.

The samples themselves are fitted, in short blocks from all over the record. The model is a
polynomial of the drive through one or two poles. Echoes and noise are whitened, not modelled.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tdrsim.checks import Floats, Integers
from tdrsim.compiling import kernel
from tdrsim.traces.cutting import Clock, Signal
from tdrsim.traces.innovations import Features, fit_predictor, regress, unpredicted

_POINTS = 40_000
_MOST_POINTS_A_SLOT = 16
_BLOCK_SLOTS = 32
_WARM_UP = 24
_MARGIN = 4
_PREDICTOR_ORDER = 4
# Times are in slots.
_TRIED_OFFSETS = np.arange(-1.75, 0.6, 0.25)
_TRIED_TIMES = (0.06, 0.25, 1.0, 4.0)
_TRIED_SHIFTS = np.append(0, np.outer([0.15, 0.3, 0.6, 1, 1.5, 2, 3], [-1, 1]))
_GROUPS, _CLEAR_GAIN, _CLEAR_EVIDENCE = 8, 1.3, 60.0
_SHORTEST_TIME, _LONGEST_TIME = 0.002, 50.0
# A second pole can stand in for a little delay, so it has to earn its place.
_SECOND_POLE_GAIN = 0.97
# A tap that jumps is fitted as a very fast rise that begins early, by the rise's own time.
_JUMP_SLOTS, _JUMP_SAMPLES = 0.015, 0.4
# With fewer a slot the window uses its last sample, and erring early keeps the next slot out.
_MANY_SAMPLES = 12


def fit_edges(
    signal: Signal, features: Features, clock: Clock, spans: Sequence[range], *, fixed_period: bool
) -> tuple[Clock, float]:
    """The clock, and the most slots by which some stretch of the record clearly departs from it.

    ``clock`` is good to about a slot over ``spans``, which are slots that the record holds.
    """
    fit = _Fit(signal, features, clock, spans)
    # The offset at the middle, its change from there to the end, and the logarithms of the poles.
    tried = [np.array([at, 0, math.log(time)]) for at in _TRIED_OFFSETS for time in _TRIED_TIMES]
    best = min(tried, key=lambda guess: fit.cost(guess, every=4))
    free = [0, 2] if fixed_period or not fit.can_tell_period else [0, 1, 2]
    for fully in (False, True):
        fit.adapt(best, whiten=fully)
        best, cost = _minimise(fit.residuals, best, free)
    second = min(best[2] - 1, math.log(0.3))
    guess = np.array([best[0] - math.exp(second), *best[1:], second])
    richer, richer_cost = _minimise(fit.residuals, guess, [*free, 3])
    best = richer if richer_cost < _SECOND_POLE_GAIN * cost else best
    rise = np.exp(best[2:]).sum()
    if clock.period >= _MANY_SAMPLES and rise < min(_JUMP_SLOTS, _JUMP_SAMPLES / clock.period):
        best[0] += rise
    period = clock.period * (1 + best[1] / fit.half_length)
    return Clock(clock.at(fit.middle + best[0]) - fit.middle * period, period), fit.wander(best)


def _minimise(
    residuals: Callable[[Floats], Floats], guess: Floats, free: list[int]
) -> tuple[Floats, float]:
    from scipy.optimize import least_squares

    def at(change: Floats) -> Floats:
        parameters = guess.copy()
        parameters[free] += change
        return parameters

    def jacobian(change: Floats) -> Floats:
        # Wide steps, since with edges sharper than the samples the cost falls in stairs.
        here, steps = residuals(at(change)), 0.01 * np.eye(len(free))
        return np.transpose([(residuals(at(change + step)) - here) / 0.01 for step in steps])

    found = least_squares(
        lambda change: residuals(at(change)),
        np.zeros(len(free)),
        jacobian,
        method="lm",
        x_scale=np.array([0.1, 0.1, 1.0, 1.0])[free],
        ftol=1e-5,
        max_nfev=20,
    )
    return at(found.x), float(found.cost)


class _Fit:
    def __init__(
        self, signal: Signal, features: Features, clock: Clock, spans: Sequence[range]
    ) -> None:
        merged = math.ceil(clock.period / _MOST_POINTS_A_SLOT - 1e-3)
        slots = min(_BLOCK_SLOTS, min(map(len, spans)) - 2 * _MARGIN)
        points = int(slots * clock.period / merged)
        firsts = _spread_blocks(spans, slots, _POINTS // points)
        begins = np.clip(
            np.ceil(clock.start + firsts * clock.period), 0, len(signal) - points * merged
        )
        samples = [signal.values(int(begin), int(begin) + points * merged) for begin in begins]
        self._values = np.reshape(samples, (len(firsts), points, merged)).mean(axis=2)
        self._values = (self._values - self._values.mean()) / (self._values.std() or 1.0)
        self._features = np.array(
            [features.whole(first - _WARM_UP, first + slots + _MARGIN) for first in firsts]
        ).transpose(1, 0, 2).copy()  # fmt: skip
        self._begins = (begins + (merged - 1) / 2 - clock.start) / clock.period - firsts + _WARM_UP
        self._span_starts = firsts.searchsorted([span.start for span in spans])
        self._spacing = merged / clock.period
        # Merging rounds the edges. Unless the model is as round, a second pole imitates that and
        # moves the start. Two taps with the spread of the merged samples are enough.
        spread = math.sqrt((merged**2 - 1) / 12) / clock.period
        self._taps = (-spread, spread) if spread else (0.0,)
        self.middle, self.half_length = firsts.mean(), max(float(np.ptp(firsts)) / 2, 1.0)
        self.can_tell_period = self.half_length > 250
        self._leverage = (firsts - self.middle) / self.half_length
        # At first, whitening reaches across a third of a slot. Sharper, it would leave the true
        # start in a dip of the cost too narrow to find.
        lag = max(round(0.33 / self._spacing), 1)
        self._predictor = np.pad(fit_predictor(self._values[:, ::lag], 1), (0, lag - 1))
        self._whitened = unpredicted(self._values, self._predictor)
        self._drive = self._features

    def cost(self, parameters: Floats, every: int) -> float:
        """With any mix of the features, on some of the blocks."""
        chosen = slice(None, None, every if len(self._values) > 16 * every else 1)
        shapes = self._model(self._features, parameters, chosen)
        shapes, values = (
            unpredicted(shapes, self._predictor).reshape(3, -1),
            self._whitened[chosen].ravel(),
        )
        return float(np.var(values - regress(shapes, values) @ shapes))

    def adapt(self, parameters: Floats, *, whiten: bool) -> None:
        """Fix the mix of the features, and perhaps whiten what this model leaves."""
        shapes = self._model(self._features, parameters)
        mix = regress(unpredicted(shapes, self._predictor).reshape(3, -1), self._whitened.ravel())
        self._drive = np.tensordot(mix, self._features, 1)[np.newaxis]
        if whiten:
            left = self._values - np.tensordot(mix, shapes, 1)
            self._predictor = fit_predictor(left, _PREDICTOR_ORDER)
        self._whitened = unpredicted(self._values, self._predictor)
        self._whitened -= self._whitened.mean()

    def residuals(self, parameters: Floats) -> Floats:
        shape = unpredicted(self._model(self._drive, parameters), self._predictor).ravel()
        shape -= shape.mean()
        values = self._whitened.ravel()
        return values - shape * (float(shape @ values) / max(float(shape @ shape), 1e-300))

    def wander(self, parameters: Floats) -> float:
        blocks = len(self._values)
        groups = min(_GROUPS, blocks // 6)
        if groups < 3:
            return 0.0
        shifts = np.outer(_TRIED_SHIFTS, np.eye(len(parameters))[0])
        shapes = np.array(
            [
                unpredicted(self._model(self._drive, parameters + shift)[0], self._predictor)
                for shift in shifts
            ]
        )
        shapes -= shapes.mean(axis=2, keepdims=True)
        # Each mark is a group of its own, so that a jump just beside it shows.
        starts = np.union1d(np.arange(groups) * blocks // groups, self._span_starts)
        starts = starts[np.diff(starts, append=blocks) >= 3]
        together = np.add.reduceat(np.einsum("sbp,bp->sb", shapes, self._whitened), starts, axis=1)
        own = np.add.reduceat(np.einsum("sbp,sbp->sb", shapes, shapes), starts, axis=1)
        explained = np.maximum(together, 0) ** 2 / np.maximum(own, 1e-300)
        noise = self._whitened.var()
        clear = explained.max(axis=0) > _CLEAR_GAIN * explained[0] + _CLEAR_EVIDENCE * noise
        return float(np.abs(_TRIED_SHIFTS[explained.argmax(axis=0)][clear]).max(initial=0))

    def _model(self, drive: Floats, parameters: Floats, chosen: slice = slice(None)) -> Floats:
        begins = (self._begins - parameters[0] - parameters[1] * self._leverage)[chosen]
        times = np.exp(np.clip(parameters[2:], math.log(_SHORTEST_TIME), math.log(_LONGEST_TIME)))
        weights = np.ones(1)
        if len(times) == 2:
            times[1] *= 0.99 if abs(times[1] / times[0] - 1) < 1e-3 else 1.0
            weights = np.array([times[0], -times[1]]) / (times[0] - times[1])
        shapes = np.zeros((len(drive), len(begins), self._values.shape[1]))
        for levels, shape in zip(drive, shapes, strict=True):
            blocks = np.ascontiguousarray(levels[chosen])
            for time, weight in zip(times, weights / len(self._taps), strict=True):
                for tap in self._taps:
                    _add_filtered(blocks, begins + tap, self._spacing, time, weight, shape)
        return shapes


def _spread_blocks(spans: Sequence[range], slots: int, count: int) -> Integers:
    """First slots. The marks, being short, get more than their share."""
    shares = np.sqrt([len(span) for span in spans])
    random = np.random.default_rng(0)
    firsts = []
    for span, share in zip(spans, shares / shares.sum(), strict=True):
        places = np.arange(span.start + _MARGIN, span.stop - _MARGIN - slots + 1, slots)
        firsts.append(
            random.choice(places, min(math.ceil(share * count), len(places)), replace=False)
        )
    return np.sort(np.concatenate(firsts))


@kernel
def _add_filtered(
    levels: Floats, begins: Floats, spacing: float, time: float, weight: float, out: Floats
) -> None:
    """Add the low-passed ``levels`` of each block, at ``begins[block] + spacing · point`` slots."""
    by_slot, by_point = math.exp(-1 / time), math.exp(-spacing / time)
    last = levels.shape[1] - 1
    for block in range(len(levels)):
        slot, gap, left = 0, 0.0, 0.0
        for point in range(out.shape[1]):
            place = min(max(begins[block] + spacing * point, 0.0), last + 1.0)
            if point and (place < slot + 1 or slot == last):
                left *= by_point
            else:
                while slot < last and place >= slot + 1:
                    gap = gap * by_slot + levels[block, slot] - levels[block, slot + 1]
                    slot += 1
                left = gap * math.exp((slot - place) / time)
            out[block, point] += weight * (levels[block, slot] + left)
