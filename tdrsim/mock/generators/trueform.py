"""Keysight 33522B, with the long memory."""

import math

import numpy as np

from tdrsim.mock.generators.function_generator import OFFSET, POLARITY, FunctionGenerator
from tdrsim.mock.generators.output import Output
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, switch
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.signals import SINE, Voltage, Waveform

_FULL_CODE = 32767
_ALLOCATION = 128
_MAX_POINTS_WITH_A_PHASE = 1_000_000


class _Output(Output):
    @property
    def span(self) -> float:
        """The amplitude is that of the data, highest less lowest. The offset stays at code 0."""
        lowest, highest = self.played.extremes
        return highest - lowest or 2.0


class MockTrueform(FunctionGenerator):
    max_points = 16_000_000
    model = Model(
        "trueform",
        "Agilent Technologies,33522B,TDRSIM-MOCK-01,3.03-1.19-2.00-52-00",
        longest_message=4 * max_points + 1024,
    )
    top_rate = 250e6
    switch = SWITCH
    output_type = _Output

    def install(self) -> None:
        super().install()
        panel, outputs = self.panel, self.outputs
        self.byte_order = ">"
        self._stored = {channel: {"PREVIOUS": SINE} for channel in outputs}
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
        panel.setting("OUTPut#:TRIGger", outputs, "trigger_output", switch(1, 0))
        panel.action("*TRG", lambda: self.trigger(*outputs))
        self._install_timing()
        self._install_levels()

    def _install_timing(self) -> None:
        panel, outputs = self.panel, self.outputs
        self.sync_source = 1
        panel.setting("OUTPut:SYNC:SOURce", self, "sync_source", meaning(CH1=1, CH2=2))
        modes = Choice("NORMal", "CARRier", "MARKer")
        panel.setting("OUTPut#:SYNC:MODE", outputs, "sync_mode", modes)
        panel.setting("OUTPut#:SYNC:POLarity", outputs, "sync_inverted", POLARITY)
        panel.on("TRIGger#", self._trigger)
        panel.setting("TRIGger#:DELay", outputs, "delay", Number(0, 1000))
        panel.on("[SOURce#]:BURSt:PHASe", self._set_burst_phase)
        advances = meaning(SRATe=False, TRIGger=True)
        panel.setting("[SOURce#]:FUNCtion:ARBitrary:ADVance", outputs, "steps_on_trigger", advances)
        kinds = ("AM", "FM", "PM", "FSKey", "BPSK", "PWM", "SWEep")
        self.offer_modulations(*(f"{kind}:STATe" for kind in kinds))
        self.offer_coupling("[SOURce#]:RATE:COUPle[:STATe]", "wanted_rate")

    def _install_levels(self) -> None:
        panel, outputs = self.panel, self.outputs
        panel.on("[SOURce#]:VOLTage[:LEVel][:IMMediate]:OFFSet", self._set_offset)
        panel.setting("[SOURce#]:SUM:STATe", outputs, "summing", SWITCH)
        sources = Choice("INTernal", "EXTernal", "CH1", "CH2")
        for kind in ("AM", "FM", "PM", "PWM", "SUM"):
            panel.setting(f"[SOURce#]:{kind}:SOURce", outputs, f"{kind.lower()}_source", sources)
        panel.setting("[SOURce#]:COMBine:FEED", outputs, "feed", meaning(NONE=0, CH1=1, CH2=2))
        self.offer_tracking("[SOURce#]:TRACk", long_reply=False)
        self.offer_coupling("[SOURce#]:VOLTage:COUPle[:STATe]", "swing", "middle")

    def reset(self) -> None:
        super().reset()
        self.sync_source = 1

    def sync(self, drive: Voltage) -> Voltage:
        return super().sync(drive) if self.sync_source == 1 else Voltage()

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

    def _trigger(self, command: Command) -> None:
        """Unlike ``*TRG``, it starts a burst whichever the source is."""
        output = numbered(self.outputs, command)
        require(output.burst and output.burst_mode == "TRIG", "Trigger ignored", -211)
        self.start_burst(command.suffixes[0])

    def _set_offset(self, command: Command) -> None:
        output, text = numbered(self.outputs, command), command.word()
        output.offset = offset = OFFSET.read(text, output)
        fits = text.isalpha() or math.isclose(offset, number(text), abs_tol=1e-9)
        require(fits, "Data out of range; value clipped to limit", -222)

    def _set_burst_phase(self, command: Command) -> None:
        Choice("0").read(command.word())
        short = len(numbered(self.outputs, command).played) <= _MAX_POINTS_WITH_A_PHASE
        require(short, "Settings conflict; the waveform is too long to have a burst phase")
