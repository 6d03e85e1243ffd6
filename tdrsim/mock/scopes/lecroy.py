"""Teledyne LeCroy WavePro 760Zi."""

import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import MockInstrument, Model
from tdrsim.mock.panel import Panel, numbered
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.automation import Automation, Names
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Input, ListedProbe, SampleTimes
from tdrsim.mock.scopes.scope import (
    DELAY,
    OFFSET,
    SCALE,
    SEGMENTS,
    MockScope,
    State,
)
from tdrsim.mock.scopes.time_base import TimeScale, fastest_rate
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.wiring import EXTERNAL, Wiring

_MODEL = Model("lecroy", "LECROY,WP760ZI,TDRSIM-MOCK-13,5.9.0", links=("vxi11", "vicp"))
# These are not checked against Teledyne's manual.
_LONG_NAMES = {
    "ATTENUATION": "ATTN",
    "BANDWIDTH_LIMIT": "BWL",
    "COMM_FORMAT": "CFMT",
    "COMM_HEADER": "CHDR",
    "COMM_ORDER": "CORD",
    "COUPLING": "CPL",
    "FORCE_TRIGGER": "FRTR",
    "MEMORY_SIZE": "MSIZ",
    "OFFSET": "OFST",
    "SEQUENCE": "SEQ",
    "TIME_DIV": "TDIV",
    "TRACE": "TRA",
    "TRIG_COUPLING": "TRCP",
    "TRIG_DELAY": "TRDL",
    "TRIG_LEVEL": "TRLV",
    "TRIG_MODE": "TRMD",
    "TRIG_SELECT": "TRSE",
    "TRIG_SLOPE": "TRSL",
    "VOLT_DIV": "VDIV",
    "WAVEFORM": "WF",
    "WAVEFORM_SETUP": "WFSU",
}
_CHANNELS = {f"C{number}": number for number in (1, 2, 3, 4)}
# The greatest trigger level of the external input, without and with its divider by ten.
_EXTERNAL_LEVELS = {"EX": 0.4, "EX10": 4.0}
_PROBES = ListedProbe(1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000, 10000)
_TOP_RATE = 20e9
_COUPLINGS = meaning(D1M=("DC", 1e6), A1M=("AC", 1e6), D50=("DC", 50), GND=("GND", 1e6))
_BANDWIDTHS = {"20MHZ": LIMITED_BANDWIDTH, "200MHZ": 200e6}
_LIMITS = Choice(meanings={"OFF": math.inf, "ON": LIMITED_BANDWIDTH, **_BANDWIDTHS})
_WIDTHS = meaning(BYTE=1, WORD=2)
_DESCRIPTOR_BYTES = 346
_TRUTH = Choice(meanings={"-1": True, "0": False, "TRUE": True, "FALSE": False})


class _Panel(Panel):
    """Its headers are words, not a tree, and it labels even the common queries."""

    # Utilities Setup > Remote. TCPIP there means VICP, which leaves VXI-11 only the identity.
    interface = "LXI"

    def carry_out(self, command: Command) -> str | bytes | None:
        if self._heeds(command):
            return super().carry_out(command)
        warning = f"WARNING : CURRENT REMOTE CONTROL INTERFACE IS {self.interface}"
        return warning if command.header.endswith("?") else None

    def full_header(self, header: str, path: str) -> str:
        return ":" + re.sub(r"\w+", lambda word: _LONG_NAMES.get(word[0], word[0]), header)

    def label(self, command: Command) -> str:
        return command.header.strip(":?") + " " if self.headers and self._heeds(command) else ""

    def _heeds(self, command: Command) -> bool:
        return self.interface == "LXI" or command.header == ":*IDN?"


