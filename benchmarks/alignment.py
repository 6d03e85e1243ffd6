"""Alignment on random simulated traces: `python benchmarks/alignment.py [FIRST_SEED [TRIALS]]`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import header, row

sys.path.insert(0, str(Path(__file__).parents[1]))

import tdrsim as td
from tdrsim.alignment.aligner import Aligner, NoLockError
from tdrsim.alignment.channels import Guidance, locate
from tdrsim.alignment.slots import Signal
from tdrsim.signals.channel import Trace
from tdrsim.signals.pattern import Pattern
from tdrsim.studies.points import run_points
from tests.alignment.simulated import SLOT, random_trial

WINDOW = (0.5, 0.9)


def locks(channel, pattern, period):
    try:
        return Aligner(Signal(channel), pattern, period).find_all()
    except NoLockError:
        return []


def measure(seed):
    trial = random_trial(seed)
    signal, pattern, period = Signal(trial.channel), trial.pattern, trial.nominal_period
    result = {"seed": seed, "trial": str(trial), "tap": trial.device.tap, "locked": False}
    other = random_trial_inputs(trial, seed)
    noise = np.random.default_rng(seed).permutation(trial.channel.codes)
    result["fooled"] = bool(
        locks(trial.channel, Pattern(trial.mask, other), period)
        or (seed % 5 == 0 and locks(replace(trial.channel, codes=noise), pattern, period))
    )
    try:
        located = locate(Trace("trial", "", (trial.channel,)), pattern, SLOT, WINDOW, Guidance())
    except NoLockError:
        return result
    if not (found := [one for one in located.alignments if len(one.rows) == pattern.steps]):
        return result
    clock = found[0].clock
    true = signal.cut(trial.clock, 0, pattern.slots, WINDOW).reshape(pattern.steps, -1)
    cuts = found[0].cutter.states(found[0].rows), true
    scores = [td.score_states(states, trial.task).nmse for states in cuts]
    start = abs(clock.start - trial.clock.start) / period
    return result | {
        "warnings": located.health(located.alignments[0]).warnings(),
        "locked": True,
        "wrong": len(found) > 1 or start > 0.75,
        "samples": abs(clock.start - trial.clock.start) if period >= 12 else None,
        "start": start / trial.allowed_start_error,
        "ppm": abs(clock.period / trial.clock.period - 1) * 1e6,
        "nmse": scores[0] / scores[1] - 1,
    }


def random_trial_inputs(trial, seed):
    """Another experiment that is as like this one as can be: the same mask, and another seed."""
    series = td.tasks.narma if "NARMA" in trial.task.name else td.tasks.mackey_glass
    task = series(len(trial.task.inputs), seed=seed + 10**6)
    return td.tasks.divide(task, scaling=trial.task.notes["scaling"]).inputs


if __name__ == "__main__":
    first, count = (*map(int, sys.argv[1:]), *(40_000, 500)[len(sys.argv) - 1 :])
    results = [one.unwrap() for one in run_points(measure, range(first, first + count), "Aligning")]
    limits = {"start": 1.0, "ppm": 0.5, "nmse": 0.05}
    for one in results:
        missed = {
            name: round(one[name], 3) for name, limit in limits.items() if one.get(name, 0) > limit
        }
        if one["fooled"] or not one["locked"] or missed or one["warnings"]:
            print(
                one["seed"],
                one["trial"],
                "FOOLED" * one["fooled"],
                missed if one["locked"] else "no lock",
                [text[:50] for text in one.get("warnings", [])],
            )
    locked = [one for one in results if one["locked"]]
    header("Trials", "Locked", "Locked wrongly", "Noise or another experiment accepted")
    row(
        count,
        len(locked),
        sum(one["wrong"] for one in locked),
        sum(one["fooled"] for one in results),
    )
    header("Error", "Limit", "Median", "99th percentile", "Worst", "Trials over the limit")
    for name, limit in limits.items():
        errors = np.array([one[name] for one in locked])
        row(
            name,
            limit,
            *map(float, np.quantile(errors, [0.5, 0.99, 1])),
            int((errors > limit).sum()),
        )
    jumping = [one["samples"] for one in locked if one["tap"] != "state" and one["samples"]]
    header("Taps that jump, at 12 or more samples a slot", "Median start error, samples", "Worst")
    row(len(jumping), *map(float, np.quantile(jumping, [0.5, 1])))
