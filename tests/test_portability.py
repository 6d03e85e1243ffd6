"""Lab computers run Windows, which lacks some modules and does not default to UTF-8."""

import subprocess
import sys
from pathlib import Path

import pytest

import tdrsim as td

PROGRAM = """
import os, signal, sys, warnings
import filelock, joblib, matplotlib.figure, optuna, pandas, pyvisa, serial, scipy.stats

for name in ("fcntl", "grp", "pty", "pwd", "resource"):
    sys.modules[name] = None
for name in ("fork", "getuid", "killpg", "openpty", "setsid", "ttyname", "wait4"):
    vars(os).pop(name, None)
for name in ("SIGHUP", "SIGQUIT", "SIGKILL", "SIGALRM"):
    vars(signal).pop(name, None)
warnings.filterwarnings("error", category=EncodingWarning, module="tdrsim")

import tdrsim as td

experiment = td.load_experiment(td.init(output="é μ.toml"), {"task.train": 300, "task.test": 100})
recording = td.acquire(experiment, "mock", "é μ.h5", shots=2, transcript="dialogue.txt")
td.write_report(recording, "é μ.html", rivals=False)
td.export(recording, "é μ.csv")
td.sweep(experiment, {"node.phase": [-1, -2]}, "sweep.h5")
td.tune(experiment, "best.toml", trials=2, mask_steps=0, seeds=1)
"""


@pytest.mark.long
def test_the_product_runs_without_posix_and_names_every_encoding(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    command = [sys.executable, "-X", "warn_default_encoding", program]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_scoring_does_not_load_the_compiler(tmp_path):
    experiment = Path(__file__).parents[1] / "data/experiments/narma10.toml"
    path = td.simulate(experiment, tmp_path / "run.h5")
    code = "import sys; sys.modules['numba'] = None; import tdrsim as td; td.score(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0
