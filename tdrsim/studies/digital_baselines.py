"""The digital reservoirs that a recording is compared with, and the search of their gains."""

import functools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.seeds import random_stream
from tdrsim.io.recording.contents import UNUSED, Task
from tdrsim.readout.scores import Score, score_states, validation_nmse
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.echo_state.network import EchoStateNetwork
from tdrsim.reservoirs.echo_state.topologies import Placement, Topology
from tdrsim.reservoirs.nvar import NVAR, count_products
from tdrsim.signals.mask import random_bias
from tdrsim.signals.state_noise import degrade

Gains = Mapping[str, float]
Kind = Literal["recording", "baseline", "rival"]

# Each is tried in turn with the others at their best so far. The first values are the start.
_NETWORK_SEARCH: list[tuple[str, tuple[float, ...]]] = [
    ("input_gain", (0.1, 0.02, 0.5, 2.0)),
    ("bias", (0.2, 0.0, 1.0)),
    ("spectral_radius", (0.9, 0.5, 0.75, 0.99)),
    ("leak_rate", (1.0, 0.5, 0.15)),
    ("input_gain", (0.002, 0.007, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0)),
]
_NVAR_SEARCH: list[tuple[str, tuple[float, ...]]] = [
    ("degree", (2, 3, 4)),
    ("product_share", (1.0, 0.75, 0.5, 0.25)),
    ("stride", (1, 2, 4)),
]
_SEARCHED_ROWS = 10_000
_LINKS_PER_NODE = 10


@dataclass(frozen=True)
class Baseline:
    """A topology and placement, or with neither, NVAR. ``noise`` and ``bits`` degrade it."""

    nodes: int
    topology: Topology | None = None
    placement: Placement | None = None
    noise: float = 0.0
    bits: float | None = None

    @property
    def name(self) -> str:
        return f"{self.topology}, {self.placement}" if self.topology else "NVAR"

    def build(self, gains: Gains, channels: int, seed: int) -> Reservoir:
        if self.topology is None:
            return _largest_nvar(self.nodes, channels, gains)
        unit = _unit_network(self, channels, seed)
        return EchoStateNetwork(
            gains["spectral_radius"] * unit.weights,
            gains["input_gain"] / math.sqrt(channels) * unit.input_weights,
            leak_rate=gains["leak_rate"],
            bias=random_bias(self.nodes, gains["bias"], seed),
        )

    def states(self, gains: Gains, task: Task, seed: int, steps: int | None = None) -> Floats:
        states = self.build(gains, task.inputs.shape[1], seed).run(task.inputs[:steps])
        if not self.noise and self.bits is None:
            return states
        training = states[task.train[task.train < len(states)][:_SEARCHED_ROWS]]
        return degrade(states, training, self.noise, self.bits, random_stream(seed, "noise"))


@dataclass(frozen=True)
class Entry:
    """One line of a comparison. ``nmse`` and ``error_rates`` hold a value for each seed.

    In results, "baseline" is the kind of those that `score` gives, and "rival" of this module's.
    """

    name: str
    kind: Kind
    features: int
    nmse: list[float]
    error_rates: list[float]
    gains: Gains

    @classmethod
    def of(cls, name: str, kind: Kind, scores: Sequence[Score], gains: Gains) -> Self:
        rates = [score.tally.error_rate for score in scores if score.tally]
        features = len(scores[0].readout.weights)
        return cls(name, kind, features, [score.nmse for score in scores], rates, gains)

    def as_dict(self) -> dict[str, Any]:
        summary = {"name": self.name, "kind": self.kind, "features": self.features}
        for name, values in [("nmse", self.nmse), ("error_rate", self.error_rates)]:
            if values:
                spread = statistics.stdev(values) if len(values) > 1 else None
                summary |= {name: statistics.fmean(values), f"{name}_spread": spread}
        return {**summary, "seeds": len(self.nmse), "gains": dict(self.gains)}


def baselines_of(nodes: int, noise: float, bits: float | None) -> list[Baseline]:
    placements: tuple[Placement, ...] = ("generic", "selective")
    kinds: list[tuple[Topology | None, Placement | None]] = [(None, None)]
    kinds += [(topology, placement) for topology in get_args(Topology) for placement in placements]
    kinds += [("random", "full"), ("cycle", "signs")]
    return [Baseline(nodes, topology, placement, noise, bits) for topology, placement in kinds]


def standardised(task: Task) -> Task:
    """The gains that are searched suit inputs of unit size. Rests stay at zero."""
    training = task.inputs[task.train]
    inputs = (task.inputs - training.mean(axis=0)) / np.where(
        training.std(axis=0), training.std(axis=0), 1
    )
    if task.sequences is not None:
        inputs[task.split == UNUSED] = 0.0
    return replace(task, inputs=inputs)


def try_baseline(task: Task, seeds: int, baseline: Baseline) -> Entry:
    """Search the gains on training rows with one seed, then score them on ``seeds`` others."""
    gains = _search(baseline, task)
    random = baseline.topology is not None or baseline.noise > 0
    scores = [
        score_states(baseline.states(gains, task, seed), task)
        for seed in range(1, 1 + (seeds if random else 1))
    ]
    return Entry.of(baseline.name, "rival", scores, gains)


def _search(baseline: Baseline, task: Task) -> Gains:
    plan = _NETWORK_SEARCH if baseline.topology else _NVAR_SEARCH
    best = {name: values[0] for name, values in reversed(plan)}
    errors: dict[tuple[float, ...], float] = {}

    def error(gains: Gains) -> float:
        key = tuple(gains.values())
        if key not in errors:
            errors[key] = _validation_error(baseline, gains, task)
        return errors[key]

    for name, values in plan:
        best = min([best, *({**best, name: value} for value in values)], key=error)
    return best


def _validation_error(baseline: Baseline, gains: Gains, task: Task) -> float:
    steps = task.train[:_SEARCHED_ROWS][-1] + 1 if task.sequences is None else None
    return validation_nmse(baseline.states(gains, task, 0, steps), task)


@functools.lru_cache(maxsize=2)
def _unit_network(baseline: Baseline, channels: int, seed: int) -> EchoStateNetwork:
    """With gains of 1, so that a search finds the spectral radius only once."""
    assert baseline.topology is not None
    return EchoStateNetwork.build(
        baseline.nodes,
        baseline.topology,
        placement=baseline.placement,
        spectral_radius=1.0,
        input_gain=1.0,
        channels=channels,
        density=min(max(0.1, _LINKS_PER_NODE / baseline.nodes), 1.0),
        radius=1 if baseline.topology == "lattice" else min(8, max((baseline.nodes - 1) // 4, 1)),
        seed=seed,
    )


def _largest_nvar(nodes: int, channels: int, gains: Gains) -> NVAR:
    """Products fill up to ``product_share`` of the features, and plain taps the rest."""
    if nodes < channels:
        raise InputError(f"One tap of {channels} inputs is already more than {nodes} features.")
    degree, taps = int(gains["degree"]), 0

    def size(taps: int) -> int:
        return taps * channels + count_products(taps * channels, degree)

    while size(taps + 1) <= gains["product_share"] * nodes:
        taps += 1
    return NVAR(
        taps + (nodes - size(taps)) // channels,
        degree=degree if taps else 1,
        stride=int(gains["stride"]),
        channels=channels,
        product_taps=taps or None,
    )
