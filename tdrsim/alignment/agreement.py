"""Whether measurements of the same rows differ by no more than noise explains."""

import math
from collections.abc import Sequence

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.signals.state_noise import variation

_USUAL_SHARE, _UNKNOWN_NOISE_SHARE = 0.05, 0.15


class DisagreementError(InputError):
    """Two measurements of the same thing differ."""


def allowed_departure(size: float, samples_per_slot: float, noise: float | None) -> float:
    """The RMS by which one measurement may miss the truth, for states that vary by ``size``."""
    # With few samples a slot, where they happen to fall makes measurements differ.
    allowed: float = (_USUAL_SHARE + 0.5 / samples_per_slot**1.5) * size
    return allowed + (_UNKNOWN_NOISE_SHARE * size if noise is None else 2 * noise)


def departures(cuts: Floats) -> Floats:
    """Of each repeat in (repeats, rows, nodes) from what they share, as RMS about the mean."""
    mean = cuts.mean(axis=0)
    unbiasing = math.sqrt(len(cuts) / (len(cuts) - 1))
    return np.array([unbiasing * variation(cut - mean) for cut in cuts])


def check_repeats(
    cuts: Floats, labels: Sequence[str], rows: range, samples_per_slot: float, noise: float | None
) -> None:
    found, size = departures(cuts), variation(cuts.mean(axis=0))
    allowed = allowed_departure(size, samples_per_slot, noise)
    if found.max() > allowed:
        who = f"{labels[0]} and {labels[1]} differ"
        if len(cuts) > 2:
            who = f"{labels[int(found.argmax())]} differs from the rest"
        raise DisagreementError(
            f"The repeats disagree: in rows {rows.start} to {rows.stop}, {who} by "
            f"{100 * found.max() / size:.0f}% of the states' variation, where noise explains "
            f"{100 * allowed / size:.0f}%. The device drifted or a setting changed, so they are "
            "not averaged."
        )
