"""Thelen and Ravindra: four topologies and two input placements, on three tasks."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tdrsim import tasks
from tdrsim.core.checks import Floats
from tdrsim.io.recording.contents import Task
from tdrsim.readout.scores import Score, score_baselines, score_states
from tdrsim.reservoirs.echo_state.network import EchoStateNetwork
from tdrsim.reservoirs.echo_state.topologies import Placement, Topology
from tdrsim.studies.papers.findings import Finding, Reproduction
from tdrsim.studies.points import run_points
from tdrsim.studies.validation import validation_task
from tdrsim.tasks.split import scale_inputs

Metric = Literal["depth", "validation_depth", "narma", "laser", "scaled_laser"]

SIZES = (25, 50, 100, 200)
PLACEMENTS: tuple[Placement, Placement] = ("generic", "selective")
RECALL_LAGS = 60
_DENSITIES = {25: (0.2, 1.0), 50: (0.1, 0.2, 1.0), 100: (0.05, 0.1, 0.2, 1.0)}
_WASHOUT = 200


@dataclass(frozen=True)
class Network:
    """``chance`` is the paper's p, and ``radius`` its r."""

    topology: Topology
    nodes: int
    placement: Placement
    radius: int = 1
    chance: float = 1.0

    @property
    def label(self) -> str:
        radius = [f"r = {self.radius}"] if self.topology != "random" else []
        chance = [f"p = {self.chance:g}"] if self.topology in ("random", "small-world") else []
        return ", ".join(radius + chance)


@dataclass(frozen=True, eq=False)
class Errors:
    """One network's test NRMSE on each task; for recall, at each lag from 1."""

    recall: Floats
    narma: float
    laser: float
    scaled_laser: float
    validation_depth: int

    @property
    def depth(self) -> int:
        return _depth(self.recall)


@dataclass(frozen=True, eq=False)
class Thelen(Reproduction):
    results: Mapping[Network, list[Errors]]
    linear_laser: float

    paper = "Thelen and Ravindra, Practical comparisons of reservoir topology performance"
    readings = (
        "There is no leak, bias or penalty, and 200 steps of washout come before the training set.",
        "Ring weights are independent in each direction, with self loops.",
        "The lattice is a torus with square neighbourhoods; r = 4 does not fit N = 25 or 50.",
        "Small-world links are added, not rewired, and the paper's p = 0.5 is read as 0.05.",
        "Recall uses the digits 0 to 9 as they are. Depth is the last lag up to which NRMSE < 0.5.",
        "The paper does not say how it scaled the laser series, so it is run raw and standardised.",
        "Each figure is a mean over the seeds, which draw both the network and the task.",
        "A topology's best network is chosen on the last fifth of the training rows.",
    )

    def mean(self, network: Network, metric: Metric) -> float:
        return float(np.mean([getattr(errors, metric) for errors in self.results[network]]))

    def findings(self) -> list[Finding]:
        ring = Network("ring", 200, "generic", radius=8)
        selective_ring = replace(ring, placement="selective")
        depths = [self.mean(network, "depth") for network in (ring, selective_ring)]
        return [
            self._number("depth", Network("random", 200, "generic"), 25, 3),
            self._number("depth", selective_ring, 35, 3),
            Finding(
                "Recall depth, ring r = 8: selective over generic",
                "nearly double",
                f"{depths[1]:.1f} / {depths[0]:.1f} = {depths[1] / depths[0]:.2f}",
                "1.5 or more",
                depths[1] >= 1.5 * depths[0],
            ),
            self._deepest_ring(selective_ring),
            *self._placement_findings(depths[1]),
            self._number("narma", Network("random", 200, "selective", chance=0.2), 0.271, 0.03),
            self._number("narma", ring, 0.269, 0.03),
            self._number("narma", selective_ring, 0.371, 0.03),
            self._number("laser", Network("random", 25, "generic", chance=0.2), 0.577, 0.03),
            self._number("laser", Network("random", 25, "selective"), 0.548, 0.03),
            self._number("laser", Network("ring", 50, "selective", radius=4), 0.505, 0.03),
            self._number("laser", Network("ring", 25, "generic", radius=4), 0.520, 0.03),
            self._laser_against_size(),
            Finding("Santa Fe NRMSE of a 20-tap linear filter", "", f"{self.linear_laser:.3f}"),
        ]

    def _number(self, metric: Metric, network: Network, paper: float, margin: float) -> Finding:
        title = {"depth": "Recall depth", "narma": "NARMA-10 NRMSE", "laser": "Santa Fe NRMSE"}[
            metric
        ]
        values = [getattr(errors, metric) for errors in self.results[network]]
        digits = 1 if metric == "depth" else 3
        measured = f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"
        if metric == "laser":
            measured += f" raw, {self.mean(network, 'scaled_laser'):.3f} standardised"
        kind = f"{network.topology} {network.label}, {network.placement}"
        return Finding(
            f"{title}, {kind}, N = {network.nodes}",
            f"{paper:.{digits}f}".removesuffix(".0"),
            measured,
            f"within {margin:g}",
            bool(abs(np.mean(values) - paper) <= margin),
        )

    def _deepest_ring(self, ring: Network) -> Finding:
        depths = [self.mean(replace(ring, radius=radius), "depth") for radius in (1, 2, 4, 8)]
        return Finding(
            f"Recall depth (of {RECALL_LAGS} tried), selective ring, N = 200, r = 1, 2, 4, 8",
            "deepest at r = 8",
            ", ".join(f"{depth:.1f}" for depth in depths),
            "within 3 of the deepest",
            depths[-1] >= max(depths) - 3,
        )

    def _placement_findings(self, ring_depth: float) -> list[Finding]:
        findings = []
        for topology in ("random", "lattice", "small-world"):
            generic, selective = (self._best_depth(topology, place) for place in PLACEMENTS)
            findings.append(
                Finding(
                    f"Best recall depth, {topology}, N = 200: generic and selective",
                    "alike, and below the selective ring",
                    f"{generic:.1f} and {selective:.1f}",
                    "within 3, and below it",
                    abs(generic - selective) <= 3 and max(generic, selective) < ring_depth,
                )
            )
        return findings

    def _best_depth(self, topology: str, placement: Placement) -> float:
        rivals = [
            network
            for network in self.results
            if (network.topology, network.nodes, network.placement) == (topology, 200, placement)
        ]
        return self.mean(max(rivals, key=lambda one: self.mean(one, "validation_depth")), "depth")

    def _laser_against_size(self) -> Finding:
        metrics: tuple[Metric, Metric] = ("laser", "scaled_laser")
        raw, scaled = (
            [
                self.mean(Network("random", nodes, "generic", chance=0.2), metric)
                for nodes in (25, 200)
            ]
            for metric in metrics
        )
        return Finding(
            "Santa Fe NRMSE, random p = 0.2, from N = 25 to 200",
            "worse with size",
            "{:.3f} to {:.3f} raw, {:.3f} to {:.3f} standardised".format(*raw, *scaled),
            "rises",
            raw[1] > raw[0] or scaled[1] > scaled[0],
        )


