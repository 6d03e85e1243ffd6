"""Arithmetic that writes LLVM code in place of computing, on one number or on a vector of them.

A product that is added to something becomes a fused multiply-add, and nothing else is rearranged.
So the same formula gives the same bits at every width.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

DOUBLE, SINGLE, LONG, WORD = ir.DoubleType(), ir.FloatType(), ir.IntType(64), ir.IntType(32)


def vector_of(element: Any, width: int) -> Any:
    return element if width == 1 else ir.VectorType(element, width)


class Value:
    def __init__(self, builder: Any, code: Any, factors: tuple[Any, ...] = ()) -> None:
        self.builder, self.code, self._factors = builder, code, factors
        self.width: int = getattr(code.type, "count", 1)
        self.element = code.type.element if self.width > 1 else code.type
        self._is_whole = isinstance(self.element, ir.IntType)

    def like(self, other: "Operand") -> "Value":
        """A Python number as a constant of this value's type."""
        if isinstance(other, Value):
            return other
        one = self.element(other if self._is_whole else float(other))
        return self._new(one if self.width == 1 else self.code.type([one] * self.width))

    def __add__(self, other: "Operand") -> "Value":
        other = self.like(other)
        if self._is_whole:
            return self._new(self.builder.add(self.code, other.code))
        product, rest = (other, self) if other._factors else (self, other)
        if product._factors:
            return product._factors[0].call("fmuladd", product._factors[1], rest)  # type: ignore[no-any-return]
        return self._new(self.builder.fadd(self.code, other.code))

    def __mul__(self, other: "Operand") -> "Value":
        other = self.like(other)
        if self._is_whole:
            return self._new(self.builder.mul(self.code, other.code))
        return Value(self.builder, self.builder.fmul(self.code, other.code), (self, other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Value":
        if self._factors:
            return -self._factors[0] * self._factors[1]  # type: ignore[no-any-return]
        return self._new((self.builder.neg if self._is_whole else self.builder.fneg)(self.code))

    def __sub__(self, other: "Operand") -> "Value":
        return self + -self.like(other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __truediv__(self, other: "Operand") -> "Value":
        return self._new(self.builder.fdiv(self.code, self.like(other).code))

    def __mod__(self, other: "Value") -> "Value":
        return self._new(self.builder.urem(self.code, other.code))

    def __lshift__(self, bits: int) -> "Value":
        return self._new(self.builder.shl(self.code, self.like(bits).code))

    def __rshift__(self, bits: int) -> "Value":
        """Without sign: zeros come in."""
        return self._new(self.builder.lshr(self.code, self.like(bits).code))

    def __xor__(self, other: "Operand") -> "Value":
        return self._new(self.builder.xor(self.code, self.like(other).code))

    def __abs__(self) -> "Value":
        return self.call("fabs")

    def compared(self, relation: str, other: "Operand") -> "Value":
        """False where either is NaN."""
        compare = self.builder.icmp_signed if self._is_whole else self.builder.fcmp_ordered
        return self._new(compare(relation, self.code, self.like(other).code))

    def where(self, condition: "Value", otherwise: "Operand") -> "Value":
        return self._new(self.builder.select(condition.code, self.code, self.like(otherwise).code))

    def call(self, name: str, *others: "Value") -> "Value":
        """One of LLVM's own functions, such as "sqrt" or "rint"."""
        kind, module = self.code.type, self.builder.module
        name = f"llvm.{name}.{f'v{self.width}' * (self.width > 1)}{self.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind] * (1 + len(others)))
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self._new(self.builder.call(function, [one.code for one in (self, *others)]))

    def cast(self, instruction: str, element: Any) -> "Value":
        return self._new(
            getattr(self.builder, instruction)(self.code, vector_of(element, self.width))
        )

    def picked(self, places: Sequence[int]) -> "Value":
        """The vector of this one's entries at ``places``. A single number has only place 0."""
        code = self.code
        if self.width == 1:
            empty = ir.VectorType(self.element, 1)(ir.Undefined)
            code = self.builder.insert_element(empty, code, WORD(0))
        if len(places) == 1:
            return self._new(self.builder.extract_element(code, WORD(places[0])))
        mask = ir.VectorType(WORD, len(places))([WORD(place) for place in places])
        return self._new(self.builder.shuffle_vector(code, code, mask))

    def tiled(self, width: int) -> "Value":
        return (
            self
            if width == self.width
            else self.picked([*range(self.width)] * (width // self.width))
        )

    def _new(self, code: Any) -> "Value":
        return Value(self.builder, code)


Operand = Value | float


def packed(values: Sequence[Value]) -> Value:
    """Single numbers as one vector."""
    builder, code = values[0].builder, values[0].tiled(len(values)).code
    for place, value in enumerate(values[1:], 1):
        code = builder.insert_element(code, value.code, WORD(place))
    return Value(builder, code)


class Memory:
    """An array, by its address. Nothing is checked."""

    def __init__(self, builder: Any, pointer: Any, element: Any = DOUBLE) -> None:
        self._builder, self._element = builder, element
        self._pointer = builder.bitcast(pointer, element.as_pointer())

    def __add__(self, index: Value | int) -> "Memory":
        index = index.code if isinstance(index, Value) else LONG(index)
        return Memory(self._builder, self._builder.gep(self._pointer, [index]), self._element)

    def load(self, index: Value | int, width: int = 1) -> Value:
        return Value(self._builder, self._builder.load(self._at(index, width), align=8))

    def store(self, index: Value | int, value: Value) -> None:
        self._builder.store(value.code, self._at(index, value.width), align=8)

    def _at(self, index: Value | int, width: int) -> Any:
        kind = vector_of(self._element, width).as_pointer()
        return self._builder.bitcast((self + index)._pointer, kind)


@contextlib.contextmanager
def counting(
    start: Value, stop: Value, step: int = 1, carried: list[Value] | None = None
) -> Iterator[Value]:
    """A loop. The block may replace the values in ``carried``, which go on to the next pass."""
    builder, carried = start.builder, [] if carried is None else carried
    before = builder.block
    head, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    joins = [builder.phi(one.code.type) for one in (start, *carried)]
    for join, first in zip(joins, (start, *carried), strict=True):
        join.add_incoming(first.code, before)
    index, *current = (Value(builder, join) for join in joins)
    builder.cbranch(index.compared("<", stop).code, body, after)
    builder.position_at_end(body)
    carried[:] = current
    yield index
    for join, following in zip(joins, (index + step, *carried), strict=True):
        join.add_incoming(following.code, builder.block)
    builder.branch(head).set_metadata("llvm.loop", _rolled(builder.module))
    builder.position_at_end(after)
    carried[:] = current


def _rolled(module: Any) -> Any:
    """Marks a loop as not to be unrolled. These are short, and choosing a copy costs more."""
    mark = ir.MDValue(module, [], name=str(len(module.metadata)))
    mark.operands = (
        mark,
        module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")]),
    )
    return mark


def subroutine(
    formula: Callable[[list[Value]], list[Value]], like: Value, takes: int, gives: int
) -> Callable[[list[Value]], list[Value]]:
    """The formula, written once and then called. All its values have the type of ``like``."""
    builder, kind = like.builder, like.code.type
    signature = ir.FunctionType(ir.VoidType(), [kind.as_pointer()])
    function = ir.Function(builder.module, signature, builder.module.get_unique_name("subroutine"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    inside = ir.IRBuilder(function.append_basic_block())
    passed = Memory(inside, function.args[0], like.element)
    results = formula([passed.load(at * like.width, like.width) for at in range(takes)])
    for at, result in enumerate(results, takes):
        passed.store(at * like.width, result)
    inside.ret_void()
    with builder.goto_entry_block():
        room = builder.alloca(kind, takes + gives)
    shared = Memory(builder, room, like.element)

    def call(values: list[Value]) -> list[Value]:
        for at, value in enumerate(values):
            shared.store(at * like.width, value)
        builder.call(function, [room])
        return [shared.load(at * like.width, like.width) for at in range(takes, takes + gives)]

    return call


def for_kernels(formula: Callable[[Value], Value]) -> Callable[[Any], Any]:
    """The formula as a function of one float, or of `Lanes`, that Numba's kernels can call."""

    def typed(_: Any, argument: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return formula(Value(builder, values[0])).code

        return argument(argument), generate

    return intrinsic(typed)  # type: ignore[no-any-return]
