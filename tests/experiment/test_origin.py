import pickle
import tomllib

import pytest

import tdrsim as td
from tdrsim.experiment.templates import templates
from tdrsim.experiment.writer import save_experiment

DRIVE = '[drive]\nscale = "0.75 V"\n'


@pytest.fixture
def device(tmp_path):
    path = tmp_path / "device.toml"
    path.write_text(templates()["device"].read_text() + 'clock_error = 20\nnoise = "1 mV"\n')
    return path


def extended(path, text):
    path.write_text(path.read_text() + text)
    return path


def test_the_same_keys_win_over_a_device_file_wherever_they_are_given(experiment_file, device):
    keys = {"sampling.bits": 4, "device.feedback_gain": 0.5, "device.highpass_time": "none"}
    ways = [
        td.load_experiment(experiment_file, keys, device=device),
        pickle.loads(pickle.dumps(td.load_experiment(experiment_file, keys))).with_device(device),
    ]
    text = '[sampling]\nbits = 4\n[device]\nfeedback_gain = 0.5\nhighpass_time = "none"\n'
    ways.append(td.load_experiment(extended(experiment_file, text), device=device))
    for way in ways:
        assert way.table("sampling") == {"bits": 4, "clock_error": 20, "noise": 1e-3}
        assert (way.device.feedback_gain, way.device.highpass_time) == (0.5, None)
        assert way.device.delay == 14.58e-6


def test_an_override_wins_over_both_files_and_can_remove_a_key(experiment_file, device):
    extended(experiment_file, "[sampling]\nbits = 4\n")
    keys = {"sampling.bits": 6, "sampling.noise": "none"}
    changed = td.load_experiment(experiment_file, keys).with_device(device)
    assert changed.table("sampling") == {"bits": 6, "clock_error": 20, "noise": 0}


def test_a_second_device_file_leaves_nothing_of_the_first(experiment_file, device):
    twice = td.load_experiment(experiment_file, device=device).with_device(templates()["device"])
    assert twice.value("sampling.clock_error") == 0


def test_a_recorded_device_gives_way_to_a_device_file_and_says_so(experiment_file, device):
    extended(experiment_file, DRIVE)
    path = td.simulate(experiment_file, device.with_name("run.h5"), device=templates()["device"])
    with pytest.warns(td.TdrsimWarning, match="its sampling.clock_error, sampling.noise"):
        assert td.load_experiment(path, device=device).value("sampling.clock_error") == 20


def test_a_saved_experiment_keeps_its_own_keys_and_not_the_device_files(experiment_file, device):
    loaded = td.load_experiment(extended(experiment_file, "[sampling]\nbits = 4\n"), device=device)
    saved = tomllib.loads(save_experiment(loaded, device.with_name("saved.toml")).read_text())
    assert (saved["sampling"], "device" in saved) == ({"bits": 4}, False)


def test_keys_for_a_device_are_not_dropped_in_silence_without_one(experiment_file, tmp_path):
    with pytest.warns(td.TdrsimWarning, match="does not read sampling.bits"):
        td.simulate(extended(experiment_file, "[sampling]\nbits = 4\n"), tmp_path / "a.h5")
    amended = td.load_experiment(extended(experiment_file, DRIVE), {"device.feedback_gain": 0.5})
    with pytest.raises(td.InputError, match="is missing.*give a device file"):
        td.simulate(amended, tmp_path / "b.h5")


@pytest.mark.parametrize(
    "changes",
    [
        {"task": {"kind": "santa-fe"}, "task.seed": 2},
        {"mask.kind": "given", "mask.weights": [1, -1] * 10, "mask.seed": 2},
    ],
)
def test_a_seed_that_draws_nothing_is_refused(experiment_file, tmp_path, changes):
    with pytest.raises(td.InputError, match="seed is not read"):
        td.simulate(td.load_experiment(experiment_file, changes), tmp_path / "run.h5")


def test_a_function_does_not_silently_undo_an_override(experiment_file):
    with pytest.raises(td.InputError, match="is the function abs"):
        td.load_experiment(experiment_file, {"node.nonlinearity": "sigmoid"}, function=abs)


@pytest.mark.parametrize("name", ["seed", "task", "mask", "reservoir", "function", "sead"])
def test_an_experiment_refuses_assignment(experiment_file, name):
    experiment = td.load_experiment(experiment_file)
    with pytest.raises(AttributeError, match="with_settings"):
        setattr(experiment, name, 2)
    with pytest.raises(AttributeError, match="never changes"):
        delattr(experiment, name)


def test_an_experiment_is_not_changed_through_its_parts(experiment_file):
    lags = [0, 1]
    experiment = td.load_experiment(experiment_file, {"mask.lags": lags})
    lags.append(2)
    assert experiment.with_settings({"seed": 3}).value("mask.lags") == [0, 1]
    with pytest.raises(ValueError, match="read-only"):
        experiment.task.inputs[0] = 0
