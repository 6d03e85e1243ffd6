"""Elementary functions as branch-free polynomials, good to a few units in the last place.

A call into the C library stops a loop from vectorising, and costs ten times as much.
"""

import math

import numpy as np

from tdrsim.compiling import inlined

# Taylor coefficients, highest power first, of sin(πr)/r, (eʳ - 1)/r and 2 artanh(s)/s.
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10))[
    ::-1
]
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_LOGARITHM = tuple(2 / k for k in range(21, 0, -2))

# ln 2 in two parts, the first short enough that its whole multiples are exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06
# Adding this leaves a small whole number in the lowest bits of a float.
_WHOLE_NUMBER_SHIFT = 1.5 * 2.0**52
_SQUARE_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def sine_squared(z: float) -> float:
    turns = z * (1 / math.pi)
    rest: float = turns - np.rint(turns)
    sine = rest * _polynomial(_SINE, rest * rest)
    return sine * sine


@inlined
def exp_minus_one(z: float) -> float:
    """``exp(z) - 1``, with z held within ±700 so that the result stays finite."""
    z = 700.0 if z > 700.0 else z  # Unlike min and max, these keep a NaN.
    z = -700.0 if z < -700.0 else z
    doublings: float = np.rint(z * (1 / math.log(2)))
    rest = z - doublings * _LN2_HIGH - doublings * _LN2_LOW
    bits = np.float64(doublings + _WHOLE_NUMBER_SHIFT).view(np.int64)
    scale = float(np.int64((bits + 1023) << 52).view(np.float64))
    return scale * (rest * _polynomial(_EXPONENTIAL, rest)) + (scale - 1.0)


@inlined
def tanh(z: float) -> float:
    grown = exp_minus_one(2.0 * z)
    return grown / (grown + 2.0)


@inlined
def log(z: float) -> float:
    """The natural logarithm of a positive, normal z. Zero gives about -709."""
    bits = np.float64(z).view(np.int64)
    doublings = (bits - _SQUARE_ROOT_HALF_BITS) >> 52
    mantissa = float(np.int64(bits - (doublings << 52)).view(np.float64))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(np.int32(doublings)) * math.log(2) + ratio * _polynomial(_LOGARITHM, ratio * ratio)
