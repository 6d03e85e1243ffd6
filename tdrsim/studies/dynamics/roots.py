"""Frequencies and characteristic roots, read from evenly spaced samples. Times are in samples."""

import math

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats

_NEAR_BINS, _PEAKS_TRIED = 24, 3
# Of the strongest mode. Below it, a pole may be a harmonic or an artefact of the fit.
_REAL_MODE = 0.05


def spectral_peaks(samples: Floats) -> Floats:
    """The stronger ones, in cycles a sample and by strength. The window makes each a parabola."""
    count = len(samples)
    window = np.exp(-0.5 * np.linspace(-4, 4, count) ** 2)
    spectrum = np.log(np.abs(np.fft.rfft(samples * window)) + 1e-300)
    spectrum = np.pad(spectrum, 1, "reflect")
    before, own, after = spectrum[:-2], spectrum[1:-1], spectrum[2:]
    at = np.flatnonzero((own >= before) & (own > after))
    shifts = (after - before)[at] / (2 * (2 * own - before - after)[at])
    heights = own[at] + shifts * (after - before)[at] / 4
    order = np.argsort(-heights)
    peaks: Floats = (at + shifts)[order[heights[order] > heights.max(initial=-np.inf) - 1]] / count
    return peaks


def leading_root(samples: Floats, rate: float) -> complex:
    """The s of the mode ``exp(s n)`` that outlasts the others, from a rough ``rate`` of them all.

    A long delay has hundreds of modes that decay almost alike. Near a peak the spectrum is a ratio
    of polynomials, whose few poles tell them apart.
    """
    count = len(samples)
    if count < 4 * _NEAR_BINS:
        return complex(rate)
    level = samples * np.exp(-rate * (np.arange(count) - count / 2))
    peaks, spectrum = spectral_peaks(level), np.fft.fft(level)
    tried = {round(peak * count) for peak in (*peaks[:_PEAKS_TRIED], *np.sort(peaks)[:1])}
    modes = [_modes_near(spectrum, peak) for peak in sorted(tried)]
    roots, sizes = np.hstack([np.empty((2, 0)), *modes])
    if not len(roots):
        return complex(rate, 2 * math.pi * peaks[0] if len(peaks) else 0)
    roots = roots[sizes.real >= _REAL_MODE * sizes.real.max()]
    # Without a filter, all of a delay's modes decay alike.
    root = min(roots[roots.real >= roots.real.max() - 1e-4 / count], key=lambda one: abs(one.imag))
    return complex(rate + root.real, abs(root.imag) * (abs(root.imag) * count > 0.1))


def _modes_near(spectrum: NDArray[np.complex128], peak: int) -> NDArray[np.complex128]:
    """Their roots, and their sizes halfway through. The poles are those of a Loewner pencil."""
    count, offsets = len(spectrum), np.arange(-_NEAR_BINS, _NEAR_BINS + 1)
    turns = np.exp(2j * np.pi * offsets / count)
    # A mode z^n gives a term in 1 / (turn - z).
    values, places = spectrum[(peak + offsets) % count] / turns, (turns - 1) * count
    apart = np.subtract.outer(places[::2], places[1::2])
    plain, shifted = (
        np.subtract.outer(one[::2], one[1::2]) / apart for one in (values, places * values)
    )
    left, strengths, right = np.linalg.svd(plain)
    rank = min(int(np.count_nonzero(strengths > 1e-7 * strengths[0])), _NEAR_BINS * 3 // 4)
    reduced = left[:, :rank].conj().T @ shifted @ right[:rank].conj().T
    poles = np.linalg.eigvals(reduced / strengths[:rank, np.newaxis])
    with np.errstate(all="ignore"):
        basis = 1 / (np.subtract.outer(places, poles) + 1e-13)
        residues = np.linalg.lstsq(basis, values, rcond=None)[0]
        whole = count * np.log1p(poles / count + 0j)
        # The sum of z^n is (1 - z^count) / (1 - z / turn). A pole on a bin has no residue left.
        nearest = np.clip(np.rint(whole.imag / 2 / np.pi), -_NEAR_BINS, _NEAR_BINS).astype(int)
        beside = whole - 2j * np.pi * nearest
        sizes = np.abs(residues * basis[nearest + _NEAR_BINS, np.arange(rank)])
        sizes *= np.abs(np.sinc(beside / 2j / np.pi)) ** -1
    kept = (np.abs(whole.real) < 3) & (np.abs(whole.imag) < np.pi * _NEAR_BINS) & np.isfinite(sizes)
    centre = 2j * np.pi * peak / count
    return np.array([centre + whole[kept] / count, sizes[kept]])
