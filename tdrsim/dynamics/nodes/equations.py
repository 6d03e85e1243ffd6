"""A user's own system, as text."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tdrsim.core.errors import InputError
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.equations.written import model_of, parts_of
from tdrsim.dynamics.system import DelaySystem

# From Python a complex number is welcome too. It is kept as the pair that a file would have.
if TYPE_CHECKING:
    Complex = Any
else:
    Complex = float | tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Equations(DelaySystem):
    """Delay differential equations, which are parsed and compiled, and never run as Python.

    ``derivatives`` gives each variable's, and ``output`` what is read: one text, or several. In
    them ``J`` is the masked input, and ``x(t - tau)`` a variable's earlier value. ``definitions``
    name shared parts. A variable is complex if its ``past`` is, and its past is zero unless given.
    ``noise`` is the strength σ of white noise in a derivative. Times are in the unit of the
    reservoir's ``node_time``.

    >>> lowpass = td.Equations(derivatives={"x": "(J - x) / T"}, parameters={"T": 2}, output="x")
    >>> reservoir = td.DelayReservoir(lowpass, td.Mask([1.0]), node_time=2.0, window=(1, 1))
    >>> reservoir.run([1, 1]).round(4).tolist()  # 1 - exp(-t / T)
    [[0.6321], [0.8647]]
    """

    derivatives: Mapping[str, str]
    output: str | tuple[str, ...]
    parameters: Mapping[str, Complex] = field(default_factory=dict)
    definitions: Mapping[str, str] = field(default_factory=dict)
    past: Mapping[str, Complex] = field(default_factory=dict)
    noise: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("derivatives", "parameters", "definitions", "past", "noise"):
            table = getattr(self, name)
            if not isinstance(table, Mapping) or not all(isinstance(key, str) for key in table):
                raise InputError(f"{name} is {table!r}. Give a dictionary, by name.")
            if name in ("derivatives", "definitions"):
                vars(self)[name] = {key: str(text) for key, text in table.items()}
            else:
                parts = {key: parts_of(f"{name}.{key}", value) for key, value in table.items()}
                vars(self)[name] = {
                    key: one if len(one) > 1 else one[0] for key, one in parts.items()
                }
        if not isinstance(self.output, str):
            if not isinstance(self.output, list | tuple):
                raise InputError(f'output is {self.output!r}. Give text, such as "abs(E)**2".')
            vars(self)["output"] = tuple(map(str, self.output))
        super().__post_init__()

    @functools.cached_property
    def form(self) -> Model:
        outputs = [self.output] if isinstance(self.output, str) else self.output
        return model_of(
            self.derivatives, outputs, self.parameters, self.past, self.noise, self.definitions
        )
