import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdrsim as td
from tdrsim.studies.forecast import closed_loop
from tdrsim.tasks import divide, predict_ahead


def logistic_task():
    values = [0.3]
    while len(values) < 3000:
        values.append(4 * values[-1] * (1 - values[-1]))
    return divide(predict_ahead(values), scaling="standardised")


def test_the_error_on_the_logistic_map_doubles_each_step():
    result = closed_loop(td.NVAR(1), logistic_task(), horizon=45)
    assert result.nrmse[0] < 1e-14
    assert result.growth[0] == pytest.approx(np.log(2), rel=0.05)


def test_a_forecast_is_the_readout_fed_with_its_own_output():
    task, readout = logistic_task(), td.Ridge(0).fit([[0.0], [1.0]], [[0.5], [0.6]])
    result = closed_loop(td.NVAR(1, degree=1), task, horizon=2, starts=1, readout=readout)
    first = 0.5 + 0.1 * task.inputs[task.test[0]]
    second = 0.5 + 0.1 * (first - task.notes["input_offset"]) / task.notes["input_scale"]
    assert_allclose(result.example, [first, second])
    errors = np.abs([first, second] - task.targets[task.test[:2]]) / task.targets[task.train].std()
    assert_allclose(result.nrmse, errors[:, 0])


@pytest.mark.parametrize(
    "reservoir",
    [
        {"kind": "delay"},
        {"kind": "echo-state", "nodes": 80, "bias": 0.5, "placement": "full"},
        {"kind": "chain", "feedback_gain": 0.6, "input_gain": 0.2},
    ],
)
def test_any_reservoir_forecasts(experiment_file, reservoir):
    task = {"kind": "mackey-glass", "train": 1500, "test": 300}
    settings = td.load_experiment(experiment_file, {"task": task, "mask.nodes": 150}).to_toml()
    experiment_file.write_text(settings)
    result = td.forecast(
        td.load_experiment(experiment_file, {"reservoir": reservoir}), horizon=10, starts=5
    )
    assert result.nrmse.max() < 0.2
    assert result.times[-1] == 30


def test_a_forecast_that_diverges_says_so_and_gives_no_nan():
    readout = td.Ridge(0).fit([[0.0], [1.0]], [[0.0], [1.0]])
    result = closed_loop(td.NVAR(1, degree=1), logistic_task(), horizon=50, readout=readout)
    assert "200 of 200 forecasts diverged" in result.notes[0]
    assert 0 < len(result.nrmse) < 10
    assert np.isfinite(result.nrmse).all()


def test_what_cannot_be_forecast_is_refused(experiment_file):
    with pytest.raises(td.InputError, match="NARMA-10 is not a series that predicts itself"):
        td.forecast(experiment_file)
    with pytest.raises(td.InputError, match="past the 699 test rows"):
        closed_loop(td.NVAR(1), logistic_task(), horizon=700)


def test_states_that_do_not_vary_forecast_nothing(experiment_file):
    changes = {"task.kind": "mackey-glass", "node.feedback_gain": 0}
    with pytest.raises(td.InputError, match="do not vary"):
        td.forecast(td.load_experiment(experiment_file, changes))
