"""Whether a reservoir forgets how it began. The scores of one that does not mean nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError

NOT_FORGETTING = (
    "The reservoir does not forget its past: under the same input, runs that began differently "
    "stay apart. It oscillates, is chaotic or has several resting states, so its scores mean "
    "nothing. Lower the gain of its feedback."
)

STEPS_TO_FORGET = 800
"""How many passes through its feedback a reservoir is given."""

Advance = Callable[[Floats, Any], tuple[Floats, Any]]

_STRETCHES = 16
_VALUES_AT_ONCE = 1 << 20
_GONE = 1e-7
_NUDGE = 1e-11
_CHAOTIC_GROWTH = 1e6


def forgets_its_start(
    advance: Advance, features: int, inputs: Floats, other_starts: Sequence[Any], steps: int
) -> bool:
    """Judge from up to ``steps`` of the inputs, which are repeated if there are fewer."""
    if not len(inputs):
        return True
    at_once = min(max(_VALUES_AT_ONCE // features, 1), -(-steps // _STRETCHES))
    pieces = [
        inputs[np.arange(start, start + at_once) % len(inputs)]
        for start in range(0, steps, at_once)
    ]
    try:
        return _converges(advance, pieces, other_starts) and not _has_bursts(advance, pieces)
    except BlowUpError:
        return False


def _converges(advance: Advance, pieces: list[Floats], other_starts: Sequence[Any]) -> bool:
    """Whether the gap to runs from other starts vanishes, or is still closing at the end."""
    state, others = None, list(other_starts)
    gaps = []
    for piece in pieces:
        own, state = advance(piece, state)
        gaps.append(0.0)
        for index in reversed(range(len(others))):
            try:
                other, others[index] = advance(piece, others[index])
                gaps[-1] = max(gaps[-1], float(np.abs(other - own).max()))
            except BlowUpError:
                del others[index]  # That start lay outside the domain of f.
        if gaps[-1] <= _GONE * max(gaps):
            return True
    quarters = np.array([part.max(initial=0) for part in np.array_split(np.array(gaps), 4)])
    return bool((quarters[1:] < 0.5 * quarters[:-1]).all())


def _has_bursts(advance: Advance, pieces: list[Floats]) -> bool:
    """Whether a nudge of the inputs is ever blown up: some inputs bring chaos only in spells."""
    random = np.random.default_rng(0)
    state, nudged_state = None, None
    gap, size = 0.0, 0.0
    for piece in pieces:
        own, state = advance(piece, state)
        nudged, nudged_state = advance(
            piece * (1 - _NUDGE * random.random(piece.shape)), nudged_state
        )
        gap, size = max(gap, np.abs(nudged - own).max()), max(size, np.abs(own).max())
    return bool(gap > _CHAOTIC_GROWTH * _NUDGE * size)
