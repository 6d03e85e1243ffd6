"""What a search can turn: a model's own parameters, or else what a bench can set.

A dimension is a key of the experiment, or one of these, which stand for one: ``peak`` is the
largest drive, in volts or as the node sees it, and ``ratio`` is the delay over an input step.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Range, Tuned
from tdrsim.experiment.experiment import Experiment

_RATIOS = Range(0.6, 3.2)


@dataclass(frozen=True)
class Knobs(ABC):
    max_volts: float | None = None
    nearest_rate: Callable[[float], float] | None = None
    """The generator's sample rate for the one that is wanted."""

    @abstractmethod
    def usual(self, experiment: Experiment) -> dict[str, Range]:
        """What is searched if the user names nothing."""

    @abstractmethod
    def gain_key(self, experiment: Experiment) -> str:
        """The key that sets the peak."""

    @abstractmethod
    def timing(self, experiment: Experiment, delay_slots: float) -> dict[str, float]:
        """The setting that makes the delay so many slots long."""


class ModelKnobs(Knobs):
    def usual(self, experiment: Experiment) -> dict[str, Range]:
        ranges: dict[str, Range] = {}
        for key, tuned in _tuned(experiment).items():
            if tuned.of == "value" or (tuned.of == "peak" and "peak" in ranges):
                ranges[key] = tuned
            else:
                ranges.setdefault(tuned.of, tuned)
        if experiment.solver and (response := experiment.node.time_scales.response):
            slot = experiment.node_time
            ranges["mask.node_time"] = Range(
                min(0.3 * response, slot), max(6 * response, slot), True
            )
        if not ranges:
            raise InputError(
                f"This {experiment.reservoir_settings.kind} reservoir has no gains to search. "
                "Name its keys with --over."
            )
        return dict(sorted(ranges.items(), key=lambda item: item[0] == "ratio"))

    def gain_key(self, experiment: Experiment) -> str:
        return _key_of("peak", experiment)

    def timing(self, experiment: Experiment, delay_slots: float) -> dict[str, float]:
        key = _key_of("ratio", experiment)
        if experiment.value(key) is None:
            return {f"{key}_ratio": float(f"{delay_slots / experiment.mask.nodes:.6g}")}
        return {key: float(f"{delay_slots * experiment.node_time:.6g}")}


@dataclass(frozen=True)
class DriveKnobs(Knobs):
    max_volts: float
    bias: Range | None = None

    def usual(self, experiment: Experiment) -> dict[str, Range]:
        ranges = {"peak": Range(self.max_volts / 30, self.max_volts / 1.001, True)}
        if self.bias:
            ranges["drive.bias"] = self.bias
        if delay_of(experiment):
            return ranges | {"ratio": _RATIOS}
        slot = experiment.node_time
        return ranges | {"mask.node_time": Range(slot / 2, 2 * slot, True)}

    def gain_key(self, experiment: Experiment) -> str:
        return "drive.scale"

    def timing(self, experiment: Experiment, delay_slots: float) -> dict[str, float]:
        return {"mask.node_time": float(f"{delay_of(experiment) / delay_slots:.5g}")}


def delay_of(experiment: Experiment) -> float:
    """Of several, the first."""
    return next(iter(scales.delays), 0.0) if (scales := experiment.time_scales) else 0.0


def _tuned(experiment: Experiment) -> dict[str, Tuned]:
    name = "node" if experiment.reservoir_settings.kind == "delay" else "reservoir"
    declared = experiment.declarations(name).items()
    tuned = {f"{name}.{key}": tuned for key, one in declared for tuned in one.markers(Tuned)}
    # A list of delays is left as it is.
    several = (key for key, one in tuned.items() if one.of == "ratio")
    lists = [
        key
        for key in several
        if list in {type(experiment.value(key + end)) for end in ("", "_ratio")}
    ]
    return {key: one for key, one in tuned.items() if key not in lists}


def _key_of(role: str, experiment: Experiment) -> str:
    return next(key for key, tuned in _tuned(experiment).items() if tuned.of == role)
