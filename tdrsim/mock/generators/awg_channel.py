"""One channel of a Tektronix AWG, and the waveforms that it plays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.mock.scpi import Command, require
from tdrsim.mock.signals import Waveform


class Stored:
    """An entry of the waveform list. What it plays is worked out once for each change."""

    def __init__(self, points: int) -> None:
        self.values, self.markers = np.zeros(points, np.float32), np.zeros(points, np.uint8)
        self._played: tuple[int, Waveform, Waveform] | None = None

    def write(self, array: NDArray[Any], command: Command, data: NDArray[Any]) -> bool:
        """Whether the data reach the end."""
        first = command.integer(1) if len(command.arguments) > 1 else 0
        count = command.integer(2) if len(command.arguments) > 2 else len(data)
        require(count == len(data), "Invalid block data; not the size stated", -161)
        require(0 <= first <= len(array) - count, "Data out of range", -222)
        array[first : first + count], self._played = data, None
        return first + count == len(array)

    def played(self, bits: int, marker_bit: int) -> tuple[Waveform, Waveform]:
        if self._played is None or self._played[0] != bits:
            marker = Waveform(np.where(self.markers & (1 << marker_bit), np.int8(1), np.int8(-1)))
            self._played = bits, Waveform.rounded(self.values, bits), marker
        return self._played[1:]


@dataclass(frozen=True, eq=False)
class SignalPath:
    """The ranges of its volts, into 50 ohm. One that has no ``offsets`` refuses the setting."""

    amplitudes: tuple[float, float]
    offsets: tuple[float, float] | None = None
    passes_dc: bool = True


@dataclass
class Marker:
    """Volts into 50 ohm, and where it rests while the channel waits."""

    high: float = 1.0
    low: float = 0.0
    waits_at: str = "LOW"


@dataclass
class AwgChannel:
    path: SignalPath
    amplitude: float
    bits: int
    offset: float = 0.0
    bias: float = 0.0
    biased: bool = False
    on: bool = False
    name: str = ""
    triggered: bool = False
    trigger: str = "ATR"
    waits_at_first_point: bool = False
    connected_when_stopped: bool = True

    @property
    def level(self) -> float:
        """The steady volts that its path adds."""
        if not self.path.passes_dc:
            return self.bias * self.biased
        return float(np.clip(self.offset, *self.path.offsets or (0, 0)))
