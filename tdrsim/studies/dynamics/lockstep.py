"""Procedures that ask for runs, and are served together, so that their runs share vector lanes."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError, TdrsimError, noting_warnings
from tdrsim.dynamics.solvers.base import Run
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.studies.outcome import Outcome, attempt

Result = TypeVar("Result")

# A linear system grows for long before it overflows, and the squares of its outputs do so first.
_RUNAWAY = 1e100


class Job(NamedTuple):
    reservoir: Reservoir
    inputs: Floats
    state: Any = None


class Ran(NamedTuple):
    states: Floats
    state: Any


Procedure = Generator[Sequence[Job], list[Ran], Result]
"""It yields jobs, and is sent what each gave. The error of one that fails is raised within it."""


def alone(procedure: Procedure[Result]) -> Result:
    turn = _Turn(procedure)
    turn.take([])
    while turn.jobs:
        turn.take(_begun(turn.jobs))
    return cast("Result", turn.result)


def together(procedures: Sequence[Procedure[Result]]) -> list[tuple[Outcome[Result], list[str]]]:
    """What each gives `alone`, or its error, and the warnings that it gave."""
    turns = [_Turn(procedure) for procedure in procedures]
    outcomes: dict[_Turn, Outcome[Result]] = {}
    notes: dict[_Turn, list[str]] = {turn: [] for turn in turns}
    while going := [turn for turn in turns if turn not in outcomes]:
        runs = iter(_begun([job for turn in going for job in turn.jobs]))
        for turn in going:
            with noting_warnings() as said:
                outcome = attempt(turn.take, [next(runs) for _ in turn.jobs])
            notes[turn] += [note for note in said if note not in notes[turn]]
            if outcome.error is not None or not turn.jobs:
                outcomes[turn] = Outcome(turn.result, outcome.error, outcome.diverged)
    return [(outcomes[turn], notes[turn]) for turn in turns]


class _Turn:
    def __init__(self, procedure: Procedure[Any]) -> None:
        self._procedure = procedure
        self.jobs: Sequence[Job] = ()
        self.result: Any = None

    def take(self, runs: Sequence[Run | None]) -> None:
        """Finish its jobs, and learn its next ones or its result."""
        try:
            try:
                ran = list(map(_finished, self.jobs, runs))
            except TdrsimError as error:
                self.jobs = self._procedure.throw(error)
            else:
                self.jobs = self._procedure.send(ran) if ran else next(self._procedure)
        except StopIteration as stop:
            self.jobs, self.result = (), stop.value


def _begun(jobs: Sequence[Job]) -> Sequence[Run | None]:
    """If any is at fault, none is begun, and each then fails or not by itself."""
    with contextlib.suppress(TdrsimError), np.errstate(over="ignore", invalid="ignore"):
        runs = [_begin(*job) for job in jobs]
        begun = [run for run in runs if run]
        for kind in {type(run.solver) for run in begun}:
            kind.prepare_states([run for run in begun if type(run.solver) is kind])
        return runs
    return [None] * len(jobs)


def _begin(reservoir: Reservoir, inputs: Floats, state: Any) -> Run | None:
    if type(reservoir) is not DelayReservoir or reservoir.solver.lanes == 1:
        return None
    state = state or reservoir.constant_past()
    if not reservoir.node.noise_size:
        # Lanes share their clock, which only the noise reads.
        state = replace(state, slots=0)
    return reservoir.solver.begin(reservoir.mask, inputs, state, reservoir.seed, dense=False)


def _finished(job: Job, run: Run | None) -> Ran:
    ran = Ran(run.states(), run.state()) if run else Ran(*job.reservoir.advance(*job[1:]))
    if not np.abs(ran.states[-1]).max() < _RUNAWAY:
        raise BlowUpError(f"The reservoir blew up: its output passed {_RUNAWAY:g}. Lower its gain.")
    return ran
