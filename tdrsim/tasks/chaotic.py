"""Predicting the Mackey-Glass and Lorenz systems."""

import math
from dataclasses import replace

import numpy as np

from tdrsim.checks import Floats, check_count, check_positive
from tdrsim.compiling import inlined, kernel
from tdrsim.errors import InputError
from tdrsim.masking.mask import Mask
from tdrsim.models.delay.node import DelayNode
from tdrsim.models.delay.reservoir import DelayReservoir
from tdrsim.models.nonlinearities import MackeyGlass
from tdrsim.recording.contents import Task
from tdrsim.seeds import random_stream
from tdrsim.tasks.dividing import check_steps, predict_ahead

Point = tuple[float, float, float]

_MACKEY_GLASS_TRANSIENT = 3000.0
_LORENZ_TRANSIENT = 30.0
_LORENZ_STEP = 0.002


def mackey_glass(
    steps: int, *, horizon: int = 1, interval: float = 3.0, delay: float = 17.0, seed: int = 0
) -> Task:
    """``x' = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x``, sampled every ``interval``."""
    _check(steps, horizon, interval, 0.01, 100.0)
    check_positive(delay=delay)
    # It is a delay node with no input, whose response time is 1 / 0.1 and whose gain is 0.2 / 0.1.
    node = DelayNode(
        MackeyGlass(10), response_time=10.0, delay=delay, feedback_gain=2, input_gain=0
    )
    slots = math.ceil(interval)
    system = DelayReservoir(
        node, Mask(np.zeros(slots)), node_time=interval / slots, window=(1, 1), tolerance=1e-8
    )
    start = system.constant_past(random_stream(seed, "task").uniform(0.5, 1.3))
    transient = math.ceil(_MACKEY_GLASS_TRANSIENT / interval)
    values, _ = system.advance(np.zeros(transient + steps + horizon), start)
    return _sampled(values[transient:, -1], horizon, interval, "Mackey-Glass")


def lorenz(
    steps: int, *, horizon: int = 1, interval: float = 0.02, variables: str = "xyz", seed: int = 0
) -> Task:
    """The Lorenz system with σ = 10, ρ = 28 and β = 8/3, sampled every ``interval``."""
    _check(steps, horizon, interval, 1e-4, 10.0)
    if not variables or len(set(variables) & set("xyz")) != len(variables):
        raise InputError(f'variables is {variables!r}. Give some of x, y and z, such as "xz".')
    x, y, z = random_stream(seed, "task").uniform([-10, -10, 10], [10, 10, 30])
    transient = math.ceil(_LORENZ_TRANSIENT / interval)
    values = np.empty((transient + steps + horizon, 3))
    parts = math.ceil(interval / _LORENZ_STEP)
    _integrate_lorenz((x, y, z), interval / parts, parts, values)
    columns = ["xyz".index(name) for name in variables]
    return _sampled(values[transient:, columns], horizon, interval, "Lorenz")


def _check(steps: int, horizon: int, interval: float, least: float, most: float) -> None:
    check_count(steps=steps, horizon=horizon)
    check_steps(steps + horizon)
    if not least <= interval <= most:
        raise InputError(f"interval is {interval:g}. Give {least:g} to {most:g} time units.")


def _sampled(series: Floats, horizon: int, interval: float, name: str) -> Task:
    task = predict_ahead(series, horizon, name=name)
    return replace(task, notes={**task.notes, "interval": interval})


@inlined
def _slope(point: Point) -> Point:
    x, y, z = point
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@inlined
def _moved(point: Point, time: float, slope: Point) -> Point:
    return point[0] + time * slope[0], point[1] + time * slope[1], point[2] + time * slope[2]


@kernel
def _integrate_lorenz(point: Point, step: float, parts: int, values: Floats) -> None:
    """Classical Runge-Kutta."""
    for row in values:
        row[0], row[1], row[2] = point
        for _ in range(parts):
            first = _slope(point)
            second = _slope(_moved(point, step / 2, first))
            third = _slope(_moved(point, step / 2, second))
            fourth = _slope(_moved(point, step, third))
            point = _moved(_moved(point, step / 6, first), step / 3, second)
            point = _moved(_moved(point, step / 3, third), step / 6, fourth)
