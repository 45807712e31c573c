"""Read the files given to `jbp train`, and choose the network and rule that suit what they hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import jbp
from jbp import tabular
from jbp.cli.training.answers import is_one_hot
from jbp.cli.training.problems import Problem
from jbp.data.coding import Coding
from jbp.errors import InputError
from jbp.network.graph import layer_names
from jbp.network.layers import InitRange
from jbp.readers.one_hot import group_numbers
from jbp.readers.pattern_set import PatternSet
from jbp.readers.sheets import asked_for
from jbp.readers.sources import format_of

Options = dict[str, Any]  # those that were given, by flag
LENS_BATCH = 100  # LENS takes a whole set at once, which is needlessly slow for a large one


class Reader(NamedTuple):
    title: str
    read: Callable[..., PatternSet]
    arguments: dict[str, str]  # by flag


FOR_ANY_TABLE = {"--header": "header", "--sheet": "sheet"}
FOR_ANY_LENS = {"--skip-proc": "skip_proc", "--unclamped": "unclamped"}
COLUMNS = {
    "--target": "targets", "--input": "inputs", "--ignore": "ignore", "--names": "names",
    "--frequency": "frequencies", "--group": "groups", "--as": "kind", "--match-case": "match_case",
}  # fmt: skip
READERS = {
    "table": Reader("a table", jbp.read_table, COLUMNS | FOR_ANY_TABLE),
    "lens": Reader(
        "a LENS file",
        jbp.read_lens,
        {"--input-size": "inputs", "--target-size": "targets", "--freq": "freq"} | FOR_ANY_LENS,
    ),
    "fann": Reader("a FANN file", jbp.read_fann, {}),
}


def file_problem(path: Path, format: str | None, options: Options) -> Problem:
    title, read, arguments = READERS[format := format or format_of(path)]
    for flag, value in options.items():
        if flag not in arguments and (flag != "--as" or value == "classes"):
            raise InputError(f"{flag} does not apply to {path.name}, which is {title}.")
    found = read(path, **_arguments(arguments, options))
    if found.patterns.targets is None:
        raise InputError(f"{path.name} sets no targets, so there is nothing to learn.")
    found = replace(found, coding=replace(found.coding, kind=options.get("--as", found.coding.kind)))
    problem = _as_in_lens(found) if format == "lens" else _as_a_table(found)
    return replace(problem, groups=found.groups, coding=found.coding, notes=found.notes)


def with_test(problem: Problem, path: Path, format: str | None, options: Options) -> Problem:
    """The test file is read as the training file was, so it has no say in the coding."""
    found = read_other(
        path, problem.coding or plain_coding(problem.network(problem.hidden, 1)), format, options
    )
    if found.patterns.targets is None:
        raise InputError(
            f"{path.name} lacks the targets, so it cannot be scored. For answers alone, use jbp predict."
        )
    notes = [*problem.notes, f"test set {path.name}: {'; '.join(found.notes)}"]
    groups = _test_groups(path, found, options["--group"]) if "--group" in options else None
    return replace(problem, test=found.patterns, test_groups=groups, notes=notes)


def _test_groups(path: Path, found: PatternSet, column: str) -> np.ndarray:
    names = asked_for(list(found.coding.columns), [column])
    if found.keys is None or not names or names[0] not in found.keys:
        raise InputError(f"{path.name} lacks the column {column!r} that --group names.")
    return group_numbers(found.keys[names[0]])


def read_other(path: Path, coding: Coding, format: Any, options: Options) -> PatternSet:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    arguments = _arguments(FOR_ANY_TABLE | FOR_ANY_LENS, options)
    try:
        return jbp.read_like(path, coding, format=format, freq="ignore", **arguments)  # each row counts once
    except InputError as cause:
        raise InputError(cause if path.name in str(cause) else f"In {path.name}: {cause}") from None


def plain_coding(network: jbp.Network) -> Coding:
    """For a network that learned from no file: one column for each unit, by its name or in order."""
    inputs, targets = (
        [unit for x in layers for unit in x.unit_names or [f"{x.name}[{n}]" for n in x.labels]]
        for layers in (network.inputs, network.outputs)
    )
    return replace(Coding.of_units(inputs, targets, "units"), sequences=network.recurrent)


def _arguments(names: dict[str, str], options: Options) -> dict[str, Any]:
    return {names[flag]: value for flag, value in options.items() if flag in names}


def _as_a_table(found: PatternSet) -> Problem:
    """z-scored inputs, ReLU units, Adam with weight decay, mini-batches."""
    coding, targets = found.coding, np.asarray(found.patterns.targets)
    if coding.kind == "classes":
        named = zip(layer_names("output", len(coding.targets)), found.classes.values(), strict=True)
        heads = [jbp.Layer(name, labels, "softmax", loss="cross-entropy") for name, labels in named]
    elif coding.kind == "units" and is_one_hot(targets):
        heads = [jbp.Layer("output", coding.target_units, "softmax", loss="cross-entropy")]
    else:
        heads = [_output(coding, targets)]
    return Problem(
        found.patterns,
        partial(tabular.network, coding.input_units, heads),
        hidden=[tabular.HIDDEN],
        epochs=tabular.epochs(len(found.patterns)),
        init_range="fan-in",
        rule="adam",
        settings={"rate": tabular.RATE},
        decay=tabular.decay,
        batch_size=tabular.BATCH_SIZE,
        stop=(),
        standardise=["input", "output"] if coding.kind == "numbers" else ["input"],
        classes=None if coding.kind == "numbers" else _combinations(targets),
    )


def _as_in_lens(found: PatternSet) -> Problem:
    """LENS's default units, loss and rule. For sequences, the hidden layers feed themselves."""
    coding = found.coding
    head = _output(coding, np.asarray(found.patterns.targets))

    def network(hidden: Sequence[int], init_range: InitRange) -> jbp.Network:
        plain = tabular.network(coding.input_units, [head], hidden, init_range, "logistic")
        loops = [jbp.Projection(layer.name, layer.name, delay=1) for layer in plain.layers[1:-1]]
        return jbp.Network(
            plain.layers, [*plain.projections, *loops * coding.sequences], init_range=init_range
        )

    count = len(found.patterns)
    problem = Problem(
        found.patterns,
        network,
        hidden=[tabular.HIDDEN],
        epochs=tabular.epochs(count, LENS_BATCH),
        init_range=1.0,
        rule="bounded-momentum",
        batch_size="all" if count <= LENS_BATCH else LENS_BATCH,
    )
    return replace(problem, stop=(), standardise=["output"]) if coding.kind == "numbers" else problem


def _output(coding: Coding, targets: np.ndarray) -> jbp.Layer:
    """Units whose range takes in the targets."""
    if coding.kind == "numbers":
        return jbp.Layer("output", coding.target_units, "linear")
    if (targets < 0).any():
        return jbp.Layer("output", coding.target_units, "tanh")
    return jbp.Layer("output", coding.target_units, "logistic", loss="cross-entropy")


def _combinations(targets: np.ndarray) -> np.ndarray:
    """A number for each different row, so that each is held out in proportion."""
    rows = np.nan_to_num(targets)
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False)  # far quicker than sorting the rows
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    return np.unique(rows[first], axis=0, return_inverse=True)[1].ravel()[kinds]
