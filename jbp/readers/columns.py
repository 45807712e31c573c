"""Choose a table's columns, and tell what each one holds."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jbp.data.coding import KINDS, Kind
from jbp.errors import InputError
from jbp.readers.files import listed
from jbp.readers.giveaways import FEWEST_PAIRED, block_around, identifies_rows, is_whole
from jbp.readers.one_hot import MOST_LABELS
from jbp.readers.sheets import Sheet, asked_for, is_numeric, trim
from jbp.settings import check_name

MOST_NUMBERED_CLASSES = 20
CLASS_NAME = re.compile(r"class|label|category", re.IGNORECASE)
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


class Asked(NamedTuple):
    """The columns that a user has named for each use."""

    inputs: Names
    targets: Names
    ignore: Names
    keep: Names
    singles: tuple[str | int | None, ...]  # of names, frequencies and groups


def assign_roles(sheet: Sheet, asked: Asked) -> Roles:
    """Only a file's columns are left out unasked."""
    columns = list(sheet.frame.columns)
    chosen = named(columns, asked.inputs)
    kept = chosen + named(columns, asked.keep)
    single = [None if name is None else _one(columns, name) for name in asked.singles]
    aside = [*filter(None, single), *named(columns, asked.ignore)]
    free = [name for name in without(columns, aside) if name in kept or not _is_idle(sheet, name)]
    wanted = named(columns, asked.targets) or _usual_targets(sheet, free, kept)
    if not wanted:
        raise InputError("No column is left to serve as a target.")
    if both := [name for name in chosen if name in wanted]:
        raise InputError(f"Column {both[0]!r} cannot be both an input and a target.")
    if both := [name for name in aside if name in wanted]:
        raise InputError(f"Column {both[0]!r} is a target, so it can have no other use.")

    others = without(free, wanted)
    if len(wanted) == 1 and not chosen:
        _check_whole_target(sheet, wanted[0], without(others, kept))
    keys = []
    if len(others) > 1 and not sheet.literal:
        keys = [name for name in without(others, kept) if _is_key(sheet, name, may_ask=not chosen)]
    if not (given := kept if chosen else without(others, keys)):
        raise InputError("No column is left to serve as an input. Name one with `inputs=`.")
    name, frequency, group = single
    if name is None and keys and not is_numeric(sheet.frame[keys[0]]):
        name = keys[0]
    return Roles(list(dict.fromkeys(given)), wanted, keys, name, frequency, group)


def _is_key(sheet: Sheet, name: str, may_ask: bool) -> bool:
    try:
        return identifies_rows(sheet, name)
    except InputError:
        if may_ask:
            raise
        return False


def _usual_targets(sheet: Sheet, free: list[str], kept: list[str]) -> list[str]:
    """The last column, or the block that it ends."""
    if sheet.targets:
        return [name for name in sheet.targets if name in free]
    if not free:
        return []
    if unit := re.fullmatch(r"(.*\[)[0-9]+\]", free[-1]):  # one of an array's columns
        return [name for name in free if name.startswith(unit[1])]
    block = [free[-1]] if sheet.literal else block_around(sheet.frame, free[-1], without(free, kept))
    is_plain = len(block) > 2 or len(sheet.frame) >= FEWEST_PAIRED
    if len(block) > 1 and is_plain and len(block) < len(free):
        return block
    if sheet.targets is not None and len(free) > 4:
        raise InputError(
            "The file does not say how many of each pattern's numbers are targets. Give their columns, as "
            f'in `targets="{len(free) - 1}-{len(free)}"`.'
        )
    return [free[-1]]


def _check_whole_target(sheet: Sheet, target: str, others: list[str]) -> None:
    block = [target] if sheet.literal else block_around(sheet.frame, target, others)
    if 1 < len(block) <= len(others):
        raise InputError(
            f"No row has more than one of {listed(block)} on, so the others would give {target!r} away. Make "
            "them all targets with `targets=`, leave them out with `ignore=`, or use them with `keep=`."
        )


def without(names: Collection[str], unwanted: Collection[str]) -> list[str]:
    unwanted = set(unwanted)
    return [name for name in names if name not in unwanted]


def target_kind(targets: list[pd.Series], asked: str | None, may_ask: bool) -> Kind:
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
    return "classes" if all(_has_classes(column, may_ask) for column in targets) else "numbers"


def named(columns: list[str], asked: Names) -> list[str]:
    keys = [asked] if isinstance(asked, str | int) else asked
    return list(dict.fromkeys(name for key in keys for name in _matches(columns, trim(key))))


def _one(columns: list[str], asked: str | int) -> str:
    if len(names := named(columns, asked)) != 1:
        raise InputError(f"Names, frequencies or groups take one column, and {asked!r} is {len(names)}.")
    return names[0]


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


def _is_idle(sheet: Sheet, name: str) -> bool:
    """Whether a file's column holds remarks or nothing. An empty last one is a target that is lacking."""
    column = sheet.frame[name]
    if sheet.literal:
        return False
    if REMARKS_NAME.fullmatch(name):
        return not (is_numeric(column) and column.count())
    return pd.isna(column.values[0]) and not column.count() and name != sheet.frame.columns[-1]


def has_few_values(column: pd.Series) -> bool:
    """Few enough, and repeated enough, to be classes. The first rows rule most columns out."""
    values = column.dropna().to_numpy()
    most = min(MOST_NUMBERED_CLASSES, max(2, len(values) / 2))
    return all(len(pd.unique(part)) <= most for part in (values[:1000], values))


def _has_classes(column: pd.Series, may_ask: bool) -> bool:
    values = column.dropna().to_numpy()
    if not is_whole(values[:1000]) or not is_whole(values):
        return False
    if has_few_values(column):
        return True
    levels = np.sort(pd.unique(values))
    if not may_ask or len(levels) > min(MOST_LABELS, len(values) / 2):
        return False
    if CLASS_NAME.fullmatch(str(column.name)):
        return True
    if len(levels) >= 0.9 * (np.ptp(levels) / np.diff(levels).min() + 1):  # evenly spaced, with few missing
        raise InputError(
            f"The target column {column.name!r} holds {len(levels):,} different whole numbers, which may be "
            'classes or a quantity. Say which, with `kind="classes"` or `kind="numbers"`.'
        )
    return False
