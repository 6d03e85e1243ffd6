"""The first output of a Red Pitaya STEMlab 125-14."""

import math

import numpy as np

from tdrsim.checks import Floats
from tdrsim.mock.board import (
    BITS,
    BOARD_ERROR,
    CLOCK,
    MEMORY_POINTS,
    TABLE_POINTS,
    Board,
    Decimation,
)
from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import FLAT, SINE, SQUARE, Drive, Waveform
from tdrsim.mock.wiring import divider

_USER = "the generator"
_VOLTS = Number(-1, 1)
_COUNT = Number(1, 50_000, whole=True)


class RedPitayaGenerator(Generator):
    most_points = MEMORY_POINTS
    has_trigger_output = False

    def install(self) -> None:
        self.instrument = self.panel = panel = Board("generator", self.wiring)
        panel.after_command = self.refresh
        self._reset()
        self.amplitude, self.offset, self.cycles, self.first_volts = 0.7, 0.3, 3, 0.5
        panel.action("GEN:RST", self._reset)
        panel.setting("OUTPUT1:STATE", self, "on", WORD_SWITCH)
        panel.setting("SOUR1:FUNC", self, "shape", Choice("SINE", "ARBITRARY"))
        panel.on("SOUR1:TRAC:DATA:DATA", self._write_table)
        panel.setting("SOUR1:FREQ:FIX", self, "frequency", Number(1e-3, CLOCK / 2))
        room = Number(lambda _: abs(self.amplitude) - 1, lambda _: 1 - abs(self.amplitude))
        panel.setting("SOUR1:VOLT", self, "amplitude", Number(0, lambda _: 1 - abs(self.offset)))
        panel.setting("SOUR1:VOLT:OFFS", self, "offset", room)
        panel.setting("SOUR1:BURS:STAT", self, "burst", meaning(BURST=True, CONTINUOUS=False))
        panel.setting("SOUR1:BURS:NCYC", self, "cycles", _COUNT)
        panel.setting("SOUR1:BURS:NOR", self, "bursts", _COUNT)
        panel.setting("SOUR1:INITValue", self, "first_volts", _VOLTS)
        panel.setting("SOUR1:BURS:LASTValue", self, "last_volts", _VOLTS)
        panel.fixed("SOUR1:TRIG:SOUR", "INT")
        panel.action("SOUR1:TRIG:INT", self.fire)
        panel.offer_memory("GEN", self.memory)
        panel.on("SOUR1:AXI:RESERVE", self._reserve)
        panel.action("SOUR1:AXI:RELEASE", self._release)
        panel.setting("SOUR1:AXI:DEC", self, "decimation", Decimation())
        panel.setting("SOUR1:AXI:ENable", self, "deep", WORD_SWITCH)
        panel.on("SOUR1:AXI:OFFSET#:DATA#", self._write_deep)
        panel.action("SOUR1:AXI:SET:CALIB", self._require_memory)

    def output_on(self) -> bool:
        return self.on

    def drive(self) -> Drive:
        if self.deep:
            waveform, rate = self._deep_waveform(), CLOCK / self.decimation
        else:
            waveform = self._table if self.shape == "ARBITRARY" else SINE
            rate = self.frequency * len(waveform)
        # It has no load setting, and gives the stated volts into either load.
        gain, boost = max(self.amplitude, 1e-12), 1 / divider(self.wiring.load)
        idle = ((volts - self.offset) / gain for volts in (self.first_volts, self.last_volts))
        cycles = self.cycles * self.bursts if self.burst else math.inf
        return Drive(waveform, rate, boost * gain, boost * self.offset, cycles, *idle)

    def marker(self) -> Waveform | None:
        """Only the board's own scope sees its trigger."""
        return SQUARE if "scope" in self.panel.roles else None

    def _reset(self) -> None:
        self.on = self.burst = False
        self.shape, self.frequency = "SINE", 1e3
        self.amplitude, self.offset, self.first_volts, self.last_volts = 1.0, 0.0, 0.0, 0.0
        self.cycles = self.bursts = self.decimation = 1
        self._table = FLAT
        self._release()

    def _release(self) -> None:
        self.panel.release(_USER)
        self.deep = False
        self._values = np.zeros(0, np.float32)
        self._played: Waveform | None = FLAT

    def _deep_waveform(self) -> Waveform:
        # Not after each piece of an upload, which would take quadratic time.
        if self._played is None and self.on:
            self._played = Waveform.rounded(self._values, BITS)
        return self._played or FLAT

    def _checked(self, command: Command) -> Floats:
        values = command.numbers()
        require(0 < len(values) <= TABLE_POINTS, "Too much data, or none", -223)
        require((np.abs(values) <= 1).all(), "Data out of range", -222)
        return values

    def _write_table(self, command: Command) -> None:
        values = self._checked(command)
        self._table = Waveform.rounded(np.pad(values, (0, TABLE_POINTS - len(values))), BITS)
        self.wiring.uploads += 1

    def _reserve(self, command: Command) -> None:
        start, stop = command.integer(), command.integer(1)
        require(start % 4096 == 0 and stop - start >= 128, "Misaligned or short", BOARD_ERROR)
        self.panel.reserve(_USER, start, stop, self.memory)
        self._values, self._played = np.zeros((stop - start) // 2, np.float32), None

    def _require_memory(self) -> None:
        require(len(self._values), "No memory is reserved", BOARD_ERROR)

    def _write_deep(self, command: Command) -> None:
        self._require_memory()
        (first, count), values = command.suffixes, self._checked(command)
        require(count == len(values), "Not the number of values stated", BOARD_ERROR)
        require(first + count <= len(self._values), "Outside the reserved memory", BOARD_ERROR)
        self._values[first : first + count], self._played = values, None
        self.wiring.uploads += first + count == len(self._values)
