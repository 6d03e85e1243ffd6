import faulthandler
import html
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest

import tdrsim as td

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "sweep.h5"
SHORT = {"washout": 20, "train": 200, "test": 100}
NVAR = {"kind": "nvar", "taps": 3}


def test_a_released_sweep_opens_whole_and_names_no_best(tmp_path):
    found = td.Sweep(RELEASED)
    with h5py.File(RELEASED) as file:
        assert found.values().ravel().tolist() == file["points"]["nmse"].tolist()
    assert found.axes == {"node.phase": [-2, -1.5, -1], "mask.kind": ["uniform", "binary"]}
    assert found.as_dict()["best"] is None
    assert found.ranked(3) == []
    assert [row[0] for row in found.tables()[0].rows[::2]] == ["-2", "-1.5", "-1"]
    labels = [
        line.get_label() for axes in td.report.sweep_figure(found).axes for line in axes.lines
    ]
    assert not any("best" in label for label in labels)
    page = td.write_report(RELEASED, tmp_path / "a.html").read_text(encoding="utf-8")
    assert "No best is named" in page
    assert "phase = " not in page
    assert len(td.export(RELEASED, tmp_path / "a.csv").read_text("utf-8").splitlines()) == 13


@pytest.mark.parametrize(
    ("kind", "over", "name"),
    [
        ("channel-equalisation", {"task.snr_db": [12, 32]}, "Channel equalisation"),
        ("channel-equalisation", {"task.snr_db": [12]}, "Channel equalisation at 12 dB"),
        ("narma", {"task.order": [5, 10]}, "Narma"),
        ("narma", {"task.train": [100, 200]}, "NARMA-10"),
        ("narma", {"task.kind": ["narma10", "sine-square"]}, "Several tasks"),
    ],
)
def test_a_title_holds_only_what_every_point_shares(kind, over, name, tmp_path):
    found = td.sweep({"task": {"kind": kind, **SHORT}, "reservoir": NVAR}, over, tmp_path / "a.h5")
    assert td.report.sweep_figure(found).get_suptitle() == f"{name} (simulation)"
    assert td.info(found.path)["task"] == name


def test_the_page_leaves_out_swept_keys_and_the_defaults_that_follow_them(tmp_path):
    experiment = {"task": {"kind": "narma", **SHORT}, "reservoir": NVAR}
    found = td.sweep(experiment, {"task.order": [10, 30]}, tmp_path / "a.h5", seeds=2)
    page = html.unescape(td.write_report(found, tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "taps = 3" in page
    for stated in ("NARMA-10", "order = ", "coefficients = ", "seed = "):
        assert stated not in page
    started_from = td.info(found.path, experiment=True)["experiment"]
    assert "task.order, task.coefficients, seed" in started_from.splitlines()[0]
    assert tomllib.loads(started_from)["task"]["order"] == 10


@pytest.mark.long
def test_damage_anywhere_is_a_clear_error_or_changes_nothing(tmp_path):
    def contents():
        found = td.Sweep(path)
        return td.info(path, experiment=True), found.as_dict(), found.axes, str(found)

    experiment = {"task": {"kind": "narma10", **SHORT}, "reservoir": NVAR}
    path = td.sweep(experiment, {"reservoir.taps": [2, 3]}, tmp_path / "a.h5", seeds=2).path
    whole, expected, random = path.read_bytes(), contents(), np.random.default_rng(0)
    copies = []
    for at in range(0, len(whole), 160):
        flipped = bytearray(whole)
        flipped[random.integers(at, min(at + 160, len(whole)))] ^= 1 << random.integers(8)
        holed = (whole[:at] + bytes(160) + whole[at + 160 :])[: len(whole)]
        copies += [flipped, holed, whole[:at], whole[:at].ljust(len(whole), b"\0")]
    messages = []
    # HDF5 can loop for ever on a damaged file, and nothing in Python interrupts that.
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    try:
        for copy in copies:
            path.write_bytes(copy)
            try:
                assert contents() == expected
            except td.InputError as error:
                messages.append(str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert len(messages) > len(copies) / 2
    assert all(str(path) in message for message in messages)
