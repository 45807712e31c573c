"""The claims that this study tests, and how each is measured."""

from typing import TYPE_CHECKING

import numpy as np

from jbp.analysis.claims import (
    COTTRELL,
    Claim,
    Measured,
    above,
    at_least,
    covers,
    exactly,
    interval,
    untested,
)

if TYPE_CHECKING:
    from jbp.models.expression_study.study import Expressions

PEOPLE = 0.916  # their mean agreement, as the talk gives it
ACCURACY = Claim(
    "The model names expressions about as well as people",
    "accuracy on unseen actors",
    COTTRELL,
    f"89.9%; people {PEOPLE:.1%}",
    covers(PEOPLE),
)
DIFFICULTY = Claim(
    "It finds the same emotions hard", "Kendall's tau-a with people", COTTRELL, "0.667", at_least(2 / 3)
)
FEAR = Claim(
    "Fear is the hardest",
    "accuracy on the hardest other emotion, less that on fear",
    COTTRELL,
    "16 points",
    above(0),
)
ERRORS = Claim(
    "The model's errors correlate with people's",
    "r over the 30 confusions",
    COTTRELL,
    "0.567",
    above(0),
    needs="people's confusions on the same faces",
)
CLAIMS = [ACCURACY, DIFFICULTY, FEAR, ERRORS]


def measure(study: "Expressions") -> dict[Claim, Measured]:
    subjects = study.run.status.size
    scores = study.per_emotion.sel(bound="estimate")
    tau, p = study.tau
    hardest = scores["emotion"].values[scores == scores.min()]
    margin = scores.drop_sel(emotion="fear").min() - scores.sel(emotion="fear")
    order = {
        DIFFICULTY: exactly(tau, subjects, f"tau = {tau:.3f}, p = {p:.2g}"),
        FEAR: exactly(margin, subjects, f"lowest: {', '.join(hardest)}"),
    }
    if len(hardest) == len(scores):
        order = {claim: x._replace(untested="all emotions score alike") for claim, x in order.items()}
    if (fit := study.error_correlation) is None:
        errors = untested(f"needs {ERRORS.needs}")
    elif np.isnan(fit.r):
        errors = untested("the networks' or the people's errors are all alike")
    else:
        errors = Measured(fit.r, *fit.interval(), subjects, "correlation", str(fit))
    return {ACCURACY: interval(study.accuracy, subjects, ".1%"), **order, ERRORS: errors}
