"""Runs the kernel on one mesh, for one model or for several side by side."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import LANES, aligned_zeros
from tdrsim.core.limits import check_memory
from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.solvers.runge_kutta.kernel import (
    Arrays,
    Counts,
    Ring,
    compiled,
    delayed_variables,
)
from tdrsim.dynamics.solvers.runge_kutta.mesh import (
    ROWS_AT_ONCE,
    SERIES_TERMS,
    Geometry,
    Mesh,
    build_tables,
)
from tdrsim.dynamics.solvers.runge_kutta.tableau import STAGES
from tdrsim.dynamics.solvers.series import Series
from tdrsim.dynamics.solvers.slots import series_nodes

WIDTH = ROWS_AT_ONCE
_SLOTS_AT_ONCE, _STEPS_AT_ONCE = 1 << 12, 1 << 17

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Past:
    """Each delay's line is (variables, slots to come, stages). With no mesh, it is constant."""

    variables: Floats
    mesh: Mesh | None = None
    lines: tuple[Floats, ...] = ()


class Lane(NamedTuple):
    model: Model
    past: Past
    key: int = 0


def batches(keyed: Iterable[tuple[Hashable, Item]]) -> Iterator[list[Item]]:
    """Items of one key, as many as the lanes hold."""
    groups: dict[Hashable, list[Item]] = {}
    for key, item in keyed:
        groups.setdefault(key, []).append(item)
    for group in groups.values():
        yield from (group[first : first + WIDTH] for first in range(0, len(group), WIDTH))


class Stepper:
    """Its lanes share their structure, and which variables have noise."""

    def __init__(
        self, lanes: Sequence[Lane], geometry: Geometry, mesh: Mesh, *, dense: bool, wide: bool
    ) -> None:
        """A single run is quicker if it is not ``wide``, but that is one more kernel to compile."""
        self.mesh, self.width, self._dense, self._done = mesh, WIDTH if wide else 1, dense, 0
        lanes, model = [*lanes, *[lanes[0]] * (self.width - len(lanes))], lanes[0].model
        self._structure, stages = model.structure, mesh.steps * STAGES
        noisy = tuple(index for index, strength in enumerate(model.noise) if strength)
        self._kernel = compiled(model.structure, len(model.delays), noisy, self.width)
        tables = build_tables(geometry, mesh, dense)
        self._rings, size = [], 0
        for delay, (lag, late) in enumerate(zip(geometry.lags, tables.late, strict=True)):
            # Beside the slots on their way, one for what a vector writes beyond them.
            length = (lag.whole + 4) * stages + ROWS_AT_ONCE + STAGES
            self._rings.append(Ring(size, length, lag.whole + 3, lag.whole, late))
            size += length * len(delayed_variables(model.structure, delay))
        check_memory(16 * size * self.width, "The delay", "Check the units of it and of node_time.")
        self._arrays = Arrays(
            counts=None,
            rings=np.array(self._rings, np.int64),
            cuts=tables.cuts,
            keys=np.array([lane.key for lane in lanes], np.int64),
            steps=tables.steps,
            rows=tables.rows,
            shares=tables.shares,
            parameters=_lanes_last([lane.model.parameters for lane in lanes]),
            strengths=_lanes_last([lane.model.noise for lane in lanes]),
            variables=_lanes_last([lane.past.variables for lane in lanes]),
            history=aligned_zeros(size, self.width),
            drive=None,
            samples=None,
            means=None,
        )
        for delay, ring in enumerate(self._rings):
            pending = self._ring(delay)[:, : ring.whole + 1]
            starts = self._arrays.variables[delayed_variables(model.structure, delay)]
            pending[:] = starts[:, np.newaxis, np.newaxis]
            for index, (_, past, _) in enumerate(lanes):
                if past.mesh is not None:
                    line = past.lines[delay]
                    pending[..., index] = (
                        line if past.mesh == mesh else past.mesh.resample(line, mesh)
                    )

    @property
    def slots_at_once(self) -> int:
        """So that what a run keeps stays small."""
        return min(_SLOTS_AT_ONCE * (WIDTH // self.width), _STEPS_AT_ONCE // self.mesh.steps) or 1

    @property
    def variables(self) -> Floats:
        """Their values now: (width, variables)."""
        values: Floats = self._arrays.variables.T
        return values

    def run(self, drive: Floats, clock: int = 0) -> Floats:
        """From J as (width, slots) to the windows' means as (width, outputs, slots)."""
        slots, outputs, places = (
            drive.shape[1],
            len(self._structure.outputs),
            len(self._arrays.shares),
        )
        per_output = places * (slots if self._dense else 1) + ROWS_AT_ONCE
        columns = self._arrays.rows.shape[1]
        counts = Counts(
            slots, self._done, clock, self.mesh.steps, columns, places * self._dense, per_output
        )
        self._arrays = self._arrays._replace(
            counts=np.array(counts, np.int64),
            drive=np.ascontiguousarray(drive),
            samples=np.empty((outputs, per_output, self.width)),
            means=np.empty((self.width, outputs, slots)),
        )
        self._kernel(*(array.ctypes.data for array in self._arrays))
        self._done += slots
        means: Floats = self._arrays.means
        return means

    def series(self, lane: int) -> Series:
        """Of the last run of a dense stepper."""
        slots, kept = self._arrays.drive.shape[1], self._arrays.samples[:, :-ROWS_AT_ONCE, lane]
        values = kept.reshape(len(kept), slots, self.mesh.steps, SERIES_TERMS).transpose(0, 2, 3, 1)
        terms = np.empty((*values.shape[:-1], slots + LANES))
        np.matmul(series_nodes(SERIES_TERMS)[1], values, out=terms[..., :slots])
        return Series(terms, np.array(self.mesh.edges))

    def past(self, lane: int) -> Past:
        variables, lines = self._arrays.variables[:, lane].copy(), []
        for delay, ring in enumerate(self._rings):
            line = self._ring(delay)[..., lane][
                :, (self._done + np.arange(ring.whole + 1)) % ring.slots
            ]
            # What has yet to be sent is stale. The value now is where it will begin.
            now = variables[delayed_variables(self._structure, delay), np.newaxis]
            line[:, -1, max(ring.late, 0) :] = now
            lines.append(line)
        return Past(variables, self.mesh, tuple(lines))

    def _ring(self, delay: int) -> Floats:
        """(variables, slots, stages, lanes)"""
        ring, count = self._rings[delay], len(delayed_variables(self._structure, delay))
        own = self._arrays.history[ring.start :][: count * ring.length]
        own = own.reshape(count, ring.length, self.width)[
            :, : ring.slots * self.mesh.steps * STAGES
        ]
        shaped: Floats = own.reshape(count, ring.slots, self.mesh.steps * STAGES, self.width)
        return shaped


def _lanes_last(values: Sequence[Sequence[float] | Floats]) -> Floats:
    """Lanes may differ in parameters that come last and that nothing uses."""
    return np.array(list(zip(*values, strict=False)), np.float64)
