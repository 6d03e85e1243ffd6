import tomllib

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tdrsim as td
from tdrsim.io.recording.contents import Contents
from tdrsim.io.recording.writer import write_recording


def small_contents():
    return Contents("import", td.tasks.from_arrays(np.arange(4)), features=2)


def test_the_layout_is_the_documented_one(recording):
    with h5py.File(recording) as file:
        expected = {
            "format": "tdrsim-recording",
            "version": 1,
            "source": "simulation",
            "complete": 1,
        }
        assert dict(file.attrs) == expected
        shapes = {"inputs": (850, 1), "targets": (850, 1), "states": (850, 20), "mask": (20, 1)}
        for name, shape in shapes.items():
            assert (file[name].shape, file[name].dtype) == (shape, np.float64)
        assert_array_equal(file["split"], [0] * 50 + [1] * 600 + [2] * 200)
        assert_array_equal(file["mask_columns"], [[0, 0]])
        assert_array_equal(file["mask_bias"], np.zeros(20))
        assert file["mask"].attrs["node_time"] == 160e-9
        assert_array_equal(file["mask"].attrs["window"], [0.5, 0.9])
        assert file["states"].attrs["unit"] == "1"
        assert file["provenance"].attrs["seed"] == 1
        assert tomllib.loads(file["experiment"].asstr()[()])["node"]["tolerance"] == 1e-6


def test_only_types_that_matlab_reads_are_stored(recording):
    def plain(kind):
        text = h5py.check_string_dtype(kind)
        return text.encoding == "utf-8" if text else kind.kind in "iuf" and not kind.metadata

    with h5py.File(recording) as file:
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        for item in items:
            assert all(plain(item.attrs.get_id(name).dtype) for name in item.attrs)
            if isinstance(item, h5py.Dataset):
                assert plain(item.dtype)
                assert item.ndim == 0 or "axes" in item.attrs


def test_what_a_source_lacks_is_absent(tmp_path):
    with write_recording(tmp_path / "a.h5", small_contents()) as writer:
        writer.append(np.ones((4, 2)))
    with h5py.File(tmp_path / "a.h5") as file:
        assert set(file) == {"inputs", "states", "split", "provenance"}
    with pytest.raises(td.InputError, match="no targets"):
        td.score(tmp_path / "a.h5")


@pytest.mark.parametrize("error", [KeyboardInterrupt, None])
def test_an_unfinished_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "a.h5"
    path.write_text("old")

    def write():
        with write_recording(path, small_contents(), force=True) as writer:
            writer.append(np.ones((3, 2)))
            if error:
                raise error

    with pytest.raises(error or RuntimeError):
        write()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    def write():
        with write_recording(tmp_path / "a.h5", small_contents()) as writer:
            writer.append(np.ones((4, 2)))
            (tmp_path / "a.h5").write_text("theirs")

    with pytest.raises(td.InputError, match="exists"):
        write()
    assert (tmp_path / "a.h5").read_text() == "theirs"


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"version": 2}, "tdrsim-recording version 2, and this tdrsim reads up to version 1"),
        ({"complete": 0}, "incomplete"),
        ({"format": "tdrsim-readout"}, "its format is 'tdrsim-readout'"),
    ],
)
def test_other_versions_and_formats_are_refused_by_name(recording, attributes, message):
    with h5py.File(recording, "r+") as file:
        file.attrs.update(attributes)
    with pytest.raises(td.InputError, match=message):
        td.info(recording)


def test_unknown_items_are_ignored(recording):
    before = td.score(recording).nmse
    with h5py.File(recording, "r+") as file:
        file["later/addition"] = [1, 2]
        file.attrs["later"] = "addition"
    assert td.score(recording).nmse == before


def test_damage_is_named(recording):
    with h5py.File(recording, "r+") as file:
        del file["split"]
    with pytest.raises(td.InputError, match="no 1-D /split"):
        td.score(recording)
    recording.write_bytes(recording.read_bytes()[:5000])
    with pytest.raises(td.InputError, match="damaged"):
        td.score(recording)
