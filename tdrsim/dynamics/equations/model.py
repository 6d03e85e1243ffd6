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
        present, delayed = self._jacobians()
        roots, fed_back = np.linalg.eigvals(np.array([present, delayed])) / self.time_unit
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

    def _jacobians(self) -> Floats:
        """By the variables now, and by all their delayed values together."""
        count, order = len(self.past), in_order(self.structure.derivatives)
        nudges = 1j * _TINY * np.eye(2 * count)
        known = {INPUT: np.float64(0)}
        for term in order:
            if term.operation == Pace.PARAMETER:
                known[term] = np.float64(self.parameters[term.arguments[0]])
            elif term.operation in (Pace.VARIABLE, Pace.DELAYED):
                index = term.arguments[0]
                known[term] = self.past[index] + nudges[index + count * (term.pace == Pace.DELAYED)]
        with np.errstate(all="ignore"):
            values = evaluated(order, known, IN_NUMPY)
            slopes = [(values[one] + 0 * nudges[0]).imag for one in self.structure.derivatives]
        # A root has no finite slope at zero.
        finite = np.where(np.abs(slopes) < _TINY**0.75, slopes, 0) / _TINY
        return finite.reshape(count, 2, count).swapaxes(0, 1)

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
