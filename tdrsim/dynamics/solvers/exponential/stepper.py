"""Runs the kernel on one mesh, and keeps its memory between calls."""

from dataclasses import dataclass

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.lanes import LANES, aligned_zeros
from tdrsim.core.limits import check_memory
from tdrsim.dynamics.nonlinearities import Nonlinearity
from tdrsim.dynamics.solvers.exponential.kernel import (
    Loop,
    Stimulus,
    integrate,
    sum_series,
)
from tdrsim.dynamics.solvers.exponential.mesh import Geometry, Mesh
from tdrsim.dynamics.solvers.exponential.weights import Weights, build_weights, noise_weights
from tdrsim.dynamics.system import BLOWN_UP

# Values of the force in one block: half of a first-level cache.
_BLOCK_VALUES = 2048


@dataclass(frozen=True, eq=False)
class Past:
    """What the node's future depends on: x, y = ∫x, the last delay of x, and the drive's filters.

    ``history`` holds x(t - τ) at the points of ``mesh`` (rows) in the slots to come (columns).
    A single column stands for all of them.
    """

    x: float
    y: float
    mesh: Mesh
    history: Floats
    drive_filter: Floats

    @staticmethod
    def constant(geometry: Geometry, x: float, y: float = 0.0) -> "Past":
        return Past(
            x,
            y,
            Mesh((0.0, geometry.slot), 1),
            np.full((1, 1), x),
            np.zeros(len(geometry.drive_filter.times)),
        )


class Stepper:
    """Integrates slots of drive on one mesh, continuing from where it last stopped."""

    def __init__(
        self,
        function: Nonlinearity,
        feedback_gain: float,
        geometry: Geometry,
        mesh: Mesh,
        past: Past,
        *,
        tolerance: float,
        dense: bool = False,
        noise: float = 0.0,
        phase: float = 0.0,
    ) -> None:
        self.mesh = mesh
        self._geometry, self._phase, self._filter_state = geometry, phase, past.drive_filter.copy()
        self.routine = function.routine()
        self._noise = noise * noise_weights(mesh) if noise else None
        # Without noise to add to it, the force is f itself and the gain is in the weights.
        self._weights = _amplified(
            build_weights(geometry, mesh, dense), 1 if noise else feedback_gain
        )
        pending = geometry.whole_slots + 1
        block = max(_BLOCK_VALUES // mesh.size // LANES, 1) * LANES
        block = min(block, max(geometry.whole_slots, 1))
        # An odd number of cache lines in a row keeps the rows from evicting each other.
        width = (2 * pending + 2 * block + 2 * LANES + _BLOCK_VALUES // mesh.size) // 16 * 16 + 24
        check_memory(
            16 * mesh.size * width,
            f"A delay of {geometry.whole_slots} slots",
            "Check the units of delay and node_time.",
        )
        history = aligned_zeros(mesh.size, width)
        same = past.mesh == mesh
        history[:, :pending] = past.history if same else past.mesh.resample(past.history, mesh)
        self._column = 0
        self._dense = np.empty((0, 0))
        self._loop = Loop(
            routine=self.routine.address,
            parameters=self.routine.parameters,
            feedback_gain=float(feedback_gain),
            whole_slots=geometry.whole_slots,
            band_pass=geometry.highpass > 0,
            settled=max(1e-3 * tolerance, 1e-14),
            block=block,
            decays=np.exp(-mesh.times()[:, np.newaxis] / geometry.drive_filter.times),
            history=history,
            force=aligned_zeros(mesh.size * block + LANES),
            starts=aligned_zeros(3, LANES),
            filter_state=np.array([past.x, past.y]),
        )

    def run(
        self, drive: Floats, slots: int, means: Floats, random: np.random.Generator | None = None
    ) -> int:
        """Write each slot's window mean to ``means``, and return how many slots were sound.

        Both arrays need ``LANES`` values to spare after ``slots``.
        """
        noise = np.empty((0, 0))
        if self._noise is not None and random is not None:
            noise = random.standard_normal((slots, self.mesh.size))
            noise *= self._noise
        self._dense = np.empty((len(self._weights.dense), slots + LANES))
        transients = np.empty((0, 0))
        if len(self._filter_state):
            filters, levels = self._geometry.drive_filter, drive - self._phase
            transients = filters.amplitudes(levels[:slots], self._geometry.slot, self._filter_state)
            drive = self._phase + filters.steady * levels
        done, self._column = integrate(
            self._loop,
            self._weights,
            Stimulus(drive, transients, noise),
            slots,
            self._column,
            means,
            self._dense,
        )
        return done

    @property
    def blown_up(self) -> bool:
        """After a run that stopped early: whether x is to blame, or else the mesh."""
        return not abs(self._loop.filter_state[0]) < BLOWN_UP

    def sample(self, slots: Floats) -> Floats:
        """x at times, counted in slots, within the last run of a dense stepper."""
        values = np.empty(len(slots))
        edges = np.array(self.mesh.edges) / self.mesh.edges[-1]
        series = self._dense.reshape(len(edges) - 1, -1, self._dense.shape[1])
        sum_series(series, series.shape[2] - LANES, edges, slots, values)
        return values

    def past(self) -> Past:
        x, y = self._loop.filter_state
        stop = self._column + self._loop.whole_slots + 1
        history = self._loop.history[:, self._column : stop].copy()
        return Past(float(x), float(y), self.mesh, history, self._filter_state.copy())


def _amplified(weights: Weights, gain: float) -> Weights:
    def scale(rows: Floats) -> Floats:
        scaled = gain * rows
        scaled[:, :2] = rows[:, :2]
        return scaled

    return weights._replace(
        slot=scale(weights.slot),
        ends=scale(weights.ends),
        echoes=scale(weights.echoes),
        dense=scale(weights.dense),
    )
