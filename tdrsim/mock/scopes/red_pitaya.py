"""The two inputs of a Red Pitaya STEMlab 125-14, with their jumpers at LV."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.board import (
    BITS,
    BOARD_ERROR,
    CLOCK,
    MEMORY_POINTS,
    TABLE_POINTS,
    Board,
    Decimation,
)
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, meaning
from tdrsim.mock.scopes.front_end import SampleTimes, as_text
from tdrsim.mock.scopes.scope import MAX_TEXT_POINTS, MockScope, State
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.wiring import EXTERNAL

_EDGES = (f"{source}_{edge}" for source in ("CH1", "CH2", "EXT", "AWG") for edge in ("PE", "NE"))
_TRIGGERS = Choice("DISABLED", "NOW", *_EDGES)
_UNITS = Choice("RAW", "VOLTS")
_NOTHING = 3
_LOGIC_THRESHOLD = 1.5


@dataclass
class _Ring:
    points: int = 0
    delay: int = 0
    enabled: bool = False


class MockRedPitayaScope(MockScope):
    panel: Board
    max_points = MEMORY_POINTS
    channel_count = 2
    bits = BITS
    codes_per_division = 8192.0
    arms_at_once = True

    def reset(self) -> None:
        super().reset()
        self.auto_sweep, self.threshold, self.delay = False, 0.0, 0
        self.decimation = self.deep_decimation = 1
        self.binary, self.byte_order, self.units, self.deep_units = False, ">", "VOLTS", "VOLTS"
        self.averages_skipped = True
        self._started, self._write_position = False, 0

    def leave_bad_settings(self) -> None:
        self.inputs[1].probe, self.decimation, self.deep_decimation = 20, 1024, 1024

    def install(self) -> None:
        generator = self.generator
        if isinstance(generator, Board):
            generator.roles.append("scope")
        self.panel = panel = (
            generator if isinstance(generator, Board) else Board("scope", self.wiring)
        )
        self._rings = {1: _Ring(), 2: _Ring()}
        inputs = {number: self.inputs[number] for number in self._rings}
        panel.action("ACQ:RST", self._reset_acquisition)
        panel.action("ACQ:START", self._start)
        panel.action("ACQ:STOP", self._finish)
        panel.on("ACQ:TRIG", self._await_trigger)
        panel.query("ACQ:TRIG:STAT?", lambda: "WAIT" if self._busy() else "TD")
        panel.query("ACQ:TRIG:FILL?", self._filled)
        panel.setting("ACQ:TRIG:DLY", self, "delay", Number(-8192, MEMORY_POINTS, whole=True))
        panel.setting("ACQ:DEC", self, "decimation", Decimation())
        panel.on("ACQ:SOUR#:DATA?", self._table)
        panel.setting("ACQ:DATA:FORMAT", self, "binary", meaning(BIN=True, ASCII=False))
        panel.setting("ACQ:DATA:BYTE:ORDER", self, "byte_order", meaning(BEND=">", LEND="<"))
        panel.setting("ACQ:SOUR#:GAIN", inputs, "probe", meaning(LV=1, HV=20))
        # From PyMeasure's RedPitayaScpi.
        panel.setting("ACQ:TRIG:LEV", self, "threshold", Number(-20, 20))
        panel.setting("ACQ:DATA:UNITS", self, "units", _UNITS)
        panel.setting("ACQ:AVG", self, "averages_skipped", WORD_SWITCH)
        panel.query("ACQ:BUF:SIZE?", lambda: str(TABLE_POINTS))
        self._install_deep_memory()

    def _install_deep_memory(self) -> None:
        panel, rings = self.panel, self._rings
        panel.offer_memory("ACQ", self.memory)
        panel.setting("ACQ:AXI:DATA:UNITS", self, "deep_units", _UNITS)
        panel.setting("ACQ:AXI:DEC", self, "deep_decimation", Decimation())
        panel.on("ACQ:AXI:SOUR#:SET:BUFFER", self._set_ring)
        panel.setting("ACQ:AXI:SOUR#:TRIG:DLY", rings, "delay", Number(0, 2**31, whole=True))
        panel.setting("ACQ:AXI:SOUR#:ENable", rings, "enabled", WORD_SWITCH)
        panel.query("ACQ:AXI:SOUR#:TRIG:FILL?", self._filled)
        panel.on("ACQ:AXI:SOUR#:TRIG:POS?", lambda command: str(self._trigger_position(command)))
        panel.on("ACQ:AXI:SOUR#:DATA:STArt:N?", self._part_of_ring)

    def timing(self) -> SampleTimes:
        rings = self._deep().values()
        if not rings:
            rate = CLOCK / self.decimation
            return SampleTimes(rate, TABLE_POINTS, (self.delay - TABLE_POINTS // 2) / rate)
        # Of what precedes the trigger, only the last part is worked out.
        delay, rate = max(ring.delay for ring in rings), CLOCK / self.deep_decimation
        points = min(max(ring.points for ring in rings), delay + TABLE_POINTS)
        return SampleTimes(rate, points, (delay - points) / rate)

    def _deep(self) -> dict[int, _Ring]:
        return {
            number: ring for number, ring in self._rings.items() if ring.enabled and ring.points
        }

    def _reset_acquisition(self) -> None:
        self.stop()
        for number in self._rings:
            self._rings[number] = _Ring()
            self.panel.release(f"input {number}")
        self.reset()

    def _start(self) -> None:
        self.run()
        self._started, self.was_done = True, False

    def _finish(self) -> None:
        self.stop()
        self._started = False

    def _busy(self) -> bool:
        return self.poll() in (State.READY, State.TRIGGERED)

    def _filled(self) -> str:
        return str(int(not self._busy() and self.was_done))

    def _await_trigger(self, command: Command) -> None:
        source, _, edge = _TRIGGERS.read(command.word()).partition("_")
        if source == "DISABLED":
            self.run()
            return
        require(self._started, "The trigger is lost: ACQ:START must come first", 0)
        deep, cabled = self._deep(), "AWG" if "generator" in self.panel.roles else "EXT"
        for number in self._rings:
            self.inputs[number].displayed = number in deep or not deep
        smooths = self.averages_skipped and self.decimation > 1 and not deep
        self.mode = "high resolution" if smooths else "sample"
        self.source = {"CH1": 1, "CH2": 2, cabled: EXTERNAL}.get(source, _NOTHING)
        self.slope = "falling" if edge == "NE" else "rising"
        self.level = _LOGIC_THRESHOLD if self.source == EXTERNAL else self.threshold
        self._write_position = int(self.random.integers(MEMORY_POINTS))
        self.arm()
        if source == "NOW":
            self.force()

    def _set_ring(self, command: Command) -> None:
        ring, start, size = numbered(self._rings, command), command.integer(), command.integer(1)
        require(size % 64 == 0, "The size is not a multiple of 64 bytes", BOARD_ERROR)
        self.panel.reserve(f"input {command.suffixes[0]}", start, start + size, self.memory)
        ring.points = size // 2

    def _trigger_position(self, command: Command) -> int:
        ring: _Ring = numbered(self._rings, command)
        require(ring.points, "No buffer is set", BOARD_ERROR)
        return self._write_position % ring.points

    def _table(self, command: Command) -> str | bytes:
        numbered(self._rings, command)
        return self._reply(command, self.trace(command.suffixes[0]).codes, self.units)

    def _part_of_ring(self, command: Command) -> str | bytes:
        trigger, size = self._trigger_position(command), numbered(self._rings, command).points
        position, count = command.integer(), command.integer(1)
        require(0 <= position < size and 0 < count <= size, "Outside the buffer", BOARD_ERROR)
        timing, codes = self.record().timing, self.trace(command.suffixes[0]).codes
        first = position - trigger - round(timing.start * timing.rate)
        indices = np.arange(first, first + count) % size
        part = np.where(indices < len(codes), codes.take(indices, mode="clip"), np.int16(0))
        return self._reply(command, part, self.deep_units)

    def _reply(self, command: Command, codes: NDArray[np.int16], units: str) -> str | bytes:
        values = codes if units == "RAW" else codes * self.trace(command.suffixes[0]).step
        if self.binary:
            kind = "i2" if units == "RAW" else "f4"
            return self.panel.block(values.astype(self.byte_order + kind))
        require(len(values) <= MAX_TEXT_POINTS, "Too much data", BOARD_ERROR)
        return "{" + as_text(values, "{:.6g}") + "}"
