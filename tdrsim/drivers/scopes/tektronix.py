"""Tektronix MSO 4, 5 and 6, and the DPO models that have a manual horizontal mode."""

import math

from tdrsim.drivers.scopes.base import Horizontal, ScopeDriver, ScopeProfile
from tdrsim.drivers.scopes.vertical import Vertical
from tdrsim.drivers.scpi import Setting, is_keyword, setting, spell
from tdrsim.signals.channel import Channel

_OHMS = {"50 ohm": 50, "high": 1e6}
_ERROR_BITS = 0b11_1100
_MIN_POINTS = 1000


class Tektronix(ScopeDriver[ScopeProfile]):
    opening = ("HEAD 0", "*CLS")
    vertical = Vertical(
        "CH{}:SCA", "CH{}:OFFS", divisions=10, probe="CH{}:PROBEF:EXTA", sensed_gain="CH{}:PRO:GAIN"
    )

    def pop_errors(self) -> list[str]:
        # Events can be read only after the status register has been.
        return [self.link.query("ALLEV?")] if self.whole("*ESR?") & _ERROR_BITS else []

    def input_settings(self) -> list[Setting]:
        # Acquisition and channel settings are from the command reference in tm_devices.
        settings = [Setting("ACQ:STATE 0"), setting("ACQ:MOD", "SAM")]
        # FastFrame waits for many triggers, and FastAcq keeps a picture in place of samples.
        fast_acquisition = "FASTA:STATE" if self.family == "tektronix-dpo" else "ACQ:FASTA:STATE"
        settings += [setting("HOR:FAST:STATE", False), setting(fast_acquisition, False)]
        settings += self.channel_switches("SEL:CH{}")
        for channel in self.active:
            settings.append(setting(f"CH{channel}:COUP", "DC"))
            if impedance := self.impedance_for(channel):
                settings.append(setting(f"CH{channel}:TER", _OHMS[impedance]))
            settings += [
                # It reads back in hertz, which depend on the model and the impedance.
                Setting(f"CH{channel}:BAN FUL", f"CH{channel}:BAN?"),
                setting(f"CH{channel}:INV", False),
                setting(f"CH{channel}:POS", 0),
            ]
        return settings

    def trigger_settings(self) -> list[Setting]:
        source = f"CH{self.trigger_channel}" if self.trigger_channel else "AUX"
        level = f"TRIG:A:LEV:{source}" if self.trigger_channel else "TRIG:AUXL"
        return [
            setting("TRIG:B:STATE", False),
            setting("TRIG:A:TYP", "EDGE"),
            setting("TRIG:A:MOD", "NORM"),
            setting("TRIG:A:EDGE:SOU", source),
            setting("TRIG:A:EDGE:SLO", "RIS"),
            self.level_setting(f"{level} ", f"{level}?"),
        ]

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        # With the delay on, the position would not be the trigger's.
        settings = self.apply(setting("HOR:MODE", "MAN"), setting("HOR:DEL:MOD", False))
        # A model that lacks a rate takes the nearest that it has, which may be too slow.
        for asked in self.rates[self.rates.index(sample_rate) :]:
            self.link.write(f"HOR:MODE:SAMPLER {spell(asked)}")
            if (rate := self.number("HOR:MODE:SAMPLER?")) >= sample_rate:
                break
        self.link.write(f"HOR:MODE:RECO {max(math.ceil(span * rate), _MIN_POINTS)}")
        # A length beyond the model's is judged by what is read back.
        self.pop_errors()
        rate, points = self.number("HOR:MODE:SAMPLER?"), self.whole("HOR:MODE:RECO?")
        percent = min(100 * before * rate / points, 100)
        settings |= self.apply(setting("HOR:POS", percent, within=0.5))
        settings |= {"HOR:MODE:SAMPLER": rate, "HOR:MODE:RECO": points}
        return Horizontal(rate, points / rate, settings)

    def start(self) -> None:
        self.apply(Setting("ACQ:STATE 0"), setting("ACQ:STOPA", "SEQ"))
        self.link.write("ACQ:STATE 1")

    def is_armed(self) -> bool:
        # ARMED means that it is still filling the part before the trigger.
        state = self.link.query("TRIG:STATE?")
        return is_keyword(state, "REA") or is_keyword(state, "TRI")

    def is_done(self) -> bool:
        return is_keyword(self.link.query("TRIG:STATE?"), "SAV")

    def fetch(self, channel: int) -> Channel:
        width = 2 if self.profile.bits > 8 else 1
        points = self.whole("HOR:MODE:RECO?")
        self.apply(
            setting("DAT:SOU", f"CH{channel}"),
            setting("DAT:ENC", "SRI"),
            setting("WFMO:BYT_N", width),
            setting("DAT:START", 1),
            # DAT:STOP outlives a change of record length and would cut the read short.
            setting("DAT:STOP", points),
        )
        # Field by field, since the combined reply differs between models.
        interval, zero_time, trigger_index, gain, zero_code, zero_volts = (
            self.number(f"WFMO:{field}?")
            for field in ("XINCR", "XZERO", "PT_OFF", "YMULT", "YOFF", "YZERO")
        )
        return Channel(
            f"CH{channel}",
            self.codes("CURV?", self.whole("WFMO:NR_P?"), f"<i{width}"),
            dt=interval,
            gain=gain,
            offset=zero_volts - zero_code * gain,
            start=zero_time - trigger_index * interval,
        )
