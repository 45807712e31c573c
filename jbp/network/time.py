"""Carry the forward and backward passes of a recurrent network along the time axis, which is axis -2."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import ArrayLike, PyTree

from jbp.errors import InputError
from jbp.network.damage import Damage
from jbp.network.dynamics import passed_on, resting_state
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.network.trace import RecurrentState, Trace

Forwards = Callable[[ByLayer, Damage, RecurrentState], Trace]
Backwards = Callable[[ByLayer, Trace, RecurrentState], tuple[ByLayer, RecurrentState]]


def through_time(
    network: Network,
    step: Forwards,
    inputs: ByLayer,
    damage: Damage,
    state: RecurrentState | None,
    resets: ArrayLike | None,
) -> Trace:
    """Forwards, from `state` or else from rest. A sequence has ended where a plain input begins with NaN."""
    steps = next(iter(inputs.values())).shape[:-1]
    if not steps:
        raise InputError("A recurrent network takes sequences, shaped (..., time, unit).")
    ended = None
    inputs = dict(inputs)
    for layer in network.plain_inputs:
        x = inputs[layer.name]
        ended = jnp.isnan(x[..., :1])
        inputs[layer.name] = jnp.where(ended | jnp.isnan(x), 0, x)
    if resets is not None:
        resets = jnp.broadcast_to(jnp.asarray(resets, bool), steps)[..., None]

    def advance(earlier: RecurrentState, now: tuple[Any, ...]) -> tuple[RecurrentState, Trace]:
        x, noise, has_ended, is_reset = now
        if is_reset is not None:
            earlier = optax.tree.where(is_reset, resting_state(network, x, damage), earlier)
        trace = step(x, damage._replace(noise=noise), earlier)
        after = passed_on(network, trace.fields, trace.outputs, trace.sent)
        if has_ended is not None:  # left to run on through the padding, unbounded units could overflow
            after = optax.tree.where(has_ended, earlier, after)
        return after, trace

    if state is None:
        state = resting_state(network, {name: x[..., 0, :] for name, x in inputs.items()}, damage)
    state, trace = _scan(advance, state, (inputs, damage.noise, ended, resets))
    return trace._replace(resets=resets, state=state)


def back_through_time(network: Network, step: Backwards, own: ByLayer, trace: Trace) -> ByLayer:
    """Backwards, with each step's blame passed to the step before. `own` comes from each step's own targets.

    With a limited reach, blame is kept in parts by how many steps each has come, and the oldest is dropped.
    """
    reach = network.truncate
    nothing = {name: jnp.zeros_like(x[..., 0, :]) for name, x in own.items()}
    blameless = passed_on(network, nothing, nothing, nothing)
    steps = own, trace._replace(state=None)

    def retreat(later: RecurrentState, now: tuple[ByLayer, Trace]) -> tuple[RecurrentState, ByLayer]:
        own, trace = now
        delta, earlier = step(own, trace, later)
        if (resets := trace.resets) is not None:
            earlier = jax.tree.map(lambda blame: jnp.where(resets, 0, blame), earlier)
        return earlier, delta

    if reach is None or reach >= next(iter(own.values())).shape[-2]:
        return _scan(retreat, blameless, steps, reverse=True)[1]

    def retreat_in_parts(later: RecurrentState, now: tuple[ByLayer, Trace]) -> tuple[RecurrentState, ByLayer]:
        own, trace = now
        newest = {j: jnp.concatenate([x[None], jnp.zeros((reach - 1, *x.shape))]) for j, x in own.items()}
        earlier, parts = retreat(later, (newest, trace))
        older = jax.tree.map(lambda x: jnp.concatenate([jnp.zeros_like(x[:1]), x[:-1]]), earlier)
        return older, {j: part.sum(axis=0) for j, part in parts.items()}

    start = jax.tree.map(lambda x: jnp.zeros((reach, *x.shape)), blameless)
    return _scan(retreat_in_parts, start, steps, reverse=True)[1]


def _scan(
    function: Callable[[Any, Any], Any], start: PyTree, sequences: PyTree, reverse: bool = False
) -> tuple[PyTree, PyTree]:
    by_step = jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0), sequences)
    if len(jax.tree.leaves(by_step)[0]) == 1:  # as in a stream, where a loop would only get in the way
        last, result = function(start, jax.tree.map(lambda x: x[0], by_step))
        return last, jax.tree.map(lambda x: x[..., None, :], result)
    last, results = jax.lax.scan(function, start, by_step, reverse=reverse)
    return last, jax.tree.map(lambda x: jnp.moveaxis(x, 0, -2), results)
