"""The Red Pitaya's generator, playing from deep memory at a fixed full scale."""

import math
from fnmatch import fnmatchcase
from typing import Any, Literal

from tdrsim.drivers import red_pitaya
from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.leftovers import require
from tdrsim.drivers.red_pitaya import SAMPLE_BYTES
from tdrsim.drivers.scpi import Setting, setting
from tdrsim.drivers.wiring import Load
from tdrsim.io.settings import Settings

_MESSAGE_POINTS = 16384
_MAX_DECIMATION = 65535


class Boards(Settings):
    """The load that the amplitude of these boards is stated for. ``names`` are patterns."""

    names: tuple[str, ...]
    stated_for: Load | Literal["any"]


class RedPitayaGeneratorProfile(GeneratorProfile):
    """For a board that ``boards`` lists, no load is unconfirmed."""

    boards: tuple[Boards, ...] = ()


class RedPitayaGenerator(GeneratorDriver[RedPitayaGeneratorProfile]):
    profile_type = RedPitayaGeneratorProfile
    dialect = red_pitaya.DIALECT
    error_query = red_pitaya.ERROR_QUERY
    _board = ""

    @property
    def identity(self) -> str:
        return f"{self.link.identity},{self._board}"

    def ask_limits(self) -> dict[str, Any]:
        self._memory, _ = red_pitaya.split_memory(self, "GEN", since="2.07-48")
        self._board = red_pitaya.ask_board(self, self.profile.max_rate)
        limits = {"max_points": self._memory.size // SAMPLE_BYTES}
        for boards in self.profile.boards:
            if any(fnmatchcase(self._board, name) for name in boards.names):
                return {**limits, "stated_for": boards.stated_for, "unconfirmed_loads": ()}
        return limits

    def nearest_rate(self, sample_rate: float) -> float:
        clock, wanted = self.profile.max_rate, super().nearest_rate(sample_rate)
        exact = min(clock / wanted, _MAX_DECIMATION)
        rates = clock / math.floor(exact), clock / math.ceil(exact)
        return min(rates, key=lambda rate: abs(rate - wanted))

    def refuse_leftovers(self) -> None:
        other = 3 - self.wiring.channel
        if self.is_on(f"SOUR{other}:AXI:ENable?"):
            require(
                self,
                setting(f"OUTPUT{other}:STATE", False),
                f"plays output {other} from the deep memory that the drive would overwrite",
            )

    def switch_off(self) -> bool:
        self.link.write(f"OUTPUT{self.wiring.channel}:STATE OFF")
        return not self.is_on(f"OUTPUT{self.wiring.channel}:STATE?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        # GEN:RST would also reset the other output. The queries, and the commands that are not in
        # the maker's example, are from the command table of its SCPI server.
        source, start = self.source, self._memory.start
        if self.is_on(f"{source}:AXI:ENable?"):
            self.send(f"{source}:AXI:ENable OFF", f"{source}:AXI:RELEASE")
        self.send(f"{source}:AXI:RESERVE {start},{start + SAMPLE_BYTES * len(levels.codes)}")
        memory = [
            setting(f"{source}:AXI:DEC", round(self.profile.max_rate / sample_rate)),
            setting(f"{source}:AXI:ENable", True),
        ]
        self.send_settings(memory)
        samples = levels.codes / self.code_range()[1]
        for first in range(0, len(samples), _MESSAGE_POINTS):
            part = samples[first : first + _MESSAGE_POINTS].tolist()
            text = ",".join(map("{:.6f}".format, part))
            self.send(f"{source}:AXI:OFFSET{first}:DATA{len(part)} {text}")
        settings = [
            setting(f"{source}:VOLT:OFFS", 0),
            # Here the amplitude is the peak.
            setting(f"{source}:VOLT", levels.amplitude / 2),
            setting(f"{source}:BURS:STAT", "BURST"),
            setting(f"{source}:BURS:NCYC", 1),
            setting(f"{source}:BURS:NOR", 1),
            setting(f"{source}:INITValue", 0),
            setting(f"{source}:BURS:LASTValue", 0),
            # Some versions never answer this one's query.
            Setting(f"{source}:TRIG:SOUR INT"),
            Setting(f"{source}:AXI:SET:CALIB"),
        ]
        return [*memory, *self.send_settings(settings)]

    def switch_on(self) -> None:
        self.apply(setting(f"OUTPUT{self.wiring.channel}:STATE", True))

    def trigger(self) -> None:
        self.send(f"{self.source}:TRIG:INT")
