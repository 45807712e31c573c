"""Turn a table's columns into patterns."""

from dataclasses import replace

import pandas as pd

from jbp.data.coding import Coding, Column, Kind, PatternSet
from jbp.data.columns import Names, doubt, identifies_rows, last_block, named, target_kind, without
from jbp.data.files import listed
from jbp.data.one_hot import check_cells, coded, group_numbers, labelled, refuse
from jbp.data.patterns import Patterns
from jbp.data.sheets import Sheet, is_numeric
from jbp.data.sources import Source, read_sheet, source_name


def read_table(
    path: Source,
    *,
    targets: Names = (),
    inputs: Names = (),
    ignore: Names = (),
    names: str | int | None = None,
    frequencies: str | int | None = None,
    groups: str | int | None = None,
    kind: Kind | None = None,
    header: bool | None = None,
    match_case: bool | None = None,
    sheet: str | None = None,
) -> PatternSet:
    """Read delimited text, an .xlsx, .npy or .npz file, an array or a DataFrame.

    Labels are one-hot coded, and an empty target is a don't-care.

    Args:
        targets: columns, by name, by number from 1, or as a span such as "3-8". By default, the last.
        inputs: likewise. By default all the others, except those that only identify rows.
        ignore: columns that are not to be inputs.
        names: the column that names the patterns.
        frequencies: the column that says how often each pattern is drawn.
        groups: the column that says which rows must be held out together.
        kind: what the targets are. By default text, or a few whole numbers, are "classes", and several
            columns of 0 and 1 are the states of "units".
        header: whether the first row names the columns. By default this is worked out.
        match_case: whether labels that differ only in letter case are different. By default they are not,
            but a column that looks like a code in which case matters is refused.
        sheet: of a workbook, by name or number. By default, the first that holds anything.
    """
    found = read_sheet(path, header, sheet, [] if names is None else [str(names)])
    frame = found.frame
    if frame.shape[1] < 2:
        raise ValueError(
            f"{source_name(path)} holds no table: it needs rows with at least an input and a target."
        )
    asked = {"name": names, "frequency": frequencies, "group": groups}
    roles = {role: _one(frame, role, name) for role, name in asked.items() if name is not None}
    aside, chosen = [*roles.values(), *named(frame, ignore)], named(frame, inputs)
    wanted = named(frame, targets) or last_block(without(frame.columns, aside))
    _check_roles(chosen, wanted, aside)

    others = without(frame.columns, [*wanted, *aside])
    keys = [name for name in without(others, chosen) if len(others) > 1 and identifies_rows(found, name)]
    given = chosen or without(others, keys)
    coding = _coding(found, given, wanted, kind, match_case)
    coding = replace(
        coding, keys=tuple(dict.fromkeys([*(roles[r] for r in roles if r != "frequency"), *keys]))
    )

    notes = [*_notes(found, coding), *(f"{role} of each row: {name!r}" for role, name in roles.items())]
    notes += [
        f"note: {name!r} is an input; {why}" for name in given if not chosen and (why := doubt(frame[name]))
    ]
    if keys:
        notes.append(f"left out, since they only identify rows: {listed(keys)}")
    if unused := without(frame.columns, [*given, *wanted, *keys, *roles.values()]):
        notes.append(f"left out: {listed(unused)}")
    return _with_roles(found, coding, roles, notes)


def _coding(found: Sheet, given: list[str], wanted: list[str], kind: str | None, case: bool | None) -> Coding:
    frame = found.frame
    if not given:
        raise ValueError("No column is left to serve as an input.")
    for name in given + wanted * (kind != "classes"):
        if name in found.faults:
            raise ValueError(found.faults[name])
    for name in wanted:
        if not frame[name].count():
            raise ValueError(f"Column {name!r} is empty.")
    kind = target_kind([frame[name] for name in wanted], kind)
    inputs = tuple(Column(name) if is_numeric(frame[name]) else labelled(frame[name], case) for name in given)
    targets = tuple(labelled(frame[name], case) if kind == "classes" else Column(name) for name in wanted)
    check_cells(found, inputs, targets)
    for name, labels, _ in targets:
        if kind != "units" and (len(labels) < 2 if labels else frame[name].min() == frame[name].max()):
            raise ValueError(f"The target column {name!r} has one value only, so there is nothing to learn.")
    return Coding(inputs, targets, kind, tuple(frame.columns), found.header)


def _with_roles(found: Sheet, coding: Coding, roles: dict[str, str], notes: list[str]) -> PatternSet:
    frame = found.frame
    name, frequency, group = (frame[roles[r]] if r in roles else None for r in ("name", "frequency", "group"))
    if frequency is not None:
        check_cells(found, [Column(roles["frequency"])], ())
        refuse(frequency, frequency < 0, "is negative, so it cannot be a frequency")
    if group is not None:
        refuse(group, group.isna(), "has no value, so its group is unknown")
    patterns = Patterns(
        coded(frame, coding.inputs),
        coded(frame, coding.targets),
        frequencies=frequency,
        names=None if name is None else name.astype(object).fillna("").tolist(),
    )
    return PatternSet(
        patterns, coding, notes, None if group is None else group_numbers(group), frame[list(coding.keys)]
    )


def _check_roles(inputs: list[str], targets: list[str], aside: list[str]) -> None:
    if both := [name for name in inputs if name in targets]:
        raise ValueError(f"Column {both[0]!r} cannot be both an input and a target.")
    if both := [name for name in aside if name in targets]:
        raise ValueError(f"Column {both[0]!r} is a target, so it can have no other use.")


def _notes(found: Sheet, coding: Coding) -> list[str]:
    frame, wanted = found.frame, [column.name for column in coding.targets]
    notes = [f"{len(frame):,} rows, {', '.join(found.notes)}"]
    notes.append(f"inputs: {listed([column.name for column in coding.inputs])}")
    notes += [f"input {c.name!r}: {_coded_as(frame[c.name], c)}" for c in coding.inputs if c.labels]
    if coding.kind == "classes":
        notes += [f"target {c.name!r}: {_coded_as(frame[c.name], c)}" for c in coding.targets]
    else:
        notes.append(f"target {listed(wanted)}: {'numbers' if coding.kind == 'numbers' else 'one unit each'}")
    if empty := frame[wanted].isna().any(axis=1).sum():
        notes.append(f"a target is empty, so don't-care, in {empty:,} rows")
    return notes


def _coded_as(values: pd.Series, column: Column) -> str:
    labels = column.labels or ()
    merged = not is_numeric(values) and values.nunique() > len(labels)
    return f"one unit for each of {listed(labels)}" + "; letter case ignored" * merged


def _one(frame: pd.DataFrame, role: str, asked: str | int) -> str:
    if len(names := named(frame, asked)) != 1:
        raise ValueError(f"The {role} of each row must be in one column, and {asked!r} is {len(names)}.")
    return names[0]
