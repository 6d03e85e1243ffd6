"""The part of a slot that becomes a state."""

from collections.abc import Sequence

from tdrsim.core.errors import InputError

Window = tuple[float, float]
DEFAULT_WINDOW: Window = (0.5, 0.9)


def as_window(window: Sequence[float]) -> Window:
    if len(window) != 2 or not 0 <= window[0] <= window[1] <= 1:
        raise InputError(
            f"The window is {list(window)}. Give its start and end as fractions of a slot, "
            "in order and from 0 to 1, such as [0.5, 0.9]."
        )
    return float(window[0]), float(window[1])
