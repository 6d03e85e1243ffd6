"""What every generator does with its settings."""

from abc import ABC, abstractmethod
from dataclasses import replace

from tdrsim.mock.instrument import MockInstrument
from tdrsim.mock.signals import SQUARE, Voltage, Waveform
from tdrsim.mock.wiring import Playing, Wiring, divider

_LOGIC_VOLTS = 3.3
_HIGH = Waveform([1.0])


class MockGenerator(ABC):
    """Only channel 1 is wired. ``points`` is a memory smaller than the model's."""

    instrument: MockInstrument
    max_points: int
    channels = 2
    has_trigger_output = True

    def __init__(self, wiring: Wiring, points: int | None) -> None:
        self.wiring = wiring
        self.memory = min(points or self.max_points, self.max_points)
        self.install()

    @abstractmethod
    def install(self) -> None:
        """Make the `instrument`, as its previous user left it."""

    @abstractmethod
    def output_on(self, channel: int) -> bool: ...

    @abstractmethod
    def drive(self, channel: int) -> Voltage:
        """What a trigger would play, or what repeats without one, into an open circuit."""

    def sync(self, drive: Voltage) -> Voltage:
        """What the trigger output gives while channel 1 plays ``drive``."""
        return Voltage()

    def refresh(self) -> None:
        live = filter(self.output_on, range(1, self.channels + 1))
        volts = {channel: self._loaded(channel).standing_peak for channel in live}
        self.wiring.note_live("generator", volts)
        self.wiring.connect(self._playing(), on=self.output_on(1))

    def fire(self, channel: int) -> None:
        drive = self._loaded(channel)
        if drive.repeats:
            return
        if channel == 1 and self.wiring.schedule.strike("missed trigger", ["generator"]):
            return
        if self.output_on(channel):
            self.wiring.note_peak("generator", channel, drive.peak)
        if channel == 1:
            self.wiring.play(self._playing())

    def _loaded(self, channel: int) -> Voltage:
        """Every channel is taken to have the load that the first has."""
        drive = self.drive(channel).scaled(divider(self.wiring.load) * self.output_on(channel))
        if drive.repeats:
            return replace(drive, before=-drive.offset / drive.gain if drive.gain else 0.0)
        return drive

    def _playing(self) -> Playing:
        drive = self._loaded(1)
        return Playing(drive, self.sync(drive))


def logic_pulse(drive: Voltage, *, each_cycle: bool = False, inverted: bool = False) -> Voltage:
    """High throughout a burst, or else for the first half of each cycle."""
    half = _LOGIC_VOLTS / 2
    gain = -half if inverted else half
    if each_cycle or drive.repeats:
        return Voltage(SQUARE, 2 / drive.period, gain, half, drive.cycles, -1, -1)
    return Voltage(_HIGH, 1 / (drive.cycles * drive.period), gain, half, 1, -1, -1)
