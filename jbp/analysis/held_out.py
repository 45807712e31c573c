"""Intervals for a test score, which depends on the rows that happened to be in the table as well as on seeds.

Accuracy and R² are both 1 - Σ missed / Σ possible: wrong answers over all answers, or squared error over the
targets' squared deviations. Its variance is summed over independent groups of rows, and then over subjects.
docs/analysis.md gives the coverage in simulation.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from jbp.analysis.intervals import bounded, upper_tail, wilson_interval

# In a holdout or in folds, each row tests some subjects and trains the others. Two rows then sway each
# other's answers, and the variance is up to twice what it would be with a separate test set.
REUSE = 2


class Tally(NamedTuple):
    """Sums for each "part", a group of rows or a subject, and for each "unit" that is scored apart."""

    missed: xr.DataArray
    possible: xr.DataArray
    answers: xr.DataArray  # how many went into the other two

    @property
    def parts(self) -> xr.DataArray:
        """How many have any answers."""
        return (self.answers > 0).any("unit").sum("part")

    @property
    def share_missed(self) -> xr.DataArray:
        """Pooled over the parts, and then a mean over the units."""
        return (self.missed.sum("part") / self._total).mean("unit")

    @property
    def variance(self) -> xr.DataArray:
        """Of `share_missed`, if the parts are independent: the linearised variance of a ratio."""
        expected = self.possible * self.missed.sum("part") / self._total
        influence = ((self.missed - expected) / self._total).mean("unit")
        return (influence**2).sum("part") * self.parts / np.maximum(self.parts - 1, 1)

    @property
    def scores(self) -> xr.DataArray:
        """Each part's. R² is against the variance of all the targets, which a small part's would not show."""
        usual = self._total / self.answers.sum("part")
        return 1 - (self.missed / self.answers.where(self.answers > 0) / usual).mean("unit")

    @property
    def _total(self) -> xr.DataArray:
        total = self.possible.sum("part")
        return total.where(total > 0)


def accuracy_interval(
    by_group: Tally, by_seed: Tally, rows: int, reused: bool, confidence: float
) -> xr.DataArray:
    """Wilson's interval for as many independent rows as would give this variance, and no more than `rows`."""
    missed = by_group.share_missed
    variance = _variance(by_group, by_seed, reused)
    independent = np.minimum(rows, missed * (1 - missed) / np.maximum(variance, 1e-30))
    # With every answer right, or every one wrong, nothing shows that a group's rows are independent.
    independent = independent.where((missed > 0) & (missed < 1), by_group.parts)
    independent *= (special.ndtri(upper_tail(confidence)) / _student(by_group, confidence)) ** 2
    return wilson_interval(1 - missed, independent, confidence)


def r2_interval(by_group: Tally, by_seed: Tally, reused: bool, confidence: float) -> xr.DataArray:
    """Student's interval for the logarithm of 1 - R², so that no bound is above 1."""
    missed = by_group.share_missed
    deviation = np.sqrt(_variance(by_group, by_seed, reused))
    factor = np.exp(_student(by_group, confidence) * deviation / np.maximum(missed, 1e-30))
    return bounded(1 - missed, 1 - missed * factor, 1 - missed / factor)


def _variance(by_group: Tally, by_seed: Tally, reused: bool) -> xr.DataArray:
    return by_group.variance * (REUSE if reused else 1) + by_seed.variance


def _student(by_group: Tally, confidence: float) -> xr.DataArray:
    """NaN for a single group, which can say nothing of others."""
    return special.stdtrit(by_group.parts.where(by_group.parts > 1) - 1, upper_tail(confidence))
