"""Keysight Infiniium. Settings beyond the transfer are as in QCoDeS's Infiniium driver."""

import math

from tdrsim.drivers.scopes.base import Horizontal
from tdrsim.drivers.scopes.keysight import Keysight
from tdrsim.drivers.scpi import Setting, off_if_present, setting, spell
from tdrsim.signals.channel import Channel

_INPUTS = {"50 ohm": "DC50", "high": "DC"}
_WORD = 2
# Each of these changes a channel's volts, and no model has them all: an inverter, two filters, a
# simulated network, sums of two channels, and a gain and offset for an external probe.
_ALTERATIONS = ("INV", "BWL", "ISIM:BWL", "ISIM:STAT", "DIFF", "COMM", "PROB:EXT")


class Infiniium(Keysight):
    opening = (":SYST:HEAD OFF", "*CLS")

    def input_settings(self) -> list[Setting]:
        settings = [
            Setting(":STOP"),
            setting(":ACQ:MODE", "RTIM"),
            setting(":ACQ:AVER", False),
            setting(":ACQ:INT", False),
            # It reads back in hertz, which depend on the model.
            Setting(":ACQ:BAND AUTO", ":ACQ:BAND?"),
            off_if_present(":TIM:ROLL:ENAB"),
        ]
        for channel in self.active:
            settings += [off_if_present(f":CHAN{channel}:{each}") for each in _ALTERATIONS]
        settings += self.channel_switches(":CHAN{}:DISP")
        for channel in self.active:
            # One setting holds both coupling and impedance, and only DC50 is 50 ohm.
            header = f":CHAN{channel}:INP"
            impedance = self.impedance_for(channel) or (
                "50 ohm" if self.link.query(f"{header}?") in ("DC50", "DCF") else "high"
            )
            settings.append(setting(header, _INPUTS[impedance]))
        return settings

    def trigger_settings(self) -> list[Setting]:
        source = f"CHAN{self.trigger_channel}" if self.trigger_channel else "AUX"
        return [
            setting(":TRIG:MODE", "EDGE"),
            setting(":TRIG:SWE", "TRIG"),
            setting(":TRIG:EDGE:SOUR", source),
            setting(":TRIG:EDGE:SLOP", "POS"),
            self.level_setting(f":TRIG:LEV {source},", f":TRIG:LEV? {source}"),
        ]

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        self.link.write(f":ACQ:SRAT {spell(sample_rate)}")
        rate = self.number(":ACQ:SRAT?")
        self.link.write(f":ACQ:POIN {math.ceil(span * rate)}")
        # A depth or rate beyond the model's is judged by what is read back.
        self.pop_errors()
        _, settings = self.set_window(before, span)
        rate, points = self.number(":ACQ:SRAT?"), self.whole(":ACQ:POIN?")
        return Horizontal(rate, points / rate, settings | {"ACQ:SRAT": rate, "ACQ:POIN": points})

    def start(self) -> None:
        self.restart(":AER?", ":ADER?")

    def is_done(self) -> bool:
        return self.whole(":ADER?") == 1

    def fetch(self, channel: int) -> Channel:
        self.apply(
            setting(":WAV:SOUR", f"CHAN{channel}"),
            # Otherwise only what is on the screen, or in its zoom window, is sent.
            setting(":WAV:VIEW", "ALL"),
            setting(":WAV:FORM", "WORD"),
            setting(":WAV:BYT", "LSBF"),
            # Streaming would send a block of unstated length.
            setting(":WAV:STR", False),
        )
        # Only equivalent-time sampling leaves holes, so no code is taken to mark one.
        return self.read_channel(channel, _WORD, "<i2")
