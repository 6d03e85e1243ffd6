"""Devices beyond the single loop, each in a small experiment, and the states that they give."""

from dataclasses import replace

import numpy as np

import tdrsim as td
from tests.bench.small import error_of

SLOT, NODES = 160e-9, 20
SETTINGS = {
    "task": {"kind": "narma10", "washout": 60, "train": 340, "test": 100},
    "mask": {"nodes": NODES, "node_time": SLOT},
    "drive": {"scale": 0.75, "bias": 0},
}
LOOP = td.DelayNode(
    td.MachZehnder(),
    response_time=40e-9,
    delay=5.78e-6,
    feedback_gain=0.7,
    input_gain=0.6,
    phase=-0.9,
)
SECOND = replace(LOOP, delay=3.7e-6, input_gain=1.0)
SYSTEMS = {
    "cascade": td.NodeDevice(td.Cascade([LOOP, SECOND]), output_scale=0.4),
    "equations": td.NodeDevice(
        td.Equations(
            derivatives={"x": "tanh(0.6 * x(t - 93) + J) - x", "y": "(x**2 - y) / 9"},
            output=["x", "0.1 * y - 0.5"],
        ),
        time_unit=40e-9,
    ),
    "laser": td.NodeDevice(
        td.LangKobayashi(pump=-0.05, carrier_time=1, feedback_rate=0.1, delay=147, input_gain=0.01),
        time_unit=SLOT / 7,
        output_scale=10,
    ),
    "cavity": td.NodeDevice(
        td.PassiveCavity(feedback_gain=0.8, phase=1, delay=21 * SLOT, steady_input=2),
        output_scale=0.1,
    ),
}


def experiment_on(device, **tables):
    return td.load_experiment(SETTINGS | tables, device=device)


EXPERIMENTS = {
    name: experiment_on(replace(one, detector_noise=2e-5)) for name, one in SYSTEMS.items()
}


def plain_states(experiment):
    """From the system alone, with no scope and no device in between."""
    device, inputs = experiment.device, experiment.task.inputs
    reservoir = td.DelayReservoir(device.node(scale=0.75), experiment.mask, node_time=SLOT)
    states = reservoir.advance(inputs, reservoir.rest()[0])[0]
    return device.output_scale * states + device.output_offset


def errors_of(states, expected):
    """Each output's, over its own variation."""
    assert states.shape == expected.shape
    parts = (np.hsplit(one, states.shape[1] // NODES) for one in (states, expected))
    return [error_of(*pair) for pair in zip(*parts, strict=True)]
