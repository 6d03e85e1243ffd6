"""Keys are paths, in which a list's places count from 1."""

import pytest

import tdrsim as td


@pytest.mark.parametrize("written", [{"window": [0.5, 0.9]}, {"window": (0.5, 0.9)}, {}])
def test_a_path_changes_one_place_of_a_list_and_leaves_the_original(written):
    experiment = td.load_experiment({"mask": {"nodes": 5, **written}})
    changed = experiment.with_settings({"mask.window.1": 0.2})
    assert changed.value("mask.window") == [0.2, 0.9]
    assert (changed.value("mask.window.1"), experiment.value("mask.window.1")) == (0.2, 0.5)


def test_a_path_goes_through_nested_lists():
    experiment = td.load_experiment({"mask": {"kind": "given", "weights": [[1, 2], [3, 4]]}})
    changed = experiment.with_settings({"mask.weights.2.1": 7})
    assert changed.value("mask.weights") == [[1, 2], [7, 4]]


@pytest.mark.parametrize("place", ["0", "3", "last"])
def test_a_place_outside_the_list_is_refused(place):
    experiment = td.load_experiment({"mask": {"nodes": 5, "window": [0.5, 0.9]}})
    with pytest.raises(td.InputError, match="give 1 to 2"):
        experiment.with_settings({f"mask.window.{place}": 0.2})


def test_a_path_is_swept_like_the_whole_list(experiment_file, tmp_path):
    def errors(key, values):
        return td.sweep(experiment_file, {key: values}, tmp_path / f"{key}.h5", workers=1).values()

    whole = errors("mask.window", [[0.1, 0.9], [0.3, 0.9]])
    assert errors("mask.window.1", "0.1:0.3:2").tolist() == whole.tolist()
