"""How large a model's variables and outputs get. A user's may be in any unit."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.probe import harsh_drive
from tdrsim.dynamics.solvers.runge_kutta.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.runge_kutta.stepper import WIDTH, Lane, Past, Stepper
from tdrsim.dynamics.solvers.slots import shortened

_DELAY, _PIECES, _SLOTS_IN_A_PIECE = 8, 4, 16
# The greatest J in each lane. The first lane that does not blow up is taken.
_HEIGHTS = np.append(0.3 ** np.arange(WIDTH - 1), 0)
_USUAL_TURN, _SEED = 0.1, 1e-6


class Sizes(NamedTuple):
    """The greatest magnitudes in a short run without noise. Zero where nothing is known."""

    variables: Floats
    outputs: Floats


@functools.lru_cache(maxsize=64)
def sizes_of(model: Model, geometry: Geometry, mesh: Mesh) -> Sizes:
    geometry = replace(geometry, lags=tuple(shortened(geometry.lags, _DELAY)))
    lane = Lane(model.without_noise(), Past(np.array(model.past)))
    stepper = Stepper([lane], geometry, mesh, dense=False, wide=True)
    slots = _PIECES * _SLOTS_IN_A_PIECE
    drive = np.outer(_HEIGHTS, harsh_drive((-1.0, 1.0), slots, _DELAY)[:slots])
    variables, outputs = np.abs(stepper.variables), np.zeros((WIDTH, len(model.output_names)))
    for piece in np.split(drive, _PIECES, axis=1):
        outputs = np.maximum(outputs, np.abs(stepper.run(piece)).max(axis=2))
        variables = np.maximum(variables, np.abs(stepper.variables))
    finite = np.isfinite(np.hstack([variables, outputs])).all(axis=1)
    if not finite.any():
        return Sizes(np.abs(model.past), np.zeros(outputs.shape[1]))
    return Sizes(variables[finite.argmax()], outputs[finite.argmax()])


def shifted_past(model: Model, geometry: Geometry, mesh: Mesh, shift: float) -> Past:
    """Each variable is moved by this share of its past or, where that is zero, of its size."""
    past = np.array(model.past)
    if not shift:
        return Past(past)
    sizes = sizes_of(model, geometry, mesh).variables
    # One that never moves is most likely the other part of a complex one.
    unknown = min(_USUAL_TURN, 10 * sizes[sizes > 0].min(initial=1.0))
    turns = np.where(sizes, np.clip(_USUAL_TURN, sizes / 10, 10 * sizes), unknown)
    moves = shift * np.where(past, past, turns) * (-1) ** np.arange(len(past))
    # A share of a mere seed would be lost in rounding, and its sign may matter, as under a root.
    seeds = (past != 0) & (np.abs(past) < _SEED * sizes)
    return Past(past + np.where(seeds, abs(shift) * np.sign(past) * turns, moves))
