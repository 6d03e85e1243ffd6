"""Rigol DS1104Z, MSO5074 and DHO924S."""

import math

import numpy as np

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Input, Timing
from tdrsim.mock.scopes.scope import (
    AVERAGES,
    DELAY,
    LEVEL,
    OFFSET,
    PROBE,
    SCALE,
    Scope,
    State,
    TimeScale,
)
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.wiring import EXTERNAL

_CHANNELS = {f"CHANnel{index}": index for index in (1, 2, 3, 4)}
_MODES = meaning(NORMal="sample", AVERages="average", PEAK="peak", HRESolution="high resolution")
_LIMITS = Choice(meanings={"20M": LIMITED_BANDWIDTH, "OFF": math.inf})
_PREAMBLE_FIELDS = {
    "XINCrement": 4,
    "XORigin": 5,
    "XREFerence": 6,
    "YINCrement": 7,
    "YORigin": 8,
    "YREFerence": 9,
}


class _Rigol(Scope):
    """``depths`` and ``top_rate`` are for one channel, and the channels that are on share them."""

    model: Model
    depths: tuple[int, ...] = (1000, 10_000, 100_000, 10**6, 10**7, 25 * 10**6, 50 * 10**6)
    most_points = 50_000_000
    top_rate: float
    divisions = 10
    codes_a_division = 25.0
    longest_read = 1 << 30

    def reset(self) -> None:
        super().reset()
        self.time_scale, self.delay = 1e-6, 0.0
        self.depth: int | None = None
        self.sweep = "AUTO"
        self.read_mode, self.format = "NORM", "BYTE"
        self.first, self.last = 1, 100 * self.divisions

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
        self.first, self.last = 101, 600

    def install(self) -> None:
        self.panel = panel = Panel(self.model, "scope", self.wiring)
        self._reference = (127, 122)[self.wiring.variant("the reference code")]
        panel.offer_error_queue()
        panel.action("*RST", self.reset)
        self._install_settings()
        panel.action("RUN", self.run)
        panel.action("STOP", self.stop)
        panel.action("SINGle", self._single)
        panel.action("TFORce", self.force)
        panel.query("TRIGger:STATus?", self._status)
        panel.on("ACQuire:MDEPth", self.set_depth)
        panel.query("ACQuire:MDEPth?", self.stated_depth)
        panel.query("ACQuire:SRATe?", lambda: real(self.timing().rate))
        index = Number(1, self.most_points, whole=True)
        panel.setting("WAVeform:SOURce", self, "read_source", meaning(**_CHANNELS))
        panel.setting("WAVeform:MODE", self, "read_mode", Choice("NORMal", "MAXimum", "RAW"))
        panel.setting("WAVeform:FORMat", self, "format", Choice("BYTE", "WORD"))
        panel.setting("WAVeform:STARt", self, "first", index)
        panel.setting("WAVeform:STOP", self, "last", index)
        panel.query("WAVeform:PREamble?", lambda: ",".join(self._preamble()))
        panel.query("WAVeform:DATA?", self._data)
        # From QCoDeS's RigolDS1074Z.
        panel.setting("WAVeform:POINts", self, "window", index)
        for keyword, field in _PREAMBLE_FIELDS.items():
            self._offer_field(keyword, field)

    def _install_settings(self) -> None:
        panel, inputs = self.panel, self.inputs
        sources = _CHANNELS | ({"EXT": EXTERNAL} if self.has_external_input else {})
        panel.setting("CHANnel#:SCALe", inputs, "scale", SCALE)
        panel.setting("CHANnel#:OFFSet", inputs, "offset", OFFSET)
        panel.setting("TIMebase[:MAIN]:SCALe", self, "time_scale", TimeScale(5e-9, 50))
        panel.setting("TIMebase[:MAIN]:OFFSet", self, "delay", DELAY)
        panel.setting("TRIGger:EDGe:SOURce", self, "source", meaning(**sources))
        panel.setting("TRIGger:EDGe:LEVel", self, "level", LEVEL)
        panel.setting("TRIGger:SWEep", self, "sweep", Choice("AUTO", "NORMal", "SINGle"))
        # The sheet has these headers for the DHO. Lab scripts use them on the others too.
        panel.setting("CHANnel#:DISPlay", inputs, "displayed", SWITCH)
        panel.setting("CHANnel#:COUPling", inputs, "coupling", Choice("AC", "DC", "GND"))
        panel.setting("CHANnel#:BWLimit", inputs, "bandwidth", _LIMITS)
        panel.setting("CHANnel#:PROBe", inputs, "probe", PROBE)
        panel.setting("CHANnel#:INVert", inputs, "inverted", SWITCH)
        panel.setting("ACQuire:TYPE", self, "mode", _MODES)
        # From QCoDeS's RigolDS1074Z.
        slopes = meaning(POSitive="rising", NEGative="falling", RFALl="either")
        panel.setting("TRIGger:EDGe:SLOPe", self, "slope", slopes)
        panel.setting("TRIGger:MODE", self, "trigger_kind", Choice("EDGE", "PULSe"))
        # These and TFORce are not checked against Rigol's guides.
        panel.fixed("TRIGger:COUPling", "DC")
        panel.fixed("TIMebase:MODE", "MAIN")
        panel.setting("ACQuire:AVERages", self, "averages", AVERAGES)

    @property
    def window(self) -> int:
        return max(min(self.last, self._readable()) - self.first + 1, 0)

    @window.setter
    def window(self, points: int) -> None:
        self.last = self.first + points - 1

    def sharing(self) -> int:
        return (1, 1, 2, 4, 4)[sum(channel.displayed for channel in self.inputs.values())]

    def points(self) -> int:
        return min(self.depth or self.depths[2], self.memory)

    def timing(self) -> Timing:
        span = self.divisions * self.time_scale
        rate = min(self.points() / span, self.top_rate / self.sharing())
        return Timing(rate, max(round(rate * span), 1), self.delay - span / 2)

    def centre(self, channel: Input) -> float:
        # The offset is a whole number of codes, counted from the reference code.
        step = self.step(channel)
        return step * (self.reference_gap() - round(channel.offset / step))

    def reference_gap(self) -> int:
        """How far the middle code is above the reference code."""
        return 128 - self._reference

    def set_depth(self, command: Command) -> None:
        self.depth = self.asked_depth(command, 1)

    def asked_depth(self, command: Command, sharing: int) -> int | None:
        text = command.word().upper()
        if text == "AUTO":
            return None
        # Here M is a million.
        depth = round(number(text + "A" * text.endswith("M"))) * sharing
        require(depth in self.depths, "Illegal parameter value; no such depth", -224)
        return depth

    def stated_depth(self) -> str:
        return f"{self.points():.4E}"

    def stated_points(self) -> int:
        return self._readable()

    def _single(self) -> None:
        self.sweep, self.auto_sweep = "SING", False
        self._was_stopped = self.state is State.STOPPED
        self.arm()

    def _status(self) -> str:
        state = self.poll()
        if state is State.ARMING:
            return "STOP" if self._was_stopped else "RUN"
        running = "AUTO" if self.sweep == "AUTO" else "WAIT"
        return {State.READY: "WAIT", State.TRIGGERED: "TD", State.STOPPED: "STOP"}.get(
            state, running
        )

    def _stride(self) -> int:
        """The screen shows a hundred points in a division."""
        stopped = self.state is State.STOPPED
        if self.read_mode == "RAW" or (self.read_mode == "MAX" and stopped):
            return 1
        return math.ceil(self.record().timing.points / (100 * self.divisions))

    def _readable(self) -> int:
        return math.ceil(self.record().timing.points / self._stride())

    def _widening(self) -> float:
        """Eight bits stay in the low byte of a word, and more are aligned to its top."""
        return 2.0 ** ((16 if self.format == "WORD" and self.bits > 8 else 8) - self.bits)

    def _preamble(self) -> list[str]:
        timing, trace, widening = self.record().timing, self.trace(), self._widening()
        step, gap = trace.step / widening, self.reference_gap()
        middle = round(2 ** (self.bits - 1) * widening)
        kinds = ("BYTE", "WORD").index(self.format), ("NORM", "MAX", "RAW").index(self.read_mode)
        return [
            *map(str, (*kinds, self.stated_points(), 1)),
            *(real(self._stride() / timing.rate), real(timing.start), "0"),
            *(real(step), str(round(gap - trace.centre / step)), str(middle - gap)),
        ]

    def _offer_field(self, keyword: str, field: int) -> None:
        self.panel.query(f"WAVeform:{keyword}?", lambda: self._preamble()[field])

    def _data(self) -> bytes:
        if self.read_mode == "RAW":
            self.require_stopped()
        width = 2 if self.format == "WORD" else 1
        require(0 < self.window * width <= self.longest_read, "Data out of range; window", -222)
        codes = self.trace().codes[:: self._stride()][self.first - 1 : self.last]
        unsigned = (codes + 2 ** (self.bits - 1)) * np.float32(self._widening())
        return self.panel.block(unsigned.astype(f"<u{width}"), 9)


