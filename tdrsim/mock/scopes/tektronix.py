"""Tektronix MSO54 and DPO7254C."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel, numbered
from tdrsim.mock.parameters import SWITCH, Choice, Number, meaning, real
from tdrsim.mock.scopes.front_end import LIMITED_BANDWIDTH, Input, SampleTimes
from tdrsim.mock.scopes.scope import (
    AVERAGES,
    DELAY,
    OFFSET,
    PROBE,
    SCALE,
    SEGMENTS,
    MockScope,
    State,
)
from tdrsim.mock.scopes.time_base import nearest, series
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.wiring import EXTERNAL

_CHANNELS = {f"CH{index}": index for index in (1, 2, 3, 4)}
_STATES = meaning(
    AUTO=State.RUNNING,
    ARMed=State.ARMING,
    REAdy=State.READY,
    TRIGger=State.TRIGGERED,
    SAVe=State.STOPPED,
)
_MODES = meaning(SAMple="sample", PEAKdetect="peak", HIRes="high resolution", AVErage="average")
_ENCODINGS = meaning(RIBinary=">i", RPBinary=">u", SRIbinary="<i", SRPbinary="<u")
_RUN = Choice(
    meanings={"1": True, "0": False, "ON": True, "OFF": False, "RUN": True, "STOP": False}
)
_FULL_BANDWIDTH = 1e9
_WIDTHS = Number(1, 2, whole=True)


class _Panel(Panel):
    partial_headers = True


class _Bandwidth:
    def read(self, text: str, owner: Any) -> float:
        if text.isalpha():
            return float(meaning(FULl=math.inf, TWEnty=LIMITED_BANDWIDTH).read(text))
        hertz = max(number(text), LIMITED_BANDWIDTH)
        return hertz if hertz < _FULL_BANDWIDTH else math.inf

    def write(self, value: float, verbose: bool) -> str:
        return real(min(value, _FULL_BANDWIDTH))


class _Termination:
    def read(self, text: str, owner: Any) -> float:
        return nearest([50, 1e6], Number(50, 1e6).read(text))

    def write(self, value: float, verbose: bool) -> str:
        return real(value)


@dataclass
class _Probe:
    """The scope multiplies the attenuation that it senses by the one that it is told."""

    channel: Input
    sensed: float

    @property
    def external(self) -> float:
        return self.channel.probe / self.sensed

    @external.setter
    def external(self, attenuation: float) -> None:
        self.channel.probe = attenuation * self.sensed


class _Tektronix(MockScope):
    """The two series differ in their headers as the command references in tm_devices do."""

    model: Model
    mode_header: str
    record_branch: str
    delay_branch: str
    rates: list[float]
    code_offset: int

    def reset(self) -> None:
        super().reset()
        self.manual, self.rate, self.points, self.position = False, 1.25e9, 1250, 50.0
        self.delayed, self.delay, self.single = False, 0.0, False
        self.encoding, self.width, self.first, self.last = ">i", 1, 1, 1000
        for key, channel in self.inputs.items():
            channel.probe = self.sensed_factor(key) or 1.0

    def leave_bad_settings(self) -> None:
        super().leave_bad_settings()
        self.inputs[1].position, self.segmented = 1.0, True

    def install(self) -> None:
        self.panel = panel = _Panel(self.model, "scope", self.wiring)
        panel.headers = panel.verbose = True
        self._events: list[str] = []
        panel.action("*RST", self.reset)
        panel.setting("HEADer", panel, "headers", SWITCH)
        panel.setting("VERBose", panel, "verbose", SWITCH)
        panel.query("*ESR?", self._event_status)
        panel.query("ALLEv?", self._all_events)
        panel.query("*OPC?", self._complete)
        panel.setting("ACQuire:STOPAfter", self, "single", meaning(SEQuence=True, RUNSTop=False))
        panel.on("ACQuire:STATE", self._acquire)
        panel.query("ACQuire:STATE?", lambda: str(int(self.poll() is not State.STOPPED)))
        panel.query("TRIGger:STATE?", lambda: _STATES.write(self.poll(), panel.verbose))
        self._install_channels()
        self._install_time_and_trigger()
        self._install_transfer()

    def _install_channels(self) -> None:
        panel, inputs = self.panel, self.inputs
        panel.setting("CH#:SCAle", inputs, "scale", SCALE)
        panel.setting("CH#:OFFSet", inputs, "offset", OFFSET)
        panel.setting("CH#:TERmination", inputs, "impedance", _Termination())
        # From QCoDeS's TektronixDPO7000.
        panel.setting("CH#:POSition", inputs, "position", Number(-5, 5))
        panel.setting("CH#:COUPling", inputs, "coupling", Choice("AC", "DC", "GND"))
        panel.setting("ACQuire:MODe", self, "mode", _MODES)
        # From the command reference in tm_devices.
        panel.setting("ACQuire:NUMAVg", self, "averages", AVERAGES)
        panel.setting("CH#:BANdwidth", inputs, "bandwidth", _Bandwidth())
        panel.setting("CH#:INVert", inputs, "inverted", SWITCH)
        probes = {key: _Probe(each, self.sensed_factor(key) or 1.0) for key, each in inputs.items()}
        panel.setting("CH#:PROBEFunc:EXTAtten", probes, "external", PROBE)
        panel.on("CH#:PRObe:GAIN?", lambda command: real(1 / numbered(probes, command).sensed))
        panel.setting("SELect:CH#", inputs, "displayed", SWITCH)

    def _install_time_and_trigger(self) -> None:
        panel = self.panel
        modes = meaning(MANual=True, AUTO=False)
        panel.setting(self.mode_header, self, "manual", modes)
        panel.on(f"{self.record_branch}:SAMPLERate", self._set_rate)
        panel.query(f"{self.record_branch}:SAMPLERate?", lambda: real(self.rate))
        panel.on(f"{self.record_branch}:RECOrdlength", self._set_points)
        panel.query(f"{self.record_branch}:RECOrdlength?", lambda: str(self.timing().points))
        panel.setting("HORizontal:POSition", self, "position", Number(0, 100))
        sources = meaning(**_CHANNELS, AUXiliary=EXTERNAL)
        slopes = meaning(RISe="rising", FALL="falling", EITher="either")
        panel.setting("TRIGger:A:EDGE:SOUrce", self, "source", sources)
        panel.setting("TRIGger:A:EDGE:SLOpe", self, "slope", slopes)
        panel.setting("TRIGger:A:LEVel:CH#", self.inputs, "level", self.levels)
        panel.setting("TRIGger:A:MODe", self, "auto_sweep", meaning(AUTO=True, NORMal=False))
        # From QCoDeS's TektronixDPO7000, as is AUXiliary.
        panel.query(f"{self.record_branch}:SCAle?", lambda: real(self.points / self.rate / 10))
        panel.query("HORizontal:MAIn:UNIts?", lambda: '"s"')
        panel.setting("TRIGger:A:TYPe", self, "trigger_kind", Choice("EDGE", "LOGIc"))
        panel.fixed("TRIGger:A:EDGE:COUPling", "DC")
        # From the command reference in tm_devices.
        panel.setting("TRIGger:AUXLevel", self.external, "level", self.levels)
        panel.setting(f"{self.delay_branch}:MODe", self, "delayed", SWITCH)
        panel.setting(f"{self.delay_branch}:TIMe", self, "delay", DELAY)
        panel.on("TRIGger", self._force)
        panel.setting("HORizontal:FASTframe:STATE", self, "segmented", SWITCH)
        panel.setting("HORizontal:FASTframe:COUNt", self, "segments", SEGMENTS)
        panel.fixed("TRIGger:B:STATE", "0", "OFF")

    def _install_transfer(self) -> None:
        panel, index = self.panel, Number(1, 2**31, whole=True)
        panel.setting("DATa:SOUrce", self, "read_source", meaning(**_CHANNELS))
        panel.setting("DATa:ENCdg", self, "encoding", _ENCODINGS)
        panel.setting("DATa:STARt", self, "first", index)
        panel.setting("DATa:STOP", self, "last", index)
        panel.query("CURVe?", self._curve)
        panel.query("WFMOutpre:NR_Pt?", lambda: str(len(self._window())))
        panel.query("WFMOutpre:XINcr?", lambda: real(1 / self.record().timing.rate))
        panel.query("WFMOutpre:XZEro?", lambda: real(self._time_origin()[1]))
        panel.query("WFMOutpre:PT_Off?", lambda: str(self._time_origin()[0]))
        panel.query("WFMOutpre:YMUlt?", lambda: real(self.trace().step / self._widening()))
        panel.query("WFMOutpre:YOFf?", lambda: real(self._y_offset()))
        panel.query("WFMOutpre:YZEro?", self._y_zero)
        # From QCoDeS's TektronixDPO7000.
        panel.setting("WFMOutpre:BYT_Nr", self, "width", _WIDTHS)
        panel.query("WFMOutpre:BYT_Or?", lambda: "LSB" if "<" in self.encoding else "MSB")
        panel.query("WFMOutpre:BN_Fmt?", lambda: "RI" if "i" in self.encoding else "RP")
        panel.query("WFMOutpre:ENCdg?", lambda: "BINARY" if panel.verbose else "BIN")
        panel.query("WFMOutpre:XUNit?", lambda: '"s"')
        panel.query("WFMOutpre:YUNit?", lambda: '"V"')

    def timing(self) -> SampleTimes:
        points = min(self.points, self.memory)
        before = round(self.position / 100 * points) / self.rate
        return SampleTimes(self.rate, points, self.delay * self.delayed - before)

    def centre(self, channel: Input) -> float:
        return channel.offset - channel.position * channel.scale

    def _set_rate(self, command: Command) -> None:
        require(self.manual, "Settings conflict; the horizontal mode is not manual")
        self.rate = nearest(self.rates, Number(self.rates[0], self.rates[-1]).read(command.word()))

    def _set_points(self, command: Command) -> None:
        require(self.manual, "Settings conflict; the horizontal mode is not manual")
        self.points = round(Number(1000, self.memory).read(command.word()))

    def _acquire(self, command: Command) -> None:
        if not _RUN.read(command.word()):
            self.stop()
        elif self.single:
            self.arm()
        else:
            self.run()

    def _force(self, command: Command) -> None:
        Choice("FORCe").read(command.word())
        self.force()

    def _complete(self) -> str:
        self.block_until_done()
        return "1"

    def _event_status(self) -> str:
        """Only this moves events to where ALLEV? finds them."""
        self._events = [f'{abs(error.code)},"{error}"' for error in self.panel.errors]
        self.panel.errors.clear()
        return self.panel.read_event_status()

    def _all_events(self) -> str:
        events, self._events = self._events, []
        if not events and self.panel.errors:
            return '1,"No events to report - new events pending *ESR?"'
        return ",".join(events) or '0,"No events to report - queue empty"'

    def _window(self) -> range:
        first, last = sorted((self.first, self.last))
        return range(self.record().timing.points)[first - 1 : last]

    def _time_origin(self) -> tuple[int, float]:
        """The point nearest the trigger, counted within the window, and its time."""
        record = self.record()
        timing = record.timing
        trigger = round(-timing.start * timing.rate)
        return (
            trigger - self._window().start,
            timing.start + trigger / timing.rate + record.lateness,
        )

    def _widening(self) -> float:
        return 2.0 ** (8 * self.width - self.bits)

    def _middle_code(self) -> int:
        return int(2 ** (8 * self.width - 1)) if "u" in self.encoding else 0

    def _y_offset(self) -> float:
        return self.code_offset * self._widening() + self._middle_code()

    def _y_zero(self) -> str:
        trace = self.trace()
        return real(trace.centre + self.code_offset * trace.step)

    def _curve(self) -> bytes:
        if self.state is not State.RUNNING:
            self.require_stopped()
        window = self._window()
        codes = self.trace().codes[window.start : window.stop] * np.float32(self._widening())
        codes = np.floor(codes) + self._middle_code()
        return self.panel.block(codes.astype(f"{self.encoding}{self.width}"))


class MockTektronixMSO(_Tektronix):
    model = Model("tektronix-mso", "TEKTRONIX,MSO54,TDRSIM-MOCK-11,CF:91.1CT FV:1.34.8.1078")
    max_points = 62_500_000
    rates = sorted({factor * rate for rate in series(1, 5e9) for factor in (1, 1.25)})
    bits = 12
    codes_per_division = 400.0
    code_offset = 0
    mode_header = "HORizontal:MODe"
    record_branch = "HORizontal[:MODe]"
    delay_branch = "HORizontal:DELay"

    def install(self) -> None:
        super().install()
        panel = self.panel
        for notation in ("DISplay:GLObal:CH#:STATE", "DISplay:WAVEView1:CH#:STATE"):
            panel.setting(notation, self.inputs, "displayed", SWITCH)
        panel.setting("DATa:WIDth", self, "width", _WIDTHS)
        panel.on("CH#:CLIPping?", self._clipping)
        panel.fixed("ACQuire:FASTAcq:STATE", "0", "OFF")

    def _clipping(self, command: Command) -> str:
        numbered(self.inputs, command)
        codes, half = self.trace(command.suffixes[0]).codes, 2 ** (self.bits - 1)
        return str(int(codes.min() == -half or codes.max() == half - 1))


class MockTektronixDPO(_Tektronix):
    model = Model("tektronix-dpo", "TEKTRONIX,DPO7254C,TDRSIM-MOCK-12,CF:91.1CT FV:10.8.3")
    max_points = 25_000_000
    rates = sorted({factor * rate for rate in series(1, 1e10) for factor in (1, 1.25)})
    codes_per_division = 25.0
    code_offset = 20
    mode_header = record_branch = "HORizontal:MODE"
    delay_branch = "HORizontal[:MAIn]:DELay"

    def install(self) -> None:
        super().install()
        panel = self.panel
        panel.setting("TRIGger:A:LEVel", self, "level", self.levels)
        panel.fixed("FASTAcq:STATE", "0", "OFF")
        panel.fixed("ACQuire:SAMPlingmode", "RT")
        panel.fixed("HORizontal:ROLL", "OFF")
