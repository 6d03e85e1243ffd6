"""A system of delay differential equations in real variables: what the Runge-Kutta solver takes."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.dynamics.equations.terms import (
    IN_NUMPY,
    INPUT,
    Pace,
    Term,
    evaluated,
    in_order,
    leaf,
    substituted,
)
from tdrsim.dynamics.system import Form, TimeScales

_TINY = 1e-100
# The times that are tried, and how many times slower than they the past must be to count as flat.
_TIMES, _FLAT = np.logspace(-15, 9, 25), 1000
# Lasers lose about a tenth of a disturbance on each trip.
_ROUND_TRIP_GAIN = 0.9


class Structure(NamedTuple):
    """All that is compiled. No value of a parameter is in it."""

    derivatives: tuple[Term, ...]
    outputs: tuple[Term, ...]


@dataclass(frozen=True)
class Model(Form):
    """Its times count ``time_unit`` seconds. Noise is white, and is added to a derivative."""

    structure: Structure
    output_names: tuple[str, ...]
    parameters: tuple[float, ...]
    delays: tuple[float, ...]
    past: tuple[float, ...]
    noise: tuple[float, ...]
    time_unit: float = 1.0

    @property
    def noise_size(self) -> float:
        return max(self.noise)

    @functools.cached_property
    def time_scales(self) -> TimeScales:
        """From the equations, linearised at the past with no input."""
        roots, fed_back = self._roots() / self.time_unit
        rates = np.abs(np.concatenate([roots, fed_back]))
        rates = rates[rates > 1e-9 * rates.max()]
        delays = tuple(self.time_unit * delay for delay in self.delays)
        response = math.exp(-np.log(rates).mean()) if len(rates) else 0.0
        decays = -roots.real[roots.real < 0]
        slowest = min(1 / decays.min(initial=math.inf), 100 * (max(delays, default=0) + response))
        fastest = 1 / float(rates.max()) if len(rates) else math.inf
        return TimeScales(
            delays, response, fastest, float(slowest), _ROUND_TRIP_GAIN * bool(delays)
        )

    def _roots(self) -> Floats:
        """The eigenvalues of the Jacobians at the past.

        Equations such as ``x' = J - x³`` are flat there. Theirs are taken where a J of 1 leads, as
        soon as the roots are quick enough to be felt in the time that it takes to get there.
        """
        past = np.array([self.past])
        (roots,) = np.linalg.eigvals(self._jacobians(past, 0.0))
        times = _TIMES[_FLAT * np.abs(roots).max() * _TIMES < 1]
        reached = past + np.outer(
            times, np.nan_to_num(self._slopes(past.T, past.T, 1.0), posinf=0, neginf=0)
        )
        later = np.linalg.eigvals(self._jacobians(reached, 1.0))
        felt = times * np.abs(later).max(axis=(1, 2)) >= 1
        found: Floats = later[felt.argmax()] if felt.any() else roots
        return found

    def _jacobians(self, points: Floats, level: float) -> Floats:
        """At each point: by the variables now, and by all their delayed values together."""
        count = len(self.past)
        nudges = 1j * _TINY * np.eye(2 * count).reshape(2, count, 1, -1)
        now, earlier = points.T[..., np.newaxis] + nudges
        slopes = self._slopes(now, earlier, level).imag
        # A root has no finite slope at zero.
        finite = np.where(np.abs(slopes) < _TINY**0.6, slopes, 0) / _TINY
        return finite.reshape(count, len(points), 2, count).transpose(1, 2, 0, 3)

    def _slopes(self, now: Floats, earlier: Floats, level: float) -> Floats:
        """The variables are on the first axis, and all delays see the same values."""
        order = in_order(self.structure.derivatives)
        leaves = {
            Pace.PARAMETER: np.array(self.parameters),
            Pace.VARIABLE: now,
            Pace.DELAYED: earlier,
        }
        known = {
            term: leaves[term.pace][term.arguments[0]] for term in order if term.operation in leaves
        }
        with np.errstate(all="ignore"):
            values = evaluated(order, {INPUT: np.float64(level), **known}, IN_NUMPY)
            return np.array([values[one] + 0 * now[0] for one in self.structure.derivatives])

    def without_noise(self) -> Self:
        return replace(self, noise=(0.0,) * len(self.noise)) if any(self.noise) else self

    def driven(self, gain: float, offset: float) -> Self:
        scale, shift = (leaf(Pace.PARAMETER, len(self.parameters) + at) for at in range(2))
        structure = _with_input(self.structure, scale * INPUT + shift, 0, 0, 0)
        return replace(self, structure=structure, parameters=(*self.parameters, gain, offset))

    def stretched(self, factor: float) -> Self:
        return replace(self, time_unit=factor * self.time_unit)

    def joined(self, other: Self, driving: int | None) -> Self:
        drive = INPUT if driving is None else self.structure.outputs[driving]
        shifts = len(self.parameters), len(self.past), len(self.delays)
        moved = _with_input(other.structure, drive, *shifts)
        return type(self)(
            Structure(*(own + later for own, later in zip(self.structure, moved, strict=True))),
            self.output_names + other.output_names,
            self.parameters + other.parameters,
            self.delays + other.delays,
            self.past + other.past,
            self.noise + other.noise,
        )


@functools.lru_cache(maxsize=64)
def _with_input(
    structure: Structure, drive: Term, parameters: int, variables: int, delays: int
) -> Structure:
    """With ``drive`` for J, and so many other parameters, variables and delays before its own."""

    def moved(term: Term) -> Term:
        shifts = (parameters,) if term.pace == Pace.PARAMETER else (variables, delays)
        return (
            drive if term is INPUT else leaf(term.pace, *map(int.__add__, term.arguments, shifts))
        )

    return Structure(*(substituted(terms, moved) for terms in structure))
