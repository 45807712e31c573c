"""exp, log and their relatives in vector arithmetic, within a few ulps. Subnormal numbers count as 0."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from jbp.backends.kernel.values import Value

FLOAT64 = np.dtype(np.float64)
LN2_HIGH = {4: 0.693359375, 8: 0.6931471803691238}  # with so few bits that multiples of them are exact
LN2_LOW = {4: -2.1219444005469057e-4, 8: 1.9082149292705877e-10}

# (exp(r) - 1 - r) / r², for |r| up to ½ log 2: interpolated at five Chebyshev points, or from its series.
EXP_SERIES = {
    4: [0.5, 0.16666577, 0.0416665547, 0.00836317307, 0.00139261761],
    8: [1 / math.factorial(n) for n in range(2, 14)],
}
PADE_DEGREE = {4: 3, 8: 6}
ATANH_SERIES = {4: [2 / n for n in range(3, 11, 2)], 8: [2 / n for n in range(3, 23, 2)]}
HALF_ATANH_SERIES = {
    size: [1 / (n * 2 ** (n - 1)) for n in range(1, end, 2)] for size, end in ((4, 15), (8, 33))
}

# Giles (2011), "Approximating the erfinv function".
ERF_INV_CENTRE = [
    1.50140941, 0.246640727, -4.17768164e-3, -1.25372503e-3, 2.1858087e-4,
    -4.39150654e-6, -3.5233877e-6, 3.43273939e-7, 2.81022636e-8,
]  # fmt: skip
ERF_INV_TAILS = [
    2.83297682, 1.00167406, 9.43887047e-3, -7.6224613e-3, 5.73950773e-3,
    -3.67342844e-3, 1.34934322e-3, 1.00950558e-4, -2.00214257e-4,
]  # fmt: skip
ERF_INV_REACH = 16  # of -log(1 - x²), beyond which float32 has no x
NEWTON_STEPS = 3


def exp(x: Value) -> Value:
    limit = 1.1 * math.log(np.finfo(x.dtype).max)
    k, r = _reduced(x.at_least(-limit).at_most(limit))
    half = (k - _rounder(x)) * 0.5 + _rounder(x)  # 2^k itself may be out of range where the result is not
    return _exp_near_0(r) * _two_to(half) * _two_to(k - half + _rounder(x))


def logistic(x: Value) -> Value:
    floats = np.finfo(x.dtype)
    k, r = _reduced(-x.at_least(-floats.maxexp * math.log(2)).at_most(-floats.minexp * math.log(2)))
    even, odd = _pade(r)
    return (even - odd) / ((even + odd) * _two_to(k) + (even - odd))


def expm1(x: Value) -> Value:
    return (abs(x) > 40).choose(exp(x) - 1, _moderate_expm1(x))


def tanh(x: Value) -> Value:
    grown = _moderate_expm1(2 * abs(x).at_most(20))
    return (grown / (grown + 2)).intrinsic("copysign", x)


def softplus_excess(x: Value) -> Value:
    """log(1 + e) for e = exp(-|x|). That is 2 atanh(t / 2), with t = e / (1 + e / 2)."""
    floats = np.finfo(x.dtype)
    k, r = _reduced(-abs(x).at_most((1 - floats.minexp) * math.log(2)))
    even, odd = _pade(r)
    grown = (even + odd) * _two_to(k)
    t = grown / (0.5 * grown + (even - odd))
    return t * _polynomial(HALF_ATANH_SERIES[x.dtype.itemsize], t * t)


def log(x: Value) -> Value:
    """With x = 2^k (1 + f) and s = f / (2 + f), log x = k log 2 + 2 atanh s."""
    size = x.dtype.itemsize
    integer = np.dtype(f"i{size}")
    mantissa = np.finfo(x.dtype).nmant
    k = (x.seen_as(integer) - x.dtype.type(math.sqrt(0.5)).view(integer)) >> mantissa
    f = (x.seen_as(integer) - (k << mantissa)).seen_as(x.dtype) - 1
    s = f / (f + 2)
    rest = f - s * (f - s * s * _polynomial(ATANH_SERIES[size], s * s))
    k = k.converted(x.dtype)
    result = k * LN2_HIGH[size] + (k * LN2_LOW[size] + rest)
    special = x.compare("eq", 0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(result, special)


def log1p(x: Value) -> Value:
    x = x.seen_as(x.dtype)
    rounded = x + 1
    lost = x - (rounded - 1)
    return log(rounded) + (abs(x) < 1).choose(lost / rounded, 0)


def erf_inv(x: Value) -> Value:
    size = abs(x)
    w = -log((1 - size) * (1 + size))
    centre = _polynomial(ERF_INV_CENTRE, w - 2.5)
    tails = _polynomial(ERF_INV_TAILS, w.intrinsic("sqrt") - 3)
    y = size * (w < 5).choose(centre, tails)
    if x.dtype.itemsize == 8:
        t = -log(1 - size)
        y = (w > ERF_INV_REACH).choose((t - 0.5 * log(math.pi * t)).intrinsic("sqrt"), y)
        for _ in range(NEWTON_STEPS):
            tail = from_libm("erfc", y)
            excess = (size < 0.5).choose(from_libm("erf", y) - size, tail * log((1 - size) / tail))
            y -= excess * exp(y * y) * (math.sqrt(math.pi) / 2)
        y = (size < 1e-9).choose(size * (math.sqrt(math.pi) / 2), y)  # where those corrections may underflow
    return size.compare("eq", 1).choose(math.inf, y).intrinsic("copysign", x)


def power(x: Value, y: Value) -> Value:
    """Adam takes two for every update. In float32 it is exp(y log x), worked out in float64."""
    if x.dtype == FLOAT64:
        return from_libm("pow", x, y.converted(FLOAT64))
    y = y.converted(FLOAT64)
    size = exp(y * log(abs(x).converted(FLOAT64))).converted(x.dtype)
    size = (y.compare("eq", 0) | abs(x).compare("eq", 1)).choose(1, size)
    is_whole = y.intrinsic("floor").compare("eq", y)
    is_odd = is_whole & (y * 0.5).intrinsic("floor").compare("ne", y * 0.5)
    is_undefined = (x < 0) & (x > -math.inf) & ~is_whole
    return is_undefined.choose(math.nan, is_odd.choose(size.intrinsic("copysign", x), size))


def from_libm(name: str, *arguments: Value) -> Value:
    """The C library's function, one lane at a time: for those that training seldom needs."""
    code = arguments[0].code
    dtype = arguments[0].dtype
    width = max(x.width for x in arguments)
    name += "f" * (dtype.itemsize == 4)
    if width == 1:
        return code.call(name, arguments, dtype)
    slots = [code.on_stack(dtype, width) for _ in arguments]
    for slot, x in zip(slots, arguments, strict=True):
        code.store(slot, x.spread(width))

    def apply(lane: Value, _: object) -> None:
        places = [code.address(slot, lane, dtype) for slot in slots]
        code.store(places[0], code.call(name, [code.load(place, dtype) for place in places], dtype))

    code.repeat(width, apply)
    return code.load(slots[0], dtype, width)


