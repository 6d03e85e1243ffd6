"""Teledyne LeCroy WavePro 760Zi."""

import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel, numbered
from tdrsim.mock.parameters import WORD_SWITCH, Choice, Number, Parameter, meaning, real
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Input, Timing
from tdrsim.mock.scopes.scope import (
    DELAY,
    LEVEL,
    OFFSET,
    PROBE,
    SCALE,
    Scope,
    State,
    TimeScale,
    fastest_rate,
)
from tdrsim.mock.scpi import Command, RefusalError, require
from tdrsim.mock.wiring import EXTERNAL

_MODEL = Model("lecroy", "LECROY,WP760ZI,MOCK000013,5.9.0", links=("vxi11",))
# These, FRTR and the source EX are not checked against Teledyne's manual.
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
_SOURCES = meaning(**_CHANNELS, EX=EXTERNAL)
_COUPLINGS = meaning(D1M=("DC", 1e6), A1M=("AC", 1e6), D50=("DC", 50), GND=("GND", 1e6))
_BANDWIDTHS = {"20MHZ": LIMITED_BANDWIDTH, "200MHZ": 200e6}
_LIMITS = Choice(meanings={"OFF": math.inf, "ON": LIMITED_BANDWIDTH, **_BANDWIDTHS})
_WIDTHS = meaning(BYTE=1, WORD=2)
_DESCRIPTOR_BYTES = 346
# AverageSweeps is used by published lab drivers. The rest are from python-ivi's lecroyWRXIA.
_PROPERTIES: dict[str, tuple[str, Parameter]] = {
    "AVERAGESWEEPS": ("averages", Number(1, 1e6, whole=True)),
    "INVERT": ("inverted", Choice(meanings={"-1": True, "0": False, "TRUE": True, "FALSE": False})),
    "BANDWIDTHLIMIT": ("bandwidth", Choice(meanings={"FULL": math.inf, **_BANDWIDTHS})),
}
_SCRIPT = re.compile(r"(?:RETURN=)?APP\.ACQUISITION\.(C\d)\.(\w+)(?:=(.+))?")


class _Panel(Panel):
    """Its headers are words, not a tree, and it labels even the common queries."""

    def full_header(self, header: str, path: str) -> str:
        return ":" + re.sub(r"\w+", lambda word: _LONG_NAMES.get(word[0], word[0]), header)

    def label(self, command: Command) -> str:
        return command.header.strip(":?") + " " if self.headers else ""


class LeCroy(Scope):
    most_points = 20_000_000
    codes_a_division = 30.0

    def reset(self) -> None:
        super().reset()
        self.time_scale, self.delay, self.depth = 1e-6, 0.0, 100_000
        self.width, self.byte_order, self.auto_sweep = 1, ">", False
        self._window = {"SP": 0, "NP": 0, "FP": 0, "SN": 0}

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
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
        panel.query("TRSE?", lambda: f"EDGE,SR,{_SOURCES.write(self.source)},HT,OFF")
        for branch, owner in (("C#", inputs), ("EX", self.external)):
            panel.setting(f"{branch}:TRLV", owner, "level", LEVEL)
            panel.setting(f"{branch}:TRSL", owner, "slope", slopes)
            panel.fixed(f"{branch}:TRCP", "DC")
        # From PyMeasure's TeledyneOscilloscope and TeledyneMAUI, as is TRCP.
        panel.setting("C#:TRA", inputs, "displayed", WORD_SWITCH)
        panel.setting("C#:ATTN", inputs, "probe", PROBE)
        panel.on("BWL", self._set_limits)
        panel.query("BWL?", self._limits)
        panel.on("VBS", self._script)
        panel.on("VBS?", self._script)

    def timing(self) -> Timing:
        span = 10 * self.time_scale
        rate = fastest_rate(span, min(self.depth, self.memory), 20e9)
        # The delay moves the trigger to the right, from the middle of the screen.
        return Timing(rate, max(round(span * rate), 1), -span / 2 - self.delay)

    def centre(self, channel: Input) -> float:
        return -channel.offset

    def _gather_channel_settings(self) -> None:
        self.slope = self.input(self.source).slope
        self.averages = max(each.averages if each.displayed else 1 for each in self.inputs.values())
        self.mode = "average"

    def _set_format(self, command: Command) -> None:
        Choice("DEF9").read(command.word())
        Choice("BIN").read(command.word(2))
        self.width = _WIDTHS.read(command.word(1))

    def _set_window(self, command: Command) -> None:
        for index in range(0, len(command.arguments), 2):
            key = Choice(*self._window).read(command.word(index))
            self._window[key] = min(max(command.integer(index + 1), 0), self.most_points)

    def _select_trigger(self, command: Command) -> None:
        kind = [word.upper() for word in command.arguments[:2]]
        require(kind == ["EDGE", "SR"], "Illegal parameter value", -224)
        self.source = _SOURCES.read(command.word(2))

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

    def _script(self, command: Command) -> str | None:
        script = re.sub(r"[\s'\"]", "", command.word().upper())
        if script == "RETURN=APP.ACQUISITION.HORIZONTAL.SAMPLINGRATE":
            return real(self.timing().rate)
        match = _SCRIPT.fullmatch(script)
        if (
            not match
            or match[2] not in _PROPERTIES
            or command.header.endswith("?") == bool(match[3])
        ):
            raise RefusalError
        channel = self.inputs[meaning(**_CHANNELS).read(match[1])]
        attribute, parameter = _PROPERTIES[match[2]]
        if not match[3]:
            return parameter.write(getattr(channel, attribute), False)
        setattr(channel, attribute, parameter.read(match[3], channel))
        return None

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
            (164, "f", 4 * self.codes_a_division * widening),
            (168, "f", -4 * self.codes_a_division * widening),
            (172, "h", self.bits),
            (176, "f", stride / timing.rate),
            (180, "d", timing.start + self._window["FP"] / timing.rate + record.lateness),
        )
        descriptor = bytearray(_DESCRIPTOR_BYTES)
        for offset, kind, value in fields:
            struct.pack_into(self.byte_order + kind, descriptor, offset, value)
        return bytes(descriptor)
