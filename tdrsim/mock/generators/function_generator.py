"""The commands that the Trueform and the DG1000Z have in common, and their channels' ties."""

import math
from dataclasses import fields, replace
from functools import partial
from typing import Any

from tdrsim.mock.generators.coupling import Coupling
from tdrsim.mock.generators.generator import MockGenerator, logic_pulse
from tdrsim.mock.generators.output import Output
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel, numbered
from tdrsim.mock.parameters import Choice, Number, meaning, real
from tdrsim.mock.scpi import Command, require, spellings
from tdrsim.mock.signals import SINE, Voltage, summed

POLARITY = meaning(NORMal=False, INVerted=True)
OFFSET = Number(lambda output: -output.greatest_offset(), Output.greatest_offset)
_TRACKING = Choice("OFF", "ON", "INVerted")
_TRACKED = {field.name for field in fields(Output)} - {"on", "feed"}


class _Load:
    def read(self, text: str, owner: Any) -> float:
        return math.inf if text.upper() in spellings("INFinity") else Number(1, 1e4).read(text)

    def write(self, value: float, verbose: bool) -> str:
        return real(min(value, 9.9e37))


LOAD = _Load()


class FunctionGenerator(MockGenerator):
    model: Model
    top_rate: float
    switch: Choice
    output_type = Output

    def install(self) -> None:
        self.instrument = self.panel = panel = Panel(self.model, "generator", self.wiring)
        panel.after_command = self.refresh
        wrong_load = 50 if math.isinf(self.wiring.load) else math.inf
        self.outputs = outputs = {
            number: self.output_type(wrong_load, self.top_rate) for number in (1, 2)
        }
        self.tracking, self._follower = "OFF", 2
        self.coupled: set[str] = set()
        self._coupling = Coupling(outputs)
        amplitude = Number(lambda output: 2e-3 * output.shown_per_volt, Output.greatest_amplitude)
        panel.action("*RST", self.reset)
        panel.setting("OUTPut#[:STATe]", outputs, "on", self.switch)
        panel.setting("OUTPut#:LOAD", outputs, "load", LOAD)
        panel.setting("OUTPut#:SYNC[:STATe]", outputs, "sync", self.switch)
        level = "[SOURce#]:VOLTage[:LEVel][:IMMediate]"
        panel.setting(f"{level}[:AMPLitude]", outputs, "amplitude", amplitude)
        panel.setting(f"{level}:OFFSet", outputs, "offset", OFFSET)
        panel.setting("[SOURce#]:VOLTage:UNIT", outputs, "unit", Choice("VPP", "VRMS"))
        rate = Number(1e-6, Output.fastest)
        panel.setting("[SOURce#]:FUNCtion:ARBitrary:SRATe", outputs, "rate", rate)
        panel.setting("[SOURce#]:BURSt[:STATe]", outputs, "burst", self.switch)
        panel.setting("[SOURce#]:BURSt:MODE", outputs, "burst_mode", Choice("TRIGgered", "GATed"))
        panel.setting("[SOURce#]:BURSt:NCYCles", outputs, "cycles", Number(1, 1e6, whole=True))
        panel.setting("OUTPut#:POLarity", outputs, "inverted", POLARITY)
        panel.setting("OUTPut#:MODE", outputs, "gated", meaning(NORMal=False, GATed=True))
        panel.setting("[SOURce#]:VOLTage:RANGe:AUTO", outputs, "auto_range", self.switch)
        panel.setting("[SOURce#]:SUM:AMPLitude", outputs, "sum_percent", Number(0, 100))
        frequency = Number(1e-6, 3e7)
        panel.setting("[SOURce#]:SUM:INTernal:FREQuency", outputs, "sum_frequency", frequency)
        # From PyMeasure's Agilent33500.
        panel.setting("[SOURce#]:FREQuency", outputs, "frequency", frequency)
        self.offer_coupling("[SOURce#]:FREQuency:COUPle[:STATe]", "frequency")
        # From QCoDeS's KeysightAgilent_33XXX and RigolDG1062.
        panel.fixed("[SOURce#]:BURSt:PHASe", "0")

    def offer_modulations(self, *branches: str) -> None:
        """Each takes the place of the burst and of the others. The carrier is left as it is."""
        for branch in branches:
            self._offer_modulation(branch)

    def offer_coupling(self, notation: str, *settings: str) -> None:
        def change(command: Command) -> None:
            leader = self._named_channel(command)
            if self.switch.read(command.word()):
                require(self.tracking == "OFF", "Settings conflict; tracking is on")
                self.coupled.update(settings)
                self._coupling.copy(leader, self.outputs, settings)
            else:
                self.coupled.difference_update(settings)

        self.panel.on(notation, change)
        self.panel.query(notation + "?", lambda: self.switch.write(settings[0] in self.coupled))

    def offer_tracking(self, notation: str, *, long_reply: bool) -> None:
        def change(command: Command) -> None:
            leader = self._named_channel(command)
            self.tracking = _TRACKING.read(command.word())
            if self.tracking != "OFF":
                self._follower = 3 - leader
                self.coupled.clear()
                self._coupling.copy(leader, self.outputs, _TRACKED)
                for output in self.outputs.values():
                    output.feed = 0

        self.panel.on(notation, change)
        self.panel.query(notation + "?", lambda: _TRACKING.write(self.tracking, long_reply))

    def reset(self) -> None:
        for number in self.outputs:
            self.outputs[number] = self.output_type(
                50, self.top_rate, swing=0.2, middle=0, unit="VPP", burst_mode="TRIG", cycles=1
            )
        self.tracking = "OFF"
        self.coupled.clear()

    def refresh(self) -> None:
        self._coupling.spread(self.outputs, self.coupled if self.tracking == "OFF" else _TRACKED)
        for output in self.outputs.values():
            output.swing = min(output.swing, output.greatest_swing())
        self._coupling.remember()
        super().refresh()

    def output_on(self, channel: int) -> bool:
        return self.outputs[channel].on

    def drive(self, channel: int) -> Voltage:
        output, drive = self.outputs[channel], self._carrier(channel)
        if output.gated:
            # Nothing is wired to the gate.
            return Voltage()
        if output.summing:
            drive = summed(drive, self._summand(channel))
        if output.feed not in (0, channel):
            drive = summed(drive, self._carrier(output.feed))
        return drive

    def sync(self, drive: Voltage) -> Voltage:
        output = self.outputs[1]
        if output.trigger_output:
            return logic_pulse(drive, inverted=output.trigger_output < 0)
        if output.sync:
            each_cycle = output.sync_mode != "NORM"
            return logic_pulse(drive, each_cycle=each_cycle, inverted=output.sync_inverted)
        return Voltage()

    def trigger(self, *channels: int) -> None:
        waiting = [channel for channel in channels if self.outputs[channel].awaits_trigger]
        require(waiting, "Trigger ignored", -211)
        for channel in waiting:
            self.start_burst(channel)

    def start_burst(self, channel: int) -> None:
        self.wiring.postpone(self.outputs[channel].delay, partial(self.fire, channel))

    def _carrier(self, channel: int) -> Voltage:
        drive = self.outputs[channel].carrier()
        mirrored = self.tracking == "INV" and channel == self._follower
        return replace(drive, gain=-drive.gain) if mirrored else drive

    def _summand(self, channel: int) -> Voltage:
        output = self.outputs[channel]
        gain = output.sum_percent / 100 * output.swing / 2
        if output.sum_source == "EXT":
            return Voltage()
        if output.sum_source == f"CH{3 - channel}":
            return replace(self._carrier(3 - channel), gain=gain, offset=0.0)
        return Voltage(SINE, output.sum_frequency * len(SINE), gain, cycles=math.inf)

    def _named_channel(self, command: Command) -> int:
        if not command.suffixes:
            return 1
        numbered(self.outputs, command)
        return command.suffixes[0]

    def _offer_modulation(self, branch: str) -> None:
        def change(command: Command) -> None:
            output = numbered(self.outputs, command)
            if self.switch.read(command.word()):
                output.mode = branch
            elif output.mode == branch:
                output.mode = ""

        def report(command: Command) -> str:
            return self.switch.write(numbered(self.outputs, command).mode == branch)

        self.panel.on(f"[SOURce#]:{branch}", change)
        self.panel.on(f"[SOURce#]:{branch}?", report)
