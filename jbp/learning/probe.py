"""One subject's response to a set of patterns, with learning off."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jbp.errors import InputError
from jbp.learning.examples import Examples, Scaling, drawn_noise, joined
from jbp.learning.objective import Batch, Objective
from jbp.learning.scores import has_target, is_right, largest_miss
from jbp.learning.signals import Signal
from jbp.learning.subject import SubjectConstants
from jbp.network.backprop import Params, Trace
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.seeds import draw
from jbp.settings import Traced

SCORES = ("error", "accuracy", "pattern_error")
TEST_EPOCH = 2**31 - 1  # noise in a test is drawn as for this epoch, which training never reaches


class Probe:
    """One subject's response to a set of patterns: what your own measure or stopping criterion is given.

    Each attribute is worked out only if it is used. `params` holds the weights.
    """

    def __init__(
        self, objective: Objective, params: Params, batch: Batch, count: Array | int, scaling: Scaling
    ) -> None:
        self.params = params
        self._objective = objective
        self._network = objective.network
        self._batch = batch
        self._count = count
        self._scaling = scaling

    @cached_property
    def activations(self) -> ByLayer:
        """Every layer's outputs, as (pattern, unit) or (pattern, time, unit)."""
        return self._in_own_units(self._trace.sent)

    @cached_property
    def fields(self) -> ByLayer:
        """The net input of every hidden and output layer."""
        return self._trace.fields

    @cached_property
    def targets(self) -> ByLayer:
        """By output layer, with NaN for a don't-care."""
        return self._in_own_units(self._batch.targets)

    @cached_property
    def real(self) -> Array:
        """For each pattern, false if it is only padding, as where subjects have unequal numbers of them."""
        return jnp.arange(len(jax.tree.leaves(self._batch)[0])) < self._count

    @cached_property
    def error(self) -> Array:
        """The mean error of the patterns, each counted by its weight."""
        return self._objective.errors(self.params, self._trace, self._batch).sum() / self._count

    @cached_property
    def pattern_error(self) -> Array:
        """Each pattern's error."""
        errors = self._objective.errors(self.params, self._trace, self._batch._replace(weights=None))
        return errors.reshape(len(errors), -1).sum(axis=1)

    @cached_property
    def accuracy(self) -> Array:
        """The share of patterns, or of steps with targets, at which every output is right."""
        asked = has_target(self.targets)
        asked &= jax.lax.broadcast_in_dim(self.real, asked.shape, [0])
        right = asked & is_right(self._network, self.activations, self.targets)
        return right.sum(dtype=float) / asked.sum(dtype=float)

    @cached_property
    def largest_miss(self) -> Array:
        """The largest |d - y| of any output, over the patterns that have any weight."""
        batch = self._batch
        counted = batch._replace(weights=None if batch.weights is None else batch.weights > 0)
        return counted.weighted(largest_miss(self._network, self._trace.sent, batch.targets)).max()

    @cached_property
    def gradient(self) -> Params:
        """The gradient of `error`."""
        return self._objective.gradient(self.params, self._trace, self._batch, 1 / self._count)

    @cached_property
    def _trace(self) -> Trace:
        return self._objective.trace(self.params, self._batch)

    def _in_own_units(self, values: ByLayer) -> ByLayer:
        """Undo the z-scores of any standardised output layer."""
        values = dict(values)
        for name in self._network.losses.keys() & self._scaling.keys() & values.keys():
            mean, gain = self._scaling[name]
            values[name] = values[name] / gain + mean
        return values


Measure = Callable[[Probe], ArrayLike]


class TestSettings(NamedTuple):
    """The numbers that a sweep may vary in a test."""

    network: Network
    signal: Signal
    noise: dict[str, Traced]


@dataclass(frozen=True)
class Measurement:
    """A function of one subject, for a back end to map: it takes the scores and layers in `names`."""

    names: tuple[str, ...]
    own_measures: tuple[tuple[str, Measure], ...]  # a user's functions, each after its name

    def __call__(
        self, shared: Examples, own: tuple[TestSettings, Examples, SubjectConstants, Params]
    ) -> dict[str, Array]:
        settings, own_examples, constants, params = own
        examples = joined(shared, own_examples)
        batch = examples.whole(constants.scaling)
        bits = draw(constants.noise_key, TEST_EPOCH)
        noise = drawn_noise(settings.network, settings.noise, bits, batch, jnp.arange(examples.length), 0)
        objective = Objective(settings.network, settings.signal, constants.intact, noise)
        probe = Probe(objective, params, batch, examples.size, constants.scaling)
        measured = {
            name: getattr(probe, name) if name in SCORES else probe.activations[name] for name in self.names
        }
        if "accuracy" in measured:  # the diverged, whose weights are NaN, get none right
            first = next(iter(params.values()))
            measured["accuracy"] = jnp.where(jnp.isnan(first[(0,) * first.ndim]), 0, measured["accuracy"])
        return measured | {name: _taken(name, measure, probe) for name, measure in self.own_measures}


def _taken(name: str, measure: Measure, probe: Probe) -> Array:
    value = measure(probe)
    if value is None or isinstance(value, dict):
        raise InputError(
            f"The measure {name!r} must return a number or an array; got {type(value).__name__}."
        )
    return jnp.asarray(value, float)
