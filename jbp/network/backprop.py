"""Back-propagation by hand, for one subject.

Equation numbers are those of the lecture notes on chapter 4 of Haykin's "Neural Networks". Unit i feeds
unit j, which feeds unit k. Every function takes one pattern, shaped (unit,), or many, shaped (..., unit).
A recurrent network takes sequences, shaped (..., time, unit), and applies the same equations at each step.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbp.network.graph import Network
from jbp.network.layers import by_layer
from jbp.network.time import back_through_time, through_time
from jbp.network.units import Activity

Params = dict[str, Array]  # weights, by the names in `Network.shapes`
ByLayer = dict[str, Activity]
Given = ArrayLike | Mapping[str, ArrayLike]  # arrays by layer, or one with the layers' columns side by side


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass."""

    fields: ByLayer  # v, for hidden and output layers
    outputs: ByLayer  # y, for every layer
    sent: ByLayer  # y as other layers receive it: the same, unless there is damage
    context: ByLayer  # what was sent one time step before, for delayed projections


class Damage(NamedTuple):
    """Changes to what layers send."""

    alive: ByLayer  # 0 for a lesioned unit, and 1 for the others
    noise: ByLayer  # added to the outputs


UNHARMED = Damage({}, {})


def forward(network: Network, params: Params, inputs: Given, damage: Damage = UNHARMED) -> Trace:
    """The forward pass: v_j = Σ_i w_ji y_i + b_j (Eq. 4) and y_j = φ(v_j) (Eq. 5)."""

    def step(x: ByLayer, noise: ByLayer, earlier_v: ByLayer, context: ByLayer) -> Trace:
        v: ByLayer = {}
        y, sent = dict(x), {name: _sent(name, x[name], damage.alive, noise) for name in x}
        for layer in network.computing:
            j = layer.name
            bias = params[layer.bias_name] if layer.bias else jnp.zeros(layer.shape[0])
            v[j] = jnp.repeat(bias, layer.size // len(bias))  # the units of a feature map share one
            for p in network.into(layer):
                v[j] += p.connection.forward(params[p.weights], (context if p.delay else sent)[p.source])
            if layer.dt < 1:
                v[j] = earlier_v[j] + layer.dt * (v[j] - earlier_v[j])
            y[j] = layer.unit(v[j])
            sent[j] = _sent(j, y[j], damage.alive, noise)
        return Trace(v, y, sent, context)

    x = by_layer(network.inputs, inputs)
    return through_time(network, step, x, damage) if network.recurrent else step(x, damage.noise, {}, {})


def error(network: Network, trace: Trace, targets: Given) -> Float[Array, "..."]:
    """The error energy E(n) of each pattern or time step, summed over all output units (Eq. 2)."""
    v, y, d = trace.fields, trace.outputs, _desired(network, trace, targets)
    energy = jnp.zeros(())
    for layer in network.layers:
        if layer.loss:
            j = layer.name
            energy += layer.loss.energy(layer.unit, v[j], y[j], d[j]).sum(axis=-1)
    return energy


def local_gradients(
    network: Network, params: Params, trace: Trace, targets: Given, damage: Damage = UNHARMED
) -> ByLayer:
    """The backward pass: δ_j = -∂E/∂v_j for every hidden and output layer."""
    v, y, d = trace.fields, trace.outputs, _desired(network, trace, targets)
    # Case 1, an output unit: δ_j = e_j φ'(v_j) (Eq. 14)
    own = {name: jnp.zeros_like(field) for name, field in v.items()}
    for layer in network.layers:
        if layer.loss:
            j = layer.name
            own[j] = layer.loss.local_gradient(layer.unit, v[j], y[j], d[j])

    # Case 2, a unit that feeds others: δ_j = φ'(v_j) Σ_k δ_k w_kj (Eq. 23)
    def step(own: ByLayer, v: ByLayer, y: ByLayer, later: ByLayer) -> ByLayer:
        delta = dict(own)
        for layer in reversed(network.computing):
            j = layer.name
            blame = [
                p.connection.backward(params[p.weights], network[p.target].dt * delta_k[p.target])
                for p in network.out_of(layer)
                if (delta_k := later if p.delay else delta)
            ]
            if blame:
                delta[j] += layer.unit.backward(v[j], y[j], damage.alive.get(j, 1) * sum(blame[1:], blame[0]))
            if layer.dt < 1 and later:
                delta[j] += (1 - layer.dt) * later[j]
        return delta

    if network.recurrent and network.truncate != 1:
        return back_through_time(step, own, v, y, network.truncate)
    return step(own, v, y, {})


def weight_gradients(network: Network, trace: Trace, delta: ByLayer) -> Params:
    """∂E/∂w_ji = -δ_j y_i (Eq. 11), summed over patterns, time steps and tied copies. A bias has y_i = +1."""
    gradients: Params = {}
    for layer in network.computing:
        delta_j = delta[layer.name]
        for p in network.into(layer):
            y = (trace.context if p.delay else trace.sent)[p.source]
            gradients[p.weights] = gradients.get(p.weights, 0) - layer.dt * p.connection.correlate(delta_j, y)
        if layer.bias:
            gradients[layer.bias_name] = -layer.dt * delta_j.T.reshape(layer.shape[0], -1).sum(axis=1)
    return gradients


def backprop(network: Network, params: Params, inputs: Given, targets: Given) -> tuple[Array, Params]:
    """Both passes: the average error E_av over patterns or sequences (Eq. 3), and its gradient (Eq. 28)."""
    trace = forward(network, params, inputs)
    errors = error(network, trace, targets)
    gradients = weight_gradients(network, trace, local_gradients(network, params, trace, targets))
    count = errors.size // (errors.shape[-1] if network.recurrent else 1)
    return errors.sum() / count, {name: gradient / count for name, gradient in gradients.items()}


def _sent(layer: str, y: Activity, alive: ByLayer, noise: ByLayer) -> Activity:
    y = y + noise[layer] if layer in noise else y
    return y * alive[layer] if layer in alive else y


def _desired(network: Network, trace: Trace, targets: Given) -> ByLayer:
    desired = by_layer(network.outputs, targets)
    for name, d in desired.items():
        if d.shape != (shape := trace.outputs[name].shape):
            count = " x ".join(map(str, shape[:-1])) or 1
            raise ValueError(f"There are {count} patterns, but the targets for {name!r} are {d.shape}.")
    return desired
