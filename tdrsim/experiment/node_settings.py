"""The `[node]` and `[drive]` tables."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Angle, Delay, Number, Rate, Size, Time, Volts
from tdrsim.dynamics import nonlinearities
from tdrsim.dynamics.measured_curve import MeasuredCurve
from tdrsim.dynamics.nonlinearities import Nonlinearity
from tdrsim.experiment.files import NamedArrays, TableSettings
from tdrsim.experiment.task_settings import Keys
from tdrsim.io.settings import Settings
from tdrsim.reservoirs.delay import MIN_TOLERANCE

Function = Callable[[Any], Any]


class NonlinearitySettings(Settings):
    """The keys that choose f. A table that has an f derives from one of these too."""

    nonlinearity: str

    @abstractmethod
    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity: ...


class MachZehnder(NonlinearitySettings):
    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        return nonlinearities.MachZehnder()


class Sigmoid(NonlinearitySettings):
    slope: Number = 5.0

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        return nonlinearities.Sigmoid(self.slope)


class MackeyGlass(NonlinearitySettings):
    exponent: Annotated[Number, Field(gt=0)] = 1.0

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        return nonlinearities.MackeyGlass(self.exponent)


class Measured(TableSettings, NonlinearitySettings):
    curve: str | None = None
    curve_points: tuple[tuple[Number, Number], ...] | None = None
    curve_columns: Annotated[Keys, Field(min_length=2, max_length=2)] | None = None
    curve_scale: tuple[Number, Number] = (1.0, 1.0)
    smooth: bool = True
    hold_ends: bool = False

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        if (self.curve is None) == (self.curve_points is None):
            raise InputError("A measured nonlinearity needs either a curve file or curve_points.")
        points = np.reshape(self.curve_points or (), (-1, 2))
        if self.curve is not None:
            points = arrays.columns(
                "curve", self.curve, self.curve_columns, 2, table_format=self.table_format
            )
        if points.shape[1] != 2:
            raise InputError(
                f"{self.curve} has {points.shape[1]} column(s) of numbers. Name its argument and "
                "its value in curve_columns."
            )
        arguments, values = (points * self.curve_scale).T
        return MeasuredCurve(arguments, values, smooth=self.smooth, hold_ends=self.hold_ends)


class UserFunction(NonlinearitySettings):
    function: str = "f"

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        if function is None:
            raise InputError(
                f"The nonlinearity is a Python function, {self.function}, and files never run "
                f"code. From Python, call load_experiment(path, function={self.function})."
            )
        return nonlinearities.as_nonlinearity(function)


NONLINEARITIES: dict[str, type[NonlinearitySettings]] = {
    "mach-zehnder": MachZehnder,
    "sigmoid": Sigmoid,
    "mackey-glass": MackeyGlass,
    "measured": Measured,
    "function": UserFunction,
}


def with_each_nonlinearity(table: type) -> dict[str, Any]:
    return {
        kind: type(table.__name__, (table, function), {"__module__": __name__})
        for kind, function in NONLINEARITIES.items()
    }


class NodeSettings(NonlinearitySettings):
    response_time: Time
    highpass_time: Time | None = None
    delay: Delay
    feedback_gain: Number
    input_gain: Number
    phase: Angle = 0.0
    noise: Size = 0.0
    tolerance: Annotated[Number, Field(ge=MIN_TOLERANCE)] = 1e-6


NODES: dict[str, type[NodeSettings]] = with_each_nonlinearity(NodeSettings)


class DriveSettings(Settings):
    scale: Volts
    bias: Volts = 0.0
    sample_rate: Rate | None = None
