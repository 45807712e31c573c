"""How well one subject does on each pattern."""

import operator
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbp.network.graph import Network
from jbp.network.layers import ByLayer, Layer
from jbp.network.units import Softmax

Values = Any  # an array of JAX's in training, and of NumPy's in reports, which then compile nothing
NONE_ON = -1
SEVERAL_ON = -2


def largest_miss(network: Network, outputs: ByLayer, targets: ByLayer) -> Float[Array, "..."]:
    """The largest |d - y| over the output units that have a target."""
    miss = jnp.zeros(())
    for layer in network.outputs:
        y = outputs[layer.name]
        d = targets[layer.name]
        miss = jnp.maximum(miss, jnp.where(jnp.isnan(d), 0, jnp.abs(d - y)).max(axis=-1))
    return miss


def units_on(layer: Layer, y: Values) -> Values:
    """The one rule that turns a bounded layer's outputs into an answer.

    A softmax has its most active unit on, and in a tie the first, unless lesions have silenced them all. Any
    other unit is on above the middle of its range. NaN is never on.
    """
    if isinstance(layer.unit, Softmax):
        return (y.argmax(-1, keepdims=True) == np.arange(y.shape[-1])) & (abs(y) > 0)
    return y > layer.middle


def chosen_unit(layer: Layer, y: np.ndarray) -> np.ndarray:
    """For a layer with a unit for each class: the one that is on, or else `NONE_ON` or `SEVERAL_ON`."""
    on = units_on(layer, y)
    count = on.sum(-1)
    return np.select([count == 0, count > 1], [NONE_ON, SEVERAL_ON], on.argmax(-1))


def is_right(network: Network, outputs: dict[str, Values], targets: dict[str, Values]) -> Values:
    """Whether every output that has a target gives the right answer."""
    rights = [layer_is_right(x, outputs[x.name], targets[x.name]) for x in network.outputs]
    return reduce(operator.and_, rights)


def layer_is_right(layer: Layer, y: Values, d: Values) -> Values:
    return _unit_is_right(layer, y, d).all(-1)


def has_target(targets: dict[str, Values]) -> Values:
    return reduce(operator.or_, [_is_known(d).any(-1) for d in targets.values()])


def _unit_is_right(layer: Layer, y: Values, d: Values) -> Values:
    if isinstance(layer.unit, Softmax):
        largest = d.max(-1, keepdims=True, where=_is_known(d), initial=0)
        on = units_on(layer, y)
        wanted = (d == largest) & (d > 0)
        # A don't-care unit may win only if no unit is asked to.
        answered = (on & wanted).any(-1, keepdims=True) | ~wanted.any(-1, keepdims=True)
        right = answered & (wanted | ~on) & _is_known(y)
    elif layer.middle is None:
        right = abs(d - y) < 0.5
    else:
        low, high = layer.range
        in_state = (units_on(layer, y) == units_on(layer, d)) & _is_known(y)
        midway = d == layer.middle  # such a target is neither on nor off
        right = (midway & (abs(d - y) < (high - low) / 4)) | (~midway & in_state)
    return right | ~_is_known(d)


def _is_known(x: Values) -> Values:
    return x == x  # only NaN is not, in NumPy and in JAX
