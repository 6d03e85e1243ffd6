"""`simulate --device` against a plain `simulate` of the same experiment, on one thread.

python benchmarks/device.py [python|command]

For AVX2 alone, set NUMBA_CPU_NAME=znver3 NUMBA_CPU_FEATURES="".
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TDRSIM_QUIET": "1"}

from timing import TDRSIM, best_times, header, row, run_process

import tdrsim as td

ROOT = Path(__file__).parents[1]
DEVICE, LASER = ROOT / "calibration/device.toml", ROOT / "calibration/laser-device.toml"
SIZES = {
    "50 × 4200": ("narma10.toml", {}, 7),
    "400 × 40,000": ("narma10-400.toml", {"task.train": 38_800}, 2),
}
# What the plain run is given, and what the device is.
CASES = {
    "As shipped": ({}, {}),
    "Loop noise": ({"node.noise": 1e-4}, {"device.loop_noise": 1e-4}),
    "Detector tap": ({"node.tap": "detector"}, {"device.tap": "detector"}),
    "Modulator tap": ({"node.tap": "modulator"}, {"device.tap": "modulator"}),
    "Clock error": ({}, {"sampling.clock_error": 20}),
    "Range given": ({}, {"sampling.range": [-0.5, 0.5]}),
    "12 bits": ({}, {"sampling.bits": 12}),
    "8-bit generator": ({}, {"sampling.drive_bits": 8}),
    "Twice the samples": ({}, {"sampling.sample_rate": 2e8}),
    "Exact, no noise": ({}, {"sampling.bits": "exact", "device.detector_noise": 0}),
}


def in_python(file, overrides, device, output):
    td.simulate(td.load_experiment(file, overrides, device=device), output, force=True)


def by_command(file, overrides, device, output):
    options = [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]
    options += ["--device", device] if device else []
    run_process(TDRSIM, "simulate", file, "-o", output, "--force", *options)


def compare(simulate, size, case, name, plain, sampled, device, repeats):
    with tempfile.TemporaryDirectory() as folder:
        file, output = ROOT / "data/experiments" / name, Path(folder, "run.h5")
        calls = (
            partial(simulate, file, *given, output) for given in [(plain, None), (sampled, device)]
        )
        alone, through = best_times(*calls, repeats=repeats)
    row(size, case, alone, through, through / alone)


for way, simulate in {"python": in_python, "command": by_command}.items():
    if sys.argv[1:] in ([], [way]):
        header(f"Nodes × steps, by {way}", "Case", "Plain, s", "Device, s", "Ratio")
        for size, (name, steps, repeats) in SIZES.items():
            for case, (plain, sampled) in CASES.items():
                compare(simulate, size, case, name, steps | plain, steps | sampled, DEVICE, repeats)
        driven = {"mask.node_time": "140 ns", "drive.scale": "1 V"}
        compare(simulate, "laser.toml", "As shipped", "laser.toml", {}, driven, LASER, 3)
