"""How members are laid out in the CPU's memory. The plan follows from shapes, and changes only rounding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jbp import machine
from jbp.backends.interface import MOST_STEPS_PER_CALL, SECONDS_PER_CALL, Workload
from jbp.backends.kernel import costs, xla
from jbp.backends.kernel.costs import Layout
from jbp.backends.kernel.trailing import Arithmetic, map_last

STRAGGLERS = 8  # where members can stop, tiles must suit the slowest eighth too
FEWEST_PLANNED = 128
LOOPS = Arithmetic(xla.multiply_and_sum, xla.stored, xla.total)


@dataclass(frozen=True)
class Plan:
    """`layout` says which axis is innermost in memory, and so fills the vector lanes.

    - "subjects": for tiny layers. Products are plain loops, and the whole of training is one kernel.
    - "units": for larger layers that learn from a few patterns at a time. Also one kernel.
    - "patterns": for large batches. Products are a library's matrix multiplications.
    - "matrices": the same with the units innermost, for layers that are larger than the batch.
    """

    layout: Layout
    tile: int  # members in one call
    workers: int  # calls under way at once
    steps_per_pause: int  # as many as a tile gets through in a fraction of a second
    batch: int

    @property
    def one_kernel(self) -> bool:
        return self.layout in ("subjects", "units")

    @property
    def steps_per_call(self) -> int:
        return min(self.steps_per_pause, MOST_STEPS_PER_CALL)

    def enter(self, tree: PyTree) -> PyTree:
        """From members on the first axis, as they are stored, to where `each` wants them."""
        return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), tree) if self.layout == "subjects" else tree

    def leave(self, tree: PyTree) -> PyTree:
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tree) if self.layout == "subjects" else tree

    def each(self, function: Callable[[PyTree, PyTree], PyTree], shared: PyTree, own: PyTree) -> PyTree:
        """Map `function(shared, own)`, which is written for one member, over a tile."""
        if self.layout == "subjects":
            return map_last(function, LOOPS, shared, own)
        if self.layout == "matrices":
            return jax.vmap(partial(function, shared))(own)
        arithmetic = (
            LOOPS
            if self.layout == "units"
            else Arithmetic(partial(_product, self.batch), lambda x: x, batch=self.batch)
        )
        rewritten = partial(map_last, lambda both, _: function(*both), arithmetic)
        return jax.vmap(lambda one: rewritten((shared, one), ()))(own)


def choose_plan(work: Workload, members: int, can_stop: bool = False) -> Plan:
    if can_stop:
        members = min(members, max(FEWEST_PLANNED, members // STRAGGLERS))
    workers = machine.cores()
    layout, tile = costs.cheapest(work, members, workers)
    steps = 1e9 * SECONDS_PER_CALL / (costs.nanoseconds(work, layout, tile) * work.updates)
    return Plan(layout, tile, workers, max(1, int(steps)), work.batch)


def _product(batch: int, specification: str, a: Array, b: Array) -> Array:
    """An einsum. Any axis of the result that is as long as the batch is made innermost."""
    left, right, out = specification.replace("->", ",").split(",")
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    inner = next((axis for axis in out if sizes[axis] == batch), "")
    if inner and inner in left:  # the library's result has the left operand's axes first
        left, right, a, b = right, left, b, a
    turned = out.replace(inner, "") + inner
    product = jnp.einsum(f"{left},{right}->{turned}", a, b, precision="highest")
    return jnp.einsum(f"{turned}->{out}", product)
