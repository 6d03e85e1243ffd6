"""The mask, which spreads one input step over the slots of a delay node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import (
    Floats,
    as_columns,
    as_vector,
    check_count,
    check_not_negative,
    frozen,
)
from tdrsim.core.errors import InputError
from tdrsim.core.limits import check_memory
from tdrsim.core.seeds import random_stream

MAXIMUM_LAG = 100_000


@dataclass(frozen=True, eq=False, init=False)
class Mask:
    """Spreads each input u over the slots of one step, with a weight for each slot.

    In slot i of step n, ``J = Σ_c weights[i, c] · u[n - lag[c], channel[c]] + bias[i]``.
    ``weights`` has shape (nodes,) or (nodes, columns). ``columns`` gives each column's
    (channel, lag); by default column c reads channel c with no lag. Lags are in steps, and inputs
    before the first step are zero.

    The random masks take ``channels`` and ``lags``, and get one column for each pair of them.
    Their ``bias`` is the half-width of a uniform bias column.

    >>> td.Mask([1, -1, 0.5]).apply([2, 4]).tolist()
    [[2.0, -2.0, 1.0], [4.0, -4.0, 2.0]]
    """

    weights: Floats
    bias: Floats
    columns: tuple[tuple[int, int], ...]

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        columns: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        weights = as_columns("The mask", weights)
        nodes, width = weights.shape
        check_count(nodes=nodes)
        bias = np.zeros(nodes) if bias is None else as_vector("The mask's bias", bias, nodes)
        columns = mask_columns(width, [0]) if columns is None else columns
        if len(columns) != width:
            raise InputError(
                f"The mask has {width} column(s) of weights, but its input channels and lags "
                f"make {len(columns)}. Give one column for each channel at each lag."
            )
        for channel, lag in columns:
            check_count(0, channel=channel, lag=lag)
            if lag > MAXIMUM_LAG:
                raise InputError(f"A lag of {lag} steps is above the limit of {MAXIMUM_LAG}.")
        object.__setattr__(self, "weights", frozen(weights))
        object.__setattr__(self, "bias", frozen(bias))
        object.__setattr__(self, "columns", tuple((int(c), int(lag)) for c, lag in columns))

    def __repr__(self) -> str:
        return f"Mask(nodes={self.nodes}, columns={self.columns}, bias={bool(self.bias.any())})"

    @classmethod
    def uniform(
        cls,
        nodes: int,
        *,
        seed: int = 0,
        channels: int = 1,
        lags: Sequence[int] = (0,),
        bias: float = 0.0,
    ) -> Self:
        """Weights uniform on [-1, 1]."""
        shape = _shape(nodes, channels, lags)
        weights = random_stream(seed, "mask").uniform(-1, 1, shape)
        return cls(weights.T, random_bias(nodes, bias, seed), mask_columns(channels, lags))

    @classmethod
    def binary(
        cls,
        nodes: int,
        *,
        seed: int = 0,
        channels: int = 1,
        lags: Sequence[int] = (0,),
        bias: float = 0.0,
    ) -> Self:
        """Weights of -1 and 1."""
        return cls.multilevel(nodes, 2, seed=seed, channels=channels, lags=lags, bias=bias)

    @classmethod
    def multilevel(
        cls,
        nodes: int,
        levels: int,
        *,
        seed: int = 0,
        channels: int = 1,
        lags: Sequence[int] = (0,),
        bias: float = 0.0,
    ) -> Self:
        """Weights drawn from ``levels`` evenly spaced values from -1 to 1."""
        check_count(2, levels=levels)
        drawn = random_stream(seed, "mask").integers(levels, size=_shape(nodes, channels, lags))
        weights = 2 * drawn / (levels - 1) - 1
        return cls(weights.T, random_bias(nodes, bias, seed), mask_columns(channels, lags))

    @classmethod
    def maximum_length(
        cls,
        nodes: int,
        *,
        seed: int = 0,
        channels: int = 1,
        lags: Sequence[int] = (0,),
        bias: float = 0.0,
    ) -> Self:
        """Weights of -1 and 1 from the shortest maximum-length sequence that covers the nodes.

        ``2**k - 1`` nodes get one whole period. Each column starts at a different place in it.
        """
        from scipy.signal import max_len_seq

        width, _ = _shape(nodes, channels, lags)
        sequence = 2.0 * max_len_seq(max(2, int(max(nodes, width)).bit_length()))[0] - 1
        starts = random_stream(seed, "mask").choice(len(sequence), width, replace=False)
        weights = sequence[(np.arange(nodes)[:, np.newaxis] + starts) % len(sequence)]
        return cls(weights, random_bias(nodes, bias, seed), mask_columns(channels, lags))

    @property
    def nodes(self) -> int:
        return len(self.weights)

    @property
    def channels(self) -> int:
        return 1 + max(channel for channel, _ in self.columns)

    def gather(self, inputs: ArrayLike, earlier: Floats | None = None) -> tuple[Floats, Floats]:
        """What each column reads at each step, and the ``earlier`` inputs for the next call."""
        inputs = as_columns("The input", inputs, self.channels)
        longest = max(lag for _, lag in self.columns)
        if earlier is None:
            earlier = np.zeros((longest, self.channels))
        if earlier.shape != (longest, self.channels):
            raise InputError("The state comes from a mask with other lags or channels.")
        joined = np.concatenate([earlier, inputs])
        values = np.empty((len(inputs), len(self.columns)))
        for column, (channel, lag) in enumerate(self.columns):
            values[:, column] = joined[longest - lag : len(joined) - lag, channel]
        return values, joined[len(inputs) :].copy()

    def apply(self, inputs: ArrayLike) -> Floats:
        """The masked input J, of shape (steps, nodes)."""
        from tdrsim.signals.masked_input import spread

        values, _ = self.gather(inputs)
        masked = np.empty((len(values), self.nodes))
        spread(values, *self.scaled(1.0, 0.0), masked.reshape(-1))
        return masked

    def scaled(self, gain: float, offset: float) -> tuple[Floats, Floats]:
        """The weights and bias with which `spread` gives ``gain · J + offset``."""
        return np.ascontiguousarray(gain * self.weights.T), gain * self.bias + offset


def check_mask(mask: object) -> None:
    if not isinstance(mask, Mask):
        raise InputError("The mask must be a Mask. Wrap your own weights: Mask(weights).")


def mask_columns(channels: int, lags: Sequence[int]) -> list[tuple[int, int]]:
    """Every channel at the first lag, then every channel at the next."""
    return [(channel, lag) for lag in lags for channel in range(channels)]


def random_bias(nodes: int, half_width: float, seed: int) -> Floats:
    check_not_negative(bias=half_width)
    return half_width * random_stream(seed, "mask bias").uniform(-1, 1, nodes)


def _shape(nodes: int, channels: int, lags: Sequence[int]) -> tuple[int, int]:
    """Columns first, so that adding a column leaves the earlier ones as they were."""
    check_count(nodes=nodes, channels=channels)
    width = channels * len(lags)
    check_memory(32 * nodes * width, f"A mask of {nodes} nodes", "Use fewer nodes.")
    return width, nodes
