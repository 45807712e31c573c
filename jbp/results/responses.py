"""A run's outputs beside the targets, a block of patterns at a time, since all may not fit in memory."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jbp.data.patterns import Patterns
from jbp.data.streams import Stream
from jbp.design.pattern_arrays import columns
from jbp.network.layers import by_layer

if TYPE_CHECKING:
    from jbp.results.run import Run

BLOCK = 2 * 10**7  # outputs held at a time


class Responses(NamedTuple):
    """Each step of a sequence counts as a pattern. What all subjects share has 1 in place of subjects."""

    outputs: dict[str, np.ndarray]  # by layer: (any sweeps, subject, pattern, unit)
    targets: dict[str, np.ndarray]  # by layer: (subject, pattern, unit), with NaN where there is none
    rows: np.ndarray  # (subject, pattern): where each stands among all the patterns; -1 for padding


def responses(run: "Run", patterns: Patterns) -> Iterator[Responses]:
    layers = run.network.outputs
    cells = run.status.shape
    subjects = run.status["subject"].values
    own_rows = patterns.rows_of(subjects)
    rows = np.arange(len(patterns))[None] if own_rows is None else own_rows
    numbers = math.prod(cells) * rows.shape[1] * patterns.steps * sum(layer.size for layer in layers)
    step = math.ceil(rows.shape[1] / math.ceil(numbers / BLOCK))
    if isinstance(patterns, Stream):  # its context must not be cut
        step = rows.shape[1]
    for start in range(0, rows.shape[1], step):
        block = rows[:, start : start + step]
        part = patterns[start : start + step] if own_rows is None else patterns.with_rows(block, subjects)
        outputs = run.outputs(part).values
        yield Responses(
            by_layer(layers, outputs.reshape(*cells, -1, outputs.shape[-1])),
            _targets(run, patterns, block),
            np.repeat(block, patterns.steps, axis=1),
        )


def _targets(run: "Run", patterns: Patterns, rows: np.ndarray) -> dict[str, np.ndarray]:
    if patterns.targets is None:
        return {}
    targets = {}
    for name, d in columns(run.network, patterns)[1].items():
        is_own = d.ndim > 1 + len(patterns.axes)
        chosen = d[run.status["subject"].values[:, None], rows] if is_own else d[rows]
        chosen[np.broadcast_to(rows < 0, chosen.shape[:2])] = np.nan
        targets[name] = chosen.reshape(len(chosen), -1, chosen.shape[-1])
    return targets
