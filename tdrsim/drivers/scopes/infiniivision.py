"""Keysight InfiniiVision, whose rate and depth follow from the time range."""

from tdrsim.drivers.contracts import TransientError
from tdrsim.drivers.scopes.base import Horizontal
from tdrsim.drivers.scopes.keysight import Keysight
from tdrsim.drivers.scpi import Setting, setting
from tdrsim.drivers.series import round_up
from tdrsim.signals.channel import Channel

_IMPEDANCES = {"50 ohm": "FIFT", "high": "ONEM"}
_RUNNING = 8
_NO_DATA = 0
# How far a range must overfill the memory at one rate for the next slower to be sure.
_OVERFILL = 1.1


class InfiniiVision(Keysight):
    def input_settings(self) -> list[Setting]:
        # Acquisition and channel settings are as in PyMeasure's KeysightDSOX1102G.
        settings = [
            Setting(":STOP"),
            setting(":TIM:MODE", "MAIN"),
            setting(":ACQ:TYPE", "NORM"),
            setting(":ACQ:MODE", "RTIM"),
            # Every source goes off, since references and digital channels take memory too.
            Setting(":BLAN"),
        ]
        settings += self.channel_switches(":CHAN{}:DISP")
        for channel in self.active:
            settings += [
                setting(f":CHAN{channel}:COUP", "DC"),
                setting(f":CHAN{channel}:BWL", False),
                setting(f":CHAN{channel}:INV", False),
            ]
            if impedance := self.impedance_for(channel):
                settings.append(setting(f":CHAN{channel}:IMP", _IMPEDANCES[impedance]))
        return settings

    def trigger_settings(self) -> list[Setting]:
        # The slope is set as in python-ivi's Agilent scopes.
        return [
            # The level is scaled by the external input's own probe factor.
            *([] if self.trigger_channel else [setting(":EXT:PROB", 1)]),
            setting(":TRIG:MODE", "EDGE"),
            setting(":TRIG:SWE", "NORM"),
            setting(":TRIG:SOUR", f"CHAN{self.trigger_channel}" if self.trigger_channel else "EXT"),
            setting(":TRIG:EDGE:SLOP", "POS"),
            self.level_setting(":TRIG:LEV ", ":TRIG:LEV?"),
        ]

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        """The rate is only expected here. The preamble tells it, once there is a capture."""
        if faster := [rate for rate in self.rates if rate > sample_rate]:
            overfilled = min(_OVERFILL / faster[0], 0.99 / sample_rate) * self.memory
            span = max(span, overfilled)
        span, settings = self.set_window(before, round_up(span))
        return Horizontal(sample_rate, span, settings)

    def start(self) -> None:
        self.restart(":AER?", ":TER?")

    def is_done(self) -> bool:
        # Without a trigger, it was stopped by hand and still holds the last capture.
        return not self.whole(":OPER:COND?") & _RUNNING and self.whole(":TER?") == 1

    def fetch(self, channel: int) -> Channel:
        wide = self.profile.bits > 8
        self.apply(
            setting(":WAV:SOUR", f"CHAN{channel}"),
            setting(":WAV:FORM", "WORD" if wide else "BYTE"),
            setting(":WAV:BYT", "LSBF"),
            setting(":WAV:UNS", 1),
            setting(":WAV:POIN:MODE", "RAW"),
            Setting(":WAV:POIN MAX"),
        )
        captured = self.read_channel(channel, int(wide), "<u2" if wide else "u1")
        if (captured.codes == _NO_DATA).any():
            raise TransientError(f"The capture from {self.link.name} has gaps. Try again.")
        return captured
