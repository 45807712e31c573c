"""The report on a recipe's outcome."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jbp import plots
from jbp.analysis.curves import curve_quantiles
from jbp.network.graph import Network
from jbp.network.projections import Projection
from jbp.plots.style import words
from jbp.recipes import summary as results
from jbp.recipes.answer_figures import answer_pictures
from jbp.recipes.outcome import Outcome
from jbp.reports.figures import Picture, new_axes, new_figure, picture, shortened
from jbp.reports.page import Report

INTRODUCTION = "Each subject is a network with its own random start. Intervals are 95%."
UNTESTED = "They say how much a result depends on the seed, not how it would vary with new data."
MOST_UNITS = 60  # of a layer, in a Hinton diagram
MOST_ARRAYS = 6


def report(outcome: Outcome) -> Report:
    summary = outcome.summary()
    run = outcome.run
    cell = _shown_cell(outcome)
    named = ", ".join(f"{words(name)} {value:g}" for name, value in cell.items())
    where = f", at {named} (the cell that learned best)" if cell else ""
    answers, answer_tables = answer_pictures(outcome, cell, where)
    pictures = {"learning_curves": _curves(outcome), "survival": _survival(outcome)}
    pictures |= {"sweep": _sweep(outcome)} if outcome.swept else {}
    for name, of_one_cell in (answers | {"weights": _hinton(outcome, cell, where)}).items():
        pictures[name] = of_one_cell
        if cell:
            of_one_cell.figure.suptitle(named)
    bands = curve_quantiles(run.history["error"]).to_series().unstack("quantile")
    tables = {
        "subjects": run.outcomes.assign(outcome.scores)
        .to_dataframe([*outcome.swept, "subject"])
        .reset_index(),
        "learning_curves": bands.rename(columns=lambda q: f"error_p{round(100 * q):02}").reset_index(),
    }
    scope = [UNTESTED] if outcome.tested is None else []
    return Report(
        title=f"jbp train: {outcome.recipe.name}",
        stamp=f"{summary['subjects']:,} subjects on {outcome.recipe.name}",
        introduction=" ".join([INTRODUCTION, *scope, *results.explanations(outcome)]),
        notes=summary["notes"],
        settings=_settings(outcome, summary),
        headline=results.headline(outcome),
        results=summary,
        pictures=pictures,
        tables=tables | answer_tables,
    )


def _settings(outcome: Outcome, summary: dict[str, Any]) -> dict[str, Any]:
    network = outcome.run.network
    return {
        "subjects": f"{summary['subjects']:,}, from seed {summary['seed']}",
        "patterns": f"{summary['patterns']:,}",
        "test": summary["test"],
        "network": f"{network.described()}, recurrent" if network.recurrent else network.described(),
        "error": ", ".join(sorted({type(layer.loss).__name__ for layer in network.outputs})),
        "z-scored": ", ".join(outcome.recipe.standardise) or "nothing",
        "initial range": network.init_range,
        "rule": summary["rule"],
        "batch size": summary["batch_size"],
        "stopping": " or ".join([*map(repr, outcome.recipe.stop), f"after {summary['epochs']:,} epochs"]),
    }


def _shown_cell(outcome: Outcome) -> dict[str, float]:
    """Chosen on training, so that the test patterns choose nothing: by most converged, then least error."""
    summary = outcome.run.summary().sel(bound="estimate")
    converged = summary["converged"]
    errors = summary["median_error"]
    return min(
        results.cells(outcome), key=lambda cell: (-converged.sel(cell).item(), errors.sel(cell).item())
    )


def _curves(outcome: Outcome) -> Picture:
    history = outcome.run.history
    ax = plots.learning_curves(history, new_axes(7, 4.2))
    ax.set(xscale="log", xlim=(1, max(2, history.sizes["epoch"])), ylim=(0, None))
    return picture(
        "Learning curves",
        "Error on the training patterns. A subject that has stopped stays at its last value.",
        ax,
    )


def _survival(outcome: Outcome) -> Picture:
    """With no criterion to stop them, subjects are timed to a level that the typical one passes."""
    run = outcome.run
    caption = "Subjects that never met the criterion stay in the count."
    outcomes = run.outcomes
    label = "share of subjects yet to converge"
    if not outcome.recipe.stop:
        errors = run.history["error"]
        first, last = (errors.isel(epoch=n).fillna(np.inf).median("subject").min().item() for n in (0, -1))
        level = 0.1 * first + 0.9 * last
        passed = errors <= (level if np.isfinite(level) else -1)
        status = xr.where(passed.any("epoch"), "converged", "limit")
        epochs = xr.where(passed.any("epoch"), passed.idxmax("epoch"), run.epochs)
        outcomes = xr.Dataset({"status": status, "epochs": epochs})
        label = f"share of subjects yet to reach an error of {level:.3g}"
        caption = (
            "Training had no criterion, so subjects are timed until their error first falls to "
            f"{level:.3g}: nine tenths of the way from the median in the first epoch to that in the last."
        )
    ax = plots.survival(outcomes, new_axes(7, 4.2))
    ax.set_ylabel(label)
    return picture("Time to learn", caption, ax)


def _sweep(outcome: Outcome) -> Picture:
    scores = results.score_intervals(outcome)
    along = outcome.swept[0]
    if outcome.recipe.stop:
        scores["converged"] = outcome.run.summary()["converged"]
    evenly = scores.assign_coords({along: [f"{x:g}" for x in scores[along].values]})
    ax = plots.intervals(evenly, along, new_axes(8, 4.2))
    ax.set_ylabel("R²" if outcome.numeric else "share")
    return picture(
        "The sweep", "A setting chosen by its test score needs a fresh test set to confirm it.", ax
    )


def _hinton(outcome: Outcome, cell: dict[str, float], where: str) -> Picture:
    run = outcome.run
    subject = outcome.typical_subject(cell)
    weights = run.weights.sel(cell).sel(subject=subject)
    arrays = [
        _with_bias(run.network, weights, p)
        for name, p in run.network.owners.items()
        if weights[name].ndim == 2
    ]
    cut = len(arrays) > MOST_ARRAYS or any(max(array.shape) > MOST_UNITS + 1 for array in arrays)
    arrays = [array[:MOST_UNITS, : MOST_UNITS + 1] for array in arrays[:MOST_ARRAYS]]
    # The longer side lies across the page.
    arrays = [array.T if array.shape[0] > array.shape[1] else array for array in arrays]
    side = min(0.45, 6.5 / max((array.shape[1] for array in arrays), default=1))
    heights = [side * array.shape[0] for array in arrays] or [1]
    figure = new_figure(8, sum(heights) + 1.5 * len(heights))
    axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for array, ax in zip(arrays, axes, strict=False):
        plots.hinton(array, ax).tick_params(labelsize=min(10, 66 * side))
    axes[0].set_title(f"Subject {subject}", loc="left")
    caption = f"Subject {subject}, of median error{where}. White is positive, black negative; area is size."
    if cut:
        caption += f" Only the first {MOST_UNITS} units of a layer, and {MOST_ARRAYS} arrays, are shown."
    return Picture("Weights", caption, figure)


def _with_bias(network: Network, weights: xr.Dataset, projection: Projection) -> xr.DataArray:
    """An array of weights. The first into a layer has that layer's biases as its first column."""
    array = weights[projection.name]
    bias = weights.get(f"bias->{projection.target}")
    receivers, senders = (shortened(array[dim].values) for dim in array.dims)
    table = pd.DataFrame(array.values, receivers, senders)
    if bias is not None and projection is network.into(network[projection.target])[0]:
        table.insert(0, "bias", bias.values, allow_duplicates=True)
    return xr.DataArray(table, dims=array.dims)
