import os

# The test processes share the cores, and BLAS threads that wait for each other would crawl.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("TDRSIM_QUIET", None)

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"

EXPERIMENT = """\
seed = 1

[task]
kind = "narma10"
washout = 50
train = 600
test = 200

[mask]
kind = "uniform"
nodes = 20
node_time = "160 ns"

[node]
nonlinearity = "mach-zehnder"
response_time = "40 ns"
delay = "5.78 us"
feedback_gain = 0.85
input_gain = 0.45
phase = -1.5
"""


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared holds other people's files, and is not part of the repository")
    return SHARED


@pytest.fixture
def experiment_file(tmp_path):
    path = tmp_path / "experiment.toml"
    path.write_text(EXPERIMENT)
    return path


@pytest.fixture
def recording(experiment_file):
    import tdrsim as td

    return td.simulate(experiment_file, experiment_file.with_name("run.h5"))


@pytest.fixture
def tdrsim(tmp_path):
    """Run the program in the test's folder. It must succeed, or with `fails` give one message."""

    def run(*arguments, fails=False):
        command = [sys.executable, "-m", "tdrsim", *map(str, arguments)]
        environment = {**os.environ, "PYTHONUTF8": "1", "TDRSIM_QUIET": "1"}
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", env=environment
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert bool(result.returncode) == fails, result.stderr
        if fails:
            assert result.stdout == ""
            assert result.stderr.count("Error:") == 1
        return result

    return run
