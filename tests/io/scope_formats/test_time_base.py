import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdrsim import InputError
from tdrsim.io.scope_formats.time_base import fit_times

INTERVALS = st.sampled_from([1e-9, 4e-10, 2.5e-7, 1 / 3e6, 1.28e-6, 1.79e-6, 1e-3, 1 / 48e3])


def printed(times, form):
    return np.array([float(form % time) for time in times])


def fit(times, stated=None):
    return fit_times(times, stated, "row {}".format)


@given(INTERVALS, st.integers(300, 3000), st.floats(0, 1), st.integers(2, 12), st.booleans())
@settings(max_examples=200)
def test_rounded_times_are_even_and_fitted_within_their_digits(dt, count, before, digits, single):
    times = (np.arange(count) - before * count) * dt
    base = fit(printed(times.astype(np.float32) if single else times, f"%.{digits}e"))
    assert base.segments == 1
    assert abs(base.dt / dt - 1) < max(10.0**-digits, 1e-7 if single else 1e-11)


@given(INTERVALS, st.integers(20, 3000), st.floats(0, 1), st.sampled_from(["%.6e", "%g", "%.12f"]))
@settings(max_examples=200)
def test_one_lost_row_is_named(dt, count, where, form):
    lost = 1 + int(where * (count - 3))
    with pytest.raises(InputError, match=f"row {lost}: the time steps"):
        fit(printed(np.delete(np.arange(count) - count // 2, lost) * dt, form))


@pytest.mark.parametrize("lost", [1, 100_000, 500_000, 999_998])
@pytest.mark.parametrize("dt", [1.0, 1e-9])
def test_a_lost_row_is_found_in_a_long_column_whose_last_digit_is_the_step(dt, lost):
    with pytest.raises(InputError, match=f"row {lost}:"):
        fit(np.delete(np.arange(1_000_000), lost) * dt)


def test_a_long_column_with_five_digits_gives_the_interval_to_a_tenth_of_a_ppm():
    dt = 1 / 3.1e6
    assert abs(fit(printed((np.arange(200_000) - 777) * dt, "%.4e")).dt / dt - 1) < 1e-7


def test_a_header_is_used_only_if_it_is_as_precise_as_the_times():
    times = np.arange(1000) / 558659.2
    assert fit(printed(times, "%.4f"), 1 / 558659.2).dt == 1 / 558659.2
    assert fit(printed(times, "%.12f"), 1.79e-6 * 1.0001).dt == pytest.approx(1 / 558659.2, 1e-9, 0)


def test_times_that_hardly_change_give_no_interval():
    assert fit(printed(np.arange(1000) * 3e-6, "%.3f")).dt is None
    assert fit(np.zeros(10), 1e-9).dt == 1e-9


@pytest.mark.parametrize(
    "times",
    [
        np.arange(100) + np.random.default_rng(0).uniform(0, 0.2, 100),
        np.r_[np.arange(60), np.arange(40)] / 8,
        np.r_[np.arange(50), 49 + 2 * np.arange(1, 50)] / 1000,
        np.r_[np.arange(50), 49, np.arange(50, 99)] / 1000,
        np.arange(100.0)[::-1],
    ],
    ids=["jitter", "a restart", "two rates", "a repeated row", "backwards"],
)
def test_uneven_times_are_refused(times):
    with pytest.raises(InputError, match="evenly sampled"):
        fit(times)


def test_times_that_come_twice_through_rounding_are_not_peak_detection(read):
    trace = read("".join(f"{(i + 1.5) / 2000:.3f},{np.sin(i):.3f}\n" for i in range(400)))
    assert not trace.peak_detect
    assert trace.channels[0].dt == pytest.approx(5e-4, rel=1e-4)
