"""A search's simulations. Each is journalled, so that a resumed search repeats none.

The search itself is seeded, so given the same outcomes it asks for the same trials again.
"""

import functools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tdrsim.core.errors import InputError, noting_warnings
from tdrsim.core.progress import track
from tdrsim.core.seeds import random_stream
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.journal import Journal
from tdrsim.readout.response import check_varying
from tdrsim.readout.scores import score_states, validation_nmse
from tdrsim.reservoirs.consistency import NOT_FORGETTING
from tdrsim.sources.simulation import Simulation
from tdrsim.studies.outcome import Outcome
from tdrsim.studies.points import Runner
from tdrsim.studies.tuning.masks import optimised_mask
from tdrsim.studies.tuning.search import Settings, Test, Trial, piece_name
from tdrsim.studies.validation import training_part


class SimulatedTrials:
    def __init__(
        self, experiment: Experiment, model: Simulation, runner: Runner, journal: Journal
    ) -> None:
        self._model = model
        self._experiment, self._runner, self._journal = experiment, runner, journal
        self._unwritten: dict[str, Outcome[Any]] = {}
        self._any_result = journal.resumed

    def evaluate(
        self, settings: Sequence[Settings], later: int
    ) -> Iterator[tuple[int, Outcome[float]]]:
        return self._run("trial", _validation_error, settings, later)

    def with_better_masks(
        self, starts: Sequence[Settings], steps: int, max_volts: float | None
    ) -> list[Trial]:
        improve = functools.partial(_with_a_better_mask, steps, max_volts)
        running = self._run("mask", improve, starts)
        outcomes = dict(track(running, "Optimising the mask", len(starts)))
        return [
            Trial({}, math.inf, one.error) if one.result is None else Trial(*one.result)
            for _, one in sorted(outcomes.items())
        ]

    def tests(self, settings: Sequence[Settings]) -> list[Outcome[Test]]:
        return [outcome for _, outcome in sorted(self._run("test", _test, settings))]

    def _run(
        self,
        stage: str,
        measure: Callable[[Simulation, Experiment, Settings], Any],
        settings: Sequence[Settings],
        later: int = 0,
    ) -> Iterator[tuple[int, Outcome[Any]]]:
        names, left = [piece_name(stage, one) for one in settings], []
        for index, name in enumerate(names):
            if (kept := self._journal.get(name)) is None:
                left.append(index)
            else:
                yield index, Outcome(**json.loads(kept["outcome"]))
        simulate = functools.partial(measure, self._model, self._experiment)
        for at, outcome in self._runner.run(simulate, [settings[index] for index in left], later):
            self._keep(names[left[at]], outcome)
            yield left[at], outcome

    def _keep(self, name: str, outcome: Outcome[Any]) -> None:
        """A search in which all fails leaves no journal, which would be in the next one's way."""
        self._unwritten[name] = outcome
        self._any_result |= outcome.error is None
        while self._any_result and self._unwritten:
            name, outcome = self._unwritten.popitem()
            self._journal.put(name, {"outcome": json.dumps(asdict(outcome))})


def _validation_error(model: Simulation, experiment: Experiment, settings: Settings) -> float:
    """The error that a search lowers. It never sees a test row."""
    experiment = experiment.with_settings(settings)
    reservoir, task = experiment.reservoir, training_part(experiment.task)
    with noting_warnings():
        if not reservoir.forgets(task.inputs):
            raise InputError(NOT_FORGETTING)
        quick = model.quick_model(experiment)
        states = quick.states(reservoir, task.inputs)
    check_varying(states, task)
    if quick.steady or quick.rounding:
        noise = random_stream(experiment.seed, "detector noise").standard_normal(states.shape)
        states += quick.noise(float(np.ptp(states))) * noise
    return validation_nmse(states, task)


def _with_a_better_mask(
    steps: int,
    max_volts: float | None,
    model: Simulation,
    experiment: Experiment,
    settings: Settings,
) -> tuple[Settings, float]:
    start = experiment.with_settings(settings)
    with noting_warnings():
        settings = settings | optimised_mask(start, model.quick_model(start), steps, max_volts)
    return settings, _validation_error(model, experiment, settings)


def _test(model: Simulation, experiment: Experiment, settings: Settings) -> Test:
    tested = experiment.with_settings(settings)
    with noting_warnings() as notes:
        nmse = score_states(model.states(tested), tested.task).nmse
    if NOT_FORGETTING in notes:
        raise InputError(NOT_FORGETTING)
    return {"nmse": nmse, "warnings": notes}
