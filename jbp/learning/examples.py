"""One subject's patterns as compiled code sees them, and the noise that goes with each presentation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jbp.learning.objective import Batch
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.seeds import among_first, branch, normal

Scaling = dict[str, tuple[Array, Array]]  # by layer: each unit's mean, and 1 / its standard deviation


class Examples(NamedTuple):
    table: Batch
    rows: Array | None = None  # which of the table's patterns are the subject's own; None if all are
    own_count: Array | None = None  # how many of `rows` are not padding; None if there is no padding
    thresholds: Array | None = None  # for `seeds.sample`, if the patterns have frequencies
    fills: ByLayer | None = None  # what stands in for each missing input, if there are any
    stages: Array | None = None  # the epochs from which each row of `thresholds` holds, if there are several
    entry: Array | None = None  # the epoch at which each of `rows` joins in, ascending

    @property
    def table_length(self) -> int:
        return len(jax.tree.leaves(self.table)[0])

    @property
    def length(self) -> int:
        """Its patterns, with any padding."""
        return self.table_length if self.rows is None else len(self.rows)

    @property
    def size(self) -> Array | int:
        """Its patterns, without padding."""
        return self.length if self.own_count is None else self.own_count

    @property
    def last_change(self) -> Array | int:
        """The epochs completed when a curriculum reaches its last stage."""
        last = 0 if self.stages is None else self.stages[-1]
        return last if self.entry is None else jnp.maximum(last, self.entry[-1])

    def at(self, epoch: Array | int) -> Examples:
        """A curriculum as it stands after so many epochs."""
        count = self.own_count
        thresholds = self.thresholds
        if self.stages is not None:
            thresholds = picked(thresholds, jnp.sum(self.stages <= epoch, dtype=jnp.int32) - 1)
        if self.entry is not None:
            count = jnp.minimum(jnp.sum(self.entry <= epoch, dtype=jnp.int32), self.size)
            thresholds = None if thresholds is None else among_first(thresholds, count)
        return self._replace(own_count=count, thresholds=thresholds, stages=None, entry=None)

    def at_end(self) -> Examples:
        thresholds = (
            self.thresholds if self.stages is None or self.thresholds is None else self.thresholds[-1]
        )
        return self._replace(thresholds=thresholds, stages=None, entry=None)

    def rows_at(self, places: Array) -> Array:
        """In the table, for these places in the subject's list."""
        return places if self.rows is None else picked(self.rows, places)

    def batch(self, places: Array, real: Array | None, scaling: Scaling) -> Batch:
        """The patterns at these places in the subject's list. Those that are not `real` get no weight."""
        return _prepared(self._filled(picked(self.table, self.rows_at(places))), real, scaling)

    def whole(self, scaling: Scaling) -> Batch:
        table = self.table if self.rows is None else picked(self.table, self.rows)
        real = None if self.own_count is None else jnp.arange(self.length) < self.own_count
        return _prepared(self._filled(table), real, scaling)

    def as_drawn(self, whole: Batch) -> Batch:
        """`whole`, with each pattern weighted by how often an epoch draws it on average."""
        if self.thresholds is None:
            return whole
        chances = jnp.diff(self.thresholds, prepend=0) / self.thresholds[-1]
        return whole._replace(weights=whole.weighted(chances * self.size))

    def _filled(self, batch: Batch) -> Batch:
        filled = {
            n: jnp.where(jnp.isnan(batch.inputs[n]), x, batch.inputs[n])
            for n, x in (self.fills or {}).items()
        }
        return batch._replace(inputs=batch.inputs | filled)


def joined(shared: PyTree, own: PyTree) -> PyTree:
    """One tree from two, where each array is in one of them and None in the other."""
    return jax.tree.map(lambda a, b: b if a is None else a, shared, own, is_leaf=lambda node: node is None)


def drawn_noise(
    network: Network,
    amounts: dict[str, Array],
    bits: Array,
    batch: Batch,
    patterns: Array,
    update: Array | int,
) -> dict[str, Array]:
    """Gaussian noise with these standard deviations, by layer or array of weights.

    A layer's noise is keyed by the `patterns`, so it does not depend on the batch size. The noise on weights
    is keyed by the `update`.
    """
    time = jax.tree.leaves(batch.inputs)[0].shape[patterns.ndim : -1]
    shapes = {layer.name: (*time, layer.size) for layer in network.layers} | network.shapes
    noise = {}
    for n, (name, shape) in enumerate(shapes.items()):
        if name in amounts:
            place = update if name in network.shapes else patterns
            noise[name] = amounts[name] * normal(branch(branch(bits, n), place), shape)
    return noise


def picked(table: PyTree, rows: Array) -> PyTree:
    """`table[rows]`, for rows that are known to be in it."""
    return jax.tree.map(
        lambda x: jnp.asarray(x).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False), table
    )


def _prepared(batch: Batch, real: Array | None, scaling: Scaling) -> Batch:
    def standardised(part: ByLayer) -> ByLayer:
        return {n: (x - scaling[n][0]) * scaling[n][1] if n in scaling else x for n, x in part.items()}

    batch = batch._replace(inputs=standardised(batch.inputs), targets=standardised(batch.targets))
    if real is None:
        return batch
    if batch.resets is not None:  # a step's error reaches earlier ones, so a weight of 0 would come too late
        return batch._replace(
            targets={j: jnp.where(real[..., None], d, jnp.nan) for j, d in batch.targets.items()}
        )
    return batch._replace(weights=jnp.where(real, 1.0 if batch.weights is None else batch.weights, 0.0))


def in_own_units(network: Network, scaling: Scaling, values: ByLayer) -> ByLayer:
    """Undo the z-scores of any standardised output layer."""
    scaled = network.losses.keys() & scaling.keys()
    return {j: x / scaling[j][1] + scaling[j][0] if j in scaled else x for j, x in values.items()}
