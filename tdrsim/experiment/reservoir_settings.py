"""The `[reservoir]` table, one class for each kind."""

import dataclasses
from abc import abstractmethod
from typing import Any, ClassVar, Protocol, cast

from pydantic import ConfigDict

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Number, Whole
from tdrsim.experiment.files import NamedArrays, TableSettings
from tdrsim.experiment.nonlinearity_settings import DeclaredSettings, Function, settings_of
from tdrsim.io.recording.contents import Task
from tdrsim.io.settings import Settings
from tdrsim.io.tables.statements import UNSTATED
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.chain import ChainReservoir
from tdrsim.reservoirs.echo_state.network import (
    Bias,
    EchoStateNetwork,
    InputGain,
    LeakRate,
    SpectralRadius,
    as_sparse,
    usual_placement,
)
from tdrsim.reservoirs.echo_state.topologies import with_spectral_radius
from tdrsim.reservoirs.nvar import NVAR
from tdrsim.signals.mask import Mask, random_bias


class Parts(Protocol):
    """What an `Experiment` gives a reservoir to be built from."""

    arrays: NamedArrays
    function: Function | None
    own_reservoir: Reservoir | None

    @property
    def task(self) -> Task: ...
    @property
    def mask(self) -> Mask: ...
    def seed_or(self, own: int | None) -> int: ...
    def delay_reservoir(self, seed: int) -> Reservoir: ...


class ReservoirSettings(Settings):
    kind: str

    masked: ClassVar[bool] = False

    @property
    def unread(self) -> tuple[str, ...]:
        """The tables and keys that a simulation of this reservoir does not read."""
        return "drive", "node", "mask"

    @abstractmethod
    def build(self, parts: Parts) -> Reservoir: ...

    def defaults(self) -> dict[str, Any]:
        """The defaults that depend on other keys."""
        return {}


class _Delay(ReservoirSettings):
    seed: Whole | None = None

    masked = True

    @property
    def unread(self) -> tuple[str, ...]:
        return ("drive",)

    def build(self, parts: Parts) -> Reservoir:
        return parts.delay_reservoir(parts.seed_or(self.seed))


class _Chain(ReservoirSettings, DeclaredSettings):
    nonlinearity: str = "sigmoid"

    masked = True

    @property
    def unread(self) -> tuple[str, ...]:
        return "drive", "node", "mask.node_time", "mask.window"

    def build(self, parts: Parts) -> Any:
        return self.make(parts.arrays, parts.function, mask=parts.mask)


class _EchoState(ReservoirSettings, DeclaredSettings):
    seed: Whole | None = None

    @property
    def unread(self) -> tuple[str, ...]:
        topology = vars(self)["topology"]
        read = {
            "density": topology == "random",
            "radius": topology in ("ring", "lattice", "small-world"),
            "shortcuts": topology == "small-world",
            "input_fraction": self.defaults()["placement"] in ("generic", "selective"),
        }
        return *super().unread, *(f"reservoir.{key}" for key in read if not read[key])

    def defaults(self) -> dict[str, Any]:
        return {"placement": vars(self)["placement"] or usual_placement(vars(self)["topology"])}

    def build(self, parts: Parts) -> Any:
        channels = parts.task.inputs.shape[1]
        return self.make(parts.arrays, None, channels=channels, seed=parts.seed_or(self.seed))


class _Matrices(TableSettings, ReservoirSettings):
    seed: Whole | None = None
    file: str
    variable: str | None = None
    input_file: str | None = None
    input_variable: str | None = None
    spectral_radius: SpectralRadius | None = None
    input_gain: InputGain = 1.0
    leak_rate: LeakRate = 1.0
    bias: Bias = 0.0

    def build(self, parts: Parts) -> Reservoir:
        if not self.input_file and not self.input_variable:
            raise InputError("Name the input weights, in reservoir.input_file or input_variable.")
        arrays, channels, layout = parts.arrays, parts.task.inputs.shape[1], self.table_format
        weights = as_sparse(
            arrays.columns("weights", self.file, _listed(self.variable), table_format=layout)
        )
        nodes = weights.shape[0]
        inputs = arrays.columns(
            "input_weights",
            self.input_file or self.file,
            _listed(self.input_variable),
            channels,
            rows=nodes,
            table_format=UNSTATED if self.input_file else layout,
        )
        if not weights.nnz:
            raise InputError(f"The weights in {self.file} are all zero. Name the right matrix.")
        if self.spectral_radius is not None:
            weights = with_spectral_radius(weights, self.spectral_radius)
        return EchoStateNetwork(
            weights,
            self.input_gain
            * (inputs.T if inputs.shape == (channels, nodes) != (nodes, channels) else inputs),
            leak_rate=self.leak_rate,
            bias=random_bias(nodes, self.bias, parts.seed_or(self.seed)),
        )


class _Nvar(ReservoirSettings, DeclaredSettings):
    def defaults(self) -> dict[str, Any]:
        return {"product_taps": vars(self)["product_taps"] or vars(self)["taps"]}

    def build(self, parts: Parts) -> Any:
        return self.make(parts.arrays, None, channels=parts.task.inputs.shape[1])


class _Python(ReservoirSettings):
    """Any object that is a reservoir. Further keys replace its fields, if it is a dataclass."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number]
    object: str

    def build(self, parts: Parts) -> Reservoir:
        own: Any = parts.own_reservoir
        if own is None:
            raise InputError(
                f"The reservoir is a Python object, a {self.object}, and files never run code. "
                "From Python, call load_experiment(path, reservoir=...)."
            )
        changes = {key: self._fitted_to(own, key) for key in self.__pydantic_extra__}
        return cast("Reservoir", dataclasses.replace(own, **changes) if changes else own)

    def _fitted_to(self, own: Any, key: str) -> float:
        known = dataclasses.fields(own) if dataclasses.is_dataclass(own) else ()
        field = next((one for one in known if one.name == key and one.init), None)
        if field is None:
            raise InputError(f"reservoir.{key} is no field of a {self.object}.")
        value = self.__pydantic_extra__[key]
        if field.type not in (int, "int"):
            return value
        if not value.is_integer():
            raise InputError(f"reservoir.{key} is {value:g}. Give a whole number, or list several.")
        return int(value)


def _listed(variable: str | None) -> list[str] | None:
    return None if variable is None else [variable]


RESERVOIRS: dict[str, type[ReservoirSettings]] = {
    "delay": _Delay,
    "chain": settings_of(ChainReservoir, _Chain, "mask"),
    "echo-state": settings_of(EchoStateNetwork.build, _EchoState, "channels"),
    "matrices": _Matrices,
    "nvar": settings_of(NVAR, _Nvar, "channels"),
    "python": _Python,
}
