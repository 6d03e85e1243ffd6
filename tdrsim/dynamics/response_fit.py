"""Stable poles and zeros that describe a measured frequency response down to its noise.

For each number of poles, vector fitting gives a start, and least squares then moves the roots. The
error is that of the linear gain, since what a filter hardly passes hardly matters to a loop.
Frequencies here are angular, in units of the highest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from tdrsim.core.checks import Floats

Complexes = NDArray[np.complex128]
Roots = tuple[complex, ...]
"""Of a conjugate pair, only the upper one."""

MAX_POLES = 12
FASTEST_POLE = 5.0

_MAX_POINTS = 600
# No error that is smaller is worth another pole, nor is one that falls by less than a twentieth.
_NEGLIGIBLE, _WORTHWHILE = 5e-4, 0.95
_LOOK_AHEAD, _RELOCATIONS, _EVALUATIONS = 5, 8, 40
_SPREAD = 2.0
_SHARPEST = math.pi / 2 - 5e-4


@dataclass(frozen=True, eq=False)
class Fit:
    """``gain · exp(-s delay) · Π(s - zero) / Π(s - pole)``"""

    poles: Roots
    zeros: Roots
    delay: float
    gain: float = 1.0
    error: float = math.inf
    """The RMS of what is left, over that of the response."""
    noise: float = 0.0
    """The part of the error that changes from each point to the next."""
    squares: Floats = field(default_factory=lambda: np.zeros(1))
    """Of the error at each point."""
    points: float = 1.0
    """How many values the error rests on, in effect: fewer where a few have most of the noise."""

    def response(self, frequencies: Floats) -> Complexes:
        s = 1j * frequencies[:, np.newaxis]
        above, below = (np.prod(s - paired(one), axis=1) for one in (self.zeros, self.poles))
        found: Complexes = self.gain * np.exp(-1j * frequencies * self.delay) * above / below
        return found

    @property
    def freedom(self) -> int:
        return int(np.count_nonzero(paired(self.poles + self.zeros))) + 2

    @property
    def is_at_its_noise(self) -> bool:
        return self.error < 1.2 * self.noise

    def beats(self, simpler: "Fit") -> bool:
        """By more than its further roots would gain on noise alone."""
        further = max(self.freedom - simpler.freedom, 1)
        by_chance, gained = math.exp(-3 * further / self.points), simpler.squares - self.squares
        # Further roots fit the loudest noise first, so a gain at a few points has to be large.
        if gained.sum() < _SPREAD * np.linalg.norm(gained):
            by_chance = min(by_chance, 0.5)
        return _NEGLIGIBLE < simpler.error > self.error / min(_WORTHWHILE, by_chance)


def paired(roots: Roots) -> Complexes:
    return np.array([*roots, *(root.conjugate() for root in roots if root.imag)], complex)


def fit_response(frequencies: Floats, gain: Floats, phase: Floats | None) -> Fit:
    """The frequencies ascend to 1. With no ``phase``, the filter has the least that it can."""
    fitter = _Fitter(frequencies, gain, phase)
    fits = [best := fitter.with_poles(1, [])]
    for count in range(2, min(MAX_POLES, fitter.values // 3) + 1):
        # Further poles may take the place of more zeros, or help only two at a time.
        ahead = 1 if best.error <= _NEGLIGIBLE else 2 if best.is_at_its_noise else _LOOK_AHEAD
        if count > len(paired(best.poles)) + ahead:
            break
        fits.append(fitter.with_poles(count, fits))
        if fits[-1].beats(best) or (fits[-1].freedom < best.freedom and not best.beats(fits[-1])):
            best = fits[-1]
    return best


def _minimum_phase(frequencies: Floats, gain: Floats) -> Floats:
    """Bode's integral of the gain's slope, which is taken to be level beyond the measured band."""
    places = np.log(np.maximum(frequencies, frequencies[1] / 100))
    edges = np.linspace(places[0], places[-1], 2000)
    levels = np.log(np.maximum(np.interp(edges, places, gain), 1e-4 * gain.max()))
    distance = np.abs(places[:, np.newaxis] - (edges[1:] + edges[:-1]) / 2)
    weights = -np.log(np.tanh(np.maximum(distance, (edges[1] - edges[0]) / 5) / 2))
    phase: Floats = weights @ np.diff(levels) / math.pi
    return phase


def _delay_in(frequencies: Floats, excess: Complexes) -> float:
    """The slope of a phase that may turn many times between the points that are furthest apart."""
    gaps, turns, delay = np.diff(frequencies), excess[1:] * excess[:-1].conj(), 0.0
    for widest in np.geomspace(np.quantile(gaps, 0.1), gaps.max(), 12):
        weights = np.abs(turns) * gaps * (gaps <= 1.001 * widest)
        left = np.angle(turns * np.exp(1j * gaps * delay))
        delay -= float(weights @ left / (weights @ gaps or 1))
    strong = np.abs(excess) >= min(0.1 * np.abs(excess).max(), np.sort(np.abs(excess))[-3])
    left = np.unwrap(np.angle(excess * np.exp(1j * frequencies * delay))[strong])
    return delay - float(np.polyfit(frequencies[strong], left, 1, w=np.abs(excess[strong]))[0])


class _Fitter:
    def __init__(self, frequencies: Floats, gain: Floats, phase: Floats | None) -> None:
        kept = np.arange(len(gain))
        if len(kept) > _MAX_POINTS:
            spacings = (space(1, len(kept), _MAX_POINTS) for space in (np.linspace, np.geomspace))
            kept = np.unique(np.rint([*spacings]).astype(int)) - 1
        self._frequencies, self._gain = frequencies[kept], gain[kept]
        self._has_phase, self._lowest = phase is not None, frequencies[frequencies > 0][0]
        self.values = len(kept) * (1 + self._has_phase)
        least = _minimum_phase(self._frequencies, self._gain)
        self._measured = self._gain * np.exp(1j * (least if phase is None else phase[kept]))
        power = self._gain**2 * np.gradient(self._frequencies)
        self._band = math.sqrt(power @ self._frequencies**2 / power.sum()) or 1.0
        excess = self._measured * np.exp(-1j * least)
        self._delay = _delay_in(self._frequencies, excess) if self._has_phase else 0.0

    def with_poles(self, count: int, earlier: list[Fit]) -> Fit:
        """And with as few zeros as will do. ``earlier`` has the fit with each smaller count."""
        fits = [self._refined(start) for start in self._starts(count, earlier)]
        fullest = min(fits, key=lambda fit: fit.error)
        best = min((fit for fit in fits if not fullest.beats(fit)), key=lambda fit: fit.freedom)
        while simpler := next(
            (fit for fit in map(self._refined, self._simpler(best)) if not fullest.beats(fit)), None
        ):
            best = simpler
        return best

    def _starts(self, count: int, earlier: list[Fit]) -> Iterator[Fit]:
        # A zero on the right lags as a cable does, and so the first guess may be too long.
        shifts = (-0.3, 0, 0.5, 1.2, 2.5) if self._has_phase else (0,)
        delays = (self._delay - shift / self._band for shift in shifts)
        fits = (self._vector_fit(count, self._measured, delay) for delay in delays)
        yield (nearest := min(fits, key=lambda fit: fit.error))
        # Most filters have no zeros but at 0, and others can lead the search astray.
        slowest = min(map(abs, nearest.poles))
        blocking = tuple(0j for zero in paired(nearest.zeros) if abs(zero) < slowest)
        yield self._timed(nearest.poles, blocking)
        angles = math.pi * np.arange(count - 1, -1, -2) / (2 * count)
        yield self._timed(tuple((-1.5 * self._band * np.exp(-1j * angles)).tolist()), ())
        if not earlier:
            return
        last = earlier[-1]
        turned = self._gain * np.exp(1j * np.angle(last.response(self._frequencies)))
        yield self._vector_fit(count, self._measured if self._has_phase else turned, last.delay)
        yield self._timed((*last.poles, -FASTEST_POLE / 2), last.zeros)
        # A pole and a zero that nearly cancel, real or as pairs, where the fit is worst.
        for fit, turn in zip(earlier[::-1], (-1, 1j - 0.2), strict=False):
            missed = np.abs(np.abs(fit.response(self._frequencies)) - self._gain)
            place = turn * max(self._frequencies[missed.argmax()], self._lowest)
            yield replace(fit, poles=(*fit.poles, place), zeros=(*fit.zeros, 0.95 * place))

    def _simpler(self, fit: Fit) -> Iterator[Fit]:
        """Without its fastest zero, or with its slowest at 0, where it blocks a steady input."""
        blocking = tuple(zero for zero in fit.zeros if not zero)
        if not (free := sorted(filter(None, fit.zeros), key=abs)):
            return
        yield self._timed(fit.poles, (*blocking, *free[:-1]))
        if free[-1].imag:
            yield self._timed(fit.poles, (*blocking, *free[:-1], complex(-abs(free[-1]))))
        if abs(free[0]) < max(self._lowest, min(map(abs, fit.poles))):
            yield replace(fit, zeros=(*blocking, *[0j] * len(paired((free[0],))), *free[1:]))

    def _timed(self, poles: Roots, zeros: Roots) -> Fit:
        """With the delay that suits these roots."""
        if not self._has_phase:
            return Fit(poles, zeros, 0.0)
        phase = np.angle(Fit(poles, zeros, self._delay).response(self._frequencies))
        further = _delay_in(self._frequencies, self._measured * np.exp(-1j * phase))
        return Fit(poles, zeros, self._delay + further)

    def _vector_fit(self, count: int, measured: Complexes, delay: float) -> Fit:
        """Each pass moves the poles to the zeros of a fitted weight."""
        s, target = 1j * self._frequencies, measured * np.exp(1j * self._frequencies * delay)
        rates = np.geomspace(self._lowest, 1, count // 2 + 2)[1:-1]
        poles: Roots = (*(rates * (1j - 0.1)).tolist(), *[complex(-self._band)] * (count % 2))
        for _ in range(_RELOCATIONS):
            a, b, basis = _partial_fractions(poles, s)
            weight = _solved(np.hstack([basis, -target[:, np.newaxis] * basis]), target)[count:]
            poles = self._allowed(np.linalg.eigvals(a - np.outer(b, weight)), stable=True)
        a, b, basis = _partial_fractions(poles, s)
        residues = _solved(basis, target)
        pencil = np.block([[a, b[:, np.newaxis]], [residues / (np.abs(residues).max() or 1), 0]])
        above, below = linalg.eigvals(
            pencil, np.diag([1.0] * count + [0]), homogeneous_eigvals=True
        )
        near = np.abs(above) < 100 * np.abs(below)
        zeros = self._allowed(above[near] / below[near], stable=False)
        error = float(np.linalg.norm(basis @ residues - target))
        return Fit(poles, zeros if near.sum() < count else (), delay, error=error)

    def _allowed(self, roots: NDArray[np.inexact], *, stable: bool) -> Roots:
        found = []
        for root in (complex(root) or -1e-300 for root in roots if root.imag >= 0):
            size = min(max(abs(root), self._lowest / 100), FASTEST_POLE if stable else math.inf)
            real = -abs(root.real) if stable or not self._has_phase else root.real
            found.append(complex(real, root.imag) / abs(root) * size)
        return tuple(found)

    def _refined(self, start: Fit) -> Fit:
        """It moves each root's logarithm, the gain's, and the delay or else the noise floor."""
        blocking = tuple(zero for zero in start.zeros if not zero)
        roots, count = np.array([*start.poles, *filter(None, start.zeros)]), len(start.poles)
        pairs, is_pole = roots.imag != 0, np.arange(len(roots)) < count
        s, size = 1j * self._frequencies[:, np.newaxis], float(np.linalg.norm(self._gain))
        shape = replace(start, gain=1.0).response(self._frequencies)
        sign = math.copysign(1, np.vdot(shape, self._measured).real) if self._has_phase else 1

        def moved(x: Floats) -> tuple[Complexes, Fit]:
            now = np.sign(roots.real) * np.exp(x[2 : 2 + len(roots)]) + 0j
            now[pairs] = -np.abs(now[pairs]) * np.exp(-1j * x[2 + len(roots) :])
            poles, zeros = tuple(now[:count].tolist()), (*blocking, *now[count:].tolist())
            return now, Fit(poles, zeros, self._has_phase * x[1], sign * math.exp(x[0]))

        def misfit(x: Floats) -> Floats:
            model = moved(x)[1].response(self._frequencies)
            if self._has_phase:
                return _stacked(model - self._measured) / size
            left: Floats = (np.hypot(np.abs(model), x[1]) - self._gain) / size
            return left

        def slopes(x: Floats) -> Floats:
            now, fit = moved(x)
            model = fit.response(self._frequencies)[:, np.newaxis]
            upper, lower = ((2 * is_pole - 1) * one / (s - one) for one in (now, now.conj()))
            by_angle = 1j * (lower - upper)[:, pairs]
            logarithmic = np.hstack([np.ones(s.shape), -s, upper + pairs * lower, by_angle])
            if self._has_phase:
                return _stacked(model * logarithmic) / size
            found: Floats = np.abs(model) ** 2 * logarithmic.real
            found[:, 1] = x[1]
            found /= size * np.maximum(np.hypot(np.abs(model), x[1]), 1e-300)
            return found

        on_the_left = is_pole[pairs] | (not self._has_phase)
        fastest = np.log(np.where(is_pole, FASTEST_POLE, 1e4))
        floor = (-np.inf, np.inf) if self._has_phase else (0, 0.1 * self._gain.max())
        low = [-300, floor[0], *[math.log(self._lowest / 100)] * len(roots), *[1e-3] * pairs.sum()]
        high = [300, floor[1], *fastest, *np.where(on_the_left, _SHARPEST, math.pi - 1e-3)]
        first = [
            math.log(np.abs(shape) @ self._gain / np.vdot(shape, shape).real),
            start.delay
            if self._has_phase
            else min(self._gain.min(), floor[1] / 10) + floor[1] / 1e3,
            *np.log(np.abs(roots)),
            *(math.pi - np.angle(roots[pairs])),
        ]
        found = optimize.least_squares(
            misfit,
            np.clip(first, low, high),
            slopes,
            (low, high),
            ftol=1e-4,
            max_nfev=_EVALUATIONS,
        )
        left = found.fun.reshape(-1, len(s))
        effective = float(3 * np.sum(left**2) ** 2 / (np.sum(left**4) or 1))
        return replace(
            moved(found.x)[1],
            error=float(np.linalg.norm(left)),
            squares=np.sum(left**2, axis=0),
            noise=float(np.linalg.norm(np.diff(left, 2)) / math.sqrt(6)),
            points=max(min(effective, self.values) * (1 - start.freedom / self.values), 1),
        )


def _partial_fractions(
    poles: Roots, s: NDArray[np.complexfloating]
) -> tuple[Floats, Floats, Complexes]:
    """A real state space with these poles, and each state's response."""
    blocks, inputs, columns = [], [], list[NDArray[np.inexact]]()
    for pole in poles:
        upper, lower = 1 / (s - pole), 1 / (s - pole.conjugate())
        pair = [[pole.real, pole.imag], [-pole.imag, pole.real]]
        blocks.append(pair if pole.imag else [[pole.real]])
        inputs += [2.0, 0.0] if pole.imag else [1.0]
        columns += [upper + lower, 1j * (upper - lower)] if pole.imag else [upper]
    return linalg.block_diag(*blocks), np.array(inputs), np.column_stack(columns)


def _stacked(values: Complexes) -> Floats:
    return np.concatenate([values.real, values.imag])


def _solved(columns: Complexes, target: Complexes) -> Floats:
    sizes = np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    found: Floats = np.linalg.lstsq(_stacked(columns / sizes), _stacked(target))[0] / sizes
    return found
