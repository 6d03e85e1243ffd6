"""The commands and the output stage that the Trueform and the DG1000Z have in common."""

import math
from dataclasses import dataclass
from typing import Any

from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import Choice, Number, real
from tdrsim.mock.scpi import spellings
from tdrsim.mock.signals import FLAT, SINE, SQUARE, Drive, Waveform
from tdrsim.mock.wiring import divider

_OPEN_CIRCUIT_PEAK = 10.0
_SHAPES = {"SIN": SINE, "SQU": SQUARE, "DC": FLAT}


@dataclass
class Output:
    """It keeps open-circuit volts, so a new load or unit changes only the numbers shown."""

    load: float
    top_rate: float
    on: bool = False
    swing: float = 12.0
    middle: float = 2.0
    unit: str = "VRMS"
    shape: str = "SIN"
    frequency: float = 1e3
    waveform: Waveform = SINE
    name: str = ""
    filter: str = "NORM"
    point_by_point: bool = True
    wanted_rate: float = 4e4
    burst: bool = False
    burst_mode: str = "GAT"
    cycles: int = 3
    trigger: str = "IMM"
    idle: str = "FPT"
    sync: bool = False
    trigger_output: bool = False

    @property
    def shown_per_volt(self) -> float:
        return divider(self.load) / (math.sqrt(8) if self.unit == "VRMS" else 1)

    @property
    def amplitude(self) -> float:
        return self.swing * self.shown_per_volt

    @amplitude.setter
    def amplitude(self, value: float) -> None:
        self.swing = value / self.shown_per_volt

    @property
    def offset(self) -> float:
        return self.middle * divider(self.load)

    @offset.setter
    def offset(self, value: float) -> None:
        self.middle = value / divider(self.load)

    @property
    def rate(self) -> float:
        return min(self.wanted_rate, self.fastest())

    @rate.setter
    def rate(self, value: float) -> None:
        self.wanted_rate = value

    def fastest(self) -> float:
        return self.top_rate / (4 if self.filter == "OFF" else 1)

    def greatest_amplitude(self) -> float:
        return 2 * (_OPEN_CIRCUIT_PEAK - abs(self.middle)) * self.shown_per_volt

    def greatest_offset(self) -> float:
        return (_OPEN_CIRCUIT_PEAK - self.swing / 2) * divider(self.load)


class _Load:
    def read(self, text: str, owner: Any) -> float:
        return math.inf if text.upper() in spellings("INFinity") else Number(1, 1e4).read(text)

    def write(self, value: float, verbose: bool) -> str:
        return real(min(value, 9.9e37))


LOAD = _Load()


class FunctionGenerator(Generator):
    model: Model
    top_rate: float
    switch: Choice

    def install(self) -> None:
        self.instrument = self.panel = panel = Panel(self.model, "generator", self.wiring)
        panel.after_command = self.refresh
        wrong_load = 50 if math.isinf(self.wiring.load) else math.inf
        self.outputs = outputs = {number: Output(wrong_load, self.top_rate) for number in (1, 2)}
        amplitude = Number(lambda output: 2e-3 * output.shown_per_volt, Output.greatest_amplitude)
        offset = Number(lambda output: -output.greatest_offset(), Output.greatest_offset)
        panel.action("*RST", self.reset)
        panel.setting("OUTPut#[:STATe]", outputs, "on", self.switch)
        panel.setting("OUTPut#:LOAD", outputs, "load", LOAD)
        panel.setting("OUTPut#:SYNC[:STATe]", outputs, "sync", self.switch)
        level = "[SOURce#]:VOLTage[:LEVel][:IMMediate]"
        panel.setting(f"{level}[:AMPLitude]", outputs, "amplitude", amplitude)
        panel.setting(f"{level}:OFFSet", outputs, "offset", offset)
        panel.setting("[SOURce#]:VOLTage:UNIT", outputs, "unit", Choice("VPP", "VRMS"))
        rate = Number(1e-6, Output.fastest)
        panel.setting("[SOURce#]:FUNCtion:ARBitrary:SRATe", outputs, "rate", rate)
        panel.setting("[SOURce#]:BURSt[:STATe]", outputs, "burst", self.switch)
        panel.setting("[SOURce#]:BURSt:MODE", outputs, "burst_mode", Choice("TRIGgered", "GATed"))
        panel.setting("[SOURce#]:BURSt:NCYCles", outputs, "cycles", Number(1, 1e6, whole=True))
        # From PyMeasure's Agilent33500.
        panel.setting("[SOURce#]:FREQuency", outputs, "frequency", Number(1e-6, 3e7))
        # From QCoDeS's KeysightAgilent_33XXX and RigolDG1062.
        panel.fixed("OUTPut#:POLarity", "NORMal")
        panel.fixed("[SOURce#]:BURSt:PHASe", "0")

    def reset(self) -> None:
        for number in self.outputs:
            self.outputs[number] = Output(
                50, self.top_rate, swing=0.2, middle=0, unit="VPP", burst_mode="TRIG", cycles=1
            )

    def output_on(self) -> bool:
        return self.outputs[1].on

    def drive(self) -> Drive:
        output = self.outputs[1]
        waveform = _SHAPES.get(output.shape, output.waveform)
        clocked = output.shape not in _SHAPES and output.point_by_point
        rate = output.rate if clocked else output.frequency * len(waveform)
        waits = output.burst and (output.trigger != "IMM" or output.burst_mode == "GAT")
        idle = {"TOP": 1.0, "CENTER": 0.0, "BOTTOM": -1.0}.get(output.idle, waveform.values[0])
        cycles = output.cycles if waits else math.inf
        return Drive(
            waveform, rate, output.swing / 2, output.middle, cycles, float(idle), float(idle)
        )

    def marker(self) -> Waveform | None:
        output = self.outputs[1]
        return SQUARE if output.sync or output.trigger_output else None

    def awaits_trigger(self, number: int) -> bool:
        output = self.outputs[number]
        return output.burst and output.burst_mode == "TRIG" and output.trigger == "BUS"
