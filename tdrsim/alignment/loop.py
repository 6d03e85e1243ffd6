"""A slow response, measured with the loop's echoes accounted for.

A slow response has no edges that stand clear of its echoes, which are as strong as it is. But the
trace shows what went round: it is one filter's answer to a polynomial of the drive and of the trace
a delay before. The filter, which is a table, and the polynomial are fitted in turn.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tdrsim.alignment.features import Features, box_sums, fit_predictor, unpredicted
from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.core.checks import Floats

Spectra = NDArray[np.complex64]

_BLOCK, _BLOCKS = 1 << 14, 16
_PASSES, _TURNS = 3, 2
# In slots: how far about its lead the pickup is fitted, and how far a pass may move the delay.
_PICKUP_REACH, _MAX_STEP = 4, 4
_AVERAGED_FREQUENCIES = 64
_ORDER = 16


class Loop:
    """The filter is fitted at the ``lags``, on the spectra of blocks of ``slots``.

    ``mix`` is a first guess of the polynomial. The delay, and the lead of any pickup, are sought.
    """

    def __init__(
        self,
        signal: Signal,
        features: Features,
        clock: Clock,
        slots: range,
        mix: Floats,
        lags: range,
    ) -> None:
        self._signal, self._features, self._clock, self._lags = signal, features, clock, lags
        size = min(max(_BLOCK, 8 * features.pattern.nodes), len(slots) * 7 // 8)
        self._size = size = fft.next_fast_len(size, real=True)
        count = min(-(-len(slots) // size), max(_BLOCKS * _BLOCK // size, 1))
        firsts = np.linspace(slots.start, slots.stop - size, count).astype(int).tolist()
        self._blocks = [range(first, first + size) for first in firsts]
        self._rate = (2j * np.pi * fft.rfftfreq(size)).astype(np.complex64)
        means = np.array([self._means(block) for block in self._blocks])
        self._level, self._unit = float(means.mean()), float(means.std()) or 1.0
        self._trace = _spectra(means / self._unit)
        drives = np.stack([self._drive_terms(block) for block in self._blocks], axis=1)
        driven = _spectra(drives)
        self._direct = driven[:0]
        self._trust = np.ones(len(self._rate), np.float32)
        self._pushed, self._picked_up = _weighed(mix, driven[:3]), np.zeros_like(self._trace)
        self._fit(driven)
        self._lead = self._likeliest(self._left, driven[-1], _PICKUP_REACH + 1 - lags.start)
        self._direct = _spectra(np.stack([self._pickup_terms(one) for one in self._blocks], axis=1))
        self._fit(driven)
        # After a shorter delay, the trace would only be predicting itself.
        echo = self._filter * (self._trace - self._picked_up)
        self._delay = self._likeliest(echo, self._left, len(lags) // 3)
        for turn in range(_PASSES if self._delay else 0):
            if turn:
                # The weights of the echo and of its slope say how far the delay is off.
                level, slope = self._weights[len(driven) :][:2]
                self._delay -= round(np.clip(slope / (level or 1.0), -_MAX_STEP, _MAX_STEP))
            echoes = list(map(self._echo_terms, self._blocks, drives[0]))
            self._fit(np.concatenate([driven, _spectra(np.stack(echoes, axis=1))]))
        self._driven = _weighed(self._weights[: len(driven)], driven)

    def pulse(self) -> tuple[Floats, Floats]:
        """Lags, half a slot apart, and the mean response over the slot about each."""
        later = _spectra(np.array([self._means(one, 0.5) for one in self._blocks]) / self._unit)
        later -= self._picked_up * np.exp(self._rate / 2)
        pulses = [self._pulse, self._fitted_pulse(later)]
        return np.add.outer(self._lags, [0.5, 1]).ravel(), np.transpose(pulses).ravel()

    def offsets(self) -> tuple[Floats, Floats, Floats]:
        """The middle slot of each block, how many slots late it is, and its weight."""
        slope = self._rate * self._filter * self._driven
        weight = np.abs(slope) ** 2 @ self._trust + 1e-30
        late = -(self._left * slope.conj()).real @ self._trust / weight
        middles = np.array([block.start + len(block) / 2 for block in self._blocks])
        return middles, late.astype(float), weight.astype(float)

    def foreseen(self, slots: range) -> range:
        """Those of the slots whose drive and echo are known."""
        held = self._clock.slots_within(len(self._signal))
        known = self._features.pattern.known_slots
        first = max(held.start + self._delay + _MAX_STEP, known.start) + self._lags.stop + _ORDER
        return overlap(slots, range(first, min(known.stop - self._lead, held.stop)))

    def misfits(self, slots: range) -> tuple[Floats, Floats]:
        """What is left unexplained in each slot, and what is explained, both whitened."""
        slots = range(slots.start - _ORDER, slots.stop)
        pushing = range(slots.start - self._lags[-1], slots.stop - self._lags[0])
        terms = self._drive_terms(pushing)
        terms = np.vstack([terms, self._echo_terms(pushing, terms[0])]) if self._delay else terms
        explained = np.convolve(self._weights @ terms, self._pulse, "valid")
        explained += self._pickup_weights @ self._pickup_terms(slots)
        both = np.array([self._means(slots) / self._unit - explained, explained])
        both -= both.mean(axis=1, keepdims=True)
        left, explained = unpredicted(both, fit_predictor(both[0], _ORDER))
        return left, explained

    def _fit(self, terms: Spectra) -> None:
        for _ in range(_TURNS):
            pulse = self._fitted_pulse(self._trace - self._picked_up)
            self._filter = fft.rfft(pulse.astype(np.float32), self._size)
            self._filter *= np.exp(-self._rate * self._lags.start)
            columns = np.concatenate([terms * self._filter, self._direct, self._trace[np.newaxis]])
            columns *= np.sqrt(self._trust)
            flat = columns.reshape(len(columns), -1).view(np.float32)
            gram = (flat @ flat.T).astype(np.float64)
            gram += 1e-6 * np.diag(gram.diagonal() + 1e-30)
            weights = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
            self._weights, self._pickup_weights = np.split(weights, [len(terms)])
            self._pushed = _weighed(self._weights, terms)
            self._picked_up = _weighed(self._pickup_weights, self._direct)
            # Each frequency counts by how little is left there, which also keeps hum out.
            power: Floats = np.sum(np.abs(self._left) ** 2, axis=0).astype(np.float64) + 1e-30
            width = _AVERAGED_FREQUENCIES // len(self._blocks)
            power = box_sums(np.pad(power, width // 2, "reflect"), width)[: len(power)]
            self._trust = (1 / (power / power.mean() + 1e-4)).astype(np.float32)
        self._pulse = self._fitted_pulse(self._trace - self._picked_up)

    @property
    def _left(self) -> Spectra:
        left: Spectra = self._trace - self._picked_up - self._filter * self._pushed
        return left

    def _fitted_pulse(self, trace: Spectra) -> Floats:
        own, cross = (self._correlation(one, self._pushed) for one in (self._pushed, trace))
        gram = own[np.subtract.outer(self._lags, self._lags)]
        gram += (1e-7 * own[0] + 1e-300) * np.eye(len(gram))
        return np.linalg.solve(gram, cross[np.array(self._lags)]).astype(np.float64)

    def _likeliest(self, earlier: Spectra, later: Spectra, least: int) -> int:
        """The lag, from ``least`` on, by which one is likeliest to follow the other, or 0."""
        lags = range(least, self._size // 4)
        return lags[int(np.abs(self._correlation(later, earlier)[lags]).argmax())] if lags else 0

    def _correlation(self, first: Spectra, second: Spectra) -> Floats:
        products = np.sum(first * second.conj(), axis=0, dtype=np.complex128)
        return np.asarray(fft.irfft(products * self._trust, self._size))

    def _means(self, slots: range, later: float = 0.0) -> Floats:
        return self._signal.cut(self._clock.shifted(later), slots.start, slots.stop)

    def _levels(self, start: int, stop: int) -> Floats:
        return self._features.pattern.levels(start, stop) / self._features.pattern.extent[3]

    def _drive_terms(self, slots: range) -> Floats:
        """The features, and the drive without their bounds."""
        ends = slots.start, slots.stop
        return np.vstack([self._features.whole(*ends), self._levels(*ends)])

    def _pickup_terms(self, slots: range) -> Floats:
        first = slots.start + self._lead - _PICKUP_REACH
        levels = self._levels(first, first + len(slots) + 2 * _PICKUP_REACH)
        windows: Floats = np.lib.stride_tricks.sliding_window_view(levels, len(slots))
        return windows if self._lead else windows[:0]

    def _echo_terms(self, slots: range, drive: Floats) -> Floats:
        """The trace a delay before, its slope and bend, and its products up to cubes."""
        before = range(slots.start - self._delay - 4, slots.stop - self._delay + 4)
        wide = (self._means(before) - self._level) / self._unit
        # The pickup never went round the loop.
        wide -= self._pickup_weights @ self._pickup_terms(before)
        # Differences over four slots, which the trace's noise does not swamp.
        echo, slope = wide[4:-4], (wide[4:] - wide[:-4]) / 4
        both, square = drive * echo, echo * echo
        products = both, square, drive * both, drive * square, echo * square
        return np.array([echo, slope[2:-2], slope[4:] - slope[:-4], *products])


def _spectra(blocks: Floats) -> Spectra:
    """The ends fade, so that a block's end may meet its beginning."""
    places = np.linspace(0, 1, blocks.shape[-1], dtype=np.float32)
    taper = np.sin(np.pi / 2 * np.minimum(8 * np.minimum(places, 1 - places), 1)) ** 2
    centred = blocks.astype(np.float32)
    centred -= centred.mean(axis=-1, keepdims=True)
    return np.asarray(fft.rfft(centred * taper))


def _weighed(weights: Floats, terms: Spectra) -> Spectra:
    return np.tensordot(weights.astype(np.float32), terms, 1)
