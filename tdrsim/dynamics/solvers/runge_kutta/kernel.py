"""Writes the Runge-Kutta loop for one set of equations, and compiles it in memory.

Parameters, delays and steps are data, so none of them compiles anything. With a width above 1,
every value is a vector that holds so many runs, each with the bits that it would have alone.
"""

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from tdrsim.core.compiling import compile_function
from tdrsim.core.generated import DOUBLE, LONG, Memory, Value, counting, packed
from tdrsim.core.normals import STREAM, normal_pair
from tdrsim.dynamics.equations.model import Structure
from tdrsim.dynamics.equations.terms import INPUT, Pace, Term, in_order, leaf
from tdrsim.dynamics.solvers.runge_kutta.formulas import formula_for, generated
from tdrsim.dynamics.solvers.runge_kutta.mesh import ROWS_AT_ONCE
from tdrsim.dynamics.solvers.runge_kutta.tableau import LEADING, STAGES, tableau

# Within a step, white noise is its first few Legendre terms, which the method integrates exactly.
_NOISE_TERMS = 3


class Counts(NamedTuple):
    slots: Any
    done: Any
    """The slots that the rings have turned by."""
    clock: Any
    """The slots before these, by which noise is drawn."""
    steps: Any
    columns: Any
    """Of `Tables.rows`."""
    samples_per_slot: Any
    """Zero unless they are kept."""
    samples_per_output: Any


class Ring(NamedTuple):
    """Where a delay's variables are kept: each stage's value, in the slots to come.

    After the last slot come one that spills over into the first, and a place for waste.
    """

    start: Any
    length: Any
    """Of each variable's part."""
    slots: Any
    whole: Any
    late: Any


class Arrays(NamedTuple):
    """The kernel's arguments. The drive and the means have the lanes first, and the rest last."""

    counts: Any
    rings: Any
    cuts: Any
    keys: Any
    steps: Any
    rows: Any
    shares: Any
    parameters: Any
    strengths: Any
    variables: Any
    history: Any
    drive: Any
    samples: Any
    means: Any


@functools.cache
def delayed_variables(structure: Structure, delay: int) -> list[int]:
    terms = (one for one in in_order(structure.derivatives) if one.operation == Pace.DELAYED)
    return sorted(term.arguments[0] for term in terms if term.arguments[1] == delay)


@functools.lru_cache(maxsize=64)
def compiled(structure: Structure, delays: int, noisy: tuple[int, ...], width: int) -> Any:
    """A function of the addresses of `Arrays`. ``noisy`` are the variables that have noise."""

    def write(builder: Any, pointers: Any) -> None:
        memories = (
            Memory(builder, pointer, LONG if index <= Arrays._fields.index("keys") else DOUBLE)
            for index, pointer in enumerate(pointers)
        )
        _Writer(structure, delays, noisy, width, Arrays(*memories)).write()

    return compile_function(len(Arrays._fields), write)


