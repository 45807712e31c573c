"""`Run.confusions`: subjects' answers against the targets, for each output layer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from jbp.analysis.answers import confusion
from jbp.data.patterns import Patterns, is_one_hot
from jbp.design.pattern_arrays import columns
from jbp.learning.scores import NONE_ON, SEVERAL_ON, chosen_unit, units_on
from jbp.network.layers import Layer
from jbp.network.units import Softmax
from jbp.results.predictions import NO_ANSWER, output_titles, state_names
from jbp.results.responses import responses

if TYPE_CHECKING:
    from jbp.results.run import Run

MOST_APART = 4  # units of a layer that each get their own matrix
NON_ANSWERS = {SEVERAL_ON: "(several)", NONE_ON: NO_ANSWER}


class Question(NamedTuple):
    """What a confusion matrix counts: which one unit is on, or whether each is."""

    layer: Layer
    units: slice | None  # those that are on or off
    labels: list[str]


def confusions(run: "Run", patterns: Patterns, cell: tuple[int, ...]) -> dict[str, xr.DataArray]:
    questions = dict(_questions(run, patterns))
    counts: dict[str, list[np.ndarray]] = {title: [] for title in questions}
    for outputs, targets, _ in responses(run, patterns):
        for title, question in questions.items():
            y, d = np.broadcast_arrays(outputs[question.layer.name][cell], targets[question.layer.name])
            codes = [*range(len(question.labels)), *NON_ANSWERS]
            counts[title].append(confusion(*_codes(question, y, d), codes).values)
    return {title: _labelled(np.sum(counts[title], 0), x.labels) for title, x in questions.items()}


def _questions(run: "Run", patterns: Patterns) -> Iterator[tuple[str, Question]]:
    titles = output_titles(run.network, run.coding)
    targets = columns(run.network, patterns)[1]
    for layer in run.network.outputs:
        title = titles[layer.name]
        if layer.middle is None:
            continue
        if is_one_hot(targets[layer.name]) or isinstance(layer.unit, Softmax):
            yield title, Question(layer, None, list(map(str, layer.labels)))
        elif layer.size == 1:
            yield title, Question(layer, slice(None), state_names(layer))
        elif layer.size <= MOST_APART:
            for n, unit in enumerate(layer.labels):
                yield f"{title}: {unit}", Question(layer, slice(n, n + 1), state_names(layer))
        else:
            yield f"{title}, all units pooled", Question(layer, slice(None), state_names(layer))


def _codes(question: Question, y: np.ndarray, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label that is wanted and the one that is given, by number, wherever one is wanted."""
    layer = question.layer
    if question.units is None:
        asked = ~np.isnan(d).any(-1)
        return d[asked].argmax(-1), chosen_unit(layer, y[asked])
    d = d[..., question.units]
    asked = ~np.isnan(d) & (d != layer.middle)
    y = y[..., question.units][asked]
    return units_on(layer, d[asked]).astype(int), np.where(np.isnan(y), NONE_ON, units_on(layer, y))


def _labelled(counts: np.ndarray, labels: list[str]) -> xr.DataArray:
    """A non-answer keeps its column only if it was ever given."""
    counts = counts[: len(labels)]
    matrix = xr.DataArray(
        counts, {"target": labels, "answer": [*labels, *NON_ANSWERS.values()]}, name="count"
    )
    return matrix[:, counts.any(0) | (np.arange(counts.shape[1]) < len(labels))]
