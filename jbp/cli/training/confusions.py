"""Subjects' answers against the targets, for the report of `jbp train`."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import jbp
from jbp.cli.report import Picture, new_figure, picture, shortened
from jbp.cli.training.answers import is_linear, is_one_hot, states, titles
from jbp.cli.training.study import Study
from jbp.ensemble.responses import responses
from jbp.learning.scores import NONE_ON, SEVERAL_ON, chosen_unit, units_on
from jbp.network.layers import by_layer
from jbp.plots.maps import confusion_matrix
from jbp.plots.style import COLOURS, axes, literal

MOST_PANELS, MOST_POINTS = 4, 3000
NON_ANSWERS = {SEVERAL_ON: "(several)", NONE_ON: "(none)"}


class Question(NamedTuple):
    """What a confusion matrix counts: which one unit is on, or whether each is."""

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
    pictures = {"confusion": Picture("Confusions", caption, figure)} | _decisions(study, cell, where)
    return pictures, {"confusion": pd.concat(tidy)}


def _counts(study: Study, patterns: jbp.Patterns, place: tuple[int, ...]) -> dict[str, xr.DataArray]:
    """(target, answer) for each `Question`."""
    questions = list(_questions(study, patterns))
    counts = [np.zeros((len(x.labels), len(x.labels) + len(NON_ANSWERS)), int) for x in questions]
    for outputs, targets, _ in responses(study.run, patterns):
        for question, count in zip(questions, counts, strict=True):
            y, d = np.broadcast_arrays(outputs[question.layer.name][place], targets[question.layer.name])
            # The non-answers are negative, so they wrap round to the last columns.
            cells = np.ravel_multi_index(_pairs(question, y, d), count.shape, mode="wrap")
            count += np.bincount(cells, minlength=count.size).reshape(count.shape)
    matrices = {}
    for (title, _, _, labels), count in zip(questions, counts, strict=True):
        matrix = xr.DataArray(count, {"target": labels, "answer": [*labels, *NON_ANSWERS.values()]})
        matrices[title] = matrix[:, count.any(0) | (np.arange(count.shape[1]) < len(labels))]
    return matrices


def _pairs(question: Question, y: np.ndarray, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label that is wanted and the one that is given, wherever one is wanted."""
    unit = question.layer.unit
    if question.units is None:
        asked = ~np.isnan(d).any(-1)
        return d[asked].argmax(-1), chosen_unit(unit, y[asked])
    y, d = y[..., question.units], d[..., question.units]
    asked = ~np.isnan(d) & (d != unit.middle)
    y, d = y[asked], d[asked]
    return units_on(unit, d).astype(int), np.where(np.isnan(y), NONE_ON, units_on(unit, y))


def _questions(study: Study, patterns: jbp.Patterns) -> Iterator[Question]:
    network = study.run.network
    named, targets = titles(network, study.problem.coding), by_layer(network.outputs, patterns.targets)
    for layer in filterfalse(is_linear, network.outputs):
        title, labels = named[layer.name], list(map(str, layer.labels))
        if is_one_hot(targets[layer.name]) or isinstance(layer.unit, jbp.Softmax):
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
    layer, (outputs, targets, _) = study.run.network.outputs[0], next(responses(study.run, patterns))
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
