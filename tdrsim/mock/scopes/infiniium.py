"""Keysight DSOS254A. It refuses the headers that were seen only for an InfiniiVision."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import numbered
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Record, SampleTimes
from tdrsim.mock.scopes.keysight import CHANNELS, MockKeysight
from tdrsim.mock.scopes.scope import AVERAGES
from tdrsim.mock.scopes.time_base import series
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.wiring import EXTERNAL

_TOP_RATE = 20e9
_BANDWIDTH = 2.5e9
_RATES = sorted({*series(1, _TOP_RATE), *(2.5 * 10**power for power in range(10))})
# It keeps ten bits clear of 31232, which means no data.
_WORD_CODES_PER_STEP = 60
_SAMPLING = {"RTIMe": "sample", "PDETect": "peak", "HRESolution": "high resolution"}
_PROBES = Number(1e-4, 1e3)


class _BandwidthLimit:
    def read(self, text: str, owner: Any) -> float:
        if text.upper() in ("0", "1", "OFF", "ON"):
            return LIMITED_BANDWIDTH if SWITCH.read(text) else math.inf
        hertz = number(text)
        require(hertz in (LIMITED_BANDWIDTH, 200e6), "Illegal parameter value", -224)
        return hertz

    def write(self, value: float, verbose: bool) -> str:
        return "0" if math.isinf(value) else real(value)


class MockInfiniium(MockKeysight):
    model = Model("infiniium", "KEYSIGHT TECHNOLOGIES,DSOS254A,TDRSIM-MOCK-07,06.30.00701")
    max_points = 50_000_000
    bits = 10
    codes_per_division = 128.0
    greatest_external_level = 5.0
    sources = meaning(**CHANNELS, AUX=EXTERNAL)
    sweeps = meaning(AUTO=True, TRIGgered=False)
    references = meaning(LEFT=0.0, CENTer=0.5, RIGHt=1.0)
    edge_branch = "TRIGger:EDGE"

    def reset(self) -> None:
        super().reset()
        self.depth: float | None = None
        self.rate: float | None = None
        self.interpolates = self.streams = True
        self.sampling, self.averaging = "sample", False
        self._views = dict.fromkeys(self.inputs, "ALL")
        self.external.impedance = 50

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
        self.sampling, self.averaging = "high resolution", True
        self._views = dict.fromkeys(self.inputs, "MAIN")

    @property
    def view(self) -> str:
        """Each source has its own."""
        return self._views[self.read_source]

    @view.setter
    def view(self, part: str) -> None:
        self._views[self.read_source] = part

    def install(self) -> None:
        super().install()
        panel, inputs = self.panel, self.inputs
        panel.headers = True
        panel.after_command = self._gather_modes
        self._first_index = self.wiring.variant("where a part's start counts from")
        # From Keysight's programmer's reference.
        panel.setting("SYSTem:HEADer", panel, "headers", SWITCH)
        panel.setting("WAVeform:STReaming", self, "streams", SWITCH)
        panel.setting("ACQuire:INTerpolate", self, "interpolates", SWITCH)
        panel.setting("ACQuire:AVERage", self, "averaging", SWITCH)
        panel.setting("ACQuire[:AVERage]:COUNt", self, "averages", AVERAGES)
        self._automatic("ACQuire:POINts[:ANALog]", "depth", Number(16, self.memory, whole=True))
        self._automatic("ACQuire:SRATe[:ANALog]", "rate", Number(10, _TOP_RATE))
        panel.query("ADER?", lambda: self.event("was_done"))
        # From QCoDeS's KeysightInfiniium.
        kinds = meaning(DC=("DC", 1e6), DC50=("DC", 50), DCFifty=("DC", 50), AC=("AC", 1e6))
        panel.setting("CHANnel#:INPut", inputs, "termination", kinds)
        panel.setting("ACQuire:MODE", self, "sampling", meaning(**_SAMPLING, SEGMented="segments"))
        panel.on("TRIGger:LEVel", self._set_level)
        panel.on("TRIGger:LEVel?", lambda command: real(self.input(self._source(command)).level))
        panel.fixed("TIMebase:ROLL:ENABle", "0", "OFF")
        panel.on("ACQuire:BANDwidth", self._keep_full_bandwidth)
        panel.query("ACQuire:BANDwidth?", lambda: real(_BANDWIDTH))
        self._offer_limits("BANDwidth", f"{1e3:E}:{_BANDWIDTH:E}")
        self._offer_limits("POINts", f"16:{self.memory}")
        self._offer_limits("SRATe", f"{10:E}:{_TOP_RATE:E}")
        # From published drivers for the S-Series.
        panel.setting("WAVeform:VIEW", self, "view", Choice("ALL", "MAIN"))
        panel.setting("CHANnel#:BWLimit", inputs, "bandwidth", _BandwidthLimit())
        panel.on("CHANnel#:PROBe", self._set_probe)
        panel.on("CHANnel#:PROBe?", lambda command: f"{real(numbered(inputs, command).probe)},RAT")
        for keyword in ("PROBe:EXTernal", "ISIM:BWLimit", "DIFFerential", "COMMonmode"):
            panel.fixed(f"CHANnel#:{keyword}", "0", "OFF")
        panel.fixed("CHANnel#:ISIM:STATe", "OFF")

    def timing(self) -> SampleTimes:
        rates = [rate for rate in _RATES if rate <= _TOP_RATE / self.pair_sharing()]
        if self.rate:
            # A rate that it lacks becomes the next faster one.
            rate = next((rate for rate in rates if rate >= self.rate * (1 - 1e-9)), rates[-1])
        else:
            filling = (self.depth or min(self.memory, 1e6)) / self.span * (1 + 1e-9)
            rate = max((rate for rate in rates if rate <= filling), default=rates[0])
        points = round(self.depth or min(max(self.span * rate, 16), self.memory))
        return SampleTimes(rate, points, self.delay - self.reference * points / rate)

    def record(self) -> Record:
        """With the main view, only what is on the screen."""
        record = super().record()
        if self.view == "ALL":
            return record
        timing = record.timing
        left = round((self.delay - self.reference * self.span - timing.start) * timing.rate)
        kept = range(timing.points)[max(left, 0) : max(left + round(self.span * timing.rate), 0)]
        traces = {
            number: replace(trace, codes=trace.codes[kept.start : kept.stop])
            for number, trace in record.traces.items()
        }
        start = timing.start + kept.start / timing.rate
        return Record(SampleTimes(timing.rate, len(kept), start), traces, record.lateness)

    def kind(self) -> int:
        return {"average": 2, "peak": 10}.get(self.mode, 6 if self.interpolates else 1)

    def stride(self) -> float:
        return 0.5 if self.interpolates else 1

    def coding(self) -> tuple[int, float, int]:
        widening = _WORD_CODES_PER_STEP if self.format == "WORD" else 0.25
        return {"ASC": 0, "BYTE": 1, "WORD": 2}[self.format], widening, 0

    def encoded(self, codes: NDArray[np.int16]) -> NDArray[Any]:
        if self.format == "BYTE":
            return (codes >> 2).astype(np.int8)
        return (codes * _WORD_CODES_PER_STEP).astype(self.byte_order + "i2")

    def preamble(self) -> str:
        taken = '"01 JAN 2024","00:00:00:00","DSOS254A:TDRSIM-MOCK-07"'
        return f"{super().preamble()},2,1E-3,0,8,0,{taken},0,100,2,1,2.5E9,0"

    def data(self, command: Command) -> bytes:
        codes = self.trace().codes
        if self.interpolates:
            codes = np.repeat(codes, 2)
            codes[1:-1:2] = (codes[1:-1:2] + codes[2::2]) // 2
        if command.arguments:
            first = command.integer() - self._first_index
            count = command.integer(1) if len(command.arguments) > 1 else len(codes)
            require(0 <= first < len(codes) and count > 0, "Data out of range", -222)
            codes = codes[first : first + count]
        block = self.block(codes)
        return b"#0" + block[2 + int(block[1:2]) :] if self.streams else block

    def _gather_modes(self) -> None:
        self.segmented = self.sampling == "segments"
        self.mode = "average" if self.averaging else self.sampling

    def _keep_full_bandwidth(self, command: Command) -> None:
        text = command.word().upper()
        require(text in ("AUTO", "MAX") or number(text) >= _BANDWIDTH, "Data out of range", -222)

    def _source(self, command: Command) -> int:
        return int(self.sources.read(command.word()))

    def _set_level(self, command: Command) -> None:
        self.set_level(self._source(command), command.word(1))

    def _set_probe(self, command: Command) -> None:
        for unit in command.arguments[1:]:
            Choice("RATio").read(unit)
        numbered(self.inputs, command).probe = _PROBES.read(command.word())

    def _offer_limits(self, keyword: str, limits: str) -> None:
        self.panel.query(f"ACQuire:{keyword}:TESTLIMITS?", lambda: f"1,<numeric>{limits}")

    def _automatic(self, notation: str, attribute: str, limits: Number) -> None:
        def change(command: Command) -> None:
            text = command.word()
            setattr(self, attribute, None if text.upper() == "AUTO" else limits.read(text))

        self.panel.on(notation, change)
