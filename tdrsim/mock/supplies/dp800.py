"""Rigol DP832."""

from tdrsim.mock.instrument import Model
from tdrsim.mock.parameters import WORD_SWITCH, Number, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.supplies.supply import MockSupply, Rail


class MockDP800(MockSupply):
    model = Model("dp800", "RIGOL TECHNOLOGIES,DP832,TDRSIM-MOCK-14,00.01.19")
    names = meaning(CH1=1, CH2=2, CH3=3)
    ratings = ((30, 3), (30, 3), (5, 3))
    tracking_pair = (1, 2)

    def install(self) -> None:
        self.panel.offer_error_queue()
        self.panel.on("APPLy?", self._applied)
        self.rail_setting("OUTPut[:STATe]", "on", WORD_SWITCH)
        self.panel.on("OUTPut[:STATe]", self._switch)
        self.panel.on("OUTPut:TRACk", self._track)
        self.panel.on("OUTPut:TRACk?", self._tracking)
        self.panel.setting("SYSTem:ONOFFSync", self, "switches_pair", WORD_SWITCH)
        self.rail_setting("TIMEr[:STATe]", "timed", WORD_SWITCH)
        self.rail_setting("DELAY[:STATe]", "delayed", WORD_SWITCH)
        self.rail_setting("OUTPut:OVP[:STATe]", "protected", WORD_SWITCH)
        self.rail_setting("OUTPut:OVP:VALue", "protection", Number(0.01, 33))

    def reset(self) -> None:
        super().reset()
        self.switches_pair = False

    def _is_paired(self, rail: Rail) -> bool:
        return any(rail is self.rails[index] for index in self.tracking_pair)

    def _switch(self, command: Command) -> None:
        rail = self.rail(command, 1)
        rail.on = WORD_SWITCH.read(command.word(len(command.arguments) > 1))
        if self.switches_pair and self._is_paired(rail):
            for index in self.tracking_pair:
                self.rails[index].on = rail.on

    def _track(self, command: Command) -> None:
        rail = self.rail(command, 1)
        require(self._is_paired(rail), "Settings conflict; this output cannot track")
        rail.leads = WORD_SWITCH.read(command.word(len(command.arguments) > 1))

    def _tracking(self, command: Command) -> str:
        rail = self.rail(command)
        return WORD_SWITCH.write(rail.leads) if self._is_paired(rail) else "NONE"

    def _applied(self, command: Command) -> str:
        rail = self.rail(command)
        values = meaning(VOLTage=rail.volts, CURRent=rail.current)
        return f"{values.read(command.word(1)):.3f}"
