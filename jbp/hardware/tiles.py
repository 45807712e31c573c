"""Hand tiles of subjects to the devices. Between calls, subjects live in NumPy arrays, on the first axis."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jbp.hardware.hosts import Hosts
from jbp.hardware.plan import Plan
from jbp.network.units import compiling_user_code
from jbp.threads import in_threads


def for_tiles(plan: Plan, members: np.ndarray, work: Callable[[np.ndarray, int], None]) -> None:
    """Call `work(tile, count)` on every tile of `members`.

    A tile always has `plan.width` members, so that one compilation serves; those after `count` are repeats.
    """
    # These settings belong to the calling thread.
    x64, device = jax.config.jax_enable_x64, jax.config.jax_default_device  # type: ignore[attr-defined]

    def run(start: int) -> None:
        places = np.minimum(np.arange(start, start + plan.width), len(members) - 1)
        with jax.enable_x64(x64), jax.default_device(device):
            work(members[places], min(plan.width, len(members) - start))

    list(in_threads(run, range(0, len(members), plan.width), plan.workers))


def collect(
    plan: Plan, hosts: Hosts, members: int, compiled: Any, arguments: Callable[[np.ndarray], tuple]
) -> Any:
    """A compiled function's results for `arguments(tile)` of every tile, joined."""
    whole = jax.tree.map(lambda x: np.empty((members, *x.shape[1:]), x.dtype), compiled.out_info)
    everyone = np.arange(members)
    for_tiles(plan, hosts.share(everyone), lambda tile, n: put(whole, tile[:n], compiled(*arguments(tile))))
    hosts.pool(whole, everyone)
    return whole


def compile_for(plan: Plan, function: Any, arguments: Callable[[np.ndarray], tuple]) -> Any:
    """Compile, or find in JAX's cache, before the workers start: each of them would compile for itself."""
    with compiling_user_code():
        return function.lower(*arguments(np.zeros(plan.width, int))).compile()


def take(tree: Any, index: np.ndarray | slice) -> Any:
    return jax.tree.map(lambda x: x[index] if isinstance(index, slice) else x.take(index, 0), tree)


def put(tree: Any, members: np.ndarray, tile: Any) -> None:
    where = as_slice(members)
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(tile), strict=True):
        whole[where] = np.asarray(part)[: len(members)]


def as_slice(ascending: np.ndarray) -> np.ndarray | slice:
    """Consecutive members as a slice, which NumPy copies many times faster."""
    first, last = ascending[0], ascending[-1]
    padded = len(ascending) > 1 and ascending[-2] == last
    return slice(first, last + 1) if last - first + 1 == len(ascending) and not padded else ascending
