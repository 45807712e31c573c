"""What `jbp train` prints."""

from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from jbp.analysis.intervals import mean_interval
from jbp.analysis.summary import format_interval
from jbp.cli.output import json_numbers
from jbp.cli.training.study import Study


def summary(study: Study) -> dict[str, Any]:
    """For JSON. Scores are means over subjects; what was not measured or reached is null.

    A sweep has them for each cell, and none overall: the best cell's test score would flatter it.
    """
    run, outcome = study.run, _outcome(study)
    facts = {
        "source": study.name,
        "notes": list(study.problem.notes),
        "subjects": run.status.sizes["subject"],
        "seed": run.seed,
        "patterns": len(study.problem.patterns),
        "inputs": sum(layer.size for layer in run.network.inputs),
        "hidden": [layer.size for layer in run.network.computing if not layer.loss],
        "outputs": sum(layer.size for layer in run.network.outputs),
        "rule": repr(run.rule),
        "batch_size": study.arguments["batch_size"],
        "epochs": run.limit,
        "test": study.division.description,
        "status": outcome["subjects"].sum(study.swept).to_series().to_dict(),
        "train_accuracy": None,
        "test_accuracy": None,
    }
    if study.swept:
        return facts | {"sweep": [cell | _estimates(outcome.sel(cell)) for cell in cells(study)]}
    return facts | _estimates(outcome)


def as_text(study: Study) -> str:
    if study.swept:
        settings = str(study.run).splitlines()[:4]  # its own table of cells lacks the scores
        return "\n".join([*settings, "", headline(study).to_string(index=False)])
    scores = _formatted(study, score_intervals(study))
    return "\n".join([str(study.run), *(f"{name:16}{text}" for name, text in scores.items())])


def headline(study: Study) -> pd.DataFrame:
    """The main results in words: a row for each or, in a sweep, for each cell."""
    outcome = _outcome(study)
    rows = [
        {name: f"{value:g}" for name, value in cell.items()} | _formatted(study, outcome.sel(cell))
        for cell in cells(study)
    ]
    if study.swept:
        return pd.DataFrame(rows).fillna("0").replace(r"\(95% interval ", "(", regex=True)
    return pd.DataFrame(rows[0].items(), columns=["Measure", "Result"])


def cells(study: Study) -> list[dict[str, float]]:
    values = [study.run.status[name].values.tolist() for name in study.swept]
    return [dict(zip(study.swept, cell, strict=True)) for cell in product(*values)]


def score_intervals(study: Study) -> xr.Dataset:
    return study.scores.map(mean_interval).clip(None if study.numeric else 0, 1)


def _outcome(study: Study) -> xr.Dataset:
    return score_intervals(study).merge(study.run.summary())


def _estimates(outcome: xr.Dataset) -> dict[str, Any]:
    intervals = {
        str(name): json_numbers(x) for name, x in outcome.drop_vars(["subjects", "converged"]).items()
    }
    return {
        "status": outcome["subjects"].to_series().to_dict(),
        **{name: interval[0] for name, interval in intervals.items()},
        "intervals": {name: interval[1:] for name, interval in intervals.items()},
    }


def _formatted(study: Study, outcome: xr.Dataset) -> dict[str, str]:
    forms = dict.fromkeys(study.scores, ".3f" if study.numeric else ".1%")
    forms |= {"converged": ".1%", "median_epochs": ".5g"} if study.arguments["stop"] else {}
    forms |= {"median_error": ".3g"}
    texts = {
        _label(name): format_interval(outcome[name], form) for name, form in forms.items() if name in outcome
    }
    if "subjects" in outcome and (diverged := int(outcome["subjects"].sel(status="diverged"))):
        texts["diverged"] = f"{diverged:,}"
    return texts


def _label(name: object) -> str:
    return str(name).replace("_", " ").replace("r2", "R^2")
