"""The shipped tuned experiments on unseen seeds, and tuning on a device that its twin gets wrong.

python benchmarks/tuning.py [shipped|twin]
"""

import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "TDRSIM_QUIET": "1"}
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
from joblib import Parallel, delayed
from timing import header, row

import tdrsim as td
from tdrsim.experiment.templates import templates
from tests.calibration.devices import TwoPoles

SEEDS = range(5000, 5010)


def shipped(name, seed):
    experiment = td.load_experiment(templates()[name], {"seed": seed})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.h5")
        path = (
            td.simulate(experiment, path) if "400" in name else td.acquire(experiment, "mock", path)
        )
        return td.score(path).nmse


def on_two_poles(way):
    warnings.simplefilter("ignore")
    device = TwoPoles(**vars(td.load_device()), second_pole=0.3)
    experiment = td.load_experiment(templates()["experiment"], {"task.train": 4000})
    with tempfile.TemporaryDirectory() as folder, td.MockBench(device) as mock:
        bench, twin, started = mock.bench_settings(), Path(folder, "twin.toml"), time.perf_counter()
        options = {}
        if way != "The bench alone":
            td.calibrate(bench, twin)
            options = {"device": twin, "mask_steps": 0 if "drawn" in way else None}
        found = td.tune(
            experiment, Path(folder, "best.toml"), bench=bench, seeds=10, workers=1, **options
        )
    return (
        way,
        len(found.bench_trials),
        found.validation_nmse,
        found.nmse,
        time.perf_counter() - started,
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["shipped", "twin"]
    if "shipped" in parts:
        header("Experiment", "Median NMSE", "NRMSE", "Worst NMSE")
        for name in ("narma10-bench", "narma10-lagged", "narma10-400"):
            errors = Parallel(-1)(delayed(shipped)(name, seed) for seed in SEEDS)
            row(name, float(np.median(errors)), float(np.median(errors) ** 0.5), max(errors))
    if "twin" in parts:
        header("Search", "Bench runs", "Validation NMSE", "Test NMSE", "Seconds")
        ways = "The bench alone", "The twin, then the bench", "The same with a drawn mask"
        for cells in Parallel(-1)(map(delayed(on_two_poles), ways)):
            row(*cells)
