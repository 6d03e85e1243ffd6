"""How fast a model's equations are, from the eigenvalues of their Jacobians."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.dynamics.equations.terms import IN_NUMPY, INPUT, Pace, Term, evaluated, in_order
from tdrsim.dynamics.system import TimeScales

Roots = NDArray[np.inexact[Any]]

_TINY = 1e-100
# The times that are tried, and how many times slower than they the past must be to count as flat.
_TIMES, _FLAT = np.logspace(-15, 9, 25), 1000
# The shares of a time that are tried, and how many standard deviations noise is taken to reach.
_SHARES, _REACH = np.geomspace(1e-3, 1, 21), 6
# Lasers lose about a tenth of a disturbance on each trip.
_ROUND_TRIP_GAIN = 0.9

_in_order = functools.lru_cache(maxsize=64)(in_order)


class Linearised(NamedTuple):
    """Its times are in the equations' own unit."""

    derivatives: tuple[Term, ...]
    parameters: Floats
    past: Floats

    def time_scales(self, delays: tuple[float, ...], time_unit: float) -> TimeScales:
        roots, fed_back = self._usual_roots() / time_unit
        rates = np.abs(np.concatenate([roots, fed_back]))
        rates = rates[rates > 1e-9 * rates.max()]
        delays = tuple(time_unit * delay for delay in delays)
        response = math.exp(-np.log(rates).mean()) if len(rates) else 0.0
        decays = -roots.real[roots.real < 0]
        slowest = min(1 / decays.min(initial=math.inf), 100 * (max(delays, default=0) + response))
        fastest = 1 / float(rates.max()) if len(rates) else math.inf
        return TimeScales(
            delays, response, fastest, float(slowest), _ROUND_TRIP_GAIN * bool(delays)
        )

    def fastest_under(self, noise: tuple[float, ...], longest: float) -> float:
        """``longest``, or a shorter time in which noise leads to where the roots are that quick."""
        times = longest * _SHARES.repeat(2)
        reach = np.resize([_REACH, -_REACH], len(times)) * np.sqrt(times)
        felt = _felt(self._roots(self.past + np.outer(reach, noise), 0.0), times)
        return float(times[felt].min(initial=longest))

    def _usual_roots(self) -> Roots:
        """Those at the past, with no input.

        Equations such as ``x' = J - x³`` are flat there. Theirs are taken where a J of 1 leads, as
        soon as the roots are quick enough to be felt in the time that it takes to get there.
        """
        (roots,) = self._roots(self.past[np.newaxis], 0.0)
        times = _TIMES[_FLAT * np.abs(roots).max() * _TIMES < 1]
        drift = np.nan_to_num(self._slopes(self.past, self.past, 1.0), posinf=0, neginf=0)
        later = self._roots(self.past + np.outer(times, drift), 1.0)
        found: Roots = next(iter(later[_felt(later, times)]), roots)
        return found

    def _roots(self, points: Floats, level: float) -> Roots:
        """At each point: of the variables now, and of all their delayed values together."""
        count = len(self.past)
        nudges = 1j * _TINY * np.eye(2 * count).reshape(2, count, 1, -1)
        now, earlier = points.T[..., np.newaxis] + nudges
        slopes = self._slopes(now, earlier, level).imag
        # At zero, a square root has no finite slope, and a cube has one only from the nudge.
        sound = (np.abs(slopes) > _TINY**1.4) & (np.abs(slopes) < _TINY**0.6)
        finite = np.where(sound, slopes, 0) / _TINY
        jacobians = finite.reshape(count, len(points), 2, count).transpose(1, 2, 0, 3)
        return np.linalg.eigvals(jacobians)

    def _slopes(self, now: Floats, earlier: Floats, level: float) -> Floats:
        """The variables are on the first axis, and all delays see the same values."""
        order = _in_order(self.derivatives)
        leaves = {Pace.PARAMETER: self.parameters, Pace.VARIABLE: now, Pace.DELAYED: earlier}
        known = {
            term: leaves[term.pace][term.arguments[0]] for term in order if term.operation in leaves
        }
        with np.errstate(all="ignore"):
            values = evaluated(order, {INPUT: np.float64(level), **known}, IN_NUMPY)
            return np.array([values[one] + 0 * now[0] for one in self.derivatives])


def _felt(roots: Roots, times: Floats) -> NDArray[np.bool_]:
    felt: NDArray[np.bool_] = times * np.abs(roots).max(axis=(1, 2)) >= 1
    return felt
