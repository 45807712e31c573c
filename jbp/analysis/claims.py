"""Claims, the tests that they are put to, and the measurements that those tests take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, SupportsFloat, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from jbp.analysis.intervals import mean_interval, median_interval, share_interval
from jbp.analysis.summary import format_interval
from jbp.settings import check_name, set_fields

COTTRELL = "Cottrell's talk"
RIVAL = 0.25  # with enough subjects a control can pass on a trace of the effect, which explains nothing
Kind = Literal["replication", "people", "demonstration", "check"]
__all__ = [
    "COTTRELL", "Claim", "Measured", "above", "at_least", "below", "correlation", "covers", "exactly",
    "least_favourable", "mean", "median", "near", "near_share", "ratio", "share", "spread", "stated",
]  # fmt: skip


class Measured(NamedTuple):
    """A measured estimate with its 95% interval, to which a claim's test is applied.

    Attributes:
        estimate: the value of the statistic.
        low: the lower end of the interval.
        high: the upper end of the interval.
        subjects: how many subjects it rests on.
        kind: the statistic's name, such as "mean" or "share".
        words: the result as text, for a report.
        untested: why it can settle nothing, if so.
        control: the same measure, as a `Measured`, where the claimed cause is absent.
    """

    estimate: float
    low: float
    high: float
    subjects: int
    kind: str
    words: str = ""  # for a report
    untested: str = ""  # why it can settle nothing, if so
    control: Any = None  # the same measure, as a `Measured`, where the claimed cause is absent

    def beside(self, control: Measured) -> Measured:
        """With the result of the claim's control."""
        return self._replace(control=control)


class Finding(NamedTuple):
    """A claim beside what a model did, in words."""

    claim: str
    measured: str
    held: bool | None  # None if it could not be tested, and False if a control did as well
    verdict: str = ""
    control: str = ""  # what the control was, and what it gave


def share(flags: xr.DataArray) -> Measured:
    """Measure the share of subjects that are flagged, with Wilson's 95% interval.

    Args:
        flags: true or false for each subject, along the dimension "subject".

    Returns:
        A `Measured`.
    """
    return _of(share_interval(flags), flags, "share")


def mean(values: xr.DataArray) -> Measured:
    """Measure the mean over subjects, with Student's 95% interval.

    Args:
        values: an array whose only dimension is "subject".

    Returns:
        A `Measured`.
    """
    return _of(mean_interval(values), values, "mean")


def median(values: xr.DataArray) -> Measured:
    """Measure the median over subjects, with a distribution-free 95% interval.

    NaN, as for a subject that never learned, ranks last.

    Args:
        values: an array whose only dimension is "subject".

    Returns:
        A `Measured`.
    """
    return _of(median_interval(values), values, "median")


def spread(values: xr.DataArray) -> Measured:
    """Measure the median and the middle 95% of subjects, for comparison with a single published run.

    Args:
        values: an array whose only dimension is "subject".

    Returns:
        A `Measured`.
    """
    return _of(values.fillna(np.inf).quantile([0.5, 0.025, 0.975], method="nearest"), values, "spread")


def ratio(slower: xr.DataArray, faster: xr.DataArray) -> Measured:
    """Measure the median of each subject's own ratio, with its 95% interval.

    NaN counts as infinite, and two NaNs give a ratio of 1.

    Args:
        slower: each subject's numerator, such as its epochs to learn in the harder condition.
        faster: each subject's denominator.

    Returns:
        A `Measured`.
    """
    return median((slower.fillna(np.inf) / faster.fillna(np.inf)).fillna(1))


