import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from tdrsim import InputError
from tdrsim.io.scope_formats.read import read_trace

CODES = np.array([3, -1, 4, -1, 5, -9], np.int16)
TIMES = np.arange(6) * 2e-6


def save(path, variables):
    if path.suffix == ".npy":
        np.save(path, variables)
    elif path.suffix == ".npz":
        np.savez(path, **variables)
    else:
        savemat(path, variables)
    return path


def test_a_vector_keeps_its_type_and_has_no_time_base(tmp_path):
    (channel,) = read_trace(save(tmp_path / "a.npy", CODES)).channels
    assert (channel.codes.dtype, channel.dt, channel.unit) == (np.int16, None, "")


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("columns.npy", np.column_stack([TIMES, CODES])),
        ("rows.npy", np.vstack([TIMES, CODES]).astype(np.float32)),
        ("times.npz", {"u": CODES, "time_ms": TIMES * 1000}),
        ("interval.npz", {"u": CODES, "dt": 2e-6, "mask": np.ones(3)}),
        ("rate.mat", {"u": CODES, "Fs": 500_000}),
        ("picoscope.mat", {"A": CODES.astype("f4"), "Tinterval": 2e-6, "Length": 6}),
        ("moku.mat", {"moku": {"data": np.column_stack([TIMES, CODES]), "comment": "Moku"}}),
        (
            "keysight.mat",
            {"Channel_1": {"Data": 2 * CODES - 2, "XInc": 2e-6, "YInc": 0.5, "YOrg": 1}},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_time_base_comes_from_a_variable_or_a_column(tmp_path, name, variables):
    (channel,) = read_trace(save(tmp_path / name, variables)).channels
    assert_allclose(channel.values, CODES)
    assert_allclose(channel.dt, 2e-6, rtol=1e-7)


def test_a_mat_file_of_version_7_3_is_read(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, value, kind in [("u", CODES[None], "int16"), ("dt", [[2e-6]], "double")]:
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_(kind)
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    (channel,) = read_trace(tmp_path / "a.mat").channels
    assert (channel.codes.dtype, channel.dt, list(channel.codes)) == (np.int16, 2e-6, list(CODES))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (CODES * 1j, "complex128"),
        (np.ones((40, 50)), r"shape \(40, 50\)"),
        (np.array([1, np.nan, 2]), "sample 2 has no value"),
        (np.array(["a", "b"]), "no analogue waveform"),
    ],
)
def test_an_array_that_is_no_waveform_is_refused(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        read_trace(save(tmp_path / "a.npy", array))