class DS1000Z(_Rigol):
    model = Model("ds1000z", "RIGOL TECHNOLOGIES,DS1104Z,MOCK000008,00.04.04.SP4")
    depths = (12_000, 120_000, 1_200_000, 12_000_000, 24_000_000)
    most_points = 24_000_000
    top_rate = 1e9
    divisions = 12
    longest_read = 250_000
    has_external_input = False

    def points(self) -> int:
        return max(super().points() // self.sharing(), 1)

    def set_depth(self, command: Command) -> None:
        self.depth = self.asked_depth(command, self.sharing())

    def stated_depth(self) -> str:
        return str(self.points()) if self.depth else "AUTO"


class MSO5000(_Rigol):
    model = Model("mso5000", "RIGOL TECHNOLOGIES,MSO5074,MOCK000009,00.01.03.00.03")
    top_rate = 8e9

    def set_depth(self, command: Command) -> None:
        require(self.state is not State.STOPPED, "Ignored while stopped", 0)
        super().set_depth(command)


class DHO(_Rigol):
    model = Model("dho", "RIGOL TECHNOLOGIES,DHO924S,MOCK000010,00.01.02")
    top_rate = 1.25e9
    bits = 12
    codes_a_division = 7500 / 16
    longest_read = 2_000_000
    has_external_input = False

    def reference_gap(self) -> int:
        return 0

    def stated_points(self) -> int:
        return self.window
