"""Keysight 33500B and 33600A."""

import re

from tdrsim.core.parameters import Rate
from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.leftovers import require
from tdrsim.drivers.scpi import Setting, is_keyword, setting

_NAME = "TDRSIM"
_FILTERS = {"off": "OFF", "step": "STEP", "normal": "NORM"}
_ALLOCATION = 128
# With a longer waveform selected, the burst phase may be refused.
_MAX_PHASED_POINTS = 1_000_000
# These can take their signal from the other channel.
_FED_MODES = ("SUM", "AM", "FM", "PM", "PWM")
_COUPLINGS = {"VOLT": "volts", "FREQ": "frequencies", "RATE": "sample rates"}


class TrueformProfile(GeneratorProfile):
    max_unfiltered_rate: Rate


class Trueform(GeneratorDriver[TrueformProfile]):
    profile_type = TrueformProfile
    has_load_setting = True
    may_stretch = True

    def code_range(self) -> tuple[int, int]:
        return -32767, 32767

    def offset_step(self) -> float:
        return self.profile.amplitude_step

    def doubling(self) -> str | None:
        if self.wiring.filter != "normal":
            return super().doubling()
        # The filter's response is not published, so its worst overshoot is not known.
        return 'since filter = "normal" overshoots at each step. Lower the drive, or use "step".'

    def ask_limits(self) -> dict[str, float]:
        points = self.whole(f"{self.source}:DATA:VOL:FREE?")
        # A load clears the memory first, so what the last upload takes up is free too.
        name = self.link.query(f"{self.source}:FUNC:ARB?").strip('"')
        if re.fullmatch(r"\w{1,12}", name, re.ASCII):
            points += self.whole(f"{self.source}:DATA:ATTR:POIN? {name}")
        rate = self.number(f"{self.source}:FUNC:ARB:SRAT? MAX")
        if self.wiring.filter == "off":
            rate = min(rate, self.profile.max_unfiltered_rate)
        elif is_keyword(self.link.query(f"{self.source}:FUNC:ARB:FILT?"), "OFF"):
            # The answer was for the filter as it is now, and connecting must not change that.
            rate = max(rate, self.profile.max_rate)
        return {"max_points": points // _ALLOCATION * _ALLOCATION, "max_rate": rate}

    def refuse_leftovers(self) -> None:
        for mode in (*_FED_MODES, "FSK", "BPSK", "SWE"):
            danger = "adds a signal to the drive" if mode == "SUM" else "modulates the drive"
            require(self, setting(f"{self.source}:{mode}:STAT", False), danger)
        if self.profile.channels == 1:
            return
        for source in ("SOUR1", "SOUR2"):
            require(self, setting(f"{source}:TRAC", "OFF"), "has one channel track the other")
            require(self, setting(f"{source}:COMB:FEED", "NONE"), "adds one channel to the other")
        for header, coupled in _COUPLINGS.items():
            uncoupled = setting(f"{self.source}:{header}:COUP:STAT", False)
            require(self, uncoupled, f"couples the {coupled} of its channels")
        other = 3 - self.wiring.channel
        if not self.is_on(f"OUTP{other}?"):
            return
        for mode in _FED_MODES:
            state = setting(f"SOUR{other}:{mode}:STAT", False)
            feed = f"SOUR{other}:{mode}:SOUR?"
            if self.is_on(str(state.query)) and self.link.query(feed).startswith("CH"):
                require(self, state, f"feeds the drive into channel {other}, which is on")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        source, channel = self.source, self.wiring.channel
        # The filter goes off only after the rate is set, since the old rate may be too fast for it.
        self.send(
            f"{source}:BURS:STAT OFF", f"{source}:DATA:VOL:CLE", f"{source}:FUNC:ARB:FILT STEP"
        )
        self.apply(setting("FORM:BORD", "SWAP"), self.phase_setting())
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
            setting(f"{source}:FUNC:ARB:ADV", "SRAT"),
            setting(f"{source}:VOLT:RANG:AUTO", True),
            setting(f"{self.output}:MODE", "NORM"),
            *self.single_burst_settings(levels),
            setting(f"TRIG{channel}:SOUR", "BUS"),
            setting(f"TRIG{channel}:DEL", 0),
            setting(f"{self.output}:SYNC:MODE", "NORM"),
            setting(f"{self.output}:SYNC:POL", "NORM"),
            *([setting("OUTP:SYNC:SOUR", f"CH{channel}")] if self.profile.channels > 1 else []),
            setting("OUTP:SYNC", True),
            setting(f"{source}:BURS:STAT", True),
        ]
        if len(codes) > _MAX_PHASED_POINTS:
            settings.remove(self.phase_setting())
        return self.send_settings(settings)

    def trigger(self) -> None:
        # *TRG would also fire the other channel.
        self.send(f"TRIG{self.wiring.channel}")
