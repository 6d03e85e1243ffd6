"""Rigol DS1104Z, MSO5074 and DHO924S."""

import math
from dataclasses import replace

import numpy as np

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Input, ListedProbe, SampleTimes
from tdrsim.mock.scopes.scope import (
    AVERAGES,
    DELAY,
    OFFSET,
    SCALE,
    MockScope,
    State,
)
from tdrsim.mock.scopes.time_base import TimeScale, fastest_rate, nearest, series
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.wiring import EXTERNAL

_CHANNELS = {f"CHANnel{index}": index for index in (1, 2, 3, 4)}
_MODES = meaning(NORMal="sample", AVERages="average", PEAK="peak", HRESolution="high resolution")
_LIMITS = Choice(meanings={"20M": LIMITED_BANDWIDTH, "OFF": math.inf})
_PROBES = ListedProbe(*series(0.01, 1000))
_PREAMBLE_FIELDS = {
    "XINCrement": 4,
    "XORigin": 5,
    "XREFerence": 6,
    "YINCrement": 7,
    "YORigin": 8,
    "YREFerence": 9,
}
# The next two tables are from ngscopeclient's Rigol driver. Slower rates fill the screen exactly.
# A DS1000Z's rates with one, two and more channels.
_DS1000Z_RATES = {
    rates[0]: rates
    for rates in (
        (10e6, 5e6, 2.5e6),
        (25e6, 10e6, 5e6),
        (50e6, 25e6, 12.5e6),
        (125e6, 50e6, 25e6),
        (250e6, 125e6, 50e6),
        (500e6, 250e6, 125e6),
        (1e9, 500e6, 250e6),
    )
}
# A DHO's rate, for each rate of the 1-2-5 series that would fill the screen.
_DHO_RATES = {
    200e3: 125e3,
    500e3: 250e3,
    1e6: 500e3,
    2e6: 1.25e6,
    5e6: 2.5e6,
    10e6: 6.25e6,
    20e6: 12.5e6,
    50e6: 31.25e6,
    100e6: 62.5e6,
    200e6: 156.25e6,
    500e6: 312.5e6,
    1e9: 625e6,
    2e9: 1.25e9,
}
_DHO_DEEPEST = {1: 50_000_000, 2: 25_000_000, 4: 10_000_000}


class _Rigol(MockScope):
    """``depths`` and ``top_rate`` are for one channel, and the channels that are on share them."""

    model: Model
    depths: tuple[int, ...] = (1000, 10_000, 100_000, 10**6, 10**7, 25 * 10**6, 50 * 10**6)
    max_points = 50_000_000
    top_rate: float
    divisions = 10
    codes_per_division = 25.0
    longest_read = 1 << 30
    takes_depth_when_stopped = False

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
        panel.on("ACQuire:MDEPth", self._set_depth)
        panel.query("ACQuire:MDEPth?", self.stated_depth)
        panel.query("ACQuire:SRATe?", lambda: real(self.timing().rate))
        index = Number(1, self.max_points, whole=True)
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
        panel.setting("TRIGger:EDGe:LEVel", self, "level", self.levels)
        panel.setting("TRIGger:SWEep", self, "sweep", Choice("AUTO", "NORMal", "SINGle"))
        # The sheet has these headers for the DHO. Lab scripts use them on the others too.
        panel.setting("CHANnel#:DISPlay", inputs, "displayed", SWITCH)
        panel.setting("CHANnel#:COUPling", inputs, "coupling", Choice("AC", "DC", "GND"))
        panel.setting("CHANnel#:BWLimit", inputs, "bandwidth", _LIMITS)
        panel.setting("CHANnel#:PROBe", inputs, "probe", _PROBES)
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

    def timing(self) -> SampleTimes:
        span = self.divisions * self.time_scale
        rate = self.rate(self.points() / span)
        points = self.record_points(max(round(rate * span), 1))
        return SampleTimes(rate, points, self.delay - points / rate / 2)

    def rate(self, filling: float) -> float:
        """``filling`` is the rate at which the memory would last just as long as the screen."""
        return min(filling, self.top_rate / self.sharing())

    def record_points(self, on_screen: int) -> int:
        """A depth that was set is filled, however little of it the screen shows."""
        return self.points() if self.depth else on_screen

    def centre(self, channel: Input) -> float:
        # The offset is a whole number of codes, counted from the reference code.
        step = self.step(channel)
        return step * (self.reference_gap() - round(channel.offset / step))

    def reference_gap(self) -> int:
        """How far the middle code is above the reference code."""
        return 128 - self._reference

    def offered_depths(self) -> dict[int, int]:
        """The depths that it takes with these channels on, and what each is for one channel."""
        return {depth: depth for depth in self.depths}

    def _set_depth(self, command: Command) -> None:
        heeded = self.takes_depth_when_stopped or self.state is not State.STOPPED
        require(heeded, "Ignored while stopped", 0)
        text = command.word().upper()
        if text == "AUTO":
            self.depth = None
            return
        # Here M is a million.
        depth, offered = round(number(text + "A" * text.endswith("M"))), self.offered_depths()
        require(depth in offered, "Illegal parameter value; no such depth", -224)
        self.depth = offered[depth]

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


