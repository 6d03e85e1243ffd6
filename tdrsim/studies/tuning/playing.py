"""A search's runs on the bench. Each is journalled, so that a resumed search plays none twice."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence

from tdrsim.drivers.contracts import InstrumentError, SafetyError
from tdrsim.errors import TdrsimError, noting_warnings
from tdrsim.experiment.experiment import Experiment
from tdrsim.readout.scoring import score_states, validation_nmse
from tdrsim.recording.journal import Journal
from tdrsim.studies.points import Outcome
from tdrsim.studies.sources import Instruments
from tdrsim.studies.tuning.searching import Settings, Trial
from tdrsim.studies.tuning.space import Range, Space

_FAILURES_IN_A_ROW = 4


class Player:
    def __init__(self, experiment: Experiment, bench: Instruments, journal: Journal) -> None:
        self._experiment, self._bench, self._journal = experiment, bench, journal
        self._failed: dict[str, str] = {}

    def check_ends(self, space: Space) -> None:
        """Refuse a range whose end is beyond a limit, before anything is played."""
        for name, dimension in space.dimensions.items():
            ends = (dimension.low, dimension.high) if isinstance(dimension, Range) else dimension
            for end in ends:
                settings = space.settings(space.start() | {name: end})
                self._bench.check_limits(space.experiment.with_settings(settings))

    def trial(self, settings: Settings) -> Trial:
        name = _name(settings)
        if (kept := self._journal.get(name)) is not None:
            return Trial(settings, kept["validation"], kept.get("failure"))
        try:
            return Trial(settings, self._run(settings)["validation"])
        except SafetyError:
            raise
        except TdrsimError as error:
            self._failed[name] = str(error)
            if isinstance(error, InstrumentError) and len(self._failed) >= _FAILURES_IN_A_ROW:
                raise
            return Trial(settings, math.inf, str(error))

    def evaluate(
        self, settings: Sequence[Settings], _: int
    ) -> Iterator[tuple[int, Outcome[float]]]:
        for index, trial in enumerate(map(self.trial, settings)):
            yield index, Outcome(error=trial.failure) if trial.failure else Outcome(trial.error)

    def test(self, settings: Settings) -> Outcome[float]:
        """A seed whose input would exceed a limit is passed over."""
        try:
            self._bench.check_limits(self._experiment.with_settings(settings))
        except SafetyError as error:
            return Outcome(error=str(error))
        return Outcome(float((self._journal.get(_name(settings)) or self._run(settings))["test"]))

    def _run(self, settings: Settings) -> dict[str, float]:
        experiment = self._experiment.with_settings(settings)
        with noting_warnings(), self._bench.acquired(experiment) as recording:
            states, task = recording.states[:], recording.task
        errors = {
            "validation": validation_nmse(states, task),
            "test": score_states(states, task).nmse,
        }
        # Only now is it known that those failures were the settings' and not the bench's.
        for name in list(self._failed):
            self._journal.put(name, {"validation": math.inf, "failure": self._failed.pop(name)})
        self._journal.put(_name(settings), errors)
        return errors


def _name(settings: Settings) -> str:
    return "run-" + hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:24]
