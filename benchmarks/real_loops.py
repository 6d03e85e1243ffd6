"""Alignment on loops with real flaws: `python benchmarks/real_loops.py [FIRST_SEED [CASES]]`.

Every case is played twice. Santa Fe is played again without its pickup, and every case's first
shot is also tried with samples lost, repeated or overwritten.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import header, row

sys.path.insert(0, str(Path(__file__).parents[1]))

import tdrsim as td
from tdrsim.alignment.search import NoLockError
from tdrsim.studies.points import run_points
from tests.alignment.realistic import SETUPS, damaged, random_case, wrong_rows

AIMS = {"slip": 0.05, "start": 0.05, "transfer": 0.1, "santa fe": 0.15}
AIMS["transfer, beyond true clocks"] = 0.1


def aligned(case, found):
    try:
        return case.align(found.channel)
    except NoLockError:
        return []


def whole(case, alignments):
    return next((one for one in alignments if len(one.rows) == case.rows), None)


def transfer(states, task):
    """The scores, on both shots, of a readout that was trained on the first."""
    readout = td.Ridge().fit(states[0][task.train], task.targets[task.train])
    return [td.nmse(readout.predict(one[task.test]), task.targets[task.test]) for one in states]


def measure(seed):
    case = random_case(seed)
    shots = [case.play(0), case.play(1)]
    playings = [aligned(case, shot) for shot in shots]
    locks = [whole(case, found) for found in playings]
    result = {"seed": seed, "case": case, "locked": sum(map(bool, locks))}
    # The steepest of these filters has hardly begun to rise two response times after its onset.
    # A lock on some of the rows counts too, since `--rows` would use it.
    result["wrong"] = sum(
        not -0.1 < case.lateness(one, shot)[0] < 1 + 2 * case.response_slots
        for found, shot in zip(playings, shots, strict=True)
        for one in found
    )
    if not all(locks):
        return result
    late = [case.lateness(*pair) for pair in zip(locks, shots, strict=True)]
    task = case.experiment.task
    states = [lock.cutter.states(lock.rows) for lock in locks]
    score, moved = transfer(states, task)
    # The same again, with both shots cut on their true clocks, as late as the first was cut.
    true = [
        replace(lock.cutter, clock=case.true_clock(shot).shifted(late[0].mean())).states(lock.rows)
        for lock, shot in zip(locks, shots, strict=True)
    ]
    result |= {"slip": max(map(np.ptp, late)), "start": abs(late[0][0] - late[1][0])}
    result["transfer"] = moved / td.score_states(states[1], task).nmse - 1
    result["transfer, beyond true clocks"] = moved / transfer(true, task)[1] - 1
    if case.kind == "santa-fe" and (clean := whole(case, aligned(case, case.play(0, pickup=None)))):
        unspoilt = td.score_states(clean.cutter.states(clean.rows), task).nmse
        result["santa fe"] = abs(score / unspoilt - 1)
    samples, damage = damaged(case, shots[0], seed)
    try:
        found, said = case.align(replace(shots[0].channel, codes=samples)), ""
    except NoLockError as error:
        found, said = [], str(error)
    said += "".join(one.flaw() for one in found)
    result |= {"damage": damage, "said": said}
    result["wrong rows"] = len(wrong_rows(case, locks[0], found))
    if told := re.search(r"row (\d+) .*or ([\d.]+) slots", said):
        place, size = abs(int(told[1]) - damage["row"]), abs(float(told[2]) - abs(damage["slots"]))
        result["told"] = place <= 20 and size <= 1
    return result


if __name__ == "__main__":
    first, count = (*map(int, sys.argv[1:]), *(80_000, 300)[len(sys.argv) - 1 :])
    results = [one.unwrap() for one in run_points(measure, range(first, first + count), "Aligning")]
    for one in results:
        missed = {name: round(one[name], 3) for name in AIMS if one.get(name, 0) > AIMS[name]}
        missed.pop("transfer", None)
        untold = one.get("damage", {}).get("kind") in ("lost", "repeated") and not one.get("told")
        if missed or one["locked"] < 2 or one["wrong"] or one.get("wrong rows") or untold:
            shown = {name: one.get(name) for name in ("locked", "wrong", "wrong rows", "damage")}
            print(one["case"], missed, shown, one.get("said", "")[:110])
    header("Set-up", "Shots", "Locked", "Locked wrongly", "Damaged", "With a wrong row used")
    for setup in SETUPS:
        own = [one for one in results if one["case"].setup == setup]
        sums = [sum(one[name] for one in own) for name in ("locked", "wrong")]
        tried = [one for one in own if "damage" in one]
        row(setup, 2 * len(own), *sums, len(tried), sum(bool(one["wrong rows"]) for one in tried))
    header("Error", "Aim", "Cases", "Median", "99th percentile", "Worst", "Beyond the aim")
    for name, aim in AIMS.items():
        errors = np.array([one[name] for one in results if name in one])
        spread = map(float, np.quantile(errors, [0.5, 0.99, 1]))
        row(name, aim, len(errors), *spread, int((errors > aim).sum()))
    jumps = [one for one in results if one.get("damage", {}).get("kind") in ("lost", "repeated")]
    told = sum(bool(one.get("told")) for one in jumps)
    refused = sum(bool(one["said"]) for one in jumps)
    print(f"\nOf {len(jumps)} jumps, {refused} were refused, {told} with their place and size.")
