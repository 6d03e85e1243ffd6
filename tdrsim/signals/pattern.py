"""The level of every slot that a generator plays: the masked input, and the sync marks around it.

    idle | start mark | idle | masked input | idle | end mark | idle

Slots are numbered from the first of the masked input, so those of the start mark are negative.
Traces that users have saved depend on this layout and on the marks: they must never change.
"""

import copy
import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from tdrsim.core.checks import Floats, Integers
from tdrsim.core.errors import InputError
from tdrsim.signals.mask import Mask
from tdrsim.signals.masked_input import spread

_SLOTS_AT_ONCE = 1 << 18
_OUTLINED_STEPS, _OUTLINED_NODES = 64, 8


@dataclass(frozen=True)
class Marks:
    """The slots of each mark and of each stretch of idle."""

    mark: int
    idle: int
    tail_steps: int
    """The last idle is at least this many input steps, to leave time for a late response."""

    def overhead(self, nodes: int) -> int:
        return 2 * self.mark + 3 * self.idle + max(self.idle, self.tail_steps * nodes)


USUAL_MARKS = Marks(1024, 256, 4)
SHORT_MARKS = Marks(256, 16, 0)
"""For a generator whose whole table is no longer than the usual marks."""


class Pattern:
    """It holds the inputs alone, and works out any stretch of slots on demand."""

    def __init__(
        self, mask: Mask, inputs: Floats, *, marked: bool = False, layout: Marks = USUAL_MARKS
    ) -> None:
        self.marked, self.nodes = marked, mask.nodes
        self.columns, _ = mask.gather(inputs)
        """What each column of the mask reads at each step."""
        self.column_sources = mask.columns
        """Each column's channel and lag."""
        self._weights, self._bias = mask.scaled(1.0, 0.0)
        self.steps = len(self.columns)
        self.slots = self.steps * self.nodes
        self.layout = layout
        self.start_mark, self.end_mark = -layout.idle - layout.mark, self.slots + layout.idle

    @property
    def played(self) -> range:
        """Every slot of the marked waveform."""
        first = self.start_mark - self.layout.idle
        return range(first, first + self.slots + self.layout.overhead(self.nodes))

    @property
    def mark_slots(self) -> tuple[range, ...]:
        starts = (self.start_mark, self.end_mark) if self.marked else ()
        return tuple(range(start, start + self.layout.mark) for start in starts)

    @property
    def known_slots(self) -> range:
        """From mark to mark. Without marks, nothing says what was played around the input."""
        if self.marked:
            return range(self.start_mark, self.end_mark + self.layout.mark)
        return range(self.slots)

    def with_marks(self, marked: bool) -> "Pattern":
        _ = self.extent  # Worked out once, for both.
        pattern = copy.copy(self)
        pattern.marked = marked
        return pattern

    def rows(self, steps: slice | Integers) -> Floats:
        """The masked input of some steps, (steps, nodes)."""
        values = self.columns[steps]
        masked = np.empty((len(values), self.nodes))
        spread(values, self._weights, self._bias, masked.reshape(-1))
        return masked

    def levels(self, start: int, stop: int) -> Floats:
        levels = np.zeros(stop - start)
        first, last = max(start // self.nodes, 0), min(-(-stop // self.nodes), self.steps)
        if first < last:
            _paste(levels, self.rows(slice(first, last)).ravel(), first * self.nodes - start)
        if self.marked:
            for mark, place in zip(self.marks, (self.start_mark, self.end_mark), strict=True):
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
        digest = hashlib.shake_128(b"%d:" % self.slots + outline.tobytes()).digest(
            2 * self.layout.mark
        )
        levels = np.linspace(low, high, 4)[np.frombuffer(digest, np.uint8) % 4]
        return levels[: self.layout.mark], levels[self.layout.mark :]


def _paste(into: Floats, values: Floats, at: int) -> None:
    start, stop = max(at, 0), min(at + len(values), len(into))
    if start < stop:
        into[start:stop] = values[start - at : stop - at]
