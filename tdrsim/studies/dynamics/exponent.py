"""The conditional Lyapunov exponent: how fast a disturbance grows under the same input."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.studies.dynamics.gaps import Gap, follow, follow_either_way, follow_other_past
from tdrsim.studies.dynamics.lockstep import Job, Procedure
from tdrsim.studies.dynamics.subject import Start, Subject, warmed_up

_NUDGE = 1e-3
# The nudge of a mesh is less tiny than one of the input, so its gap is followed further.
_LIMIT_WITHOUT_INPUT = 0.03
_STRETCHES_IN_A_TRIAL, _MAX_VALUES = 48, 1 << 22
# Once it is known to this share, and from three trials or more, no more are made.
_ENOUGH = 0.003


@dataclass(frozen=True, eq=False)
class Exponent:
    """``error`` is the standard error of ``per_step``. Below zero, the reservoir forgets."""

    per_step: float
    per_second: float | None
    error: float | None
    trials: int
    is_bound: bool
    """Whether the gap vanished at once, so that the true exponent is lower still."""
    gaps: list[tuple[Floats, Floats]] = field(repr=False)
    """For each trial, input steps since its nudge, and the gap as a share of the output."""

    @property
    def is_chaotic(self) -> bool:
        return is_chaotic(self.per_step, self.error)

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "gaps"}


def is_chaotic(exponent: float, error: float | None) -> bool:
    """An oscillation's exponent is zero, and comes out a little to either side of it."""
    return exponent > 1.5 * (error or 0.0)


def conditional_exponent(subject: Subject, trials: int) -> Procedure[Exponent | None]:
    start = yield from warmed_up(subject.driven)
    return (yield from exponent_from(start, subject.random("nudges"), trials))


def exponent_from(
    start: Start, random: np.random.Generator, trials: int
) -> Procedure[Exponent | None]:
    """Each trial begins where the one before it ended. None if nothing opens a gap."""
    drive, gaps, share, deaf = start.drive, list[Gap](), 1.0, False
    values = drive.stretch * drive.reservoir.features
    stretches = min(max(_MAX_VALUES // values, 4), _STRETCHES_IN_A_TRIAL)
    nudge = functools.partial(_nudged, random)
    last = start.stretch + stretches * max(trials // 12, 1)
    while len(gaps) < trials and start.stretch < last and not _is_known(gaps):
        if not deaf:
            gap, share = yield from follow_either_way(
                start, nudge, drive.trip * drive.slots, stretches, share
            )
            deaf = share == 1 and gap.is_faint and drive.delay is not None
        if deaf:
            gap = yield from _without_input(start, stretches, first=not gaps)
        start, opened = gap.after, gap.sizes.max() > 10 * gap.floor
        gaps += [gap] * bool(opened)
        # Without input, there is only one other past from which to return.
        if not gaps or (deaf and opened and gap.ending == "closed"):
            break
    if not gaps:
        return None
    rate, error = (drive.slots * one for one in _pooled(gaps))
    if unmoved := [gap for gap in gaps if gap.ending == "open" and abs(gap.growth) < 5]:
        # A gap that only wanders may do so by a factor of seven in a trial.
        error = max(error, 2 * drive.slots / min(gap.duration for gap in unmoved))
    return Exponent(
        per_step=rate,
        per_second=rate / drive.delay.step_time if drive.delay else None,
        error=error if len(gaps) > 1 or unmoved else None,
        trials=len(gaps),
        is_bound=any(gap.is_abrupt for gap in gaps),
        gaps=[(steps, sizes / (start.size or 1)) for steps, sizes in map(Gap.course, gaps)],
    )


def _nudged(random: np.random.Generator, start: Start, share: float) -> list[Job]:
    """For one round trip, so that all of the loop is disturbed."""
    job = start.drive.job(start.stretch, start.state)
    inputs = job.inputs.copy()
    first = inputs[: start.drive.trip]
    signs = random.choice([-1, 1], first.shape)
    first += share * _NUDGE * start.level * signs * random.uniform(0.5, 1, first.shape)
    return [job, job._replace(inputs=inputs)]


def _without_input(start: Start, stretches: int, *, first: bool) -> Procedure[Gap]:
    """Another past shows a decay. For a growth, the error of one step's mesh is a tiny nudge."""
    if first and (gap := (yield from follow_other_past(start, stretches))).growth < -3:
        return gap
    drive = start.drive
    job, finer = drive.job(start.stretch, start.state), drive.on_mesh_of(start.state, 2)
    step = job._replace(inputs=job.inputs[:1])
    own, other = yield [step, step._replace(reservoir=finer.reservoir)]
    jobs = [Job(drive.reservoir, job.inputs, one.state) for one in (own, other)]
    return (yield from follow(start, jobs, 0, stretches, _LIMIT_WITHOUT_INPUT))


def _pooled(gaps: Sequence[Gap]) -> tuple[float, float]:
    """Each counts for as long as it lasted: a plain mean would favour the quick ones."""
    rates = np.array([gap.rate for gap in gaps])
    weights = np.array([gap.duration for gap in gaps])
    rate = float(np.average(rates, weights=weights))
    scatter = np.average((rates - rate) ** 2, weights=weights)
    return rate, math.sqrt(scatter / max(len(gaps) - 1, 1))


def _is_known(gaps: Sequence[Gap]) -> bool:
    if len(gaps) < 3:
        return False
    rate, error = _pooled(gaps)
    return error <= _ENOUGH * abs(rate)
