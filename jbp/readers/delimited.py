"""Read a delimited text file as people save it: any common separator, blank rows, a title, header or none."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from jbp.errors import InputError
from jbp.readers.columns import without
from jbp.readers.dates import DATE
from jbp.readers.dialects import (
    NUMBER,
    SEPARATORS,
    Rows,
    cells_of,
    dialect,
    uncommented,
    width_of,
    with_tabs_for_gaps,
    without_comments,
)
from jbp.readers.files import check_shape, open_text, suffix
from jbp.readers.sheets import CODE, MISSING, Sheet, asked_for, column_names, is_numeric, tidy_sheet, trim

SAMPLE_LINES = 500
SAMPLE_CHARACTERS = 10**5
LEAST_LINES = 10
LONGEST_LINE = 10**7  # characters, which is ample for the most columns that a table may have
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234: a decimal comma, or a thousands separator?
MOST_FURTHER_HEADINGS = 3
ADVICE = 'Save it as "CSV UTF-8" or as .xlsx.'

Opener = Callable[[], AbstractContextManager[IO[str]]]


def read_delimited(path: Path, header: bool | None = None, verbatim: Collection[str] = ()) -> Sheet:
    """With no header, columns are named "1", "2", ...; `header` settles whether there is one."""
    with open_text(path, ADVICE) as file:
        lines = _sample(file)
        if any("\0" in line for line in lines):
            raise InputError(f"{path.name} is not UTF-8 text. {ADVICE}")
        rows = without_comments(lines)
        separator, rewrite = dialect(rows)
        has_comments = len(rows) < sum(bool(line.strip()) for line in lines)
        reopen: Opener = partial(open_text, path, ADVICE)
        if rewrite or has_comments:
            rewrite = rewrite or str
            text = rewrite(file.read())
            if has_comments and (data := cells_of(list(map(rewrite, rows)), separator)):
                text = uncommented(text, separator, width_of(data), _is_header(data))
            reopen = partial(io.StringIO, text)
    with reopen() as file:
        sheet = read_cells(file, reopen, path.name, separator, header, verbatim)
    if suffix(path) == ".pat" and not sheet.header:
        sheet = sheet._replace(targets=_last_group(lines, list(sheet.frame.columns)))
    return sheet._replace(notes=[f"separated by {SEPARATORS[separator]}", *sheet.notes])


def _last_group(lines: list[str], columns: list[str]) -> tuple[str, ...]:
    """In the PDP handbook's rows of a name and numbers, the targets if a wider gap sets them apart."""
    groups = [with_tabs_for_gaps(line).split("\t") for line in lines if line.strip()]
    sizes = {len(row[-1].split()) if 1 < len(row) < len(columns) else 0 for row in groups}
    size = sizes.pop() if len(sizes) == 1 else 0
    return tuple(columns[-size:]) if 0 < size < len(columns) - 1 else ()


def read_cells(
    file: IO[str], reopen: Opener, name: str, separator: str, header: bool | None, verbatim: Collection[str]
) -> Sheet:
    """The table in a text whose separator is known."""
    try:
        # pandas only warns when it drops the cells of a first row that is too long.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            return _read_cells(file, reopen, name, separator, header, verbatim)
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as cause:
        reason = str(cause).split("error: ")[-1].strip()
        raise InputError(f"{name} is not a regular table: {reason}") from None


def _read_cells(
    file: IO[str], reopen: Opener, name: str, separator: str, header: bool | None, verbatim: Collection[str]
) -> Sheet:
    rows = [(number, list(map(trim, cells))) for number, cells in cells_of(_sample(file), separator)]
    if not rows:
        raise InputError(f"{name} holds no table: it is empty.")
    width = width_of(rows)
    notes = []
    check_shape(1, width, 0)
    while width > 1 and len(rows) > 1 and _is_title(rows[0][1], rows[1][1], width):
        notes.append(f"row {rows.pop(0)[0]} skipped as a title")
    if header is None:
        header = _is_header(rows)
    notes.append(f"header in row {rows[0][0]}" if header else "no header")
    skipped, names = rows.pop(0) if header else (rows[0][0] - 1, [])
    for _ in range(MOST_FURTHER_HEADINGS if header else 0):
        if len(rows) > 2 and _is_further_heading(rows):
            skipped = rows.pop(0)[0]
            notes.append(f"row {skipped} skipped as headings or units")
    if not rows:
        raise InputError(f"{name} has a header but no rows.")
    decimal = _decimal_mark(rows, separator)
    if decimal == ",":
        notes.append("decimal commas")

    if len(names) == width - 1 and any(any(cells[width - 1 :]) for _, cells in rows):
        names.insert(0, "")  # R leaves its column of row names out of the header
    labels = column_names(names, max(width, len(names), len(rows[0][1])))
    verbatim = asked_for(labels, verbatim)
    layout = {
        "sep": r"\s+" if separator == " " else separator, "decimal": decimal, "skiprows": skipped,
        "header": None, "names": labels, "index_col": False, "skip_blank_lines": False,
        "skipinitialspace": True, "na_values": MISSING, "keep_default_na": False,
    }  # fmt: skip

    def as_text(columns: list[str]) -> pd.DataFrame:
        with reopen() as again:
            return pd.read_csv(again, usecols=columns, dtype=object, **layout).set_axis(frame.index)

    frame = _parsed(file, dtype=dict.fromkeys(verbatim, object) or None, **layout)
    frame.index += skipped + 1
    sheet = tidy_sheet(frame, notes, header, as_text, decimal, verbatim)
    if separator == " " and sheet.frame.iloc[:, -1].hasnans:
        _check_whole_rows(file, skipped, len(labels))
    padded = {
        n for _, cells in rows for n, cell in enumerate(cells) if cell[:1] == "0" and CODE.fullmatch(cell)
    }
    codes = sheet.codes.union(x for n, x in enumerate(labels) if n in padded and is_numeric(sheet.frame[x]))
    sheet = sheet._replace(codes=codes, row_names=labels[0] if names[:1] == [""] else None)
    return _without_margins(sheet, without(labels, names))


