"""The ledger's rows, and the sources that several scripts cite."""

from typing import Any

import numpy as np

from jbp.analysis.claims import Claim, Measured

HAYKIN = "Haykin's lecture notes"
RHW = "Rumelhart, Hinton and Williams 1986, as reported"


def row(claim: Claim, experiment: str, measured: Measured) -> dict[str, Any]:
    estimate, low, high = (float(f"{x:.5g}") if np.isfinite(x) else None for x in measured[:3])
    entries = {
        "experiment": experiment,
        "claim": claim.text,
        "source": claim.source,
        "published": claim.published,
        "measure": claim.measure,
        "test": claim.test and claim.test.wording,
        "measured": estimate,
        "interval": [low, high],
        "statistic": measured.kind,
        "subjects": measured.subjects,
        "verdict": claim.verdict(measured),
        "data": claim.needs,
    }
    return entries | {"untested": measured.untested} if measured.untested else entries
