"""Rows that are copies of one another, which let a network be tested on what it has learned by heart."""

import jax
import numpy as np
import pandas as pd

from jbp.data.patterns import Patterns

LEAST_GROUPED = 0.2  # of the rows that must repeat an earlier one
TIMES_CHANCE = 10
SAMPLED_SUBJECTS = 20


def row_keys(patterns: Patterns) -> np.ndarray:
    """A number for each pattern, the same for those with the same inputs and targets."""
    return pd.util.hash_pandas_object(pd.DataFrame(_rows(patterns)), index=False).to_numpy()


def as_groups(patterns: Patterns) -> np.ndarray | None:
    """A label that copies share, if they are many, and far more than so many kinds of value would give."""
    groups = pd.factorize(row_keys(patterns))[0]
    sizes = np.bincount(groups)
    if len(sizes) > (1 - LEAST_GROUPED) * len(groups):
        return None
    shares = [pd.Series(unit).value_counts(normalize=True, dropna=False) for unit in _rows(patterns).T]
    by_chance = len(groups) ** 2 * np.prod([np.square(share).sum() for share in shares if len(share) > 2])
    return groups if (sizes * (sizes - 1)).sum() > TIMES_CHANCE * by_chance else None


def share_learned(training: Patterns, test: Patterns) -> float:
    """The share of a subject's test patterns that have a copy among its training patterns."""
    learned = row_keys(training)
    if training.rows is None or test.rows is None:
        return float(np.isin(row_keys(test), learned).mean())
    pairs = zip(training.rows[:SAMPLED_SUBJECTS], test.rows, strict=False)
    keys = pd.factorize(learned)[0]  # both sets are rows of one table
    return float(np.mean([np.isin(keys[b[b >= 0]], keys[a[a >= 0]]).mean() for a, b in pairs]))


def _rows(patterns: Patterns) -> np.ndarray:
    arrays = jax.tree.leaves((patterns.inputs, patterns.targets))
    return np.hstack([x.reshape(len(patterns), -1) for x in arrays], dtype=float) + 0  # so that -0 is 0
