"""The procedure that every bias supply follows. A family supplies the commands."""

import math
from abc import ABC, abstractmethod
from typing import Annotated, ClassVar

from pydantic import Field

from tdrsim.core.parameters import Volts
from tdrsim.drivers.contracts import SafetyError
from tdrsim.drivers.driver import Driver
from tdrsim.drivers.links.link import Link
from tdrsim.drivers.profiles import Profile
from tdrsim.drivers.scpi import Setting
from tdrsim.drivers.series import SLACK
from tdrsim.drivers.wiring import SupplyWiring

_STEP = 0.001


class SupplyProfile(Profile):
    """``outputs`` holds the volts that each channel reaches from zero, with their sign."""

    outputs: Annotated[tuple[Volts, ...], Field(min_length=1)]
    resolution: Volts = _STEP


class SupplyDriver(Driver[SupplyWiring, SupplyProfile], ABC):
    role = "supply"
    profile_type: ClassVar[type[Profile]] = SupplyProfile

    def __init__(self, link: Link, wiring: SupplyWiring, profile: SupplyProfile) -> None:
        super().__init__(link, wiring, profile)
        self.check_channel("channel", wiring.channel, len(profile.outputs))
        reach = profile.outputs[wiring.channel - 1]
        self.range = (min(reach, 0.0), max(reach, 0.0))

    @abstractmethod
    def apply_command(self, volts: str, amperes: str) -> str: ...

    @abstractmethod
    def ask_setting(self) -> tuple[float, float]:
        """The volts and the current limit that the wired output is set to."""

    @abstractmethod
    def output_setting(self, on: bool) -> Setting: ...

    @abstractmethod
    def measure_query(self) -> str: ...

    def refuse_leftovers(self) -> None:
        """Raise if setting the wired output would move another, or something else may move it."""

    def outputs_sharing_switch(self) -> dict[str, float]:
        """The other outputs that its switch acts on, and their volts, unless those are zero."""
        return {}

    def check(self) -> None:
        super().check()
        with self.operation():
            self.refuse_leftovers()
            self._refuse_shared_switch()

    def state(self) -> tuple[bool, float]:
        with self.operation():
            return self._output_is_on(), self.ask_setting()[0]

    def set(self, volts: float) -> float:
        self._guard(volts, "The bias would be")
        if not self.range[0] <= volts <= self.range[1]:
            raise self.refusal(
                f"gives {self.range[0]:g} to {self.range[1]:g} V on channel "
                f"{self.wiring.channel}, not {volts:g} V. Change the bias, or the channel."
            )
        with self.operation():
            self.pop_errors()
            return self._set(volts)

    def switch(self, on: bool) -> None:
        if not on:
            self._switch_off()
            return
        _, volts = self.state()
        self._guard(volts, "The output stays off, since the supply is set to")
        with self.operation():
            self.pop_errors()
            self._refuse_shared_switch()
            # The current limit may still be the last user's.
            self._set(volts)
            self.apply(self.output_setting(True))

    def measure(self) -> float:
        with self.operation():
            return self.number(self.measure_query())

    def _output_is_on(self) -> bool:
        return self.is_on(str(self.output_setting(True).query))

    def _refuse_shared_switch(self) -> None:
        if not self._output_is_on() and (others := self.outputs_sharing_switch()):
            listed = " and ".join(f"{name} at {volts:g} V" for name, volts in others.items())
            raise self.refusal(
                f"has one switch for all its outputs, so the bias would also switch on {listed}. "
                "Set the other outputs to 0 V or, if they are meant to be on, switch the supply "
                "on by hand first."
            )

    def _switch_off(self) -> None:
        def attempt() -> bool:
            if self._output_is_on() and self.outputs_sharing_switch():
                # The switch would cut whatever the other outputs feed.
                self.pop_errors()
                self._apply(0.0)
                return True
            self.link.write(self.output_setting(False).command)
            return not self._output_is_on()

        self.make_safe(attempt)

    def _guard(self, volts: float, subject: str) -> None:
        if not self.wiring.min_volts <= volts <= self.wiring.max_volts:
            raise SafetyError(
                f"{subject} {volts:g} V, outside min_volts = {self.wiring.min_volts:g} V to "
                f"max_volts = {self.wiring.max_volts:g} V. Set a bias between them."
            )

    def _set(self, volts: float) -> float:
        # Kept to whole steps inside the limits, so that the supply's own rounding cannot cross one.
        step = max(self.profile.resolution, _STEP)
        low = step * math.ceil(self.wiring.min_volts / step - SLACK)
        high = step * math.floor(self.wiring.max_volts / step + SLACK)
        rounded = round(min(max(volts, low), high), 3)
        self._guard(rounded, f"In the supply's steps of {step:g} V, the bias would be")
        return self._apply(rounded)

    def _apply(self, volts: float) -> float:
        self.refuse_leftovers()
        limit = self.wiring.current_limit
        # No exponents: a message that is cut short must not stand for a larger value.
        self.send(self.apply_command(f"{volts + 0.0:.3f}", f"{limit:.4f}"))
        held, amperes = self.ask_setting()
        if abs(held - volts) > self.profile.resolution or abs(abs(amperes) - limit) > _STEP:
            raise self.refusal(
                f"is set to {held:g} V and {amperes:g} A after being asked for {volts:g} V and "
                f"{limit:g} A. Check that nobody else is using it."
            )
        return held
