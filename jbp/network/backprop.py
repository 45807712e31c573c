"""Back-propagation by hand, for one subject.

Equation numbers are those of the lecture notes on chapter 4 of Haykin's "Neural Networks". Unit i feeds
unit j, which feeds unit k. Each of v, y, d and δ holds a whole layer: for one pattern, shaped (unit,), or
for many, shaped (..., unit).

Three things go beyond the notes, and do nothing in a plain multilayer perceptron: `damage`, a projection's
`delay`, and a layer's `dt`, which is 1 unless it is time-averaged. With either of the last two, a network
takes sequences, shaped (..., time, unit), and applies the same equations at each step.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbp.errors import InputError
from jbp.network.damage import UNHARMED, Damage
from jbp.network.graph import Network
from jbp.network.layers import ByLayer, Layer, Projection, by_layer
from jbp.network.time import back_through_time, through_time
from jbp.network.units import Activity

Params = dict[str, Array]  # weights, by the names in `Network.shapes`
Given = ArrayLike | Mapping[str, ArrayLike]  # arrays by layer, or one with the layers' columns side by side


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass."""

    fields: ByLayer  # v, for hidden and output layers
    outputs: ByLayer  # y, for every layer
    sent: ByLayer  # y as other layers receive it: the same, unless there is damage
    context: ByLayer  # what was sent one time step before

    def carried(self, projection: Projection) -> Activity:
        """y_i: the signal on a projection's connections."""
        return (self.context if projection.delay else self.sent)[projection.source]


def backprop(network: Network, params: Params, inputs: Given, targets: Given) -> tuple[Array, Params]:
    """Both passes: the average error E_av over patterns or sequences (Eq. 3), and its gradient (Eq. 28)."""
    trace = forward(network, params, inputs)
    errors = error(network, trace, targets)
    delta = local_gradients(network, params, trace, targets)
    gradients = weight_gradients(network, trace, delta)
    n = errors.size // (errors.shape[-1] if network.recurrent else 1)
    return errors.sum() / n, {name: gradient / n for name, gradient in gradients.items()}


# The forward pass


def forward(network: Network, params: Params, inputs: Given, damage: Damage = UNHARMED) -> Trace:
    """The forward pass: the local field v_j (Eq. 4) and the output y_j (Eq. 5) of every unit."""
    x = by_layer(network.inputs, inputs)
    step = partial(_layer_by_layer, network, params)
    return through_time(network, step, x, damage) if network.recurrent else step(x, damage, {}, {})


def _layer_by_layer(
    network: Network, params: Params, x: ByLayer, damage: Damage, earlier_v: ByLayer, context: ByLayer
) -> Trace:
    v = ByLayer()
    y = dict(x)
    sent = {i: damage.sent(i, x[i]) for i in x}
    trace = Trace(v, y, sent, context)
    for layer in network.computing:
        j = layer.name
        v[j] = _local_field(network, params, trace, layer)
        if layer.time_averaged:
            v[j] = earlier_v[j] + layer.dt * (v[j] - earlier_v[j])
        y[j] = layer.unit(v[j])  # y_j = φ(v_j) (Eq. 5)
        sent[j] = damage.sent(j, y[j])
    return trace


def _local_field(network: Network, params: Params, trace: Trace, layer: Layer) -> Activity:
    """v_j = Σ_i w_ji y_i + b_j (Eq. 4)."""
    v_j = layer.biases(params)
    for p in network.into(layer):
        v_j += p.connection.forward(params[p.weights], trace.carried(p))
    return v_j


def error(network: Network, trace: Trace, targets: Given) -> Float[Array, "..."]:
    """The error energy E(n) of each pattern or time step, summed over all output units (Eq. 2)."""
    v = trace.fields
    y = trace.outputs
    d = _desired(network, trace, targets)
    energy = jnp.zeros(())
    for j, loss in network.losses.items():
        energy += loss.energy(network[j].unit, v[j], y[j], d[j]).sum(axis=-1)
    return energy


# The backward pass


def local_gradients(
    network: Network, params: Params, trace: Trace, targets: Given, damage: Damage = UNHARMED
) -> ByLayer:
    """The backward pass: δ_j = -∂E/∂v_j for every hidden and output layer."""
    own = _output_deltas(network, trace, targets)
    step = partial(_hidden_deltas, network, params, damage)
    if network.recurrent and network.truncate != 1:
        return back_through_time(step, own, trace.fields, trace.outputs, network.truncate)
    return step(own, trace.fields, trace.outputs, {})


def _output_deltas(network: Network, trace: Trace, targets: Given) -> ByLayer:
    """Case 1, an output unit: δ_j = e_j φ'(v_j) (Eq. 14). A hidden unit has no error of its own."""
    v = trace.fields
    y = trace.outputs
    d = _desired(network, trace, targets)
    delta = {j: jnp.zeros_like(v[j]) for j in v}
    for j, loss in network.losses.items():
        delta[j] = loss.local_gradient(network[j].unit, v[j], y[j], d[j])
    return delta


def _hidden_deltas(
    network: Network, params: Params, damage: Damage, own: ByLayer, v: ByLayer, y: ByLayer, later: ByLayer
) -> ByLayer:
    """Case 2, a unit that feeds others: δ_j = φ'(v_j) Σ_k δ_k w_kj (Eq. 23), added to its `own`."""
    delta = dict(own)
    for layer in reversed(network.computing):
        j = layer.name
        if (blame := _blame(network, params, layer, delta, later)) is not None:
            delta[j] += layer.unit.backward(v[j], y[j], damage.spared(j, blame))
        if layer.time_averaged and later:
            delta[j] += (1 - layer.dt) * later[j]
    return delta


def _blame(network: Network, params: Params, layer: Layer, delta: ByLayer, later: ByLayer) -> Activity | None:
    """-∂E/∂y_j = Σ_k δ_k w_kj (Eq. 22), if any δ reaches the layer. `later` is the next time step's δ."""
    terms = []
    for p in network.out_of(layer):
        if later or not p.delay:
            delta_k = network[p.target].dt * (later if p.delay else delta)[p.target]
            terms.append(p.connection.backward(params[p.weights], delta_k))
    return sum(terms[1:], terms[0]) if terms else None


def weight_gradients(network: Network, trace: Trace, delta: ByLayer) -> Params:
    """∂E/∂w_ji = -δ_j y_i (Eq. 11), summed over patterns, time steps and tied copies. A bias has y_i = +1."""
    gradients: Params = {}
    for layer in network.computing:
        delta_j = delta[layer.name]
        for p in network.into(layer):
            delta_j_y_i = p.connection.correlate(delta_j, trace.carried(p))
            gradients[p.weights] = gradients.get(p.weights, 0) - layer.dt * delta_j_y_i
        if layer.bias:
            gradients[layer.bias_name] = -layer.dt * layer.by_bias(delta_j)
    return gradients


def _desired(network: Network, trace: Trace, targets: Given) -> ByLayer:
    """d_j, by layer."""
    desired = by_layer(network.outputs, targets)
    for name, d in desired.items():
        if d.shape != (shape := trace.outputs[name].shape):
            count = " x ".join(map(str, shape[:-1])) or 1
            raise InputError(f"There are {count} patterns, but the targets for {name!r} are {d.shape}.")
    return desired
