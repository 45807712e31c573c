"""How well one subject does on each pattern."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbp.network.graph import Network
from jbp.network.layers import ByLayer, Layer
from jbp.network.units import Activity, Softmax


def largest_miss(network: Network, outputs: ByLayer, targets: ByLayer) -> Float[Array, "..."]:
    """The largest |d - y| over the output units that have a target."""
    miss = jnp.zeros(())
    for layer in network.outputs:
        y, d = outputs[layer.name], targets[layer.name]
        miss = jnp.maximum(miss, jnp.where(jnp.isnan(d), 0, jnp.abs(d - y)).max(axis=-1))
    return miss


def is_right(network: Network, outputs: ByLayer, targets: ByLayer) -> Bool[Array, "..."]:
    """Whether every output layer gives the right answer.

    A softmax is right when its most active unit has the largest target. Other bounded units must each be on
    their target's side of the middle of their range, and unbounded ones within 0.5 of their target.
    """
    right = jnp.ones((), bool)
    for layer in network.outputs:
        y, d = outputs[layer.name], targets[layer.name]
        right &= jnp.all(jnp.isnan(d) | _unit_is_right(layer, y, d), axis=-1)
    return right


def has_target(targets: ByLayer) -> Bool[Array, "..."]:
    return jnp.any(~jnp.isnan(jnp.concatenate(list(targets.values()), axis=-1)), axis=-1)


def _unit_is_right(layer: Layer, y: Activity, d: Activity) -> Bool[Array, "... unit"]:
    if isinstance(layer.unit, Softmax):
        chosen = y == y.max(axis=-1, keepdims=True)
        wanted = (d == jnp.nanmax(d, axis=-1, keepdims=True)) & (d > 0)
        # A don't-care unit may win only if no unit is asked to.
        answered = jnp.any(chosen & wanted, -1, keepdims=True) | ~jnp.any(wanted, -1, keepdims=True)
        return answered & (wanted | ~chosen)
    low, high = layer.unit.range
    if (middle := layer.unit.middle) is not None:  # a target in the very middle has no side
        return jnp.where(d == middle, jnp.abs(d - y) < (high - low) / 4, (d - middle) * (y - middle) > 0)
    return jnp.abs(d - y) < 0.5
