"""What both supplies do. Only the first output is wired."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, get_args

from tdrsim.mock.faults import Role
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.parameters import Choice, Number, real
from tdrsim.mock.scpi import Command, number, require
from tdrsim.mock.wiring import Wiring

_PREVIOUS_USERS_VOLTS = 5.5
_TIMERS_VOLTS = 1.0


@dataclass
class Rail:
    """``rating`` is the volts furthest from zero, with their sign.

    While it ``leads``, the other output of the tracking pair follows its volts.
    """

    rating: float
    rated_current: float
    volts: float = 0.0
    current: float = 0.0
    on: bool = False
    protection: float = 33.0
    protected: bool = False
    leads: bool = False
    timed: bool = False
    delayed: bool = False

    @property
    def output(self) -> float:
        """A timer or a delayer stays at the first step of its factory programme."""
        if not self.on or self.delayed:
            return 0.0
        return _TIMERS_VOLTS if self.timed else self.volts

    def follow(self, leader: "Rail") -> None:
        self.volts = math.copysign(leader.volts, self.rating) if leader.volts else 0.0


class _Rated(Number):
    """A supply refuses what other instruments would clamp."""

    def read(self, text: str, owner: Any = None) -> float:
        value = super().read(text, owner)
        require(text.isalpha() or value == number(text), "Data out of range", -222)
        return value


_VOLTS = _Rated(lambda rail: min(rail.rating, 0), lambda rail: max(rail.rating, 0))
_CURRENT = _Rated(0, lambda rail: rail.rated_current)


class MockSupply(ABC):
    """``names`` gives the number of each output. It takes ``headroom`` times its ratings."""

    model: Model
    names: Choice
    ratings: tuple[tuple[float, float], ...]
    tracking_pair: tuple[int, int]
    headroom = 1.0
    panel_type = Panel

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.reset()
        self.rails[1].volts, self.selected = _PREVIOUS_USERS_VOLTS, 2
        self._known_volts = self._set_volts()
        wiring.before_playing = self._suffer_a_hand
        self.panel = panel = self.panel_type(self.model, "supply", wiring)
        panel.after_command = self.refresh
        panel.action("*RST", self.reset)
        panel.on("APPLy", self._apply)
        panel.on("MEASure[:VOLTage][:DC]?", lambda command: real(self.rail(command).output))
        panel.setting("INSTrument[:SELect]", self, "selected", self.names)
        panel.setting("INSTrument:NSELect", self, "selected", _Rated(1, 3, whole=True))
        self.rail_setting("[SOURce]:VOLTage[:LEVel][:IMMediate][:AMPLitude]", "volts", _VOLTS)
        self.rail_setting("[SOURce]:CURRent[:LEVel][:IMMediate][:AMPLitude]", "current", _CURRENT)
        self.install()

    @abstractmethod
    def install(self) -> None:
        """Add the family's own commands."""

    def reset(self) -> None:
        self.rails = {
            index: Rail(
                round(self.headroom * volts, 3), round(self.headroom * current, 3), current=current
            )
            for index, (volts, current) in enumerate(self.ratings, start=1)
        }
        self.selected = 1

    def refresh(self) -> None:
        rails = self.rails
        for leader, follower in (self.tracking_pair, self.tracking_pair[::-1]):
            if rails[leader].leads and rails[leader].volts != self._known_volts[leader]:
                rails[follower].follow(rails[leader])
        self._known_volts = self._set_volts()
        for rail in rails.values():
            rail.on &= not (rail.protected and rail.volts > rail.protection)
        self.wiring.set_bias(rails[1].output)
        live = {index: abs(rail.output) for index, rail in rails.items() if rail.on}
        self.wiring.note_live("supply", live)

    def turn_knob(self, volts: float) -> None:
        self.rails[1].volts = min(max(volts, 0.0), self.rails[1].rating)
        self.refresh()

    def rail(self, command: Command, values: int = 0) -> Rail:
        """The output named before a command's ``values``, or else the selected one."""
        named = len(command.arguments) > values
        return self.rails[self.names.read(command.word()) if named else self.selected]

    def rail_setting(self, notation: str, attribute: str, parameter: Number | Choice) -> None:
        def change(command: Command) -> None:
            rail = self.rail(command, 1)
            text = command.word(len(command.arguments) > 1)
            setattr(rail, attribute, parameter.read(text, rail))

        def report(command: Command) -> str:
            if command.arguments and command.word().isalpha():
                return parameter.write(parameter.read(command.word(), self.rail(command, 1)), False)
            return parameter.write(getattr(self.rail(command), attribute), False)

        self.panel.on(notation, change)
        self.panel.on(notation + "?", report)

    def _set_volts(self) -> dict[int, float]:
        return {index: rail.volts for index, rail in self.rails.items()}

    def _suffer_a_hand(self) -> None:
        wired = self.rails[1]
        if wired.on and (fault := self.wiring.schedule.strike("moved bias", get_args(Role))):
            self.turn_knob(wired.volts + fault.volts)

    def _apply(self, command: Command) -> None:
        selected = self.names.read(command.word())
        rail, given = self.rails[selected], len(command.arguments)
        volts = _VOLTS.read(command.word(1), rail) if given > 1 else rail.volts
        current = _CURRENT.read(command.word(2), rail) if given > 2 else rail.current
        rail.volts, rail.current, self.selected = volts, current, selected
