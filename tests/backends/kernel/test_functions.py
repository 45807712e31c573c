"""The kernel's elementary functions against NumPy's and SciPy's, at higher precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import special

from tests.backends.kernel.running import PROCESSORS, by_jax, on_kernel

ULPS = 4
WRITTEN_OUT = {
    lax.exp: np.exp,
    lax.expm1: np.expm1,
    lax.log: np.log,
    lax.log1p: np.log1p,
    lax.tanh: np.tanh,
    lax.logistic: lambda x: 1 / (1 + np.exp(-x)),
    lambda x: lax.log1p(lax.exp(-abs(x))): lambda x: np.log1p(np.exp(-abs(x))),
    lax.erf_inv: lambda x: special.erfinv(x.astype(float)),
    lambda x: x**2.5: lambda x: x**2.5,
    lax.sqrt: np.sqrt,
    lax.rsqrt: lambda x: 1 / np.sqrt(x),
}
SPECIAL = [0, -0.0, 1, -1, 0.5, -2.5, 3.5, np.inf, -np.inf, np.nan]


def whole_range(dtype):
    """Random bits, so every exponent; then more where the functions bend, overflow and underflow."""
    random = np.random.default_rng(0)
    floats = np.finfo(dtype)
    bits = np.frombuffer(random.bytes(40_000 * floats.bits // 8), dtype)
    edge = 1.05 * np.log(floats.max)
    near_1 = 1 - 2.0 ** random.uniform(-floats.nmant, 0, 10_000)
    spans = [random.uniform(-x, x, 20_000) for x in (1, 20, edge)]
    x = np.concatenate(
        [bits[abs(bits) >= floats.tiny], near_1, -near_1, *spans, SPECIAL, [floats.max, floats.min]]
    )
    return x.astype(dtype)


def check_accuracy(dtype, on):
    x = whole_range(dtype)
    with jax.enable_x64(dtype == np.float64):
        found = on_kernel(lambda _, x: [function(x) for function in WRITTEN_OUT], (), x[None], 0, on)
    for [ours], (function, oracle) in zip(found, WRITTEN_OUT.items(), strict=True):
        with np.errstate(all="ignore"):
            exact = oracle(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            finite = np.isfinite(rounded)
            allowed = np.maximum(
                ULPS * np.spacing(abs(rounded)),
                np.finfo(dtype).tiny * (abs(rounded) < 2 * np.finfo(dtype).tiny),
            )
        np.testing.assert_array_equal(ours[~finite], rounded[~finite], function.__name__)
        assert (abs(ours[finite] - exact[finite]) <= allowed[finite]).all(), function.__name__


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_within_a_few_ulps_over_the_whole_range(dtype, name):
    check_accuracy(dtype, PROCESSORS[name])


@pytest.mark.parametrize("vectors", [0, 1])
def test_the_other_functions_and_their_special_values_are_as_in_jax(vectors):
    def all_of(_, both):
        x, y = both
        unary = [
            jnp.sin,
            jnp.cos,
            jnp.tan,
            jnp.arctan,
            jnp.arcsinh,
            lax.erf,
            lax.erfc,
            jnp.cbrt,
            jnp.floor,
            jnp.ceil,
        ]
        unary += [
            jnp.round,
            lax.round,
            jnp.sign,
            jnp.isfinite,
            jax.nn.softplus,
            jax.nn.elu,
            jax.nn.gelu,
            jax.nn.relu,
        ]
        unary += [lambda x: x**-3, lambda x: x.astype(jnp.int32), lambda x: (2 * x).astype(jnp.uint8)]
        binary = [
            jnp.maximum,
            jnp.minimum,
            jnp.power,
            jnp.arctan2,
            jnp.fmod,
            jnp.divide,
            jnp.logaddexp,
            jnp.hypot,
        ]
        pair = jnp.stack([x, y])
        across = [
            pair.argmax(0),
            pair.argmin(0),
            pair.max(0),
            pair.prod(0),
            jnp.searchsorted(jnp.arange(4.0), x),
        ]
        return [f(x) for f in unary] + [f(x, y) for f in binary] + across

    both = tuple(np.meshgrid(SPECIAL, SPECIAL))
    for n, pair in enumerate(
        zip(on_kernel(all_of, (), both, vectors), by_jax(all_of, (), both), strict=True)
    ):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-7, err_msg=f"function {n}")


def test_subnormal_numbers_count_as_zero_only_inside_the_kernel():
    small = np.full((1, 2), 1e-30, np.float32)
    assert not on_kernel(lambda _, x: x * 1e-10, (), small, 0).any()
    assert (small * np.float32(1e-10)).all()
