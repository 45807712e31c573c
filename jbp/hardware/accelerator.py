"""What suits a GPU or a TPU. The figures are round ones for a modest GPU: reasoned, and not measured."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jbp.network.graph import Network

DEVICE_FLOATS = 2**28  # all that one tile holds, patterns and history included
BUSY_FLOATS = 2**25  # a working set that keeps a device busy; a larger tile would only carry more finished
WORKERS = 2  # one tile is copied in or out while another is computed
FEWEST_LANES = 32  # threads that read memory together
LEAST_REUSE = 4  # products for each number read, below which a matrix unit only waits for memory

LAUNCH_NANOSECONDS = 5e4  # to start the ten or so kernels of one projection's update
FLOAT_NANOSECONDS = 0.06  # three passes over four bytes, at 200 GB/s
PRODUCT_NANOSECONDS = 0.0015  # forward, backward and for the gradient, at 4 TFLOP/s


class Work(NamedTuple):
    """What one subject's weight update asks of a device."""

    stages: int  # that must follow one another
    products: float
    floats: int  # each is read and written

    @classmethod
    def of(cls, network: Network, batch: int, steps: int, floats: int) -> Self:
        return cls(steps * len(network.projections), batch * steps * network.products, floats)

    def tile(self, members: int, held: int) -> int:
        """Equal tiles that fit, rounded up by an eighth at most so that similar ensembles share code."""
        most = max(1, min(DEVICE_FLOATS // (self.floats + held), BUSY_FLOATS // self.floats))
        even = math.ceil(members / math.ceil(members / most))
        step = 2 ** max(0, even.bit_length() - 4)
        return step * math.ceil(even / step)

    def layout(self, tile: int) -> Literal["subjects", "units", "matrices"]:
        """Tiny layers and small batches are multiplied and summed, which fuses with the work around it."""
        if self.products >= LEAST_REUSE * self.floats / 2:
            return "matrices"
        return "subjects" if tile >= FEWEST_LANES else "units"

    def nanoseconds(self, tile: int) -> float:
        """For each of the tiles that share a device."""
        each = FLOAT_NANOSECONDS * self.floats + PRODUCT_NANOSECONDS * self.products
        return WORKERS * (LAUNCH_NANOSECONDS * self.stages + tile * each)


def fused_product(specification: str, a: Array, b: Array) -> Array:
    """An einsum as one multiplication and one sum, which XLA fuses without storing the terms."""
    left, right, out = specification.replace("->", ",").split(",")
    axes = sorted(set(left + right) - set(out)) + list(out)

    def spread(x: Array, names: str) -> Array:
        names += "".join(axis for axis in axes if axis not in names)
        return jnp.einsum(f"{names}->{''.join(axes)}", jnp.expand_dims(x, range(x.ndim, len(axes))))

    return jnp.sum(spread(a, left) * spread(b, right), range(len(axes) - len(out)))


def in_full_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    """jbp's products ask for this themselves. A user's units or optimiser may not."""
    return jax.default_matmul_precision("highest")(function)
