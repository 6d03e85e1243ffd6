import csv

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import tdrsim as td
from tests.bench.small import states_of


def test_every_format_holds_the_same_bits(recording, tdrsim, tmp_path):
    for name in ("a.csv", "a.NPZ", "a.mat"):
        tdrsim("export", recording, "-o", name)
    table = pd.DataFrame(np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True))
    with td.Recording(recording) as source, np.load(tmp_path / "a.NPZ") as arrays:
        for name, expected in [
            ("state", source.states[:]),
            ("input", source.task.inputs),
            ("target", source.task.targets),
        ]:
            assert np.array_equal(table.filter(like=f"{name}_"), expected)
            assert np.array_equal(arrays[f"{name}s"], expected)
            assert np.array_equal(loadmat(tmp_path / "a.mat")[f"{name}s"], expected)
        assert np.array_equal(table["split"], arrays["split"])
        assert str(arrays["experiment"]) == source.experiment
    assert ".csv, .npz or .mat" in tdrsim("export", recording, "-o", "a.xlsx", fails=True).stderr


def test_an_exported_table_imports_again(recording, tmp_path):
    table = td.export(recording, tmp_path / "a.csv")
    again = td.import_states(table, tmp_path / "b.h5", inputs=["input_*"], states=["state_*"])
    assert states_of(again) == pytest.approx(states_of(recording), rel=1e-12)


def test_text_that_a_spreadsheet_would_run_stays_text(experiment_file, tmp_path):
    names = ["=cmd.npy", "@sum,é.npy"]
    for name in names:
        np.save(tmp_path / name, np.linspace(-1, 1, 20))
    experiment = td.load_experiment(experiment_file, {"mask.kind": "file", "mask.file": names[0]})
    sweep = td.sweep(experiment, {"mask.file": names, "node.phase": [-1.5]}, tmp_path / "sweep.h5")
    with td.export(sweep.path, tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["mask.file"] for row in rows] == [f"'{name}" for name in names]
    assert rows[0]["node.phase"] == "-1.5"
    with np.load(td.export(sweep.path, tmp_path / "a.npz")) as arrays:
        assert arrays["mask_file"].tolist() == names
    assert (
        loadmat(td.export(sweep.path, tmp_path / "a.mat"))["nmse"][0, 0] == sweep.points[0]["nmse"]
    )
