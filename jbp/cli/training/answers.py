"""Read subjects' outputs as answers: a class, a set of units that are on, or numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

import jbp
from jbp.network.layers import by_layer

BLOCK = 5 * 10**7  # outputs held at a time

Outputs = dict[str, np.ndarray]  # by layer


class Responses(NamedTuple):
    """Each array ends in (subject, pattern, unit), where each step of a sequence counts as a pattern."""

    outputs: Outputs
    targets: Outputs  # NaN where there are none


def responses(run: jbp.Run, patterns: jbp.Patterns) -> Iterator[Responses]:
    """A block of patterns at a time, since subjects × patterns × units may not fit in memory."""
    layers, cells = run.network.outputs, run.status.shape
    each = math.prod(cells) * patterns.steps * sum(layer.size for layer in layers)
    count = len(patterns) if patterns.rows is None else patterns.rows.shape[1]
    step = math.ceil(count / math.ceil(count * each / BLOCK))
    for start in range(0, count, step):
        part = patterns if step == count else _part(patterns, slice(start, start + step))
        outputs = run.outputs(part).values
        outputs = outputs.reshape(*cells, -1, outputs.shape[-1])
        yield Responses(by_layer(layers, outputs), _targets(run, part))


def r_squared(run: jbp.Run, patterns: jbp.Patterns) -> xr.DataArray:
    """Each subject's share of the variance explained, in its own patterns, as a mean over output units."""
    blocks = [
        _sums(*(np.concatenate(list(side.values()), -1) for side in block))
        for block in responses(run, patterns)
    ]
    missed, count, mean, spread = map(np.stack, zip(*blocks, strict=True))
    overall = (count * mean).sum(0) / np.maximum(count.sum(0), 1)
    spread = (spread + count * (mean - overall) ** 2).sum(0)
    varies = spread > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        return run.epochs.copy(data=1 - (missed.sum(0) / spread).sum(-1, where=varies) / varies.sum(-1))


def is_linear(layer: jbp.Layer) -> bool:
    return layer.unit.middle is None


def states(layer: jbp.Layer) -> list[str]:
    """What to call a unit that is off, and one that is on."""
    return [f"{end:g}" for end in layer.unit.range]


def is_one_hot(targets: np.ndarray) -> bool:
    """Whether every pattern that has targets has one unit at 1 and the others at 0."""
    known = targets[~np.isnan(targets).all(-1)]
    return targets.shape[-1] > 1 and bool(np.isin(known, (0, 1)).all() and (known.sum(-1) == 1).all())


def titles(network: jbp.Network, coding: jbp.Coding | None) -> dict[str, str]:
    """What the user calls each output layer."""
    layers = [layer.name for layer in network.outputs]
    if coding is not None and len(coding.targets) == len(layers) and coding.header:
        return {layer: column.name for layer, column in zip(layers, coding.targets, strict=True)}
    return {layer: layer for layer in layers}


def _part(patterns: jbp.Patterns, places: slice) -> jbp.Patterns:
    if patterns.rows is None or patterns.subjects is None:
        return patterns[places]
    return patterns.with_rows(patterns.rows[:, places], patterns.subjects)


def _targets(run: jbp.Run, patterns: jbp.Patterns) -> Outputs:
    if patterns.targets is None:
        return {}
    rows, targets = patterns.rows_of(run.status["subject"].values), {}
    for name, d in by_layer(run.network.outputs, patterns.targets).items():
        own = d[None] if rows is None else d[rows]
        if rows is not None:
            own[rows < 0] = np.nan
        targets[name] = own.reshape(len(own), -1, own.shape[-1])
    return targets


def _sums(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Over the patterns with targets: the squared error, and their count, mean and spread about it."""
    known = ~np.isnan(targets)
    count = known.sum(-2)
    mean = np.nansum(targets, -2) / np.maximum(count, 1)
    missed = np.square(outputs - targets).sum(-2, where=known)
    return missed, count, mean, np.nansum(np.square(targets - mean[..., None, :]), -2)
