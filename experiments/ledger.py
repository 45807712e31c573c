"""Claims, the tests that they are put to, and the measurements that those tests take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jbp import analysis

HAYKIN, COTTRELL = "Haykin's lecture notes", "Cottrell's talk"
RHW = "Rumelhart, Hinton and Williams 1986, as reported"


class Measured(NamedTuple):
    estimate: float
    low: float
    high: float
    subjects: int
    kind: str


def share(flags: xr.DataArray) -> Measured:
    return _of(analysis.share_interval(flags), flags, "share")


def mean(values: xr.DataArray) -> Measured:
    return _of(analysis.mean_interval(values), values, "mean")


def median(values: xr.DataArray) -> Measured:
    """NaN, as for a subject that never learned, ranks last."""
    return _of(analysis.median_interval(values), values, "median")


def spread(values: xr.DataArray) -> Measured:
    """The median and the middle 95% of subjects, for comparison with a single published run."""
    return _of(values.fillna(np.inf).quantile([0.5, 0.025, 0.975], method="nearest"), values, "spread")


def ratio(slower: xr.DataArray, faster: xr.DataArray) -> Measured:
    """The median of each subject's own ratio. NaN counts as endless, and two of them as a tie."""
    return median((slower.fillna(np.inf) / faster.fillna(np.inf)).fillna(1))


def exactly(value: Any, subjects: int) -> Measured:
    return Measured(float(value), float(value), float(value), subjects, "exact")


def _of(bounds: xr.DataArray, values: xr.DataArray, kind: str) -> Measured:
    estimate, low, high = bounds.values.tolist()
    return Measured(estimate, low, high, values.sizes["subject"], kind)


class Test(NamedTuple):
    wording: str
    passes: Callable[[Measured], bool]


def above(level: float) -> Test:
    return Test(f"interval above {level:g}", lambda m: m.low > level)


def below(level: float) -> Test:
    return Test(f"interval below {level:g}", lambda m: m.high < level)


def covers(value: float) -> Test:
    return Test(f"interval holds {value:g}", lambda m: m.low <= value <= m.high)


def near(value: float, margin: float = 0) -> Test:
    wording = f"estimate within {margin:.3g} of {value:g}" if margin else f"estimate is {value:g}"
    return Test(wording, lambda m: abs(m.estimate - value) <= margin)


def near_share(count: int, runs: int) -> Test:
    """For a published `count` of so many `runs`: our share lies in that count's own interval."""
    _, low, high = analysis.share_interval(xr.DataArray(np.arange(runs) < count, dims="subject")).values
    return Test(f"estimate from {low:.2f} to {high:.2f}", lambda m: low <= m.estimate <= high)


@dataclass(frozen=True)
class Claim:
    """Stated before anything runs. Where no published value is confirmed, there is no test."""

    text: str
    measure: str
    source: str
    published: str | None = None
    test: Test | None = None
    needs: str | None = None  # a folder under JBP_DATA

    def verdict(self, measured: Measured) -> str:
        if self.test is None:
            return "no published value"
        return "reproduced" if self.test.passes(measured) else "not reproduced"

    def row(self, experiment: str, measured: Measured) -> dict[str, Any]:
        estimate, low, high = (float(f"{x:.5g}") if np.isfinite(x) else None for x in measured[:3])
        return {
            "experiment": experiment,
            "claim": self.text,
            "source": self.source,
            "published": self.published,
            "measure": self.measure,
            "test": self.test and self.test.wording,
            "measured": estimate,
            "interval": [low, high],
            "statistic": measured.kind,
            "subjects": measured.subjects,
            "verdict": self.verdict(measured),
            "data": self.needs,
        }


def stated(text: str, measure: str, source: str, test: Test, needs: str | None = None) -> Claim:
    """A claim made in words alone, so that the measure and the test are ours."""
    return Claim(text, measure, source, "in words", test, needs)
