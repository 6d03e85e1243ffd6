"""Keysight 33522B, with the long memory."""

import math

import numpy as np

from tdrsim.mock.generators.function_generator import FunctionGenerator
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import SWITCH, Choice, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import SINE, Waveform

_FULL_CODE = 32767
_ALLOCATION = 128


class Trueform(FunctionGenerator):
    most_points = 16_000_000
    model = Model(
        "trueform",
        "Agilent Technologies,33522B,MOCK000001,3.03-1.19-2.00-52-00",
        longest_message=4 * most_points + 1024,
    )
    top_rate = 250e6
    switch = SWITCH

    def install(self) -> None:
        super().install()
        panel, outputs = self.panel, self.outputs
        self.byte_order = ">"
        self._stored = {number: {"PREVIOUS": SINE} for number in outputs}
        panel.offer_error_queue('+0,"No error"')
        panel.setting("FORMat:BORDer", self, "byte_order", meaning(NORMal=">", SWAPped="<"))
        panel.on("[SOURce#]:DATA:VOLatile:CLEar", self._clear)
        panel.on("[SOURce#]:DATA:VOLatile:FREE?", lambda command: f"{self._free(command):+d}")
        panel.on("[SOURce#]:DATA:ARBitrary", lambda command: self._upload(command, "f4", 1))
        panel.on(
            "[SOURce#]:DATA:ARBitrary:DAC", lambda command: self._upload(command, "i2", _FULL_CODE)
        )
        panel.on("[SOURce#]:DATA:ATTRibute:POINts?", self._points)
        panel.on("[SOURce#]:FUNCtion:ARBitrary", self._select)
        panel.on(
            "[SOURce#]:FUNCtion:ARBitrary?", lambda command: f'"{numbered(outputs, command).name}"'
        )
        # The shapes but ARB, and the sources but BUS and IMM, are from PyMeasure's Agilent33500.
        shapes = Choice("SINusoid", "SQUare", "DC", "ARBitrary")
        panel.setting("[SOURce#]:FUNCtion", outputs, "shape", shapes)
        panel.setting("TRIGger#:SOURce", outputs, "trigger", Choice("IMMediate", "EXTernal", "BUS"))
        filters = Choice("NORMal", "STEP", "OFF")
        panel.setting("[SOURce#]:FUNCtion:ARBitrary:FILTer", outputs, "filter", filters)
        panel.setting("OUTPut#:TRIGger", outputs, "trigger_output", SWITCH)
        panel.action("*TRG", self._trigger)
        # From QCoDeS's KeysightAgilent_33XXX.
        panel.fixed("OUTPut:SYNC:SOURce", "CH1")

    def _clear(self, command: Command) -> None:
        numbered(self._stored, command).clear()
        output = numbered(self.outputs, command)
        output.waveform, output.name = SINE, ""

    def _free(self, command: Command) -> int:
        stored = numbered(self._stored, command).values()
        used = sum(_ALLOCATION * math.ceil(len(waveform) / _ALLOCATION) for waveform in stored)
        return max(self.memory - used, 0)

    def _upload(self, command: Command, dtype: str, full_scale: int) -> None:
        stored, name = numbered(self._stored, command), command.name().upper()
        require(0 < len(name) <= 12, "Character data too long", -144)
        require(name not in stored, "Specified arb waveform already exists", 786)
        if len(command.arguments) > 1:
            require(len(command.arguments) <= 65537, "Too much data", -223)
            values = command.numbers(1)
        else:
            values = command.samples(self.byte_order + dtype).astype(np.float32)
        require(len(values) >= 8, "Data out of range; too few points", -222)
        require(len(values) <= self._free(command), "Not enough memory", 781)
        require((np.abs(values) <= full_scale).all(), "Data out of range", -222)
        stored[name] = Waveform.rounded(values / full_scale, 16)
        self.wiring.uploads += 1

    def _named(self, command: Command) -> Waveform:
        stored: dict[str, Waveform] = numbered(self._stored, command)
        require(command.name().upper() in stored, "Specified arb waveform does not exist", 785)
        return stored[command.name().upper()]

    def _points(self, command: Command) -> str:
        selected = numbered(self.outputs, command).waveform
        return f"{len(self._named(command) if command.arguments else selected):+d}"

    def _select(self, command: Command) -> None:
        output = numbered(self.outputs, command)
        output.waveform, output.name = self._named(command), command.name().upper()

    def _trigger(self) -> None:
        require(any(map(self.awaits_trigger, self.outputs)), "Trigger ignored", -211)
        if self.awaits_trigger(1):
            self.fire()
