"""An outcome's main results, as text and as JSON."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jbp.analysis.intervals import mean_interval
from jbp.analysis.summary import format_interval, format_number
from jbp.reports.files import json_fields, json_numbers

if TYPE_CHECKING:
    from jbp.recipes.outcome import Outcome

LISTED = 10  # classes, beyond which only the worst are
LISTED_IN_SWEEP = 3
LEAST_COPIED = 0.01  # of the test patterns, for copies to be remarked on


def as_json(outcome: "Outcome") -> dict[str, Any]:
    """For JSON. Scores are pooled over subjects; what was not measured or reached is null.

    A sweep has them for each cell, and none overall: the best cell's test score would flatter it.
    """
    run = outcome.run
    measures = _measures(outcome)
    facts = {
        "source": outcome.recipe.name,
        "notes": list(outcome.recipe.notes),
        "subjects": run.status.sizes["subject"],
        "seed": run.seed,
        "patterns": len(outcome.recipe.patterns),
        "inputs": sum(layer.size for layer in run.network.inputs),
        "hidden": [layer.size for layer in run.network.computing if not layer.loss],
        "outputs": sum(layer.size for layer in run.network.outputs),
        "rule": repr(run.rule),
        "batch_size": outcome.recipe.batch_size,
        "epochs": run.limit,
        "test": outcome.division.description,
        "status": measures["subjects"].sum(outcome.swept).to_series().to_dict(),
        "train_accuracy": None,
        "test_accuracy": None,
        "test_copies": outcome.copied,
    }
    if outcome.swept:
        each = zip(cells(outcome), outcome.confusions, strict=True)
        return facts | {"sweep": [cell | _estimates(measures.sel(cell)) | _by_class(x) for cell, x in each]}
    return facts | _estimates(measures) | _by_class(outcome.confusions[0])


def as_text(outcome: "Outcome") -> str:
    if outcome.swept:
        settings = str(outcome.run).splitlines()[:4]  # its own table of cells lacks the scores
        lines = [*settings, "", headline(outcome).to_string(index=False), ""]
    else:
        scores = _formatted(outcome, _scores(outcome)) | _class_texts(outcome.confusions[0])
        lines = [str(outcome.run), *(f"{name:16}{text}" for name, text in scores.items())]
    return "\n".join([*lines, *explanations(outcome)]).rstrip()


def explanations(outcome: "Outcome") -> list[str]:
    """What the scores rest on."""
    lines = []
    if outcome.tested is not None:
        split = outcome.division.sets["test"].split
        grouped = outcome.recipe.test_groups is not None or (split and split.groups is not None)
        tested = f"{outcome.tested['groups'].item():,} {'groups' if grouped else 'patterns'}"
        lines.append(f"The test interval allows for having only {tested}. The others are over seeds alone.")
        whole = "whole cross-validations" if split and split.folds > 1 else "subjects"
        lines.append(f"The test spread is the middle 95% of {whole}.")
    if outcome.copied and outcome.copied >= LEAST_COPIED:
        lines.append(
            f"{outcome.copied:.0%} of the test patterns have a copy among the training patterns, so the test "
            "score partly measures memory."
        )
    if outcome.numeric and (outcome.run.status == "diverged").any():
        lines.append("R^2 leaves out the subjects that diverged.")
    return lines


def headline(outcome: "Outcome") -> pd.DataFrame:
    """The main results in words: a row for each or, in a sweep, for each cell."""
    measures = _measures(outcome)
    rows = [
        {name: f"{value:g}" for name, value in cell.items()}
        | _formatted(outcome, measures.sel(cell))
        | _class_texts(x, LISTED_IN_SWEEP if cell else LISTED)
        for cell, x in zip(cells(outcome), outcome.confusions, strict=True)
    ]
    if outcome.swept:
        return pd.DataFrame(rows).fillna("0").replace(r"\(95% interval ", "(", regex=True)
    return pd.DataFrame(rows[0].items(), columns=["Measure", "Result"])


def cells(outcome: "Outcome") -> list[dict[str, float]]:
    values = [outcome.run.status[name].values.tolist() for name in outcome.swept]
    return [dict(zip(outcome.swept, cell, strict=True)) for cell in product(*values)]


def score_intervals(outcome: "Outcome") -> xr.Dataset:
    """A training score's is over the subjects that have one. A test score's also allows for the rows."""
    training = f"train_{outcome.measure}"
    over_subjects = mean_interval(outcome.scores[training], skip_missing=True)
    intervals = {training: over_subjects.clip(None if outcome.numeric else 0, 1)}
    if outcome.tested is not None:
        intervals[f"test_{outcome.measure}"] = outcome.tested["score"]
    return xr.Dataset(intervals)


def _scores(outcome: "Outcome") -> xr.Dataset:
    intervals = score_intervals(outcome)
    return intervals if outcome.tested is None else intervals.assign(test_spread=outcome.tested["spread"])


def _measures(outcome: "Outcome") -> xr.Dataset:
    return _scores(outcome).assign(outcome.run.summary())


def _estimates(measures: xr.Dataset) -> dict[str, Any]:
    unlisted = ["subjects", "converged", "test_spread"]
    intervals = {str(name): json_numbers(x) for name, x in measures.items() if name not in unlisted}
    return {
        "status": measures["subjects"].to_series().to_dict(),
        **{name: interval[0] for name, interval in intervals.items()},
        "intervals": {name: interval[1:] for name, interval in intervals.items()},
        "test_spread": json_numbers(measures["test_spread"][1:]) if "test_spread" in measures else None,
    }


def _formatted(outcome: "Outcome", measures: xr.Dataset) -> dict[str, str]:
    form = ".3f" if outcome.numeric else ".1%"
    texts = {_label(name): format_interval(measures[name], form) for name in outcome.scores}
    if "test_spread" in measures:
        ends = measures["test_spread"].values[1:]
        texts["test spread"] = " to ".join(format_number(end, form) for end in ends)
    forms = {"converged": ".1%", "median_epochs": ".5g"} if outcome.recipe.stop else {}
    for name, form in (forms | {"median_error": ".3g"}).items():
        if name in measures:
            texts[_label(name)] = format_interval(measures[name], form)
    if "subjects" in measures and (diverged := int(measures["subjects"].sel(status="diverged"))):
        texts["diverged"] = f"{diverged:,}"
    return texts


def _by_class(confusions: dict[str, xr.DataArray]) -> dict[str, Any]:
    """With several targets, each class is named after its own, and there is no one commonest."""
    accuracy: dict[str, float | None] = {}
    for title, counts in confusions.items():
        names = [f"{title}={x}" if len(confusions) > 1 else x for x in counts["target"].values]
        totals = counts.sum("answer")
        accuracy |= json_fields(names, np.diagonal(counts) / totals.where(totals > 0).values)
    if len(confusions) != 1:
        return {"commonest_class": None, "commonest_class_share": None, "class_accuracy": accuracy or None}
    return {
        "commonest_class": str(totals["target"].values[totals.values.argmax()]),
        "commonest_class_share": float(totals.max() / totals.sum()),
        "class_accuracy": accuracy,
    }


def _class_texts(confusions: dict[str, xr.DataArray], most: int = LISTED) -> dict[str, str]:
    found = _by_class(confusions)
    texts = {}
    if found["commonest_class"] is not None:
        texts["commonest class"] = f"{found['commonest_class_share']:.1%} ({found['commonest_class']})"
    if scores := {name: x for name, x in (found["class_accuracy"] or {}).items() if x is not None}:
        shown = list(scores) if len(scores) <= most else sorted(scores, key=scores.__getitem__)[:most]
        texts["each class" if len(scores) <= most else "worst classes"] = ", ".join(
            f"{name}: {scores[name]:.1%}" for name in shown
        )
    return texts


def _label(name: object) -> str:
    return str(name).replace("_", " ").replace("r2", "R^2")