def _parsed(file: IO[str], **layout: Any) -> pd.DataFrame:
    """pandas is quickest a stretch of rows at a time, but a late word then gives its column two types."""
    with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
        try:
            return pd.read_csv(file, **layout)
        except pd.errors.DtypeWarning:
            file.seek(0)
    return pd.read_csv(file, low_memory=False, **layout)


def _without_margins(sheet: Sheet, unnamed: list[str]) -> Sheet:
    """The sheet less its empty columns, and the remarks that people write beside a table."""
    if not unnamed:
        return sheet
    filled = sheet.frame.count()
    least = filled.max() / 2 if sheet.header else 0
    margins = [name for name in unnamed if not filled[name] or filled[name] < least]
    notes = [f"column {name} skipped, having no heading and few values" for name in margins if filled[name]]
    frame = sheet.frame.drop(columns=margins)
    return sheet._replace(frame=frame.dropna(how="all") if notes else frame, notes=sheet.notes + notes)


def _sample(file: IO[str]) -> list[str]:
    """The first lines, from which the layout is worked out."""
    file.seek(0)
    lines = list[str]()
    size = 0
    while len(lines) < SAMPLE_LINES and (line := file.readline(LONGEST_LINE)):
        lines.append(line)
        if (size := size + len(line)) > SAMPLE_CHARACTERS and len(lines) >= LEAST_LINES:
            break
    file.seek(0)
    return lines


def _is_text(cell: str) -> bool:
    return cell not in MISSING and not NUMBER.fullmatch(cell) and not DATE.fullmatch(cell)


def _is_title(cells: list[str], below: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if not _is_text(filled[0]):
        return False
    if len(filled) > 1 and len(cells) >= width - 1 and any(map(NUMBER.fullmatch, below)):
        return False  # data follow, so this is a header or is data itself
    return len(filled) == 1 or len(cells) != width or 2 * len(filled) <= width


def _is_header(rows: Rows) -> bool:
    number, top = rows[0]
    numbers = [cell for cell in top if NUMBER.fullmatch(cell)]
    if len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]:
        return True  # the names that pandas gives to unnamed columns
    over_numbers, over_labels = _unlike_those_below(rows)
    unlike_the_rest = any(over_numbers) or all(over_labels or [not numbers])
    if unlike_the_rest and numbers:
        raise InputError(
            f"Row {number} could be a header or data: it holds the number {numbers[0]} and text unlike that "
            "below it. Say which, with `header=True` or `header=False`."
        )
    return unlike_the_rest


def _is_further_heading(rows: Rows) -> bool:
    """Whether the first row, such as one of units, fits none of its columns."""
    over_numbers, over_labels = _unlike_those_below(rows)
    is_telling = over_numbers or (len(over_labels) > 1 and len(rows) > 10)
    return bool(is_telling) and all(over_numbers + over_labels)


def _unlike_those_below(rows: Rows) -> tuple[list[bool], list[bool]]:
    """For the first row's cells: above numbers, whether each is text; above labels, whether it is new."""
    (_, top), *rest = rows
    over_numbers = []
    over_labels = []
    for n, cell in enumerate(top):
        if cell in MISSING:
            continue
        below = [cells[n].casefold() for _, cells in rest if n < len(cells) and cells[n] not in MISSING]
        if 2 * sum(map(_is_text, below[:50])) < len(below[:50]):
            over_numbers.append(_is_text(cell))
        elif _is_text(cell) and 0 < 2 * len(set(below)) <= len(below):
            over_labels.append(cell.casefold() not in below)
    return over_numbers, over_labels


def _check_whole_rows(file: IO[str], skipped: int, width: int) -> None:
    """Between spaces an empty cell cannot be seen, and would shift the others."""
    file.seek(0)
    for number, cells in cells_of(list(file), " "):
        if number > skipped and len(cells) < width:
            raise InputError(
                f"Row {number} has {len(cells)} values, and others have {width}. Write NA in a gap."
            )


def _decimal_mark(rows: Rows, separator: str) -> str:
    commas = [(n, cell) for n, cells in rows for cell in cells if "," in cell and NUMBER.fullmatch(cell)]
    if commas and separator != ";" and all(GROUPED.fullmatch(cell) for _, cell in commas):
        raise _ambiguous(*commas[0], "comma")
    if separator == ";" and not commas:
        _check_points(rows)
    return "," if commas else "."


def _check_points(rows: Rows) -> None:
    """Where semicolons are the custom, so are points between thousands: 950 and 1.200 may be of a size."""
    numbers = [
        (row, n, cell) for row, cells in rows for n, cell in enumerate(cells) if NUMBER.fullmatch(cell)
    ]
    whole = {n for _, n, cell in numbers if "." not in cell}
    pointed = [x for x in numbers if "." in x[2]]
    if all(GROUPED.fullmatch(cell.replace(".", ",")) for _, _, cell in pointed):
        for row, n, cell in pointed:
            if n in whole:
                raise _ambiguous(row, cell, "point")


def _ambiguous(row: int, cell: str, mark: str) -> InputError:
    return InputError(
        f"Row {row} holds {cell!r}, where the {mark} may mark decimals or thousands. Save the table with "
        "commas between cells, decimal points, and no thousands separators."
    )
