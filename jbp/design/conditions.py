"""A `Sweep` over sets of patterns, as one table in which each condition has its own rows."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jbp.data.patterns import Patterns
from jbp.design.grid import Design
from jbp.design.pattern_arrays import columns
from jbp.errors import InputError
from jbp.network.graph import Network
from jbp.settings import Schedule, Sweep

Conditions = Patterns | Sweep  # one set for all cells, or one for each condition


class Allotment(NamedTuple):
    """Which members see which patterns. An owner is a subject, a condition, or a subject in a condition."""

    patterns: Patterns
    owners: np.ndarray  # their numbers, as `patterns` knows them
    of_member: np.ndarray  # places in `owners`
    dims: tuple[str, ...]  # that the owners run through


def sets_in(given: Conditions) -> tuple[Patterns, ...]:
    return given.sets if isinstance(given, Sweep) else (given,)


def most_steps(given: Conditions) -> int:
    """Its patterns times their time steps, in the largest condition."""
    return max(map(len, sets_in(given))) * max(patterns.steps for patterns in sets_in(given))


def check_conditions(name: str, sweep: Sweep) -> None:
    if not sweep.sets or not all(isinstance(patterns, Patterns) for patterns in sweep.sets):
        raise InputError(f'A Sweep of {name} names its conditions, as in Sweep({{"few": a, "many": b}}).')
    if len({type(patterns) for patterns in sweep.sets}) > 1:
        raise InputError(f"The conditions of {name} must be all Patterns, all Sequences or all Streams.")
    if len({patterns.frequencies is None for patterns in sweep.sets}) > 1:
        raise InputError(f"Some conditions of {name} have frequencies. Give the others equal ones.")
    if len({patterns.targets is None for patterns in sweep.sets}) > 1:
        raise InputError(f"Some conditions of {name} have no targets.")


def allotted(network: Network, given: Conditions, design: Design) -> Allotment:
    subject = design.subject_of(np.arange(design.members))
    if not isinstance(given, Sweep):
        return Allotment(given, design.subjects, subject, ("subject",))
    is_individual = any(patterns.subjects is not None for patterns in given.sets)
    subjects = design.subjects if is_individual else design.subjects[:1]
    tables = [_flat(network, patterns, subjects) for patterns in given.sets]
    starts = np.cumsum([0, *(len(table) for table, _ in tables)])
    rows = [np.where(own < 0, -1, own + start) for (_, own), start in zip(tables, starts, strict=False)]
    padded = _stacked(rows, -1).astype(np.int32)
    owners = np.arange(len(padded))
    whole = _joined([table for table, _ in tables]).with_rows(padded, owners)
    condition = design.along(str(given.name))
    if is_individual:
        return Allotment(whole, owners, condition * len(subjects) + subject, (str(given.name), "subject"))
    return Allotment(whole, owners, condition, (str(given.name),))


def _flat(network: Network, patterns: Patterns, subjects: np.ndarray) -> tuple[Patterns, np.ndarray]:
    """A table with no axis of subjects, and each subject's rows in it."""
    rows = patterns.rows_of(subjects)
    if rows is None:
        rows = np.broadcast_to(np.arange(len(patterns)), (len(subjects), len(patterns)))
    arrays = columns(network, patterns)
    depth = 1 + len(patterns.axes)
    has_own = any(x.ndim > depth for x in jax.tree.leaves(arrays))
    has_own |= any(x.ndim > 1 for x in jax.tree.leaves(patterns.extras()))

    def flat(x: np.ndarray, depth: int = 1) -> np.ndarray:
        if not has_own:
            return x
        return np.concatenate(x[subjects] if x.ndim > depth else [x] * len(subjects))

    inputs, targets = jax.tree.map(lambda x: flat(x, depth), arrays)
    extras = patterns.extras(flat)
    if patterns.names is None:
        extras["names"] = flat(np.arange(len(patterns)))
    table = type(patterns)(inputs, targets or None, **extras, gaps=patterns.gaps)
    first = len(patterns) * has_own * np.arange(len(subjects))[:, None]
    return table, np.where(rows < 0, -1, rows + first)


def _joined(tables: list[Patterns]) -> Patterns:
    first = tables[0]
    arrays = jax.tree.map(lambda *parts: _stacked(parts, np.nan), *((x.inputs, x.targets) for x in tables))
    extras: dict[str, Any] = {}
    for role in first.options:
        if all(getattr(table, role) is None for table in tables):
            continue
        if role == "properties":
            frames = [pd.DataFrame(table.properties, index=range(len(table))) for table in tables]
            extras[role] = pd.concat(frames, ignore_index=True)
        elif role == "frequencies":
            extras[role] = _joined_frequencies([table.frequencies for table in tables])
        else:
            parts = [(getattr(table, role), np.full(len(table), role == "weights")) for table in tables]
            extras[role] = np.concatenate([usual if own is None else own for own, usual in parts])
    return type(first)(*arrays, **extras, gaps=any(table.gaps for table in tables))


def _joined_frequencies(parts: list[Any]) -> Any:
    if not any(isinstance(part, Schedule) for part in parts):
        return np.concatenate(parts)
    stages = [part.steps if isinstance(part, Schedule) else {0: part} for part in parts]

    def at(epoch: int) -> np.ndarray:
        return np.concatenate([own[max(start for start in own if start <= epoch)] for own in stages])

    return Schedule({start: at(start) for own in stages for start in own})


def _stacked(parts: Any, pad: float) -> np.ndarray:
    """One after another, with their second axes padded to the longest."""
    longest = max(x.shape[1] for x in parts)
    widths = [[(0, 0), (0, longest - x.shape[1]), *[(0, 0)] * (x.ndim - 2)] for x in parts]
    return np.concatenate([np.pad(x, w, constant_values=pad) for x, w in zip(parts, widths, strict=True)])