class MockDS1000Z(_Rigol):
    model = Model("ds1000z", "RIGOL TECHNOLOGIES,DS1104Z,TDRSIM-MOCK-08,00.04.04.SP4")
    depths = (12_000, 120_000, 1_200_000, 12_000_000, 24_000_000)
    max_points = 24_000_000
    top_rate = 1e9
    divisions = 12
    longest_read = 250_000
    has_external_input = False

    def install(self) -> None:
        self._older = self.wiring.variant("the DS1000Z's firmware")
        if self._older:
            identity = self.model.identity.replace("00.04.04", "00.04.02")
            self.model = replace(self.model, identity=identity)
        super().install()

    def points(self) -> int:
        return max(super().points() // self.sharing(), 1)

    def rate(self, filling: float) -> float:
        alone = filling * self.sharing()
        if not self.depth or alone < min(_DS1000Z_RATES) * 1.001:
            return super().rate(filling)
        # Above the table's first row, the screen shows about half of the memory.
        return _DS1000Z_RATES[nearest(list(_DS1000Z_RATES), alone / 2)][self.sharing() // 2]

    def offered_depths(self) -> dict[int, int]:
        return {depth // self.sharing(): depth for depth in self.depths}

    def stated_depth(self) -> str:
        return str(self.points()) if self.depth else "AUTO"

    def stated_points(self) -> int:
        # As pklaus/ds1054z reports, this firmware states the screen's points in every mode.
        return 100 * self.divisions if self._older else super().stated_points()


class MockMSO5000(_Rigol):
    model = Model("mso5000", "RIGOL TECHNOLOGIES,MSO5074,TDRSIM-MOCK-09,00.01.03.00.03")
    top_rate = 8e9

    def install(self) -> None:
        super().install()
        self.panel.fixed("LA:STATe", "0", "OFF")

    def record_points(self, on_screen: int) -> int:
        return on_screen


class MockDHO(_Rigol):
    model = Model("dho", "RIGOL TECHNOLOGIES,DHO924S,TDRSIM-MOCK-10,00.01.02")
    depths = (*_Rigol.depths, 5 * 10**6)
    top_rate = 1.25e9
    bits = 12
    codes_per_division = 7500 / 16
    longest_read = 2_000_000
    has_external_input = False
    takes_depth_when_stopped = True

    def install(self) -> None:
        super().install()
        self.panel.fixed("LA:ENABle", "0", "OFF")
        self.panel.fixed("TIMebase:ROLL", "0", "OFF")

    def points(self) -> int:
        return min(super().points(), _DHO_DEEPEST[self.sharing()])

    def rate(self, filling: float) -> float:
        step = fastest_rate(1, filling, max(_DHO_RATES))
        return super().rate(_DHO_RATES.get(step, step))

    def offered_depths(self) -> dict[int, int]:
        return {depth: depth for depth in self.depths if depth <= _DHO_DEEPEST[self.sharing()]}

    def reference_gap(self) -> int:
        return 0

    def stated_points(self) -> int:
        return self.window
