"""Keysight E3631A. Its one switch is taken to act on all three outputs."""

from tdrsim.drivers.links.transport import Dialect
from tdrsim.drivers.scpi import Setting, setting
from tdrsim.drivers.supplies.base import SupplyDriver

_OUTPUTS = ("P6V", "P25V", "N25V")


class E3631a(SupplyDriver):
    dialect = Dialect(clear=b"\x03")
    # Over GPIB the first is an error, which the second clears.
    opening = ("SYST:REM", "*CLS")

    def apply_command(self, volts: str, amperes: str) -> str:
        return f"APPL {_OUTPUTS[self.wiring.channel - 1]},{volts},{amperes}"

    def ask_setting(self) -> tuple[float, float]:
        selection = setting("INST:NSEL", self.wiring.channel)
        self.link.write(selection.command)
        self.read_back([selection])
        return self.number("VOLT?"), self.number("CURR?")

    def output_setting(self, on: bool) -> Setting:
        return setting("OUTP", on)

    def measure_query(self) -> str:
        return f"MEAS:VOLT? {_OUTPUTS[self.wiring.channel - 1]}"
