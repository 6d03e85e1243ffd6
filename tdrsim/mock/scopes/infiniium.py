"""Keysight DSOS254A, as far as it differs from an InfiniiVision."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import Model
from tdrsim.mock.parameters import SWITCH, Number, meaning
from tdrsim.mock.scopes.front_end import Timing
from tdrsim.mock.scopes.infiniivision import CHANNELS, InfiniiVision
from tdrsim.mock.scopes.scope import AVERAGES, fastest_rate, nearest, series
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.wiring import EXTERNAL

_TOP_RATE = 20e9
# It keeps ten bits clear of 31232, which means no data.
_WORD_CODES_A_STEP = 60


class Infiniium(InfiniiVision):
    model = Model("infiniium", "KEYSIGHT TECHNOLOGIES,DSOS254A,MOCK000007,06.30.00701")
    most_points = 50_000_000
    bits = 10
    codes_a_division = 128.0
    sources = meaning(**CHANNELS, AUX=EXTERNAL)
    # From QCoDeS's KeysightInfiniium.
    sweeps = meaning(AUTO=True, TRIGgered=False)
    references = meaning(LEFT=0.0, CENTer=0.5, RIGHt=1.0)

    def reset(self) -> None:
        super().reset()
        self.depth: float | None = None
        self.rate: float | None = None
        self.interpolates = self.streams = True

    @property
    def averaging(self) -> bool:
        return self.mode == "average"

    @averaging.setter
    def averaging(self, on: bool) -> None:
        self.mode = "average" if on else "sample"

    def install(self) -> None:
        super().install()
        panel = self.panel
        panel.headers = True
        self._first_index = self.wiring.variant("where a part's start counts from")
        panel.setting("SYSTem:HEADer", panel, "headers", SWITCH)
        panel.setting("WAVeform:STReaming", self, "streams", SWITCH)
        panel.setting("ACQuire:INTerpolate", self, "interpolates", SWITCH)
        self._automatic("ACQuire:POINts[:ANALog]", "depth", Number(16, self.memory, whole=True))
        self._automatic("ACQuire:SRATe[:ANALog]", "rate", Number(10, _TOP_RATE))
        panel.query("ADER?", lambda: self.event("was_done"))
        # From QCoDeS's KeysightInfiniium, as are AUX and the order of a level's arguments.
        inputs = meaning(DC=("DC", 1e6), DC50=("DC", 50), DCFifty=("DC", 50), AC=("AC", 1e6))
        panel.setting("CHANnel#:INPut", self.inputs, "termination", inputs)
        panel.setting("ACQuire:AVERage", self, "averaging", SWITCH)
        panel.setting("ACQuire:AVERage:COUNt", self, "averages", AVERAGES)
        panel.fixed("ACQuire:BANDwidth", "2.5E+09", "AUTO")

    def timing(self) -> Timing:
        if self.rate:
            rate = nearest(series(10, _TOP_RATE), self.rate)
        else:
            rate = fastest_rate(self.span, self.depth or min(self.memory, 1e6), _TOP_RATE)
        points = round(self.depth or min(max(self.span * rate, 16), self.memory))
        return Timing(rate, points, self.delay - self.reference * points / rate)

    def stride(self) -> float:
        return 0.5 if self.interpolates else 1

    def coding(self) -> tuple[int, float, int]:
        widening = _WORD_CODES_A_STEP if self.format == "WORD" else 0.25
        return {"ASC": 0, "BYTE": 1, "WORD": 2}[self.format], widening, 0

    def encoded(self, codes: NDArray[np.int16]) -> NDArray[Any]:
        if self.format == "BYTE":
            return (codes >> 2).astype(np.int8)
        return (codes * _WORD_CODES_A_STEP).astype(self.byte_order + "i2")

    def preamble(self) -> str:
        more = '2,1E-3,0,8,0,"01 JAN 2024","00:00:00:00","DSOS254A:MOCK000007",0,100,2,1,2.5E9,0'
        return f"{super().preamble()},{more}"

    def data(self, command: Command) -> bytes:
        codes = self.trace().codes
        if self.interpolates:
            codes = np.repeat(codes, 2)
            codes[1:-1:2] = (codes[1:-1:2] + codes[2::2]) // 2
        if command.arguments:
            first = command.integer() - self._first_index
            count = command.integer(1) if len(command.arguments) > 1 else len(codes)
            require(0 <= first < len(codes) and count > 0, "Data out of range", -222)
            codes = codes[first : first + count]
        block = self.block(codes)
        return b"#0" + block[2 + int(block[1:2]) :] if self.streams else block

    def level_arguments(self, command: Command) -> tuple[list[str], str]:
        return command.arguments[:-1], command.word(len(command.arguments) > 1)

    def _automatic(self, notation: str, attribute: str, limits: Number) -> None:
        def change(command: Command) -> None:
            text = command.word()
            setattr(self, attribute, None if text.upper() == "AUTO" else limits.read(text))

        self.panel.on(notation, change)
