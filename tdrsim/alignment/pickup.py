"""Drive that reaches the scope without passing the device, and so puts later inputs into a row."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tdrsim.alignment.slots import Clock
from tdrsim.core.checks import Floats
from tdrsim.signals.pattern import Pattern


class Term(NamedTuple):
    """The drive ``lead`` slots later, to a ``power``, times a ``harmonic`` of the sampling phase.

    With few samples a slot, what a state holds of an edge depends on where they happen to fall.
    """

    lead: int
    power: int = 1
    harmonic: int = 0

    def values(self, pattern: Pattern, clock: Clock, slots: range) -> Floats:
        levels = pattern.levels(slots.start + self.lead, slots.stop + self.lead) / pattern.extent[3]
        values: Floats = levels * levels if self.power == 2 else levels
        if self.harmonic:
            places = np.arange(slots.start, slots.stop)
            late = np.interp(places, clock.knots, clock.wander) if clock.knots else 0.0
            turns = ((clock.start + places * clock.period + late) % 1).astype(np.float32)
            values *= (np.cos if self.harmonic > 0 else np.sin)(2 * np.pi * self.harmonic * turns)
        return values

    def neighbours(self, phased: bool) -> set["Term"]:
        if self.harmonic:
            return set()
        harmonics = (1, -1, 2, -2) if phased else ()
        return {
            *(self._replace(lead=self.lead + step) for step in (-2, -1, 1, 2)),
            *(self._replace(harmonic=harmonic) for harmonic in harmonics),
        }


@dataclass(frozen=True, eq=False)
class Pickup:
    """``weights`` are in the trace's unit for a standard deviation of the drive.

    ``leaks`` is whether the rows follow later inputs even without it.
    """

    weights: dict[Term, float]
    leaks: bool = False

    def values(self, pattern: Pattern, clock: Clock, slots: range) -> Floats:
        total = np.zeros(len(slots))
        for term, weight in self.weights.items():
            total += weight * term.values(pattern, clock, slots)
        return total

    @property
    def gain(self) -> float:
        """The peak of its response to a step."""
        terms = sorted((term for term in self.weights if not term.harmonic), reverse=True)
        steps = [[self.weights[term] * (term.power == power) for term in terms] for power in (1, 2)]
        return math.hypot(*np.abs(np.cumsum(steps, axis=1)).max(axis=1, initial=0))

    @property
    def lead(self) -> int | None:
        """Of its strongest part, in slots before the response."""
        return (
            max(self.weights, key=lambda term: abs(self.weights[term])).lead
            if self.weights
            else None
        )
