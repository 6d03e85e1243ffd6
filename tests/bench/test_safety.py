import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tdrsim as td
from tdrsim.bench.file import load_bench
from tdrsim.drivers.connections import Connections
from tdrsim.mock.faults import Fault
from tdrsim.mock.supplies.supply import MockSupply
from tests.bench.small import (
    EXPERIMENT,
    SETTINGS,
    changed,
    error_of,
    mock_bench,
    settings_of,
    states_of,
)

PEAK = 0.75 * np.abs(EXPERIMENT.mask.apply(EXPERIMENT.task.inputs)).max()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generator": {"max_volts": 0.2}}, "above max_volts = 0.2 V.*Lower drive.scale to 0.4"),
        (
            {"generator": {"external_gain": 20, "max_device_volts": 5}},
            "above max_device_volts = 5 V",
        ),
        ({"bias": {"max_volts": 0.2}}, "drive.bias = 0.3 V is outside"),
    ],
)
def test_too_many_volts_are_refused_before_anything_is_connected(tmp_path, changes, message):
    with mock_bench() as mock:
        with pytest.raises(td.SafetyError, match=message):
            td.acquire(EXPERIMENT, settings_of(mock, **changes), tmp_path / "a.h5")
        assert not any(mock.exchanges.values())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("load", ["50 ohm", "high"])
def test_the_connector_sees_the_planned_peak_and_no_more_into_either_load(tmp_path, load):
    with mock_bench(load=load) as mock:
        bench = settings_of(mock, generator={"max_volts": 1.001 * PEAK})
        left_on = mock.peak_volts
        assert error_of(states_of(td.acquire(EXPERIMENT, bench, tmp_path / "a.h5"))) < 0.05
        assert mock.peak_volts == pytest.approx(max(PEAK, left_on), rel=1e-3)


@pytest.mark.parametrize(("on_exit", "last"), [("hold", 1.25), ("off", 0)])
def test_the_bias_moves_in_steps(tmp_path, on_exit, last):
    with mock_bench() as mock:
        bench = settings_of(mock, bias={"on_exit": on_exit})
        td.acquire(EXPERIMENT.with_settings({"drive.bias": 1.25}), bench, tmp_path / "a.h5")
        assert np.abs(np.diff(mock.bias_volts)).max() <= 0.101
        assert mock.bias_volts[-1] == pytest.approx(last, abs=1e-3)


def test_an_output_that_cannot_be_confirmed_off_is_shouted_about(tmp_path):
    with mock_bench() as mock:
        td.acquire(EXPERIMENT, mock.bench_settings(), tmp_path / "a.h5")
        fault = Fault("dropped connection", "generator", mock.exchanges["generator"] - 9, 10**6)
    with (
        mock_bench(faults=[fault]) as mock,
        pytest.raises(td.SafetyError, match="THE DRIVE MAY STILL BE ON"),
    ):
        td.acquire(EXPERIMENT, mock.bench_settings(), tmp_path / "b.h5")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@pytest.mark.long
def test_a_signal_ends_with_the_drive_off_and_the_run_resumes(tdrsim, tmp_path, name):
    (tmp_path / "it.toml").write_text(EXPERIMENT.to_toml())
    arguments = ["acquire", "it.toml", "--bench", "lab.toml", "-o", "a.h5", "--shots", "6"]

    def default_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with mock_bench() as mock:
        mock.write_bench(tmp_path / "lab.toml")
        command = [sys.executable, "-m", "tdrsim", *arguments]
        with subprocess.Popen(
            command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=default_signals
        ) as process:
            while not (mock.output_on and list(tmp_path.glob("a.h5.partial/shot-1-0.piece.h5"))):
                assert process.poll() is None
                time.sleep(0.001)
            process.send_signal(getattr(signal, name))
            said = process.stderr.read()
        assert b"Traceback" not in said
        assert name == "SIGKILL" or b"--resume" in said
        assert process.returncode != 0
        assert name == "SIGKILL" or not mock.output_on
        finished, playings = len(list(tmp_path.glob("a.h5.partial/shot*.h5"))), mock.playings
        tdrsim(*arguments, "--resume")
        assert mock.playings - playings == 6 - finished
        assert not mock.output_on
    assert error_of(states_of(tmp_path / "a.h5")) < 0.05