def _reduced(x: Value) -> tuple[Value, Value]:
    """The whole number k and the small r for which x = k log 2 + r. k comes with `_rounder` added."""
    size = x.dtype.itemsize
    rounded = x * math.log2(math.e) + _rounder(x)
    k = rounded - _rounder(x)
    return rounded, k * -LN2_LOW[size] + (k * -LN2_HIGH[size] + x)


def _rounder(like: Value) -> float:
    """Adding it rounds a number to a whole k, and leaves the exponent field of 2^k in the lowest bits."""
    floats = np.finfo(like.dtype)
    return 1.5 * 2**floats.nmant + floats.maxexp - 1


def _two_to(rounded: Value) -> Value:
    dtype = rounded.dtype
    return (rounded.seen_as(np.dtype(f"i{dtype.itemsize}")) << np.finfo(dtype).nmant).seen_as(dtype)


def _exp_near_0(r: Value) -> Value:
    return _polynomial([1, 1, *EXP_SERIES[r.dtype.itemsize]], r)


def _pade(r: Value) -> tuple[Value, Value]:
    """The two parts for which exp r = (even + odd) / (even - odd). They take fewer steps than a series."""
    n = PADE_DEGREE[r.dtype.itemsize]
    series = [math.comb(n, j) / math.perm(2 * n, j) for j in range(n + 1)]
    return _polynomial(series[::2], r * r), r * _polynomial(series[1::2], r * r)


def _moderate_expm1(x: Value) -> Value:
    k, r = _reduced(x)
    power = _two_to(k)
    return r * _polynomial([1, *EXP_SERIES[r.dtype.itemsize]], r) * power + (power - 1)


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    """From the constant term up."""
    return reduce(lambda total, c: total * x + c, coefficients[-2::-1], x.like(coefficients[-1]))
