"""Keysight DSO-X 3024T."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real, switch
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Timing, as_text
from tdrsim.mock.scopes.scope import (
    AVERAGES,
    DELAY,
    LEVEL,
    MOST_TEXT_POINTS,
    OFFSET,
    PROBE,
    SCALE,
    Scope,
    State,
    fastest_rate,
)
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.wiring import EXTERNAL

CHANNELS = {f"CHANnel{number}": number for number in (1, 2, 3, 4)}
_MODES = {
    "NORMal": "sample",
    "PEAK": "peak",
    "AVERage": "average",
    "HRESolution": "high resolution",
}
_MEASUREMENT_POINTS = 62500


class InfiniiVision(Scope):
    model = Model("infiniivision", "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,MOCK000002,07.20.2017102614")
    most_points = 4_000_000
    codes_a_division = 32.0
    sources = meaning(**CHANNELS, EXTernal=EXTERNAL)
    sweeps = meaning(AUTO=True, NORMal=False)
    # As python-ivi documents, it puts LEFT and RIGHt one division inside the screen.
    references = meaning(LEFT=0.1, CENTer=0.5, RIGHt=0.9)

    def reset(self) -> None:
        super().reset()
        self.span, self.delay, self.reference = 1e-3, 0.0, 0.5
        self.format, self.byte_order, self.unsigned = "BYTE", ">", True
        self.points_mode, self.read_points = "NORM", 1000

    @property
    def time_scale(self) -> float:
        return self.span / 10

    @time_scale.setter
    def time_scale(self, seconds: float) -> None:
        self.span = 10 * seconds

    def install(self) -> None:
        self.panel = panel = Panel(self.model, "scope", self.wiring)
        panel.offer_error_queue('+0,"No error"')
        panel.action("*RST", self.reset)
        self._install_settings()
        panel.action("RUN", self.run)
        panel.action("STOP", self.stop)
        panel.action("SINGle", self.arm)
        panel.on("DIGitize", self._digitize)
        panel.query("AER?", lambda: self.event("was_armed"))
        panel.query("TER?", lambda: self.event("was_triggered"))
        panel.query("OPERegister:CONDition?", self._condition)
        panel.setting("WAVeform:SOURce", self, "read_source", meaning(**CHANNELS))
        panel.setting("WAVeform:FORMat", self, "format", Choice("BYTE", "WORD", "ASCii"))
        panel.setting("WAVeform:BYTeorder", self, "byte_order", meaning(LSBFirst="<", MSBFirst=">"))
        panel.setting("WAVeform:UNSigned", self, "unsigned", SWITCH)
        panel.setting("WAVeform:POINts", self, "read_points", Number(100, 8e6, whole=True))
        modes = Choice("NORMal", "MAXimum", "RAW")
        panel.setting("WAVeform:POINts:MODE", self, "points_mode", modes)
        panel.query("WAVeform:POINts?", lambda: f"{self._points():+d}")
        panel.query("WAVeform:PREamble?", self.preamble)
        panel.on("WAVeform:DATA?", self.data)

    def _install_settings(self) -> None:
        panel, inputs = self.panel, self.inputs
        full_range = Number(lambda each: 8e-3 * each.factor, lambda each: 40 * each.factor)
        panel.setting("CHANnel#:RANGe", inputs, "range", full_range)
        panel.setting("CHANnel#:OFFSet", inputs, "offset", OFFSET)
        panel.setting("CHANnel#:IMPedance", inputs, "impedance", meaning(FIFTy=50, ONEMeg=1e6))
        panel.setting("TIMebase:RANGe", self, "span", Number(2e-8, 500))
        panel.setting("TIMebase:POSition", self, "delay", DELAY)
        panel.setting("TIMebase:REFerence", self, "reference", self.references)
        panel.fixed("TIMebase:MODE", "MAIN")
        panel.setting("TRIGger:MODE", self, "trigger_kind", Choice("EDGE", "GLITch"))
        panel.setting("TRIGger[:EDGE]:SOURce", self, "source", self.sources)
        panel.setting("TRIGger:SWEep", self, "auto_sweep", self.sweeps)
        panel.on("TRIGger[:EDGE]:LEVel", self._set_level)
        panel.on("TRIGger[:EDGE]:LEVel?", self._level)
        # From PyMeasure's KeysightDSOX1102G.
        panel.setting("CHANnel#:SCALe", inputs, "scale", SCALE)
        panel.setting("CHANnel#:DISPlay", inputs, "displayed", SWITCH)
        panel.setting("CHANnel#:COUPling", inputs, "coupling", Choice("AC", "DC"))
        panel.setting("CHANnel#:BWLimit", inputs, "bandwidth", switch(LIMITED_BANDWIDTH, math.inf))
        panel.setting("CHANnel#:PROBe", inputs, "probe", PROBE)
        panel.setting("CHANnel#:INVert", inputs, "inverted", SWITCH)
        panel.setting("TIMebase:SCALe", self, "time_scale", Number(2e-9, 50))
        panel.setting("ACQuire:TYPE", self, "mode", meaning(**_MODES))
        panel.fixed("ACQuire:MODE", "RTIMe")
        # From python-ivi's agilentBaseScope, as is the source after a level.
        slopes = meaning(POSitive="rising", NEGative="falling", EITHer="either")
        panel.setting("TRIGger[:EDGE]:SLOPe", self, "slope", slopes)
        panel.fixed("TRIGger[:EDGE]:COUPling", "DC")
        panel.fixed("TRIGger:NREJect", "0", "OFF")
        panel.fixed("TRIGger:HFReject", "0", "OFF")
        # Used by published lab scripts, and not checked against Keysight's guide.
        panel.action("TRIGger:FORCe", self.force)
        panel.setting("EXTernal:PROBe", self.external, "probe", PROBE)
        panel.setting("ACQuire:COUNt", self, "averages", AVERAGES)
        panel.query("ACQuire:SRATe[:ANALog]?", lambda: real(self.timing().rate))
        panel.query("ACQuire:POINts[:ANALog]?", lambda: str(self.timing().points))

    def timing(self) -> Timing:
        rate = fastest_rate(self.span, self.memory, 5e9)
        points = max(round(self.span * rate), 1)
        return Timing(rate, points, self.delay - self.reference * self.span)

    def event(self, name: str) -> str:
        """A latch, which reading clears."""
        self.poll()
        happened = getattr(self, name)
        setattr(self, name, False)
        return f"{happened:+d}"

    def stride(self) -> float:
        """Asked for fewer points than it has, it thins them out."""
        whole = self.points_mode != "NORM" and self.state is State.STOPPED
        wanted = self.read_points if whole else min(self.read_points, _MEASUREMENT_POINTS)
        return math.ceil(self.record().timing.points / wanted)

    def coding(self) -> tuple[int, float, int]:
        """The preamble's format, the wire's codes for each of the converter's, and its middle."""
        widening = 256 if self.format == "WORD" else 1
        middle = 128 * widening if self.unsigned else 0
        return {"BYTE": 0, "WORD": 1, "ASC": 4}[self.format], widening, middle

    def encoded(self, codes: NDArray[np.int16]) -> NDArray[Any]:
        _, widening, middle = self.coding()
        unsigned = (codes.astype(np.int32) + 128) * int(widening)
        unsigned[codes <= -127] = 1
        unsigned[codes == 127] = 256 * widening - 1
        kind = ("u" if self.unsigned else "i") + ("2" if self.format == "WORD" else "1")
        return (unsigned + (middle - 128 * int(widening))).astype(self.byte_order + kind)

    def preamble(self) -> str:
        timing, trace = self.record().timing, self.trace()
        code, widening, middle = self.coding()
        kind = list(_MODES.values()).index(self.mode)
        return (
            f"{code:+d},{kind:+d},{self._points():+d},+1,"
            f"{real(self.stride() / timing.rate)},{real(timing.start)},+0,"
            f"{real(trace.step / widening)},{real(trace.centre)},{middle:+d}"
        )

    def data(self, command: Command) -> bytes:
        return self.block(self.trace().codes[:: int(self.stride())])

    def block(self, codes: NDArray[np.int16]) -> bytes:
        if self.state is not State.RUNNING:
            self.require_stopped()
        if self.format != "ASC":
            return self.panel.block(self.encoded(codes), 8)
        require(len(codes) <= MOST_TEXT_POINTS, "Too much data", -223)
        trace = self.trace()
        text = as_text(trace.centre + trace.step * codes)
        return self.panel.block(np.frombuffer(text.encode(), np.uint8), 8)

    def level_arguments(self, command: Command) -> tuple[list[str], str]:
        """The source, if it is named, and the volts."""
        return command.arguments[1:], command.word()

    def _source(self, named: list[str]) -> int:
        return int(self.sources.read(named[0])) if named else self.source

    def _set_level(self, command: Command) -> None:
        named, volts = self.level_arguments(command)
        self.input(self._source(named)).level = LEVEL.read(volts)

    def _level(self, command: Command) -> str:
        return real(self.input(self._source(command.arguments)).level)

    def _points(self) -> int:
        return math.ceil(self.record().timing.points / self.stride())

    def _condition(self) -> str:
        state = self.poll()
        return f"{8 * (state is not State.STOPPED) + 32 * (state is State.READY):+d}"

    def _digitize(self, command: Command) -> None:
        self.arm()
        self.block_until_done()
