"""Tuning an experiment: in simulation, on its twin and then the bench, or on the bench alone."""

import functools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tdrsim.bench.file import BenchLike, files_of
from tdrsim.checks import check_count
from tdrsim.errors import InputError, TdrsimError, noting_warnings, warn
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.experiment.writing import save_experiment
from tdrsim.models.discrete import check_room_for_states
from tdrsim.models.forgetting import NOT_FORGETTING
from tdrsim.output import check_output, check_settings_name
from tdrsim.progress import track
from tdrsim.readout.scoring import score_states
from tdrsim.recording.journal import Journal
from tdrsim.running.simulation import simulated_states
from tdrsim.studies.points import Outcome, Runner
from tdrsim.studies.sources import check_read, instruments_of, job_of, source_of
from tdrsim.studies.sweeps.grid import load_files
from tdrsim.studies.tuning.masks import is_optimisable, optimised_mask
from tdrsim.studies.tuning.objective import simulated_error
from tdrsim.studies.tuning.playing import Player
from tdrsim.studies.tuning.refining import refine
from tdrsim.studies.tuning.result import Tuning
from tdrsim.studies.tuning.searching import Settings, Trial, search
from tdrsim.studies.tuning.space import Space, greatest_input, space_of

MOST_TRIALS = 10_000
_TRIALS, _TRIALS_ON_A_BENCH, _AT_ONCE = 240, 100, 8
_MASK_STEPS, _MASK_STARTS = 120, 2
_SEEDS, _SEEDS_ON_A_BENCH = 10, 3
_FRESH = 1000


def tune(
    experiment: ExperimentLike,
    output: str | Path,
    *,
    over: Mapping[str, Any] | None = None,
    device: str | Path | None = None,
    bench: BenchLike | None = None,
    trials: int | None = None,
    mask_steps: int | None = None,
    bench_runs: int = 10,
    seeds: int | None = None,
    workers: int | None = None,
    resume: bool = False,
    heading: str = "",
    force: bool = False,
) -> Tuning:
    """Search on validation rows, write the best experiment, and test it on fresh seeds.

    ``over`` names what to search, as in ``{"node.phase": (-2, 0)}``; by default the gains, phase,
    timing and mask. With a ``device`` its twin is searched, and with a ``bench`` too the best is
    refined in ``bench_runs``. With a bench alone, each of the ``trials`` is a run on it.
    """
    experiment, over = load_experiment(experiment, device=device), over or {}
    blind = bench is not None and not experiment.has("device")
    trials = (_TRIALS_ON_A_BENCH if blind else _TRIALS) if trials is None else trials
    seeds = (_SEEDS if bench is None else _SEEDS_ON_A_BENCH) if seeds is None else seeds
    check_count(trials=trials, seeds=seeds, bench_runs=bench_runs)
    if max(trials, seeds, bench_runs, mask_steps or 0) > MOST_TRIALS:
        raise InputError(f"Trials, seeds, runs and steps are limited to {MOST_TRIALS} each.")
    check_room_for_states(len(experiment.task.inputs), experiment.known_features)
    if experiment.task.targets is None:
        raise InputError(f"{experiment.task.name} has no targets, so there is no error to lower.")
    mask_steps = _mask_steps(experiment, mask_steps, usual=not over, blind=blind)
    runner, keys = Runner(workers), space_of(experiment, over, None).start() if over else {}
    check_read(experiment, keys, bench)
    output = check_output(
        output, force=force, resume=resume, sources=[*experiment.files, *files_of(bench)]
    )
    check_settings_name(output)
    load_files(experiment)

    with (
        threadpool_limits(1),
        instruments_of(bench, experiment, keys) as instruments,
        ExitStack() as stack,
    ):
        space, player = space_of(experiment, over, instruments), None
        if instruments:
            job = {"search": json.dumps([over, trials, mask_steps], default=str)}
            journal = Journal(
                output, job | job_of(experiment, instruments), resume=resume, force=force
            )
            stack.enter_context(journal.mentioning_resume("runs"))
            player = Player(experiment, instruments, journal)
            player.check_ends(space)
        found = [] if blind else _simulated_search(space, runner, trials, mask_steps)
        played = []
        if player:
            played = (
                search(space, player.evaluate, trials, 1)
                if blind
                else refine(space, found, player.trial, bench_runs)
            )
        best = _best(played or found)
        tuned = experiment.with_settings(best.settings)
        fresh = [experiment.seed + _FRESH + count for count in range(seeds)]
        if player:
            tests = [
                player.test(best.settings | _reseeded(tuned, seed))
                for seed in track(fresh, "Testing")
            ]
        else:
            tests = [one for _, one in sorted(runner.run(functools.partial(_test, tuned), fresh))]

    _warn_of_failures("trials", [trial.failure for trial in (*found, *played)])
    _warn_of_failures("fresh seeds", [test.error for test in tests])
    scores = {
        seed: test.result
        for seed, test in zip(fresh, tests, strict=True)
        if test.result is not None
    }
    source, start = source_of(experiment, instruments), (found or played)[0].error
    result = Tuning(output, source, best.settings, start, best.error, scores, found, played)
    save_experiment(tuned, output, heading=f"{heading}\n{result.summary()}".strip(), force=force)
    if player:
        journal.remove()
    return result


