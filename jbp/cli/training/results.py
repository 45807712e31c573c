"""What `jbp train` prints."""

from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from jbp.analysis.intervals import mean_interval
from jbp.analysis.summary import format_interval, format_number
from jbp.cli.output import json_numbers
from jbp.cli.training.study import Study


def summary(study: Study) -> dict[str, Any]:
    """For JSON. Scores are pooled over subjects; what was not measured or reached is null.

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
        lines = [*settings, "", headline(study).to_string(index=False), ""]
    else:
        scores = _formatted(study, _scores(study))
        lines = [str(study.run), *(f"{name:16}{text}" for name, text in scores.items())]
    return "\n".join([*lines, *explanations(study)]).rstrip()


def explanations(study: Study) -> list[str]:
    """What the scores rest on."""
    lines = []
    if study.tested is not None:
        split = study.division.sets["test"].split
        grouped = study.problem.test_groups is not None or (split and split.groups is not None)
        tested = f"{study.tested['groups'].item():,} {'groups' if grouped else 'patterns'}"
        lines.append(f"The test interval allows for having only {tested}. The others are over seeds alone.")
        whole = "whole cross-validations" if split and split.folds > 1 else "subjects"
        lines.append(f"The test spread is the middle 95% of {whole}.")
    if study.numeric and (study.run.status == "diverged").any():
        lines.append("R^2 leaves out the subjects that diverged.")
    return lines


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
    """A training score's is over the subjects that have one. A test score's also allows for the rows."""
    training = f"train_{study.measure}"
    over_subjects = mean_interval(study.scores[training], skip_missing=True)
    intervals = {training: over_subjects.clip(None if study.numeric else 0, 1)}
    if study.tested is not None:
        intervals[f"test_{study.measure}"] = study.tested["score"]
    return xr.Dataset(intervals)


def _scores(study: Study) -> xr.Dataset:
    intervals = score_intervals(study)
    return intervals if study.tested is None else intervals.assign(test_spread=study.tested["spread"])


def _outcome(study: Study) -> xr.Dataset:
    return _scores(study).assign(study.run.summary())


def _estimates(outcome: xr.Dataset) -> dict[str, Any]:
    unlisted = ["subjects", "converged", "test_spread"]
    intervals = {str(name): json_numbers(x) for name, x in outcome.items() if name not in unlisted}
    return {
        "status": outcome["subjects"].to_series().to_dict(),
        **{name: interval[0] for name, interval in intervals.items()},
        "intervals": {name: interval[1:] for name, interval in intervals.items()},
        "test_spread": json_numbers(outcome["test_spread"][1:]) if "test_spread" in outcome else None,
    }


def _formatted(study: Study, outcome: xr.Dataset) -> dict[str, str]:
    form = ".3f" if study.numeric else ".1%"
    texts = {_label(name): format_interval(outcome[name], form) for name in study.scores}
    if "test_spread" in outcome:
        ends = outcome["test_spread"].values[1:]
        texts["test spread"] = " to ".join(format_number(end, form) for end in ends)
    forms = {"converged": ".1%", "median_epochs": ".5g"} if study.arguments["stop"] else {}
    for name, form in (forms | {"median_error": ".3g"}).items():
        if name in outcome:
            texts[_label(name)] = format_interval(outcome[name], form)
    if "subjects" in outcome and (diverged := int(outcome["subjects"].sel(status="diverged"))):
        texts["diverged"] = f"{diverged:,}"
    return texts


def _label(name: object) -> str:
    return str(name).replace("_", " ").replace("r2", "R^2")
