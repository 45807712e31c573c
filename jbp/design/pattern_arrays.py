"""Patterns as the arrays that a back end takes: by layer, and split into shared and own parts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jbp.backends.interface import padded
from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.data.streams import Stream
from jbp.design.presentation import presentation
from jbp.errors import InputError
from jbp.learning.examples import Examples
from jbp.learning.objective import Batch
from jbp.network.graph import Network
from jbp.network.losses import CrossEntropy
from jbp.network.units import Softmax
from jbp.seeds import RANKED


class PatternArrays(NamedTuple):
    """Every subject's `Examples`. Each array is in one part, and None in the other."""

    shared: Examples
    own: Examples  # with a first axis of subjects, or of their owners in an `Allotment`
    length: int  # the most patterns that any subject has
    steps: int

    @property
    def own_size(self) -> int:
        return sum(leaf[0].size for leaf in jax.tree.leaves(self.own))

    def in_a_usual_size(self) -> PatternArrays:
        """Padded by up to a quarter, so that sets of nearly this length share compiled code.

        The padding changes no order of presentation, since it never changes how `seeds.shuffle` works.
        """
        examples = self.shared
        is_curriculum = examples.stages is not None or examples.entry is not None
        if is_curriculum or jax.tree.leaves(self.own._replace(fills=None)):
            return self
        step = 2 ** max(0, self.length.bit_length() - 3)
        length = RANKED if self.length <= RANKED else self.length | (step - 1)
        rows = padded(np.arange(self.length), length)
        table, thresholds = jax.tree.map(lambda x: x[rows], (examples.table, examples.thresholds))
        count: Any = np.int32(self.length)
        return self._replace(
            shared=examples._replace(table=table, thresholds=thresholds, own_count=count), length=length
        )

    def working_set(self, network: Network, batch: int) -> int:
        """The numbers that a subject reads and writes as it learns from a batch."""
        return 2 * network.weight_count + 2 * batch * self.steps * sum(layer.size for layer in network.layers)


def columns(network: Network, patterns: Patterns) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The inputs and any targets, by layer. A unit that a hard clamp holds is asked for nothing."""
    if network.recurrent and not isinstance(patterns, Sequences | Stream):
        raise InputError(
            "A recurrent network needs jbp.Sequences, which Sequences.held makes from patterns, or a Stream."
        )
    wanted = sum(layer.size for layer in network.inputs)
    is_one_array = isinstance(patterns.inputs, np.ndarray)
    if isinstance(patterns, Sequences) and is_one_array and patterns.input_count == 1 < wanted:
        raise InputError(
            f"Sequences for this network are shaped (sequence, time, {wanted} units), and these have one "
            "number at each step. To hold each row of a table for some steps, use "
            "jbp.Sequences.held(jbp.Patterns(rows), steps)."
        )
    inputs = network.inputs_by_layer(patterns.inputs)
    targets = {} if patterns.targets is None else network.targets_by_layer(patterns.targets)
    for j, d in targets.items():
        if network[j].clamp == "hard":
            targets[j] = np.where(np.isnan(inputs[j]), d, np.nan)
    return inputs, targets


def ended(network: Network, sequences: Sequences) -> np.ndarray:
    """Which steps are padding. With no plain input, NaN is only a release, and no sequence ends early."""
    return sequences.ended & bool(network.plain_inputs)


def check_padding(network: Network, sequences: Sequences) -> None:
    """In a plain input, NaN may only fill whole steps that run to the end of a sequence that has begun."""
    inputs, targets = columns(network, sequences)
    over = ended(network, sequences)
    for layer in network.plain_inputs:
        x = inputs[layer.name]
        blank = np.isnan(x).all(-1, keepdims=True)
        padding = np.logical_and.accumulate(blank[..., ::-1, :], axis=-2)[..., ::-1, :]
        if (wrong := np.isnan(x) & ~(padding & ~padding[..., :1, :])).any():
            raise InputError(
                f"The inputs hold {sequences.first(x, wrong)} of {layer.name!r}. NaN pads the end of a "
                "sequence, or releases a unit in a layer that has a clamp. In a LENS file, `unclamped=` "
                "gives it a value."
            )
        if (blank[..., 0] != over).any():
            raise InputError("A sequence must be equally long in every input layer.")
    if any((over[..., None] & ~np.isnan(d)).any() for d in targets.values()):
        raise InputError("There are targets after the end of a sequence's inputs.")


def pattern_arrays(
    network: Network, patterns: Patterns, subjects: np.ndarray, origin: dict[str, np.ndarray], to_learn: bool
) -> PatternArrays:
    """These subjects' patterns in the precision of training, measured from any layer's `origin`.

    Only patterns `to_learn` are drawn by their frequencies, or wait for their entry.
    """
    inputs, targets = (
        {name: _in_precision(x - origin[name] if name in origin else x) for name, x in side.items()}
        for side in columns(network, patterns)
    )
    if isinstance(patterns, Sequences):
        inputs |= {
            i.name: _padded_with_zeros(inputs[i.name], network.recurrent) for i in network.plain_inputs
        }
    weights = None if patterns.weights is None else _in_precision(patterns.weights)
    resets = patterns.resets if isinstance(patterns, Stream) and network.recurrent else None
    lists = presentation(patterns, subjects, to_learn)

    def part(is_own: bool) -> Examples:
        def kept(tree: Any, shared_axes: int, chosen: Any = subjects) -> Any:
            def one(x: np.ndarray) -> np.ndarray | None:
                if (x.ndim > shared_axes) != is_own:
                    return None
                return x[chosen] if is_own else x

            return jax.tree.map(one, tree)

        table = Batch(*kept((inputs, targets), 1 + len(patterns.axes)), *kept((weights, resets), 1))
        return Examples(
            table,
            rows=kept(lists.rows, 1, ...),
            own_count=kept(lists.counts, 0, ...),
            thresholds=kept(lists.thresholds, 1 if lists.stages is None else 2, ...),
            stages=kept(lists.stages, 1, ...),
            entry=kept(lists.entry, 1, ...),
        )

    length = len(patterns) if lists.rows is None else lists.rows.shape[-1]
    return PatternArrays(part(is_own=False), part(is_own=True), length, patterns.steps)


def check_targets(network: Network, patterns: Patterns) -> None:
    if patterns.targets is None:
        raise InputError("These patterns have no targets.")
    targets = network.targets_by_layer(patterns.targets)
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


def _padded_with_zeros(x: np.ndarray, is_marked: bool) -> np.ndarray:
    """So that localist inputs stay sparse. For a loop over time, NaN in the first unit marks the padding."""
    is_blanked = np.isnan(x)
    is_blanked[..., 0] &= not is_marked
    return np.where(is_blanked, 0, x) if is_blanked.any() else x


def _in_precision(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(array, jnp.result_type(float))
    if np.isinf(array).any():
        raise InputError("The patterns hold numbers too large for float32. Scale them down.")
    return array
