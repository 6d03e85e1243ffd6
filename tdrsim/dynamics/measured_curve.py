"""A nonlinearity from measured points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, as_vector, frozen
from tdrsim.core.errors import InputError
from tdrsim.dynamics.nonlinearities import Nonlinearity, Routine, compiled_routine

# The spline is stored on even cells, so that finding a cell is one multiplication.
_CELLS = 4096
_HEADER = 3
_MAX_PIECES = 512


def _interpolate(values: Floats, count: int, table: Floats) -> None:
    start, cells_per_unit, outside = table[0], table[1], table[2]
    for index in range(count):
        place = (values[index] - start) * cells_per_unit
        penalty = 0.0
        if not 0.0 <= place <= _CELLS:
            penalty = outside if place == place else math.nan
            place = _CELLS if place > 0.0 else 0.0
        cell = int(place)
        t = place - cell
        at = _HEADER + 4 * cell
        cubic = ((table[at] * t + table[at + 1]) * t + table[at + 2]) * t + table[at + 3]
        values[index] = cubic + penalty


@dataclass(frozen=True, eq=False, init=False)
class MeasuredCurve(Nonlinearity):
    """f as a cubic spline of ``values`` against ``arguments``, in any order, with repeats.

    Noise would become slope, and slope is loop gain. So the spline has only as many pieces as
    generalised cross-validation supports, and passes through every point only where the points
    are smooth, are fewer than 16, or ``smooth=False``.

    A node that leaves the measured range stops with an error, unless ``hold_ends``.

    >>> z = np.linspace(-2, 2, 41)  # Radians.
    >>> td.MeasuredCurve(z, np.sin(z) ** 2)(np.array([np.pi / 4])).round(3).tolist()
    [0.5]
    """

    lowest: float
    highest: float
    points: Floats
    smooth: bool
    hold_ends: bool
    _table: Floats

    def __init__(
        self,
        arguments: ArrayLike,
        values: ArrayLike,
        *,
        smooth: bool = True,
        hold_ends: bool = False,
    ) -> None:
        from scipy.interpolate import CubicHermiteSpline

        arguments = as_vector("The curve's arguments", arguments)
        values = as_vector("The curve's values", values, len(arguments))
        z, group, repeats = np.unique(arguments, return_inverse=True, return_counts=True)
        if len(z) < 4:
            raise InputError(f"The curve has {len(z)} distinct argument(s). Give at least 4.")
        spline = _spline(z, np.bincount(group, values) / repeats, repeats, smooth)
        grid, width = np.linspace(z[0], z[-1], _CELLS + 1, retstep=True)
        heights = spline(grid)
        cubics = CubicHermiteSpline(np.arange(_CELLS + 1), heights, width * spline(grid, 1)).c
        header = [z[0], _CELLS / (z[-1] - z[0]), 0.0 if hold_ends else math.nan]
        table = np.concatenate([header, cubics.T.reshape(-1), [0, 0, 0, heights[-1]]])
        vars(self).update(lowest=float(z[0]), highest=float(z[-1]), _table=frozen(table))
        points = frozen(np.column_stack([arguments, values]))
        vars(self).update(points=points, smooth=smooth, hold_ends=hold_ends)

    def __repr__(self) -> str:
        return f"MeasuredCurve(from {self.lowest:g} to {self.highest:g})"

    def routine(self) -> Routine:
        return compiled_routine(_interpolate, self._table.copy())

    def blow_up_remedy(self) -> str:
        return (
            f"The argument of f left the measured range, {self.lowest:g} to {self.highest:g}. "
            "Lower input_gain, move phase, or set hold_ends if the curve is flat beyond its ends."
        )


def _spline(z: Floats, values: Floats, repeats: Any, smooth: bool) -> Any:
    from scipy.interpolate import make_interp_spline, make_lsq_spline

    if not smooth or len(z) < 16:
        return make_interp_spline(z, values)
    most = min(len(z) // 2, _MAX_PIECES)
    fits = []
    for pieces in np.unique(np.geomspace(1, most, 18).round().astype(int)):
        knots = np.pad(np.quantile(z, np.linspace(0, 1, pieces + 1)), 3, mode="edge")
        fit = make_lsq_spline(z, values, knots, w=np.sqrt(repeats))
        # Counting each coefficient 1.4 times curbs this score's habit of fitting some noise.
        freedom = max(len(z) - 1.4 * (pieces + 3), 1)
        fits.append((np.sum(repeats * (fit(z) - values) ** 2) / freedom**2, pieces, fit))
    _, pieces, fit = min(fits, key=lambda entry: entry[:2])
    return make_interp_spline(z, values) if pieces == len(z) // 2 else fit
