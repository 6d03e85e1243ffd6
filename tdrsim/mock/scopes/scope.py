"""What every scope does: arm, trigger and capture."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent import futures
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from tdrsim.errors import TdrsimError
from tdrsim.mock.instrument import Instrument
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import Number
from tdrsim.mock.scopes.front_end import (
    LIMITED_BANDWIDTH,
    Input,
    Record,
    Timing,
    Trace,
    acquired,
    sample,
)
from tdrsim.mock.scpi import require
from tdrsim.mock.signals import SAMPLES_AT_ONCE, Drive, Response
from tdrsim.mock.wiring import EXTERNAL, Playing, Wiring
from tdrsim.sampling.chain import SamplingChain
from tdrsim.seeds import random_stream

SCALE = Number(lambda channel: 1e-3 * channel.factor, lambda channel: 10 * channel.factor)
OFFSET = LEVEL = Number(-100, 100)
PROBE = Number(1e-3, 1e4)
AVERAGES = Number(2, 65536, whole=True)
DELAY = Number(-500, 500)
MOST_TEXT_POINTS = 1_000_000

_ARMING_SECONDS = 1.0
_LONGEST_POLL = 0.1
_TRIGGER_JITTER = 50e-12


class State(Enum):
    RUNNING = auto()
    ARMING = auto()
    READY = auto()
    TRIGGERED = auto()
    STOPPED = auto()


def series(least: float, greatest: float) -> list[float]:
    """The 1-2-5 series between two limits."""
    values = (float(f"{digit}e{power}") for power in range(-12, 12) for digit in (1, 2, 5))
    return [value for value in values if least <= value <= greatest]


def nearest(values: list[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(math.log(value / wanted)))


def fastest_rate(span: float, points: float, top_rate: float) -> float:
    """The fastest of the 1-2-5 series at which ``span`` seconds fit in ``points``."""
    return series(0, min(points / span * (1 + 1e-9), top_rate))[-1]


class TimeScale(Number):
    """Seconds a division, of the 1-2-5 series."""

    def read(self, text: str, owner: Any = None) -> float:
        return nearest(series(0, math.inf), super().read(text, owner))


class Scope(ABC):
    """``points`` is a memory smaller than the model's. It may share the ``generator``'s server."""

    panel: Panel
    most_points: int
    bits = 8
    codes_a_division: float
    has_external_input = True
    arms_at_once = False

    def __init__(self, wiring: Wiring, points: int | None, generator: Instrument) -> None:
        self.wiring, self.generator = wiring, generator
        self.memory = min(points or self.most_points, self.most_points)
        self.inputs = {number: Input() for number in (1, 2, 3, 4)}
        self.external = Input()
        self.state = State.RUNNING
        self.was_armed = self.was_triggered = self.was_done = False
        self.random = random_stream(wiring.seed, "mock scope")
        self._record: Record | None = None
        self._capture: futures.Future[Record] = futures.Future()
        self._polls_to_arm = self._triggers_left = 0
        self._armed_at = 0.0
        self._abandoned = threading.Event()
        wiring.on_playing = self._notice
        self.reset()
        self.leave_bad_settings()
        self.install()

    @abstractmethod
    def install(self) -> None:
        """Make the `panel`."""

    @abstractmethod
    def timing(self) -> Timing:
        """Of the next capture."""

    def centre(self, channel: Input) -> float:
        """The volts of the middle code."""
        return channel.offset

    def step(self, channel: Input) -> float:
        return channel.scale / self.codes_a_division

    def reset(self) -> None:
        # In place, since the table of commands refers to them.
        for number in (EXTERNAL, *self.inputs):
            vars(self.input(number)).update(vars(Input(displayed=number == 1)))
        self.source, self.slope, self.auto_sweep, self.trigger_kind = 1, "rising", True, "EDGE"
        self.mode, self.averages = "sample", 8
        self.read_source = 1

    def leave_bad_settings(self) -> None:
        for number in (1, 2):
            self.inputs[number].probe = 10
            self.inputs[number].bandwidth = LIMITED_BANDWIDTH
        self.inputs[1].coupling = "AC"
        self.inputs[3].displayed = True
        self.source, self.slope, self.mode = 3, "falling", "average"

    def input(self, number: int) -> Input:
        return self.external if number == EXTERNAL else self.inputs[number]

    @property
    def level(self) -> float:
        return self.input(self.source).level

    @level.setter
    def level(self, volts: float) -> None:
        self.input(self.source).level = volts

    def run(self) -> None:
        self._enter(State.RUNNING)

    def stop(self) -> None:
        self._enter(State.STOPPED)

    def arm(self) -> None:
        self._enter(State.ARMING)
        self._polls_to_arm = int(self.random.integers(1, 3))
        self._armed_at = time.monotonic() + _ARMING_SECONDS
        self._triggers_left = self._averaged()
        if self.arms_at_once:
            self._become_ready()

    def force(self) -> None:
        if self.state in (State.ARMING, State.READY):
            standing = self.wiring.standing
            if standing.drive.repeats:
                self._begin_capture(standing, self._some_time_into(standing))
            else:
                self._begin_capture(Playing(standing.drive.resting(), Drive()), 0.0)

    def poll(self) -> State:
        """The state, for a query that asks it. Arming takes a poll or two, or else a second."""
        if self.state is State.ARMING:
            self._polls_to_arm -= 1
            if self._polls_to_arm < 0 or time.monotonic() > self._armed_at:
                self._become_ready()
                return State.READY
        elif self.state is State.TRIGGERED:
            futures.wait([self._capture], _LONGEST_POLL)
        self._collect()
        return self.state

    def block_until_done(self) -> None:
        self.panel.finished = lambda: self.poll() in (State.STOPPED, State.RUNNING)

    def record(self) -> Record:
        """The last capture, which outlives arming. Before the first it is a flat line."""
        self._collect()
        if self._record:
            return self._record
        timing = self.timing()
        flat = np.broadcast_to(np.int16(0), timing.points)
        traces = {
            number: Trace(flat, self.step(channel), self.centre(channel))
            for number, channel in self.inputs.items()
        }
        return Record(timing, traces)

    def trace(self, number: int | None = None) -> Trace:
        traces, number = self.record().traces, number or self.read_source
        require(number in traces, "Settings conflict; the channel was off")
        return traces[number]

    def require_stopped(self) -> None:
        self._collect()
        require(self.state is State.STOPPED, "Settings conflict; the scope is not stopped")

    def _enter(self, state: State) -> None:
        self._collect()
        self._capture.cancel()
        self._abandoned.set()
        self._abandoned = threading.Event()
        self.state = state

    def _collect(self) -> None:
        if self.state is State.TRIGGERED and self._capture.done():
            self.state, self.was_done = State.STOPPED, True
            try:
                self._record = self._capture.result()
            except TdrsimError as error:
                self._record = None
                self.panel.log_refusal("the capture", str(error))
            except futures.CancelledError:
                self._record = None

    def _averaged(self) -> int:
        return self.averages if self.mode == "average" else 1

    def _become_ready(self) -> None:
        self.state, self.was_armed = State.READY, True
        standing = self.wiring.standing
        if standing.drive.repeats:
            self._look_for_trigger(standing, self._some_time_into(standing))
        if self.auto_sweep:
            self.force()

    def _some_time_into(self, playing: Playing) -> float:
        """A moment in a drive that has been repeating since long before the record."""
        settled = Response(self.wiring.device, playing.drive).settling_time
        period = playing.drive.period
        return settled + max(-self.timing().start, 0) + self.random.uniform(0, period)

    def _notice(self, playing: Playing) -> None:
        if self.state is State.ARMING and time.monotonic() > self._armed_at:
            self.state, self.was_armed = State.READY, True
        if self.state is State.READY:
            self._look_for_trigger(playing, 0.0)

    def _look_for_trigger(self, playing: Playing, since: float) -> None:
        try:
            crossing = self._crossing(playing, since)
        except TdrsimError as error:
            self.panel.log_refusal("the trigger", str(error))
            return
        if crossing is None or self.wiring.schedule.strike("missed trigger", ["scope"]):
            return
        self._triggers_left -= 1
        if self._triggers_left <= 0 or playing.drive.repeats:
            self.was_triggered = True
            self._begin_capture(playing, crossing)

    def _crossing(self, playing: Playing, since: float) -> float | None:
        """The first time from ``since`` at which the source passes the level."""
        if self.trigger_kind != "EDGE":
            return None
        signal = self.wiring.signal(self.source, playing)
        drive = signal if isinstance(signal, Drive) else signal.drive
        interval, latency = 1 / drive.rate, 0.0 if signal is drive else self.wiring.device.latency
        first = math.ceil(since / interval) * interval + latency
        count = len(drive.waveform) + 2
        volts = sample(signal, first - interval / 2, interval, count, lambda: False)
        above = self.input(self.source).gain(signal) * volts > self.level
        passes = above[1:] != above[:-1]
        if self.slope != "either":
            passes &= above[1:] == (self.slope == "rising")
        return first + int(passes.argmax()) * interval if passes.any() else None

    def _begin_capture(self, playing: Playing, trigger: float) -> None:
        timing = self.timing()
        # The sample clock runs free, so the trigger falls anywhere between two of its ticks.
        lateness = self.random.uniform(-0.5, 0.5) / timing.rate
        start = trigger + lateness + self.random.normal(0, _TRIGGER_JITTER)
        digitisers = {
            number: self._digitiser(number, playing, timing, start)
            for number, channel in self.inputs.items()
            if channel.displayed
        }
        self.state = State.TRIGGERED
        self._capture = self.wiring.worker.submit(
            lambda: Record(timing, {key: take() for key, take in digitisers.items()}, lateness)
        )

    def _digitiser(
        self, number: int, playing: Playing, timing: Timing, trigger: float
    ) -> Callable[[], Trace]:
        """The slow part of a capture, which needs no lock: it has its own copy of the settings."""
        wiring, channel, mode = self.wiring, replace(self.inputs[number]), self.mode
        signal, random = wiring.signal(number, playing), self.random.spawn(1)[0]
        gain, step, centre = channel.gain(signal), self.step(channel), self.centre(channel)
        half, abandoned = 2 ** (self.bits - 1), self._abandoned
        chain = SamplingChain(
            timing.rate,
            wiring.clock_error,
            abs(gain) * wiring.device.detector_noise / math.sqrt(self._averaged()),
            self.bits,
            (centre - half * step, centre + (half - 1) * step),
        )
        start = trigger + timing.start * timing.rate * chain.interval

        def unwanted() -> bool:
            return abandoned.is_set() or wiring.closing.is_set()

        def digitise() -> Trace:
            volts = sample(signal, start, chain.interval, timing.points, unwanted)
            volts *= gain
            volts = acquired(channel.filtered(volts, chain.interval), mode)
            pieces = np.array_split(volts, math.ceil(len(volts) / SAMPLES_AT_ONCE))
            codes = np.concatenate([chain.capture(piece, random).codes for piece in pieces])
            return Trace(codes.astype(np.int16) - np.int16(half), step, centre)

        return digitise
