"""Columns that would give the answer away as inputs: those that identify rows, and the rest of a target."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jbp.errors import InputError
from jbp.readers.dates import holds_dates
from jbp.readers.sheets import Sheet, is_numeric, sample

ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
INDEX_NAME = re.compile(
    r"index|level_0|row[\W_]?(names?|no|number)?|no\.?|#|names?|unnamed: 0.*|\.\.\.1", re.IGNORECASE
)
PERSON_NAME = re.compile(
    r"(subj(ect)?|participant|patient|speaker|actor)([\W_]?(no|nr|number|code))?", re.IGNORECASE
)
FEWEST_PLAIN = 30  # rows, for a count from 1 to be no designed factor such as a dose
FEWEST_REPEATS = 5  # that chance would give a whole-number measurement, for their absence to be telling
FEWEST_PAIRED = 10  # rows, for two columns to be opposites by design


def identifies_rows(sheet: Sheet, name: str) -> bool:
    """Whether it is plainly an index or a name. Where it may be a measurement too, this asks."""
    column = sheet.frame[name]
    if ID_NAME.fullmatch(name):
        return True
    if is_numeric(column) and column.to_numpy()[0] % 1 > 0:  # which settles most columns of a wide table
        return False
    if holds_dates(column, numbers_too=True) or name in sheet.faults:  # a measurement with a slip in it
        return False
    cells = sample(column)
    if is_numeric(column) and not is_whole(cells.to_numpy()):
        return False
    if name == sheet.row_names or (INDEX_NAME.fullmatch(name) and cells.is_unique):
        return True
    is_first = name == sheet.frame.columns[0]
    if not is_numeric(column):
        if len(cells) < 2 or cells.astype(object).str.casefold().nunique() <= 0.9 * len(cells):
            return False
        is_plain = is_first or len(cells) > 4
    elif cells.is_unique and _is_serial(values := column.dropna().to_numpy(), is_first):
        counts_rows = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        is_plain = counts_rows and (len(values) >= FEWEST_PLAIN or (is_first and not sheet.header))
    else:
        return False
    if not is_plain:
        raise InputError(
            f"Column {name!r} is different in every row, as if it named or numbered them, which could give "
            f'the answer away. Leave it out with `ignore="{name}"`, or make it an input with `keep="{name}"`.'
        )
    return True


def block_around(frame: pd.DataFrame, target: str, others: list[str]) -> list[str]:
    """The columns that spread one class over their neighbours, `target` among them; or else only that.

    Exactly one of them is on in each row. If their names begin alike, some rows may have none on.
    """
    columns = list(frame.columns[frame.columns.isin([target, *others])])
    if (own := _is_on(frame[target])) is None:
        return [target]
    place = columns.index(target)
    for block, count in _exclusive_blocks(frame, [target], own, columns[:place][::-1]):
        for whole, total in _exclusive_blocks(frame, block, count, columns[place + 1 :]):
            if len(whole) > 1 and (total[frame[target].notna()] == 1).all():
                return [name for name in columns if name in whole]
    stem = re.match(r".+[_=.]", target)
    kin = [name for name in columns if stem and name != target and name.startswith(stem[0])]
    *_, (block, _) = _exclusive_blocks(frame, [target], own, kin)
    is_whole_family = len(frame) >= FEWEST_PAIRED and len(block) > len(kin)
    return [name for name in columns if name in block] if is_whole_family else [target]


def doubts(frame: pd.DataFrame, inputs: list[str], targets: list[str]) -> Iterator[str]:
    """Reasons to look twice at an input, since it might flatter a test score."""
    rows = frame.iloc[:: max(1, len(frame) // 2000)]
    classes = rows[targets[0]].nunique()
    may_be_restated = len(targets) == 1 and 1 < classes <= len(rows) / 10
    for name in inputs:
        if PERSON_NAME.fullmatch(name) or ID_NAME.fullmatch(name):
            yield f"note: {name!r} is an input; if it says whose each row is, use `groups=` or `ignore=`"
        elif may_be_restated and _restates(rows, name, targets[0], classes):
            yield f"note: the input {name!r} gives the answer in every row; if it should not, use `ignore=`"


def _restates(rows: pd.DataFrame, name: str, target: str, classes: int) -> bool:
    return len(pd.unique(rows[name].values)) == classes == len(rows[[name, target]].drop_duplicates())


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _is_serial(values: np.ndarray, is_first: bool) -> bool:
    """Whether whole numbers never repeat, though they lie so close that chance would make them."""
    if len(values) < 5 or not is_whole(values) or len(pd.unique(values)) < len(values):
        return False
    span = np.ptp(values) + 1
    repeats_by_chance = len(values) ** 2 / (2 * span)
    could_be_filtered = is_first or len(values) >= FEWEST_PLAIN
    return bool(span == len(values) or (could_be_filtered and repeats_by_chance > FEWEST_REPEATS))


def _exclusive_blocks(
    frame: pd.DataFrame, block: list[str], count: np.ndarray, further: list[str]
) -> Iterator[tuple[list[str], np.ndarray]]:
    """The block, and then with each further column for as long as no row has two on."""
    yield block, count
    for name in further:
        if (on := _is_on(frame[name])) is None or (count := count + on).max() > 1:
            return
        yield (block := [*block, name]), count


def _is_on(column: pd.Series) -> np.ndarray | None:
    """1 or 0 for each row, if the column only says off or on."""
    if not is_numeric(column):
        words = {str(word).casefold() for word in column.dropna().unique()}
        if not words <= {"true", "false"}:
            return None
        return (column.astype(object).str.casefold() == "true").to_numpy(int)
    values = column.to_numpy()
    for off, on in ((0, 1), (-1, 1), (0.1, 0.9)):
        if all(((part == off) | (part == on) | np.isnan(part)).all() for part in (values[:100], values)):
            return (values == on).astype(int)
    return None
