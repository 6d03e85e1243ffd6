"""Telling of many points along a key in a few lines."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdrsim.core.checks import Integers
from tdrsim.experiment.writer import shown

OSCILLATION_CHANGES = "Undriven, it starts or stops oscillating"
CHAOS_CHANGES = "Driven, it starts or stops being chaotic"

_CHANGES_SHOWN = 4


def evenly(count: int, most: int) -> Integers:
    return np.rint(np.linspace(0, count - 1, min(count, most))).astype(np.int64)


def changes(what: str, key: str, values: list[Any], results: Sequence[float | None]) -> list[str]:
    """A sentence on where the results pass from zero to more, or back, if they do."""
    known = [
        (value, one > 0) for value, one in zip(values, results, strict=True) if one is not None
    ]
    places = [
        f"between {shown(key, first, digits=5)} and {shown(key, second, digits=5)}"
        for (first, before), (second, after) in itertools.pairwise(known)
        if before != after
    ]
    more = f", and {len(places) - _CHANGES_SHOWN} more times" * (len(places) > _CHANGES_SHOWN)
    return [f"{what} with {key} {', '.join(places[:_CHANGES_SHOWN])}{more}."] * bool(places)
