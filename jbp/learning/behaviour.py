"""What a rule that holds a user's code does. Code is never saved, so this is how two such are told apart."""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from jbp.learning.rule import Rule
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.parts import compiling_user_code
from jbp.settings import first_values

# Saved runs hold the results of these trials, so changing them changes the file format.
EPOCHS = np.array([0, 1, 2, 3, 4, *(m * 10**n for n in range(5) for m in (5, 7, 10, 15, 20, 30))])
STEEPNESSES = np.tile([1, 0.01], 5)  # of the error surface at each update
HASTE = 3  # multiplies optax's count of updates after each, so that its own schedules show their course


@lru_cache(maxsize=64)
def behaviour(rule: Rule, network: Network) -> tuple[float, ...]:
    """Each schedule's value at some epochs, then the size of the rule's weight changes on a simple bowl."""
    first_cell = first_values(rule.for_network(network))
    with jax.enable_x64(False), compiling_user_code():
        values = [schedule.values(EPOCHS) for schedule in rule.functions]
        values.append(jax.jit(lambda rule: _changes(rule, network))(first_cell))
    return tuple(np.nan_to_num(np.concatenate(values), nan=-1, posinf=-1, neginf=-1).tolist())


def behave_alike(one: list[float], another: list[float]) -> bool:
    """With room for another machine's rounding."""
    return len(one) == len(another) and np.allclose(one, another, rtol=1e-3, atol=1e-6 * max(map(abs, one)))


def _changes(rule: Rule, network: Network) -> Array:
    transformation = rule.at(0).transformation()
    params = {name: jnp.cos(jnp.arange(np.prod(s))).reshape(s) for name, s in network.shapes.items()}

    def update(state: optax.OptState, steepness: Array) -> tuple[optax.OptState, Array]:
        def bowl(params: Params) -> Array:
            return steepness * optax.tree.vdot(params, params) / 2

        slope = optax.tree.scale(steepness, params)
        change, state = transformation.update(
            slope, state, params, value=bowl(params), grad=slope, value_fn=bowl
        )
        return jax.tree.map_with_path(_hastened, state), optax.tree.norm(change) / optax.tree.norm(params)

    return jax.lax.scan(update, transformation.init(params), jnp.asarray(STEEPNESSES, float))[1]


def _hastened(path: tuple[Any, ...], leaf: Array) -> Array:
    return HASTE * leaf if jax.tree_util.keystr(path).endswith(".count") else leaf
