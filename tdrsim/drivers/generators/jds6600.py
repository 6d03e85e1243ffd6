"""JDS6600, which plays a table of fixed length over and over, and has no error queue."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from tdrsim.core.parameters import Count
from tdrsim.drivers.contracts import TransientError
from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.links.transport import Dialect
from tdrsim.drivers.scpi import Setting

_SERIAL_NUMBER, _OUTPUTS, _WAVEFORM, _FREQUENCY, _AMPLITUDE, _OFFSET = 1, 20, 21, 23, 25, 27
_ACTION, _MODE = 32, 33
# Which of these holds the five sync flags depends on the firmware, by jds6600_python.
_SYNC, _SYNC_FLAGS = (54, 55), 5
_SWEEPING_SECOND = 88
_FIRST_SLOT = 100
_OFFSET_STEP = 0.01


class Jds6600Profile(GeneratorProfile):
    """``slot`` is the stored waveform that is overwritten."""

    slot: Annotated[Count, Field(le=60)]


def register(number: int, *values: int) -> Setting:
    text = ",".join(map(str, values))
    return Setting(f":w{number:02}={text}.", f":r{number:02}=0.", f":r{number:02}={text}.")


def frequency(hertz: float) -> Setting:
    return register(_FREQUENCY, round(100 * hertz), 0)


def offset(volts: float) -> Setting:
    return register(_OFFSET, round(1000 + 100 * volts))


class Jds6600(GeneratorDriver[Jds6600Profile]):
    profile_type = Jds6600Profile
    dialect = Dialect(identity_query=":r00=0.", identity_form=r":r00=\d+\.")
    may_stretch = True
    loops = True
    wears = True
    _serial_number: int | None = None

    @property
    def identity(self) -> str:
        return f"JDS6600,{self.link.identity[5:-1]} MHz,{self._serial_number}"

    def greet(self) -> None:
        number = self._values(f":r{_SERIAL_NUMBER:02}")[0]
        if self._serial_number not in (None, number):
            self.link.close()
            raise self.refusal(f"was {self.identity}, and is now number {number}. Check the port.")
        self._serial_number = number

    def code_range(self) -> tuple[int, int]:
        return 0, 4095

    def offset_step(self) -> float:
        return _OFFSET_STEP

    def nearest_rate(self, sample_rate: float) -> float:
        table = self.profile.max_points
        return max(1, round(100 * super().nearest_rate(sample_rate) / table)) * table / 100

    def pop_errors(self) -> list[str]:
        return []

    def send(self, *commands: str) -> None:
        for command in commands:
            if (reply := self.link.query(command)).rstrip(".").lower() != ":ok":
                raise self.link.unexpected(command, reply)

    def refuse_leftovers(self) -> None:
        for number in _SYNC:
            if len(flags := self._values(f":r{number}")) == _SYNC_FLAGS and any(flags):
                raise self.refusal(
                    "has channel 2 follow channel 1. If nobody needs that, clear every item of "
                    "Sync in its SYS menu."
                )
        if self._values(f":r{_OUTPUTS}")[-1] and self._values(f":r{_MODE}") == [_SWEEPING_SECOND]:
            raise self.refusal(
                "is set to sweep channel 2, which playing a waveform would stop. If nobody needs "
                "that, switch channel 2 off or press WAVE."
            )

    def switch_off(self) -> bool:
        return self._switch(0)

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        self._store(levels.codes.tolist())
        self.send(register(_ACTION, 0, 0, 0, 0).command)
        settings = [
            # In jds6600_python mode 0 is plain output, and reads back in the high bits as 0 or 8.
            replace(register(_MODE, 0), expected=re.compile(rf"^:r{_MODE}=[08]\.$")),
            register(_WAVEFORM, _FIRST_SLOT + self.profile.slot),
            frequency(sample_rate / len(levels.codes)),
            # The amplitude goes first, since it sets the offset's range.
            register(_AMPLITUDE, round(1000 * levels.amplitude)),
            offset(levels.offset),
        ]
        return self.send_settings(settings)

    def switch_on(self) -> None:
        """It cannot hold a level and wait, so it idles with the output off."""

    def trigger(self) -> None:
        if not self._switch(1):
            raise TransientError(f"The generator at {self.link.name} did not start. Try again.")

    def _store(self, codes: list[int]) -> None:
        slot = f"{self.profile.slot:02}"
        seconds = self.link.seconds_for(5 * len(codes))
        # The slots may be in flash memory, which wears.
        if self._values(f":b{slot}", seconds) == codes:
            return
        self.send(f":a{slot}={','.join(map(str, codes))}.")
        if self._values(f":b{slot}", seconds) != codes:
            raise TransientError(
                f"The generator at {self.link.name} did not store the waveform as it was sent. "
                "Check the cable, and try again."
            )

    def _switch(self, state: int) -> bool:
        """One register holds both outputs, and the second stays as it is."""
        second = self._values(f":r{_OUTPUTS}")[-1]
        self.send(register(_OUTPUTS, state, second).command)
        return self._values(f":r{_OUTPUTS}")[0] == state

    def _values(self, header: str, extra_seconds: float = 0.0) -> list[int]:
        reply = self.link.query(f"{header}=0.", extra_seconds)
        if not (found := re.fullmatch(rf"{header}=([0-9]+(?:,[0-9]+)*)[.,]+", reply)):
            raise self.link.unexpected(f"{header}=0.", reply)
        return [int(value) for value in found[1].split(",")]
