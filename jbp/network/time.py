"""Carry the forward and backward passes of a recurrent network along the time axis, which is axis -2."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jbp.errors import InputError
from jbp.network.damage import Damage
from jbp.network.graph import Network
from jbp.network.layers import ByLayer


def through_time(network: Network, step: Callable[..., Any], inputs: ByLayer, damage: Damage) -> Any:
    """Forwards, from rest: before the first step every field is 0, so a unit's output is φ(0).

    A step whose inputs are NaN lies past the end of its sequence.
    """
    first = next(iter(inputs.values()))
    if first.ndim < 2:
        raise InputError("A recurrent network takes sequences, shaped (..., time, unit).")
    zeros = {layer.name: jnp.zeros((*first.shape[:-2], layer.size)) for layer in network.layers}
    resting = zeros | {layer.name: layer.unit(zeros[layer.name]) for layer in network.computing}
    rest = (
        {layer.name: zeros[layer.name] for layer in network.computing if layer.time_averaged},
        {p.source: damage.spared(p.source, resting[p.source]) for p in network.projections if p.delay},
    )

    def advance(earlier: tuple[ByLayer, ByLayer], now: tuple[ByLayer, ByLayer, Array]) -> tuple[Any, Any]:
        x, noise, ended = now
        trace = step(x, damage._replace(noise=noise), *earlier)
        state = {name: trace.fields[name] for name in rest[0]}, {name: trace.sent[name] for name in rest[1]}
        # Left to run on through the padding, unbounded units could overflow.
        return jax.tree.map(lambda at_rest, active: jnp.where(ended, at_rest, active), rest, state), trace

    known = {name: jnp.where(jnp.isnan(x), 0, x) for name, x in inputs.items()}
    return _scan(advance, rest, (known, damage.noise, jnp.isnan(first[..., :1])))


def back_through_time(
    step: Callable[..., ByLayer], own: ByLayer, v: ByLayer, y: ByLayer, reach: int | None
) -> ByLayer:
    """Backwards, with each step's δ passed to the step before. `own` is the δ from each step's own targets.

    With a limited `reach`, δ is kept in parts by how many steps each has come, and the oldest is dropped.
    """
    nothing = {name: jnp.zeros_like(delta[..., 0, :]) for name, delta in own.items()}
    y = {name: y[name] for name in v}
    if reach is None or reach >= next(iter(own.values())).shape[-2]:
        return _scan(lambda later, now: (step(*now, later),) * 2, nothing, (own, v, y), reverse=True)

    def retreat(later: ByLayer, now: tuple[ByLayer, ByLayer, ByLayer]) -> tuple[ByLayer, ByLayer]:
        own, v, y = now
        newest = {name: jnp.concatenate([delta[None], start[name][1:]]) for name, delta in own.items()}
        parts = step(newest, v, y, later)
        older = {name: jnp.concatenate([nothing[name][None], part[:-1]]) for name, part in parts.items()}
        return older, {name: part.sum(axis=0) for name, part in parts.items()}

    start = {name: jnp.zeros((reach, *zeros.shape)) for name, zeros in nothing.items()}
    return _scan(retreat, start, (own, v, y), reverse=True)


def _scan(
    function: Callable[[Any, Any], Any], start: PyTree, sequences: PyTree, reverse: bool = False
) -> PyTree:
    by_step = jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0), sequences)
    _, results = jax.lax.scan(function, start, by_step, reverse=reverse)
    return jax.tree.map(lambda x: jnp.moveaxis(x, 0, -2), results)
