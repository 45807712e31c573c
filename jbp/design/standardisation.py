"""Z-scores, fitted for each subject on its own training patterns."""

from collections.abc import Collection, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from jbp.data.patterns import Patterns
from jbp.design.pattern_arrays import columns
from jbp.errors import InputError
from jbp.network.graph import Network
from jbp.settings import LARGEST_FLOAT32, check_name

Scaling = dict[str, tuple[Any, Any]]  # by layer: each subject's means, and 1 / its standard deviations
Origin = dict[str, np.ndarray]  # by layer: what is taken off each unit in float64, for all subjects alike

# In standard deviations from the origin. Float32 rounds values at the first by 1e-5, and the second by 0.01.
NEAR = 100
TOO_FAR = 10**5


def fit_scaling(
    network: Network, patterns: Patterns, subjects: np.ndarray, standardise: bool | Collection[str] | None
) -> tuple[Origin, Scaling]:
    """An origin for each standardised layer, and each subject's scaling from there."""
    inputs, targets = columns(network, patterns)
    arrays = inputs | targets
    origin = {}
    scaling = {}
    for name in _layers(network, standardise):
        moments = [_moments(values) for values in _learned_values(arrays[name], patterns, subjects)]
        both = np.broadcast_to(moments, (len(subjects), 2, network[name].size))
        origin[name], scaling[name] = from_one_origin(name, both[:, 0], both[:, 1], jnp.result_type(float))
    return origin, scaling


def training_means(network: Network, patterns: Patterns, subjects: np.ndarray, layer: str) -> np.ndarray:
    """(subject, unit): over each subject's own training patterns, skipping NaN."""
    means = [
        _moments(values)[0]
        for values in _learned_values(columns(network, patterns)[0][layer], patterns, subjects)
    ]
    return np.broadcast_to(means, (len(subjects), network[layer].size))


def from_one_origin(
    layer: str, means: np.ndarray, gains: np.ndarray, dtype: DTypeLike
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """An origin that suits every subject's (subject, unit) mean and 1 / deviation, and their scaling from it.

    Float32 would round away the differences between dates or serial numbers, so a unit that is far from 0 is
    measured from the mean of the subject with the least deviation. Whoever shares a pattern with that subject
    is then near enough. The z-scores cancel the origin, and no held-out pattern has any say in it.
    """
    varying = np.where(gains == 1, 0, gains)
    tightest = np.take_along_axis(means, varying.argmax(0, keepdims=True), 0)[0]
    origin = np.where((abs(means) * gains).max(0) <= NEAR, 0, tightest)
    if dtype == np.float32 and (far := (abs(means - origin) * varying).max(0) > TOO_FAR).any():
        raise InputError(
            f"Unit {far.argmax()} of layer {layer!r} has values so far apart for different subjects that "
            "float32 cannot z-score them all. Centre each subject's first, or train under jax.enable_x64."
        )
    return origin, ((means - origin).astype(dtype), gains.astype(dtype))


def _layers(network: Network, standardise: bool | Collection[str] | None) -> list[str]:
    inputs = [layer.name for layer in network.plain_inputs]
    if standardise is None or isinstance(standardise, bool | np.bool_):
        return inputs if standardise else []
    if not isinstance(standardise, Collection):
        raise InputError(f"standardise must be True, False or the names of layers; got {standardise!r}.")
    names = [standardise] if isinstance(standardise, str) else list(standardise)
    unbounded = [layer.name for layer in network.outputs if np.isinf(layer.range).all() and not layer.clamp]
    for name in names:
        check_name("input or linear output layer", name, inputs + unbounded)
    return names


def _learned_values(column: np.ndarray, patterns: Patterns, subjects: np.ndarray) -> Iterator[np.ndarray]:
    """The (value, unit) that each subject learns from, or only the first subject's if all are alike."""
    rows = patterns.rows_of(subjects)
    own = column.ndim > 1 + len(patterns.axes)
    for n, subject in enumerate(subjects[:1] if patterns.subjects is None else subjects):
        chosen = np.arange(len(patterns)) if rows is None else rows[n][rows[n] >= 0]
        chosen = chosen[patterns.learned_by(subject)[chosen]]
        yield (column[subject] if own else column)[chosen].reshape(-1, column.shape[-1])


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and 1 / the standard deviation, skipping NaN. A constant unit is only centred."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(0), 1)
    # From one of the values, so that a constant unit's deviation is exactly 0.
    first = np.nan_to_num(values[known.argmax(0), np.arange(values.shape[1])]) if len(values) else 0
    values = np.subtract(values, first, dtype=float)
    counted = np.True_ if known.all() else known  # a mask slows the sums
    mean = values.sum(0, where=counted) / count
    deviation = np.sqrt(np.square(values - mean).sum(0, where=counted) / count)
    return first + mean, 1 / np.where(deviation > 1 / LARGEST_FLOAT32, deviation, 1)
