"""What a search may change, and within which ends."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdrsim.bench.file import BenchFile
from tdrsim.bench.plan import whole_points
from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.settings import normal_key
from tdrsim.signals.mask import Mask
from tdrsim.studies.sources import Instruments
from tdrsim.studies.sweeps.grid import as_read, parse_list, parse_range, range_ends
from tdrsim.studies.validation import has_fixed_data, training_part

_SPARE, _TAIL = 1.02, 0.995
_RATIOS = (0.6, 3.2)
_DRAWN_MASKS = ("uniform", "binary", "multilevel", "maximum-length")


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    logarithmic: bool = False


Dimension = Range | list[Any]


def ends_of(dimension: Dimension) -> list[Any]:
    return [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension


@dataclass(frozen=True)
class Space:
    """A dimension is a key of the experiment, or one of these, which stand for one:

    ``peak`` is the largest drive, in volts or as f's argument; ``ratio`` the delay over a step.
    """

    experiment: Experiment
    dimensions: dict[str, Dimension]
    max_volts: float | None = None
    bench: Instruments | None = None

    def settings(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        settings = {
            key: _short(value) for key, value in chosen.items() if "." in key or key == "seed"
        }
        experiment = self.experiment.with_settings(settings)
        driven = self.max_volts is not None
        if "ratio" in chosen:
            step = chosen["ratio"] * experiment.mask.nodes
            if driven:
                settings["mask.node_time"] = _short(_delay_of(experiment) / step, 5)
            else:
                settings["node.delay"] = _short(step * experiment.node_time, 6)
        rated = driven or (experiment.has("drive") and experiment.drive_settings.sample_rate)
        if rated and "mask.node_time" in settings:
            settings |= self.playable(settings["mask.node_time"])
        if "peak" in chosen:
            gain = _short(chosen["peak"] / (greatest_input(experiment, driven=driven) or 1.0))
            settings[_gain_key(experiment, driven)] = gain
        return settings

    def start(self) -> dict[str, Any]:
        """The experiment as it stands, brought within the ends."""
        experiment, chosen = self.experiment, {}
        for name, dimension in self.dimensions.items():
            if name == "peak":
                driven = self.max_volts is not None
                gain = experiment.value(_gain_key(experiment, driven))
                value = abs(gain) * greatest_input(experiment, driven=driven)
            elif name == "ratio":
                value = _delay_of(experiment) / (experiment.mask.nodes * experiment.node_time)
            else:
                value = experiment.value(name)
            if isinstance(dimension, Range):
                chosen[name] = min(max(value or 0, dimension.low), dimension.high)
            else:
                chosen[name] = value if value in dimension else dimension[0]
        return chosen

    def playable(self, slot: float) -> dict[str, float]:
        nearest = [self.bench.nearest_rate] if self.bench else []
        return dict(
            zip(("mask.node_time", "drive.sample_rate"), whole_points(slot, *nearest), strict=True)
        )


def greatest_input(experiment: Experiment, *, driven: bool) -> float:
    """The most that ``|J|`` can be, on this seed or another."""
    mask, settings = experiment.mask, experiment.mask_settings
    reach = input_reach(experiment, mask, driven=driven)
    if settings.kind in _DRAWN_MASKS and settings.seed is None:
        return float(reach.sum() + settings.bias)
    return float((np.abs(mask.weights) @ reach + np.abs(mask.bias)).max())


def input_reach(experiment: Experiment, mask: Mask, *, driven: bool) -> Floats:
    """For each of the mask's columns. Other seeds reach further, the more so in a long tail.

    Where a device is ``driven``, its limits have to hold for the test rows' inputs too.
    """
    inputs = experiment.task.inputs if driven else _visible_inputs(experiment)
    tail, most = np.quantile(np.abs(inputs), [_TAIL, 1], axis=0)
    reach: Floats = _SPARE * most + (not has_fixed_data(experiment)) * (most - tail)
    return reach[[channel for channel, _ in mask.columns]]


def _visible_inputs(experiment: Experiment) -> Floats:
    """A generated task's own test rows are never reported: those of fresh seeds are."""
    task = experiment.task
    return (training_part(task) if has_fixed_data(experiment) else task).inputs


