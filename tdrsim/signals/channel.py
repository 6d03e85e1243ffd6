"""What an oscilloscope captured."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError, suggest


@dataclass(frozen=True, eq=False, repr=False)
class Channel:
    """Evenly spaced samples: ``value = gain * code + offset`` at time ``start + index * dt``.

    Times are in seconds, and values in ``unit``. ``codes`` keep their source's type, and may be
    mapped from its file. ``dt`` is None if the source has no time base, and ``unit`` is empty if it
    states none. A sample that the scope marked as beyond its range is an infinite code.

    >>> td.Channel("CH1", np.array([0, 1, 2]), dt=1e-9, gain=0.5, offset=1.0).values
    array([1. , 1.5, 2. ])
    """

    name: str
    codes: NDArray[Any]
    dt: float | None
    gain: float = 1.0
    offset: float = 0.0
    unit: str = "V"
    start: float = 0.0

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return f"Channel({self.name!r}, {len(self)} samples, dt={self.dt}, unit={self.unit!r})"

    @property
    def values(self) -> Floats:
        """Every sample, scaled. It takes 8 bytes a sample, each time it is asked for."""
        values: Floats = np.multiply(self.codes, self.gain, dtype=np.float64)
        values += self.offset
        return values


@dataclass(frozen=True, eq=False)
class Trace:
    """The channels of one capture.

    With several ``segments``, a channel holds them end to end, though time jumps between them.
    With ``peak_detect``, its samples are the least and greatest values of each interval in turn.

    >>> trace = td.Trace("by hand", "arrays", (td.Channel("CH1", np.zeros(100), dt=1e-9),))
    >>> len(trace.channel("ch1"))
    100
    """

    source: str
    format: str
    channels: tuple[Channel, ...]
    segments: int = 1
    peak_detect: bool = False

    def channel(self, key: str | int) -> Channel:
        """Text is a name, in any letter case, or else a number from 1. An int is a number."""
        names = [channel.name for channel in self.channels]
        if isinstance(key, str):
            found = [at for at, name in enumerate(names) if name == key]
            found = found or [at for at, n in enumerate(names) if n.casefold() == key.casefold()]
            if len(found) == 1:
                return self.channels[found[0]]
            if found:
                raise InputError(
                    f"{self.source} has {len(found)} channels named {key!r}. "
                    f"Give the channel's number, such as {found[0] + 1}."
                )
        if str(key).isdecimal() and 1 <= int(key) <= len(names):
            channel = self.channels[int(key) - 1]
            # Of channels named 1 and 3, neither is "2".
            if not (isinstance(key, str) and channel.name.isdecimal()):
                return channel
        raise InputError(f"{self.source} has no channel {key!r}. {suggest(str(key), names)}")
