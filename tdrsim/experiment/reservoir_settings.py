"""The `[reservoir]` table, one class for each kind."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from tdrsim.core.errors import InputError, warn
from tdrsim.core.parameters import Angle, Count, Number, Size, Whole
from tdrsim.core.units import format_quantity
from tdrsim.dynamics.nodes.ikeda import DelayNode
from tdrsim.experiment.files import TableSettings
from tdrsim.experiment.node_settings import (
    NodeSettings,
    NonlinearitySettings,
    with_each_nonlinearity,
)
from tdrsim.io.settings import Settings, Word
from tdrsim.io.tables.statements import UNSTATED
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.chain import ChainReservoir
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.reservoirs.echo_state.network import EchoStateNetwork, as_sparse, usual_placement
from tdrsim.reservoirs.echo_state.topologies import Placement, Topology, with_spectral_radius
from tdrsim.reservoirs.nvar import NVAR
from tdrsim.signals.mask import random_bias

if TYPE_CHECKING:
    from tdrsim.experiment.experiment import Experiment

Fraction = Annotated[Number, Field(gt=0, le=1)]
Positive = Annotated[Number, Field(gt=0)]


class ReservoirSettings(Settings):
    kind: str

    masked: ClassVar[bool] = False

    @property
    def unread(self) -> tuple[str, ...]:
        """The tables and keys that a simulation of this reservoir does not read."""
        return "drive", "node", "mask"

    @abstractmethod
    def build(self, experiment: "Experiment") -> Reservoir: ...

    def defaults(self) -> dict[str, Any]:
        """The defaults that depend on other keys."""
        return {}


class DelaySettings(ReservoirSettings):
    masked = True

    @property
    def unread(self) -> tuple[str, ...]:
        return ("drive",)

    def build(self, experiment: "Experiment") -> Reservoir:
        options: dict[str, Any] = {}
        if experiment.has("device"):
            drive = experiment.drive_settings
            node = experiment.device.node(scale=drive.scale, bias=drive.bias)
        else:
            settings = experiment.node_settings
            options["tolerance"] = settings.tolerance
            keys = NodeSettings.model_fields.keys() - {"nonlinearity", "tolerance"}
            function = settings.build_function(experiment.arrays, experiment.function)
            node = DelayNode(function, **settings.model_dump(include=keys))
        duration = len(experiment.task.inputs) * experiment.mask.nodes * experiment.node_time
        if node.feedback_gain and node.delay > duration:
            warn(
                f"The delay of {format_quantity(node.delay, 's')} is longer than the whole run, so "
                "nothing comes round the loop. A bare number is in seconds."
            )
        return DelayReservoir(
            node,
            experiment.mask,
            node_time=experiment.node_time,
            window=experiment.mask_settings.window,
            seed=experiment.seed,
            **options,
        )


class ChainSettings(ReservoirSettings, NonlinearitySettings):
    feedback_gain: Number
    input_gain: Number
    step: Fraction = 0.1
    phase: Angle = 0.0

    masked = True

    @property
    def unread(self) -> tuple[str, ...]:
        return "drive", "node", "mask.node_time", "mask.window"

    def build(self, experiment: "Experiment") -> Reservoir:
        return ChainReservoir(
            self.build_function(experiment.arrays, experiment.function),
            experiment.mask,
            feedback_gain=self.feedback_gain,
            input_gain=self.input_gain,
            step=self.step,
            phase=self.phase,
        )


class NetworkSettings(ReservoirSettings):
    seed: Whole | None = None
    leak_rate: Fraction = 1.0
    bias: Size = 0.0


class EchoStateSettings(NetworkSettings):
    nodes: Count
    topology: Annotated[Topology, Word] = "random"
    placement: Annotated[Placement, Word] | None = None
    spectral_radius: Positive = 0.9
    input_gain: Number = 0.1
    input_fraction: Fraction = 0.1
    density: Fraction = 0.1
    radius: Count = 1
    shortcuts: Fraction = 0.05

    @property
    def unread(self) -> tuple[str, ...]:
        read = {
            "density": self.topology == "random",
            "radius": self.topology in ("ring", "lattice", "small-world"),
            "shortcuts": self.topology == "small-world",
            "input_fraction": self.defaults()["placement"] in ("generic", "selective"),
        }
        return *super().unread, *(f"reservoir.{key}" for key in read if not read[key])

    def defaults(self) -> dict[str, Any]:
        return {"placement": self.placement or usual_placement(self.topology)}

    def build(self, experiment: "Experiment") -> Reservoir:
        return EchoStateNetwork.build(
            **self.model_dump(exclude={"kind", "seed"}),
            channels=experiment.task.inputs.shape[1],
            seed=experiment.seed_or(self.seed),
        )


class MatricesSettings(TableSettings, NetworkSettings):
    file: str
    variable: str | None = None
    input_file: str | None = None
    input_variable: str | None = None
    spectral_radius: Positive | None = None
    input_gain: Number = 1.0

    def build(self, experiment: "Experiment") -> Reservoir:
        if not self.input_file and not self.input_variable:
            raise InputError("Name the input weights, in reservoir.input_file or input_variable.")
        arrays, channels = experiment.arrays, experiment.task.inputs.shape[1]
        layout = self.table_format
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
            bias=random_bias(nodes, self.bias, experiment.seed_or(self.seed)),
        )


class NvarSettings(ReservoirSettings):
    taps: Count
    degree: Count = 2
    stride: Count = 1
    product_taps: Count | None = None

    def defaults(self) -> dict[str, Any]:
        return {"product_taps": self.product_taps or self.taps}

    def build(self, experiment: "Experiment") -> Reservoir:
        return NVAR(**self.model_dump(exclude={"kind"}), channels=experiment.task.inputs.shape[1])


def _listed(variable: str | None) -> list[str] | None:
    return None if variable is None else [variable]


CHAINS: dict[str, type[ChainSettings]] = with_each_nonlinearity(ChainSettings)
RESERVOIRS: dict[str, type[ReservoirSettings]] = {
    "delay": DelaySettings,
    "chain": CHAINS["sigmoid"],
    "echo-state": EchoStateSettings,
    "matrices": MatricesSettings,
    "nvar": NvarSettings,
}
