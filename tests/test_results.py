"""Like functions return like things."""

import json
from html import escape
from pathlib import Path

import numpy as np
import pytest

import tdrsim as td


def checked():
    with td.MockBench(td.load_device()) as mock:
        return td.check(mock.bench_settings())


def small_sweep(experiment):
    return td.sweep(experiment, {"node.phase": [-1.5, -1.0]}, "map.h5", workers=1)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_method_that_writes_returns_its_path(recording):
    with td.MockBench(td.load_device()) as mock:
        written = [
            mock.write_bench("bench.toml"),
            td.score(recording).readout.save("readout.h5"),
            td.waveform(td.init(output="narma.toml")).save("drive.npy"),
        ]
    assert written == [Path("bench.toml"), Path("readout.h5"), Path("drive.npy")]
    assert all(path.is_file() for path in written)


@pytest.mark.parametrize(
    ("call", "key", "text"),
    [
        (lambda run: td.info(run), "rows", "NARMA-10"),
        (lambda run: td.info(run, experiment=True), "experiment", "feedback_gain = 0.85"),
        (lambda run: td.score(run), "nmse", "linear filter"),
        (lambda _: checked(), "findings", "ok"),
        (lambda _: td.plan_acquisition(td.init(output="narma.toml"), "mock"), "shots", "shots"),
        (lambda _: td.write_waveform(td.init(output="narma.toml"), "a.npy"), "points", "a.npy"),
    ],
)
def test_a_result_prints_as_a_table_and_gives_plain_values(recording, call, key, text):
    result = call(recording)
    assert text in str(result)
    assert "{" not in str(result)
    assert f"<td>{escape(text)}" in result._repr_html_()
    assert json.loads(json.dumps(result.as_dict()))[key]


def test_an_open_recording_stands_for_its_file(recording):
    with td.Recording(recording) as opened:
        assert opened.as_dict() == td.info(recording)
        assert td.load_experiment(opened).mask.nodes == 20
        assert td.export(opened, "rows.npz").is_file()
        with pytest.raises(td.InputError, match="no raw captures"):
            td.replay(opened, opened, "again.h5")
        with pytest.raises(td.InputError, match="captures"):
            td.calibrate_from(opened, "twin.toml")


def test_a_sweep_stands_for_its_file(experiment_file):
    found = small_sweep(experiment_file)
    assert td.info(found) == td.info("map.h5")
    assert len(td.export(found, "map.csv").read_text().splitlines()) == 3


def test_a_tuning_stands_for_the_experiment_that_it_wrote(experiment_file):
    over = {"node.phase": (-1.2, -1.1)}
    found = td.tune(experiment_file, "best.toml", over=over, trials=2, seeds=1, workers=1)
    assert td.load_experiment(found).to_toml() == td.load_experiment("best.toml").to_toml()


def test_a_written_waveform_stands_for_its_file():
    written = td.write_waveform(td.init(), "drive.npy")
    assert np.array_equal(np.load(written), td.waveform("experiment.toml").volts())


def test_several_waveforms_do_not_stand_for_one_file():
    np.savez("words.npz", sequences=np.random.default_rng(0).random((8, 30)), labels=[0, 1] * 4)
    words = {"task": {"kind": "sequences", "file": "words.npz"}}
    words |= {"mask": {"nodes": 5, "node_time": 1e-7}, "drive": {"scale": 1, "sample_rate": 1e8}}
    written = td.write_waveform(words, "drive.npy", per_sequence=True)
    assert written.as_dict()["files"] == len(written) == 8
    with pytest.raises(td.InputError, match="8 files"):
        Path(written)
