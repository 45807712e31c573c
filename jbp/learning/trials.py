"""A subject's response to each presentation, taken from the very pass that it learns from."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jbp.learning.examples import Scaling, in_own_units
from jbp.learning.learner import StepInfo
from jbp.learning.measurement import ERRORS, correctness
from jbp.learning.objective import Batch
from jbp.learning.scoring import Scoring, marks_by_layer
from jbp.network.graph import Network
from jbp.network.layers import ByLayer

ROW = "->row"  # of the pattern that was shown, or -1 for padding. No layer can have this name.


@dataclass(frozen=True)
class Trials:
    """Takes the layers and scores in `names`. A trial's "error" and "accuracy" are its pattern's."""

    names: tuple[str, ...]
    scoring: Scoring

    def __call__(
        self, network: Network, scaling: Scaling, origin: ByLayer, batch: Batch, info: StepInfo, rows: Array
    ) -> dict[str, Array]:
        has_time = info.errors.ndim > rows.ndim
        outputs = in_own_units(network, scaling, info.activations)
        taken = outputs | dict.fromkeys(ERRORS, info.errors.sum(-1) if has_time else info.errors)
        if not taken.keys() >= set(self.names):
            targets = in_own_units(network, scaling, batch.targets)
            taken |= correctness(
                network, marks_by_layer(self.scoring, network, outputs, targets, origin, has_time)
            )
            taken["accuracy"] = taken["pattern_correct"]
        return {name: taken[name] for name in self.names} | {ROW: rows}

    def shapes(self, network: Network, patterns: tuple[int, ...]) -> dict[str, jax.ShapeDtypeStruct]:
        """Of one epoch's, for patterns shaped (pattern,) or (pattern, time)."""
        shapes = {n: (*patterns, network[n].size) if n in network.parts else patterns[:1] for n in self.names}
        floats = {name: jax.ShapeDtypeStruct(x, jnp.result_type(float)) for name, x in shapes.items()}
        return floats | {ROW: jax.ShapeDtypeStruct(patterns[:1], jnp.int32)}
