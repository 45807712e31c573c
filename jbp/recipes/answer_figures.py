"""Subjects' answers against the targets, for the report of `jbp train`."""

from typing import Any

import numpy as np
import pandas as pd

from jbp import plots
from jbp.data.patterns import Patterns, is_one_hot
from jbp.data.sequences import Sequences
from jbp.plots.maps import confusion_matrix
from jbp.plots.style import COLOURS, axes, literal
from jbp.recipes.outcome import Outcome
from jbp.reports.figures import Picture, new_figure, picture, shortened
from jbp.results.responses import responses

MOST_PANELS = 4
MOST_POINTS = 3000


def answer_pictures(
    outcome: Outcome, cell: dict[str, float], where: str
) -> tuple[dict[str, Picture], dict[str, pd.DataFrame]]:
    """On the test patterns if there are any."""
    name, patterns = list(outcome.division.sets.items())[-1]
    caption = f"On the {'training' if name == 'train' else 'test'} patterns{where}."
    if outcome.numeric:
        place = outcome.run.state.design.place_of_cell(cell)
        return {"predictions": _scatter(outcome, patterns, place, caption)}, {}
    counts = outcome.run.confusions(patterns, **cell)
    shown = list(counts.items())[:MOST_PANELS]
    labels = [shortened(matrix["answer"].values) for _, matrix in shown]
    side = min(2.6 + 0.3 * max(map(len, labels)), 7) + 0.07 * max(len(x) for names in labels for x in names)
    figure = new_figure(max(7, side + 1.2), side * len(shown))
    figure.set_layout_engine("compressed")  # or square panels would hug the colour bar, off centre
    for (title, matrix), ax in zip(shown, figure.subplots(len(shown), squeeze=False)[:, 0], strict=True):
        matrix = matrix.assign_coords({dim: shortened(matrix[dim].values) for dim in matrix.dims})
        confusion_matrix(matrix, ax).set_title(literal(shortened([title], 60)[0]))
    tidy = [
        matrix.to_series().reset_index(name="count").assign(output=title) for title, matrix in counts.items()
    ]
    caption += " Each row adds up to 100% of the answers, pooled over the subjects."
    if any(matrix.shape[0] < matrix.shape[1] for matrix in counts.values()):
        caption += (
            " An answer is (none) if no unit is on or the subject diverged, and (several) if several are."
        )
    pictures = {"confusion": Picture("Confusions", caption, figure)} | _decisions(outcome, cell, where)
    return pictures, {"confusion": pd.concat(tidy)}


def _decisions(outcome: Outcome, cell: dict[str, float], where: str) -> dict[str, Picture]:
    """For a network that chooses among a few classes from two inputs."""
    run = outcome.run
    patterns = outcome.recipe.patterns
    [layer, *others] = run.network.outputs
    targets = np.asarray(patterns.targets)
    chooses = not others and (layer.size == 1 or is_one_hot(targets)) and layer.size <= len(COLOURS)
    if patterns.input_count != 2 or isinstance(patterns, Sequences) or patterns.gaps or not chooses:
        return {}
    shown = patterns[:: -(-len(patterns) // MOST_POINTS)]
    subject = outcome.typical_subject(cell)
    chosen: dict[str, Any] = cell
    one, everyone = new_figure(9, 4.2).subplots(1, 2, sharey=True)
    plots.decision_regions(run, shown, one, subject=subject, **chosen).set_title(f"Subject {subject}")
    plots.decision_regions(run, shown, everyone, **chosen).set(title="The majority", ylabel="")
    one.get_legend().remove()
    caption = f"The class given to each point by the subject of median error, and by most subjects{where}."
    return {"decisions": picture("Decision regions", caption, one)}


def _scatter(outcome: Outcome, patterns: Patterns, place: tuple[int, ...], caption: str) -> Picture:
    layer = outcome.run.network.outputs[0]
    (outputs, targets, _) = next(responses(outcome.run, patterns))
    y, d = np.broadcast_arrays(outputs[layer.name][place], targets[layer.name])
    draws = np.random.default_rng(0).choice(y[..., 0].size, min(MOST_POINTS, y[..., 0].size), replace=False)
    chosen = np.unravel_index(draws, y.shape[:-1])
    names = shortened(layer.labels[:MOST_PANELS], 60)
    figure = new_figure(7, 4.6 * len(names))
    for n, ax in enumerate(map(axes, figure.subplots(len(names), squeeze=False)[:, 0])):
        ax.scatter(d[chosen][:, n], y[chosen][:, n], s=8, color=COLOURS[0], alpha=0.3, linewidths=0)
        ends = np.ma.masked_invalid(d[..., n])
        ax.plot(*[[ends.min(), ends.max()]] * 2, color="0.3", linewidth=1)
        ax.locator_params(nbins=6)
        ax.set(title=literal(names[n]), xlabel="target", ylabel="output")
    caption += f" Each dot is one subject's answer to one pattern, for up to {MOST_POINTS:,} of them."
    return Picture("Outputs against targets", caption, figure)
