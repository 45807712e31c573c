"""Choose a table's columns, and tell what each one holds."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd

from jbp.data.coding import KINDS, Kind
from jbp.data.sheets import Sheet, asked_for, is_numeric, sample, trim
from jbp.settings import check_name

MOST_NUMBERED_CLASSES = 20
ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
SERIAL_NAME = re.compile(r"index|row|no\.?|#|name|unnamed: 0", re.IGNORECASE)
PERSON_NAME = re.compile(
    r"(subj(ect)?|participant|patient|speaker|actor)([\W_]?(no|nr|number|code))?", re.IGNORECASE
)
SPAN = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")

Names = str | int | Sequence[str | int]


def named(frame: pd.DataFrame, asked: Names | None) -> list[str]:
    """Columns by name or by number from 1; "3-8" is a span of them, and "x" is all of "x[1]", "x[2]"..."""
    names = list(frame.columns)
    keys = [] if asked is None else [asked] if isinstance(asked, str | int) else asked
    return list(dict.fromkeys(name for key in keys for name in _matches(names, trim(key))))


def last_block(names: list[str]) -> list[str]:
    """The last column, or all those of the last array."""
    if not names:
        raise ValueError("No column is left to serve as a target.")
    return _matches(names, re.sub(r"\[[0-9]+\]$", "", names[-1]))


def without(names: Collection[str], unwanted: Collection[str]) -> list[str]:
    unwanted = set(unwanted)
    return [name for name in names if name not in unwanted]


def identifies_rows(sheet: Sheet, name: str) -> bool:
    """Names, row numbers and IDs. In a file sorted by class, they would give the answer away."""
    column = sheet.frame[name]
    if ID_NAME.fullmatch(name):
        return True
    if name in sheet.faults:  # a measurement with a slip in it
        return False
    cells = sample(column)
    if SERIAL_NAME.fullmatch(name) and cells.is_unique:
        return not is_numeric(column) or _is_whole(cells.to_numpy())
    if not is_numeric(column):
        return cells.nunique() > max(0.9 * len(cells), 4)
    return len(cells) >= 5 and column.iloc[0] in (0, 1) and _steps(column, lambda step: step == 1)


def doubt(column: pd.Series) -> str | None:
    """A reason to look twice at a column that is about to be an input."""
    if PERSON_NAME.fullmatch(str(column.name)):
        return "if it says whose each row is, pass it as --group or --ignore"
    if is_numeric(column) and len(column) >= 10 and _steps(column, lambda step: (step > 0) & (step % 1 == 0)):
        return "it counts upwards, so if it only numbers the rows, pass it as --ignore"
    return None


def target_kind(targets: list[pd.Series], asked: str | None) -> Kind:
    text = [column.name for column in targets if not is_numeric(column)]
    if asked is not None:
        check_name("kind of target", asked, KINDS)
        if text and asked != "classes":
            raise ValueError(f"The target column {text[0]!r} holds text, so it cannot be read as {asked}.")
        return asked  # type: ignore[return-value]
    if text:
        return "classes"
    if len(targets) > 1 and all(column.dropna().isin([0, 1]).all() for column in targets):
        return "units"
    return "classes" if all(map(_has_classes, targets)) else "numbers"


def _matches(names: list[str], key: str) -> list[str]:
    if found := asked_for(names, [key]):
        return found
    if found := [name for name in names if name.casefold().startswith(f"{key.casefold()}[")]:
        return found
    span = SPAN.fullmatch(key)
    if not span or not 1 <= int(span[1]) <= int(span[2]) <= len(names):
        check_name("column", key, names)
    return names[int(span[1]) - 1 : int(span[2])] if span else []


def _steps(column: pd.Series, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether every step from one row to the next passes. The first few rule most columns out."""
    values = column.to_numpy()
    with np.errstate(invalid="ignore"):
        return all(test(np.diff(part)).all() for part in (values[:20], values))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _has_classes(column: pd.Series) -> bool:
    values = column.dropna().to_numpy()
    return _is_whole(values) and len(pd.unique(values)) <= min(MOST_NUMBERED_CLASSES, max(2, len(values) / 2))
