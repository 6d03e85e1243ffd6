"""Experiments played on `realistic_bench`, which shares no code with tdrsim."""

from dataclasses import dataclass

import numpy as np

import tdrsim as td
from tdrsim.alignment.aligner import Aligner
from tdrsim.alignment.slots import Clock, Signal
from tdrsim.signals.pattern import Pattern
from tests.alignment import realistic_bench as reference

SETUPS = list(reference.SETUPS)


@dataclass
class Case:
    """One unit of a set-up with every flaw. ``pickup`` is in decibels."""

    seed: int
    setup: str
    pickup: float | None = None
    kind: str = "narma10"
    marked: bool = True
    rows: int = 1500

    def __post_init__(self):
        self.nodes, self.slot, self.points, volts, (self.bias, _) = reference.DRIVES[self.setup]
        smooth = self.kind != "narma10"
        self.scale = volts * (0.12 if smooth else 1)
        train = (self.rows - 100) * 3 // 4
        task = {"washout": 100, "train": train, "test": self.rows - 100 - train}
        task |= {"kind": self.kind, "scaling": "standardised" if smooth else "centred"}
        mask = {"nodes": self.nodes, "node_time": self.slot}
        self.experiment = td.load_experiment({"seed": self.seed, "task": task, "mask": mask})
        self.pattern = Pattern(self.experiment.mask, self.experiment.task.inputs)

    def play(self, shot=0, **changes):
        """The reference's findings, with the scope's ``channel``."""
        pattern = self.pattern.with_marks(self.marked)
        played = pattern.played if self.marked else range(-300, pattern.slots + 300)
        volts = self.scale * pattern.levels(played.start, played.stop).repeat(self.points)
        flaws = dict.fromkeys(reference.everything(self.seed), 1.0)
        pickup = changes.pop("pickup", self.pickup)
        flaws["pickup"] = 0.0 if pickup is None else 10 ** ((pickup + 40) / 20)
        found = reference.bench(
            *(volts, self.points / self.slot, self.bias, self.setup, flaws, self.seed),
            shot=shot,
            first=-played.start * self.points,
            slot=self.slot,
            slots=pattern.slots,
            **changes,
        )
        found.channel = td.Channel("1", found.samples, found.dt)
        return found

    def align(self, channel):
        return Aligner(Signal(channel), self.pattern, self.slot / channel.dt).find_all()

    def true_clock(self, found):
        start, end = found.place(np.array([0, self.pattern.slots]))
        return Clock(start, (end - start) / self.pattern.slots)

    def lateness(self, alignment, found):
        """In slots after the true onset, at several places in the record."""
        slots = np.linspace(0, self.pattern.slots, 9)
        places = np.array([alignment.clock.at(slot) for slot in slots])
        return (places - found.place(slots)) / alignment.clock.period

    @property
    def response_slots(self):
        return reference.SETUPS[self.setup]["tr"] / self.slot


def random_case(seed, **changes):
    """Seeds in a row go through the set-ups, and the reference through the loop's filters."""
    random = np.random.default_rng([13, seed])
    pickup, kind = random.uniform(-60, -26), random.choice(["narma10", "santa-fe"])
    marked = kind != "narma10" or random.random() < 0.6
    drawn = {"pickup": float(pickup), "kind": str(kind), "marked": bool(marked)}
    setup = SETUPS[seed % len(SETUPS)]
    drawn["rows"] = {"larger": 1500, "circuit": 4200}.get(setup, 2000)
    return Case(seed, setup, **drawn | changes)


def damaged(case, found, seed):
    """The samples with some lost, repeated or overwritten, half of the time near an end."""
    random, samples = np.random.default_rng([14, seed]), found.samples
    kind = str(random.choice(["lost", "lost", "repeated", "repeated", "flat", "stale"]))
    edge = np.exp(random.uniform(np.log(0.3), np.log(30)))
    row = random.choice([edge, case.rows - edge, *random.uniform(0, case.rows, 2)])
    period = case.slot / found.dt
    slots = 0.5 if random.random() < 0.25 else np.exp(random.uniform(np.log(0.5), np.log(1000)))
    if kind in ("flat", "stale"):
        slots = case.nodes * random.uniform(1, 2)
    at, count = int(found.place(row * case.nodes)), int(np.ceil(slots * period - 0.25))
    count = min(count, at, len(samples) - at)
    elsewhere = int(random.integers(len(samples) // 4, len(samples) // 2))
    filling, resume = {
        "lost": (samples[:0], at + count),
        "repeated": (samples[at - count : at], at),
        "flat": (np.full(count, samples[at]), at + count),
        "stale": (samples[elsewhere : elsewhere + count], at + count),
    }[kind]
    damage = {"kind": kind, "row": round(float(row), 1), "slots": round(count / period, 1)}
    return np.concatenate([samples[:at], filling, samples[resume:]]), damage


def wrong_rows(case, undamaged, alignments):
    """The rows for training or test that are offered, and are off by a fifth of their size.

    A small row is held to the size of an average one.
    """
    right, wrong = undamaged.cutter.states(undamaged.rows), []
    for one in alignments:
        rows = one.rows[one.unsure[0] : len(one.rows) - one.unsure[1]]
        errors = np.mean((one.cutter.states(rows) - right[rows.start : rows.stop]) ** 2, axis=1)
        used = case.experiment.task.split[rows.start : rows.stop] > 0
        sizes = np.mean((right - right.mean(axis=0)) ** 2, axis=1)
        sizes = np.maximum(sizes[rows.start : rows.stop], sizes.mean())
        wrong += np.array(rows)[used & (errors > 0.04 * sizes)].tolist()
    return wrong
