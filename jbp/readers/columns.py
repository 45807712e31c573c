"""Choose a table's columns, and tell what each one holds."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jbp.data.coding import KINDS, Kind
from jbp.errors import InputError
from jbp.readers.sheets import Sheet, asked_for, is_numeric, sample, trim
from jbp.settings import check_name

MOST_NUMBERED_CLASSES = 20
ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
SERIAL_NAME = re.compile(r"index|row|no\.?|#|name|unnamed: 0", re.IGNORECASE)
PERSON_NAME = re.compile(
    r"(subj(ect)?|participant|patient|speaker|actor)([\W_]?(no|nr|number|code))?", re.IGNORECASE
)
REMARKS_NAME = re.compile(r"remarks?|comments?|notes", re.IGNORECASE)
SPAN = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")

Names = str | int | Sequence[str | int]


class Roles(NamedTuple):
    inputs: list[str]
    targets: list[str]
    keys: list[str]  # left out, since they only identify rows
    name: str | None
    frequency: str | None
    group: str | None


def assign_roles(
    sheet: Sheet, inputs: Names, targets: Names, ignore: Names, *singles: str | int | None
) -> Roles:
    """`singles` are the columns of names, frequencies and groups."""
    columns = list(sheet.frame.columns)
    chosen = _named(columns, inputs)
    wanted = _named(columns, targets)
    single = [None if asked is None else _one(columns, asked) for asked in singles]
    aside = [*filter(None, single), *_named(columns, ignore)]
    free = [name for name in without(columns, aside) if not _is_remarks(sheet.frame, name)]
    if not (wanted := wanted or _last_block(free)):
        raise InputError("No column is left to serve as a target.")
    if both := [name for name in chosen if name in wanted]:
        raise InputError(f"Column {both[0]!r} cannot be both an input and a target.")
    if both := [name for name in aside if name in wanted]:
        raise InputError(f"Column {both[0]!r} is a target, so it can have no other use.")

    others = without(free, wanted)
    keys = [name for name in without(others, chosen) if len(others) > 1 and _identifies_rows(sheet, name)]
    if not (given := chosen or without(others, keys)):
        raise InputError("No column is left to serve as an input. Name one with `inputs=`.")
    return Roles(given, wanted, keys, *single)


def doubts(frame: pd.DataFrame, roles: Roles) -> Iterator[str]:
    """Reasons to look twice at a column, since it might flatter a test score."""
    for name in roles.inputs:
        column = frame[name]
        if PERSON_NAME.fullmatch(name):
            yield f"note: {name!r} is an input; if it says whose each row is, use `groups=` or `ignore=`"
        elif len(column) >= 10 and _steps(column, lambda step: (step > 0) & (step % 1 == 0)):
            yield f"note: {name!r} is an input; if it only numbers the rows, use `ignore=`"
    for name in roles.keys:
        if roles.group is None and not sample(frame[name]).is_unique:
            yield f"note: {name!r} repeats; to hold its rows out together, use `groups=`"


def without(names: Collection[str], unwanted: Collection[str]) -> list[str]:
    unwanted = set(unwanted)
    return [name for name in names if name not in unwanted]


def target_kind(targets: list[pd.Series], asked: str | None) -> Kind:
    text = [column.name for column in targets if not is_numeric(column)]
    if asked is not None:
        check_name("kind of target", asked, KINDS)
        if text and asked != "classes":
            raise InputError(f"The target column {text[0]!r} holds text, so it cannot be read as {asked}.")
        return asked  # type: ignore[return-value]
    if text:
        return "classes"
    if len(targets) > 1 and all(column.dropna().isin([0, 1]).all() for column in targets):
        return "units"
    return "classes" if all(map(_has_classes, targets)) else "numbers"


def _named(columns: list[str], asked: Names) -> list[str]:
    keys = [asked] if isinstance(asked, str | int) else asked
    return list(dict.fromkeys(name for key in keys for name in _matches(columns, trim(key))))


def _one(columns: list[str], asked: str | int) -> str:
    if len(names := _named(columns, asked)) != 1:
        raise InputError(f"Names, frequencies or groups take one column, and {asked!r} is {len(names)}.")
    return names[0]


def _last_block(columns: list[str]) -> list[str]:
    """The last column, or all those of the last array."""
    if columns and (unit := re.fullmatch(r"(.*\[)[0-9]+\]", columns[-1])):
        return [name for name in columns if name.startswith(unit[1])]
    return columns[-1:]


def _matches(names: list[str], key: str) -> list[str]:
    """By name or by number from 1; "3-8" is a span of columns, and "x" is all of "x[1]", "x[2]"..."""
    if found := asked_for(names, [key]):
        return found
    if found := [name for name in names if name.casefold().startswith(f"{key.casefold()}[")]:
        return found
    span = SPAN.fullmatch(key)
    if not span or not 1 <= int(span[1]) <= int(span[2]) <= len(names):
        check_name("column", key, names)
    return names[int(span[1]) - 1 : int(span[2])] if span else []


def _identifies_rows(sheet: Sheet, name: str) -> bool:
    """Names, row numbers and IDs. In a file sorted by class, they would give the answer away."""
    if ID_NAME.fullmatch(name):
        return True
    if name in sheet.faults:  # a measurement with a slip in it
        return False
    column = sheet.frame[name]
    if SERIAL_NAME.fullmatch(name) and sample(column).is_unique:
        return not is_numeric(column) or _is_whole(sample(column).to_numpy())
    if not is_numeric(column):
        return sample(column).nunique() > max(0.9 * len(sample(column)), 4)
    return len(column) >= 5 and _steps(column, lambda step: step == 1) and column.iloc[0] in (0, 1)


def _is_remarks(frame: pd.DataFrame, name: str) -> bool:
    return bool(REMARKS_NAME.fullmatch(name)) and not (is_numeric(frame[name]) and frame[name].count())


def _steps(column: pd.Series, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether every step from one row to the next passes. The first few rule most columns out."""
    if not is_numeric(column):
        return False
    values = column.to_numpy()
    with np.errstate(invalid="ignore"):
        return all(test(np.diff(part)).all() for part in (values[:20], values))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def has_few_values(column: pd.Series) -> bool:
    """Few enough, and repeated enough, to be classes. The first rows rule most columns out."""
    values = column.dropna().to_numpy()
    most = min(MOST_NUMBERED_CLASSES, max(2, len(values) / 2))
    return all(len(pd.unique(part)) <= most for part in (values[:1000], values))


def _has_classes(column: pd.Series) -> bool:
    return has_few_values(column) and _is_whole(column.dropna().to_numpy())
