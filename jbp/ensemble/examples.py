"""Patterns as the compiled loop sees them: by layer, and split into shared and own parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.errors import InputError
from jbp.learning.step import Batch
from jbp.network.graph import Network
from jbp.network.layers import by_layer
from jbp.network.losses import CrossEntropy
from jbp.network.units import Softmax
from jbp.seeds import branch, normal

Scaling = dict[str, tuple[Any, Any]]  # by layer: each unit's mean, and 1 / its standard deviation
Pick = Callable[[Array, Array], Array]


class Examples(NamedTuple):
    """One subject's patterns."""

    table: Batch
    rows: Any = None  # which of the table's patterns are its own; None if all are
    count: Any = None  # how many of `rows` are not padding; None if none of them are
    thresholds: Any = None  # for `seeds.sample`, if the patterns have frequencies

    @property
    def bound(self) -> int:
        return len(jax.tree.leaves(self.table)[0])

    @property
    def length(self) -> int:
        return self.bound if self.rows is None else len(self.rows)

    @property
    def size(self) -> Array | int:
        return self.length if self.count is None else self.count

    def batch(self, places: Array, real: Array | None, scaling: Scaling, pick: Pick) -> Batch:
        """The patterns at these places in the subject's list. Those that are not `real` get no weight."""
        rows = places if self.rows is None else pick(self.rows, places)
        return _prepared(jax.tree.map(lambda column: pick(column, rows), self.table), real, scaling)

    def whole(self, scaling: Scaling, pick: Pick) -> Batch:
        table = self.table if self.rows is None else jax.tree.map(lambda c: pick(c, self.rows), self.table)
        return _prepared(table, None if self.count is None else jnp.arange(self.length) < self.count, scaling)

    def as_drawn(self, whole: Batch) -> Batch:
        """`whole`, with each pattern weighted by how often an epoch draws it on average."""
        if self.thresholds is None:
            return whole
        chances = jnp.diff(self.thresholds, prepend=0) / self.thresholds[-1]
        return whole._replace(weights=chances * self.size * (1 if whole.weights is None else whole.weights))


class Divided(NamedTuple):
    """Every subject's `Examples`. Each array is in one part, and None in the other."""

    shared: Examples
    own: Examples  # with subjects on the first axis
    length: int  # the most patterns that any subject has
    steps: int

    @property
    def own_size(self) -> int:
        return sum(leaf[0].size for leaf in jax.tree.leaves(self.own))


def joined(shared: Any, own: Any) -> Any:
    return jax.tree.map(lambda a, b: b if a is None else a, shared, own, is_leaf=lambda node: node is None)


def with_noise(network: Network, batch: Batch, noise: dict[str, Array], bits: Array, places: Array) -> Batch:
    """The batch with fresh noise for the layers named in `noise`: the same in whichever batch it falls."""
    time = jax.tree.leaves(batch.inputs)[0].shape[places.ndim : -1]
    return batch._replace(
        noise={
            layer.name: noise[layer.name] * normal(branch(branch(bits, n), places), (*time, layer.size))
            for n, layer in enumerate(network.layers)
            if layer.name in noise
        }
    )


def weight_noise(
    network: Network, noise: dict[str, Array], bits: Array, place: Array | int
) -> dict[str, Array]:
    return {
        name: noise[name] * normal(branch(branch(bits, n), place), shape)
        for n, (name, shape) in enumerate(network.shapes.items(), start=len(network.layers))
        if name in noise
    }


def columns(network: Network, patterns: Patterns) -> dict[str, np.ndarray]:
    """The inputs and any targets, by layer."""
    if network.recurrent and not isinstance(patterns, Sequences):
        raise InputError("A recurrent network needs jbp.Sequences; Sequences.held makes them from patterns.")
    wanted = sum(layer.size for layer in network.inputs)
    if isinstance(patterns, Sequences) and patterns.input_count == 1 < wanted:
        raise InputError(
            f"Sequences for this network are shaped (sequence, time, {wanted} units), and these have one "
            "number at each step. To hold each row of a table for some steps, use "
            "jbp.Sequences.held(jbp.Patterns(rows), steps)."
        )
    targets = {} if patterns.targets is None else by_layer(network.outputs, patterns.targets)
    return by_layer(network.inputs, patterns.inputs) | targets


