"""Tuning an experiment: in simulation, on its twin and then the bench, or on the bench alone."""

import functools
import json
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tdrsim.bench.file import BenchFile, BenchLike
from tdrsim.bench.station import connect
from tdrsim.checks import check_count
from tdrsim.display import Table, Tabular
from tdrsim.errors import InputError, TdrsimError, noting_warnings
from tdrsim.experiment.experiment import Experiment, ExperimentLike, load_experiment
from tdrsim.experiment.writing import save_experiment, settings_table
from tdrsim.output import check_output
from tdrsim.progress import track
from tdrsim.readout.scoring import score_states
from tdrsim.recording.journal import Journal
from tdrsim.running.benches import bench_for
from tdrsim.running.simulation import simulated_states
from tdrsim.studies.points import Outcome, Runner
from tdrsim.studies.sweeps.grid import load_files
from tdrsim.studies.sweeps.sweep import check_read, job_of, source_of
from tdrsim.studies.tuning.masks import check_optimisable, optimised_mask
from tdrsim.studies.tuning.objective import simulated_error
from tdrsim.studies.tuning.playing import Player
from tdrsim.studies.tuning.refining import refine
from tdrsim.studies.tuning.searching import Settings, Trial, search
from tdrsim.studies.tuning.space import Space, greatest_input, space_of

MOST_TRIALS = 10_000
_TRIALS, _TRIALS_ON_A_BENCH, _AT_ONCE = 240, 100, 8
_MASK_STEPS, _MASK_STARTS = 120, 2
_SEEDS, _SEEDS_ON_A_BENCH = 10, 3
_FRESH = 1000


@dataclass(frozen=True)
class Tuning(Tabular):
    """``settings`` are what changed. ``test_nmse`` has a value for each of the fresh ``seeds``."""

    path: Path
    source: str
    settings: Settings = field(repr=False)
    start_nmse: float
    validation_nmse: float
    seeds: list[int] = field(repr=False)
    test_nmse: list[float] = field(repr=False)
    trials: list[Trial] = field(repr=False)
    bench_trials: list[Trial] = field(repr=False)

    @property
    def nmse(self) -> float:
        return statistics.median(self.test_nmse)

    def summary(self) -> str:
        return (
            f"Test NMSE {self.nmse:.3g} (NRMSE {math.sqrt(self.nmse):.3g}), the median of "
            f"{len(self.seeds)} fresh seed(s), from {min(self.test_nmse):.3g} to "
            f"{max(self.test_nmse):.3g}. Source: {self.source}."
        )

    def tables(self) -> list[Table]:
        found = f"Validation NMSE {self.validation_nmse:.3g}, from {self.start_nmse:.3g}."
        return [settings_table(self.settings, f"{found}\n{self.summary()}\nWrote {self.path}")]

    def as_dict(self) -> dict[str, Any]:
        return {
            "file": str(self.path),
            "source": self.source,
            "settings": self.settings,
            "nmse": self.nmse,
            "nrmse": math.sqrt(self.nmse),
            "seeds": self.seeds,
            "test_nmse": self.test_nmse,
            "validation_nmse": self.validation_nmse,
            "start_nmse": self.start_nmse if math.isfinite(self.start_nmse) else None,
            "trials": len(self.trials),
            "bench_runs": len(self.bench_trials),
        }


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
    if experiment.task.targets is None:
        raise InputError(f"{experiment.task.name} has no targets, so there is no error to lower.")
    mask_steps = _mask_steps(experiment, mask_steps, usual=not over, blind=blind)
    runner, source = Runner(workers), source_of(experiment, bench)
    check_read(experiment, space_of(experiment, over, None, None).start() if over else {}, bench)
    sources = [*experiment.files, *([Path(bench)] if isinstance(bench, str | Path) else [])]
    output = check_output(output, force=force, sources=sources)
    load_files(experiment)

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        player, space = None, None
        if bench is not None:
            job = {
                **job_of(experiment),
                "search": json.dumps([over, trials, mask_steps], default=str),
            }
            journal = Journal(output, job, resume=resume, force=force)
            stack.enter_context(journal.mentioning_resume("runs"))
            file = stack.enter_context(bench_for(bench, experiment))
            player, space = Player(experiment, file, journal), _bench_space(experiment, over, file)
        space = space or space_of(experiment, over, None, None)
        found, played = [], []
        if player and blind:
            played = search(space, player.evaluate, trials, 1)
        else:
            found = _simulated_search(space, runner, trials, mask_steps)
        if player and not blind:
            ranked = sorted(found, key=lambda trial: trial.error)
            plain = next(one for one in ranked if "mask.weights" not in one.settings)
            starts = [ranked[0].settings, *[plain.settings] * (plain is not ranked[0])]
            played = refine(space, starts, player.trial, bench_runs)
        best = _best(played or found)
        tuned = experiment.with_settings(best.settings)
        fresh = [experiment.seed + _FRESH + count for count in range(seeds)]
        if player:
            tests = [
                player.test(best.settings | _reseeded(tuned, seed))
                for seed in track(fresh, "Testing")
            ]
        else:
            outcomes = dict(runner.run(functools.partial(_test, tuned), fresh))
            tests = [outcomes[index].unwrap() for index in range(seeds)]
        start = (found or played)[0].error
        result = Tuning(
            output, source, best.settings, start, best.error, fresh, tests, found, played
        )
        save_experiment(
            tuned, output, heading=f"{heading}\n{result.summary()}".strip(), force=force
        )
        if player:
            journal.remove()
    return result


def _mask_steps(experiment: Experiment, steps: int | None, *, usual: bool, blind: bool) -> int:
    """By default a mask is optimised where it may take any levels."""
    if steps is None:
        possible = (
            experiment.reservoir_settings.kind == "delay" and experiment.task.sequences is None
        )
        free = possible and experiment.mask_settings.kind in ("uniform", "given")
        return _MASK_STEPS * (usual and free and not blind)
    check_count(0, mask_steps=steps)
    if steps and blind:
        raise InputError("A mask is optimised against a twin. Give the calibrated --device too.")
    if steps:
        check_optimisable(experiment)
    return steps


def _bench_space(experiment: Experiment, over: Mapping[str, Any], bench: BenchFile) -> Space:
    with connect(bench, look_only=True) as station:
        generator = station.generator
    if bench.bias is None and "drive.bias" in over:
        raise InputError(f"{bench.source} has no [bias], so drive.bias cannot be searched.")
    most = min(bench.generator.max_volts, generator.limits.most_volts)
    space = replace(space_of(experiment, over, bench, most), nearest_rate=generator.nearest_rate)
    Player.check_ends(space, bench)
    return space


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
        found += [trial for _, one in sorted(outcomes.items()) if (trial := one.result)]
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
