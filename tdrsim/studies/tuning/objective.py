"""The error that a search lowers. It never sees a test row."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError, noting_warnings
from tdrsim.core.seeds import random_stream
from tdrsim.dynamics.device import Device, resting_state
from tdrsim.experiment.experiment import Experiment
from tdrsim.readout.response import check_varying
from tdrsim.readout.scores import validation_nmse
from tdrsim.reservoirs.consistency import NOT_FORGETTING
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.signals.digitiser import HEADROOM
from tdrsim.signals.state_noise import noise_in_states
from tdrsim.studies.validation import training_part

_GAUSS = np.array([0.1127, 0.5, 0.8873]), np.array([5, 8, 5]) / 18


@dataclass(frozen=True)
class QuickTwin:
    """A device's states without its scope's samples, and the noise that those would add.

    That is several times as fast as `Twin`, and it is smooth in the mask.
    """

    device: Device
    steady: float
    """The noise in a state, in volts, whatever the signal's size."""
    rounding: float
    """What a converter that is ranged on the signal adds, for each volt of the signal's range."""
    clipping: tuple[float, float] = (-math.inf, math.inf)

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        device, slot = experiment.device, experiment.node_time
        chain = experiment.sampling_settings.build(slot, device)
        share = noise_in_states(1.0, slot * chain.sample_rate, experiment.mask_settings.window) or 1
        if chain.range is not None:
            steady = math.hypot(chain.noise, chain.step / math.sqrt(12))
            return cls(device, share * steady, 0.0, chain.range)
        step = HEADROOM / (2**chain.bits - 1) if chain.bits else 0.0
        return cls(device, share * chain.noise, share * step / math.sqrt(12))

    def states(self, reservoir: DelayReservoir, inputs: Floats) -> Floats:
        device = self.device
        if device.tap == "state":
            states = reservoir.advance(inputs, resting_state(reservoir))[0]
            return np.clip(device.output_scale * states + device.output_offset, *self.clipping)
        (opens, closes), slots = reservoir.window, np.arange(len(inputs) * reservoir.features)
        places = np.minimum(opens + (closes - opens) * _GAUSS[0], 1 - 1e-6)
        times = reservoir.node_time * np.add.outer(slots, places).ravel()
        volts = np.clip(device.volts_at(reservoir, inputs, times), *self.clipping)
        means: Floats = volts.reshape(-1, 3) @ _GAUSS[1]
        return means.reshape(len(inputs), -1)

    def noise(self, span: float) -> float:
        return math.hypot(self.steady, self.rounding * span)


def simulated_error(experiment: Experiment) -> float:
    reservoir, task = experiment.reservoir, training_part(experiment.task)
    inputs = task.inputs
    with noting_warnings():
        if not reservoir.forgets(inputs):
            raise InputError(NOT_FORGETTING)
        twin = QuickTwin.of(experiment) if experiment.has("device") else None
        if twin:
            assert isinstance(reservoir, DelayReservoir)
            states = twin.states(reservoir, inputs)
        else:
            states = reservoir.advance(inputs)[0]
    check_varying(states, task)
    if twin:
        noise = random_stream(experiment.seed, "detector noise").standard_normal(states.shape)
        states += twin.noise(float(np.ptp(states))) * noise
    return validation_nmse(states, task)