def space_of(experiment: Experiment, over: Mapping[str, Any], bench: Instruments | None) -> Space:
    """``over`` names the dimensions; if it is empty, the usual ones for this source are taken."""
    max_volts = bench.max_volts if bench else None
    if max_volts is None and experiment.has("device"):
        max_volts = 2 * abs(experiment.device.v_pi_drive)
    if over:
        dimensions = {normal_key(key): _dimension(experiment, key, over[key]) for key in over}
    elif max_volts is not None:
        dimensions = _of_a_drive(experiment, bench.file if bench else None, max_volts) | _of_a_mask(
            experiment
        )
    else:
        dimensions = _of_a_model(experiment) | _of_a_mask(experiment)
    return Space(experiment, dimensions, max_volts, bench)


def _dimension(experiment: Experiment, key: str, given: Any) -> Dimension:
    parsed = (
        (list(given[:2]), given[2:] == ("log",)) if isinstance(given, tuple) else parse_range(given)
    )
    if parsed is None and (values := parse_list(given)):
        return [
            as_read(experiment.with_settings({key: one}), normal_key(key), one) for one in values
        ]
    ends, logarithmic = parsed or ([], False)
    if len(ends) != 2:
        raise InputError(f"{key}={given} is no range to search. Write LOW:HIGH, as in 0.1:0.9.")
    low, high = range_ends(experiment, key, ends, logarithmic)
    if not low < high:
        raise InputError(f"{key}={given} is an empty range. Give its low end first.")
    return Range(low, high, logarithmic)


def _of_a_drive(
    experiment: Experiment, bench: BenchFile | None, most: float
) -> dict[str, Dimension]:
    """Only what a bench can set."""
    dimensions: dict[str, Dimension] = {"peak": Range(most / 30, most / 1.001, True)}
    device = experiment.device if experiment.has("device") else None
    if bench and bench.bias and (device is None or device.v_pi_bias):
        dimensions["drive.bias"] = Range(bench.bias.min_volts, bench.bias.max_volts)
    elif not bench and device and device.v_pi_bias:
        dimensions["drive.bias"] = Range(0.0, 2 * abs(device.v_pi_bias))
    if device or experiment.has("node"):
        return dimensions | {"ratio": Range(*_RATIOS)}
    return dimensions | {
        "mask.node_time": Range(experiment.node_time / 2, 2 * experiment.node_time, True)
    }


def _of_a_model(experiment: Experiment) -> dict[str, Dimension]:
    kind = experiment.reservoir_settings.kind
    if kind == "delay":
        response = experiment.node_settings.response_time
        return {
            "node.feedback_gain": Range(0.2, 1.0),
            "peak": Range(0.01, 2.0, True),
            "node.phase": Range(-math.pi * 3 / 4, math.pi / 4),
            "mask.node_time": Range(0.3 * response, 6 * response, True),
            "ratio": Range(*_RATIOS),
        }
    if kind == "chain":
        return {
            "reservoir.feedback_gain": Range(0.1, 1.0),
            "peak": Range(0.01, 2.0, True),
            "reservoir.step": Range(0.03, 1.0, True),
            "reservoir.phase": Range(-1.0, 1.0),
        }
    if kind == "nvar":
        raise InputError("NVAR has no gains to search. Name its keys with --over.")
    return {
        "reservoir.spectral_radius": Range(0.2, 1.3),
        "reservoir.input_gain": Range(0.005, 5.0, True),
        "reservoir.leak_rate": Range(0.05, 1.0),
        "reservoir.bias": Range(0.0, 1.5),
    }


def _of_a_mask(experiment: Experiment) -> dict[str, Dimension]:
    dimensions: dict[str, Dimension] = {}
    if not experiment.reservoir_settings.masked:
        return dimensions
    if experiment.task_settings.chosen_scaling == "none":
        dimensions["task.scaling"] = ["none", "centred"]
    if experiment.mask_settings.kind == "uniform":
        dimensions["mask.bias"] = Range(0.0, 2 * float(np.abs(_visible_inputs(experiment)).max()))
    return dimensions


def _delay_of(experiment: Experiment) -> float:
    return (experiment.device if experiment.has("device") else experiment.node_settings).delay


def _gain_key(experiment: Experiment, driven: bool) -> str:
    if driven:
        return "drive.scale"
    return (
        "node.input_gain"
        if experiment.reservoir_settings.kind == "delay"
        else "reservoir.input_gain"
    )


def _short(value: Any, digits: int = 5) -> Any:
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
