import contextlib
import io
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

import tdrsim as td
from tdrsim.io.arrays import open_columns
from tdrsim.io.binary.variables import Variables

U = np.random.default_rng(0).random(50)


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@contextlib.contextmanager
def mat73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def matrix(kind, shape, contents=b""):
    body = struct.pack("<IIIIIIiiHH4s", 6, 8, kind, 0, 5, 8, *shape, 1, 1, b"W") + contents
    packed = zlib.compress(struct.pack("<II", 14, len(body)) + body)
    return struct.pack("<II", 15, len(packed)) + packed


def with_huge_array(folder, kind):
    """A small file with u, and with a W that stands for gigabytes."""
    path = folder / ("a.npz" if kind == "npz" else "a.mat")
    if kind == "npz":
        np.savez(path, u=U)
        with zipfile.ZipFile(path, "a") as archive, archive.open("W.npy", "w") as member:
            header = {"descr": "<f8", "fortran_order": False, "shape": (20_000, 20_000)}
            np.lib.format.write_array_header_1_0(member, header)
    elif kind == "sparse":
        weights = sparse.csc_array(([1.0], ([0], [0])), (20_000, 20_000))
        savemat(path, {"u": U, "W": weights}, do_compression=True)
    elif kind in ("unwritten", "cycle"):
        with mat73(path) as file:
            file["u"] = U[np.newaxis]
            if kind == "unwritten":
                file.create_dataset("W", (20_000, 20_000), float, chunks=(100, 100))
            else:
                cell = file.create_dataset("W", (50, 1), h5py.ref_dtype)
                cell[:, 0] = [cell.ref] * 50
    else:
        savemat(path, {"u": U})
        empty_cells = struct.pack("<II", 14, 0) * 1_000_000
        added = {
            "cell": lambda: matrix(1, (20_000, 20_000)),
            "text": lambda: matrix(4, (20_000, 20_000), struct.pack("<II", 16, 0)),
            "cells": lambda: matrix(1, (1000, 1000), empty_cells),
        }
        path.write_bytes(path.read_bytes() + added[kind]())
    return path


@pytest.mark.parametrize("kind", ["npz", "sparse", "unwritten", "cycle", "cell", "text", "cells"])
@pytest.mark.long
def test_a_small_file_takes_little_memory(tmp_path, kind):
    path = with_huge_array(tmp_path, kind)
    open_columns(path).select(["u"])  # Imports take memory too.
    with little_memory():
        columns = open_columns(path)
        assert_array_equal(columns.select(["u"])[:, 0], U)
        with pytest.raises(td.InputError, match="would unpack to over|damaged"):
            columns.select(["W"]) if "W" in columns.names else columns.words("W")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_mat_file_with_any_byte_changed_gives_numbers_or_a_message(tmp_path, compressed):
    saved = io.BytesIO()
    held = {"run": {"u": U[:4], "note": "ab"}, "W": sparse.eye_array(3, format="csc")}
    savemat(saved, held, do_compression=compressed)
    random, refused = np.random.default_rng(0), 0
    for at in range(128, saved.tell()):
        changed = bytearray(saved.getvalue())
        changed[at] = random.integers(256)
        (tmp_path / "a.mat").write_bytes(changed)
        try:
            columns = open_columns(tmp_path / "a.mat")
            assert all(np.isfinite(columns.select([name])).all() for name in columns.names)
        except td.InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_structs_fields_go_by_their_full_or_their_own_name(tmp_path, version):
    fields = {"run/u": U, "run/y": 2 * U, "old/y": 3 * U}
    if version == "5":
        savemat(tmp_path / "a.mat", {"run": {"u": U, "y": 2 * U}, "old": {"y": 3 * U}})
    else:
        with mat73(tmp_path / "a.mat") as file:
            file.update({name: values[np.newaxis] for name, values in fields.items()})
    columns = open_columns(tmp_path / "a.mat")
    assert_array_equal(columns.select(["u", "old.y"]), np.column_stack([U, 3 * U]))
    with pytest.raises(td.InputError, match="Name one in full"):
        columns.select(["y"])


def test_a_version_4_file_is_read(tmp_path):
    savemat(tmp_path / "a.mat", {"u": U}, format="4")
    assert_array_equal(Variables(tmp_path / "a.mat")["u"], U)
