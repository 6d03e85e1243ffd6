"""What InfiniiVision and Infiniium share."""

from abc import ABC
from typing import Any

from tdrsim.drivers.scopes.base import ScopeDriver, ScopeProfile
from tdrsim.drivers.scopes.preamble import ask_preamble
from tdrsim.drivers.scopes.vertical import Vertical
from tdrsim.drivers.scpi import setting, spell
from tdrsim.signals.channel import Channel


class Keysight(ScopeDriver[ScopeProfile], ABC):
    error_query = ":SYST:ERR?"
    vertical = Vertical(":CHAN{}:RANG", ":CHAN{}:OFFS", scale_divisions=8, probe=":CHAN{}:PROB")

    def set_window(self, before: float, span: float) -> tuple[float, dict[str, Any]]:
        """Return the span that it took. The centre is the reference, as in PyMeasure's
        KeysightDSOX1102G, because LEFT is a division in from the edge on some models."""
        self.send(f":TIM:RANG {spell(span)}")
        span = self.number(":TIM:RANG?")
        position = setting(":TIM:POS", span / 2 - before, within=span / 200)
        return span, {"TIM:RANG": span} | self.apply(setting(":TIM:REF", "CENT"), position)

    def restart(self, *event_queries: str) -> None:
        self.link.write(":STOP")
        self.await_completion()
        for query in event_queries:
            self.whole(query)
        self.link.write(":SING")

    def is_armed(self) -> bool:
        return self.whole(":AER?") == 1

    def read_channel(self, channel: int, format_code: int, code_type: str) -> Channel:
        preamble = ask_preamble(self, format_code)
        codes = self.codes(":WAV:DATA?", round(preamble.points), code_type)
        return Channel(
            f"CH{channel}",
            codes,
            dt=preamble.x_increment,
            gain=preamble.y_increment,
            offset=preamble.y_origin - preamble.y_reference * preamble.y_increment,
            start=preamble.x_origin - preamble.x_reference * preamble.x_increment,
        )
