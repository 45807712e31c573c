"""A number or a vector in the code being written. Python's operators on it write LLVM's instructions."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from jbp.backends.kernel.code import Code

BOOL = np.dtype(bool)
INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)

Operand = Any  # a Value, or a number of Python's


@cache
def type_name(dtype: np.dtype, width: int = 1) -> str:
    if width > 1:
        return f"<{width} x {type_name(dtype)}>"
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def suffix(dtype: np.dtype, width: int) -> str:
    """How the name of an intrinsic spells a type."""
    element = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else type_name(dtype)
    return f"v{width}{element}" if width > 1 else element


def constant(code: "Code", number: Any, dtype: np.dtype, width: int = 1) -> Value:
    number = dtype.type(number).item()
    text = f"0x{struct.pack('>d', number).hex()}" if dtype.kind == "f" else str(int(number))
    return Value(code, f"splat ({type_name(dtype)} {text})" if width > 1 else text, dtype, width, number)


def integers(code: "Code", numbers: Sequence[int], dtype: np.dtype = INT32) -> Value:
    name = type_name(dtype)
    return Value(code, f"<{', '.join(f'{name} {n}' for n in numbers)}>", dtype, len(numbers))


class Value:
    """No fast-math flag is ever set, so NaN and infinity behave as they do in JAX."""

    __slots__ = ("code", "dtype", "factors", "is_choice", "number", "text", "type", "width")

    def __init__(self, code: "Code", text: str, dtype: np.dtype, width: int = 1, number: Any = None) -> None:
        self.code = code
        self.text = text
        self.dtype = dtype
        self.width = width
        self.type = type_name(dtype, width)
        self.number = number  # if it is a constant
        self.factors: tuple[Value, Value] | None = None  # if it is a product that a sum may take in unrounded
        self.is_choice = False

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def __add__(self, other: Operand) -> Value:
        a, b = self.alike(other)
        if a.number == 0 or b.number == 0:
            return b if a.number == 0 else a
        if a.factors:
            return a.factors[0].intrinsic("fmuladd", a.factors[1], b)
        if b.factors:
            return b.factors[0].intrinsic("fmuladd", b.factors[1], a)
        return a.binary("fadd" if a.is_float else "add", b)

    def __sub__(self, other: Operand) -> Value:
        a, b = self.alike(other)
        if b.number == 0:
            return a
        if b.factors and not a.factors:
            return (-b.factors[0]).intrinsic("fmuladd", b.factors[1], a)
        return a.binary("fsub" if a.is_float else "sub", b)

    def __mul__(self, other: Operand) -> Value:
        a, b = self.alike(other)
        if a.number == 1 or b.number == 1:
            return b if a.number == 1 else a
        if not a.is_float:
            return a.binary("mul", b)
        product = Value(self.code, a.binary("fmul", b).text, a.dtype, a.width)  # not the one that is cached
        product.factors = a, b
        return product

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Value:
        return self.like(other) - self

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.code.emit(f"fneg {self}", self.dtype, self.width) if self.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.is_float else (self < 0).choose(-self, self)

    def __and__(self, other: Operand) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("xor", other)

    def __invert__(self) -> Value:
        return self ^ ~self.dtype.type(0)

    def __lshift__(self, bits: Operand) -> Value:
        return self.binary("shl", bits)

    def __rshift__(self, bits: Operand) -> Value:
        return self.binary("ashr" if self.dtype.kind == "i" else "lshr", bits)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("lt", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("gt", other)

    def compare(self, how: str, other: Operand) -> Value:
        """`how` is one of eq, ne, lt, le, gt and ge. Only ne is true of NaN."""
        a, b = self.alike(other)
        if a.is_float:
            test = "fcmp une" if how == "ne" else f"fcmp o{how}"
        else:
            test = f"icmp {'' if how in ('eq', 'ne') else 's' if a.dtype.kind == 'i' else 'u'}{how}"
        return self.code.emit(f"{test} {a}, {b.text}", BOOL, a.width)

    def choose(self, if_true: Operand, if_false: Operand) -> Value:
        if self.number is not None and isinstance(chosen := if_true if self.number else if_false, Value):
            return chosen
        a, b = if_true.alike(if_false) if isinstance(if_true, Value) else if_false.alike(if_true)[::-1]
        width = max(self.width, a.width)
        result = self.code.emit(f"select {self}, {a.spread(width)}, {b.spread(width)}", a.dtype, width)
        result.is_choice = True
        return result

    def at_least(self, bound: Operand) -> Value:
        """It stays NaN if it is."""
        return (self < bound).choose(bound, self)

    def at_most(self, bound: Operand) -> Value:
        return (self > bound).choose(bound, self)

    def binary(self, instruction: str, other: Operand) -> Value:
        a, b = self.alike(other)
        return self.code.emit(f"{instruction} {a}, {b.text}", a.dtype, a.width)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        width = max(getattr(x, "width", 1) for x in (self, *others))
        arguments = [self.like(x).spread(width) for x in (self, *others)]
        return self.code.call(f"llvm.{name}.{suffix(self.dtype, width)}", arguments, self.dtype, width)

    def converted(self, dtype: np.dtype) -> Value:
        """As JAX converts it. A float that an integer cannot hold becomes the nearest that it can."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.compare("ne", 0)
        if self.is_float and dtype.kind != "f":
            types = f"{suffix(dtype, self.width)}.{suffix(self.dtype, self.width)}"
            name = f"llvm.fpto{'s' if dtype.kind == 'i' else 'u'}i.sat.{types}"
            return self.code.call(name, [self], dtype, self.width)
        if self.number is not None:
            with np.errstate(over="ignore"):
                return constant(self.code, self.dtype.type(self.number).astype(dtype), dtype, self.width)
        is_signed = self.dtype.kind == "i"
        is_longer = self.dtype == BOOL or dtype.itemsize > self.dtype.itemsize
        if self.is_float:
            return self._cast("fpext" if is_longer else "fptrunc", dtype)
        if dtype.kind == "f":
            return self._cast("sitofp" if is_signed else "uitofp", dtype)
        return self._cast(("sext" if is_signed else "zext") if is_longer else "trunc", dtype)

    def seen_as(self, dtype: np.dtype) -> Value:
        """The same bits. A product is rounded."""
        if dtype == self.dtype and self.number is not None:
            return self
        return self._cast("bitcast", dtype)

    def like(self, other: Operand) -> Value:
        return other if isinstance(other, Value) else constant(self.code, other, self.dtype, self.width)

    def alike(self, other: Operand) -> tuple[Value, Value]:
        """Both, at one width."""
        other = self.like(other)
        if self.width == other.width:
            return self, other
        width = max(self.width, other.width)
        return self.spread(width), other.spread(width)

    def spread(self, width: int) -> Value:
        """A number in every lane of a vector."""
        if self.width == width:
            return self
        if self.number is not None:
            return constant(self.code, self.number, self.dtype, width)
        wide = type_name(self.dtype, width)
        first = self.code.emit(f"insertelement {wide} poison, {self}, i32 0", self.dtype, width)
        return self.code.emit(
            f"shufflevector {first}, {wide} poison, <{width} x i32> zeroinitializer", self.dtype, width
        )

    def lane(self, n: int) -> Value:
        return self.code.emit(f"extractelement {self}, i32 {n}", self.dtype) if self.width > 1 else self

    def shuffled(self, other: Value, lanes: Sequence[int]) -> Value:
        """These lanes of the two vectors end to end."""
        mask = integers(self.code, lanes)
        return self.code.emit(f"shufflevector {self}, {other}, {mask}", self.dtype, len(lanes))

    def pieces(self, width: int) -> list[Value]:
        if width == self.width:
            return [self]
        return [self.shuffled(self, range(first, first + width)) for first in range(0, self.width, width)]

    def _cast(self, instruction: str, dtype: np.dtype) -> Value:
        target = type_name(dtype, self.width)
        if target == self.type:  # LLVM's integers have no sign
            return Value(self.code, self.text, dtype, self.width)
        return self.code.emit(f"{instruction} {self} to {target}", dtype, self.width)
