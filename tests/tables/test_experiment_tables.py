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
