"""One seed, with a separate stream of random numbers for each purpose."""

import zlib

import numpy as np

from tdrsim.core.checks import check_count


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator that depends on ``seed`` and ``purpose`` alone.

    Drawing a longer task therefore leaves the mask and the noise as they were.
    """
    check_count(0, seed=seed)
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed])
