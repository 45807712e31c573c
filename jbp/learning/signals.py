"""What a rule learns from: the backpropagated error, the perceptron's error, or a Hebbian term."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array

from jbp.errors import InputError
from jbp.network.backprop import Params, Trace, error, local_gradients, weight_gradients
from jbp.network.connections import Dense, einsum
from jbp.network.damage import Damage
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.network.units import Linear, Threshold
from jbp.parts import Part


class Signal(Part):
    """What a rule learns from. This one is backprop; subclass it to replace any of its three stages.

    Give it to a rule as in `jbp.delta(0.1, signal=MySignal())`. Arrays may have leading axes of patterns.
    """

    supervised = True  # whether it needs targets

    def error(self, network: Network, params: Params, trace: Trace, targets: ByLayer) -> Array:
        """Each pattern's error, for the history and the stopping criteria."""
        return error(network, trace, targets)

    def delta(
        self, network: Network, params: Params, trace: Trace, targets: ByLayer, damage: Damage
    ) -> ByLayer:
        """δ for every hidden and output layer: the way that each unit's field should move."""
        return local_gradients(network, params, trace, targets, damage)

    def gradients(self, network: Network, params: Params, trace: Trace, delta: ByLayer) -> Params:
        """What each weight should move against, summed over the patterns: -δ_j y_i."""
        return weight_gradients(network, trace, delta)

    def check(self, network: Network) -> None:
        """Raise a ValueError if the signal cannot teach this network."""
        for layer in network.computing:
            if isinstance(layer.unit, Threshold):
                raise InputError(
                    f"The threshold units of layer {layer.name!r} pass no gradient, so backprop cannot teach "
                    "them. Use jbp.perceptron(), or logistic units."
                )


class PerceptronSignal(Signal):
    """Teacher minus output at the output layers, and nothing elsewhere."""

    def delta(
        self, network: Network, params: Params, trace: Trace, targets: ByLayer, damage: Damage
    ) -> ByLayer:
        delta = {name: jnp.zeros_like(field) for name, field in trace.fields.items()}
        for j, loss in network.losses.items():
            d, _ = loss.desired(trace.outputs[j], targets[j])
            delta[j] = d - trace.outputs[j]
        return delta

    def check(self, network: Network) -> None:
        """Any network will do."""


@dataclass(frozen=True)
class HebbianSignal(Signal):
    """Δw_ji ∝ y_j (x_i - Σ_k y_k w_ki), summed over all k (Oja) or, if `ordered`, over k ≤ j (Sanger).

    Its error is that of reconstructing the input: ½ Σ_i (x_i - Σ_k y_k w_ki)².
    """

    ordered: bool
    supervised = False

    def error(self, network: Network, params: Params, trace: Trace, targets: ByLayer) -> Array:
        [p] = network.projections
        rebuilt = p.connection.backward(params[p.name], trace.sent[p.target])
        return 0.5 * jnp.sum((trace.sent[p.source] - rebuilt) ** 2, axis=-1)

    def delta(
        self, network: Network, params: Params, trace: Trace, targets: ByLayer, damage: Damage
    ) -> ByLayer:
        return {name: trace.sent[name] for name in trace.fields}

    def gradients(self, network: Network, params: Params, trace: Trace, delta: ByLayer) -> Params:
        [p] = network.projections
        together = p.connection.correlate(delta[p.target], trace.sent[p.target])  # y_j y_k
        forgetting = einsum("jk,ki->ji", jnp.tril(together) if self.ordered else together, params[p.name])
        return {p.name: weight_gradients(network, trace, delta)[p.name] + forgetting}

    def check(self, network: Network) -> None:
        p = network.projections[0]
        output = network.outputs[0]
        plain = type(p.connection) is Dense and isinstance(output.unit, Linear) and not network.recurrent
        if list(network.shapes) != [p.name] or len(network.projections) > 1 or not plain:
            raise InputError(
                "A Hebbian rule needs one layer of linear units with no bias: "
                'jbp.mlp([inputs, components], output="linear", bias=False).'
            )


SIGNALS = (Signal, PerceptronSignal, HebbianSignal)
