import math
import tomllib

import numpy as np
import pytest
from scipy.optimize import brentq

import tdrsim as td
from tests.bench.small import states_of

BENCH = {
    "generator": {"resource": "unused", "max_volts": 2, "load": "50 ohm"},
    "scope": {"resource": "unused"},
    "bias": {"resource": "unused", "max_volts": 6},
}


@pytest.fixture
def device(tmp_path):
    path = td.init("device", tmp_path / "device.toml")
    path.write_text(path.read_text().replace("highpass_time =", "# highpass_time ="))
    return path


def test_the_advised_volts_make_the_device_act_as_the_node(experiment_file, device, tmp_path):
    design = td.load_experiment(experiment_file, {"node.delay": "14.58 us", "node.phase": -1.0})
    advice = td.advise(design, device)
    assert advice.settings["drive.scale"] == pytest.approx(2 * 2.6 * 0.45 / math.pi, rel=1e-3)
    assert advice.settings["drive.bias"] == pytest.approx(2 * 4.1 * 0.4 / math.pi, abs=1e-3)
    quiet = {"sampling.bits": "exact", "device.detector_noise": 0}
    exact = td.load_experiment(
        td.load_experiment(tomllib.loads(advice.experiment.to_toml()), device=device), quiet
    )
    twin = states_of(td.simulate(exact, tmp_path / "twin.h5"))
    ideal = states_of(td.simulate(design, tmp_path / "ideal.h5"))
    assert np.abs(twin / 0.4 - ideal)[300:].max() < 2e-3


def test_slots_are_whole_points_and_a_resonant_delay_is_warned_of(experiment_file, device):
    advice = td.advise(experiment_file, device, nodes=100, delay_ratio=1.83, sample_rate=250e6)
    assert advice.settings["mask.node_time"] == pytest.approx(80e-9)
    with pytest.warns(td.TdrsimWarning, match="resonates with the clock: it is 3/2"):
        td.advise(experiment_file, device, nodes=50, delay_ratio=1.5)
    assert not td.advise(experiment_file, device, nodes=50, delay_ratio=1.02).warnings


def test_a_phase_or_a_drive_beyond_the_bench_is_refused(experiment_file, device):
    with pytest.raises(td.InputError, match="allows 0 to 6 V"):
        td.advise(experiment_file, device, bench=BENCH)
    strong = td.load_experiment(experiment_file, {"node.phase": -1, "node.input_gain": 9})
    with pytest.raises(td.SafetyError, match="max_volts"):
        td.advise(strong, device, bench=BENCH)


def test_the_command_writes_an_experiment_that_runs(tdrsim, experiment_file, device):
    printed = tdrsim("advise", experiment_file, "--device", device, "-o", "new.toml").stdout
    assert "drive.scale" in printed
    tdrsim("simulate", "new.toml", "--device", device, "-o", "twin.h5")


def test_an_ac_coupled_device_rests_where_the_dc_coupled_node_does(tmp_path):
    design, device = (
        td.init(output=tmp_path / "narma.toml"),
        td.init("device", tmp_path / "ac.toml"),
    )
    advice = td.advise(design, device, bench=BENCH)
    rest = brentq(lambda x: 0.85 * math.sin(x - 1.5) ** 2 - x, 0, 1)
    assert advice.settings["drive.bias"] == pytest.approx(
        2 * 4.1 * (rest - 0.1) / math.pi, abs=1e-3
    )
    assert td.score(td.simulate(advice.experiment, tmp_path / "a.h5", device=device)).nmse < 0.16
    with pytest.raises(td.InputError, match="faster rate"):
        td.advise(design, device, sample_rate=250)
