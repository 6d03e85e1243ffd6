"""Tektronix AWG5208 and AWG70002A."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel, numbered
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import SINE, Drive, Waveform

_MOST_POINTS = 32_000_000
_LEAST_POINTS = 2400
_MOST_WAVEFORMS = 1000
_TRIGGERS = Choice("ATRigger", "BTRigger")


class _Stored:
    """An entry of the waveform list. What it plays is worked out once for each change."""

    def __init__(self, points: int) -> None:
        self.values, self.markers = np.zeros(points, np.float32), np.zeros(points, np.uint8)
        self._played: tuple[int, Waveform, Waveform] | None = None

    def write(self, array: NDArray[Any], command: Command, data: NDArray[Any]) -> bool:
        """Whether the data reach the end."""
        first = command.integer(1) if len(command.arguments) > 1 else 0
        count = command.integer(2) if len(command.arguments) > 2 else len(data)
        require(count == len(data), "Invalid block data; not the size stated", -161)
        require(0 <= first <= len(array) - count, "Data out of range", -222)
        array[first : first + count], self._played = data, None
        return first + count == len(array)

    def played(self, bits: int, marker_bit: int) -> tuple[Waveform, Waveform]:
        if self._played is None or self._played[0] != bits:
            marker = Waveform(np.where(self.markers & (1 << marker_bit), np.int8(1), np.int8(-1)))
            self._played = bits, Waveform.rounded(self.values, bits), marker
        return self._played[1:]


@dataclass
class _Output:
    amplitude: float
    bits: int
    offset: float = 0.0
    on: bool = False
    name: str = ""
    triggered: bool = False
    trigger: str = "ATR"
    waits_at_first_point: bool = False


class _AWG(Generator):
    most_points = _MOST_POINTS
    model: Model
    channels: int
    rates: tuple[float, float]
    amplitudes: tuple[float, float]
    greatest_offset: float
    resolutions: tuple[int, int]

    def install(self) -> None:
        self.instrument = self.panel = panel = Panel(self.model, "generator", self.wiring)
        panel.after_command = self.refresh
        self._outputs: dict[int, _Output] = {}
        self._list: dict[str, _Stored] = {}
        self._marker_bit = 6 + self.wiring.variant("which bit is marker 1")
        self._reset()
        self._leave_bad_settings()
        panel.action("*RST", self._reset)
        panel.query("*OPC?", self._complete)
        panel.offer_error_queue()
        panel.query("SYSTem:ERRor:ALL?", self._all_errors)
        panel.action("AWGControl:RUN[:IMMediate]", self._run)
        panel.action("AWGControl:STOP[:IMMediate]", self._stop)
        panel.query("AWGControl:RSTate?", self._run_state)
        panel.on("TRIGger[:IMMediate]", self._trigger)
        panel.setting("CLOCk:SRATe", self, "rate", Number(*self.rates))
        panel.setting("OUTPut:OFF", self, "masked", SWITCH)
        # From QCoDeS's AWG70000A.
        panel.fixed("INSTrument:MODE", "AWG")
        self._install_list()
        self._install_outputs()

    def _install_list(self) -> None:
        panel = self.panel
        panel.query("WLISt:WAVeform:LMINimum?", lambda: str(_LEAST_POINTS))
        panel.query("WLISt:WAVeform:LMAXimum?", lambda: str(self.memory))
        panel.query("WLISt:WAVeform:GRANularity?", lambda: "1")
        panel.on("WLISt:WAVeform:NEW", self._new)
        panel.on("WLISt:WAVeform:DELete", self._delete)
        panel.on("WLISt:WAVeform:DATA", self._data)
        panel.on("WLISt:WAVeform:MARKer:DATA", self._markers)
        # From QCoDeS's AWG70000A and the command reference in tm_devices.
        panel.query("WLISt:LIST?", lambda: '"' + ",".join(self._list) + '"')
        panel.query("WLISt:SIZE?", lambda: str(len(self._list)))
        panel.on("WLISt:WAVeform:LENGth?", lambda command: str(len(self._named(command).values)))

    def _install_outputs(self) -> None:
        panel, outputs = self.panel, self._outputs
        level, offset = "[SOURce#]:VOLTage[:LEVel][:IMMediate]", self.greatest_offset
        panel.setting("OUTPut#[:STATe]", outputs, "on", SWITCH)
        panel.setting(f"{level}[:AMPLitude]", outputs, "amplitude", Number(*self.amplitudes))
        panel.setting(f"{level}:OFFSet", outputs, "offset", Number(-offset, offset))
        resolutions = Number(*self.resolutions, whole=True)
        panel.setting("[SOURce#]:DAC:RESolution", outputs, "bits", resolutions)
        modes = meaning(CONTinuous=False, TRIGgered=True)
        panel.setting("[SOURce#]:RMODe", outputs, "triggered", modes)
        panel.setting("[SOURce#]:TINPut", outputs, "trigger", _TRIGGERS)
        waits = meaning(FIRSt=True, ZERO=False)
        panel.setting("OUTPut#:WVALue[:ANALog][:STATe]", outputs, "waits_at_first_point", waits)
        panel.on("[SOURce#]:CASSet:WAVeform", self._assign)
        for query in ("[SOURce#]:CASSet?", "[SOURce#]:CASSet:WAVeform?"):
            panel.on(query, lambda command: f'"{numbered(outputs, command).name}"')

    def output_on(self) -> bool:
        return self._outputs[1].on and not self.masked

    def drive(self) -> Drive:
        # Its levels are stated for 50 ohm, which is half the open-circuit volts.
        output, played = self._outputs[1], self._played()
        if played is None:
            return Drive(offset=2 * output.offset)
        idle = float(played[0].values[0]) if output.waits_at_first_point else 0.0
        cycles = 1 if output.triggered else math.inf
        return Drive(played[0], self.rate, output.amplitude, 2 * output.offset, cycles, idle, idle)

    def marker(self) -> Waveform | None:
        played = self._played()
        return played[1] if played and self._outputs[1].bits < self.resolutions[1] else None

    def _played(self) -> tuple[Waveform, Waveform] | None:
        output = self._outputs[1]
        if not self._running or output.name not in self._list:
            return None
        return self._list[output.name].played(output.bits, self._marker_bit)

    def _reset(self) -> None:
        self._stop()
        self.rate, self.masked = self.rates[1], False
        for number in range(1, self.channels + 1):
            self._outputs[number] = _Output(self.amplitudes[1], self.resolutions[1])

    def _leave_bad_settings(self) -> None:
        self._list["previous"] = _Stored(_LEAST_POINTS)
        self._list["previous"].values[:] = np.resize(SINE.values, _LEAST_POINTS)
        output, self.masked = self._outputs[1], True
        output.name, output.trigger, output.offset = "previous", "BTR", self.greatest_offset

    def _run(self) -> None:
        assigned = any(output.name for output in self._outputs.values())
        require(assigned, "Settings conflict; no waveform is assigned")
        self._running, self._starting = True, True

    def _stop(self) -> None:
        self._running = self._starting = False

    def _complete(self) -> str:
        self._starting = False
        return "1"

    def _run_state(self) -> str:
        starting, self._starting = self._starting, False
        return "0" if starting or not self._running else "1" if self._outputs[1].triggered else "2"

    def _trigger(self, command: Command) -> None:
        trigger = _TRIGGERS.read(command.word()) if command.arguments else "ATR"
        require(self._running and not self._starting, "Trigger ignored", -211)
        if trigger == self._outputs[1].trigger:
            self.fire()

    def _all_errors(self) -> str:
        errors = [self.panel.pop_error() for _ in range(len(self.panel.errors))]
        return ",".join(errors) or '0,"No error"'

    def _named(self, command: Command) -> _Stored:
        require(command.name() in self._list, "Illegal parameter value; no such waveform", -224)
        return self._list[command.name()]

    def _new(self, command: Command) -> None:
        name, points = command.name(), command.integer(1)
        require(name not in self._list, "Settings conflict; the name is in use")
        require(0 < len(name) < 256 and points >= _LEAST_POINTS, "Data out of range", -222)
        used = sum(len(stored.values) for stored in self._list.values())
        room = points <= self.memory and used + points <= _MOST_POINTS + _LEAST_POINTS
        require(room and len(self._list) < _MOST_WAVEFORMS, "Out of memory", -225)
        self._list[name] = _Stored(points)

    def _delete(self, command: Command) -> None:
        if command.word().upper() == "ALL":
            self._list.clear()
        else:
            self._named(command)
            del self._list[command.name()]
        for output in self._outputs.values():
            if output.name and output.name not in self._list:
                output.name = ""
                self._stop()

    def _data(self, command: Command) -> None:
        stored, values = self._named(command), command.samples("<f4")
        require((np.abs(values) <= 1).all(), "Data out of range", -222)
        self.wiring.uploads += stored.write(stored.values, command, values)

    def _markers(self, command: Command) -> None:
        stored = self._named(command)
        stored.write(stored.markers, command, command.samples("u1"))

    def _assign(self, command: Command) -> None:
        self._named(command)
        numbered(self._outputs, command).name = command.name()


def _model(name: str, identity: str) -> Model:
    return Model(name, identity, longest_message=4 * _MOST_POINTS + 1024)


class AWG5200(_AWG):
    model = _model("awg5200", "TEKTRONIX,AWG5208,MOCK000004,FV:6.0.0233.0")
    channels = 8
    rates = (300, 2.5e9)
    amplitudes = (0.025, 1.5)
    greatest_offset = 2.0
    resolutions = (12, 16)


class AWG70000(_AWG):
    model = _model("awg70000", "TEKTRONIX,AWG70002A,MOCK000005,FV:2.0.0211")
    channels = 2
    rates = (1.5e3, 25e9)
    amplitudes = (0.25, 0.5)
    greatest_offset = 0.0
    resolutions = (8, 10)
