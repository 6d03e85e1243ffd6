"""What Keysight's InfiniiVision and Infiniium scopes have in common."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.front_end import as_text
from tdrsim.mock.scopes.scope import (
    DELAY,
    MAX_TEXT_POINTS,
    OFFSET,
    SCALE,
    SEGMENTS,
    MockScope,
    State,
)
from tdrsim.mock.scpi import Command, require

CHANNELS = {f"CHANnel{number}": number for number in (1, 2, 3, 4)}


class MockKeysight(MockScope):
    model: Model
    sources: Choice
    sweeps: Choice
    references: Choice
    edge_branch: str

    @abstractmethod
    def coding(self) -> tuple[int, float, int]:
        """The preamble's format, the wire's codes for each of the converter's, and its middle."""

    @abstractmethod
    def kind(self) -> int:
        """The preamble's number for the way in which the record was taken."""

    @abstractmethod
    def encoded(self, codes: NDArray[np.int16]) -> NDArray[Any]: ...

    @abstractmethod
    def stride(self) -> float:
        """Points of the record for each that is sent."""

    @abstractmethod
    def data(self, command: Command) -> bytes: ...

    def reset(self) -> None:
        super().reset()
        self.span, self.delay, self.reference = 1e-3, 0.0, 0.5
        self.format, self.byte_order = "BYTE", ">"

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
        panel.action("TRIGger:FORCe", self.force)
        panel.on("DIGitize", self._digitize)
        panel.query("AER?", lambda: self.event("was_armed"))
        panel.query("TER?", lambda: self.event("was_triggered"))
        panel.setting("WAVeform:SOURce", self, "read_source", meaning(**CHANNELS))
        panel.setting("WAVeform:FORMat", self, "format", Choice("BYTE", "WORD", "ASCii"))
        panel.setting("WAVeform:BYTeorder", self, "byte_order", meaning(LSBFirst="<", MSBFirst=">"))
        panel.query("WAVeform:POINts?", lambda: f"{self._points():+d}")
        panel.query("WAVeform:PREamble?", self.preamble)
        panel.on("WAVeform:DATA?", self.data)

    def _install_settings(self) -> None:
        panel, inputs = self.panel, self.inputs
        full_range = Number(lambda each: 8e-3 * each.factor, lambda each: 40 * each.factor)
        panel.setting("CHANnel#:RANGe", inputs, "range", full_range)
        panel.setting("CHANnel#:SCALe", inputs, "scale", SCALE)
        panel.setting("CHANnel#:OFFSet", inputs, "offset", OFFSET)
        panel.setting("CHANnel#:DISPlay", inputs, "displayed", SWITCH)
        panel.setting("CHANnel#:INVert", inputs, "inverted", SWITCH)
        panel.setting("TIMebase:RANGe", self, "span", Number(2e-8, 500))
        panel.setting("TIMebase:SCALe", self, "time_scale", Number(2e-9, 50))
        panel.setting("TIMebase:POSition", self, "delay", DELAY)
        panel.setting("TIMebase:REFerence", self, "reference", self.references)
        panel.setting("TRIGger:MODE", self, "trigger_kind", Choice("EDGE", "GLITch"))
        panel.setting("TRIGger:SWEep", self, "auto_sweep", self.sweeps)
        slopes = meaning(POSitive="rising", NEGative="falling", EITHer="either")
        panel.setting(f"{self.edge_branch}:SOURce", self, "source", self.sources)
        panel.setting(f"{self.edge_branch}:SLOPe", self, "slope", slopes)
        panel.fixed(f"{self.edge_branch}:COUPling", "DC")
        panel.setting("ACQuire:SEGMented:COUNt", self, "segments", SEGMENTS)
        panel.query("ACQuire:SRATe[:ANALog]?", lambda: real(self.timing().rate))
        panel.query("ACQuire:POINts[:ANALog]?", lambda: str(self.timing().points))

    def event(self, name: str) -> str:
        """A latch, which reading clears."""
        self.poll()
        happened = getattr(self, name)
        setattr(self, name, False)
        return f"{happened:+d}"

    def preamble(self) -> str:
        timing, trace = self.record().timing, self.trace()
        code, widening, middle = self.coding()
        return (
            f"{code:+d},{self.kind():+d},{self._points():+d},+1,"
            f"{real(self.stride() / timing.rate)},{real(timing.start)},+0,"
            f"{real(trace.step / widening)},{real(trace.centre)},{middle:+d}"
        )

    def block(self, codes: NDArray[np.int16]) -> bytes:
        if self.state is not State.RUNNING:
            self.require_stopped()
        if self.format != "ASC":
            return self.panel.block(self.encoded(codes), 8)
        require(len(codes) <= MAX_TEXT_POINTS, "Too much data", -223)
        trace = self.trace()
        text = as_text(trace.centre + trace.step * codes)
        return self.panel.block(np.frombuffer(text.encode(), np.uint8), 8)

    def set_level(self, source: int, volts: str) -> None:
        channel = self.input(source)
        channel.level = self.levels.read(volts, channel)

    def _points(self) -> int:
        return math.ceil(self.record().timing.points / self.stride())

    def _digitize(self, command: Command) -> None:
        self.arm()
        self.block_until_done()
