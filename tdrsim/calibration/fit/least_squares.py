"""Least squares of a device against its shots, with the clock and each shot's trigger."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from tdrsim.calibration.fit.coordinates import coordinate, value_of, with_values
from tdrsim.calibration.fit.views import USUAL_SAMPLES, View
from tdrsim.calibration.measure.shots import Shot
from tdrsim.core.checks import Floats
from tdrsim.core.errors import TdrsimError
from tdrsim.dynamics.nodes.ikeda_device import Device

_NUDGE = 1e-5
_GUARD = 0.75
_MAX_SLOTS_MOVED = 8
_BLOCKS_PER_SHOT = 16
_OUTPUT = ("output_scale", "output_offset")


@dataclass(frozen=True, eq=False)
class Fit:
    """The device's latency is zero here: each view has its own arrival."""

    device: Device
    views: tuple[View, ...]
    clock: float = 0.0

    @functools.cached_property
    def predictions(self) -> list[Floats]:
        """A device that cannot be simulated predicts a flat line."""
        try:
            return [view.predicted(self.device, self.clock) for view in self.views]
        except TdrsimError:
            return [np.zeros(len(view.volts)) for view in self.views]

    @functools.cached_property
    def residuals(self) -> Floats:
        pairs = zip(self.views, self.predictions, strict=True)
        return np.concatenate([view.weighed(volts - view.volts) for view, volts in pairs])

    @property
    def misfit(self) -> float:
        """The mean square residual: 1 if noise alone is left."""
        return float(np.mean(self.residuals**2))

    def changed(self, **values: object) -> Self:
        return replace(self, device=replace(self.device, **values))  # type: ignore[arg-type]

    def scaled(self) -> Self:
        """With the output's scale and offset at their best, which takes no simulation."""
        device = self.device
        gain, offset = np.linalg.lstsq(self.output_slopes(), -self.residuals)[0]
        if not abs(1 + gain) > 1e-6:
            return self
        fit = self.changed(
            output_scale=(1 + gain) * device.output_scale,
            output_offset=device.output_offset + offset,
        )
        fit.__dict__["predictions"] = [
            volts + gain * (volts - device.output_offset) + offset for volts in self.predictions
        ]
        return fit

    def output_slopes(self) -> Floats:
        """Of the residuals, with the logarithm of the output's scale and with its offset."""
        offset = self.device.output_offset
        return np.vstack(
            [
                view.weighed(np.array([volts - offset, np.ones(len(volts))]).T)
                for view, volts in zip(self.views, self.predictions, strict=True)
            ]
        )

    def looking_again(self, guard: float = _GUARD, samples: int = USUAL_SAMPLES) -> Self:
        """With the samples chosen for the arrivals as they are now known."""
        views = (View.of(one.shot, one.arrival, self.clock, guard, samples) for one in self.views)
        return replace(self, views=tuple(views))

    def on(self, shot: Shot, samples: int = USUAL_SAMPLES) -> Self:
        """The same device against another shot alone."""
        arrival = float(np.median([view.arrival for view in self.views]))
        return replace(self, views=(View.of(shot, arrival, self.clock, samples=samples),))

    def placed(self, reach: float = 0.0) -> "Fit":
        """With its one shot's arrival at the best of some tried, since a trigger jitters."""
        (view,) = self.views
        interval = view.shot.interval
        step = max(interval / 2, reach / 6, view.shot.slot / 40)
        moves = step * np.arange(-6, 7)
        return best(replace(self, views=(view.moved(move),)).scaled() for move in moves)

    def refined(self, names: Sequence[str], max_steps: int = 25, precision: float = 1e-4) -> Self:
        """The output's scale and offset are solved for at each step, which straightens the way."""
        problem = _Problem(self, names)
        # SciPy's first step is no longer than its start is far from zero.
        solution = least_squares(
            lambda place: problem.at(place - 1).residuals,
            np.ones(problem.size),
            lambda place: problem.projected_jacobian(place - 1),
            (problem.low + 1, problem.high + 1),
            x_scale="jac",
            ftol=precision,
            max_nfev=max_steps,
        )
        fit = problem.at(solution.x - 1)
        return replace(self, device=fit.device, views=fit.views, clock=fit.clock)

    def uncertainties(self, names: Sequence[str]) -> dict[str, float]:
        """Standard errors of the values, and of the arrivals' mean as ``latency``."""
        return _Problem(self, names).uncertainties()


