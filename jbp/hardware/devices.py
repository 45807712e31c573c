"""The devices of this process, and how one call is spread over them."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Devices = tuple[Any, ...]
AXIS = "subjects"


def local_devices() -> Devices:
    """All that this process has, unless `jax.default_device` names one device or one kind."""
    chosen = _chosen()
    return (chosen,) if isinstance(chosen, jax.Device) else tuple(jax.local_devices(backend=chosen))


def platform() -> str:
    """The kind of the `local_devices`: "cpu", "gpu" or "tpu"."""
    return jax.default_backend() if _chosen() is None else local_devices()[0].platform


def sharded(function: Callable[[Any, Any], Any], devices: Devices, axes: Any) -> Callable[[Any, Any], Any]:
    """`function(shared, own)` with an equal part of `own`'s first axis on each device.

    `axes` says where each result has its subjects. Each device runs the function by itself, loops and all, so
    none ever waits for another.
    """
    if len(devices) == 1:
        return function
    return jax.shard_map(
        function,
        mesh=_mesh(devices),
        in_specs=(PartitionSpec(), PartitionSpec(AXIS)),
        out_specs=jax.tree.map(lambda axis: PartitionSpec(*[None] * axis, AXIS), axes),
        check_vma=False,  # it asks that a loop's state differ between devices from the start, or never
    )


def replicated(shared: Any, devices: Devices) -> Any:
    """A copy on each device, made once instead of at every call."""
    if len(devices) == 1:
        return shared
    return jax.device_put(shared, NamedSharding(_mesh(devices), PartitionSpec()))


def _mesh(devices: Devices) -> Mesh:
    return Mesh(np.array(devices), (AXIS,))


def _chosen() -> Any:
    return jax.config.jax_default_device  # type: ignore[attr-defined]
