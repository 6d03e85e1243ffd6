"""What every generator does with its settings."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

from tdrsim.mock.instrument import Instrument
from tdrsim.mock.signals import SQUARE, Drive, Waveform
from tdrsim.mock.wiring import Playing, Wiring, divider

_SYNC_VOLTS = 3.3


class Generator(ABC):
    """Only channel 1 is wired. ``points`` is a memory smaller than the model's."""

    instrument: Instrument
    most_points: int
    has_trigger_output = True

    def __init__(self, wiring: Wiring, points: int | None) -> None:
        self.wiring = wiring
        self.memory = min(points or self.most_points, self.most_points)
        self.install()

    @abstractmethod
    def install(self) -> None:
        """Make the `instrument`, as its previous user left it."""

    @abstractmethod
    def output_on(self) -> bool: ...

    @abstractmethod
    def drive(self) -> Drive:
        """What a trigger would play, or what repeats without one, into an open circuit."""

    def marker(self) -> Waveform | None:
        """One period of the trigger output, from -1 to 1, if that is enabled."""
        return None

    def refresh(self) -> None:
        self.wiring.connect(self._playing(), on=self.output_on())

    def fire(self) -> None:
        playing = self._playing()
        if playing.drive.repeats or self.wiring.schedule.strike("missed trigger", ["generator"]):
            return
        self.wiring.play(playing)

    def _playing(self) -> Playing:
        drive, marker = self.drive(), self.marker()
        share = divider(self.wiring.load) * self.output_on()
        drive = replace(drive, gain=share * drive.gain, offset=share * drive.offset)
        if drive.repeats:
            drive = replace(drive, before=-drive.offset / drive.gain if drive.gain else 0.0)
        if marker is None:
            return Playing(drive, Drive())
        # A sync pulse marks a whole burst, and an AWG's markers each of its points.
        rounds = drive.cycles if marker is SQUARE and math.isfinite(drive.cycles) else 1
        half, rate = _SYNC_VOLTS / 2, len(marker) / (rounds * drive.period)
        return Playing(drive, Drive(marker, rate, half, half, drive.cycles / rounds, -1, -1))