def best(fits: Iterable[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.misfit)


class _Problem:
    """Moves from a fit: of each named value, then of the clock, then of each arrival."""

    def __init__(self, fit: Fit, names: Sequence[str]) -> None:
        self._fit, self._names, device = fit, names, fit.device
        duration = max(len(view.shot.levels) * view.shot.slot for view in fit.views)
        self._coordinates = [
            coordinate(name, device, duration, fit.views[0].shot.interval) for name in names
        ]
        self._start = np.array(
            [
                one.of(value_of(device, name))
                for name, one in zip(names, self._coordinates, strict=True)
            ]
        )
        self._time = device.time_scales.response
        self._drift = self._time / duration
        self.size = len(names) + 1 + len(fit.views)
        # What the data hardly fix would otherwise wander off.
        self.high = np.full(self.size, _MAX_SLOTS_MOVED * fit.views[0].shot.slot / self._time)
        self.low = -self.high
        for at, one in enumerate(self._coordinates):
            self.low[at] = min(one.low - self._start[at], 0)
            self.high[at] = max(one.high - self._start[at], _NUDGE)
        self._last: tuple[Floats, Fit] | None = None

    def at(self, moves: Floats) -> Fit:
        if self._last is None or not np.array_equal(moves, self._last[0]):
            fit = self._moved(moves)
            self._last = moves, fit.scaled() if self._names else fit
        return self._last[1]

    def projected_jacobian(self, moves: Floats) -> Floats:
        slopes = self._jacobian(moves)
        if self._names:
            basis = np.linalg.qr(self.at(moves).output_slopes())[0]
            slopes -= basis @ (basis.T @ slopes)
        return slopes

    def _jacobian(self, moves: Floats) -> Floats:
        fit, count = self.at(moves), len(self._names)
        here = np.concatenate(fit.predictions)
        output = {name: getattr(fit.device, name) for name in _OUTPUT}

        def slope(columns: int | slice) -> Floats:
            nudged = moves.copy()
            nudged[columns] += _NUDGE
            return (np.concatenate(self._moved(nudged, **output).predictions) - here) / _NUDGE

        slopes = np.zeros((len(here), self.size), order="F")
        for at in range(count):
            slopes[:, at] = slope(at)
        # One run gives every arrival's column, and the clock's.
        later, start = slope(slice(count + 1, None)), 0
        for at, view in enumerate(fit.views):
            rows = slice(start, start := start + len(view.times))
            slopes[rows, count + 1 + at] = later[rows]
            slopes[rows, count] = (
                later[rows] * (view.times - view.arrival) * self._drift / self._time
            )
            slopes[rows] = view.weighed(slopes[rows])
        return slopes

    def uncertainties(self) -> dict[str, float]:
        """The larger of the usual estimate, and one that allows for correlated residuals."""
        fit, count = self.at(np.zeros(self.size)), len(self._names)
        slopes = np.hstack([self._jacobian(np.zeros(self.size)), fit.output_slopes()])
        norms = np.linalg.norm(slopes, axis=0) + 1e-12
        slopes /= norms
        inverse = np.linalg.inv(slopes.T @ slopes + 1e-14 * np.eye(len(norms))) / norms[:, None]
        blocks = np.array_split(slopes * fit.residuals[:, None], _BLOCKS_PER_SHOT * len(fit.views))
        gradients = np.array([block.sum(axis=0) for block in blocks]) @ inverse.T
        usual = fit.misfit * inverse / norms
        errors = np.sqrt(np.maximum(usual.diagonal(), np.square(gradients).sum(axis=0)))
        found = {
            "output_scale": errors[-2] * abs(fit.device.output_scale),
            "output_offset": errors[-1],
        }
        for name, one, place, error in zip(
            self._names, self._coordinates, self._start, errors, strict=False
        ):
            found[name] = float(
                error * abs(one.unit / one.power) * abs(place) ** (1 / one.power - 1)
            )
        arrivals = np.array([view.arrival for view in fit.views])
        scatter = arrivals.var(ddof=1) / len(arrivals) if len(arrivals) > 1 else 0.0
        common = self._time**2 * usual[count + 1 : -2, count + 1 : -2].mean()
        return found | {"latency": float(np.sqrt(scatter + common))}

    def _moved(self, moves: Floats, **output: float) -> Fit:
        fit, count = self._fit, len(self._names)
        values = {
            name: one.value(start + move)
            for name, one, start, move in zip(
                self._names, self._coordinates, self._start, moves, strict=False
            )
            if move
        }
        later = self._time * moves[count + 1 :]
        views = tuple(view.moved(time) for view, time in zip(fit.views, later, strict=True))
        try:
            device = with_values(fit.device, values | output)
        except TdrsimError:
            device = fit.device
        return Fit(device, views, fit.clock + self._drift * moves[count])
