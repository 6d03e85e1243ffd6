"""Rigol DP800."""

import re

from tdrsim.drivers.leftovers import require
from tdrsim.drivers.scpi import Setting, setting, spell
from tdrsim.drivers.supplies.base import SupplyDriver

# A channel that cannot track answers NONE.
_NOT_TRACKING = re.compile("^(OFF|NONE)$")


class Dp800(SupplyDriver):
    error_query = ":SYST:ERR?"

    @property
    def _output(self) -> str:
        return f"CH{self.wiring.channel}"

    def apply_command(self, volts: str, amperes: str) -> str:
        return f":APPL {self._output},{volts},{amperes}"

    def ask_setting(self) -> tuple[float, float]:
        query = f":APPL? {self._output}"
        return self.number(f"{query},VOLT"), self.number(f"{query},CURR")

    def output_setting(self, on: bool) -> Setting:
        return Setting(f":OUTP {self._output},{spell(on)}", f":OUTP? {self._output}", on)

    def measure_query(self) -> str:
        return f":MEAS:VOLT? {self._output}"

    def refuse_leftovers(self) -> None:
        if self.link.query(f":OUTP:TRAC? {self._output}") != "NONE":
            for channel in range(1, len(self.profile.outputs) + 1):
                untracked = Setting(
                    f":OUTP:TRAC CH{channel},OFF", f":OUTP:TRAC? CH{channel}", _NOT_TRACKING
                )
                require(self, untracked, "has one output track another")
            require(self, setting(":SYST:ONOFFS", False), "switches two outputs together")
        # The timer and the delayer answer for the channel that is selected.
        self.apply(setting(":INST:NSEL", self.wiring.channel))
        require(self, setting(":TIMER", False), f"has a timer set the volts of {self._output}")
        require(self, setting(":DELAY", False), f"has a delayer switch {self._output} on and off")