def divide(
    network: Network, patterns: Patterns, subjects: np.ndarray, origin: dict[str, np.ndarray], to_learn: bool
) -> Divided:
    """These subjects' patterns in the precision of training, measured from any layer's `origin`.

    Only patterns `to_learn` are drawn by their frequencies.
    """
    rows, inputs = patterns.rows_of(subjects), {layer.name for layer in network.inputs}
    arrays: dict[str, Any] = {
        name: _in_precision(x - origin[name] if name in origin else x)
        for name, x in columns(network, patterns).items()
    }
    if isinstance(patterns, Sequences) and not network.recurrent:  # no loop over time will see the padding
        arrays |= {name: np.nan_to_num(arrays[name]) for name in inputs}
    table = Batch(
        {name: x for name, x in arrays.items() if name in inputs},
        {name: x for name, x in arrays.items() if name not in inputs},
        None if patterns.weights is None else _in_precision(patterns.weights),
        {},
    )
    counts = None if rows is None else (rows >= 0).sum(1, dtype=np.int32)
    frequencies = patterns.frequencies if to_learn else None
    thresholds = None if frequencies is None else _thresholds(frequencies, subjects, rows)

    def is_own(array: np.ndarray) -> bool:
        return array.ndim == (2 if array is table.weights or array is thresholds else 2 + len(patterns.axes))

    shared = jax.tree.map(
        lambda x: None if is_own(x) else jnp.asarray(x), Examples(table, thresholds=thresholds)
    )
    own = Examples(
        jax.tree.map(lambda x: x[subjects] if is_own(x) else None, table),
        # Padding repeats a subject's first row, since a row that it holds out might overflow.
        None if rows is None else np.where(rows < 0, np.maximum(rows[:, :1], 0), rows),
        None if counts is None or counts.min() == counts.max() else counts,
        thresholds if shared.thresholds is None else None,
    )
    return Divided(shared, own, len(patterns) if rows is None else rows.shape[1], patterns.steps)


def check_targets(network: Network, patterns: Patterns) -> None:
    if patterns.targets is None:
        raise InputError("These patterns have no targets.")
    targets = by_layer(network.outputs, patterns.targets)
    if all(np.isnan(d).all() for d in targets.values()):
        raise InputError("Every target is NaN, which means don't-care, so there is no error to measure.")
    for layer in network.outputs:
        d, (low, high) = targets[layer.name], layer.unit.range
        if (outside := (d < low) | (d > high)).any():
            raise InputError(
                f"The targets hold {patterns.first(d, outside)}, but the {type(layer.unit).__name__} units "
                f"of layer {layer.name!r} give outputs from {low:g} to {high:g}. Rescale or change units."
            )
        if isinstance(layer.unit, Softmax) and isinstance(layer.loss, CrossEntropy):
            total = d.sum(-1, keepdims=True)
            if (wrong := abs(total - 1) > 0.02).any():  # room for shares rounded to two decimals
                raise InputError(
                    f"A pattern's targets for the softmax layer {layer.name!r} must add up to 1, but they "
                    f"come to {patterns.first(total, wrong).removesuffix(', unit 0')}."
                )


def _in_precision(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(array, jnp.result_type(float))
    if np.isinf(array).any():
        raise InputError("The patterns hold numbers too large for float32. Scale them down.")
    return array


def _thresholds(frequencies: np.ndarray, subjects: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    frequencies = frequencies[subjects] if frequencies.ndim == 2 else frequencies
    if rows is not None:
        frequencies = np.take_along_axis(np.atleast_2d(frequencies), rows, axis=1) * (rows >= 0)
    totals = np.cumsum(frequencies, axis=-1, dtype=float)
    if not totals[..., -1].all():
        raise InputError("Every subject needs a pattern whose frequency is above 0.")
    return np.rint(totals / totals[..., -1:] * (2**31 - 1)).astype(np.int32)


def _prepared(batch: Batch, real: Array | None, scaling: Scaling) -> Batch:
    def scaled(part: dict[str, Array]) -> dict[str, Array]:
        return {n: (x - scaling[n][0]) * scaling[n][1] if n in scaling else x for n, x in part.items()}

    weights = batch.weights
    if real is not None:
        weights = jnp.where(real, 1.0 if weights is None else weights, 0.0)
    return Batch(scaled(batch.inputs), scaled(batch.targets), weights, {})
