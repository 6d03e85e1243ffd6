import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdrsim as td
from tdrsim.experiment.templates import templates
from tdrsim.readout.response import ConstantStatesError

TASK = td.tasks.divide(td.tasks.narma(600, seed=1))


def test_states_that_do_not_vary_are_refused(experiment_file, tmp_path):
    dead = td.load_experiment(experiment_file, {"node.feedback_gain": 0})
    with pytest.raises(ConstantStatesError, match="dead.h5: The states do not vary"):
        td.score(td.simulate(dead, tmp_path / "dead.h5"))


def test_states_that_stop_varying_before_the_test_rows_are_refused():
    states = TASK.inputs * (TASK.split != 2)[:, np.newaxis]
    with pytest.raises(ConstantStatesError, match="test rows"):
        td.score_states(states, TASK)


def test_a_device_that_gives_only_its_detectors_noise_is_named(experiment_file, tmp_path):
    changes = {"drive.scale": 0.75, "device.feedback_gain": 0, "sampling.range": [-0.01, 0.01]}
    dead = td.load_experiment(experiment_file, changes)
    recording = td.simulate(dead, tmp_path / "noise.h5", device=templates()["device"])
    with pytest.warns(td.TdrsimWarning, match="no response to the input"):
        assert len(td.score(recording).warnings) == 1


@given(st.integers(0, 1000), st.booleans())
def test_noise_and_drift_are_no_response(seed, drifting):
    noise = np.random.default_rng(seed).normal(size=(600, 8))
    with pytest.warns(td.TdrsimWarning, match="no response"):
        td.score_states(noise.cumsum(axis=0) if drifting else noise, TASK)


@given(st.integers(0, 100), st.sampled_from([1, 2]))
def test_a_response_that_is_no_use_for_the_task_is_not_called_noise(lag, power):
    random = np.random.default_rng(lag)
    task = td.tasks.divide(td.tasks.from_arrays(*random.uniform(-1, 1, (2, 600))))
    states = np.c_[np.roll(task.inputs, lag) ** power, random.normal(size=(600, 7))]
    assert td.score_states(states, task).warnings == ()
