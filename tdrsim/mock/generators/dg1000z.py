"""Rigol DG1062Z."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.generators.function_generator import LOAD, FunctionGenerator
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import Waveform

_HIGHEST_CODE = 16383
_TABLE_POINTS = 8192
_VOLATILE = Choice("VOLATILE")


class MockDG1000Z(FunctionGenerator):
    model = Model(
        "dg1000z",
        "Rigol Technologies,DG1062Z,TDRSIM-MOCK-03,03.01.12  ",
        links=("vxi11", "socket", "serial"),
    )
    max_points = 8_000_000
    top_rate = 60e6
    switch = WORD_SWITCH

    def install(self) -> None:
        super().install()
        panel, outputs = self.panel, self.outputs
        for output in outputs.values():
            output.unit, output.idle, output.point_by_point = "VPP", "TOP", False
        self._packets: dict[int, list[NDArray[Any]]] = {number: [] for number in outputs}
        self._longest_packet = 16384 - self.wiring.variant("a full packet fails")
        panel.offer_error_queue()
        panel.setting("OUTPut#:IMPedance", outputs, "load", LOAD)
        clocks = meaning(SRATe=True, FREQuency=False)
        panel.setting("[SOURce#]:FUNCtion:ARBitrary:MODE", outputs, "point_by_point", clocks)
        panel.on("[SOURce#][:TRACe]:DATA:DAC16", self._packet)
        panel.on("[SOURce#][:TRACe]:DATA:POINts?", self._points)
        burst, sources = "[SOURce#]:BURSt", meaning(INTernal="IMM", EXTernal="EXT", MANual="BUS")
        panel.setting(f"{burst}:TRIGger:SOURce", outputs, "trigger", sources)
        panel.setting(f"{burst}:IDLE", outputs, "idle", Choice("FPT", "TOP", "CENTER", "BOTTOM"))
        edges = meaning(POSitive=1, NEGative=-1, OFF=0)
        panel.setting(f"{burst}:TRIGger:TRIGOut", outputs, "trigger_output", edges)
        panel.on(f"{burst}:TRIGger[:IMMediate]", self._trigger)
        # From QCoDeS's RigolDG1062.
        panel.on("[SOURce#]:APPLy?", self._applied)
        self._install_left_overs()

    def _install_left_overs(self) -> None:
        panel, outputs = self.panel, self.outputs
        panel.setting("[SOURce#]:BURSt:TDELay", outputs, "delay", Number(0, 100))
        polarities = meaning(POSitive=False, NEGative=True)
        panel.setting("OUTPut#:SYNC:POLarity", outputs, "sync_inverted", polarities)
        panel.setting("[SOURce#]:HARMonic[:STATe]", outputs, "harmonics", WORD_SWITCH)
        panel.setting("[SOURce#]:SUM[:STATe]", outputs, "summing", WORD_SWITCH)
        panel.on("[SOURce#]:SUM[:STATe]", self._sum)
        self.offer_modulations("MOD[:STATe]", "SWEep:STATe")
        self.offer_tracking("[SOURce#]:TRACK", long_reply=True)
        self.offer_coupling("[SOURce#]:VOLTage:COUPle[:STATe]", "swing")
        self.offer_coupling("COUPling:AMPL[:STATe]", "swing")
        self.offer_coupling("COUPling:FREQuency[:STATe]", "frequency")
        self.offer_coupling("COUPling:PHASe[:STATe]", "phase")

    def _sum(self, command: Command) -> None:
        output, on = numbered(self.outputs, command), WORD_SWITCH.read(command.word())
        require(not (on and output.mode), "Settings conflict; a burst, sweep or modulation is on")
        output.summing = on

    def _packet(self, command: Command) -> None:
        packets, output = numbered(self._packets, command), numbered(self.outputs, command)
        # A refused packet spoils those before it.
        earlier = packets.copy()
        packets.clear()
        _VOLATILE.read(command.word())
        last, codes = meaning(CON=False, END=True).read(command.word(1)), command.samples("<u2")
        require(8 <= len(codes) <= self._longest_packet, "Data out of range; packet length", -222)
        require(codes.max() <= _HIGHEST_CODE, "Data out of range", -222)
        require(sum(map(len, earlier)) + len(codes) <= self.memory, "Too much data", -223)
        if not last:
            packets.extend([*earlier, codes])
            return
        codes = np.concatenate([*earlier, codes])
        if not output.point_by_point and len(codes) < _TABLE_POINTS:
            codes = codes[np.arange(_TABLE_POINTS) * len(codes) // _TABLE_POINTS]
        output.waveform, output.shape = Waveform.of_codes(codes, _HIGHEST_CODE), "USER"
        self.wiring.uploads += 1

    def _points(self, command: Command) -> str:
        _VOLATILE.read(command.word())
        return str(len(numbered(self.outputs, command).waveform))

    def _trigger(self, command: Command) -> None:
        require(numbered(self.outputs, command).on, "Trigger ignored; the output is off", 0)
        self.trigger(command.suffixes[0])

    def _applied(self, command: Command) -> str:
        output = numbered(self.outputs, command)
        return f'"{output.shape},{output.frequency:E},{output.amplitude:E},{output.offset:E},0"'
