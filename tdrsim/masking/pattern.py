"""The level of every slot that a generator plays: the masked input, and the sync marks around it.

    idle | start mark | idle | masked input | idle | end mark | idle

Slots are numbered from the first of the masked input, so those of the start mark are negative.
Traces that users have saved depend on this layout and on the marks: they must never change.
"""

import copy
import functools
import hashlib

import numpy as np

from tdrsim.checks import Floats, Integers
from tdrsim.errors import InputError
from tdrsim.masking.mask import Mask, spread

MARK_SLOTS = 1024
IDLE_SLOTS = 256
START_MARK = -IDLE_SLOTS - MARK_SLOTS

_SLOTS_AT_ONCE = 1 << 18
_OUTLINED_STEPS, _OUTLINED_NODES = 64, 8


class Pattern:
    """It holds the inputs alone, and works out any stretch of slots on demand."""

    def __init__(self, mask: Mask, inputs: Floats, *, marked: bool = False) -> None:
        self.marked, self.nodes = marked, mask.nodes
        self._values, _ = mask.gather(inputs)
        self._weights, self._bias = mask.scaled(1.0, 0.0)
        self.steps = len(self._values)
        self.slots = self.steps * self.nodes
        self.end_mark = self.slots + IDLE_SLOTS

    @property
    def played(self) -> range:
        """Every slot of the marked waveform. Its end leaves time for a late response."""
        tail = max(IDLE_SLOTS, 4 * self.nodes)
        return range(START_MARK - IDLE_SLOTS, self.end_mark + MARK_SLOTS + tail)

    def with_marks(self, marked: bool) -> "Pattern":
        _ = self.extent  # Worked out once, for both.
        pattern = copy.copy(self)
        pattern.marked = marked
        return pattern

    def rows(self, steps: slice | Integers) -> Floats:
        """The masked input of some steps, (steps, nodes)."""
        values = self._values[steps]
        masked = np.empty((len(values), self.nodes))
        spread(values, self._weights, self._bias, masked.reshape(-1))
        return masked

    def levels(self, start: int, stop: int) -> Floats:
        levels = np.zeros(stop - start)
        first, last = max(start // self.nodes, 0), min(-(-stop // self.nodes), self.steps)
        if first < last:
            _paste(levels, self.rows(slice(first, last)).ravel(), first * self.nodes - start)
        if self.marked:
            for mark, place in zip(self.marks, (START_MARK, self.end_mark), strict=True):
                _paste(levels, mark, place - start)
        return levels

    @functools.cached_property
    def extent(self) -> tuple[float, float, float, float]:
        """The masked input's least, greatest, mean and standard deviation."""
        least, greatest, total, squares = np.inf, -np.inf, 0.0, 0.0
        at_once = max(_SLOTS_AT_ONCE // self.nodes, 1)
        for start in range(0, self.steps, at_once):
            levels = self.rows(slice(start, start + at_once))
            least, greatest = min(least, levels.min()), max(greatest, levels.max())
            total, squares = total + levels.sum(), squares + np.square(levels).sum()
        if not least < greatest:
            raise InputError("The masked input never changes, so there is nothing to play or find.")
        mean = total / self.slots
        return least, greatest, mean, float(np.sqrt(max(squares / self.slots - mean**2, 0)))

    @functools.cached_property
    def marks(self) -> tuple[Floats, Floats]:
        """Two runs of four random levels, as strong as the input and within its range.

        They are drawn from a coarse outline of the masked input, so that the trace of another
        experiment, however alike, has other marks.
        """
        least, greatest, mean, deviation = self.extent
        low, high = max(least, mean - 1.5 * deviation), min(greatest, mean + 1.5 * deviation)
        steps = np.unique(np.arange(_OUTLINED_STEPS) * self.steps // _OUTLINED_STEPS)
        outline = self.rows(steps)[:, :_OUTLINED_NODES] > mean + 0.321 * deviation
        # From a hash, whose bytes no library version can change.
        digest = hashlib.shake_128(b"%d:" % self.slots + outline.tobytes()).digest(2 * MARK_SLOTS)
        levels = np.linspace(low, high, 4)[np.frombuffer(digest, np.uint8) % 4]
        return levels[:MARK_SLOTS], levels[MARK_SLOTS:]


def _paste(into: Floats, values: Floats, at: int) -> None:
    start, stop = max(at, 0), min(at + len(values), len(into))
    if start < stop:
        into[start:stop] = values[start - at : stop - at]
