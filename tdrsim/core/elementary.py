"""Elementary functions as branch-free polynomials, good to a few units in the last place.

A call into the C library stops a loop from vectorising, and costs ten times as much.
"""

import math

import numpy as np

from tdrsim.core.compiling import inlined

# Taylor coefficients, highest power first, of sin(πr)/r and 2 artanh(s)/s.
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10))[
    ::-1
]
_LOGARITHM = tuple(2 / k for k in range(21, 0, -2))
_PADE = [math.comb(6, k) / math.perm(12, k) for k in range(7)]
_PADE_EVEN, _PADE_ODD = tuple(_PADE[6::-2]), tuple(_PADE[5::-2])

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
def _exponential(z: float) -> tuple[float, float, float]:
    """``exp(z) = scale · (even + odd) / (even - odd)``, by Padé's approximant.

    Callers fold that division into their own. z is held within ±700, so all three are finite.
    """
    z = 700.0 if z > 700.0 else z  # Unlike min and max, these keep a NaN.
    z = -700.0 if z < -700.0 else z
    shifted = z * (1 / math.log(2)) + _WHOLE_NUMBER_SHIFT
    doublings = shifted - _WHOLE_NUMBER_SHIFT
    rest = z - doublings * _LN2_HIGH - doublings * _LN2_LOW
    scale = float(np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64))
    square = rest * rest
    return scale, _polynomial(_PADE_EVEN, square), rest * _polynomial(_PADE_ODD, square)


@inlined
def logistic(z: float) -> float:
    """``1 / (1 + exp(-z))``"""
    scale, even, odd = _exponential(-z)
    return (even - odd) / (even - odd + scale * (even + odd))


@inlined
def tanh(z: float) -> float:
    scale, even, odd = _exponential(2.0 * z)
    less, more = scale - 1.0, scale + 1.0
    return (less * even + more * odd) / (more * even + less * odd)


@inlined
def log(z: float) -> float:
    """The natural logarithm of a positive, normal z. Zero gives about -709."""
    bits = np.float64(z).view(np.int64)
    doublings = (bits - _SQUARE_ROOT_HALF_BITS) >> 52
    mantissa = float(np.int64(bits - (doublings << 52)).view(np.float64))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(np.int32(doublings)) * math.log(2) + ratio * _polynomial(_LOGARITHM, ratio * ratio)
