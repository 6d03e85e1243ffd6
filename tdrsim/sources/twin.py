"""A simulated device, seen through a simulated scope and cut like a measured trace."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from tdrsim.alignment.health import clipping_warning
from tdrsim.alignment.slots import Clock, Signal
from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError, warn
from tdrsim.core.parameters import Range
from tdrsim.core.seeds import random_stream
from tdrsim.dynamics.device import BaseDevice
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.writer import RecordingWriter
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.consistency import NOT_FORGETTING
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.reservoirs.discrete import check_room_for_states
from tdrsim.signals.digitiser import HEADROOM
from tdrsim.signals.mask import Mask
from tdrsim.signals.state_noise import noise_in_states, state_precision
from tdrsim.sources.knobs import DriveKnobs, Knobs
from tdrsim.sources.simulation import QuickModel, Simulation, noise_from_loop

_MAX_SAMPLES_PER_SLOT = 10_000
_KEPT_SAMPLES = 1 << 23
# From here on, a generator's rounding is lost in any detector's noise.
_FINE_CONVERTER = 14


@dataclass(frozen=True, kw_only=True)
class QuickTwin(QuickModel):
    """A device's states without its scope's samples, which is several times as fast."""

    device: BaseDevice
    clipping: tuple[float, float] = (-math.inf, math.inf)

    def states(self, reservoir: Reservoir, inputs: Floats) -> Floats:
        assert isinstance(reservoir, DelayReservoir)
        device, states = self.device, reservoir.advance(inputs, reservoir.rest()[0])[0]
        return np.clip(device.output_scale * states + device.output_offset, *self.clipping)

    def drive_gradient(
        self, reservoir: DelayReservoir, inputs: Floats, by_states: Floats
    ) -> Floats:
        start = reservoir.rest()[0]
        return self.scale * reservoir.solver.drive_gradient(
            reservoir.mask, inputs, start, by_states
        )


class Twin(Simulation):
    name, unit = "simulated device", "V"

    def _check_tables(self, experiment: Experiment) -> None:
        remedy = "Set drive.bias for the phase, drive.scale for the input gain, or a key of device."
        experiment.refuse_unread(("node",), "a device", remedy)

    def states(self, experiment: Experiment, keep: Path | None = None) -> Floats:
        reservoir, inputs = experiment.reservoir, experiment.task.inputs
        check_room_for_states(len(inputs), reservoir.features)
        states = np.concatenate(list(_SampledRun(experiment).states()))
        if not reservoir.forgets(inputs):
            warn(NOT_FORGETTING)
        return states

    def lanes(self, experiment: Experiment) -> int:
        return 1

    def write_states(self, experiment: Experiment, writer: RecordingWriter) -> None:
        run = _SampledRun(experiment)
        for states in run.states():
            writer.append(states)
        precision = run.precision(writer.settled_states())
        precision["noise"] = math.hypot(precision.get("noise", 0), noise_from_loop(experiment))
        settings = {"device": experiment.table("device"), "sampling": asdict(run.chain)}
        writer.note({"states": precision, **settings})

    def steppable(self, experiment: Experiment) -> Reservoir:
        raise InputError(
            f"{experiment.source}: a forecast runs [node], not a device. Leave it out."
        )

    def quick_model(self, experiment: Experiment) -> QuickTwin:
        device, slot = experiment.device, experiment.node_time
        chain = experiment.sampling_settings.build(slot, device)
        share = noise_in_states(1.0, slot * chain.sample_rate, experiment.mask_settings.window) or 1
        twin = QuickTwin(device.output_scale, share * chain.noise, device=device)
        if chain.range is not None:
            steady = math.hypot(chain.noise, chain.step / math.sqrt(12))
            return replace(twin, steady=share * steady, clipping=chain.range)
        step = HEADROOM / (2**chain.bits - 1) if chain.bits else 0.0
        return replace(twin, rounding=share * step / math.sqrt(12))

    def knobs(self, experiment: Experiment) -> Knobs:
        device = experiment.device
        return DriveKnobs(
            device.full_drive, bias=Range(0.0, span) if (span := device.full_bias) else None
        )


class _SampledRun:
    """``chain`` is the scope, ranged on the signal unless the device file gives its range."""

    def __init__(self, experiment: Experiment) -> None:
        reservoir = experiment.reservoir
        assert isinstance(reservoir, DelayReservoir)
        self._reservoir, self._inputs = reservoir, experiment.task.inputs
        self._seed, self._drive_bits = experiment.seed, experiment.sampling_settings.drive_bits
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
        nodes, random = self._reservoir.mask.nodes, random_stream(self._seed, "detector noise")
        outputs, window = len(self._reservoir.node.outputs), self._reservoir.window
        done, dropped, clipped, waiting = 0, 0, 0, np.empty((0, outputs))
        for volts in blocks:
            clipped += int(np.sum((volts < self.chain.range[0]) | (volts > self.chain.range[1])))
            channel = self.chain.capture(volts.ravel(), random)
            waiting = np.concatenate([waiting, channel.codes.reshape(-1, outputs)])
            clock = Clock(-dropped, self._period)
            stop = min(
                math.floor((dropped + len(waiting)) / self._period + 1e-6) // nodes,
                len(self._inputs),
            )
            signals = (Signal(replace(channel, codes=codes)) for codes in waiting.T)
            cuts = (one.cut(clock, done * nodes, stop * nodes, window) for one in signals)
            yield np.hstack([cut.reshape(-1, nodes) for cut in cuts])
            used = max(math.floor(clock.at(stop * nodes)) - 1, 0)
            done, dropped, waiting = stop, dropped + used, waiting[used:]
        if clipped:
            warn(clipping_warning(clipped / (dropped + len(waiting)) / outputs))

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
