"""Tektronix AWG5200 and AWG70000. They have no load setting, and state volts for 50 ohm."""

import re

import numpy as np

from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.leftovers import require
from tdrsim.drivers.scpi import Setting, setting

_BLOCK_POINTS = 1 << 24
# Sources disagree on which of these two bits is marker 1.
_BOTH_MARKERS = 0b1100_0000
_WAITING_FOR_TRIGGER = 1
# Into 50 ohm. It is the most that the 70000 gives, and clears a trigger level of 1 V.
_MARKER_VOLTS = 1.4
_OFFSET_STEP = 0.001


class AwgProfile(GeneratorProfile):
    """``bits`` is what the marker leaves. Only some output paths have an offset."""

    has_offset: bool


class Awg(GeneratorDriver[AwgProfile]):
    profile_type = AwgProfile
    # The first point stays low, because the marker may rest there while it waits.
    trigger_point = 1
    error_query = "SYST:ERR:ALL?"
    _lifted_all_outputs_off = False

    def offset_step(self) -> float | None:
        return _OFFSET_STEP if self.profile.has_offset else None

    def ask_limits(self) -> dict[str, float]:
        return {
            "min_points": self.whole("WLIS:WAV:LMIN?"),
            "max_points": self.whole("WLIS:WAV:LMAX?"),
            "granularity": max(1, self.whole("WLIS:WAV:GRAN?")),
        }

    def refuse_leftovers(self) -> None:
        for channel in self._other_channels():
            require(
                self,
                setting(f"OUTP{channel}:STAT", False),
                f"has channel {channel} switched on, which would start and stop with the drive",
            )
        if self._other_channels():
            uncoupled = setting("INST:COUP:SOUR", "NONE" if self.family == "awg5200" else False)
            require(self, uncoupled, "copies one channel's settings to others")
        require(
            self,
            self._path_setting(),
            "is on an output path that its profile does not describe, with a coupling or an "
            "offset of its own",
        )

    def switch_off(self) -> bool:
        self.link.write(f"{self.output}:STAT 0")
        # Both of these act on every channel.
        if not any(self.is_on(f"OUTP{channel}:STAT?") for channel in self._other_channels()):
            self.link.write("AWGC:STOP")
            if self._lifted_all_outputs_off:
                self.link.write("OUTP:OFF ON")
                self._lifted_all_outputs_off = not self.is_on("OUTP:OFF?")
        return not self.is_on(f"{self.output}:STAT?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        source, name = self.source, f'"tdrsim{self.wiring.channel}"'
        # As a function generator it would ignore all of this. The mode is as in QCoDeS's AWG70000A.
        mode = self.send_settings([setting("INST:MODE", "AWG")])
        self._upload(name, levels)
        self.send(f"CLOC:SRAT {sample_rate:.12G}")
        self.await_completion(self.link.timeout)
        offset = setting(f"{source}:VOLT:LEV:IMM:OFFS", levels.offset)
        # The query of what is assigned is as in QCoDeS's AWG70000A.
        settings = [
            setting(f"{source}:DAC:RES", self.profile.bits),
            Setting(f"{source}:CASS:WAV {name}", f"{source}:CASS?", name),
            setting(f"{source}:VOLT", levels.amplitude),
            *([offset] if self.profile.has_offset else []),
            setting(f"{source}:RMOD", "TRIG"),
            setting(f"{source}:TINP", "ATR"),
            # ZERO would hold the offset, while the first point is 0 V.
            setting(f"{self.output}:WVAL:ANAL:STAT", "FIRS"),
            setting(f"{self.output}:SVAL:ANAL:STAT", "OFF"),
            setting(f"{source}:MARK1:VOLT:LEV:IMM:HIGH", _MARKER_VOLTS),
            setting(f"{source}:MARK1:VOLT:LEV:IMM:LOW", 0),
            setting(f"{self.output}:WVAL:MARK1", "LOW"),
        ]
        return [*mode, setting("CLOC:SRAT", sample_rate), *self.send_settings(settings)]

    def _other_channels(self) -> list[int]:
        return [each for each in range(1, self.profile.channels + 1) if each != self.wiring.channel]

    def _path_setting(self) -> Setting:
        """The 5200's DC paths and the 70000's amplified one have an offset, which is then set."""
        header = f"{self.output}:PATH"
        if not self.profile.has_offset:
            return setting(header, "DIR")
        usual = "DCHB" if self.family == "awg5200" else "DCA"
        return Setting(f"{header} {usual}", f"{header}?", re.compile("^DC"))

    def _holds(self, name: str) -> bool:
        # No source shows how an empty list is answered.
        if not self.whole("WLIS:SIZE?"):
            return False
        # The list is as in QCoDeS's AWG70000A.
        return name.strip('"') in self.link.query("WLIS:LIST?").replace('"', "").split(",")

    def _upload(self, name: str, levels: Levels) -> None:
        points = len(levels.codes)
        # Deleting a waveform that is not there is an error.
        if self._holds(name):
            self.send(f"WLIS:WAV:DEL {name}")
        self.send(f"WLIS:WAV:NEW {name},{points}")
        samples = (levels.codes / self.code_range()[1]).astype("<f4")
        markers = np.zeros(points, np.uint8)
        markers[self.trigger_point : points // 2] = _BOTH_MARKERS
        for header, values in (("DATA", samples), ("MARK:DATA", markers)):
            for first in range(0, points, _BLOCK_POINTS):
                block = values[first : first + _BLOCK_POINTS]
                self.link.write_block(f"WLIS:WAV:{header} {name},{first},{len(block)},", block)
                self.await_completion(self.link.seconds_for(block.nbytes))
        self.check_errors(f"an upload of {points} points")

    def switch_on(self) -> None:
        self._lifted_all_outputs_off |= self.is_on("OUTP:OFF?")
        self.apply(setting("OUTP:OFF", False), setting(f"{self.output}:STAT", 1))
        self.send("AWGC:RUN")
        self._await_trigger_state()

    def trigger(self) -> None:
        # A trigger that comes while it still plays is ignored.
        self._await_trigger_state()
        self.send("TRIG:IMM ATR")

    def _await_trigger_state(self) -> None:
        self.wait_until(
            lambda: self.whole("AWGC:RSTATE?") == _WAITING_FOR_TRIGGER,
            self.link.timeout,
            "is not waiting for a trigger. Check that nobody else is using it.",
        )
