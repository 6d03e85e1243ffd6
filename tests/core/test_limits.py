"""The sizes of docs/limits.md are refused before any work, and leave nothing behind."""

import pytest

import tdrsim as td
from tests.bench.small import SETTINGS


def bigger(path, key, value):
    return td.load_experiment(path, {key: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path, out: td.simulate(bigger(path, "task.train", 10**13), out), "disk"),
        (lambda path, out: td.simulate(bigger(path, "mask.nodes", 10**12), out), "disk"),
        (lambda path, out: td.simulate(bigger(path, "node.delay", 1e6), out), "memory"),
        (lambda path, out: bigger(path, "mask.lags", 100_001), "100000"),
        (lambda path, out: td.acquire(SETTINGS, "mock", out, repeats=100_001), "100000"),
        (lambda path, out: td.sweep(path, {}, out, seeds=1_000_001), "1000000"),
        (lambda path, out: td.sweep(path, {}, out, seeds=2, workers=1025), "1024"),
        (lambda path, out: td.sweep(SETTINGS, {}, out, seeds=10_001, bench="mock"), "10000"),
        (lambda path, out: td.sweep(bigger(path, "mask.nodes", 10**9), {}, out, seeds=2), "memory"),
        (lambda path, out: td.tune(path, out, trials=10_001), "10000"),
        (lambda path, out: td.tune(bigger(path, "mask.nodes", 10**9), out), "memory"),
        (lambda path, out: td.compare(out, seeds=1001), "1000"),
        (lambda path, out: td.write_report([f"{at}.h5" for at in range(51)], out), "50"),
    ],
)
def test_too_much_is_refused(call, message, experiment_file, tmp_path):
    with pytest.raises(td.InputError, match=message):
        call(experiment_file, tmp_path / "output")
    assert list(tmp_path.iterdir()) == [experiment_file]
