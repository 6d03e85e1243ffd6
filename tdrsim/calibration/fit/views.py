"""The samples of a shot that a fit looks at, and what a device predicts for them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tdrsim.calibration.measure.shots import Shot
from tdrsim.core.checks import Floats
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.signals.mask import Mask

USUAL_SAMPLES = 4000
# The error's RMS is under a hundredth of an 8-bit scope's step. A tap before the loop's filter
# shows the edges of a filtered drive unsmoothed, and needs the finer mesh for that.
_REFINEMENT, _EDGE_REFINEMENT = 3, 4
_UNMASKED = Mask([1.0])
# A scope's offset is good to about a step, whatever the number of samples.
_OFFSET_ERROR = 1.0


@dataclass(frozen=True, eq=False)
class View:
    """``times`` are by the scope's clock, and the response begins at ``arrival`` by it."""

    shot: Shot
    times: Floats
    volts: Floats
    arrival: float

    @classmethod
    def of(
        cls,
        shot: Shot,
        arrival: float,
        clock: float = 0.0,
        guard: float = 0.0,
        samples: int = USUAL_SAMPLES,
    ) -> Self:
        """Some samples at random, none within ``guard`` samples of a slot's edge.

        A tap that shows the drive unfiltered jumps there, which has no derivative.
        """
        times = shot.times
        slots = (times - arrival) / (1 + clock) / shot.slot
        margin = min(guard * shot.interval / shot.slot, 0.35)
        usable = (np.abs(slots - np.rint(slots)) >= margin) & (slots < len(shot.levels) - 1)
        usable &= slots >= (shot.settling or -0.02 * len(shot.levels))
        chosen = np.flatnonzero(usable)
        if len(chosen) > samples:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, samples, replace=False))
        return cls(shot, times[chosen], shot.channel.values[chosen], arrival)

    def moved(self, time: float) -> Self:
        return replace(self, arrival=self.arrival + time)

    def predicted(self, device: Device, clock: float, seed: int = 0) -> Floats:
        """``clock`` is by what share the scope's runs fast."""
        shot = self.shot
        node = device.node_at(shot.bias)
        shows_edges = device.shown != "state" and not device.jumps
        refinement = _EDGE_REFINEMENT if shows_edges else _REFINEMENT
        reservoir = DelayReservoir(
            node, _UNMASKED, node_time=shot.slot, refinement=refinement, seed=seed
        )
        times = (self.times - self.arrival) / (1 + clock)
        return device.response(reservoir, shot.levels[:, np.newaxis], times)

    def weighed(self, errors: Floats) -> Floats:
        """In units of the noise, with their mean counting only as far as an offset is trusted."""
        shot = self.shot
        of_mean = shot.noise / np.sqrt(len(errors))
        trust = of_mean / np.hypot(of_mean, _OFFSET_ERROR * shot.step)
        weighed: Floats = (errors - (1 - trust) * errors.mean(axis=0)) / shot.noise
        return weighed
