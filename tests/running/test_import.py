import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td

ROWS = np.random.default_rng(0).normal(size=(100, 6))
ROWS[:, 0] = np.abs(ROWS[:, 0]).cumsum()


@pytest.fixture
def imported(tmp_path):
    np.savetxt(tmp_path / "t.txt", ROWS, header="Time[s] u 1_V[V] 1_I[A] 2_V[V] y", comments="")

    def run(table="t.txt", **options):
        with td.Recording(
            td.import_states(tmp_path / table, tmp_path / "a.h5", force=True, **options)
        ) as made:
            return made.states[:], made.task

    return run


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, [2, 3, 4]),
        ({"states": "*_v[V]"}, [2, 4]),
        ({"states": "*", "exclude": ["1_*", "Time"]}, [4]),
        ({"states": ["4-5", 3]}, [3, 4, 2]),
    ],
)
def test_columns_are_chosen_by_name_number_or_pattern(imported, options, columns):
    states, task = imported(inputs="u", targets="y", **options)
    assert_array_equal(states, ROWS[:, columns])
    assert_array_equal(np.hstack([task.inputs, task.targets]), ROWS[:, [1, 5]])


def test_a_horizon_takes_later_rows_as_targets(imported, tmp_path):
    states, task = imported(inputs="u", horizon=3)
    assert_array_equal(task.targets[:, 0], ROWS[3:, 1])
    assert len(states) == 97
    np.savez(tmp_path / "t.npz", x=ROWS[:, 2:].T, u=ROWS[:, 1], series=np.arange(120.0))
    states, task = imported("t.npz", inputs="u", targets="series", horizon=10)
    assert_array_equal(states, ROWS[:, 2:])
    assert_array_equal(task.targets[:, 0], range(10, 110))


def test_an_experiment_can_supply_the_task(recording, experiment_file, tmp_path):
    with td.Recording(recording) as simulated:
        np.save(tmp_path / "states.npy", simulated.states[:])
    path = td.import_states(tmp_path / "states.npy", tmp_path / "a.h5", experiment=experiment_file)
    assert td.score(path).nmse == td.score(recording).nmse


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the input"),
        ({"inputs": "u", "states": "z*"}, "No name.*matches"),
        ({"inputs": "v"}, "no column 'v'"),
    ],
)
def test_a_mistake_is_named(imported, options, message):
    with pytest.raises(td.InputError, match=message):
        imported(**options)


def test_the_real_nanowire_network(shared, tdrsim):
    columns = ["--inputs", "8_V[V]", "--states", "*_V[V]", "--exclude", "17_V[V]"]
    split = ["--washout", 100, "--train", 2000, "--test", 900]
    tdrsim("import", shared / "measured/nanowire.txt", "-o", "a.h5", *columns, *split)
    result = json.loads(tdrsim("capacity", "a.h5", "--max-lag", 20, "--json").stdout)
    assert result["features"] == 14
    assert_allclose(result["memory_curve"][1:5], [0.998, 0.747, 0.258, 0.148], atol=0.005)
    assert result["memory_without_threshold"] == pytest.approx(2.29, abs=0.02)


def test_the_real_capacitor_and_diode_circuit(shared, tmp_path):
    options = {"inputs": "u", "targets": "series", "horizon": 10, "washout": 50, "train": 650}
    with pytest.warns(td.TdrsimWarning, match="clipped"):
        td.import_states(shared / "measured/capacitor_diode.npz", tmp_path / "a.h5", **options)
    with pytest.warns(td.TdrsimWarning, match="clipped"):
        result = td.score(tmp_path / "a.h5")
    assert result.nmse <= 0.075
    assert result.baselines[0].nmse == pytest.approx(0.128, abs=0.002)


def test_row_numbers_inputs_and_targets_never_become_states(recording, experiment_file, tmp_path):
    with td.Recording(recording) as simulated:
        columns = [simulated.task.inputs, simulated.states[:], 2 * simulated.task.targets]
    pd.DataFrame(np.hstack(columns)).to_csv(tmp_path / "all.csv")
    path = td.import_states(tmp_path / "all.csv", tmp_path / "a.h5", experiment=experiment_file)
    assert td.score(path).nmse == pytest.approx(td.score(recording).nmse)
    with pytest.raises(td.InputError, match="'#3'"):
        td.import_states(tmp_path / "all.csv", tmp_path / "b.h5", inputs="1")
