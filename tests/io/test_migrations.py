"""Released files, whose keys have other names now, mean what the new names mean."""

from pathlib import Path

import pytest

import tdrsim as td
from tdrsim.drivers.families import resolve
from tdrsim.drivers.profiles import read_entries

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
RENAMED = {
    "most_rate": "max_rate",
    "most_scale": "max_scale",
    "read_points_a_second": "read_points_per_second",
}


def rewritten(name, folder, changes):
    text = released = (RELEASED / name).read_text(encoding="utf-8")
    for old, new in changes.items():
        text = text.replace(old, new)
    assert text != released
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def profiles(path):
    return [resolve(entry)[1] for entry in read_entries(str(path))]


def with_device(path):
    return td.load_experiment(RELEASED / "experiment.toml", device=path)


def test_a_released_profile_gives_what_the_new_keys_give(tmp_path):
    old = profiles(RELEASED / "profile.toml")
    assert old == profiles(rewritten("profile.toml", tmp_path, RENAMED))
    assert (old[0].max_rate, old[0].max_scale, old[0].read_points_per_second) == ((1e9,), 5, 2e6)


def test_a_released_device_file_gives_what_the_new_keys_give(tmp_path):
    old = with_device(RELEASED / "twin.toml")
    assert old.to_toml() == with_device(rewritten("twin.toml", tmp_path, RENAMED)).to_toml()
    assert old.value("sampling.max_rate") == 5e9
    assert "most_rate" not in old.to_toml()


def test_an_old_key_can_be_set(tdrsim, tmp_path):
    files = RELEASED / "experiment.toml", "--device", RELEASED / "twin.toml"
    stored = []
    for key in ("most_rate", "max_rate"):
        tdrsim("simulate", *files, "-o", f"{key}.h5", "--set", f"sampling.{key}=50 MSa/s")
        stored.append(td.load_experiment(tmp_path / f"{key}.h5"))
    assert stored[0].to_toml() == stored[1].to_toml()
    assert stored[0].value("sampling.max_rate") == 50e6


@pytest.mark.parametrize(("name", "load"), [("profile.toml", profiles), ("twin.toml", with_device)])
def test_both_spellings_in_a_file_are_refused(tmp_path, name, load):
    path = rewritten(name, tmp_path, {"most_rate =": "max_rate = 1e9\nmost_rate ="})
    with pytest.raises(td.InputError, match="most_rate twice, in different spellings"):
        load(path)


def test_both_spellings_on_the_command_line_are_refused(tdrsim):
    files = RELEASED / "experiment.toml", "--device", RELEASED / "twin.toml"
    both = "--set", "sampling.most_rate=50e6", "--set", "sampling.max_rate=1e8"
    assert "twice" in tdrsim("simulate", *files, "-o", "run.h5", *both, fails=True).stderr
