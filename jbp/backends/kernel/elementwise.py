"""JAX's elementwise primitives, as functions of values."""

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import transcendental
from jbp.backends.kernel.graph import Operation
from jbp.backends.kernel.values import BOOL, Value

LIBM = (
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh", "acosh", "atanh",
    "erf", "erfc", "cbrt", "exp2",
)  # fmt: skip
WRITTEN_OUT = ("exp", "expm1", "log", "log1p", "logistic", "tanh", "softplus_excess", "erf_inv")

# Instructions for one vector, roughly, where it is more than one or two.
COSTS = {"div": 6, "rem": 40, "sqrt": 8, "rsqrt": 14, "erf_inv": 60, "pow": 120}
COSTS = dict.fromkeys(WRITTEN_OUT, 22) | dict.fromkeys(LIBM, 400) | COSTS


def function_of(operation: Operation) -> Callable[..., Value]:
    params = operation.params
    dtype = operation.outputs[0].dtype
    match operation.name:
        case "convert_element_type":
            return lambda x: x.converted(dtype)
        case "bitcast_convert_type" if dtype.itemsize == operation.inputs[0].dtype.itemsize:
            return lambda x: x.seen_as(dtype)
        case "integer_pow":
            return partial(_power, params["y"])
        case "round":
            return lambda x: x.intrinsic("roundeven" if params["rounding_method"] else "round")
        case "mul":  # its result may have a wider type
            return lambda a, b: a.converted(dtype) * b.converted(dtype)
        case name if name in FUNCTIONS:
            return FUNCTIONS[name]
    raise Unsupported(operation.name)


def is_elementwise(name: str) -> bool:
    return name in FUNCTIONS or name in (
        "convert_element_type",
        "bitcast_convert_type",
        "integer_pow",
        "round",
    )


def maximum(a: Value, b: Value) -> Value:
    return _extreme(Value.at_least, a, b)


def minimum(a: Value, b: Value) -> Value:
    return _extreme(Value.at_most, a, b)


def _extreme(bounded: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """NaN if either is."""
    if a.number is not None:
        a, b = b, a
    may_be_nan = b.is_float and (b.number is None or math.isnan(b.number))
    return b.compare("ne", b).choose(b, bounded(a, b)) if may_be_nan else bounded(a, b)


def _power(exponent: int, x: Value) -> Value:
    if exponent < 0:
        return 1 / _power(-exponent, x)
    if exponent < 2:
        return x if exponent else x.like(1)
    root = _power(exponent // 2, x)
    return root * root * x if exponent % 2 else root * root


def _divided(instruction: str, a: Value, b: Value) -> Value:
    """XLA's answers for the integers that would trap: x / 0 has every bit set, and x % 0 is x."""
    if a.is_float:
        return a / b if instruction == "div" else transcendental.from_libm("fmod", a, b)
    is_signed = a.dtype.kind == "i"
    instruction = "us"[is_signed] + instruction
    if b.number is not None and b.number > 0:
        return a.binary(instruction, b)
    by_zero = b.compare("eq", 0)
    overflows = a.compare("eq", np.iinfo(a.dtype).min) & b.compare("eq", -1) if is_signed else by_zero
    result = a.binary(instruction, (by_zero | overflows).choose(1, b))
    return by_zero.choose(a if instruction.endswith("rem") else ~a.like(0), result)


def _shifted(instruction: str, x: Value, bits: Value) -> Value:
    """LLVM leaves a shift by the whole width undefined, and JAX does not."""
    most = 8 * x.dtype.itemsize - 1
    if bits.number is not None and 0 <= bits.number <= most:
        return x.binary(instruction, bits)
    too_far = (bits < 0) | (bits > most)
    shifted = x.binary(instruction, too_far.choose(most, bits))
    return shifted if instruction == "ashr" else too_far.choose(0, shifted)


def _selected(which: Value, *cases: Value) -> Value:
    if which.dtype == BOOL:
        return which.choose(cases[-1], cases[0])
    chosen = cases[0]
    for n, case in enumerate(cases[1:], 1):
        chosen = which.compare("ge", n).choose(case, chosen)
    return chosen


def _sign(x: Value) -> Value:
    return x.at_most(1) if x.dtype.kind == "u" else (x > 0).choose(1, (x < 0).choose(-1, x))


def _comparison(how: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: a.compare(how, b)


def _in_total_order(how: str) -> Callable[[Value, Value], Value]:
    """In which floats sort as their bits do, with the negative ones reversed."""

    def key(x: Value) -> Value:
        if not x.is_float:
            return x
        bits = x.seen_as(np.dtype(f"i{x.dtype.itemsize}"))
        return (bits < 0).choose(bits ^ np.iinfo(bits.dtype).max, bits)

    return lambda a, b: key(a).compare(how, key(b))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "add_any": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "div": partial(_divided, "div"),
    "rem": partial(_divided, "rem"),
    "shift_left": partial(_shifted, "shl"),
    "shift_right_logical": partial(_shifted, "lshr"),
    "shift_right_arithmetic": partial(_shifted, "ashr"),
    "max": maximum,
    "min": minimum,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "select_n": _selected,
    "sign": _sign,
    "pow": transcendental.power,
    "square": lambda x: x * x,
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "rsqrt": lambda x: 1 / x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "ceil": lambda x: x.intrinsic("ceil"),
    "is_finite": lambda x: abs(x) < math.inf,
    **{how: _comparison(how) for how in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"{how}_to": _in_total_order(how) for how in ("eq", "lt", "le")},
    **{name: getattr(transcendental, name) for name in WRITTEN_OUT},
    **{name: partial(transcendental.from_libm, name) for name in LIBM},
}
