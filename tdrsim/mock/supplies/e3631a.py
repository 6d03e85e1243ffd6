"""Keysight E3631A."""

from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import SWITCH, meaning
from tdrsim.mock.scpi import Command, require
from tdrsim.mock.supplies.supply import MockSupply

_DEVICE_CLEAR = b"\x03"


class _LocalPanel(Panel):
    """It takes no setting until it is in remote mode."""

    remote = False

    def answer(self, message: bytes) -> bytes:
        return super().answer(message.rpartition(_DEVICE_CLEAR)[2])

    def carry_out(self, command: Command) -> str | bytes | None:
        harmless = command.header.endswith("?") or command.header.startswith((":SYST", ":*CLS"))
        require(self.remote or harmless, "Command not allowed in local", 550)
        return super().carry_out(command)


class MockE3631A(MockSupply):
    """One switch serves all three outputs."""

    model = Model(
        "e3631a",
        "HEWLETT-PACKARD,E3631A,TDRSIM-MOCK-15,2.1-5.0-1.0",
        links=("serial", "socket", "vxi11"),
        terminator=b"\r\n",
        serial=(9600, 2),
        longest_message=1024,
    )
    panel_type = _LocalPanel
    names = meaning(P6V=1, P25V=2, N25V=3)
    ratings = ((6, 5), (25, 1), (-25, 1))
    tracking_pair = (2, 3)
    headroom = 1.03

    def install(self) -> None:
        panel = self.panel
        panel.offer_error_queue('+0,"No error"')
        panel.action("SYSTem:REMote", lambda: setattr(panel, "remote", True))
        panel.action("SYSTem:LOCal", lambda: setattr(panel, "remote", False))
        panel.setting("OUTPut[:STATe]", self, "on", SWITCH)
        panel.setting("OUTPut:TRACk[:STATe]", self, "tracking", SWITCH)
        panel.on("APPLy?", self._applied)

    @property
    def on(self) -> bool:
        return self.rails[1].on

    @on.setter
    def on(self, value: bool) -> None:
        for rail in self.rails.values():
            rail.on = value

    @property
    def tracking(self) -> bool:
        return self.rails[2].leads

    @tracking.setter
    def tracking(self, value: bool) -> None:
        self.rails[2].leads = self.rails[3].leads = value
        if value:
            self.rails[3].follow(self.rails[2])

    def _applied(self, command: Command) -> str:
        rail = self.rail(command)
        return f'"{rail.volts:.6f},{rail.current:.6f}"'
