"""Loops with every flaw of a real one. `benchmarks/real_loops.py` runs 300 longer cases."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import tdrsim as td
from tdrsim.alignment.search import NoLockError
from tests.alignment.realistic import SETUPS, Case, damaged, random_case, wrong_rows

# The seed picks the loop's filter: Bessel, Butterworth or ringing.
CASES = [
    pytest.param(1, "ghz", -30, id="ghz"),
    pytest.param(0, "larger", -40, id="larger", marks=pytest.mark.long),
    pytest.param(2, "paquot", -26, id="paquot", marks=pytest.mark.long),
    pytest.param(3, "circuit", -45, id="circuit", marks=pytest.mark.long),
    pytest.param(4, "laser", -55, id="laser", marks=pytest.mark.long),
]


# The circuit's few nodes and slow filter leave a row less to tell its start by.
ROWS = dict.fromkeys(SETUPS, 1000) | {"circuit": 4200}


@functools.cache
def played(seed, setup, pickup, kind="narma10", shot=0):
    case = Case(seed, setup, pickup, kind, rows=ROWS[setup])
    found = case.play(shot)
    (alignment,) = case.align(found.channel)
    return case, found, alignment


@pytest.mark.parametrize(("seed", "setup", "pickup"), CASES)
def test_two_shots_start_alike_on_the_response_and_do_not_slip(seed, setup, pickup, request):
    reason = "A known miss: this slow loop answers its mark half a slot late, which reads as a jump"
    request.applymarker(pytest.mark.xfail(setup == "circuit", reason=reason, raises=AssertionError))
    shots = [played(seed, setup, pickup, shot=shot) for shot in (0, 1)]
    first, second = (case.lateness(alignment, found) for case, found, alignment in shots)
    assert all(alignment.rows == range(ROWS[setup]) for *_, alignment in shots)
    assert 0 < first[0] < 0.7 + 1.5 * shots[0][0].response_slots
    assert abs(first[0] - second[0]) < 0.05
    assert max(np.ptp(first), np.ptp(second)) < 0.05


@pytest.mark.parametrize(("seed", "setup", "pickup"), CASES[:3])
def test_pickup_does_not_tell_santa_fe_its_answer(seed, setup, pickup):
    case, _, alignment = played(seed, setup, pickup, "santa-fe")
    *_, clean = played(seed, setup, None, "santa-fe")
    raw = alignment.cutter.signal.cut(alignment.clock, 0, case.pattern.slots, (0.5, 0.9))
    cuts = [one.cutter.states(range(1000)) for one in (alignment, clean)]
    mended, right, leaking = (
        td.score_states(states, case.experiment.task).nmse
        for states in (*cuts, raw.reshape(1000, -1))
    )
    assert leaking < 0.8 * right
    assert mended == pytest.approx(right, rel=0.15)
    assert not clean.cutter.pickup.weights


@pytest.mark.parametrize(("seed", "setup", "pickup"), CASES)
def test_damage_anywhere_spoils_no_row_that_is_used(seed, setup, pickup):
    case, found, undamaged = played(seed, setup, pickup)
    for turn in range(4):
        samples, damage = damaged(case, found, 10 * seed + turn)
        try:
            alignments = case.align(replace(found.channel, codes=samples))
        except NoLockError:
            continue
        assert wrong_rows(case, undamaged, alignments) == [], damage


@pytest.mark.long
def test_a_slow_loop_that_stands_still_through_a_weak_input_is_a_dropout():
    case = random_case(50_018)
    found = case.play()
    samples, damage = damaged(case, found, case.seed)
    (alignment,) = case.align(replace(found.channel, codes=samples))
    assert damage["kind"] == "flat"
    assert damage["row"] - 6 < alignment.rows.stop <= damage["row"]
    assert "do not follow" in alignment.flaw()
