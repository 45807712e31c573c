"""Turn a table's columns into patterns."""

from collections.abc import Iterator

import pandas as pd

from jbp.data.coding import Coding, Column, Kind
from jbp.data.patterns import Patterns
from jbp.errors import InputError
from jbp.readers.columns import Names, Roles, assign_roles, doubts, has_few_values, target_kind, without
from jbp.readers.files import listed
from jbp.readers.one_hot import check_cells, coded, group_numbers, labelled, refuse, same_number
from jbp.readers.pattern_set import PatternSet
from jbp.readers.sheets import Sheet, is_numeric, with_labels_as_written
from jbp.readers.sources import Source, read_sheet, source_name

SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


def read_table(
    source: Source,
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
        sheet: of a workbook, by name or number. By default, the first that holds a table.
    """
    found = read_sheet(source, header, sheet, [] if names is None else [str(names)])
    frame = found.frame
    if frame.shape[1] < 2:
        raise InputError(
            f"{source_name(source)} holds no table: it needs rows with at least an input and a target."
        )
    _check_last_row(frame)
    roles = assign_roles(found, inputs, targets, ignore, names, frequencies, groups)
    kind = _checked_kind(found, roles, kind)
    written = with_labels_as_written(found, roles.targets) if kind == "classes" else frame
    coding = _coding(found, written, roles, kind, match_case)
    patterns = Patterns(
        coded(frame, coding.inputs),
        coded(written, coding.targets),
        frequencies=None if roles.frequency is None else _frequencies(found, roles.frequency),
        names=None if roles.name is None else frame[roles.name].astype(object).fillna("").tolist(),
    )
    notes = [*_notes(found, coding), *_other_columns(frame, roles), *doubts(frame, roles)]
    together = None
    if roles.group is not None:
        together = group_numbers(with_labels_as_written(found, [roles.group])[roles.group])
    return PatternSet(patterns, coding, notes, together, frame[list(coding.keys)])


def _checked_kind(found: Sheet, roles: Roles, asked: Kind | None) -> Kind:
    frame = found.frame
    for name in roles.inputs if asked == "classes" else roles.inputs + roles.targets:
        if name in found.faults:
            raise InputError(found.faults[name])
    for name in roles.targets:
        if not frame[name].count():
            raise InputError(f"Column {name!r} is empty.")
    kind = target_kind([frame[name] for name in roles.targets], asked)
    if asked is None and kind == "numbers":
        few = [name for name in roles.targets if has_few_values(frame[name])]
        for name, column in with_labels_as_written(found, few)[few].items():
            if twins := same_number(list(column.cat.categories)):
                raise InputError(
                    f"The target column {name!r} holds {twins[0]} and {twins[1]}, which are one number but "
                    'two labels. Say which, with `kind="numbers"` or `kind="classes"`.'
                )
    return kind


def _coding(found: Sheet, written: pd.DataFrame, roles: Roles, kind: Kind, case: bool | None) -> Coding:
    frame = found.frame
    inputs = tuple(Column(n) if is_numeric(frame[n]) else labelled(frame[n], case) for n in roles.inputs)
    targets = tuple(
        labelled(written[n], case, numbered=is_numeric(frame[n])) if kind == "classes" else Column(n)
        for n in roles.targets
    )
    check_cells(found, inputs, targets)
    for name, labels, _ in targets:
        if kind != "units" and (len(labels) < 2 if labels else frame[name].min() == frame[name].max()):
            raise InputError(f"The target column {name!r} has one value only, so there is nothing to learn.")
    keys = dict.fromkeys(name for name in (roles.name, roles.group, *roles.keys) if name is not None)
    return Coding(
        inputs, targets, kind, tuple(frame.columns), found.header, tuple(without(keys, roles.inputs))
    )


def _check_last_row(frame: pd.DataFrame) -> None:
    for name, cell in frame.iloc[-1].items():
        is_summary = isinstance(cell, str) and cell.casefold().rstrip(":") in SUMMARIES
        if is_summary and (frame[name] == cell).sum() == 1:
            raise InputError(
                f"Row {frame.index[-1]}, column {name!r}, holds {cell!r}, as if the row summed up the "
                "others. Delete it or, if it is a pattern, move it up."
            )


def _frequencies(found: Sheet, name: str) -> pd.Series:
    check_cells(found, [Column(name)], ())
    refuse(found.frame[name], found.frame[name] < 0, "is negative, so it cannot be a frequency")
    return found.frame[name]


def _notes(found: Sheet, coding: Coding) -> Iterator[str]:
    frame = found.frame
    wanted = [column.name for column in coding.targets]
    yield f"{len(frame):,} rows, {', '.join(found.notes)}"
    yield f"inputs: {listed([column.name for column in coding.inputs])}"
    for role, columns in (("input", coding.inputs), ("target", coding.targets)):
        yield from (f"{role} {c.name!r}: {_coded_as(frame[c.name], c.labels)}" for c in columns if c.labels)
    if coding.kind != "classes":
        yield f"target {listed(wanted)}: {'numbers' if coding.kind == 'numbers' else 'one unit each'}"
    if empty := frame[wanted].isna().any(axis=1).sum():
        yield f"a target is empty, so don't-care, in {empty:,} rows"


def _coded_as(values: pd.Series, labels: tuple[str, ...]) -> str:
    text = f"one unit for each of {listed(labels)}"
    if not is_numeric(values) and values.nunique() > len(labels):
        text += "; letter case ignored"
    if slips := [label for label in labels if label[-1] in ".,;:" and label[:-1] in labels]:
        text += f"; note that {slips[0]!r} and {slips[0][:-1]!r} count as different"
    if twins := same_number(labels):
        text += f"; note that {twins[0]!r} and {twins[1]!r} count as different"
    return text


def _other_columns(frame: pd.DataFrame, roles: Roles) -> Iterator[str]:
    single = {"name": roles.name, "frequency": roles.frequency, "group": roles.group}
    yield from (f"{role} of each row: {name!r}" for role, name in single.items() if name is not None)
    if roles.keys:
        yield f"left out, since they only identify rows: {listed(roles.keys)}"
    used = [*roles.inputs, *roles.targets, *roles.keys, *filter(None, single.values())]
    if unused := without(frame.columns, used):
        yield f"left out: {listed(unused)}"
