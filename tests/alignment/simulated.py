"""Random devices and scopes, whose traces come with their true clock."""

import math
from dataclasses import dataclass

import numpy as np

import tdrsim as td
from tdrsim.alignment.slots import Clock
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.signals.channel import Channel
from tdrsim.signals.digitiser import SamplingChain
from tdrsim.signals.pattern import Pattern

SLOT = 100e-9


@dataclass
class Trial:
    task: td.Task
    mask: td.Mask
    device: Device
    marked: bool
    channel: Channel
    clock: Clock

    @property
    def pattern(self):
        return Pattern(self.mask, self.task.inputs)

    @property
    def nominal_period(self):
        return SLOT / self.channel.dt

    @property
    def allowed_start_error(self):
        """In slots: a tenth of one, or a sample where samples are over two response times apart."""
        sparse = self.channel.dt > 2 * self.device.response_time
        return max(0.1, sparse / self.nominal_period)

    def __str__(self):
        device = self.device
        return (
            f"{self.task.name}, N={self.mask.nodes}, marked={self.marked}, {device.tap}, "
            f"slot={SLOT / device.response_time:.2g} T_r, delay={device.delay / SLOT:.2f} slots, "
            f"gain={device.feedback_gain:.2f}, phase={device.phase_at_zero_bias:.2f}, "
            f"{self.nominal_period:.2f} samples a slot, "
            f"{(self.clock.period / self.nominal_period - 1) * 1e6:.1f} ppm"
        )


def log_uniform(random, low, high):
    return math.exp(random.uniform(math.log(low), math.log(high)))


def play(device, levels, chain, *, scale=1.0, bias=0.0, lead=0.0, seed=0):
    """The scope's record of one level a slot, and the sample at which their response begins."""
    node = device.node(scale=scale, bias=bias)
    reservoir = td.DelayReservoir(node, td.Mask([1.0]), node_time=SLOT, tolerance=1e-4)
    blocks = device.signal(reservoir, levels, interval=chain.interval, lead=lead)
    channel = chain.capture(np.concatenate(list(blocks)), np.random.default_rng(seed))
    return channel, (lead + device.latency) / chain.interval


def random_trial(seed, slots=200_000):
    random = np.random.default_rng([20, seed])
    nodes = int(random.choice([20, 50, 50, 100, 200, 400][: 6 if slots >= 100_000 else 3]))
    steps, smooth = slots // nodes, random.random() < 0.3
    series = td.tasks.mackey_glass if smooth else td.tasks.narma
    scaling = "standardised" if smooth else random.choice(["none", "standardised"])
    task = td.tasks.divide(series(steps, seed=seed), scaling=str(scaling))
    mask = (td.Mask.binary if random.random() < 0.3 else td.Mask.uniform)(nodes, seed=seed)
    marked = smooth or random.random() < 0.6
    delay = SLOT * random.choice([nodes, nodes + 1, *nodes * random.uniform(0.4, 2.2, 2)])
    device = Device(
        td.MachZehnder(),
        response_time=SLOT / log_uniform(random, 0.2, 20),
        delay=delay,
        feedback_gain=random.uniform(0.3, 0.95),
        v_pi_drive=math.pi / 2,
        phase_at_zero_bias=random.uniform(-math.pi, 0),
        highpass_time=None if random.random() < 0.5 else delay * log_uniform(random, 5, 100),
        output_scale=random.choice([-0.4, 0.4]),
        output_offset=random.uniform(-1, 1),
        latency=random.choice([0, 1, 1]) * delay * random.uniform(0, 1.6),
        tap=("state", "detector", "modulator")[seed % 3],
    )
    pattern = Pattern(mask, task.inputs, marked=marked)
    first, last = (
        (pattern.played.start, pattern.played.stop) if marked else (0, pattern.slots + 300)
    )
    scale = log_uniform(random, 0.05, 0.4) / pattern.extent[3]
    rate = (
        random.choice([2, 4, 5, 10]) if random.random() < 0.5 else log_uniform(random, 2, 20)
    ) / SLOT
    chain = SamplingChain(rate, random.uniform(-200, 200), noise=log_uniform(random, 1e-4, 1.5e-3))
    lead = SLOT * log_uniform(random, 1, 20_000)
    channel, start = play(
        device, pattern.levels(first, last), chain, scale=scale, lead=lead, seed=seed
    )
    period = SLOT / chain.interval
    return Trial(task, mask, device, marked, channel, Clock(start - first * period, period))
