"""A search's simulations. Each is journalled, so that a resumed search repeats none.

The search itself is seeded, so given the same outcomes it asks for the same trials again.
"""

import functools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from tdrsim.core.errors import InputError, noting_warnings
from tdrsim.core.progress import track
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.journal import Journal
from tdrsim.readout.scores import score_states
from tdrsim.reservoirs.consistency import NOT_FORGETTING
from tdrsim.sources.simulation import simulated_states
from tdrsim.studies.points import Outcome, Runner
from tdrsim.studies.tuning.masks import optimised_mask
from tdrsim.studies.tuning.objective import simulated_error
from tdrsim.studies.tuning.search import Settings, Test, Trial, piece_name
from tdrsim.studies.tuning.space import greatest_input


class SimulatedTrials:
    def __init__(self, experiment: Experiment, runner: Runner, journal: Journal) -> None:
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
        measure: Callable[[Experiment, Settings], Any],
        settings: Sequence[Settings],
        later: int = 0,
    ) -> Iterator[tuple[int, Outcome[Any]]]:
        names, left = [piece_name(stage, one) for one in settings], []
        for index, name in enumerate(names):
            if (kept := self._journal.get(name)) is None:
                left.append(index)
            else:
                yield index, Outcome(**json.loads(kept["outcome"]))
        simulate = functools.partial(measure, self._experiment)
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


def _validation_error(experiment: Experiment, settings: Settings) -> float:
    return simulated_error(experiment.with_settings(settings))


def _with_a_better_mask(
    steps: int, max_volts: float | None, experiment: Experiment, settings: Settings
) -> tuple[Settings, float]:
    start = experiment.with_settings(settings)
    most = (
        max_volts / abs(start.drive_settings.scale)
        if max_volts
        else 10 * greatest_input(start, driven=False)
    )
    with noting_warnings():
        settings = settings | optimised_mask(start, steps, most / 1.001)
    return settings, _validation_error(experiment, settings)


def _test(experiment: Experiment, settings: Settings) -> Test:
    tested = experiment.with_settings(settings)
    with noting_warnings() as notes:
        nmse = score_states(simulated_states(tested), tested.task).nmse
    if NOT_FORGETTING in notes:
        raise InputError(NOT_FORGETTING)
    return {"nmse": nmse, "warnings": notes}
