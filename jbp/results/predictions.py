"""`Run.predict`: the ensemble's answer to each pattern, and how far its subjects agree."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from jbp.analysis.answers import vote
from jbp.data.coding import Coding
from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.design.pattern_arrays import ended
from jbp.errors import InputError
from jbp.network.graph import Network
from jbp.network.layers import Layer
from jbp.network.units import Softmax
from jbp.results.responses import responses

if TYPE_CHECKING:
    from jbp.results.run import Run

Columns = list[tuple[str, ArrayLike]]
NO_ANSWER = "(none)"


def predict(run: "Run", patterns: Patterns, keys: pd.DataFrame | None, cell: tuple[int, ...]) -> pd.DataFrame:
    """`keys` are a table's row numbers and names. The frame's `attrs["main"]` lists the chief columns."""
    if patterns.subjects is not None:
        raise InputError("To vote, all subjects need the same patterns. For their own, use run.outputs.")
    titles = output_titles(run.network, run.coding)
    blocks = []
    inputs = copy.copy(patterns)
    inputs.targets = None
    for block in responses(run, inputs):
        main: Columns = []
        details: Columns = []
        for layer in run.network.outputs:
            votes = vote(
                xr.DataArray(block.outputs[layer.name][cell], dims=["subject", "row", "unit"]), layer
            )
            main += _answers(layer, titles[layer.name], votes)
            details += _mean_outputs(layer, titles[layer.name], votes)
        blocks.append(_frame(main + details))
    names = _row_names(patterns, keys)
    table = _frame([*names, *pd.concat(blocks, ignore_index=True).items()])
    if isinstance(patterns, Sequences):
        table = table[~ended(run.network, patterns).ravel()].reset_index(drop=True)
    table.attrs["main"] = list(table.columns[: len(names) + len(main)])
    return table


def output_titles(network: Network, coding: Coding | None) -> dict[str, str]:
    """What the user calls each output layer."""
    layers = [layer.name for layer in network.outputs]
    if coding is not None and len(coding.targets) == len(layers) and coding.header:
        return {layer: column.name for layer, column in zip(layers, coding.targets, strict=True)}
    return {layer: layer for layer in layers}


def state_names(layer: Layer) -> list[str]:
    """What to call a unit that is off, and one that is on."""
    return [f"{end:g}" for end in layer.range]


def plain_coding(network: Network) -> Coding:
    """For a network that learned from no file: one column for each unit, by its name or in order."""
    inputs, targets = (
        [unit for x in layers for unit in x.unit_names or [f"{x.name}[{n}]" for n in x.labels]]
        for layers in (network.inputs, network.outputs)
    )
    return replace(
        Coding.of_units(inputs, targets, "units"), sequences=network.recurrent, ticks=int(network.recurrent)
    )


def _answers(layer: Layer, title: str, votes: xr.Dataset) -> Columns:
    labels = layer.labels.astype(str)
    if layer.middle is None:
        columns: Columns = []
        for n, name in enumerate([title] if layer.size == 1 else labels.tolist()):
            columns += [(name, votes["mean"].values[:, n]), (f"{name} SD", votes["deviation"].values[:, n])]
        return columns
    on = votes["on"].values
    if isinstance(layer.unit, Softmax):
        answer = np.where(on.any(-1), labels[on.argmax(-1)], NO_ANSWER)
    elif layer.size == 1:
        answer = np.where(
            votes["agreement"].isnull(), NO_ANSWER, np.take(state_names(layer), on[:, 0].astype(int))
        )
    else:
        answer = np.array([" ".join(labels[row]) or NO_ANSWER for row in on])
    return [(title, answer), (f"{title} agreement", votes["agreement"].values)]


def _mean_outputs(layer: Layer, title: str, votes: xr.Dataset) -> Columns:
    if layer.middle is None:
        return []
    names = [f"{title} mean"] if layer.size == 1 else [f"{title} mean: {label}" for label in layer.labels]
    return list(zip(names, votes["mean"].values.T, strict=True))


def _row_names(patterns: Patterns, keys: pd.DataFrame | None) -> Columns:
    """The columns that say which row is which."""
    columns: Columns
    if keys is not None:
        columns = [("row", keys.index), *((str(name), column) for name, column in keys.items())]
    else:
        columns = [("pattern", np.arange(1, len(patterns) + 1) if patterns.names is None else patterns.names)]
    columns = [(name, np.repeat(np.asarray(values), patterns.steps)) for name, values in columns]
    if isinstance(patterns, Sequences):
        columns.append(("event", np.tile(np.arange(patterns.steps), len(patterns))))
    return columns


def _frame(columns: Columns) -> pd.DataFrame:
    """A user's column may be named like one of ours, so a name that is taken gets a star."""
    named = {}
    for name, values in columns:
        while name in named:
            name += "*"
        named[name] = values
    return pd.DataFrame(named)
