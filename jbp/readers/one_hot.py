"""Find a column's labels, and turn columns into rows of units."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from jbp.data.coding import Column
from jbp.errors import InputError
from jbp.readers.files import check_shape, listed
from jbp.readers.sheets import Sheet, is_numeric, refuse

MOST_LABELS = 1000


def labelled(column: pd.Series, match_case: bool | None, numbered: bool = False) -> Column:
    """The column's labels in order, each spelled as it first appears. `numbered` ones keep their order."""
    name = str(column.name)
    if numbered:
        labels = list(column.cat.remove_unused_categories().cat.categories)
    else:
        spellings: dict[str, list[str]] = {}
        for label in column.dropna().unique():
            spellings.setdefault(label if match_case else label.casefold(), []).append(label)
        labels = [spellings[key][0] for key in sorted(spellings)]
        doubled = [same[0] for same in spellings.values() if len(same) > 1 and len(same[0]) <= 2]
        if match_case is None and len(doubled) > 2:  # as in a phonetic alphabet, where s and S are two sounds
            raise InputError(
                f"In column {name!r}, {listed(doubled)} each appear in both letter cases. Say whether "
                "case matters, with `match_case=True` or `match_case=False`."
            )
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"Column {name!r} has over the limit of {MOST_LABELS:,} different labels. Merge some, or leave "
            "it out with `ignore=`."
        )
    return Column(name, tuple(labels), bool(match_case))


def coded(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """(row, unit). An empty cell is NaN in all the units of its value."""
    # Filled a unit at a time, which is quickest when each unit's values lie together.
    units = np.empty((sum(len(column.units) for column in columns), len(frame)))
    start = 0
    for column in columns:
        values = frame[column.name]
        block = units[start : start + len(column.value_units)]
        if column.labels is not None:
            places = _places(values, column)
            np.equal(np.arange(len(block))[:, None], places, out=block)
            block[:, places < 0] = np.nan
        elif column.bits:
            block[:] = _bits(values, column.bits).T
        else:
            block[0] = values.to_numpy()
        if column.gaps:
            units[start + len(block)] = np.isnan(block[0])
        start += len(column.units)
    return units.T


def bit_count(column: pd.Series) -> int:
    """The length of its labels, if all are strings of 0 and 1 of one length; or else 0."""
    labels = column.dropna().unique()
    is_bits = all(set(label) <= {"0", "1"} and len(label) == len(labels[0]) for label in labels)
    return len(labels[0]) if is_bits and len(labels[0]) > 1 else 0


def _bits(values: pd.Series, count: int) -> np.ndarray:
    codes, found = pd.factorize(values)
    strings = [text.zfill(count) for text in found]  # a spreadsheet drops the first zeros
    wrong = np.array([len(text) > count or not set(text) <= {"0", "1"} for text in strings] + [False])
    refuse(values, pd.Series(wrong[codes], values.index), f"is not a string of {count} bits")
    return np.array([*(list(map(int, text)) for text in strings), [np.nan] * count])[codes]


def group_numbers(column: pd.Series) -> np.ndarray:
    """The same number for rows with the same label. Case never counts, so that no group is split."""
    refuse(column, column.isna(), "has no value, so its group is unknown")
    codes, found = pd.factorize(column)
    return codes if is_numeric(column) else pd.factorize(found.str.casefold())[0][codes]


def check_cells(found: Sheet, inputs: Sequence[Column], targets: Sequence[Column]) -> None:
    check_shape(len(found.frame), *(sum(len(column.units) for column in side) for side in (inputs, targets)))
    for name, labels, _, bits, *_ in [*inputs, *targets]:
        column = found.frame[name]
        if is_numeric(column):
            if np.isinf(column.to_numpy()).any():
                refuse(column, np.isinf(column), "is infinite")
        elif labels is None and not bits:
            if name in found.faults:
                raise InputError(found.faults[name])
            numbers = pd.to_numeric(column.astype(object), errors="coerce")
            refuse(column, numbers.isna() & column.notna(), "is not a number")


def _places(values: pd.Series, column: Column) -> np.ndarray:
    """Each row's label by its place in the coding, or -1 for an empty cell."""
    codes, found = pd.factorize(values)
    labels = column.labels or ()
    spelled = str if column.match_case else str.casefold
    exact = {spelled(label): n for n, label in enumerate(labels)}
    # A spreadsheet saves the label 01 as 1. That will do if neither file spells that number in two ways.
    by_number = _unambiguous(labels)
    by_number = {number: by_number[number] for number in by_number.keys() & _unambiguous(found)}
    places = []
    for n, text in enumerate(found):
        if (place := exact.get(spelled(text), by_number.get(_number(text)))) is None:
            raise InputError(
                f"Row {values.index[(codes == n).argmax()]}, column {column.name!r}, holds {text!r}, which "
                f"the training rows did not. Their labels are {listed(labels)}."
            )
        places.append(place)
    return np.array([*places, -1])[codes]


def same_number(labels: Sequence[str]) -> list[str]:
    """The labels that spell the same number as another does."""
    alone = set(_unambiguous(labels).values())
    return [label for n, label in enumerate(labels) if n not in alone and _number(label) is not None]


def _unambiguous(labels: Iterable[str]) -> dict[float | None, int]:
    """The place of each number that only one of the labels spells."""
    numbers = list(map(_number, labels))
    counts = Counter(numbers)
    return {x: n for n, x in enumerate(numbers) if x is not None and counts[x] == 1}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
