"""What `jbp train` can be pointed at: patterns, with the network and training that suit them.

`--help` lists the tasks, so this module must load without JAX.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import jbp

if TYPE_CHECKING:
    import numpy as np

    from jbp.learning.stopping import Criterion
    from jbp.network.layers import InitRange

Builder = Callable[[Sequence[int], "InitRange"], "jbp.Network"]
TOLERANCE = 0.1  # a task is learned when every output is this close to its target


@dataclass(frozen=True)
class Problem:
    """The command's options replace any of these. The defaults are the classic way to learn a small task.

    Args:
        network: makes it from the sizes of the hidden layers and the range of the initial weights.
        rule: one of `choices.RULES`, to be called with `settings`.
        decay: from the number of training patterns, whichever rule is used.
        batch_size: unless the rule is made for batch mode.
        test: patterns to score on, besides the training patterns.
        test_groups: a label for each of those, the same for any that are not independent.
        classes, groups: a label for each pattern, for `jbp.holdout` and `jbp.folds`.
    """

    patterns: jbp.Patterns
    network: Builder
    _: KW_ONLY
    hidden: Sequence[int]
    epochs: int
    init_range: InitRange = 0.5
    rule: str = "momentum"
    settings: Mapping[str, Any] = field(default_factory=dict)
    decay: Callable[[int], float] | None = None
    batch_size: int | Literal["all"] = 1
    stop: Sequence[Criterion] = field(default_factory=lambda: [jbp.within_tolerance(TOLERANCE)])
    standardise: Sequence[str] = ()
    noise: Mapping[str, float] = field(default_factory=dict)
    test: jbp.Patterns | None = None
    test_groups: np.ndarray | None = None
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None
    coding: jbp.Coding | None = None
    notes: Sequence[str] = ()


def logistic_layers(patterns: jbp.Patterns) -> Builder:
    """Logistic units and squared error."""
    return lambda hidden, init_range: jbp.mlp(
        [patterns.input_count, *hidden, patterns.target_count], init_range=init_range
    )