def correlation(first: ArrayLike, second: ArrayLike, subjects: int) -> Measured:
    """Measure Pearson's r over pairs of values, with Fisher's 95% interval.

    Args:
        first: the first value of each pair. Pairs with a NaN are left out.
        second: the second value of each pair.
        subjects: how many subjects the result rests on.

    Returns:
        A `Measured`. It is marked untested if there are fewer than four pairs, or one side is constant.
    """
    pairs = np.array([np.ravel(first), np.ravel(second)], float)
    pairs = pairs[:, ~np.isnan(pairs).any(0)]
    if pairs.shape[1] < 4 or not np.ptp(pairs, axis=1).all():
        return untested("the values are too few, or all alike")
    r = float(np.corrcoef(pairs)[0, 1])
    reach = special.ndtri(0.975) / np.sqrt(pairs.shape[1] - 3)
    low, high = np.tanh(np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)) + np.array([-reach, reach])).tolist()
    return Measured(r, low, high, subjects, "correlation", f"r = {r:.2f} ({low:.2f} to {high:.2f})")


def exactly(value: SupportsFloat, subjects: int, words: str = "") -> Measured:
    """Wrap a number that has no interval as a measurement.

    Args:
        value: the number, which is also both ends of the interval.
        subjects: how many subjects the result rests on.
        words: the result as text, for a report.

    Returns:
        A `Measured`.
    """
    return Measured(float(value), float(value), float(value), subjects, "exact", words)


def interval(bounds: xr.DataArray, subjects: int, form: str, kind: str = "mean") -> Measured:
    """From an estimate and its bounds, which `form` formats."""
    estimate, low, high = bounds.values.tolist()
    words = format_interval(bounds, form)
    untested = f"{words}; an interval needs more subjects, or more actors" if bounds.isnull().any() else ""
    return Measured(estimate, low, high, subjects, kind, words, untested)


def untested(reason: str) -> Measured:
    return Measured(np.nan, np.nan, np.nan, 0, "exact", untested=reason)


def least_favourable(
    claim: Claim, bounds: xr.DataArray, subjects: int, form: str, kind: str = "mean"
) -> Measured:
    """Pick the worst case, for a claim that must hold in each of several cases.

    That is the case with the lowest lower bound or, if the test is `below`, the highest upper bound. A case
    that has no interval comes before either.

    Args:
        claim: the claim, whose test says which direction is worse.
        bounds: estimates with their intervals, shaped (case, bound).
        subjects: how many subjects the result rests on.
        form: a format specification for the numbers, such as ".2f".
        kind: the statistic's name.

    Returns:
        The worst case's `Measured`, whose `words` list all the cases.
    """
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
    level: float | None = None  # from which an effect's size is measured, if it has one


def above(level: float) -> Test:
    """Make a test that passes if the whole interval is above a level.

    Args:
        level: what the interval's lower end must exceed.

    Returns:
        A test, for `Claim`.
    """
    return Test(f"interval above {level:g}", lambda m: m.low > level, level=level)


def below(level: float) -> Test:
    """Make a test that passes if the whole interval is below a level.

    Args:
        level: what the interval's upper end must be under.

    Returns:
        A test, for `Claim`.
    """
    return Test(f"interval below {level:g}", lambda m: m.high < level, is_upper_limit=True, level=level)


def at_least(level: float) -> Test:
    """Make a test that passes if the estimate reaches a level, whatever its interval.

    Args:
        level: the least estimate that passes.

    Returns:
        A test, for `Claim`.
    """
    return Test(f"estimate at least {level:.3g}", lambda m: m.estimate >= level)


def covers(value: float) -> Test:
    """Make a test that passes if the interval contains a value.

    Args:
        value: what must lie in the interval, ends included.

    Returns:
        A test, for `Claim`.
    """
    return Test(f"interval holds {value:g}", lambda m: m.low <= value <= m.high)


def near(value: float, margin: float = 0) -> Test:
    """Make a test that passes if the estimate is close to a value.

    Args:
        value: the value to match.
        margin: the largest difference that passes.

    Returns:
        A test, for `Claim`.
    """
    wording = f"estimate within {margin:.3g} of {value:g}" if margin else f"estimate is {value:g}"
    return Test(wording, lambda m: abs(m.estimate - value) <= margin)


