"""A Numba type for many floats that are worked on at once, held in vector registers.

Numba vectorises long, simple loops by itself. The kernels' loops are short and nested, and
with this type they run at the same speed whatever their bounds, from one compilation. LLVM
lowers it to whichever vector instructions the processor has.

`load` and `store` index an array as if it were flat and check nothing: an array needs
``LANES`` spare values after the last one in use.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import inlined
from tdrsim.core.generated import Memory, Value, counting

LANES = 32
_HUGE_PAGE = 1 << 18  # In floats.

Lanes = Any  # Lanes exist only inside compiled code.

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES_TYPE = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return LANES_TYPE(array, types.intp), generate


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, types.intp, LANES_TYPE), generate


def _gather(_: Any, array: Any, indices: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        places = context.make_array(indices)(context, builder, values[1]).data
        word = ir.IntType(32)
        words = builder.bitcast(builder.gep(places, [values[2]]), word.as_pointer())
        lanes = ir.Constant(_VECTOR, ir.Undefined)
        # Loads set the pace, so two indices come in one.
        for lane in range(LANES):
            pair = builder.load(builder.gep(words, [word(lane // 2)]), align=2)
            half = builder.lshr(pair, word(16)) if lane % 2 else builder.and_(pair, word(0xFFFF))
            index = builder.zext(half, ir.IntType(64))
            value = builder.load(builder.gep(data, [index]))
            lanes = builder.insert_element(lanes, value, word(lane))
        return lanes

    return LANES_TYPE(array, indices, types.intp), generate


def _filled(_: Any, scalar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return Value(builder, values[0]).tiled(LANES).code

    return LANES_TYPE(types.float64), generate


def _multiply_add(_: Any, total: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(values[1], values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return LANES_TYPE(LANES_TYPE, LANES_TYPE, LANES_TYPE), generate


def _add_weighted(_: Any, total: Any, weights: Any, values: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, passed: Any) -> Any:
        factors, terms = (
            Memory(builder, context.make_array(kind)(context, builder, one).data)
            for kind, one in zip((weights, values), passed[1:3], strict=True)
        )
        first, count, at, stride = (
            Value(builder, builder.extract_value(passed[3], one)) for one in range(4)
        )
        carried = [Value(builder, passed[0]), at]
        with counting(first, first + count, carried=carried) as index:
            product = factors.load(index).tiled(LANES) * terms.load(carried[1], LANES)
            carried[:] = carried[0] + product, carried[1] + stride
        return carried[0].code

    return LANES_TYPE(LANES_TYPE, weights, values, types.UniTuple(types.intp, 4)), generate


load: Callable[[Any, int], Lanes] = intrinsic(_load)
store: Callable[[Any, int, Lanes], None] = intrinsic(_store)
gather: Callable[[Any, Any, int], Lanes] = intrinsic(_gather)
"""``array[indices[first : first + LANES]]``, for indices of type uint16."""
filled: Callable[[float], Lanes] = intrinsic(_filled)
multiply_add: Callable[[Lanes, Lanes, Lanes], Lanes] = intrinsic(_multiply_add)
"""``total + left * right``"""
add_weighted: Callable[[Lanes, Any, Any, tuple[int, int, int, int]], Lanes] = intrinsic(
    _add_weighted
)
"""For (first, count, at, stride), adds ``weights[first + k] * load(values, at + k * stride)``."""


@inlined
def add_scaled(total: Lanes, scalar: float, lanes: Lanes) -> Lanes:
    return multiply_add(total, filled(scalar), lanes)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line. Lanes that straddle two lines load at half the speed."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data // 8 % 8
    return spare[start : start + size].reshape(shape)


def large_empty(*shape: int) -> Floats:
    """Room for results, on whole huge pages where the system has them.

    Touching small pages for the first time can take longer than working out what goes into them.
    """
    size = math.prod(shape)
    if 2 * size < _HUGE_PAGE:
        return np.empty(shape)
    # NumPy asks for huge pages only from the size of two. What is never touched costs nothing.
    spare = np.empty(size + 2 * _HUGE_PAGE)
    start = -spare.ctypes.data // 8 % _HUGE_PAGE
    return spare[start : start + size].reshape(shape)
