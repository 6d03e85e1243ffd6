"""Keysight E3631A. Its one switch acts on all three outputs."""

from tdrsim.drivers.leftovers import require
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
        self._select(self.wiring.channel)
        return self.number("VOLT?"), self.number("CURR?")

    def output_setting(self, on: bool) -> Setting:
        return setting("OUTP", on)

    def measure_query(self) -> str:
        return f"MEAS:VOLT? {_OUTPUTS[self.wiring.channel - 1]}"

    def refuse_leftovers(self) -> None:
        if _OUTPUTS[self.wiring.channel - 1] != "P6V":
            require(self, setting("OUTP:TRAC", False), "has P25V and N25V track each other")

    def outputs_sharing_switch(self) -> dict[str, float]:
        others = {}
        for channel, name in enumerate(_OUTPUTS, 1):
            if channel != self.wiring.channel:
                self._select(channel)
                others[name] = self.number("VOLT?")
        return {name: volts for name, volts in others.items() if volts}

    def _select(self, channel: int) -> None:
        selection = setting("INST:NSEL", channel)
        self.link.write(selection.command)
        self.read_back([selection])
