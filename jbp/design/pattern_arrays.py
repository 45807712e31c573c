"""Patterns as the arrays that a back end takes: by layer, and split into shared and own parts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.errors import InputError
from jbp.learning.examples import Examples
from jbp.learning.objective import Batch
from jbp.network.graph import Network
from jbp.network.layers import by_layer
from jbp.network.losses import CrossEntropy
from jbp.network.units import Softmax
from jbp.seeds import RANKED


class PatternArrays(NamedTuple):
    """Every subject's `Examples`. Each array is in one part, and None in the other."""

    shared: Examples
    own: Examples  # with subjects on the first axis
    length: int  # the most patterns that any subject has
    steps: int

    @property
    def own_size(self) -> int:
        return sum(leaf[0].size for leaf in jax.tree.leaves(self.own))

    def in_a_usual_size(self) -> "PatternArrays":
        """Padded by up to a quarter, so that sets of nearly this length share compiled code.

        The padding changes no order of presentation, since it never changes how `seeds.shuffle` works.
        """
        examples = self.shared
        if jax.tree.leaves(self.own._replace(fills=None)):
            return self
        step = 2 ** max(0, self.length.bit_length() - 3)
        length = RANKED if self.length <= RANKED else self.length | (step - 1)

        def padded(x: np.ndarray) -> np.ndarray:
            return x[np.minimum(np.arange(length), self.length - 1)]

        table, thresholds = jax.tree.map(padded, (examples.table, examples.thresholds))
        count: Any = np.int32(self.length)
        return self._replace(
            shared=examples._replace(table=table, thresholds=thresholds, own_count=count), length=length
        )

    def working_set(self, network: Network, batch: int) -> int:
        """The numbers that a subject reads and writes as it learns from a batch."""
        return 2 * network.weight_count + 2 * batch * self.steps * sum(layer.size for layer in network.layers)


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


def pattern_arrays(
    network: Network, patterns: Patterns, subjects: np.ndarray, origin: dict[str, np.ndarray], to_learn: bool
) -> PatternArrays:
    """These subjects' patterns in the precision of training, measured from any layer's `origin`.

    Only patterns `to_learn` are drawn by their frequencies.
    """
    rows = patterns.rows_of(subjects)
    inputs = {layer.name for layer in network.inputs}
    arrays: dict[str, Any] = {
        name: _in_precision(x - origin[name] if name in origin else x)
        for name, x in columns(network, patterns).items()
    }
    if isinstance(patterns, Sequences) and not network.recurrent:  # no loop over time will see the padding
        arrays |= {name: np.nan_to_num(arrays[name]) for name in inputs}
    weights: Any = None if patterns.weights is None else _in_precision(patterns.weights)
    table = Batch(
        {name: x for name, x in arrays.items() if name in inputs},
        {name: x for name, x in arrays.items() if name not in inputs},
        weights,
    )
    counts = None if rows is None else (rows >= 0).sum(1, dtype=np.int32)
    frequencies = patterns.frequencies if to_learn else None
    thresholds: Any = None if frequencies is None else _thresholds(frequencies, subjects, rows)

    def is_own(array: np.ndarray) -> bool:
        return array.ndim == (2 if array is table.weights or array is thresholds else 2 + len(patterns.axes))

    shared = jax.tree.map(lambda x: None if is_own(x) else x, Examples(table, thresholds=thresholds))
    own: Any = (
        jax.tree.map(lambda x: x[subjects] if is_own(x) else None, table),
        # Padding repeats a subject's first row, since a row that it holds out might overflow.
        None if rows is None else np.where(rows < 0, np.maximum(rows[:, :1], 0), rows),
        None if counts is None or counts.min() == counts.max() else counts,
        thresholds if shared.thresholds is None else None,
    )
    return PatternArrays(
        shared, Examples(*own), len(patterns) if rows is None else rows.shape[1], patterns.steps
    )


def check_targets(network: Network, patterns: Patterns) -> None:
    if patterns.targets is None:
        raise InputError("These patterns have no targets.")
    targets = by_layer(network.outputs, patterns.targets)
    if all(np.isnan(d).all() for d in targets.values()):
        raise InputError("Every target is NaN, which means don't-care, so there is no error to measure.")
    for layer in network.outputs:
        d = targets[layer.name]
        (low, high) = layer.range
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
