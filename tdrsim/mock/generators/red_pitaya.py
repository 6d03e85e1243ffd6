"""The outputs of a Red Pitaya STEMlab 125-14."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.mock.board import (
    BITS,
    BOARD_ERROR,
    CLOCK,
    MEMORY_POINTS,
    TABLE_POINTS,
    Board,
    Decimation,
)
from tdrsim.mock.generators.generator import MockGenerator, logic_pulse
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import FLAT, SINE, Voltage, Waveform
from tdrsim.mock.wiring import divider

_VOLTS = Number(-1, 1)
_COUNT = Number(1, 50_000, whole=True)


@dataclass
class _Output:
    """``values`` are its part of the deep memory, and ``played`` is None while they change."""

    number: int
    on: bool = False
    shape: str = "SINE"
    frequency: float = 1e3
    amplitude: float = 1.0
    offset: float = 0.0
    burst: bool = False
    cycles: int = 1
    bursts: int = 1
    first_volts: float = 0.0
    last_volts: float = 0.0
    table: Waveform = FLAT
    deep: bool = False
    decimation: int = 1
    values: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    played: Waveform | None = FLAT

    @property
    def name(self) -> str:
        return f"output {self.number} of the generator"

    def deep_waveform(self) -> Waveform:
        # Not after each piece of an upload, which would take quadratic time.
        if self.played is None and self.on:
            self.played = Waveform.rounded(self.values, BITS)
        return self.played or FLAT

    def require_memory(self) -> None:
        require(len(self.values), "No memory is reserved", BOARD_ERROR)


class MockRedPitayaGenerator(MockGenerator):
    max_points = MEMORY_POINTS
    has_trigger_output = False

    def install(self) -> None:
        self.instrument = self.panel = panel = Board("generator", self.wiring)
        panel.after_command = self.refresh
        outputs = {1: _Output(1, amplitude=0.7, offset=0.3, cycles=3, first_volts=0.5)}
        outputs[2] = _Output(2)
        self._outputs = outputs
        panel.action("GEN:RST", self._reset)
        panel.setting("OUTPUT#:STATE", outputs, "on", WORD_SWITCH)
        panel.setting("SOUR#:FUNC", outputs, "shape", Choice("SINE", "ARBITRARY"))
        panel.on("SOUR#:TRAC:DATA:DATA", self._write_table)
        panel.setting("SOUR#:FREQ:FIX", outputs, "frequency", Number(1e-3, CLOCK / 2))
        room = Number(lambda each: abs(each.amplitude) - 1, lambda each: 1 - abs(each.amplitude))
        amplitude = Number(0, lambda each: 1 - abs(each.offset))
        panel.setting("SOUR#:VOLT", outputs, "amplitude", amplitude)
        panel.setting("SOUR#:VOLT:OFFS", outputs, "offset", room)
        panel.setting("SOUR#:BURS:STAT", outputs, "burst", meaning(BURST=True, CONTINUOUS=False))
        panel.setting("SOUR#:BURS:NCYC", outputs, "cycles", _COUNT)
        panel.setting("SOUR#:BURS:NOR", outputs, "bursts", _COUNT)
        panel.setting("SOUR#:INITValue", outputs, "first_volts", _VOLTS)
        panel.setting("SOUR#:BURS:LASTValue", outputs, "last_volts", _VOLTS)
        panel.fixed("SOUR#:TRIG:SOUR", "INT")
        self._offer_action("SOUR#:TRIG:INT", lambda output: self.fire(output.number))
        panel.offer_memory("GEN", self.memory)
        panel.on("SOUR#:AXI:RESERVE", self._reserve)
        self._offer_action("SOUR#:AXI:RELEASE", self._release)
        panel.setting("SOUR#:AXI:DEC", outputs, "decimation", Decimation(65535, any_from=1))
        panel.setting("SOUR#:AXI:ENable", outputs, "deep", WORD_SWITCH)
        panel.on("SOUR#:AXI:OFFSET#:DATA#", self._write_deep)
        self._offer_action("SOUR#:AXI:SET:CALIB", _Output.require_memory)

    def output_on(self, channel: int) -> bool:
        return self._outputs[channel].on

    def drive(self, channel: int) -> Voltage:
        output = self._outputs[channel]
        if output.deep:
            waveform, rate = output.deep_waveform(), CLOCK / output.decimation
        else:
            waveform = output.table if output.shape == "ARBITRARY" else SINE
            rate = output.frequency * len(waveform)
        # It has no load setting, and gives the stated volts into either load.
        gain, boost = max(output.amplitude, 1e-12), 1 / divider(self.wiring.load)
        idle = ((volts - output.offset) / gain for volts in (output.first_volts, output.last_volts))
        cycles = output.cycles * output.bursts if output.burst else math.inf
        return Voltage(waveform, rate, boost * gain, boost * output.offset, cycles, *idle)

    def sync(self, drive: Voltage) -> Voltage:
        """Only the board's own scope sees its trigger."""
        return logic_pulse(drive) if "scope" in self.panel.roles else Voltage()

    def _offer_action(self, notation: str, act: Callable[[_Output], None]) -> None:
        self.panel.on(notation, lambda command: act(numbered(self._outputs, command)))

    def _reset(self) -> None:
        for number, output in self._outputs.items():
            self._release(output)
            self._outputs[number] = _Output(number)

    def _release(self, output: _Output) -> None:
        self.panel.release(output.name)
        output.deep, output.values, output.played = False, np.zeros(0, np.float32), FLAT

    def _checked(self, command: Command) -> Floats:
        values = command.numbers()
        require(0 < len(values) <= TABLE_POINTS, "Too much data, or none", -223)
        require((np.abs(values) <= 1).all(), "Data out of range", -222)
        return values

    def _write_table(self, command: Command) -> None:
        output, values = numbered(self._outputs, command), self._checked(command)
        output.table = Waveform.rounded(np.pad(values, (0, TABLE_POINTS - len(values))), BITS)
        self.wiring.uploads += 1

    def _reserve(self, command: Command) -> None:
        output = numbered(self._outputs, command)
        start, stop = command.integer(), command.integer(1)
        require(start % 4096 == 0 and stop - start >= 128, "Misaligned or short", BOARD_ERROR)
        self.panel.reserve(output.name, start, stop, self.memory)
        output.values, output.played = np.zeros((stop - start) // 2, np.float32), None

    def _write_deep(self, command: Command) -> None:
        output = numbered(self._outputs, command)
        output.require_memory()
        (_, first, count), values = command.suffixes, self._checked(command)
        require(count == len(values), "Not the number of values stated", BOARD_ERROR)
        require(first + count <= len(output.values), "Outside the reserved memory", BOARD_ERROR)
        output.values[first : first + count], output.played = values, None
        self.wiring.uploads += first + count == len(output.values)
