"""Claims, the tests that they are put to, and the measurements that those tests take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, SupportsFloat

import numpy as np
import xarray as xr

from jbp.analysis.intervals import mean_interval, median_interval, share_interval
from jbp.analysis.summary import format_interval

COTTRELL = "Cottrell's talk"
__all__ = [
    "COTTRELL", "Claim", "Measured", "above", "at_least", "below", "covers", "exactly", "mean", "median",
    "near", "near_share", "ratio", "share", "spread", "stated",
]  # fmt: skip


class Measured(NamedTuple):
    """An estimate with its 95% interval. `kind` names the statistic."""

    estimate: float
    low: float
    high: float
    subjects: int
    kind: str
    words: str = ""  # for a report
    untested: str = ""  # why it can settle nothing, if so


class Finding(NamedTuple):
    """A claim beside what a model did, in words."""

    claim: str
    measured: str
    held: bool | None  # None if it could not be tested


def share(flags: xr.DataArray) -> Measured:
    """The share of subjects that are flagged."""
    return _of(share_interval(flags), flags, "share")


def mean(values: xr.DataArray) -> Measured:
    """The mean over subjects."""
    return _of(mean_interval(values), values, "mean")


def median(values: xr.DataArray) -> Measured:
    """The median over subjects. NaN, as for a subject that never learned, ranks last."""
    return _of(median_interval(values), values, "median")


def spread(values: xr.DataArray) -> Measured:
    """The median and the middle 95% of subjects, for comparison with a single published run."""
    return _of(values.fillna(np.inf).quantile([0.5, 0.025, 0.975], method="nearest"), values, "spread")


def ratio(slower: xr.DataArray, faster: xr.DataArray) -> Measured:
    """The median of each subject's own ratio. NaN counts as endless, and two of them as a tie."""
    return median((slower.fillna(np.inf) / faster.fillna(np.inf)).fillna(1))


def exactly(value: SupportsFloat, subjects: int, words: str = "") -> Measured:
    """A number that has no interval."""
    return Measured(float(value), float(value), float(value), subjects, "exact", words)


def interval(bounds: xr.DataArray, subjects: int, form: str, kind: str = "mean") -> Measured:
    """From an estimate and its bounds, which `form` formats."""
    estimate, low, high = bounds.values.tolist()
    words = format_interval(bounds, form)
    untested = f"{words}; an interval needs more cases" if bounds.isnull().any() else ""
    return Measured(estimate, low, high, subjects, kind, words, untested)


def untested(reason: str) -> Measured:
    return Measured(np.nan, np.nan, np.nan, 0, "exact", untested=reason)


def least_favourable(
    claim: "Claim", bounds: xr.DataArray, subjects: int, form: str, kind: str = "mean"
) -> Measured:
    """For a claim that must hold in each case along the first dimension. Its words list them all."""
    names = bounds[bounds.dims[0]].values
    cases = [interval(row, subjects, form, kind) for row in bounds]
    is_upper_limit = claim.test is not None and claim.test.is_upper_limit
    worst = min(cases, key=lambda case: (not case.untested, -case.high if is_upper_limit else case.low))
    return worst._replace(words="; ".join(f"{name}: {x.words}" for name, x in zip(names, cases, strict=True)))


def _of(bounds: xr.DataArray, values: xr.DataArray, kind: str) -> Measured:
    estimate, low, high = bounds.values.tolist()
    return Measured(estimate, low, high, values.sizes["subject"], kind)


class Test(NamedTuple):
    wording: str
    passes: Callable[[Measured], bool]
    is_upper_limit: bool = False


def above(level: float) -> Test:
    """The whole interval is above this level."""
    return Test(f"interval above {level:g}", lambda m: m.low > level)


def below(level: float) -> Test:
    """The whole interval is below this level."""
    return Test(f"interval below {level:g}", lambda m: m.high < level, is_upper_limit=True)


def at_least(level: float) -> Test:
    """The estimate reaches this level."""
    return Test(f"estimate at least {level:.3g}", lambda m: m.estimate >= level)


def covers(value: float) -> Test:
    """The interval holds this value."""
    return Test(f"interval holds {value:g}", lambda m: m.low <= value <= m.high)


def near(value: float, margin: float = 0) -> Test:
    """The estimate is within `margin` of this value."""
    wording = f"estimate within {margin:.3g} of {value:g}" if margin else f"estimate is {value:g}"
    return Test(wording, lambda m: abs(m.estimate - value) <= margin)


def near_share(count: int, runs: int) -> Test:
    """For a published `count` of so many `runs`: our share lies in that count's own interval."""
    _, low, high = share_interval(xr.DataArray(np.arange(runs) < count, dims="subject")).values
    return Test(f"estimate from {low:.2f} to {high:.2f}", lambda m: low <= m.estimate <= high)


@dataclass(frozen=True)
class Claim:
    """A published claim, the measure of it and its test. Where no value is confirmed, there is no test."""

    text: str
    measure: str
    source: str
    published: str | None = None
    test: Test | None = None
    needs: str | None = None  # data without which it cannot be tested

    def holds(self, measured: Measured) -> bool | None:
        """None if there is no test, or the measurement can settle nothing."""
        return None if self.test is None or measured.untested else bool(self.test.passes(measured))

    def verdict(self, measured: Measured) -> str:
        if self.test is None:
            return "no published value"
        return {True: "reproduced", False: "not reproduced", None: "not tested"}[self.holds(measured)]

    def finding(self, measured: Measured) -> Finding:
        how = "; ".join([self.measure, self.test.wording] if self.test else [self.measure])
        return Finding(f"{self.text} ({how})", measured.untested or measured.words, self.holds(measured))


def stated(text: str, measure: str, source: str, test: Test, needs: str | None = None) -> Claim:
    """A claim made in words alone, so that the measure and the test are ours."""
    return Claim(text, measure, source, "in words", test, needs)
