import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from tdrsim.core.lanes import LANES
from tdrsim.core.normals import fill_normals, noise_key

COUNT = 1 << 18


fill = numba.njit(fill_normals.py_func)


def drawn(seed=0, first=0, count=COUNT, rows=2):
    """A row for each stream. Two that follow each other are the two numbers of one hash."""
    normals = np.empty((rows, count + LANES))
    fill(noise_key(seed), first, count, rows, normals)
    return normals[:, :count]


def assert_unrelated(one, other):
    """At any lag, in their values or in their sizes. 6σ allows for the many lags."""
    for change in (np.positive, np.square):
        spectra = [np.fft.rfft(stats.zscore(change(values))) for values in (one, other)]
        assert np.abs(np.fft.irfft(spectra[0] * spectra[1].conj())).max() < 6 * len(one) ** 0.5


@pytest.mark.parametrize("half", [0, 1])
def test_both_numbers_of_a_pair_are_normal(half):
    values = drawn(count=2 * COUNT)[half]
    assert stats.kstest(values, "norm").pvalue > 1e-3
    assert stats.normaltest(values).pvalue > 1e-3


def test_the_tails_are_full():
    limits, counts = np.array([3, 4, 4.5, 5]), 0
    for block in range(32):
        sizes = np.abs(drawn(first=block << 19, count=1 << 19))
        counts += (sizes[sizes > 3, np.newaxis] > limits).sum(axis=0)
    expected = 2**26 * stats.norm.sf(limits)
    assert (np.abs(counts - expected) < 3.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize("change", [np.positive, np.square])
def test_no_number_is_related_to_a_later_one(change):
    spectrum = np.abs(np.fft.rfft(stats.zscore(change(drawn()[0])))) ** 2
    assert np.abs(np.fft.irfft(spectrum)[1 : COUNT // 2]).max() < 6 * COUNT**0.5


def test_pairs_streams_and_seeds_are_unrelated():
    sources = [*drawn(rows=4), drawn(seed=1)[0]]
    for one, other in itertools.combinations(sources, 2):
        assert_unrelated(one, other)


@pytest.mark.parametrize(("first", "count"), [(0, 0), (1, 1), (7, 64), (33, 66)])
def test_a_number_depends_only_on_its_place(first, count):
    assert_array_equal(drawn(first=first, count=count), drawn(count=100)[:, first : first + count])
