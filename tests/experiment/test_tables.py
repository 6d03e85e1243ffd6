import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td

RANDOM = np.random.default_rng(0)


def experiment(**tables):
    return td.load_experiment({"task": {"kind": "narma10"}, **tables})


@pytest.mark.parametrize(
    "weights", [RANDOM.uniform(-1, 1, (50, 2)), RANDOM.choice([-1, 1], (50, 3))]
)
def test_pandas_header_is_never_a_masks_first_node(tmp_path, weights):
    pd.DataFrame(weights).to_csv(tmp_path / "m.csv", index=False)
    mask = {"kind": "file", "file": str(tmp_path / "m.csv"), "lags": [0, 1, 9][: weights.shape[1]]}
    with pytest.raises(td.InputError, match="State header = 1"):
        _ = experiment(mask=mask).mask
    for stated in ({"header": True}, {"header": 1}, {"nodes": 50}):
        assert_allclose(experiment(mask=mask | stated).mask.weights, weights)


def test_a_task_states_its_layout(tmp_path):
    rows = "".join(f"{step};{step % 7},5\n" for step in range(100))
    (tmp_path / "t.csv").write_text("2024;5\n1;2\n" + rows)
    stated = {"separator": ";", "decimal": ",", "header": 2, "time_column": "#1"}
    task = experiment(task={"kind": "table", "file": str(tmp_path / "t.csv"), **stated}).task
    assert_array_equal(task.inputs[:, 0], np.arange(99) % 7 + 0.5)


def test_words_are_classes_and_numbered_labels_need_their_kind(tmp_path):
    label = RANDOM.integers(3, size=100)
    columns = {"u": RANDOM.random(100), "word": np.array(["a", "b", "c"])[label], "n": label}
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    table = {"kind": "table", "file": str(tmp_path / "t.csv"), "inputs": "u"}
    with pytest.raises(td.InputError, match="State target_kind"):
        _ = experiment(task=table | {"targets": "n"}).task
    for keys, classes in [
        ({"targets": "word"}, "abc"),
        ({"targets": "n", "target_kind": "classes"}, "012"),
    ]:
        task = experiment(task=table | keys).task
        assert (task.target_kind, task.classes) == ("classes", tuple(classes))
        assert_array_equal(task.targets, np.eye(3)[label])


@pytest.mark.parametrize("key", ["input_offset", "input_scale"])
def test_half_of_a_fixed_scaling_does_not_replace_a_fitted_one(key):
    with pytest.raises(td.InputError, match="Give both"):
        _ = experiment(task={"kind": "santa-fe", key: 2}).task


@pytest.mark.parametrize("columns", [[2], [3, 1]])
def test_the_names_of_some_of_pandas_columns_are_no_node_either(tmp_path, columns):
    weights = RANDOM.uniform(-1, 1, (50, 4))
    pd.DataFrame(weights)[columns].to_csv(tmp_path / "m.csv", index=False)
    mask = {"kind": "file", "file": str(tmp_path / "m.csv"), "lags": [0, 1][: len(columns)]}
    with pytest.raises(td.InputError, match="State header = 1"):
        _ = experiment(mask=mask).mask
    assert_allclose(experiment(mask=mask | {"header": 1}).mask.weights, weights[:, columns])


@pytest.mark.parametrize(("header", "first"), [("none", 0), (1, 1)])
def test_a_curve_states_its_header_and_an_override_may_say_none(tmp_path, header, first):
    phases = np.linspace(0, 1.5, 31)
    points = np.column_stack([phases, np.cos(phases) ** 2])
    np.savetxt(tmp_path / "c.txt", points, fmt="%.9g")
    chain = {"kind": "chain", "feedback_gain": 0.5, "input_gain": 0.1, "nonlinearity": "measured"}
    unstated = experiment(reservoir=chain | {"curve": str(tmp_path / "c.txt")}, mask={"nodes": 5})
    with pytest.raises(td.InputError, match="State header = 1"):
        _ = unstated.reservoir
    stated = unstated.with_settings({"reservoir.header": header})
    _ = stated.reservoir
    assert_allclose(stated.arrays.used["curve"]["values"], points[first:])


def test_a_networks_weights_state_their_header(tmp_path):
    weights, inputs = RANDOM.choice([-1, 1], (6, 6)), RANDOM.uniform(-1, 1, (6, 1))
    files = {"file": str(tmp_path / "w.csv"), "input_file": str(tmp_path / "in.csv")}
    pd.DataFrame(weights).to_csv(files["file"], index=False)
    pd.DataFrame(inputs).to_csv(files["input_file"], index=False)
    stated = experiment(reservoir={"kind": "matrices", "header": True, **files})
    _ = stated.reservoir
    assert_array_equal(stated.arrays.used["weights"]["values"], weights)
    assert_allclose(stated.arrays.used["input_weights"]["values"], inputs)


@pytest.mark.parametrize(
    ("separator", "row"), [(" ", "  "), (" ", " 0.3 0.5"), (",", "#NV,0.3")], ids=repr
)
def test_a_row_that_lacks_cells_is_neither_left_out_nor_shifted(tmp_path, separator, row):
    last = "0.5" if separator == " " else "note"
    rows = [separator.join([f"{u:.4f}", f"{y:.4f}", last]) for u, y in RANDOM.random((100, 2))]
    lines = [separator.join("uyz"), *rows[:50], row, *rows[50:], ""]
    (tmp_path / "t.txt").write_text("\n".join(lines))
    with pytest.raises(td.InputError, match="line 52"):
        _ = experiment(task={"kind": "table", "file": str(tmp_path / "t.txt"), "series": "u"}).task
