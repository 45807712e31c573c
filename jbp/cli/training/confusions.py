"""Subjects' answers against the targets, for the report of `jbp train`."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import jbp
from jbp.cli.report import Picture, new_figure, picture, shortened
from jbp.cli.training.answers import is_linear, is_one_hot, responses, states, titles
from jbp.cli.training.study import Study
from jbp.network.layers import by_layer
from jbp.plots.maps import confusion_matrix
from jbp.plots.style import COLOURS, axes, literal

MOST_PANELS, MOST_POINTS = 4, 3000


class Question(NamedTuple):
    """What a confusion matrix counts: which unit is the most active, or whether each is on."""

    title: str
    layer: jbp.Layer
    units: slice | None  # those that are on or off
    labels: list[str]


def answer_pictures(
    study: Study, cell: dict[str, float], where: str
) -> tuple[dict[str, Picture], dict[str, pd.DataFrame]]:
    """On the test patterns if there are any."""
    name, patterns = list(study.division.sets.items())[-1]
    caption = f"On the {'training' if name == 'train' else 'test'} patterns{where}."
    place = tuple(study.run.status[dim].values.tolist().index(value) for dim, value in cell.items())
    if study.numeric:
        return {"predictions": _scatter(study, patterns, place, caption)}, {}
    counts = _counts(study, patterns, place)
    shown = list(counts.items())[:MOST_PANELS]
    labels = [shortened(matrix["target"].values) for _, matrix in shown]
    side = min(2.6 + 0.3 * max(map(len, labels)), 7) + 0.07 * max(len(x) for names in labels for x in names)
    figure = new_figure(max(7, side + 1.2), side * len(shown))
    figure.set_layout_engine("compressed")  # or square panels would hug the colour bar, off centre
    for (title, matrix), ax in zip(shown, figure.subplots(len(shown), squeeze=False)[:, 0], strict=True):
        matrix = matrix.assign_coords({dim: shortened(matrix[dim].values) for dim in matrix.dims})
        confusion_matrix(matrix, ax).set_title(literal(shortened([title], 60)[0]))
    tidy = [
        matrix.to_series().reset_index(name="count").assign(output=title) for title, matrix in counts.items()
    ]
    caption += " Each row adds up to 100% of the answers, pooled over the subjects that did not diverge."
    pictures = {"confusion": Picture("Confusions", caption, figure)} | _decisions(study, cell, where)
    return pictures, {"confusion": pd.concat(tidy)}


def _counts(study: Study, patterns: jbp.Patterns, place: tuple[int, ...]) -> dict[str, xr.DataArray]:
    """(target, answer) for each `Question`."""
    questions = list(_questions(study, patterns))
    counts = [np.zeros(len(question.labels) ** 2, int) for question in questions]
    for outputs, targets in responses(study.run, patterns):
        for (_, layer, units, labels), count in zip(questions, counts, strict=True):
            y, d = outputs[layer.name][place], targets[layer.name]
            known = ~np.isnan(y) & ~np.isnan(d)
            if units is None:
                pairs = (d.argmax(-1) * layer.size + y.argmax(-1))[known.all(-1)]
            else:
                pairs = (2 * (d > layer.unit.middle) + (y > layer.unit.middle))[..., units][known[..., units]]
            count += np.bincount(pairs, minlength=len(labels) ** 2)
    return {
        title: xr.DataArray(count.reshape(len(labels), -1), {"target": labels, "answer": labels})
        for (title, _, _, labels), count in zip(questions, counts, strict=True)
    }


def _questions(study: Study, patterns: jbp.Patterns) -> Iterator[Question]:
    network = study.run.network
    named, targets = titles(network, study.problem.coding), by_layer(network.outputs, patterns.targets)
    for layer in filterfalse(is_linear, network.outputs):
        title, labels = named[layer.name], list(map(str, layer.labels))
        # Threshold units may be all off or several on, and then none is the most active.
        chooses = is_one_hot(targets[layer.name]) and not isinstance(layer.unit, jbp.Threshold)
        if chooses or isinstance(layer.unit, jbp.Softmax):
            yield Question(title, layer, None, labels)
        elif 1 < layer.size <= MOST_PANELS:
            for n, unit in enumerate(labels):
                yield Question(f"{title}: {unit}", layer, slice(n, n + 1), states(layer))
        else:
            yield Question(title + ", all units pooled" * (layer.size > 1), layer, slice(None), states(layer))


def _decisions(study: Study, cell: dict[str, float], where: str) -> dict[str, Picture]:
    """For a network that chooses among a few classes from two inputs."""
    run, patterns = study.run, study.problem.patterns
    [layer, *others], targets = run.network.outputs, np.asarray(patterns.targets)
    chooses = not others and (layer.size == 1 or is_one_hot(targets)) and layer.size <= len(COLOURS)
    if patterns.input_count != 2 or isinstance(patterns, jbp.Sequences) or not chooses:
        return {}
    shown, subject = patterns[:: -(-len(patterns) // MOST_POINTS)], study.typical_subject(cell)
    chosen: Any = cell
    one, everyone = new_figure(9, 4.2).subplots(1, 2, sharey=True)
    jbp.plots.decision_regions(run, shown, one, subject=subject, **chosen).set_title(f"Subject {subject}")
    jbp.plots.decision_regions(run, shown, everyone, **chosen).set(title="The majority", ylabel="")
    one.get_legend().remove()
    caption = f"The class given to each point by the subject of median error, and by most subjects{where}."
    return {"decisions": picture("Decision regions", caption, one)}


def _scatter(study: Study, patterns: jbp.Patterns, place: tuple[int, ...], caption: str) -> Picture:
    layer, (outputs, targets) = study.run.network.outputs[0], next(responses(study.run, patterns))
    y, d = np.broadcast_arrays(outputs[layer.name][place], targets[layer.name])
    draws = np.random.default_rng(0).choice(y[..., 0].size, min(MOST_POINTS, y[..., 0].size), replace=False)
    chosen, names = np.unravel_index(draws, y.shape[:-1]), shortened(layer.labels[:MOST_PANELS], 60)
    figure = new_figure(7, 4.6 * len(names))
    for n, ax in enumerate(map(axes, figure.subplots(len(names), squeeze=False)[:, 0])):
        ax.scatter(d[chosen][:, n], y[chosen][:, n], s=8, color=COLOURS[0], alpha=0.3, linewidths=0)
        ends = np.ma.masked_invalid(d[..., n])
        ax.plot(*[[ends.min(), ends.max()]] * 2, color="0.3", linewidth=1)
        ax.locator_params(nbins=6)
        ax.set(title=literal(names[n]), xlabel="target", ylabel="output")
    caption += f" Each dot is one subject's answer to one pattern, for up to {MOST_POINTS:,} of them."
    return Picture("Outputs against targets", caption, figure)
