"""What `jbp predict` works out: the ensemble's answer to each row, and how far its subjects agree."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jbp
from jbp.cli.training.answers import is_linear, states, titles
from jbp.cli.training.user_files import plain_coding
from jbp.ensemble.responses import responses
from jbp.errors import InputError
from jbp.learning.scores import units_on
from jbp.readers.pattern_set import PatternSet
from jbp.settings import check_name


class Verdict(NamedTuple):
    """One output layer's, with a value for each pattern."""

    columns: list[tuple[str, Any]]  # the answer, and the agreement on it
    details: list[tuple[str, Any]]  # each unit's mean output


class Panel(NamedTuple):
    """The subjects that answer."""

    run: jbp.Run
    coding: jbp.Coding
    members: tuple[Any, ...]  # an index into (any sweeps, subject)
    notes: list[str]


def convene(path: Path, at: list[str], count: int | None, seed: int) -> Panel:
    if not path.is_file():
        raise InputError(f"There is no saved run {str(path)!r}. jbp train writes one with --out.")
    run = jbp.load(path)
    place = _cell(run, at)
    able = np.flatnonzero(run.status.values[place] != "diverged")
    if not len(able):
        raise InputError(f"Every subject in {path} diverged. Train again with a lower --rate.")
    lost = run.status.sizes["subject"] - len(able)
    notes = [f"{lost:,} subjects diverged and are left out"] if lost else []
    if count is not None:
        if count > len(able):
            raise InputError(f"--subjects is {count:,}, but {path} has {len(able):,} that can answer.")
        able = np.random.default_rng(seed).choice(able, count, replace=False)
    return Panel(run, run.coding or plain_coding(run.network), (*place, able), notes)


def predict(panel: Panel, found: PatternSet) -> tuple[pd.DataFrame, list[str]]:
    """A row for each pattern, or each step of a sequence, and the columns that say the most."""
    network, patterns = panel.run.network, found.patterns
    named, blocks = titles(network, panel.coding), []
    for outputs, _, _ in responses(panel.run, type(patterns)(patterns.inputs)):
        verdicts = [_verdict(x, named[x.name], outputs[x.name][panel.members]) for x in network.outputs]
        main = [column for verdict in verdicts for column in verdict.columns]
        blocks.append(_frame(main + [column for verdict in verdicts for column in verdict.details]))
    keys = _keys(found)
    table = _frame([*keys, *pd.concat(blocks, ignore_index=True).items()])
    table = table[~patterns.ended.ravel()] if isinstance(patterns, jbp.Sequences) else table
    return table, list(table.columns[: len(keys) + len(main)])


def _cell(run: jbp.Run, at: list[str]) -> tuple[int, ...]:
    swept = {str(dim): [f"{x:g}" for x in run.status[dim].values] for dim in run.status.dims[:-1]}
    asked = {name.replace("-", "_"): value for name, _, value in (text.partition("=") for text in at)}
    for name in asked:
        check_name("swept setting", name, swept)
    for name, values in swept.items():
        if f"{pd.to_numeric(asked.get(name, ''), errors='coerce'):g}" not in values:
            raise InputError(
                f"The run tried {name} at {', '.join(values)}. Choose one: --at {name}={values[0]}"
            )
    return tuple(values.index(f"{float(asked[name]):g}") for name, values in swept.items())


def _verdict(layer: jbp.Layer, title: str, outputs: np.ndarray) -> Verdict:
    """From (subject, pattern, unit). The ensemble answers by its mean output, and each subject by its own."""
    mean, labels = outputs.mean(0, dtype=float), layer.labels.astype(str)
    if is_linear(layer):
        names = [title] if layer.size == 1 else labels.tolist()
        parts = zip(names, mean.T, outputs.std(0, dtype=float).T, strict=True)
        return Verdict([x for name, y, sd in parts for x in ((name, y), (f"{name} SD", sd))], [])
    on = units_on(layer.unit, mean)
    agrees = (units_on(layer.unit, outputs) == on).all(-1)
    if isinstance(layer.unit, jbp.Softmax):
        answer = np.where(on.any(-1), labels[on.argmax(-1)], "(none)")
    elif layer.size == 1:
        answer = np.array(states(layer))[on[:, 0].astype(int)]
    else:
        answer = np.array([" ".join(labels[row]) or "(none)" for row in on])
    details = [
        (f"{title} mean" if layer.size == 1 else f"{title} mean: {x}", y)
        for x, y in zip(labels, mean.T, strict=True)
    ]
    return Verdict([(title, answer), (f"{title} agreement", agrees.mean(0))], details)


def _keys(found: PatternSet) -> list[tuple[str, Any]]:
    """The columns that say which row is which."""
    patterns, steps = found.patterns, found.patterns.steps
    keys: list[tuple[str, Any]]
    if found.keys is not None:
        keys = [("row", found.keys.index), *((str(name), column) for name, column in found.keys.items())]
    else:
        keys = [("pattern", np.arange(1, len(patterns) + 1) if patterns.names is None else patterns.names)]
    keys = [(name, np.repeat(np.asarray(values), steps)) for name, values in keys]
    return keys + [("event", np.tile(np.arange(steps), len(patterns)))] * isinstance(patterns, jbp.Sequences)


def _frame(columns: list[tuple[Any, Any]]) -> pd.DataFrame:
    """A user's column may be named like one of ours, so a name that is taken gets a star."""
    named: dict[str, Any] = {}
    for name, values in columns:
        while name in named:
            name += "*"
        named[name] = values
    return pd.DataFrame(named)
