"""Rigol DP800."""

from tdrsim.drivers.scpi import Setting, spell
from tdrsim.drivers.supplies.base import SupplyDriver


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