def _warn_of_failures(what: str, failures: Sequence[str | None]) -> None:
    """A search is meant to try settings at which the node oscillates."""
    if failed := [failure for failure in failures if failure not in (None, NOT_FORGETTING)]:
        warn(f"{len(failed)} of {len(failures)} {what} failed. The first: {failed[0]}")


def _mask_steps(experiment: Experiment, steps: int | None, *, usual: bool, blind: bool) -> int:
    """By default a mask is optimised where it may take any levels."""
    if steps is None:
        free = is_optimisable(experiment) and experiment.mask_settings.kind in ("uniform", "given")
        return _MASK_STEPS * (usual and free and not blind)
    check_count(0, mask_steps=steps)
    if steps and blind:
        raise InputError("A mask is optimised against a twin. Give the calibrated --device too.")
    if steps and not is_optimisable(experiment):
        raise InputError("A mask is optimised only for a delay node on a series. Give 0 steps.")
    return steps


def _simulated_search(space: Space, runner: Runner, trials: int, mask_steps: int) -> list[Trial]:
    measure = functools.partial(_error_with, space.experiment)

    def evaluate(settings: Sequence[Settings], later: int) -> Iterator[tuple[int, Outcome[float]]]:
        return runner.run(measure, settings, later)

    found = search(space, evaluate, trials, _AT_ONCE)
    _best(found)
    if mask_steps:
        starts = [one.settings for one in sorted(found, key=lambda one: one.error)[:_MASK_STARTS]]
        improve = functools.partial(
            _with_a_better_mask, space.experiment, space.most_volts, mask_steps
        )
        outcomes = dict(track(runner.run(improve, starts), "Optimising the mask", len(starts)))
        found += [
            one.result or Trial({}, math.inf, one.error) for _, one in sorted(outcomes.items())
        ]
    return found


def _error_with(experiment: Experiment, settings: Settings) -> float:
    return simulated_error(experiment.with_settings(settings))


def _with_a_better_mask(
    experiment: Experiment, most_volts: float | None, steps: int, settings: Settings
) -> Trial:
    start = experiment.with_settings(settings)
    most = (
        most_volts / abs(start.drive_settings.scale) if most_volts else 10 * greatest_input(start)
    )
    with noting_warnings():
        settings = settings | optimised_mask(start, steps, most / 1.001)
    return Trial(settings, _error_with(experiment, settings))


def _best(trials: list[Trial]) -> Trial:
    best = min(trials, key=lambda trial: trial.error)
    if best.failure:
        raise TdrsimError(f"Every trial failed. The first: {trials[0].failure}")
    return best


def _reseeded(experiment: Experiment, seed: int) -> Settings:
    """A task that has a seed of its own would otherwise be tested on the rows it was tuned on."""
    return {"seed": seed, **({} if experiment.task_settings.seed is None else {"task.seed": seed})}


def _test(experiment: Experiment, seed: int) -> float:
    fresh = experiment.with_settings(_reseeded(experiment, seed))
    with noting_warnings():
        return score_states(simulated_states(fresh), fresh.task).nmse