GENERATOR, SCOPE = {"resource": "a", "max_volts": "1 V", "load": "50 Ω"}, {"resource": "b"}


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        ({"resource": "a", "load": 50}, "generator.max_volts is missing"),
        ({"resource": "a", "max_volts": 1}, "generator.load is missing"),
        ({**GENERATOR, "max_volts": "1,5 V"}, "comma"),
        ({**GENERATOR, "max_volts": "2 Vpp"}, "not a unit"),
        ({**GENERATOR, "max_volts": "500 MV"}, "write mV, with a small m"),
        ({**GENERATOR, "load": 600}, '"50 ohm", or "high"'),
        ({**GENERATOR, "external_gain": 10}, "needs max_device_volts"),
    ],
)
def test_a_bench_file_without_clear_limits_is_refused(generator, message):
    with pytest.raises(td.InputError, match=message):
        load_bench({"generator": generator, "scope": SCOPE})


@pytest.mark.parametrize("slip", [{"current_limit": 5}, {"step": 100}, {"min_volts": "-500 MV"}])
def test_a_slip_of_the_unit_cannot_lift_a_bias_limit(slip):
    bias = {"resource": "c", "max_volts": 1, **slip}
    with pytest.raises(td.InputError, match="the most allowed"):
        load_bench({"generator": GENERATOR, "scope": SCOPE, "bias": bias})


def test_a_drive_left_on_goes_off_though_the_supply_is_missing(tmp_path):
    with mock_bench() as mock:
        settings = settings_of(mock, bias={"resource": "/dev/tty-not-there"})
        with Connections() as connections:
            generator = connections.generator(load_bench(settings).generator)
            generator.load(np.pad(np.full(62, 0.1), 1), 1e6)
            generator.output_on()
        assert mock.output_on
        with pytest.raises(td.TdrsimError, match="not-there"):
            td.check(settings)
        assert not mock.output_on


def test_a_bias_that_is_not_given_is_not_taken_for_zero(tmp_path):
    experiment = td.load_experiment({**SETTINGS, "drive": {"scale": 0.75}})
    with mock_bench() as mock, pytest.raises(td.InputError, match="drive.bias is missing"):
        td.acquire(experiment, mock.bench_settings(), tmp_path / "a.h5")


def test_the_shipped_bench_file_loads(tmp_path):
    bench = load_bench(td.init("bench", tmp_path / "bench.toml"))
    assert (bench.generator.max_volts, bench.generator.load) == (0.5, "50 ohm")


@pytest.mark.parametrize("volts", [pytest.param(0.5, marks=pytest.mark.long), -0.01])
def test_a_shot_during_which_the_bias_moved_is_not_kept(volts, tmp_path):
    with mock_bench() as mock:
        td.acquire(EXPERIMENT, mock.bench_settings(), tmp_path / "clean.h5", shots=2)
    moved = Fault("moved bias", "generator", mock.exchanges["generator"] * 3 // 4, volts=volts)
    with mock_bench(faults=[moved]) as mock:
        with pytest.raises(td.SafetyError, match=f"0.3 V and is now set to {0.3 + volts:g} V"):
            td.acquire(EXPERIMENT, mock.bench_settings(), tmp_path / "a.h5", shots=2)
        assert not mock.output_on
        td.acquire(EXPERIMENT, mock.bench_settings(), tmp_path / "a.h5", shots=2, resume=True)
    assert error_of(states_of(tmp_path / "a.h5")) < 0.05


def test_a_supplys_own_rounding_is_not_taken_for_a_hand(tmp_path, monkeypatch):
    refresh = MockSupply.refresh

    def in_steps_of_ten_millivolts(supply):
        supply.rails[1].volts = round(supply.rails[1].volts, 2)
        refresh(supply)

    monkeypatch.setattr(MockSupply, "refresh", in_steps_of_ten_millivolts)
    with mock_bench(supply="dp800") as mock:
        td.acquire(changed({"drive.bias": 0.304}), mock.bench_settings(), tmp_path / "a.h5")
    with td.Recording(tmp_path / "a.h5") as recording:
        assert recording.provenance["instruments"]["bias"]["measured_volts"] == pytest.approx(0.3)
