"""A quick test of whether models forget their start: the runs from other pasts share the lanes."""

import math
from collections.abc import Sequence

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.base import Run
from tdrsim.dynamics.solvers.runge_kutta.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.runge_kutta.sizes import shifted_past
from tdrsim.dynamics.solvers.runge_kutta.stepper import WIDTH, Lane, Past, Stepper, batches

_STRETCHES, _TRIPS_IN_A_STRETCH, _GONE = 20, 24, 1e-5
_SHIFTS = 0.1, -0.01
_SLOTS_AT_ONCE = 1 << 16


def starts_of(model: Model, geometry: Geometry, mesh: Mesh) -> list[Past]:
    """The usual past, and then others."""
    return [shifted_past(model, geometry, mesh, shift) for shift in (0, *_SHIFTS)]


def soon_forget(runs: Sequence[Run], geometry: Geometry, mesh: Mesh) -> list[bool]:
    """Whether, without noise, the runs from other pasts join the one from the usual past."""
    models = [run.solver.system.without_noise() for run in runs]
    lanes = [Lane(model, past) for model in models for past in starts_of(model, geometry, mesh)]
    steppers = [
        Stepper(batch, geometry, mesh, dense=False, wide=True)
        for batch in batches((None, lane) for lane in lanes)
    ]
    scales, nodes, starts = models[0].time_scales, runs[0].nodes, len(lanes) // len(runs)
    trips = (scales.delay or scales.slowest) / (nodes * runs[0].solver.node_time)
    count = math.ceil(_TRIPS_IN_A_STRETCH * trips) or 1
    at_once = max(_SLOTS_AT_ONCE // nodes, 1)

    def gaps_in(steps: Integers) -> Floats:
        """Between the starts: (runs, outputs, slots)."""
        drive = np.zeros((len(steppers) * WIDTH, len(steps) * nodes))
        for index, run in enumerate(runs):
            drive[index * starts : (index + 1) * starts] = run.levels(steps % run.steps)
        parts = zip(steppers, np.split(drive, len(steppers)), strict=True)
        means = np.concatenate([stepper.run(levels) for stepper, levels in parts])[: len(lanes)]
        with np.errstate(all="ignore"):
            return np.asarray(np.ptp(means.reshape(len(runs), starts, *means.shape[1:]), axis=1))

    def widest_in(start: int, stop: int) -> Floats:
        pieces = (np.arange(at, min(at + at_once, stop)) for at in range(start, stop, at_once))
        return np.asarray(np.max([gaps_in(steps).max(axis=2) for steps in pieces], axis=0))

    # Each output is judged by itself, since each may have a unit of its own.
    widest = np.zeros((len(runs), len(models[0].output_names)))
    forgotten = np.zeros(len(runs), bool)
    for end in range(count, _STRETCHES * count + 1, count):
        late = end - max(count // 8, 1)
        if late > end - count:
            widest = np.maximum(widest, widest_in(end - count, late))
        widest = np.maximum(widest, last := widest_in(late, end))
        forgotten |= (np.isfinite(widest) & (last <= _GONE * widest)).all(axis=1)
        if forgotten.all():
            break
    return list(map(bool, forgotten))
