"""The optax transformations behind the rules: from a gradient g to a weight change Δw."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from optax import GradientTransformation
from optax.tree import zeros_like

from jbp.network.backprop import Params

SEARCH_STEPS = 20


class Parabola(NamedTuple):
    """Quickprop's state."""

    gradient: Params
    change: Params


CURVATURE = (
    Parabola,
    optax.ScaleByLBFGSState,
    optax.ScaleByZoomLinesearchState,
    optax.ScaleByBacktrackingLinesearchState,
)


def remembers_curvature(state: optax.OptState) -> bool:
    """Whether an optimiser's state describes one error surface, and so would mislead on another."""
    parts = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, CURVATURE))
    return any(isinstance(part, CURVATURE) for part in parts)


def descent(rate: Array | Params) -> GradientTransformation:
    return optax.stateless(lambda g, _: jax.tree.map(lambda r, g: -r * g, _each(rate, g), g))


def generalised_delta(rate: Array | Params, momentum: Array) -> GradientTransformation:
    return optax.chain(descent(rate), optax.trace(momentum))


def shrinking_delta(rate: Array | Params, momentum: Array, shrink: Array) -> GradientTransformation:
    shrunk = optax.stateless(lambda change, w: optax.tree.add_scale(change, -shrink, w))
    return optax.chain(descent(rate), shrunk, optax.trace(momentum))


def delta_bar_delta(
    rate: Array | Params, growth: Array, shrink: Array, memory: Array, momentum: Array
) -> GradientTransformation:
    def init(params: Params) -> tuple[Params, Params]:
        rates = jax.tree.map(lambda r, w: r * jnp.ones_like(w), _each(rate, params), params)
        return rates, zeros_like(params)

    def adapted(rate: Array, g: Array, mean: Array) -> Array:
        agreement = jnp.sign(g) * jnp.sign(mean)
        return jnp.where(agreement > 0, rate + growth, jnp.where(agreement < 0, (1 - shrink) * rate, rate))

    def update(
        g: Params, state: tuple[Params, Params], _: Params | None = None
    ) -> tuple[Params, optax.OptState]:
        rates, means = state
        rates = jax.tree.map(adapted, rates, g, means)
        means = jax.tree.map(lambda g, mean: (1 - memory) * g + memory * mean, g, means)
        return jax.tree.map(lambda r, g: -r * g, rates, g), (rates, means)

    return optax.chain(GradientTransformation(init, update), optax.trace(momentum))


def lens_delta_bar_delta(
    rate: Array | Params, momentum: Array, increment: Array, decrement: Array, shrink: Array
) -> GradientTransformation:
    def init(params: Params) -> tuple[Params, Params]:
        return optax.tree.ones_like(params), zeros_like(params)

    def adapted(gain: Array, g: Array, last: Array) -> Array:
        return jnp.where((g < 0) != (last < 0), gain + increment, gain * decrement)

    def change(rate: Array, gain: Array, g: Array, last: Array, w: Array) -> Array:
        return momentum * last - gain * rate * g - shrink * w

    def update(
        g: Params, state: tuple[Params, Params], params: Params | None = None
    ) -> tuple[Params, optax.OptState]:
        gains, last = state
        gains = jax.tree.map(adapted, gains, g, last)
        changes = jax.tree.map(change, _each(rate, g), gains, g, last, params)
        return changes, (gains, changes)

    return GradientTransformation(init, update)


def quickprop(rate: Array | Params, growth: Array) -> GradientTransformation:
    def change(rate: Array, g: Array, last_g: Array, last: Array) -> Array:
        # Slopes along the last change: positive while that way is still downhill.
        slope = -jnp.sign(last) * g
        last_slope = -jnp.sign(last) * last_g
        barely_flatter = slope >= growth / (1 + growth) * last_slope
        to_bottom = jnp.clip(slope / jnp.where(slope == last_slope, 1, last_slope - slope), -growth, growth)
        return jnp.where(barely_flatter, growth, to_bottom) * last - jnp.where(slope >= 0, rate * g, 0)

    def update(g: Params, state: Parabola, _: Params | None = None) -> tuple[Params, Parabola]:
        changes = jax.tree.map(change, _each(rate, g), g, *state)
        return changes, Parabola(g, changes)

    return GradientTransformation(lambda params: Parabola(zeros_like(params), zeros_like(params)), update)


def rprop(
    step: Array, growth: Array, shrink: Array, smallest: Array, largest: Array
) -> GradientTransformation:
    steps = optax.scale_by_rprop(step, shrink, growth, smallest, largest)

    def update(g: Params, state: optax.OptState, _: Params | None = None) -> tuple[Params, optax.OptState]:
        # optax returns the step that it chose one update ago; the one for this gradient is in its state.
        state = steps.update(g, state)[1]
        return optax.tree.scale(-1, state.prev_updates), state

    return GradientTransformation(steps.init, update)


def conjugate_gradient() -> GradientTransformation:
    def update(
        g: Params, state: tuple[Params, Params], _: Params | None = None
    ) -> tuple[Params, optax.OptState]:
        last_g, last = state
        size = optax.tree.vdot(last_g, last_g)
        beta = jnp.where(size > 0, optax.tree.vdot(g, optax.tree.sub(g, last_g)) / size, 0)
        # Start again from the steepest direction if β is negative or the new direction would lead uphill.
        downhill = beta * optax.tree.vdot(g, last) < optax.tree.vdot(g, g)
        beta = jnp.where((beta > 0) & downhill, beta, 0)
        direction = optax.tree.add_scale(optax.tree.scale(-1, g), beta, last)
        return direction, (g, direction)

    directions = GradientTransformation(lambda params: (zeros_like(params), zeros_like(params)), update)
    # Conjugacy needs each search to end near the minimum, hence the strict condition on curvature.
    search = optax.scale_by_zoom_linesearch(SEARCH_STEPS, curv_rtol=0.1, initial_guess_strategy="one")
    return optax.chain(directions, search)


def lbfgs(memory: int) -> GradientTransformation:
    search = optax.scale_by_zoom_linesearch(SEARCH_STEPS, initial_guess_strategy="one")
    return optax.lbfgs(memory_size=memory, linesearch=search)


def as_given(given: GradientTransformation) -> GradientTransformation:
    return given


def _each(rate: Array | Params, like: Params) -> Params:
    return rate if isinstance(rate, dict) else dict.fromkeys(like, rate)
