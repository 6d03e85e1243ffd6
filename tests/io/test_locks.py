"""One run at a time has an output or an instrument."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import tdrsim as td
from tdrsim.bench.file import load_bench
from tdrsim.bench.reservation import reserved, reserved_by_serial
from tdrsim.core.errors import InUseError
from tdrsim.io.locks import locked_instrument, locked_output
from tdrsim.studies.folders import own_folder
from tests.bench.small import EXPERIMENT, mock_bench, settings_of

HOLDER = """
import sys
from tdrsim.io.locks import locked_output
with locked_output(sys.argv[1]):
    print("held", flush=True)
    sys.stdin.read()
"""


def in_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_an_output_names_its_holder_and_is_free_once_that_is_killed(experiment_file, tmp_path):
    output, pipes = tmp_path / "a.h5", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, output], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InUseError, match=rf"a\.h5 is being written by process {holder.pid} "):
            td.simulate(experiment_file, output)
        holder.kill()
    td.simulate(experiment_file, output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.h5", "experiment.toml"]


def test_a_nested_lock_leaves_the_outer_one_held(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with locked_output(tmp_path / "a.h5"):
        with locked_output(tmp_path / "a.h5"):
            pass
        with pytest.raises(InUseError):
            in_another_thread(locked_output(tmp_path / "link" / "a.h5").__enter__)


def test_a_second_run_never_reaches_the_instruments(tmp_path):
    with mock_bench() as mock, reserved(load_bench(mock.bench_settings())):
        with pytest.raises(InUseError, match=" is in use by process"):
            in_another_thread(td.acquire, EXPERIMENT, mock.bench_settings(), tmp_path / "a.h5")
        assert not any(mock.exchanges.values())


def test_one_shared_instrument_is_enough_however_it_is_spelt():
    with mock_bench(supply="dp800") as one, mock_bench(supply="dp800") as other:
        shared = one.bench_settings()["bias"]["resource"].lower().replace("127.0.0.1", "localhost")
        with reserved(load_bench(one.bench_settings())):
            assert all(found.passed for found in in_another_thread(td.check, settings_of(other)))
            with pytest.raises(InUseError):
                in_another_thread(td.check, settings_of(other, bias={"resource": shared}))


def test_a_serial_number_tells_one_instrument_on_two_links(tmp_path):
    def enter(identity):
        with reserved_by_serial(identity):
            return True

    named, unnamed = f"Maker,Model,{tmp_path},1.0", "REDPITAYA,INSTR2020,0,01-02"
    with reserved_by_serial(named), reserved_by_serial(unnamed):
        assert in_another_thread(enter, unnamed)
        with pytest.raises(InUseError, match="Maker,Model"):
            in_another_thread(enter, named)


def test_an_instrument_is_held_against_a_run_with_another_temporary_folder(tmp_path, monkeypatch):
    def enter():
        with locked_instrument(str(tmp_path), "The scope"):
            pass

    with locked_instrument(str(tmp_path), "The scope"):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        with pytest.raises(InUseError, match="The scope is in use"):
            in_another_thread(enter)


def test_a_folder_names_its_holder_and_is_empty_once_that_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path / "*"], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InUseError, match=f"by process {holder.pid} "):
            own_folder(tmp_path, force=False).__enter__()
        holder.kill()
    with own_folder(tmp_path, force=False) as folder:
        assert folder == tmp_path
