"""Normal random numbers that are a function of a key and a count, and so can be drawn in vectors.

The count is hashed as in SplitMix64, and Box and Muller's transform makes two numbers of the hash.
They have single precision, and reach 6.6 standard deviations.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from tdrsim.core import elementary
from tdrsim.core.checks import Floats
from tdrsim.core.compiling import inlined
from tdrsim.core.generated import DOUBLE, SINGLE, WORD, Value
from tdrsim.core.lanes import LANES, LANES_TYPE, store
from tdrsim.core.seeds import random_stream

STREAM = 1 << 44
"""Counts that are this far apart begin streams that no run is long enough to join."""

_GOLDEN, _FIRST_MIXER, _SECOND_MIXER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def noise_key(seed: int, purpose: str = "noise") -> int:
    return int(random_stream(seed, purpose).integers(2**63))


def normal_pair(key: Value, count: Value, ahead: list[int]) -> tuple[Value, Value]:
    """For each entry of ``ahead``, the two numbers at that much after the single ``count``."""
    offsets = [one * _GOLDEN % 2**64 for one in ahead]
    mixed = key.tiled(len(ahead)) + (count * _GOLDEN).tiled(len(ahead))
    mixed += Value(key.builder, mixed.code.type(offsets if len(ahead) > 1 else offsets[0]))
    mixed = (mixed ^ mixed >> 30) * _FIRST_MIXER
    mixed = (mixed ^ mixed >> 27) * _SECOND_MIXER
    mixed ^= mixed >> 31
    low, high = mixed.cast("trunc", WORD), (mixed >> 32).cast("trunc", WORD)
    uniform = (high >> 1).cast("sitofp", SINGLE) * 2.0**-31 + 2.0**-32
    radius = abs(2 * elementary.log(uniform)).call("sqrt")
    half_turns = low.cast("sitofp", SINGLE) * 2.0**-32
    either_way = (radius.cast("bitcast", WORD) ^ high << 31).cast("bitcast", SINGLE)
    cosine = either_way * elementary.quarter_sine(0.5 - abs(half_turns))
    sine = radius * elementary.quarter_sine(half_turns)
    return cosine.cast("fpext", DOUBLE), sine.cast("fpext", DOUBLE)


@intrinsic  # type: ignore[untyped-decorator]
def _lanes_of_normals(_: Any, key: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = normal_pair(Value(builder, values[0]), Value(builder, values[1]), [*range(LANES)])
        return context.make_tuple(builder, signature.return_type, [one.code for one in pair])

    return types.UniTuple(LANES_TYPE, 2)(types.int64, types.int64), generate


@inlined
def fill_normals(key: int, first: int, count: int, rows: int, normals: Floats) -> None:
    """Numbers ``first`` onwards of so many streams. They need an even number of rows, and lanes."""
    width = normals.shape[1]
    for row in range(0, rows, 2):
        for lane in range(0, count, LANES):
            one, other = _lanes_of_normals(key, row * STREAM + first + lane)
            store(normals, row * width + lane, one)
            store(normals, (row + 1) * width + lane, other)
