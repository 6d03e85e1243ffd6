"""The `[task]` table, one class for each kind."""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tdrsim import tasks
from tdrsim.arrays import Key
from tdrsim.errors import InputError
from tdrsim.experiment.files import NamedArrays
from tdrsim.recording.contents import Task
from tdrsim.settings import Count, Listed, Number, Settings, Whole, Word
from tdrsim.tasks.dividing import LEAST_TEST, LEAST_TRAIN, FixedScaling, Scaling

Train = Annotated[Whole, Field(ge=LEAST_TRAIN)]
Test = Annotated[Whole, Field(ge=LEAST_TEST)]
Keys = Annotated[tuple[Key, ...], Listed, Field(min_length=1)]


class TaskSettings(Settings):
    kind: str
    seed: Whole | None = None
    scaling: Annotated[Scaling, Word] = "none"
    input_offset: Annotated[tuple[Number, ...], Listed] | None = None
    input_scale: Annotated[tuple[Number, ...], Listed] | None = None

    @property
    def chosen_scaling(self) -> Scaling | FixedScaling:
        if self.input_offset is None and self.input_scale is None:
            return self.scaling
        channels = len(self.input_offset or self.input_scale or ())
        return self.input_offset or [0.0] * channels, self.input_scale or [1.0] * channels

    @property
    def known_steps(self) -> int:
        """The number of steps, or 0 if only the data can tell."""
        return 0

    @abstractmethod
    def build(self, seed: int, arrays: NamedArrays) -> Task: ...

    def defaults_from(self, task: Task) -> dict[str, Any]:
        """The defaults that depended on the data."""
        return {}


class SeriesSettings(TaskSettings):
    washout: Whole | None = None
    train: Train | None = None
    test: Test | None = None

    @abstractmethod
    def undivided(self, seed: int, arrays: NamedArrays) -> Task: ...

    def build(self, seed: int, arrays: NamedArrays) -> Task:
        return tasks.divide(
            self.undivided(seed, arrays),
            washout=self.washout,
            train=self.train,
            test=self.test,
            scaling=self.chosen_scaling,
        )

    def defaults_from(self, task: Task) -> dict[str, Any]:
        return {"washout": int(task.train[0]), "train": len(task.train), "test": len(task.test)}


class GeneratedSettings(SeriesSettings):
    washout: Whole = 200
    train: Train = 3000
    test: Test = 1000

    @property
    def known_steps(self) -> int:
        return self.washout + self.train + self.test


class Narma10(GeneratedSettings):
    def undivided(self, seed: int, arrays: NamedArrays) -> Task:
        return tasks.narma(self.known_steps, seed=seed)


class SantaFe(SeriesSettings):
    scaling: Annotated[Scaling, Word] = "standardised"
    horizon: Count = 1

    def undivided(self, seed: int, arrays: NamedArrays) -> Task:
        return tasks.santa_fe(horizon=self.horizon)


class UserTable(SeriesSettings):
    file: str
    inputs: Keys | None = None
    targets: Keys | None = None
    series: Keys | None = None
    horizon: Whole | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.series and (self.inputs or self.targets):
            raise InputError("Give either series, or inputs and targets.")
        if self.targets and not self.inputs:
            raise InputError("There are targets but no inputs. Name the input columns.")
        if self.horizon == 0 and not self.inputs:
            raise InputError("With horizon = 0 the series is its own target. Give 1 or more.")
        return self

    @property
    def _horizon(self) -> int:
        return (0 if self.inputs else 1) if self.horizon is None else self.horizon

    def undivided(self, seed: int, arrays: NamedArrays) -> Task:
        if self.inputs:
            inputs = arrays.columns("task_inputs", self.file, self.inputs)
            if not self.targets:
                return tasks.from_arrays(inputs, name=self.file)
            targets = arrays.columns("task_targets", self.file, self.targets)
            return tasks.predict_ahead(inputs, self._horizon, targets, name=self.file)
        series = arrays.columns("task_series", self.file, self.series)
        if series.shape[1] > 1 and not self.series:
            raise InputError(
                f"{self.file} has {series.shape[1]} columns of numbers. Name the ones to use in "
                "task.series, or in task.inputs and task.targets."
            )
        return tasks.predict_ahead(series, self._horizon, name=self.file)

    def defaults_from(self, task: Task) -> dict[str, Any]:
        return {**super().defaults_from(task), "horizon": self._horizon}


TASKS: dict[str, type[TaskSettings]] = {
    "narma10": Narma10,
    "santa-fe": SantaFe,
    "table": UserTable,
}
