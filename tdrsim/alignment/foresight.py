"""Refusing a cut whose rows would hold later inputs.

The first detector's may, through pickup or a late start. Another's may if it answers sooner than
the first. It need not resemble the drive, so no start is sought in it.
"""

import math
from dataclasses import replace

import numpy as np

from tdrsim.alignment.pickup_evidence import Rows
from tdrsim.alignment.pickup_fit import find_pickup
from tdrsim.alignment.result import Cutter
from tdrsim.alignment.search import NoLockError
from tdrsim.alignment.slots import Clock, Signal, overlap, whole_rows
from tdrsim.signals.pattern import Pattern
from tdrsim.signals.window import Window

# As shares of the states' RMS. Stronger pickup may be the response itself.
_STRONG_PICKUP, _FAINT_FORESIGHT = 0.5, 0.05
_PAST_SLOTS = 8
_DEVIATIONS = 10.0


def first_cutter(
    signal: Signal, pattern: Pattern, clock: Clock, slots: range, window: Window, guard: int
) -> Cutter:
    """That of the detector which sets the start. Its response's foot is ``guard`` slots long."""
    pickup = find_pickup(signal, pattern, clock, slots, window, guard)
    if pickup.leaks:
        raise NoLockError(
            "Its rows follow later inputs, even with the drive's pickup taken out, so any "
            "score would be too good. Shield or reroute the drive's cable. If you gave the "
            "start, it is too late."
        )
    cutter = Cutter(signal, pattern, clock, window, pickup, guard)
    # That test leaves out the foot, so it cannot see a start that is late by less.
    if (share := _early_in_marks(cutter, slots)) > _FAINT_FORESIGHT:
        raise NoLockError(
            f"In the sync marks, {share:.0%} of a state's RMS follows later slots, where "
            f"{_FAINT_FORESIGHT:.0%} is allowed, so its rows would hold later inputs. End the "
            f"window before {window[1]:g} of a slot, or give an earlier start."
        )
    return cutter


def cutter_without_foresight(cutter: Cutter, first: Cutter, slots: range) -> Cutter:
    """``cutter`` with its pickup, if it then knows no more of later inputs than ``first`` does."""
    pattern = cutter.pattern
    pickup = find_pickup(cutter.signal, pattern, cutter.clock, slots, cutter.window, cutter.guard)
    cutter = replace(cutter, pickup=pickup)
    rows = whole_rows(overlap(slots, range(pattern.slots)), pattern.nodes)
    if (
        pickup.leaks
        or (rows and cutter.describe(rows)["pickup"] > _STRONG_PICKUP)
        or _early_in_rows(cutter, first, slots)
        or _early_in_marks(cutter, slots) > _early_in_marks(first, slots, 0) + _FAINT_FORESIGHT
    ):
        name = cutter.signal.channel.name
        raise NoLockError(
            f"{name} follows the drive sooner than {first.signal.channel.name}, which sets the "
            f"start, so its rows would hold later inputs. List {name} first. If it is not the "
            "quicker detector, it picks up the drive: shield or reroute the drive's cable."
        )
    return cutter


def _early_in_rows(cutter: Cutter, first: Cutter, slots: range) -> bool:
    """Pickup is not sought in the foot of the first response, where an early one could hide."""

    def leaks(one: Cutter, foot: int) -> bool:
        inputs = overlap(slots, range(one.pattern.slots))
        return Rows(one.signal, one.pattern, one.clock, inputs, one.window, foot).leak(one.pickup)

    for foot in range(first.guard):
        if not leaks(cutter, foot):
            return False
        if not leaks(first, foot):
            return True
    return False


def _early_in_marks(cutter: Cutter, slots: range, deviations: float = _DEVIATIONS) -> float:
    """The share of the RMS that the next slots' levels explain, or 0 within so many deviations.

    A smooth input foretells itself, and then only the marks can show this.
    """
    pattern, ahead = cutter.pattern, cutter.guard
    parts = []
    for mark in pattern.mark_slots:
        if overlap(mark, slots) == mark and len(mark) > 16 * ahead:
            means = cutter.signal.cut(cutter.clock, mark.start, mark.stop, cutter.window)
            means -= cutter.pickup.values(pattern, cutter.clock, mark)
            levels = pattern.levels(mark.start, mark.stop)
            levels -= levels.mean()
            series = np.array([means, levels, levels**2])
            parts.append(
                np.lib.stride_tricks.sliding_window_view(series, _PAST_SLOTS + 1 + ahead, 1)
            )
    if not parts:
        return 0.0
    # By the series, the slot, and the place among that slot's neighbours.
    around = np.concatenate(parts, axis=1)
    around = around - around.mean(axis=1, keepdims=True)
    seen = around[0, :, _PAST_SLOTS]
    past = np.hstack([around[0, :, :_PAST_SLOTS], *around[1:, :, : _PAST_SLOTS + 1]])
    whole = np.hstack([past, *around[1:, :, _PAST_SLOTS + 1 :]])
    before, after = (
        float(np.sum((seen - terms @ np.linalg.lstsq(terms, seen)[0]) ** 2))
        for terms in (past, whole)
    )
    chance = (2 * ahead + deviations * math.sqrt(4 * ahead)) * after / len(seen)
    return math.sqrt((before - after) / (seen @ seen)) if before - after > chance else 0.0
