"""Keysight 33500B and 33600A."""

import re

from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.scpi import Setting, is_keyword, setting
from tdrsim.settings import Rate

_NAME = "TDRSIM"
_FILTERS = {"off": "OFF", "step": "STEP", "normal": "NORM"}
_ALLOCATION = 128


class TrueformProfile(GeneratorProfile):
    most_unfiltered_rate: Rate


class Trueform(GeneratorDriver[TrueformProfile]):
    profile_type = TrueformProfile
    has_load_setting = True

    def code_range(self) -> tuple[int, int]:
        return -32767, 32767

    def ask_limits(self) -> dict[str, float]:
        points = self.whole(f"{self.source}:DATA:VOL:FREE?")
        # A load clears the memory first, so what the last upload takes up is free too.
        name = self.link.query(f"{self.source}:FUNC:ARB?").strip('"')
        if re.fullmatch(r"\w{1,12}", name, re.ASCII):
            points += self.whole(f"{self.source}:DATA:ATTR:POIN? {name}")
        rate = self.number(f"{self.source}:FUNC:ARB:SRAT? MAX")
        if self.wiring.filter == "off":
            rate = min(rate, self.profile.most_unfiltered_rate)
        elif is_keyword(self.link.query(f"{self.source}:FUNC:ARB:FILT?"), "OFF"):
            # The answer was for the filter as it is now, and connecting must not change that.
            rate = max(rate, self.profile.most_rate)
        return {"most_points": points // _ALLOCATION * _ALLOCATION, "most_rate": rate}

    def switch_off(self) -> bool:
        self.link.write(f"{self.output} OFF")
        return not self.is_on(f"{self.output}?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        source, channel = self.source, self.wiring.channel
        # The filter goes off only after the rate is set, since the old rate may be too fast for it.
        self.send(
            f"{source}:BURS:STAT OFF", f"{source}:DATA:VOL:CLE", f"{source}:FUNC:ARB:FILT STEP"
        )
        self.apply(setting("FORM:BORD", "SWAP"))
        codes = levels.codes.astype("<i2")
        self.link.write_block(f"{source}:DATA:ARB:DAC {_NAME},", codes)
        self.await_completion(self.link.seconds_for(codes.nbytes))
        self.check_errors(f"an upload of {len(codes)} points")
        self.check_length(f"{source}:DATA:ATTR:POIN? {_NAME}", len(codes))
        # Polarity, burst phase and the sync source are as in QCoDeS's KeysightAgilent_33XXX.
        settings = [
            setting(f"{source}:FUNC:ARB", _NAME),
            setting(f"{source}:FUNC", "ARB"),
            setting(f"{source}:FUNC:ARB:SRAT", sample_rate),
            setting(f"{source}:FUNC:ARB:FILT", _FILTERS[self.wiring.filter]),
            *self.single_burst_settings(levels),
            setting(f"TRIG{channel}:SOUR", "BUS"),
            *([setting("OUTP:SYNC:SOUR", f"CH{channel}")] if self.profile.channels > 1 else []),
            setting("OUTP:SYNC", True),
            setting(f"{source}:BURS:STAT", True),
        ]
        return self.send_settings(settings)

    def switch_on(self) -> None:
        self.apply(setting(self.output, True))

    def trigger(self) -> None:
        self.send("*TRG")
