"""Tables that are derived from a declaration, and the keys that choose their nonlinearity."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field, create_model

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Number, declared
from tdrsim.dynamics.measured_curve import MeasuredCurve
from tdrsim.dynamics.nonlinearities import BUILT_IN, Nonlinearity, as_nonlinearity
from tdrsim.experiment.files import NamedArrays, TableSettings
from tdrsim.experiment.task_settings import Keys
from tdrsim.io.settings import Settings, schema_of

Function = Callable[[Any], Any]


class DeclaredSettings(Settings):
    """Its keys are the parameters of ``declaration``, and those of its nonlinearity."""

    declaration: ClassVar[Callable[..., Any]]

    def make(self, arrays: NamedArrays, function: Function | None, **given: Any) -> Any:
        arguments = self._arguments(type(self).declaration) | given
        if "nonlinearity" in arguments:
            arguments["nonlinearity"] = self.build_function(arrays, function)
        return type(self).declaration(**arguments)

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        kind = BUILT_IN[vars(self)["nonlinearity"]]
        return kind(**self._arguments(kind))

    def _arguments(self, target: Callable[..., Any]) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in declared(target)}


Declared = TypeVar("Declared", bound=DeclaredSettings)


@functools.cache
def settings_of(target: Callable[..., Any], base: type[Declared], *given: str) -> type[Declared]:
    """``base``, with a key for each parameter of ``target`` that `make` will not be ``given``."""
    if "nonlinearity" in declared(target) and "nonlinearity" not in base.model_fields:
        base = create_model(base.__name__, __base__=base, nonlinearity=(str, ...))
    settings = schema_of(target, base, *given)
    settings.declaration = target
    return settings


@functools.cache
def with_nonlinearity(table: type[Settings], part: type[Settings]) -> type[Settings]:
    return type(table.__name__, (part, table), {"__module__": __name__})


class Measured(TableSettings, DeclaredSettings):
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


class UserFunction(DeclaredSettings):
    function: str = "f"

    def build_function(self, arrays: NamedArrays, function: Function | None) -> Nonlinearity:
        if function is None:
            raise InputError(
                f"The nonlinearity is a Python function, {self.function}, and files never run "
                f"code. From Python, call load_experiment(path, function={self.function})."
            )
        return as_nonlinearity(function)


NONLINEARITIES: dict[str, type[DeclaredSettings]] = {
    **{name: schema_of(kind, DeclaredSettings) for name, kind in BUILT_IN.items()},
    "measured": Measured,
    "function": UserFunction,
}