def near_share(count: int, runs: int) -> Test:
    """Make a test that passes if the estimated share lies in the 95% Wilson interval of a published count.

    Args:
        count: how many of the published runs had the outcome.
        runs: how many published runs there were.

    Returns:
        A test, for `Claim`.
    """
    _, low, high = share_interval(xr.DataArray(np.arange(runs) < count, dims="subject")).values
    return Test(f"estimate from {low:.2f} to {high:.2f}", lambda m: low <= m.estimate <= high)


@dataclass(frozen=True)
class Claim:
    """A claim about a model, with how it is measured and the test that it must pass.

    Where no published value is confirmed, there is no test.

    Args:
        text: the claim, in a few words.
        measure: what is measured.
        source: who made it.
        published: the value that they gave.
        test: what the measurement must pass, such as `above(0)`.
        needs: data without which it cannot be tested.
        kind: a "replication" puts a published recipe to a published number, and "people" compares a model
            with people's data. In a "demonstration" the task, the recipe or the threshold is ours. A "check"
            is of something that must be so.
        control: a condition without the claimed cause. If that passes the test too, the claim gains nothing.
        part_of: where several rows test one claim, that claim, so that it is counted once.
    """

    text: str
    measure: str
    source: str
    published: str | None = None
    test: Test | None = None
    needs: str | None = None
    kind: Kind = "replication"
    control: str | None = None
    part_of: str | None = None

    def __post_init__(self) -> None:
        check_name("kind of claim", self.kind, get_args(Kind))
        if self.test is None and self.kind == "replication":  # there is nothing to replicate
            set_fields(self, kind="demonstration")

    def holds(self, measured: Measured) -> bool | None:
        """Whether the test is passed, and not by the control too. None if nothing could be settled."""
        return {"reproduced": True, "not reproduced": False, "not specific": False}.get(
            self.verdict(measured)
        )

    def verdict(self, measured: Measured) -> str:
        """Judge a measurement. An unbounded interval confirms nothing.

        Args:
            measured: the result, beside any control's.

        Returns:
            "reproduced", "not reproduced", "not tested" or "no published value". Or "not specific", if the
            control passes the test too, with at least a quarter of the effect.
        """
        if self.test is None:
            return "no published value"
        if measured.untested:
            return "not tested"
        if not self.test.passes(measured):
            return "not reproduced"
        if not np.isfinite(measured[:3]).all():
            return "not tested"
        return "not specific" if _control_does_as_well(self.test, measured) else "reproduced"

    def finding(self, measured: Measured) -> Finding:
        """The claim and its verdict, in words."""
        how = "; ".join([self.measure, f"test: {self.test.wording}"] if self.test else [self.measure])
        control = measured.control
        return Finding(
            f"{self.text} ({how})",
            measured.untested or measured.words,
            self.holds(measured),
            self.verdict(measured),
            f"{self.control}: {control.untested or control.words}" if control else "",
        )


def _control_does_as_well(test: Test, measured: Measured) -> bool:
    control = measured.control
    if not control or control.untested or not test.passes(control):
        return False
    if test.level is None:
        return True
    return bool(abs(control.estimate - test.level) >= RIVAL * abs(measured.estimate - test.level))


def stated(text: str, measure: str, source: str, test: Test, needs: str | None = None, **more: Any) -> Claim:
    """Make a claim that its source states only in words, so that the measure and the test are jbp's own.

    Args:
        text: the claim, in a few words.
        measure: what is measured.
        source: who made the claim.
        test: what the measurement must pass, such as `above(0)`.
        needs: data without which it cannot be tested.
        **more: `kind`, `control` or `part_of`, as for `Claim`. The kind is "demonstration" by default.

    Returns:
        The `Claim`.
    """
    return Claim(text, measure, source, "in words", test, needs, **{"kind": "demonstration", **more})
