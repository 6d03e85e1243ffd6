"""Nonlinear vector autoregression: a baseline with no reservoir at all."""

import functools
import itertools
import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.checks import Floats, Integers, as_columns
from tdrsim.core.compiling import kernel
from tdrsim.core.errors import BlowUpError, InputError
from tdrsim.core.parameters import Count, check_arguments
from tdrsim.reservoirs.discrete import DiscreteState, empty_states, resume
from tdrsim.signals.mask import Mask, mask_columns

MAX_FEATURES = 50_000


@dataclass(frozen=True)
class NVAR:
    """The last ``taps`` inputs, ``stride`` steps apart, then their products up to ``degree``.

    Only the latest ``product_taps`` of them, by default all, enter the products.

    >>> td.NVAR(2).run([2.0, 3.0])[-1].tolist()
    [3.0, 2.0, 9.0, 6.0, 4.0]
    """

    taps: Count
    _: KW_ONLY
    degree: Count = 2
    stride: Count = 1
    channels: Count = 1
    product_taps: Count | None = None

    def __post_init__(self) -> None:
        check_arguments(type(self), vars(self))
        if (self.product_taps or 0) > self.taps:
            raise InputError(f"product_taps is {self.product_taps}. Give {self.taps} or fewer.")
        if self.degree > 20 or self.features > MAX_FEATURES:
            raise InputError(
                f"An NVAR of {self.taps} taps and degree {self.degree} is above the limit of "
                f"degree 20 and {MAX_FEATURES} features. Lower taps, product_taps or degree."
            )

    @property
    def features(self) -> int:
        return self.taps * self.channels + count_products(self._factors, self.degree)

    def run(self, inputs: ArrayLike) -> Floats:
        return self.advance(inputs)[0]

    def advance(
        self, inputs: ArrayLike, state: DiscreteState | None = None
    ) -> tuple[Floats, DiscreteState]:
        state = resume(state, self.features)
        values, earlier = self._lags.gather(inputs, state.earlier_inputs)
        states = empty_states(len(values), self.features)
        states[:, : values.shape[1]] = values
        _multiply(states, self._products)
        if not np.isfinite(states).all():
            at = state.steps + int(np.isfinite(states).all(axis=1).argmin())
            raise BlowUpError(f"The products overflow at input step {at}. Scale the inputs.", at)
        return states, DiscreteState(state.last, earlier, state.steps + len(states))

    def forgets(self, inputs: ArrayLike) -> bool:
        as_columns("The input", inputs, self.channels)
        return True

    @property
    def _factors(self) -> int:
        return (self.product_taps or self.taps) * self.channels

    @functools.cached_property
    def _lags(self) -> Mask:
        columns = mask_columns(self.channels, range(0, self.taps * self.stride, self.stride))
        return Mask(np.ones((1, len(columns))), columns=columns)

    @functools.cached_property
    def _products(self) -> Integers:
        """For each product, the two earlier columns that it is made of."""
        columns: dict[tuple[int, ...], int] = {(at,): at for at in range(self.taps * self.channels)}
        pairs = []
        for degree in range(2, self.degree + 1):
            for factors in itertools.combinations_with_replacement(range(self._factors), degree):
                pairs.append((columns[factors[:-1]], factors[-1]))
                columns[factors] = len(columns)
        return np.array(pairs, np.int64).reshape(-1, 2)


def count_products(factors: int, degree: int) -> int:
    return math.comb(factors + degree, degree) - 1 - factors


@kernel
def _multiply(states: Floats, pairs: Integers) -> None:
    first = states.shape[1] - len(pairs)
    for row in states:
        for index in range(len(pairs)):
            row[first + index] = row[pairs[index, 0]] * row[pairs[index, 1]]
