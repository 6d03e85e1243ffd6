"""Tektronix AWG5200 and AWG70000. They have no load setting, and state volts for 50 ohm."""

import numpy as np

from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.scpi import Setting, setting

_BLOCK_POINTS = 1 << 24
# Sources disagree on which of these two bits is marker 1.
_BOTH_MARKERS = 0b1100_0000
_WAITING_FOR_TRIGGER = 1


class AwgProfile(GeneratorProfile):
    """``bits`` is what the marker leaves. Only some output paths have an offset."""

    has_offset: bool


class Awg(GeneratorDriver[AwgProfile]):
    profile_type = AwgProfile
    # The first point stays low, because the marker may rest there while it waits.
    trigger_point = 1
    error_query = "SYST:ERR:ALL?"

    def ask_limits(self) -> dict[str, float]:
        return {
            "least_points": self.whole("WLIS:WAV:LMIN?"),
            "most_points": self.whole("WLIS:WAV:LMAX?"),
            "granularity": max(1, self.whole("WLIS:WAV:GRAN?")),
        }

    def switch_off(self) -> bool:
        self.link.write(f"{self.output}:STAT 0")
        self.link.write("AWGC:STOP")
        return not self.is_on(f"{self.output}:STAT?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        source, name = self.source, f'"tdrsim{self.wiring.channel}"'
        # As a function generator it would ignore all of this. The mode is as in QCoDeS's AWG70000A.
        mode = self.send_settings([setting("INST:MODE", "AWG")])
        self._upload(name, levels)
        self.send(f"CLOC:SRAT {sample_rate:.12G}")
        self.await_completion(self.link.timeout)
        offset = [setting(f"{source}:VOLT:LEV:IMM:OFFS", 0)] if self.profile.has_offset else []
        # The query of what is assigned is as in QCoDeS's AWG70000A.
        settings = [
            setting(f"{source}:DAC:RES", self.profile.bits),
            Setting(f"{source}:CASS:WAV {name}", f"{source}:CASS?", name),
            *offset,
            setting(f"{source}:VOLT", levels.amplitude),
            setting(f"{source}:RMOD", "TRIG"),
            setting(f"{source}:TINP", "ATR"),
            setting(f"{self.output}:WVAL:ANAL:STAT", "ZERO"),
        ]
        return [*mode, setting("CLOC:SRAT", sample_rate), *self.send_settings(settings)]

    def _upload(self, name: str, levels: Levels) -> None:
        points = len(levels.codes)
        # Deleting a waveform that is not there is an error. The list is as in QCoDeS's AWG70000A.
        if name.strip('"') in self.link.query("WLIS:LIST?").replace('"', "").split(","):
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
            "is not waiting for a trigger. Check that no other channel plays continuously.",
        )
