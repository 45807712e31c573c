"""Time-averaging and clamps: how a layer gets from its net input to its output, and the way back.

    net += φ⁻¹(rest + strength (x - rest))    a soft clamp
    v = v' + dt (net - v')                    input integration, with v' the field one step before
    y = y' + dt (φ(v) - y')                   output integration
    y = x, and v = φ⁻¹(x) if it is averaged   a hard clamp

A clamp acts where the input x is not NaN. In a plain layer, v = net and y = φ(v).
"""

from typing import Any

import jax.numpy as jnp

from jbp.network.damage import Damage
from jbp.network.graph import Network
from jbp.network.layers import ByLayer, Layer
from jbp.network.trace import RecurrentState, Trace
from jbp.network.units import Activity


def field(layer: Layer, net: Activity, x: ByLayer, earlier: RecurrentState) -> Activity:
    j = layer.name
    if layer.clamp == "soft":
        rest = _resting_output(layer)
        pull = layer.unit.inverse(rest + layer.clamp_strength * (_known(x[j], rest) - rest))
        net += jnp.where(jnp.isnan(x[j]), 0, pull)
    if layer.integrates_input:
        return _held_field(layer, earlier.fields[j] + layer.dt * (net - earlier.fields[j]), x)
    return net


def output(layer: Layer, phi: Activity, x: ByLayer, earlier: RecurrentState) -> Activity:
    j = layer.name
    if layer.integrates_output:
        return _held(layer, earlier.outputs[j] + layer.dt * (phi - earlier.outputs[j]), x)
    return _held(layer, phi, x)


def backward(
    layer: Layer, trace: Trace, own: Activity, blame: Any, later: RecurrentState, earlier: RecurrentState
) -> Activity:
    """δ_j, given the `blame` from the units that it feeds, or None. It adds the layer's part to `earlier`.

    `own` comes from the layer's targets: it is δ or, if the layer integrates its output, -∂E/∂y.
    """
    j = layer.name
    v = trace.fields[j]
    if layer.integrates_output:
        blame = _unless_held(trace, j, own + later.outputs.get(j, 0) + (0 if blame is None else blame))
        earlier.outputs[j] = (1 - layer.dt) * blame
        return layer.unit.backward(v, trace.phi(j), layer.dt * blame)

    delta = own
    if blame is not None:
        delta += layer.unit.backward(v, trace.phi(j), _unless_held(trace, j, blame))  # Eq. 23
    if layer.integrates_input:
        delta = _unless_held(trace, j, delta + later.fields.get(j, 0))
        earlier.fields[j] = (1 - layer.dt) * delta
    return delta


def at_net_input(layer: Layer, delta: Activity) -> Activity:
    """-∂E/∂net: only a share dt of the net input reaches a field that is averaged."""
    return layer.dt * delta if layer.integrates_input else delta


def resting_state(network: Network, x: ByLayer, damage: Damage) -> RecurrentState:
    """Before a step with inputs `x`. Hard clamps already hold, as do a synchronous network's inputs."""
    patterns = next(iter(x.values())).shape[:-1]
    v = {}
    y = {
        i.name: x[i.name] if network.synchronous else jnp.zeros_like(x[i.name]) for i in network.plain_inputs
    }
    for layer in network.computing:
        rest = jnp.broadcast_to(_resting_output(layer), (*patterns, layer.size))
        y[layer.name] = _held(layer, rest, x)
        if layer.integrates_input:
            at_rest = jnp.zeros_like(rest) if layer.rest is None else layer.unit.inverse(rest)
            v[layer.name] = _held_field(layer, at_rest, x)
    return passed_on(network, v, y, {name: damage.spared(name, y[name]) for name in y})


def passed_on(network: Network, v: ByLayer, y: ByLayer, sent: ByLayer) -> RecurrentState:
    """Those of a step's values that the next one needs."""
    return RecurrentState(
        {j.name: v[j.name] for j in network.computing if j.integrates_input},
        {j.name: y[j.name] for j in network.computing if j.integrates_output},
        {p.source: sent[p.source] for p in network.projections if p.delay and p.source in sent},
    )


def _resting_output(layer: Layer) -> Activity:
    return (
        layer.unit(jnp.zeros(layer.size)) if layer.rest is None else jnp.full(layer.size, layer.rest, float)
    )


def _held(layer: Layer, y: Activity, x: ByLayer) -> Activity:
    return _known(x[layer.name], y) if layer.clamp == "hard" else y


def _held_field(layer: Layer, v: Activity, x: ByLayer) -> Activity:
    """So that a unit that is released goes on from its clamped value."""
    if layer.clamp != "hard":
        return v
    return jnp.where(jnp.isnan(x[layer.name]), v, layer.unit.inverse(_known(x[layer.name], 0.0)))


def _unless_held(trace: Trace, layer: str, signal: Activity) -> Activity:
    return jnp.where(trace.clamped[layer], 0, signal) if layer in trace.clamped else signal


def _known(x: Activity, otherwise: Activity | float) -> Activity:
    return jnp.where(jnp.isnan(x), otherwise, x)