class _Writer:
    def __init__(
        self, structure: Structure, delays: int, noisy: tuple[int, ...], width: int, arrays: Arrays
    ) -> None:
        self._structure, self._noisy, self._width, self._arrays = structure, noisy, width, arrays
        self._slopes, self._outputs = map(in_order, structure)
        self._counts = Counts(*map(arrays.counts.load, range(len(Counts._fields))))
        fields = len(Ring._fields)
        self._rings = [
            Ring(*((arrays.rings + fields * delay).load(at) for at in range(fields)))
            for delay in range(delays)
        ]
        self._zero = self._counts.slots.like(0)

    def write(self) -> None:
        arrays, width = self._arrays, self._width
        parameters = {
            term: self._lanes(arrays.parameters, *term.arguments)
            for term in self._slopes + self._outputs
            if term.operation == Pace.PARAMETER
        }
        count = len(self._structure.derivatives)
        variables = [self._lanes(arrays.variables, index) for index in range(count)]
        self._narrow, self._wide = variables[0], variables[0].tiled(ROWS_AT_ONCE)
        fixed = self._known(({}, {}), parameters)
        with counting(self._zero, self._counts.slots, carried=variables) as slot:
            levels = [arrays.drive.load(self._counts.slots * lane + slot) for lane in range(width)]
            known = self._known(fixed, {INPUT: packed(levels)})
            stages = self._counts.steps * STAGES
            turned = slot + self._counts.done
            places = [
                (turned % ring.slots * stages, (turned + ring.whole) % ring.slots * stages)
                for ring in self._rings
            ]
            with counting(self._zero, self._counts.steps, carried=variables) as step:
                variables[:] = self._step(slot, step, variables, known, places)
            self._keep_means(slot, variables)
            for delay, (_, written) in enumerate(places):
                self._wrap(delay, written, stages)
        for index, value in enumerate(variables):
            arrays.variables.store(index * width, value)

    def _known(
        self, before: tuple[dict[Term, Value], ...], leaves: dict[Term, Value]
    ) -> tuple[dict[Term, Value], dict[Term, Value]]:
        """What these leaves settle: of the slopes, and of the outputs, for several rows at once."""
        wide = {term: value.tiled(ROWS_AT_ONCE) for term, value in leaves.items()}
        return (
            generated(self._slopes, before[0] | leaves, self._narrow),
            generated(self._outputs, before[1] | wide, self._wide),
        )

    def _step(
        self,
        slot: Value,
        step: Value,
        start: list[Value],
        known: tuple[dict[Term, Value], ...],
        places: list[tuple[Value, Value]],
    ) -> list[Value]:
        weights, _, ranks = tableau()
        table = self._arrays.steps + step * (int(np.count_nonzero(weights)) + 1)
        entries = iter(range(weights.size))
        noise = self._noise(slot, step, table.load(int(np.count_nonzero(weights))))
        slopes: list[list[Value]] = []
        slopes_at = formula_for(self._structure.derivatives, known[0], self._narrow)
        for stage, row in enumerate(weights):
            factors = [
                (table.load(next(entries)), earlier) for earlier in np.flatnonzero(row).tolist()
            ]
            values = self._combined(start, slopes, factors)
            if stage == STAGES:
                break
            leaves = {leaf(Pace.VARIABLE, index): value for index, value in enumerate(values)}
            for delay, (ring, (read, written)) in enumerate(zip(self._rings, places, strict=True)):
                on_grid = ring.late.compared("<", 0)
                kept = (written + step * STAGES).where(on_grid, ring.length - STAGES)
                for variable, memory in self._history(delay):
                    rank = int(ranks[stage])
                    past = self._lanes(memory + (read + step * STAGES) * self._width, rank)
                    leaves[leaf(Pace.DELAYED, variable, delay)] = past
                    (memory + kept * self._width).store(rank * self._width, values[variable])
            slopes.append(slopes_at(known[0] | leaves))
            for variable, forces in noise.items():
                slopes[-1][variable] += forces[stage]
        for delay, (ring, (_, written)) in enumerate(zip(self._rings, places, strict=True)):
            with self._columns(delay, step) as column:
                arrival = written + ring.late + column - self._cut(delay, self._zero)
                for variable, memory in self._history(delay):
                    memory.store(
                        arrival * self._width, self._within(column, variable, start, slopes)
                    )
        self._sample(slot, step, start, slopes, known[1])
        return values

    def _combined(
        self, start: list[Value], slopes: list[list[Value]], factors: list[tuple[Value, int]]
    ) -> list[Value]:
        """``start`` plus each factor times the slopes of its stage.

        A single run has its vectors free, and sums all variables in one. Only the newest slopes,
        which everything waits for, are not worth moving there.
        """
        if self._width == 1 and len(factors) > 2:
            total = packed(start)
            for factor, stage in factors[:-1]:
                total += factor.tiled(len(start)) * packed(slopes[stage])
            start, factors = [total.picked([at]) for at in range(len(start))], factors[-1:]
        for factor, stage in factors:
            weight = factor.tiled(self._width)
            start = [
                value + weight * slope for value, slope in zip(start, slopes[stage], strict=True)
            ]
        return start

    def _noise(self, slot: Value, step: Value, per_root: Value) -> dict[int, list[Value]]:
        """For each noisy variable, the force at each stage."""
        width, pairs = self._width, math.ceil(_NOISE_TERMS * len(self._noisy) / 2)
        if not pairs:
            return {}
        count = (self._counts.clock + slot) * self._counts.steps + step
        ahead = [pair * STREAM for pair in range(pairs) for _ in range(width)]
        both = normal_pair(self._arrays.keys.load(0, width), count, ahead)
        drawn = (
            one.picked(range(at, at + width)) for at in range(0, len(ahead), width) for one in both
        )
        norms = np.sqrt(2 * np.arange(_NOISE_TERMS) + 1)
        shapes = legendre.legvander(2 * tableau().times - 1, _NOISE_TERMS - 1) * norms
        forces = {}
        for variable in self._noisy:
            size = self._lanes(self._arrays.strengths, variable) * per_root.tiled(width)
            terms = [size * next(drawn) for _ in range(_NOISE_TERMS)]
            forces[variable] = [
                sum(map(operator.mul, terms[1:], row[1:]), terms[0]) for row in shapes
            ]
        return forces

    def _sample(
        self,
        slot: Value,
        step: Value,
        start: list[Value],
        slopes: list[list[Value]],
        known: dict[Term, Value],
    ) -> None:
        outputs = len(self._rings)
        with self._columns(outputs, step) as column:
            leaves = {
                term: self._within(column, term.arguments[0], start, slopes)
                for term in self._outputs
                if term.operation == Pace.VARIABLE
            }
            found = generated(self._outputs, known | leaves, self._wide)
            at = (column - self._cut(outputs, self._zero)) * self._width
            for output, term in enumerate(self._structure.outputs):
                self._samples(output, slot).store(at, found[term])

    def _keep_means(self, slot: Value, variables: list[Value]) -> None:
        """They are NaN once any variable has blown up, even one that no output shows."""
        outputs, last = range(len(self._structure.outputs)), len(self._rings)
        count = self._cut(last, self._counts.steps) - self._cut(last, self._zero)
        totals = [0 * sum(variables[1:], variables[0])] * len(outputs)
        with counting(self._zero, count, carried=totals) as place:
            share = self._arrays.shares.load(place).tiled(self._width)
            for output in outputs:
                totals[output] += share * self._lanes(self._samples(output, slot), place)
        for output, total in enumerate(totals):
            for lane in range(self._width):
                row = lane * len(totals) + output
                self._arrays.means.store(self._counts.slots * row + slot, total.picked([lane]))

    def _wrap(self, delay: int, written: Value, stages: Value) -> None:
        """What has spilt over the ring's end belongs at its start."""
        end = self._rings[delay].slots * stages
        with counting(self._zero, stages.where((written + stages).compared("==", end), 0)) as at:
            for _, memory in self._history(delay):
                memory.store(at * self._width, self._lanes(memory, end + at))

    def _within(
        self, column: Value, variable: int, start: list[Value], slopes: list[list[Value]]
    ) -> Value:
        """A variable within the step. A single run fills its vector with the next columns."""
        total = start[variable].tiled(ROWS_AT_ONCE)
        for row, stage in enumerate(LEADING):
            at = self._counts.columns * row + column
            weight = self._arrays.rows.load(at, ROWS_AT_ONCE // self._width).tiled(ROWS_AT_ONCE)
            total += weight * slopes[stage][variable].tiled(ROWS_AT_ONCE)
        return total

    def _columns(self, row: int, step: Value) -> Any:
        return counting(self._cut(row, step), self._cut(row, step + 1), ROWS_AT_ONCE // self._width)

    def _cut(self, row: int, step: Value) -> Value:
        cut: Value = self._arrays.cuts.load((self._counts.steps + 1) * row + step)
        return cut

    def _history(self, delay: int) -> list[tuple[int, Memory]]:
        ring = self._rings[delay]
        return [
            (variable, self._arrays.history + (ring.start + ring.length * at) * self._width)
            for at, variable in enumerate(delayed_variables(self._structure, delay))
        ]

    def _samples(self, output: int, slot: Value) -> Memory:
        at = self._counts.samples_per_output * output + self._counts.samples_per_slot * slot
        memory: Memory = self._arrays.samples + at * self._width
        return memory

    def _lanes(self, memory: Memory, index: Value | int) -> Value:
        return memory.load(index * self._width, self._width)
