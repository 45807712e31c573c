"""The claims that this study tests, and how each is measured."""

from typing import TYPE_CHECKING

import numpy as np

from jbp.analysis.claims import (
    COTTRELL,
    Claim,
    Measured,
    above,
    exactly,
    interval,
    near,
    stated,
    untested,
)
from jbp.vision.frame import EMOTIONS

if TYPE_CHECKING:
    from jbp.models.megamix_study.study import Megamix

UNDECIDED = 2 / len(EMOTIONS)  # a largest output of twice chance

IDENTIFICATION = stated(
    "Identification changes fastest mid-morph",
    "change from 30 to 70%, less a straight line's",
    COTTRELL,
    above(0),
)
RESPONSE_TIME = stated(
    "Response times are scalloped", "uncertainty at 50%, less that at the ends", COTTRELL, above(0)
)
DISCRIMINATION = stated(
    "Category boundaries are in the data",
    "discrimination across a boundary less within, in the components",
    COTTRELL,
    above(0),
)
EARLY_LAYER = stated(
    "A layer before categorisation fits people's discrimination best",
    "the best earlier layer's r with people, less the outputs'",
    COTTRELL,
    above(0),
    needs="people's scores for the same morphs",
)
MIXED_IN = stated(
    "The emotion mixed in at 30% is detected", "points above the absent emotions", COTTRELL, above(0)
)
CIRCUMPLEX = stated("The circumplex has people's order", "emotions in their place, of 6", COTTRELL, near(6))
CLAIMS = [IDENTIFICATION, RESPONSE_TIME, DISCRIMINATION, EARLY_LAYER, MIXED_IN, CIRCUMPLEX]


def measure(study: "Megamix") -> dict[Claim, Measured]:
    """None is tested on networks whose outputs are little more than guesses."""
    subjects = study.run.status.size
    order = study.circumplex_order
    measured = {
        IDENTIFICATION: interval(study.contrasts["identification"], subjects, ".3f"),
        RESPONSE_TIME: interval(study.contrasts["response_time"], subjects, ".3f"),
        DISCRIMINATION: interval(study.contrasts["discrimination"], subjects, ".4f"),
        EARLY_LAYER: _early_layers_lead(study, subjects),
        MIXED_IN: interval(study.contrasts["mixed_in"], subjects, ".2f"),
        CIRCUMPLEX: exactly(np.equal(order, EMOTIONS).sum(), subjects, ", ".join(order)),
    }
    if study.prototypes.max("response").mean() > UNDECIDED:
        return measured
    reason = "the networks' outputs are near chance; they need more actors to learn from"
    return {claim: x._replace(untested=reason) for claim, x in measured.items()}


def _early_layers_lead(study: "Megamix", subjects: int) -> Measured:
    if not study.human_fit:
        return untested(f"needs {EARLY_LAYER.needs}")
    fits = {layer: np.nan_to_num(fit.r, nan=-1) for layer, fit in study.human_fit.items()}
    best = max(fits, key=lambda layer: fits[layer])
    lead = max(r for layer, r in fits.items() if layer != "outputs") - fits["outputs"]
    return exactly(lead, subjects, f"{best}: {study.human_fit[best]}")
