"""Gutiérrez, San-Martín, Ortín and Pesquera: the chain reservoir on Mackey-Glass."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tdrsim import tasks
from tdrsim.core.checks import Floats
from tdrsim.dynamics.nonlinearities import Sigmoid
from tdrsim.io.recording.contents import Task
from tdrsim.readout.capacity import capacity_of_states
from tdrsim.readout.ridge import Ridge
from tdrsim.reservoirs.chain import ChainReservoir
from tdrsim.signals.mask import Mask
from tdrsim.studies.forecast import Forecast, closed_loop
from tdrsim.studies.papers.findings import Finding, Reproduction
from tdrsim.studies.points import run_points
from tdrsim.studies.validation import validation_capacity, validation_nmse_of

Result = TypeVar("Result")

LYAPUNOV_EXPONENT = 0.0051
"""Of the Mackey-Glass system, a time unit. The paper draws it but gives no number."""

_INTERVAL = 3


@dataclass(frozen=True)
class Protocol:
    masks: int = 10
    feedback_gains: tuple[float, ...] = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9)
    input_gains: tuple[float, ...] = (0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0)
    map_sizes: tuple[int, int] = (500, 1500)
    sizes: tuple[int, ...] = (100, 250, 500, 1000, 1500, 2000, 3000)
    starts: int = 200
    horizon: int = 667


QUICK = Protocol(2, (0.3, 0.6, 0.75), (0.05, 0.2, 1.0), (100, 500), (100, 500), 20, 200)


@dataclass(frozen=True)
class ChainPoint:
    nodes: int
    feedback_gain: float = 0.6
    input_gain: float = 0.2
    seed: int = 0
    bias: float = 0.0

    def reservoir(self) -> ChainReservoir:
        mask = Mask.uniform(self.nodes, seed=self.seed, bias=self.bias)
        return ChainReservoir(
            Sigmoid(5), mask, feedback_gain=self.feedback_gain, input_gain=self.input_gain
        )


@dataclass(frozen=True, eq=False)
class Gutierrez(Reproduction):
    protocol: Protocol
    memory: Floats
    """By feedback gain and input gain."""
    maps: Floats
    """NRMSE by size, feedback gain, input gain, and (train, test, validation)."""
    by_size: Floats
    """Test NRMSE by size and mask."""
    validation_memory: Floats
    validation_by_size: Floats
    forecasts: list[Forecast]
    biased: list[Forecast]

    paper = "Gutiérrez et al., Simple reservoirs with chain topology"
    readings = (
        "ρ is the feedback gain and γ the input gain, as in Eq. 2; the paper's prose swaps them.",
        "The sigmoid's slope, which the paper does not give, is 5.",
        "The first 200 of the 5000 training points are washout. The readout is the default one.",
        "The ranges of ρ and γ, and the sizes between 100 and 3000, are ours.",
        "The best gains and size, and the greatest memory, are chosen on validation rows.",
        "Forecast errors are RMS over the starts, and then the median over the masks.",
        "These are figures of noiseless simulation, far beyond what hardware can give.",
    )

    def findings(self) -> list[Finding]:
        return [*self._one_step_findings(), *self._forecast_findings()]

    def _one_step_findings(self) -> list[Finding]:
        protocol, nodes = self.protocol, self.protocol.map_sizes[1]
        train, test, validation = np.moveaxis(self.maps[1], -1, 0)
        row, column = np.unravel_index(validation.argmin(), validation.shape)
        best = protocol.feedback_gains[row], protocol.input_gains[column]
        claimed = test[protocol.feedback_gains.index(0.75), protocol.input_gains.index(0.2)]
        masks = self.by_size[protocol.sizes.index(nodes)]
        best_size = protocol.sizes[np.median(self.validation_by_size, axis=1).argmin()]
        overfit, spread = float(np.median(test / train)), masks.max() / masks.min()
        typical, most = float(np.median(masks)), self.memory.flat[self.validation_memory.argmax()]
        return [
            Finding(
                "Greatest memory capacity",
                "16",
                f"{most:.1f}",
                "within 20%",
                bool(abs(most - 16) <= 3.2),
            ),
            Finding(
                f"Best ρ and γ at N = {nodes}",
                "0.75 and 0.2",
                f"{best[0]:g} and {best[1]:g} (NRMSE {test[row, column]:.1e})",
                "the paper's within 2 times the best",
                bool(claimed <= 2 * test[row, column]),
            ),
            Finding(
                "Test NRMSE at ρ = 0.75, γ = 0.2",
                "order of 1e-7",
                f"{claimed:.1e}",
                "below 3.2e-7",
                bool(claimed < 3.2e-7),
            ),
            Finding(
                "Test over training NRMSE, median of the map",
                "no overfitting",
                f"{overfit:.2f}",
                "below 2",
                overfit < 2,
            ),
            Finding(
                f"Test NRMSE at ρ = 0.6, γ = 0.2, N = {nodes}",
                "9.8e-7",
                f"{typical:.1e}",
                "1.5e-6 or less",
                typical <= 1.5e-6,
            ),
            Finding(
                "Worst over best mask",
                "not sensitive",
                f"{spread:.1f}",
                "below 3",
                bool(spread < 3),
            ),
            Finding(
                "Best size", "about 1500", str(best_size), "1000 to 2000", 1000 <= best_size <= 2000
            ),
        ]

    def _forecast_findings(self) -> list[Finding]:
        at_93 = log_error_at(self.forecasts, 93)
        growths = [growth[0] for result in self.forecasts if (growth := result.growth)]
        rate = float(np.median(growths)) if growths else 0.0
        return [
            Finding(
                "log10 NRMSE at t = 93", "-4.41", f"{at_93:.2f}", "-4.41 or less", at_93 <= -4.41
            ),
            Finding(
                "log10 NRMSE at t = 84",
                "(-5.09, Jaeger and Haas)",
                f"{log_error_at(self.forecasts, 84):.2f}",
            ),
            Finding(
                "The same with a mask bias on ±1, our extension",
                "",
                f"{log_error_at(self.biased, 84):.2f}",
            ),
            Finding(
                "Growth rate of the error",
                f"the Lyapunov exponent ({LYAPUNOV_EXPONENT})",
                f"{rate:.4f}",
                "within 20%",
                abs(rate / LYAPUNOV_EXPONENT - 1) <= 0.2,
            ),
        ]


def log_error_at(forecasts: list[Forecast], time: int) -> float:
    """The median over the masks. One whose loop diverged before then counts as an NRMSE of 1."""
    errors = [np.append(result.nrmse, np.ones(time))[time // _INTERVAL - 1] for result in forecasts]
    return float(np.log10(np.median(errors)))


def reproduce_gutierrez(quick: bool, workers: int | None) -> Gutierrez:
    protocol = QUICK if quick else Protocol()

    def run(
        measure: Callable[[ChainPoint], Result], settings: list[ChainPoint], name: str
    ) -> list[Result]:
        return [outcome.unwrap() for outcome in run_points(measure, settings, name, workers)]

    gains = list(itertools.product(protocol.feedback_gains, protocol.input_gains))
    grid = len(protocol.feedback_gains), len(protocol.input_gains)
    small, large = protocol.map_sizes
    seeds = range(protocol.masks)
    capacities = run(_memory, [ChainPoint(small, *pair) for pair in gains], "Fig. 2")
    memory = np.reshape(capacities, (*grid, 2))
    maps = run(
        one_step,
        [ChainPoint(nodes, *pair) for nodes in (small, large) for pair in gains],
        "Fig. 3, maps",
    )
    sizes = [ChainPoint(nodes, seed=seed) for nodes in protocol.sizes for seed in seeds]
    by_size = np.reshape(run(one_step, sizes, "Fig. 3, sizes"), (len(protocol.sizes), -1, 3))
    far = functools.partial(forecast_of, protocol.horizon, protocol.starts)
    near = functools.partial(forecast_of, 93 // _INTERVAL, protocol.starts)
    return Gutierrez(
        quick=quick,
        protocol=protocol,
        memory=memory[..., 0],
        maps=np.reshape(maps, (2, *grid, 3)),
        by_size=by_size[..., 1],
        validation_memory=memory[..., 1],
        validation_by_size=by_size[..., 2],
        forecasts=run(far, [ChainPoint(large, seed=seed) for seed in seeds], "Fig. 4"),
        biased=run(near, [ChainPoint(large, seed=seed, bias=1.0) for seed in seeds], "Mask bias"),
    )


@functools.cache
def _series() -> Task:
    series = tasks.mackey_glass(10_000, interval=_INTERVAL)
    return tasks.divide(series, washout=200, train=4800, test=5000, scaling="standardised")


def _memory(setting: ChainPoint) -> list[float]:
    """On the test rows, and on the validation rows."""
    noise = tasks.divide(tasks.white_noise(10_000), washout=200, train=4800, scaling="standardised")
    states = setting.reservoir().run(noise.inputs)
    return [
        measure(states, noise, max_lag=100, max_degree=1).memory_capacity
        for measure in (capacity_of_states, validation_capacity)
    ]


def one_step(setting: ChainPoint) -> tuple[float, float, float]:
    """The training, test and validation NRMSE, over the training series' standard deviation."""
    task = _series()
    assert task.targets is not None
    states, training = setting.reservoir().run(task.inputs), task.targets[task.train]
    readout = Ridge().fit(states[task.train], training)
    errors = (readout.predict(states) - task.targets) / training.std()
    train, test = (float(np.sqrt(np.mean(errors[rows] ** 2))) for rows in (task.train, task.test))
    return train, test, validation_nmse_of(readout, task) ** 0.5


def forecast_of(horizon: int, starts: int, setting: ChainPoint) -> Forecast:
    return closed_loop(setting.reservoir(), _series(), horizon=horizon, starts=starts)
