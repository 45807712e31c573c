"""How an ensemble is laid out on the hardware. The plan follows from shapes, and changes only rounding."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jbp import machine
from jbp.hardware import accelerator, costs, cpu
from jbp.hardware.costs import Layout
from jbp.hardware.devices import Devices, local_devices, platform, sharded
from jbp.hardware.trailing import Arithmetic, map_last
from jbp.network.connections import einsum
from jbp.network.graph import Network

NANOSECONDS_PER_CALL = 3e8  # short enough for progress and Ctrl-C to be prompt
MOST_EPOCHS_PER_CALL = 512  # rows of history that a call returns
STRAGGLERS, FEWEST_PLANNED = 8, 128  # where subjects can stop, tiles must suit the slowest eighth too
PICKED_BY_SELECT = 16  # in a table this short, testing every row beats a gather, which is not vectorised

LOOPS = Arithmetic(cpu.multiply_and_sum, cpu.stored, cpu.total)
FUSED = Arithmetic(accelerator.fused_product, lambda x: x)
MATRICES = Arithmetic(einsum, lambda x: x)


@dataclass(frozen=True)
class Plan:
    """`layout` says which axis is innermost in memory, and so fills the vector lanes.

    - "subjects": for tiny layers. Products are plain loops, and the whole of training is one kernel.
    - "units": for larger layers that learn from a few patterns at a time. Also one kernel.
    - "patterns": for large batches. Products are a library's matrix multiplications.
    - "matrices": the same with the units innermost, for layers that are larger than the batch.

    An accelerator has the same layouts, but never one kernel.
    """

    layout: Layout
    tile: int  # subjects on each device in one call
    workers: int  # calls under way at once
    epochs_per_pause: int  # as many as a tile gets through in a fraction of a second
    devices: Devices
    on_cpu: bool = True

    @property
    def width(self) -> int:
        """Subjects in one call."""
        return self.tile * len(self.devices)

    @property
    def one_kernel(self) -> bool:
        return self.on_cpu and self.layout in ("subjects", "units")

    @property
    def epochs_per_call(self) -> int:
        return min(self.epochs_per_pause, MOST_EPOCHS_PER_CALL)

    def jit(self, function: Callable[[Any, Any], Any], axes: Any = 0) -> Callable[..., Any]:
        """`function(shared, own)` for a tile on each device. Its results have their subjects on `axes`."""
        function = function if self.on_cpu else accelerator.in_full_precision(function)
        options = cpu.known_options() if self.one_kernel else None
        return jax.jit(sharded(function, self.devices, axes), compiler_options=options)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return cpu.as_one_kernel(function, *arguments) if self.one_kernel else function(*arguments)

    def enter(self, tree: Any) -> Any:
        """From subjects on the first axis, as they are stored, to where `each` wants them."""
        return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), tree) if self.layout == "subjects" else tree

    def leave(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), tree) if self.layout == "subjects" else tree

    def each(self, function: Callable[[Any, Any], Any], shared: Any, own: Any) -> Any:
        """Map `function(shared, own)`, which is written for one subject, over a tile."""
        loops = LOOPS if self.on_cpu else FUSED
        if self.layout == "subjects":
            return map_last(function, loops, shared, own)
        if self.layout == "units":
            as_loops = partial(map_last, lambda both, _: function(*both), loops)
            return jax.vmap(lambda one: as_loops((shared, one), ()))(own)
        return jax.vmap(partial(function, shared))(own)

    def across(self, function: Callable[[Any], Any], batch: Any) -> Any:
        """Apply a function of patterns to a batch, whose patterns are on the first axis."""
        if self.layout != "patterns":
            return function(batch)
        turned = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), batch)
        results = map_last(lambda _, pattern: function(pattern), MATRICES, (), turned)
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), results)

    def pick(self, table: Array, rows: Array) -> Array:
        """`table[rows]`."""
        if self.layout != "subjects" or len(table) > PICKED_BY_SELECT:
            return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
        rows = rows.reshape(rows.shape + (1,) * (table.ndim - 1))
        picked = jnp.broadcast_to(table[0], jnp.broadcast_shapes(rows.shape, table.shape[1:]))
        for row in range(1, len(table)):
            picked = jnp.where(rows == row, table[row], picked)
        return jax.lax.optimization_barrier(picked)


def choose_plan(
    network: Network,
    members: int,
    batch: int,
    patterns: int,
    held: int,
    steps: int = 1,
    dwindling: bool = False,
) -> Plan:
    """The cheapest plan for `members` networks that take `batch` of their `patterns` at a time.

    `held` counts the numbers that each must hold besides weights and one batch's activity, `steps` the time
    steps in a pattern, and `dwindling` says whether members will stop along the way.
    """
    working_set = 2 * network.weight_count + 2 * batch * steps * sum(layer.size for layer in network.layers)
    devices, updates = local_devices()[:members], math.ceil(patterns / batch)
    members = math.ceil(members / len(devices))  # from here on, the plan is for one device
    if platform() != "cpu":
        work = accelerator.Work.of(network, batch, steps, working_set)
        return _accelerator_plan(work, updates, members, held, devices)
    if dwindling:
        members = min(members, max(FEWEST_PLANNED, members // STRAGGLERS))
    update = costs.Update(network, batch, steps, working_set, gathers=updates > 1)
    workers = math.ceil(machine.cores() / len(devices))
    layout, tile = update.cheapest(members, workers, held)
    epochs = NANOSECONDS_PER_CALL / (update.nanoseconds(layout, tile) * updates)
    return Plan(layout, tile, workers, max(1, int(epochs)), devices)


def _accelerator_plan(
    work: accelerator.Work, updates: int, members: int, held: int, devices: Devices
) -> Plan:
    tile = work.tile(members, held + 2 * MOST_EPOCHS_PER_CALL)  # the history has up to two curves
    epochs = NANOSECONDS_PER_CALL / (work.nanoseconds(tile) * updates)
    return Plan(work.layout(tile), tile, accelerator.WORKERS, max(1, int(epochs)), devices, on_cpu=False)
