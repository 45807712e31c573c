"""One subject's error, gradient and weight update on one batch of patterns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jbp.learning.penalties import penalised
from jbp.learning.rule import Rule
from jbp.learning.scores import largest_miss
from jbp.learning.signals import Signal
from jbp.network.backprop import Params, Trace, forward
from jbp.network.damage import Damage
from jbp.network.graph import Network
from jbp.network.layers import ByLayer


class Batch(NamedTuple):
    """One pattern or sequence, or several along the first axis."""

    inputs: ByLayer
    targets: ByLayer
    weights: Any  # of the patterns, if they have any; 0 for the padding of a ragged batch
    noise: ByLayer


class Learner(NamedTuple):
    params: Params
    optimiser: optax.OptState


@dataclass(frozen=True)
class Model:
    """One subject, apart from its weights."""

    network: Network
    signal: Signal
    intact: dict[str, Array]  # by layer or array of weights: 0 for what is lesioned or was never wired
    frozen: frozenset[str]
    across: Callable[[Callable[[Batch], Any], Batch], Any]  # maps over a batch's patterns, as the plan likes

    def trace(self, params: Params, batch: Batch) -> Trace:
        return forward(self.network, params, batch.inputs, Damage(self.intact, batch.noise))

    def errors(self, params: Params, trace: Trace, batch: Batch) -> Array:
        """The weighted error of each pattern, or of each step of each sequence."""
        errors = self.signal.error(self.network, params, trace, self._targets(batch))
        for j, loss in self.network.losses.items():  # a lesioned output unit answers 0, whatever its field
            if j in self.intact and j in batch.targets:
                silent = jnp.zeros(self.network[j].size)
                d, counts = loss.desired(silent, batch.targets[j])
                errors += jnp.where(counts & ~self.intact[j], loss.error(silent, d), 0).sum(-1)
        return _weighted(batch, errors)

    def total_error(self, params: Params, batch: Batch) -> Array:
        return self.across(lambda one: self.errors(params, self.trace(params, one), one), batch).sum()

    def largest_miss(self, params: Params, batch: Batch) -> Array:
        """Over the patterns that have any weight."""

        def miss(one: Batch) -> Array:
            counted = one._replace(weights=None if one.weights is None else one.weights > 0)
            return _weighted(counted, largest_miss(self.network, self.trace(params, one).sent, one.targets))

        return self.across(miss, batch).max()

    def gradient(self, params: Params, batch: Batch, scale: Array | float) -> tuple[Array, Params]:
        """The batch's total error, and `scale` times its gradient for the weights that can change."""

        def both_passes(one: Batch) -> tuple[Trace, ByLayer, Array]:
            trace, lesions = self.trace(params, one), Damage(self.intact, {})
            delta = self.signal.delta(self.network, params, trace, self._targets(one), lesions)
            return trace, {j: _weighted(one, delta[j]) for j in delta}, self.errors(params, trace, one)

        trace, delta, errors = self.across(both_passes, batch)
        gradients = self.signal.gradients(self.network, params, trace, delta)
        return errors.sum(), self.plastic(optax.tree.scale(scale, gradients))

    def plastic(self, changes: Params) -> Params:
        """The changes, less those to frozen and missing weights."""
        return {n: jnp.zeros_like(x) if n in self.frozen else x for n, x in self.wired(changes).items()}

    def wired(self, values: Params) -> Params:
        return {name: x * self.intact[name] if name in self.intact else x for name, x in values.items()}

    def jittered(self, params: Params, jitter: Params) -> Params:
        return params | {name: params[name] + noise for name, noise in self.wired(jitter).items()}

    def _targets(self, batch: Batch) -> ByLayer:
        """A lesioned output unit passes no error back."""
        return {
            j: jnp.where(self.intact[j], d, jnp.nan) if j in self.intact else d
            for j, d in batch.targets.items()
        }


def step(
    model: Model, rule: Rule, learner: Learner, batch: Batch, size: Array | int, jitter: Params
) -> tuple[Learner, Array]:
    """Learn from a batch of `size` patterns. Also returns its total error before the change.

    `jitter` is noise on the weights: both passes see it, and the weights do not keep it.
    """
    scale = 1 / jnp.asarray(size, float) if rule.reduction == "mean" else 1.0

    def objective(params: Params) -> tuple[Array, Params, Array]:
        total, gradient = model.gradient(model.jittered(params, jitter), batch, scale)
        if rule.decay is None:
            return scale * total, gradient, total
        value, gradient = penalised(rule.decay, params, scale * total, gradient)
        return value, model.plastic(gradient), total

    def value_fn(params: Params) -> Array:
        # optax's line searches differentiate this. All that autodiff can see is the last term, which is
        # worth 0 and has the hand-derived gradient as its slope.
        held = jax.lax.stop_gradient(params)
        value, gradient, _ = objective(held)
        return value + optax.tree.vdot(gradient, optax.tree.sub(params, held))

    params, state = learner
    value, gradient, total = objective(params)
    change, state = rule.transformation().update(
        gradient, state, params, value=value, grad=gradient, value_fn=value_fn
    )
    return Learner(optax.apply_updates(params, model.plastic(change)), state), total


def _weighted(batch: Batch, values: Array) -> Array:
    if batch.weights is None:
        return values
    return values * batch.weights.reshape(batch.weights.shape + (1,) * (values.ndim - batch.weights.ndim))
