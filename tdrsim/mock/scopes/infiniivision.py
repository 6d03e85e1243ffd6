"""Keysight DSO-X 3024T, or the MSO-X 3024T, which has digital channels too."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import MockInstrument, Model
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real, switch
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, SampleTimes
from tdrsim.mock.scopes.keysight import CHANNELS, MockKeysight
from tdrsim.mock.scopes.scope import AVERAGES, PROBE, State
from tdrsim.mock.scopes.time_base import fastest_rate
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.wiring import EXTERNAL, Wiring

_MODES = {
    "NORMal": "sample",
    "PEAK": "peak",
    "AVERage": "average",
    "HRESolution": "high resolution",
}
_MEASUREMENT_POINTS = 62500
_TOP_RATE = 5e9
_PODS = {1: range(8), 2: range(8, 16)}


@dataclass
class _Shown:
    displayed: bool = False


class MockInfiniiVision(MockKeysight):
    model = Model(
        "infiniivision", "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,TDRSIM-MOCK-02,07.20.2017102614"
    )
    max_points = 4_000_000
    codes_per_division = 32.0
    sources = meaning(**CHANNELS, EXTernal=EXTERNAL)
    sweeps = meaning(AUTO=True, NORMal=False)
    # As python-ivi documents, it puts LEFT and RIGHt one division inside the screen.
    references = meaning(LEFT=0.1, CENTer=0.5, RIGHt=0.9)
    edge_branch = "TRIGger[:EDGE]"

    def __init__(self, wiring: Wiring, points: int | None, generator: MockInstrument) -> None:
        self._digital = {number: _Shown() for number in range(16)}
        self._stored = {1: _Shown(), 2: _Shown()}
        self._is_mixed = wiring.variant("digital channels")
        if self._is_mixed:
            self.model = replace(self.model, identity=self.model.identity.replace("DSO", "MSO"))
        super().__init__(wiring, points, generator)

    def reset(self) -> None:
        super().reset()
        self.unsigned, self.points_mode, self.read_points = True, "NORM", 1000
        for each in (*self._digital.values(), *self._stored.values()):
            each.displayed = False
        self._show_sensed_probes()

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
        self._stored[1].displayed = True
        self._digital[0].displayed = bool(self._is_mixed)
        self._show_sensed_probes()

    def install(self) -> None:
        super().install()
        panel, inputs = self.panel, self.inputs
        panel.query("OPERegister:CONDition?", self._condition)
        panel.setting("WAVeform:UNSigned", self, "unsigned", SWITCH)
        points = Number(100, 8e6, whole=True)
        panel.on(
            "WAVeform:POINts",
            lambda command: setattr(self, "read_points", points.read(command.word())),
        )
        modes = Choice("NORMal", "MAXimum", "RAW")
        panel.setting("WAVeform:POINts:MODE", self, "points_mode", modes)
        panel.setting("CHANnel#:IMPedance", inputs, "impedance", meaning(FIFTy=50, ONEMeg=1e6))
        panel.fixed("TIMebase:MODE", "MAIN")
        # From PyMeasure's KeysightDSOX1102G.
        panel.setting("CHANnel#:COUPling", inputs, "coupling", Choice("AC", "DC"))
        panel.setting("CHANnel#:BWLimit", inputs, "bandwidth", switch(LIMITED_BANDWIDTH, math.inf))
        panel.setting("CHANnel#:PROBe", inputs, "probe", PROBE)
        panel.on("CHANnel#:PROBe", self._set_probe)
        panel.setting("ACQuire:TYPE", self, "mode", meaning(**_MODES))
        panel.setting("ACQuire:MODE", self, "segmented", meaning(RTIMe=False, SEGMented=True))
        # From python-ivi's agilentBaseScope.
        panel.on("TRIGger[:EDGE]:LEVel", self._set_level)
        panel.on("TRIGger[:EDGE]:LEVel?", self._level)
        panel.fixed("TRIGger:NREJect", "0", "OFF")
        panel.fixed("TRIGger:HFReject", "0", "OFF")
        panel.setting("ACQuire:COUNt", self, "averages", AVERAGES)
        # From Keysight's programmer's guide.
        panel.setting("EXTernal:PROBe", self.external, "probe", PROBE)
        # Used by published lab scripts, and not checked against that guide.
        panel.action("BLANk", self._blank)
        panel.setting("WMEMory#:DISPlay", self._stored, "displayed", SWITCH)
        if self._is_mixed:
            panel.setting("DIGital#:DISPlay", self._digital, "displayed", SWITCH)
            panel.on("POD#:DISPlay", self._show_pod)
            panel.on("POD#:DISPlay?", self._pod_shown)

    def timing(self) -> SampleTimes:
        # The user's guide names what takes memory, but not how much. Here each takes half.
        rivals = sum(_any_shown(group.values()) for group in (self._digital, self._stored))
        sharing = self.pair_sharing()
        memory = max(self.memory / (sharing * 2**rivals * self.segment_count()), 1)
        rate = min(fastest_rate(self.span, memory, _TOP_RATE), _TOP_RATE / sharing)
        points = max(round(self.span * rate), 1)
        return SampleTimes(rate, points, self.delay - self.reference * self.span)

    def kind(self) -> int:
        return list(_MODES.values()).index(self.mode)

    def stride(self) -> float:
        """Asked for fewer points than it has, it thins them out."""
        whole = self.points_mode != "NORM" and self.state is State.STOPPED
        wanted = self.read_points if whole else min(self.read_points, _MEASUREMENT_POINTS)
        return math.ceil(self.record().timing.points / wanted)

    def coding(self) -> tuple[int, float, int]:
        widening = 256 if self.format == "WORD" else 1
        middle = 128 * widening if self.unsigned else 0
        return {"BYTE": 0, "WORD": 1, "ASC": 4}[self.format], widening, middle

    def encoded(self, codes: NDArray[np.int16]) -> NDArray[Any]:
        _, widening, middle = self.coding()
        unsigned = (codes.astype(np.int32) + 128) * int(widening)
        unsigned[codes <= -127] = 1
        unsigned[codes == 127] = 256 * widening - 1
        kind = ("u" if self.unsigned else "i") + ("2" if self.format == "WORD" else "1")
        return (unsigned + (middle - 128 * int(widening))).astype(self.byte_order + kind)

    def data(self, command: Command) -> bytes:
        return self.block(self.trace().codes[:: int(self.stride())])

    def _source(self, named: list[str]) -> int:
        return int(self.sources.read(named[0])) if named else self.source

    def _set_level(self, command: Command) -> None:
        self.set_level(self._source(command.arguments[1:]), command.word())

    def _level(self, command: Command) -> str:
        return real(self.input(self._source(command.arguments)).level)

    def _condition(self) -> str:
        state = self.poll()
        return f"{8 * (state is not State.STOPPED) + 32 * (state is State.READY):+d}"

    def _set_probe(self, command: Command) -> None:
        channel, factor = numbered(self.inputs, command), PROBE.read(command.word())
        sensed = self.sensed_factor(command.suffixes[0])
        require(sensed in (None, factor), "Settings conflict; the probe sets its own attenuation")
        channel.probe = factor

    def _show_sensed_probes(self) -> None:
        for number, channel in self.inputs.items():
            channel.probe = self.sensed_factor(number) or channel.probe

    def _blank(self) -> None:
        for group in (self.inputs, self._digital, self._stored):
            for each in group.values():
                each.displayed = False

    def _pod(self, command: Command) -> list[_Shown]:
        return [self._digital[number] for number in numbered(_PODS, command)]

    def _show_pod(self, command: Command) -> None:
        for channel in self._pod(command):
            channel.displayed = SWITCH.read(command.word())

    def _pod_shown(self, command: Command) -> str:
        return SWITCH.write(_any_shown(self._pod(command)))


def _any_shown(group: Iterable[_Shown]) -> bool:
    return any(each.displayed for each in group)
