"""Aligning and cutting against reading, and the time and memory of very long traces."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import TDRSIM, best_times, header, row, run_process

import tdrsim as td
from tdrsim.alignment.channels import Guidance, locate
from tdrsim.signals.pattern import Pattern

NODES, SLOT, SAMPLES_PER_SLOT = 100, 160e-9, 10


def experiment_of(folder, samples):
    steps = samples // (NODES * SAMPLES_PER_SLOT)
    overrides = {"mask.nodes": NODES, "task.train": steps - 1200, "seed": 11}
    experiment = td.load_experiment(td.init(output=folder / "it.toml", force=True), overrides)
    (folder / "it.toml").write_text(experiment.to_toml())
    return experiment


def record(folder, experiment, marked):
    """The shipped device's response, as 8-bit codes in an NPY file."""
    device = experiment.with_device(td.init("device", folder / "device.toml", force=True)).device
    pattern = Pattern(experiment.mask, experiment.task.inputs, marked=marked)
    chain = td.SamplingChain(SAMPLES_PER_SLOT / SLOT, -83.0, 5e-4, range=(-0.15, 0.15))
    node = device.node(scale=0.75, bias=1.2)
    reservoir = td.DelayReservoir(node, td.Mask([1.0]), node_time=SLOT, tolerance=1e-3)
    levels = pattern.levels(pattern.played.start, pattern.played.stop)
    random = np.random.default_rng(0)
    blocks = device.signal(reservoir, levels, interval=chain.interval, lead=1e-4)
    codes = np.concatenate([chain.capture(volts, random).codes for volts in blocks])
    np.save(folder / "trace.npy", codes)
    return codes


def against_reading(folder, marked):
    experiment = experiment_of(folder, 10_000_000)
    codes = record(folder, experiment, marked)
    columns = {
        "Time (s)": np.arange(len(codes)) * (SLOT / SAMPLES_PER_SLOT),
        "CH1 (V)": codes / 850,
    }
    pd.DataFrame(columns).to_csv(folder / "trace.csv", index=False, float_format="%.9g")
    trace = td.read_trace(folder / "trace.csv")

    def align_and_cut():
        pattern = Pattern(experiment.mask, experiment.task.inputs)
        found = locate(trace, pattern, SLOT, (0.5, 0.9), Guidance())
        found.health(found.alignments[0])
        found.alignments[0].cutter.states(range(pattern.steps))

    reading, aligning = best_times(
        lambda: td.read_trace(folder / "trace.csv"), align_and_cut, repeats=5
    )
    row("sync marks" if marked else "no marks", reading, aligning, aligning / reading)


def long_traces(folder):
    header("Samples", "Seconds", "ns a sample", "Peak memory beyond the codes, MB")
    for samples in (20_000_000, 200_000_000):
        # In a process of its own, since a child starts with its parent's peak memory.
        run_process(sys.executable, __file__, folder, samples)
        command = ["replay", folder / "it.toml", folder / "trace.npy", "-o", folder / "run.h5"]
        seconds, peak = run_process(TDRSIM, *command, "--sample-rate", "62.5 MSa/s", "--force")
        row(f"{samples:,}", seconds, seconds / samples * 1e9, round(peak - samples / 1e6))


if len(sys.argv) > 1:
    record(Path(sys.argv[1]), experiment_of(Path(sys.argv[1]), int(sys.argv[2])), marked=True)
else:
    with tempfile.TemporaryDirectory() as name:
        long_traces(Path(name))
        header("10 million rows of CSV", "Reading, s", "Aligning and cutting, s", "Ratio")
        for marked in (True, False):
            against_reading(Path(name), marked)
