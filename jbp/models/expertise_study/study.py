"""The result of the study of expertise, and what is derived from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.analysis.intervals import mean_interval, median_interval
from jbp.models.expertise_study import claims
from jbp.models.study import Study
from jbp.vision.gallery import Gallery

if TYPE_CHECKING:
    from jbp.reports.page import Report

CRITERION = 0.5  # the mean error at which the novel individuals have been learned
GROUPS = ["basic", "control", "expert"]


@dataclass(frozen=True, eq=False)
class Expertise(Study):
    """`results` has the dimensions (novel, condition, practice, subject).

    A condition is "basic", "control" or "<category> expert", and NaN where that category is the novel one.
    "epochs" to learn the novel individuals is infinite if they were not learned. "hidden_variance" is within
    the novel category before it is learned, and "known_variance" the mean within the others. "accuracy" is on
    the earlier task.
    """

    stimuli: Gallery
    results: xr.Dataset
    example: xr.DataArray  # (condition, practice, image, unit): subject 0's hidden layer, for the last novel
    settings: dict[str, Any]
    controls: dict[str, Expertise] = field(
        default_factory=dict
    )  # the same, with something else in the experts' place

    @cached_property
    def by_group(self) -> xr.Dataset:
        """The results by "group", where a subject's value as an expert is its median over the kinds."""
        expert = self.results.drop_sel(condition=GROUPS[:2]).median("condition")
        parts = [*(self.results.sel(condition=name, drop=True) for name in GROUPS[:2]), expert]
        return xr.concat(parts, "group").assign_coords(group=GROUPS)

    @cached_property
    def advantage(self) -> xr.Dataset:
        """(against, novel, practice, bound): how many times as fast experts learn, and their hidden variance.

        Each subject is compared with itself, and the median ratio taken. Two failures to learn are a tie.
        """
        expert = self.by_group.sel(group="expert", drop=True)
        others = self.by_group.sel(group=GROUPS[:2]).rename(group="against")
        ratios = {
            "speed": (others["epochs"] / expert["epochs"]).fillna(1),
            "variance": expert["hidden_variance"] / others["hidden_variance"],
        }
        return xr.Dataset({name: median_interval(x).transpose("against", ...) for name, x in ratios.items()})

    @cached_property
    def variance_and_speed(self) -> xr.DataArray:
        """(novel, bound): the correlation of hidden variance with epochs to learn, in logarithms.

        It is taken for each subject, over its conditions and lengths of practice where it learned.
        """
        trained = self.results[["epochs", "hidden_variance"]].isel(practice=slice(1, None))
        logs: Any = np.log(trained.where(np.isfinite(trained["epochs"])))
        return mean_interval(xr.corr(logs["hidden_variance"], logs["epochs"], ["condition", "practice"]))

    @cached_property
    def learned(self) -> xr.DataArray:
        """For each novel category, the share of networks that met the criterion."""
        epochs = self.results["epochs"]
        return (epochs < np.inf).where(epochs.notnull()).mean(["condition", "practice", "subject"])

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [
            f"only {x.item():.0%} of networks learned {x['novel'].item()!r} to an error of {CRITERION}"
            for x in self.learned
            if x < 0.9
        ]

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.expertise_study.report import report  # Matplotlib is slow to import

        return report(self)