class MockLeCroy(MockScope):
    max_points = 20_000_000
    codes_per_division = 30.0

    def __init__(self, wiring: Wiring, points: int | None, generator: MockInstrument) -> None:
        self._external_levels = {name: Input() for name in _EXTERNAL_LEVELS}
        super().__init__(wiring, points, generator)

    def reset(self) -> None:
        super().reset()
        self.fixes_rate, self.fixed_rate, self._external_name = False, 1e7, "EX"
        for each in self._external_levels.values():
            each.level = 0.0
        self.time_scale, self.delay, self.depth = 1e-6, 0.0, 100_000
        self.width, self.byte_order, self.auto_sweep = 1, ">", False
        self._window = {"SP": 0, "NP": 0, "FP": 0, "SN": 0}

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
        self.fixes_rate = self.segmented = True
        self.inputs[1].averages, self._window["NP"] = 8, 1000
        for channel in (*self.inputs.values(), self.external):
            channel.slope = "falling"

    def install(self) -> None:
        self.panel = panel = _Panel(_MODEL, "scope", self.wiring)
        panel.headers = True
        panel.after_command = self._gather_channel_settings
        self._prefixed = self.wiring.variant("a word before the block")
        panel.action("*RST", self.reset)
        panel.setting("CHDR", panel, "headers", meaning(SHORT=True, LONG=True, OFF=False))
        panel.setting("CORD", self, "byte_order", meaning(HI=">", LO="<"))
        panel.on("CFMT", self._set_format)
        panel.query("CFMT?", lambda: f"DEF9,{_WIDTHS.write(self.width)},BIN")
        panel.on("WFSU", self._set_window)
        panel.query("WFSU?", lambda: ",".join(f"{key},{n}" for key, n in self._window.items()))
        panel.on("TRMD", self._set_trigger_mode)
        panel.query("TRMD?", self._trigger_mode)
        panel.action("FRTR", self.force)
        panel.query("INR?", self._changes)
        panel.query("CMR?", self._command_error)
        panel.on("C#:WF?", self._waveform)
        self._install_settings()
        self._install_automation()

    def _install_settings(self) -> None:
        panel, inputs = self.panel, self.inputs
        slopes = meaning(POS="rising", NEG="falling")
        panel.setting("C#:VDIV", inputs, "scale", SCALE)
        panel.setting("C#:OFST", inputs, "offset", OFFSET)
        panel.setting("C#:CPL", inputs, "termination", _COUPLINGS)
        panel.setting("TDIV", self, "time_scale", TimeScale(2e-10, 100))
        panel.setting("TRDL", self, "delay", DELAY)
        panel.setting("MSIZ", self, "depth", Number(500, self.memory, whole=True))
        panel.on("TRSE", self._select_trigger)
        panel.query("TRSE?", self._trigger_selection)
        panel.on("SEQ", self._set_sequence)
        panel.query("SEQ?", self._sequence)
        panel.setting("C#:TRLV", inputs, "level", self.levels)
        for name, greatest in _EXTERNAL_LEVELS.items():
            levels = Number(-greatest, greatest)
            panel.setting(f"{name}:TRLV", self._external_levels[name], "level", levels)
        for branch, owner in {"C#": inputs, "EX": self.external, "EX10": self.external}.items():
            panel.setting(f"{branch}:TRSL", owner, "slope", slopes)
            panel.fixed(f"{branch}:TRCP", "DC")
        # From PyMeasure's TeledyneOscilloscope and TeledyneMAUI, as is TRCP.
        panel.setting("C#:TRA", inputs, "displayed", WORD_SWITCH)
        panel.setting("C#:ATTN", inputs, "probe", _PROBES)
        panel.on("BWL", self._set_limits)
        panel.query("BWL?", self._limits)

    def _install_automation(self) -> None:
        """The properties are from python-ivi's lecroyWRXIA and published lab drivers."""
        automation, horizontal = Automation(), "Acquisition.Horizontal"
        self.panel.on("VBS", automation.run)
        self.panel.on("VBS?", automation.run)
        offer, rates = automation.offer, Number(500, _TOP_RATE)
        bandwidths = Choice(meanings={"FULL": math.inf, **_BANDWIDTHS})
        for number, channel in self.inputs.items():
            branch = f"Acquisition.C{number}"
            offer(f"{branch}.AverageSweeps", channel, "averages", Number(1, 1e6, whole=True))
            offer(f"{branch}.Invert", channel, "inverted", _TRUTH)
            offer(f"{branch}.BandwidthLimit", channel, "bandwidth", bandwidths)
        aims = Names(SetMaximumMemory=False, FixedSampleRate=True)
        offer(f"{horizontal}.Maximize", self, "fixes_rate", aims)
        offer(f"{horizontal}.SampleRate", self, "fixed_rate", rates)
        offer(f"{horizontal}.SamplingRate", self, "rate", rates, settable=False)
        offer(f"{horizontal}.SampleMode", self, "segmented", Names(RealTime=False, Sequence=True))
        offer(f"{horizontal}.NumSegments", self, "segments", SEGMENTS)
        offer("Utility.Remote.Interface", self.panel, "interface", Names(LXI="LXI", TCPIP="TCPIP"))

    @property
    def rate(self) -> float:
        """With a fixed sample rate, MSIZ counts for nothing."""
        span, memory = 10 * self.time_scale, max(self.memory / self.segment_count(), 1)
        if self.fixes_rate:
            return min(fastest_rate(span, memory, _TOP_RATE), self.fixed_rate)
        return fastest_rate(span, min(self.depth, memory), _TOP_RATE)

    def timing(self) -> SampleTimes:
        span, rate = 10 * self.time_scale, self.rate
        # The delay moves the trigger to the right, from the middle of the screen.
        return SampleTimes(rate, max(round(span * rate), 1), -span / 2 - self.delay)

    def centre(self, channel: Input) -> float:
        return -channel.offset

    def _gather_channel_settings(self) -> None:
        self.slope = self.input(self.source).slope
        self.external.level = self._external_levels[self._external_name].level
        self.averages = max(each.averages if each.displayed else 1 for each in self.inputs.values())
        self.mode = "average"

    def _set_format(self, command: Command) -> None:
        Choice("DEF9").read(command.word())
        Choice("BIN").read(command.word(2))
        self.width = _WIDTHS.read(command.word(1))

    def _set_window(self, command: Command) -> None:
        for index in range(0, len(command.arguments), 2):
            key = Choice(*self._window).read(command.word(index))
            self._window[key] = min(max(command.integer(index + 1), 0), self.max_points)

    def _select_trigger(self, command: Command) -> None:
        kind = [word.upper() for word in command.arguments[:2]]
        require(kind == ["EDGE", "SR"], "Illegal parameter value", -224)
        name = Choice(*_CHANNELS, *_EXTERNAL_LEVELS).read(command.word(2))
        self.source = _CHANNELS.get(name, EXTERNAL)
        if self.source == EXTERNAL:
            self._external_name = name

    def _trigger_selection(self) -> str:
        name = self._external_name if self.source == EXTERNAL else f"C{self.source}"
        return f"EDGE,SR,{name},HT,OFF"

    def _set_sequence(self, command: Command) -> None:
        self.segmented = meaning(ON=True, OFF=False).read(command.word())
        if len(command.arguments) > 1:
            self.segments = round(SEGMENTS.read(command.word(1)))

    def _sequence(self) -> str:
        return f"{WORD_SWITCH.write(self.segmented)},{self.segments},{real(self.depth)}"

    def _set_trigger_mode(self, command: Command) -> None:
        modes = meaning(STOP=self.stop, SINGLE=self.arm, NORM=self.run, AUTO=self.run)
        modes.read(command.word())()

    def _trigger_mode(self) -> str:
        return {State.STOPPED: "STOP", State.RUNNING: "AUTO"}.get(self.poll(), "SINGLE")

    def _changes(self) -> str:
        self.poll()
        register = 8192 * self.was_armed + self.was_done
        self.was_armed = self.was_done = False
        return str(register)

    def _command_error(self) -> str:
        """1 is an unknown header, and 5 an unknown keyword."""
        errors = self.panel.errors
        code = 0 if not errors else 1 if errors[-1].code == -113 else 5
        errors.clear()
        return str(code)

    def _set_limits(self, command: Command) -> None:
        for index in range(0, len(command.arguments), 2):
            channel = self.inputs[meaning(**_CHANNELS).read(command.word(index))]
            channel.bandwidth = _LIMITS.read(command.word(index + 1))

    def _limits(self) -> str:
        return ",".join(f"C{n},{_LIMITS.write(each.bandwidth)}" for n, each in self.inputs.items())

    def _waveform(self, command: Command) -> bytes:
        numbered(self.inputs, command)
        part = Choice("DESC", "DAT1", "ALL").read(command.word()) if command.arguments else "ALL"
        window, stride = self._window, max(self._window["SP"], 1)
        codes = self.trace(command.suffixes[0]).codes[window["FP"] :: stride][
            : window["NP"] or None
        ]
        samples: NDArray[Any] = codes * np.int16(256 ** (self.width - 1))
        samples = samples.astype(f"{self.byte_order}i{self.width}")
        front = b"" if part == "DAT1" else self._descriptor(command.suffixes[0], len(codes), stride)
        prefix = f"{part},".encode() if self.panel.headers or self._prefixed else b""
        return prefix + self.panel.block(samples[: 0 if part == "DESC" else None], 9, front)

    def _descriptor(self, channel: int, points: int, stride: int) -> bytes:
        record, trace, widening = self.record(), self.trace(channel), 256 ** (self.width - 1)
        timing = record.timing
        fields = (
            (0, "16s", b"WAVEDESC"),
            (16, "16s", b"LECROY_2_3"),
            (32, "h", self.width - 1),
            (34, "h", self.byte_order == "<"),
            (36, "i", _DESCRIPTOR_BYTES),
            (60, "i", points * self.width),
            (116, "i", points),
            (156, "f", trace.step / widening),
            (160, "f", -trace.centre),
            (164, "f", 4 * self.codes_per_division * widening),
            (168, "f", -4 * self.codes_per_division * widening),
            (172, "h", self.bits),
            (176, "f", stride / timing.rate),
            (180, "d", timing.start + self._window["FP"] / timing.rate + record.lateness),
        )
        descriptor = bytearray(_DESCRIPTOR_BYTES)
        for offset, kind, value in fields:
            struct.pack_into(self.byte_order + kind, descriptor, offset, value)
        return bytes(descriptor)
