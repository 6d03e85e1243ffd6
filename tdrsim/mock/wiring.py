"""What the instruments share: the cables, the device between them, and the log."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from tdrsim.mock.faults import Fault, Schedule
from tdrsim.mock.signals import Drive, Response
from tdrsim.models.device import Device
from tdrsim.seeds import random_stream

EXTERNAL, DEVICE_CHANNEL, DRIVE_CHANNEL = 0, 1, 2


@dataclass(frozen=True)
class Playing:
    """A generator's two outputs. ``sync`` is flat unless the trigger output is enabled."""

    drive: Drive
    sync: Drive


class Wiring:
    """Everything here, and in the instruments, is touched only under ``lock``."""

    def __init__(
        self,
        device: Device,
        *,
        loopback: bool,
        load: float,
        clock_error: float,
        bias_drift: float,
        faults: Sequence[Fault],
        seed: int,
    ) -> None:
        self.device, self.loopback, self.load = device, loopback, load
        self.clock_error, self.seed = clock_error, seed
        self.schedule = Schedule(faults)
        self.lock = threading.RLock()
        self.closing = threading.Event()
        self.worker = ThreadPoolExecutor(1, "tdrsim-mock-scope")
        self.on_playing: Callable[[Playing], None] = lambda playing: None
        self.standing = Playing(Drive(), Drive())
        self.output_on = False
        self.peak_volts = 0.0
        self.bias_volts = [0.0]
        self.playings = self.uploads = 0
        self.rejected: list[str] = []
        self._bias_drift = bias_drift
        self._loop_noise = random_stream(seed, "mock loop noise")

    def variant(self, conflict: str, count: int = 2) -> int:
        """Which behaviour this bench has, where the sources disagree."""
        return int(random_stream(self.seed, conflict).integers(count))

    def connect(self, playing: Playing, *, on: bool) -> None:
        """Note what the generator gives while nobody triggers it."""
        starts = playing.drive.repeats and not (self.standing.drive.repeats and self.output_on)
        changed = playing != self.standing
        self.standing, self.output_on = playing, on
        drive = playing.drive
        self.peak_volts = max(self.peak_volts, drive.peak if drive.repeats else abs(drive.idle))
        if starts and on:
            self.play(playing)
        elif changed and drive.repeats:
            self.on_playing(playing)

    def play(self, playing: Playing) -> None:
        self.playings += self.output_on
        self.peak_volts = max(self.peak_volts, playing.drive.peak)
        self.on_playing(playing)

    def set_bias(self, volts: float) -> None:
        if volts != self.bias_volts[-1]:
            self.bias_volts.append(volts)

    def signal(self, channel: int, playing: Playing) -> Drive | Response:
        """What is on the cable to one of the scope's inputs."""
        if channel == DEVICE_CHANNEL and not self.loopback:
            device = self.device
            phase = device.node(
                scale=1.0, bias=self.bias_volts[-1] if device.v_pi_bias else device.fixed_bias
            ).phase
            phase += self._bias_drift * max(self.playings - 1, 0)
            seed = int(self._loop_noise.integers(2**31))
            return Response(
                replace(device, phase_at_zero_bias=phase, fixed_bias=0.0), playing.drive, seed
            )
        if channel in (DEVICE_CHANNEL, DRIVE_CHANNEL):
            return playing.drive
        return playing.sync if channel == EXTERNAL else Drive()


def divider(load: float) -> float:
    """The part of a 50 ohm source's open-circuit volts that reaches ``load`` ohms."""
    return 1.0 if math.isinf(load) else load / (load + 50)
