"""A simulated device, seen through a simulated scope and cut like a measured trace."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tdrsim.alignment.health import clipping_warning
from tdrsim.alignment.slots import Clock, Signal
from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError, warn
from tdrsim.core.seeds import random_stream
from tdrsim.experiment.experiment import Experiment
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.signals.mask import Mask
from tdrsim.signals.state_noise import state_precision

_MAX_SAMPLES_PER_SLOT = 10_000
_KEPT_SAMPLES = 1 << 23
# From here on, a generator's rounding is lost in any detector's noise.
_FINE_CONVERTER = 14


class Twin:
    """``chain`` is the scope, ranged on the signal unless the device file gives its range."""

    def __init__(self, experiment: Experiment) -> None:
        reservoir = experiment.reservoir
        assert isinstance(reservoir, DelayReservoir)
        self._reservoir, self._inputs, self._seed = (
            reservoir,
            experiment.task.inputs,
            experiment.seed,
        )
        self._drive_bits = experiment.sampling_settings.drive_bits
        # The latency would only put idle samples before the ones that are cut.
        self._device = replace(experiment.device, latency=0.0)
        with experiment.naming_source():
            self.chain = experiment.sampling_settings.build(reservoir.node_time, self._device)
            self._period = reservoir.node_time / self.chain.interval
            if not 1 - 1e-3 <= self._period <= _MAX_SAMPLES_PER_SLOT:
                raise InputError(
                    f"sampling.sample_rate gives {self._period:.3g} samples a slot. Give from 1 to "
                    f"{_MAX_SAMPLES_PER_SLOT}."
                )

    def states(self) -> Iterator[Floats]:
        blocks: Iterable[Floats] = self._volts()
        if self.chain.range is None:
            # The range takes a pass of its own, whose samples are kept if they are few.
            few = len(self._inputs) * self._reservoir.features * self._period < _KEPT_SAMPLES
            blocks = list(blocks) if few else blocks
            first = blocks if few else self._volts()
            ends = np.array([(volts.min(), volts.max()) for volts in first])
            self.chain = self.chain.ranged(ends.min(), ends.max())
        assert self.chain.range is not None
        nodes, random = self._reservoir.features, random_stream(self._seed, "detector noise")
        done, dropped, clipped, waiting = 0, 0, 0, np.empty(0)
        for volts in blocks:
            clipped += int(np.sum((volts < self.chain.range[0]) | (volts > self.chain.range[1])))
            channel = self.chain.capture(volts, random)
            waiting = np.concatenate([waiting, channel.codes])
            signal, clock = Signal(replace(channel, codes=waiting)), Clock(-dropped, self._period)
            stop = min(
                math.floor((dropped + len(waiting)) / self._period + 1e-6) // nodes,
                len(self._inputs),
            )
            yield signal.cut(clock, done * nodes, stop * nodes, self._reservoir.window).reshape(
                -1, nodes
            )
            used = max(math.floor(clock.at(stop * nodes)) - 1, 0)
            done, dropped, waiting = stop, dropped + used, waiting[used:]
        if clipped:
            warn(clipping_warning(clipped / (dropped + len(waiting))))

    def precision(self, states: Floats) -> dict[str, float]:
        noise = math.hypot(self.chain.noise, self.chain.step / math.sqrt(12))
        return state_precision(states, noise, self.chain.step, self._period, self._reservoir.window)

    def _volts(self) -> Iterator[Floats]:
        reservoir, inputs = self._reservoir, self._inputs
        if self._drive_bits and self._drive_bits < _FINE_CONVERTER:
            levels = reservoir.mask.apply(inputs).reshape(-1, 1)
            code = np.abs(levels).max() / (2 ** (self._drive_bits - 1) - 1) or 1.0
            reservoir, inputs = replace(reservoir, mask=Mask([1.0])), code * np.rint(levels / code)
        signal = self._device.signal(reservoir, inputs, interval=self.chain.interval)
        return (volts for volts in signal if len(volts))