def networks(quick: bool) -> list[Network]:
    found = []
    for nodes, placement in itertools.product(SIZES, PLACEMENTS):
        base = Network("random", nodes, placement)
        found += [replace(base, chance=chance) for chance in _DENSITIES[min(nodes, 100)]]
        found += [replace(base, topology="ring", radius=radius) for radius in (1, 2, 4, 8)]
        radii = (1, 2, 4) if nodes >= 100 else (1, 2)
        found += [replace(base, topology="lattice", radius=radius) for radius in radii]
        if nodes >= 100:
            worlds = itertools.product((1, 2, 4, 8), (0.1,) if quick else (0.05, 0.1, 0.2))
            found += [Network("small-world", nodes, placement, *world) for world in worlds]
    return [network for network in found if not quick or network.nodes != 100]


def reproduce_thelen(quick: bool, workers: int | None) -> Thelen:
    points = list(itertools.product(networks(quick), range(2 if quick else 15)))
    results: dict[Network, list[Errors]] = {}
    outcomes = run_points(measure, points, "Networks", workers)
    for (network, _), outcome in zip(points, outcomes, strict=True):
        results.setdefault(network, []).append(outcome.unwrap())
    return Thelen(quick, results, score_baselines(_lasers()[0], features=1)[0].nrmse)


@functools.cache
def _lasers() -> list[Task]:
    raw = tasks.divide(tasks.santa_fe(), washout=_WASHOUT, train=6000, test=3000)
    return [raw, scale_inputs(raw, "standardised")]


def measure(point: tuple[Network, int]) -> Errors:
    network, seed = point
    reservoir = EchoStateNetwork.build(
        network.nodes,
        network.topology,
        placement=network.placement,
        density=network.chance,
        shortcuts=network.chance,
        radius=network.radius,
        seed=seed,
    )
    steps = _WASHOUT + 3000
    drawn = [tasks.digit_recall(steps, lags=RECALL_LAGS, seed=seed), tasks.narma(steps, seed=seed)]
    digits, narma = (tasks.divide(task, washout=_WASHOUT, train=2000) for task in drawn)
    states = reservoir.run(digits.inputs)
    recall, validation = (
        _nrmse_by_lag(score_states(states, task, penalty=0.0))
        for task in (digits, validation_task(digits))
    )
    narma_nrmse, laser, scaled_laser = (
        score_states(reservoir.run(task.inputs), task, penalty=0.0).nrmse
        for task in (narma, *_lasers())
    )
    return Errors(recall, narma_nrmse, laser, scaled_laser, _depth(validation))


def _nrmse_by_lag(recall: Score) -> Floats:
    squared = np.mean((recall.predicted - recall.targets) ** 2, axis=0)
    nrmse: Floats = np.sqrt(squared / recall.targets.var(axis=0))
    return nrmse


def _depth(recall: Floats) -> int:
    return int(np.append(recall < 0.5, False).argmin())
