"""The `[reservoir]` table, one class for each kind."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from tdrsim.errors import InputError
from tdrsim.models.delay.node import DelayNode
from tdrsim.models.delay.reservoir import DelayReservoir
from tdrsim.reservoir import Reservoir
from tdrsim.settings import Settings

if TYPE_CHECKING:
    from tdrsim.experiment.experiment import Experiment


class ReservoirSettings(Settings):
    kind: str

    unread: ClassVar[tuple[str, ...]]
    """The tables and keys that a simulation of this kind does not read."""

    @abstractmethod
    def build(self, experiment: "Experiment") -> Reservoir: ...


class DelaySettings(ReservoirSettings):
    unread = ("drive",)

    def build(self, experiment: "Experiment") -> Reservoir:
        node, mask = experiment.node_settings, experiment.mask_settings
        if mask.node_time is None:
            raise InputError('mask.node_time is missing. Give a slot\'s length, such as "160 ns".')
        return DelayReservoir(
            DelayNode(
                node.build_function(experiment.arrays, experiment.function),
                response_time=node.response_time,
                highpass_time=node.highpass_time,
                delay=node.delay,
                feedback_gain=node.feedback_gain,
                input_gain=node.input_gain,
                phase=node.phase,
                noise=node.noise,
            ),
            experiment.mask,
            node_time=mask.node_time,
            window=mask.window,
            tolerance=node.tolerance,
            seed=experiment.seed,
        )


RESERVOIRS: dict[str, type[ReservoirSettings]] = {"delay": DelaySettings}
