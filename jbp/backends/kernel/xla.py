"""What it takes for XLA to compile a small network's whole training loop into one vectorised CPU kernel.

Nothing here changes a result by more than rounding. The options and attributes are experimental in XLA: one
that it does not know is dropped or ignored, which costs speed and nothing else.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import jaxprs_in_params
from jaxtyping import Array

STRIPE = 8  # floats in a 256-bit vector
LONGEST_SUM = 16  # terms that LLVM will unroll, leaving the loop around them to be vectorised

YNN = "xla_cpu_experimental_ynn_fusion_type"
OPTIONS = {
    YNN: "",  # no library calls for small sums
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_copy_insertion_use_region_analysis": True,  # lets more weights be updated in place
    "xla_backend_optimization_level": 2,  # level 3 unrolls short loops before they can be vectorised
}

# Operations that XLA can emit inside one kernel. Others, such as a sort, a scatter or a library's matrix
# product, need its runtime, and asking for one kernel around them would fail.
IN_ONE_KERNEL = {
    "abs", "add", "add_any", "and", "bitcast_convert_type", "broadcast_in_dim", "clamp", "concatenate",
    "convert_element_type", "copy", "cos", "div", "dynamic_slice", "dynamic_update_slice", "empty", "eq",
    "erf_inv", "exp", "expm1", "floor", "gather", "ge", "gt", "integer_pow", "iota", "is_finite", "jit", "le",
    "log", "log1p", "logistic", "lt", "max", "min", "mul", "ne", "neg", "not", "or", "pow", "reduce_and",
    "reduce_max", "reduce_min", "reduce_or", "reduce_sum", "rem", "reshape", "rsqrt", "scan", "select_n",
    "shift_left", "shift_right_logical", "sign", "sin", "slice", "sqrt", "square", "squeeze", "stack",
    "stop_gradient", "sub", "tanh", "transpose", "unstack", "while", "xla_metadata_value", "xor",
}  # fmt: skip


@cache
def known_options() -> dict[str, Any]:
    """Those of `OPTIONS` that this version of XLA accepts."""

    def accepts(options: dict[str, Any]) -> bool:
        try:
            jax.jit(lambda: (), compiler_options=options).lower().compile()
        except jax.errors.JaxRuntimeError:
            return False
        return True

    return OPTIONS if accepts(OPTIONS) else {k: v for k, v in OPTIONS.items() if accepts({k: v})}


def as_one_kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` as a single kernel if it can be one, saving a dispatch for each operation in a loop."""

    @jax.jit
    def kernel(*arguments: Any) -> tuple[Any, Array]:
        # XLA 0.10 aborts the process if a kernel never reads one of its arguments, so this reads them all.
        return function(*arguments), jnp.stack([x.ravel()[0] != 0 for x in jax.tree.leaves(arguments)]).sum()

    if not all(x.size for x in jax.tree.leaves(arguments)) or YNN not in known_options():
        return function(*arguments)
    results = kernel(*arguments)
    if _operations(kernel.trace(*arguments).jaxpr.jaxpr) <= IN_ONE_KERNEL:
        results = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
    return jax.lax.optimization_barrier(results)[0]


def stored(x: Array) -> Array:
    """`x`, worked out once. XLA would otherwise fuse it into its consumer and redo it for every weight."""
    # Nothing fuses across a call that may not be inlined. The call must write a buffer of its own: given an
    # alias of `x`, XLA 0.10 may overwrite `x` in place while it is still being read through the alias.
    return set_xla_metadata(jax.jit(_flipped)(_flipped(x)), inlineable="false")


def _flipped(x: Array) -> Array:
    return -x if jnp.issubdtype(x.dtype, jnp.inexact) else ~x


def multiply_and_sum(specification: str, a: Array, b: Array) -> Array:
    """An einsum as plain loops, arranged so that the innermost one runs along memory."""
    operands, out = specification.split("->")
    left, right = operands.split(",")
    summed = [axis for axis in left if axis not in out]
    axes = [*summed, *out]

    def aligned(x: Array, names: str) -> Array:
        x = x.transpose([names.index(axis) for axis in axes if axis in names])
        return jnp.expand_dims(x, [i for i, axis in enumerate(axes) if axis not in names])

    a = aligned(a, left)
    b = aligned(b, right)
    if len(summed) != 1:
        return jnp.sum(a * b, tuple(range(len(summed))))
    if left[-1] == right[-1] == summed[0] and len(a) >= 2 * STRIPE:
        return _striped_sum(jnp.moveaxis(a * b, 0, -1))
    parts = [slice(start, start + LONGEST_SUM) for start in range(0, len(a), LONGEST_SUM)]
    return reduce(jnp.add, [jnp.sum(a[part] * b[part], 0) for part in parts])


def total(terms: Array) -> Array:
    return _striped_sum(terms) if terms.shape[-1] >= 4 * STRIPE else terms.sum(-1)


def _striped_sum(terms: Array) -> Array:
    """A sum along memory, as several running totals. LLVM may not reorder a single total to vectorise it."""
    length = terms.shape[-1]
    width = STRIPE * -(-length // (STRIPE * LONGEST_SUM))
    whole = length - length % width
    totals = stored(reduce(jnp.add, [terms[..., start : start + width] for start in range(0, whole, width)]))
    return totals.sum(-1) + terms[..., whole:].sum(-1)


def _operations(jaxpr: Any) -> set[str]:
    nested = (_operations(inner) for equation in jaxpr.eqns for inner in jaxprs_in_params(equation.params))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*nested)
