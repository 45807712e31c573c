"""The claims that this study tests, and how each is measured."""

from typing import TYPE_CHECKING

from jbp.analysis.claims import (
    Claim,
    Measured,
    above,
    below,
    least_favourable,
    stated,
)
from jbp.analysis.intervals import median_interval

if TYPE_CHECKING:
    from jbp.models.expertise_study.study import Expertise

ABSTRACT = "Cottrell and colleagues' abstract on expertise"
OURS = "our own check on that account"
WORST = "for the least favourable category"
SOONER = stated(
    "Experts learn a new category sooner",
    f"times as fast as basic-level networks, {WORST}",
    ABSTRACT,
    above(1),
)
CONTROL = stated(
    "The advantage is not due to experts' extra outputs",
    f"times as fast as the control, {WORST}",
    OURS,
    above(1),
)
PRACTICE = stated(
    "More practice helps experts",
    f"times as fast after the most practice as after the least, {WORST}",
    OURS,
    above(1),
)
SPREAD = stated(
    "Experts spread a new category out before learning it",
    f"ratio of hidden variance, {WORST}",
    ABSTRACT,
    above(1),
)
VARIANCE_HELPS = stated(
    "More hidden variance goes with fewer epochs", f"their correlation, {WORST}", OURS, below(0)
)
CLAIMS = [SOONER, CONTROL, PRACTICE, SPREAD, VARIANCE_HELPS]


def measure(study: "Expertise") -> dict[Claim, Measured]:
    subjects = study.results.sizes["subject"]
    final = study.advantage.isel(practice=-1)
    epochs = study.by_group["epochs"].sel(group="expert")
    medians = {
        SOONER: final["speed"].sel(against="basic"),
        CONTROL: final["speed"].sel(against="control"),
        PRACTICE: median_interval((epochs.isel(practice=1) / epochs.isel(practice=-1)).fillna(1)),
        SPREAD: final["variance"].sel(against="basic"),
    }
    measured = {claim: least_favourable(claim, x, subjects, ".2f", "median") for claim, x in medians.items()}
    return measured | {
        VARIANCE_HELPS: least_favourable(VARIANCE_HELPS, study.variance_and_speed, subjects, ".2f")
    }
