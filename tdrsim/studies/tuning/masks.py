"""Improving a mask's weights and biases, by gradient, against the noisy twin.

The loss is the readout's expected error under the states' noise. That is ridge regression with
the noise's variance for its penalty, so a mask cannot gain by differences that noise would bury.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError
from tdrsim.experiment.experiment import Experiment
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.signals.mask import Mask
from tdrsim.sources.simulation import QuickModel
from tdrsim.studies.tuning.space import greatest_input, input_reach

# As a share of the signal's range. With none, the readout's weights would drown the gradient.
_MIN_NOISE = 1e-4
_TOLERANCE = 1e-4
_RANGE_POWER = 8
_WALL, _WALL_STARTS = 30.0, 0.96
_FIRST_MOVE = 0.05
_ENOUGH_ROWS, _ROWS_PER_NODE = 8000, 20


def is_optimisable(experiment: Experiment) -> bool:
    solver = experiment.solver
    return bool(solver and solver.has_gradient) and experiment.task.sequences is None


def optimised_mask(
    experiment: Experiment, model: QuickModel, steps: int, max_volts: float | None
) -> dict[str, Any]:
    """The settings of the mask that did best on the validation rows."""
    loss = _Loss(experiment, model, max_volts)
    minimize(
        loss,
        loss.start,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "maxfun": 2 * steps, "maxls": 6, "ftol": 1e-7, "gtol": 0},
    )
    rounded = np.vectorize(lambda value: float(f"{value:.5g}"))
    return {
        "mask.kind": "given",
        "mask.bias": 0.0,
        "mask.weights": rounded(loss.best.weights).tolist(),
        "mask.biases": rounded(loss.best.bias).tolist(),
    }


class _Loss:
    """Of a table with a row for each node: what each column adds to J at its most, and the bias."""

    def __init__(self, experiment: Experiment, model: QuickModel, max_volts: float | None) -> None:
        reservoir, task = experiment.reservoir, experiment.task
        assert isinstance(reservoir, DelayReservoir)
        assert task.targets is not None
        self._reservoir = replace(
            reservoir, node=reservoir.node.form.without_noise(), tolerance=_TOLERANCE
        )
        self._model = model
        self._steady = math.hypot(model.steady, reservoir.node.noise_size * model.scale)
        max_input = (
            max_volts / abs(experiment.drive_settings.scale)
            if max_volts
            else 10 * greatest_input(experiment, None)
        )
        train = task.train[: max(_ENOUGH_ROWS, _ROWS_PER_NODE * reservoir.features)]
        self._inputs, self._max_input = task.inputs[: train[-1] + 1], max_input / 1.001
        self._fitted, self._held = np.split(train, [len(train) - len(train) // 5])
        self._targets = task.targets / np.where(
            deviations := task.targets[task.train].std(axis=0), deviations, 1
        )
        self.best, self._best_error = reservoir.mask, math.inf
        reach = input_reach(experiment, self.best, max_volts)
        self._reach = np.append(np.maximum(reach, 1e-12), 1.0)
        table = np.column_stack([self.best.weights, self.best.bias]) * self._reach
        # The optimiser's first step has length 1.
        self._unit = _FIRST_MOVE * float(np.linalg.norm(table))
        self.start = table.ravel() / self._unit
        self._range_over_norm: float | None = None

    def __call__(self, place: Floats) -> tuple[float, Floats]:
        table = self._unit * place.reshape(self.best.nodes, -1)
        values = table / self._reach
        reservoir = replace(
            self._reservoir, mask=Mask(values[:, :-1], values[:, -1], self.best.columns)
        )
        inputs = self._inputs
        try:
            states = self._model.states(reservoir, inputs)
        except BlowUpError:
            return 10.0, np.zeros(len(place))
        error, held_error, by_states = self._errors(states)
        peaks = np.abs(table).sum(axis=1) / self._max_input
        if held_error < self._best_error and peaks.max() <= 1:
            self.best, self._best_error = reservoir.mask, held_error

        by_drive = self._model.drive_gradient(reservoir, inputs, by_states / error)
        read = np.column_stack([reservoir.mask.gather(inputs)[0], np.ones(len(inputs))])
        gradient = by_drive.T @ read / self._reach
        beyond = np.maximum(peaks - _WALL_STARTS, 0)
        gradient += 2 * _WALL * beyond[:, np.newaxis] * np.sign(table) / self._max_input
        return math.log(error) + _WALL * float(beyond @ beyond), self._unit * gradient.ravel()

    def _errors(self, states: Floats) -> tuple[float, float, Floats]:
        """The expected error on the fitted rows and on the held ones, and the first's gradient."""
        fitted, targets = states[self._fitted], self._targets[self._fitted]
        count, means, target_means = targets.size, fitted.mean(axis=0), targets.mean(axis=0)
        # A smooth stand-in for the range, which the scope's steps grow with.
        spread = fitted - means.mean()
        odd_powers = spread * np.square(spread * np.square(spread))
        norm = float(np.mean(odd_powers * spread)) ** (1 / _RANGE_POWER) or 1.0
        if self._range_over_norm is None:
            self._range_over_norm = float(np.ptp(states)) / norm
        share = max(self._model.rounding, _MIN_NOISE) * self._range_over_norm
        variance = self._steady**2 + (share * norm) ** 2

        centred = fitted - means
        gram = centred.T @ centred + len(fitted) * variance * np.eye(len(means))
        weights = solve(gram, centred.T @ (targets - target_means), assume_a="pos")
        amplified = float(np.square(weights).sum()) / targets.shape[1]
        residuals = centred @ weights + target_means - targets
        held = (states[self._held] - means) @ weights + target_means - self._targets[self._held]
        by_states = np.zeros(states.shape)
        by_norm = (odd_powers - odd_powers.mean()) / (spread.size * norm ** (_RANGE_POWER - 1))
        by_states[self._fitted] = (
            2 * residuals @ weights.T / count + 2 * amplified * share**2 * norm * by_norm
        )
        noise = variance * amplified
        return float(np.mean(residuals**2)) + noise, float(np.mean(held**2)) + noise, by_states
