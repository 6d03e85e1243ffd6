"""A channel's volts: the probe before it, and the window that it can record."""

import math
from dataclasses import dataclass, replace
from typing import Any

from tdrsim.drivers.driver import Driver
from tdrsim.drivers.scpi import spell
from tdrsim.signals.channel import Channel


@dataclass(frozen=True)
class ProbeScaling:
    """Volts at the tip are ``applied * remaining`` times those at the scope's connector.

    The scope has put ``applied`` into all its volts, as it does for a probe that it senses.
    """

    applied: float = 1.0
    remaining: float = 1.0

    def at_tip(self, channel: Channel) -> Channel:
        factor = self.remaining
        return replace(channel, gain=factor * channel.gain, offset=factor * channel.offset)


@dataclass(frozen=True)
class Vertical:
    """The headers that place a channel's window: ``scale_divisions`` is how many divisions the
    scale's value covers, and ``offset_sign`` times the offset is the volts at the centre.

    ``probe`` sets the probe factor. ``sensed_gain`` reads a sensed probe's gain, on a scope that
    applies it on top of that factor.
    """

    scale: str
    offset: str
    divisions: int = 8
    scale_divisions: int = 1
    offset_sign: int = 1
    probe: str | None = None
    sensed_gain: str | None = None

    def reset_probe(
        self, scope: Driver[Any, Any], channel: int, settings: dict[str, Any]
    ) -> tuple[float, float]:
        """Ask for a factor of 1. Return the factor that it keeps, and that of a sensed probe."""

        def read(header: str | None) -> float:
            if header is None:
                return 1.0
            header = header.format(channel)
            if not 0 < (value := scope.number(f"{header}?")) < math.inf:
                raise scope.link.unexpected(f"{header}?", value)
            settings[header.lstrip(":")] = value
            return value

        if self.probe:
            scope.link.write(f"{self.probe.format(channel)} 1")
            # A sensed probe's factor cannot be changed, which is an error on some.
            scope.pop_errors()
        return read(self.probe), 1 / read(self.sensed_gain)

    def place(
        self,
        scope: Driver[Any, Any],
        channel: int,
        scale: float,
        centre: float,
        settings: dict[str, Any],
    ) -> tuple[float, float]:
        """Ask for ``scale`` volts a division about ``centre``, and return the window it took."""
        scale_header, offset_header = self.scale.format(channel), self.offset.format(channel)
        scope.link.write(f"{scale_header} {spell(scale * self.scale_divisions)}")
        scope.link.write(f"{offset_header} {spell(self.offset_sign * centre)}")
        # A value that is out of range is an error on some, and the read-back decides.
        scope.pop_errors()
        held, offset = scope.number(f"{scale_header}?"), scope.number(f"{offset_header}?")
        settings |= {scale_header.lstrip(":"): held, offset_header.lstrip(":"): offset}
        half = held / self.scale_divisions * self.divisions / 2
        return self.offset_sign * offset - half, self.offset_sign * offset + half
