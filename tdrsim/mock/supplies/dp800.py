"""Rigol DP832."""

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import WORD_SWITCH, Number, meaning
from tdrsim.mock.scpi import Command
from tdrsim.mock.supplies.supply import Supply

_MODEL = Model("dp800", "RIGOL TECHNOLOGIES,DP832,MOCK000014,00.01.19")


class DP800(Supply):
    names = meaning(CH1=1, CH2=2, CH3=3)
    ratings = ((30, 3), (30, 3), (5, 3))

    def make_panel(self) -> Panel:
        return Panel(_MODEL, "supply", self.wiring)

    def install(self) -> None:
        self.panel.offer_error_queue()
        self.panel.on("APPLy?", self._applied)
        self.rail_setting("OUTPut[:STATe]", "on", WORD_SWITCH)
        self.rail_setting("OUTPut:OVP[:STATe]", "protected", WORD_SWITCH)
        self.rail_setting("OUTPut:OVP:VALue", "protection", Number(0.01, 33))

    def _applied(self, command: Command) -> str:
        rail = self.rail(command)
        values = meaning(VOLTage=rail.volts, CURRent=rail.current)
        return f"{values.read(command.word(1)):.3f}"
