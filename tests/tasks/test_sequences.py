import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import tdrsim as td
from tdrsim.readout.cases import cases_of
from tdrsim.tasks import from_sequences, japanese_vowels, read_sequences

RANDOM = np.random.default_rng(0)
LABELS = ["no", "yes"] * 20
SPEAKERS = np.arange(40) // 4
SEQUENCES = [RANDOM.normal(n % 2, 0.5, (RANDOM.integers(4, 9), 3)) for n in range(40)]
LENGTHS = [len(sequence) for sequence in SEQUENCES]


def cells(values):
    array = np.empty(len(values), dtype=object)
    array[:] = list(values)
    return array


def test_japanese_vowels_is_the_published_set():
    task = japanese_vowels()
    found = task.sequences
    assert np.bincount(task.split[found.start]).tolist() == [0, 270, 370]
    assert (found.length.min(), found.length.max(), task.inputs.shape[1]) == (7, 29, 12)
    assert 1 - td.score_states(task.inputs, task).tally.error_rate == pytest.approx(
        0.854, abs=0.025
    )


def test_sequences_are_shuffled_and_kept_apart_by_rests():
    task = from_sequences(SEQUENCES, LABELS, rest=5, washout=7, scaling="none")
    found, order = task.sequences, task.notes["sequence_order"]
    assert len(task.inputs) == 7 + sum(LENGTHS) + 200
    assert sorted(order) == list(range(40)) != list(order)
    for start, label, index in zip(found.start, found.label, order, strict=True):
        stop = start + LENGTHS[index]
        assert_array_equal(task.inputs[start:stop], SEQUENCES[index])
        assert task.classes[label] == LABELS[index]
        assert not task.inputs[stop : stop + 5].any()
        assert not task.split[stop : stop + 5].any()
    assert np.bincount(found.label[task.split[found.start] == 2]).tolist() == [5, 5]


def test_a_group_is_never_on_both_sides():
    task = from_sequences(SEQUENCES, LABELS, groups=SPEAKERS)
    group = task.sequences.group
    for folds in (None, 5):
        for train, test in cases_of(task.inputs, task, folds).divisions:
            assert not set(group[train]) & set(group[test])
    tests = [test for _, test in cases_of(task.inputs, task, 20, "sequence").divisions]
    assert sorted(np.concatenate(tests)) == list(range(40))
    with pytest.raises(td.InputError, match="there are 10"):
        cases_of(task.inputs, task, 20)


@pytest.mark.parametrize("layout", ["cells", "transposed cells", "joined", "padded", "one-hot"])
def test_every_layout_of_a_file_reads_the_same(tmp_path, layout):
    path = tmp_path / ("set.mat" if "cells" in layout else "set.npz")
    padded = np.array([np.pad(one, [(0, 8 - len(one)), (0, 0)]) for one in SEQUENCES])
    if layout == "cells":
        savemat(path, {"Sequences": cells(SEQUENCES), "Labels": cells(LABELS)})
    elif layout == "transposed cells":
        savemat(path, {"X": cells([one.T for one in SEQUENCES]), "Y": LABELS})
    elif layout == "joined":
        np.savez(path, sequences=np.vstack(SEQUENCES), lengths=LENGTHS, labels=LABELS)
    else:
        labels = np.eye(2)[np.arange(40) % 2] if layout == "one-hot" else LABELS
        np.savez(path, data=padded, lengths=LENGTHS, labels=labels)
    found = read_sequences(path)
    assert_array_equal(found.rows, np.vstack(SEQUENCES))
    assert_array_equal(found.lengths, LENGTHS)
    assert found.labels.tolist() == ([0, 1] * 20 if layout == "one-hot" else LABELS)


def test_a_folder_is_classified_and_runs_again_from_its_recording(tmp_path):
    for index, (sequence, label) in enumerate(zip(SEQUENCES, LABELS, strict=True)):
        (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        np.savetxt(
            tmp_path / "set" / label / f"s{SPEAKERS[index]}_{index}.csv", sequence, delimiter=";"
        )
    (tmp_path / "set/README.txt").write_text("Not a sequence")
    (tmp_path / "set/no/._s0_0.csv").write_bytes(b"\0\5\26\7")
    task = {"kind": "sequences", "file": str(tmp_path / "set"), "group_pattern": r"^(s\d+)"}
    path = td.simulate(
        {"task": task, "reservoir": {"kind": "echo-state", "nodes": 10, "density": 1}},
        tmp_path / "a.h5",
    )
    result = td.score(path, folds=5)
    assert_array_equal(result.tally.confusion, [[20, 0], [0, 20]])
    assert result.tally.labels == ("no", "yes")
    assert [baseline.name[:6] for baseline in result.baselines] == ["linear", "no fee"]
    (tmp_path / "set").rename(tmp_path / "gone")
    assert_allclose(td.score(td.simulate(path, tmp_path / "b.h5"), folds=5).nmse, result.nmse)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[1:]}, "39 labels for 40 sequences"),
        ({"labels": ["a"] * 40}, "1 different label"),
        ({"sequences": [*SEQUENCES[1:], np.ones((5, 2))]}, "Sequence 40 has 2 column"),
        ({"groups": np.zeros(40)}, "1 group"),
        ({"test": np.arange(40)}, "with 1"),
    ],
)
def test_bad_sequences_are_named(changes, message):
    with pytest.raises(td.InputError, match=message):
        from_sequences(**{"sequences": SEQUENCES, "labels": LABELS, **changes})


def test_a_folders_columns_go_by_name_and_time_is_no_channel(tmp_path):
    for index, (sequence, label) in enumerate(zip(SEQUENCES, LABELS, strict=True)):
        frame = pd.DataFrame(sequence, columns=list("xyz")).assign(time=np.arange(len(sequence)))
        (tmp_path / "train" / label).mkdir(parents=True, exist_ok=True)
        columns = frame.columns[:: -1 if index % 3 == 1 else 1]
        frame[columns].to_csv(tmp_path / "train" / label / f"{index:02}.csv", index=False)
    assert_array_equal(
        read_sequences(tmp_path / "train").rows, np.vstack(SEQUENCES[::2] + SEQUENCES[1::2])
    )
    for name in ("test", "val"):
        shutil.copytree(tmp_path / "train", tmp_path / name)
    with pytest.raises(td.InputError, match="holds val beside train and test"):
        read_sequences(tmp_path)
    experiment = {
        "task": {"kind": "sequences", "file": str(tmp_path / "val")},
        "reservoir": {"kind": "nvar", "taps": 1},
    }
    with pytest.raises(td.InputError, match="also read"):
        td.simulate(experiment, tmp_path / "val/no/00.csv", force=True)
    path = td.simulate(experiment, tmp_path / "a.h5")
    assert td.predict(path, td.score(path).readout).argmax(axis=1).tolist() == [0] * 20 + [1] * 20
