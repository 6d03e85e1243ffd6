"""What scikit-learn asks of a step in a pipeline. It is imported only if it does the asking."""

import dataclasses
import inspect
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_columns, check_count
from tdrsim.core.errors import InputError, suggest
from tdrsim.reservoirs.base import Reservoir


class Estimator:
    """Its parameters are its constructor's, and the fields within them, joined by ``__``."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        return _with_fields(own) if deep else own

    def set_params(self, **parameters: Any) -> Self:
        values = self.get_params(deep=False)
        for path, value in parameters.items():
            if path not in (known := _with_fields(values)):
                raise InputError(f"{type(self).__name__} has no {path}. {suggest(path, known)}")
            name, *inner = path.split("__")
            values[name] = _replaced(values[name], inner, value)
        vars(self).update(vars(type(self)(**values)))
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags, TransformerTags

        if hasattr(self, "transform"):
            return Tags(None, TargetTags(required=False), TransformerTags(), requires_fit=False)
        targets = TargetTags(required=True, multi_output=True)
        return Tags("regressor", targets, regressor_tags=RegressorTags())


class ReservoirTransformer(Estimator):
    """Any reservoir as a step that turns rows of inputs, in time order, into rows of states.

    Each call starts afresh. A pipeline cannot drop a washout, so the first row is held for
    ``warm_up`` steps beforehand, which brings the reservoir to its working point.

    >>> td.ReservoirTransformer(td.NVAR(2)).fit_transform(np.ones((8, 1))).shape
    (8, 5)
    """

    def __init__(self, reservoir: Reservoir, warm_up: int = 100) -> None:
        check_count(0, warm_up=warm_up)
        self.reservoir, self.warm_up = reservoir, warm_up

    def __repr__(self) -> str:
        kind, features = type(self.reservoir).__name__, self.reservoir.features
        return f"ReservoirTransformer({kind}, {features} states)"

    def fit(self, inputs: ArrayLike, targets: ArrayLike | None = None) -> Self:
        return self

    def transform(self, inputs: ArrayLike) -> Floats:
        rows = as_columns("The input", inputs)
        return self.reservoir.run(np.vstack([rows[:1].repeat(self.warm_up, 0), rows]))[
            self.warm_up :
        ]

    def fit_transform(self, inputs: ArrayLike, targets: ArrayLike | None = None) -> Floats:
        return self.transform(inputs)

    def get_feature_names_out(self, _: object = None) -> np.ndarray[Any, Any]:
        return np.array([f"state_{at + 1}" for at in range(self.reservoir.features)], object)


def _with_fields(values: dict[str, Any]) -> dict[str, Any]:
    found = dict(values)
    for name, value in values.items():
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            taken = inspect.signature(type(value)).parameters
            fields = {key: getattr(value, key) for key in taken if hasattr(value, key)}
            if len(fields) == len(taken):
                found |= {f"{name}__{key}": one for key, one in _with_fields(fields).items()}
    return found


def _replaced(holder: Any, path: list[str], value: Any) -> Any:
    """Reservoirs are immutable, so each holder on the way is made anew."""
    if not path:
        return value
    fields = {key: getattr(holder, key) for key in inspect.signature(type(holder)).parameters}
    return type(holder)(**fields | {path[0]: _replaced(fields[path[0]], path[1:], value)})
