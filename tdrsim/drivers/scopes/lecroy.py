"""Teledyne LeCroy X-Stream and MAUI, whose depth is only an upper bound."""

import re

from tdrsim.drivers.scopes.base import Horizontal, ScopeDriver, ScopeProfile
from tdrsim.drivers.scopes.vertical import Vertical
from tdrsim.drivers.scpi import Setting, as_number, setting, spell
from tdrsim.drivers.series import SLACK, at_least, series
from tdrsim.io.scope_formats.lecroy_trc import DESCRIPTOR_BYTES, Descriptor
from tdrsim.signals.channel import Channel

_DIVISIONS = 10
_SPANS = [_DIVISIONS * scale for scale in series(1e-9, 1000)]
_DEPTH_STEPS = (1.0, 2.5, 5.0)
_MIN_DEPTH = 500
_COUPLINGS = {"50 ohm": "D50", "high": "D1M"}
_READY, _NEW_DATA = 8192, 1
# The volts that EX can trigger on, either way. EX10 is the same input, divided by ten.
_EXTERNAL_REACH = 0.4
_OTHER_INTERFACE = re.compile(r"CURRENT REMOTE CONTROL INTERFACE IS (\w+)")


class LeCroy(ScopeDriver[ScopeProfile]):
    opening = ("CHDR OFF", "*CLS")
    vertical = Vertical("C{}:VDIV", "C{}:OFST", offset_sign=-1, probe="C{}:ATTN")
    _events = 0

    def greet(self) -> None:
        super().greet()
        # It tells its identity over any interface, so only another query shows the right one.
        self.pop_errors()

    def pop_errors(self) -> list[str]:
        reply = self.link.query("CMR?")
        if other := _OTHER_INTERFACE.search(reply):
            raise self.refusal(
                f"takes commands only over {other[1]}. On the scope, under Utilities > Utilities "
                'Setup > Remote, choose LXI (VXI-11) for resource = "TCPIP::ADDRESS::INSTR", or '
                'TCPIP (VICP) for resource = "VICP::ADDRESS::INSTR".'
            )
        if (code := as_number(reply)) is None:
            raise self.link.unexpected("CMR?", reply)
        return [f"command error {code:g}"] if code else []

    def sure_points(self) -> float:
        return min(rate * self._spans(rate)[-1] for rate in self.rates)

    def input_settings(self) -> list[Setting]:
        # Channel settings are as in PyMeasure's TeledyneOscilloscope. Averaging and inversion are
        # automation properties, sent as in its TeledyneMAUI.
        settings = [
            Setting("TRMD STOP"),
            _property("Horizontal.SampleMode", "RealTime"),
            # With a fixed sample rate instead, MSIZ would have no effect.
            _property("Horizontal.Maximize", "SetMaximumMemory"),
        ]
        settings += self.channel_switches("C{}:TRA")
        for channel in self.active:
            settings += [
                setting(f"C{channel}:COUPLING", self._coupling(channel)),
                Setting(f"BWL C{channel},OFF", "BWL?", re.compile(rf"^OFF$|\bC{channel},OFF\b")),
                _property(f"C{channel}.AverageSweeps", 1),
                _property(f"C{channel}.Invert", 0),
            ]
        return settings

    def trigger_settings(self) -> list[Setting]:
        external = "EX" if abs(self.wiring.trigger_level) <= _EXTERNAL_REACH else "EX10"
        source = f"C{self.trigger_channel}" if self.trigger_channel else external
        return [
            Setting(f"TRSE EDGE,SR,{source},HT,OFF", "TRSE?", re.compile(f"^EDGE,SR,{source},")),
            setting(f"{source}:TRSL", "POS"),
            self.level_setting(f"{source}:TRLV ", f"{source}:TRLV?"),
        ]

    def set_timing(self, before: float, span: float, sample_rate: float) -> Horizontal:
        """The rate is only expected here. The descriptor tells it, once there is a capture."""
        span = at_least(span, self._spans(sample_rate))
        self.link.write(f"MSIZ {spell(at_least(span * sample_rate, self._depths()))}")
        self.pop_errors()
        # The delay counts from the centre of the screen, as in scopehal's LeCroyOscilloscope.
        settings = self.apply(
            setting("TDIV", span / _DIVISIONS),
            setting("TRDL", before - span / 2, within=span / 200),
        )
        depth = self.number("MSIZ?")
        return Horizontal(min(sample_rate, depth / span), span, settings | {"MSIZ": depth})

    def start(self) -> None:
        self.link.write("TRMD STOP")
        self.whole("INR?")
        self._events = 0
        self.link.write("TRMD SINGLE")

    def is_armed(self) -> bool:
        return self._has_seen(_READY)

    def is_done(self) -> bool:
        return self._has_seen(_NEW_DATA)

    def fetch(self, channel: int) -> Channel:
        self.send("CFMT DEF9,WORD,BIN", "CORD LO", "WFSU SP,0,NP,0,FP,0,SN,0")
        query = f"C{channel}:WF? DESC"
        block = self.link.query_block(query, 16 * DESCRIPTOR_BYTES).tobytes()
        block = block[max(0, block.find(b"WAVEDESC")) :]
        whole = block.startswith(b"WAVEDESC") and len(block) >= DESCRIPTOR_BYTES
        # Width and byte order are read back here.
        if not whole or ((found := Descriptor.decode(block)).width, found.order) != (2, "<"):
            raise self.link.unexpected(query, block[:40])
        codes = self.codes(f"C{channel}:WF? DAT1", found.points, "<i2")
        return Channel(f"C{channel}", codes, found.dt, found.gain, found.offset, start=found.start)

    def _depths(self) -> list[float]:
        return series(_MIN_DEPTH, max(self.memory, _MIN_DEPTH), _DEPTH_STEPS)

    def _spans(self, rate: float) -> list[float]:
        """Those that one of the depths fills exactly, so that it cannot choose a faster rate."""
        depths = self._depths()
        fitting = [span for span in _SPANS if span * rate <= depths[-1] * (1 + SLACK)]
        exact = [span for span in fitting if round(span * rate, 3) in depths]
        return exact if exact and rate < self.rates[-1] else fitting

    def _coupling(self, channel: int) -> str:
        """One setting holds both coupling and impedance."""
        if impedance := self.impedance_for(channel):
            return _COUPLINGS[impedance]
        present = self.link.query(f"C{channel}:COUPLING?")
        if present not in ("D50", "D1M", "A1M"):
            raise self.refusal(
                f"has channel {channel} set to {present[:20]}, which hides its impedance. Set it "
                "to DC on the scope, or give impedance in the bench file."
            )
        return present.replace("A", "D")

    def _has_seen(self, event: int) -> bool:
        # Reading the register clears it, and one reading may hold both events.
        self._events |= self.whole("INR?")
        return bool(self._events & event)


def _property(name: str, value: int | str) -> Setting:
    path = f"app.Acquisition.{name}"
    written = f'"{value}"' if isinstance(value, str) else value
    return Setting(f"VBS '{path}={written}'", f"VBS? 'return={path}'", value)
