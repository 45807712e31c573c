"""Read a delimited text file as people save it: any common separator, blank rows, a title, header or none."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from jbp.errors import InputError
from jbp.readers.files import check_shape, open_text
from jbp.readers.sheets import MISSING, Sheet, asked_for, column_names, tidy_sheet, trim

SAMPLE_LINES = 500
SAMPLE_CHARACTERS = 10**5
LEAST_LINES = 10
LONGEST_LINE = 10**7  # characters, which is ample for the most columns that a table may have
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # by precedence
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234: a decimal comma, or a thousands separator?
ADVICE = 'Save it as "CSV UTF-8" or as .xlsx.'

Opener = Callable[[], AbstractContextManager[IO[str]]]
Rows = list[tuple[int, list[str]]]  # cells, by row number from 1


def read_delimited(path: Path, header: bool | None = None, verbatim: Collection[str] = ()) -> Sheet:
    """With no header, columns are named "1", "2", ...; `header` settles whether there is one."""
    with open_text(path, ADVICE) as file:
        lines = _sample(file)
        if any("\0" in line for line in lines):
            raise InputError(f"{path.name} is not UTF-8 text. {ADVICE}")
        separator = max(SEPARATORS, key=lambda separator: _regularity(lines, separator))
        sheet = read_cells(file, partial(open_text, path, ADVICE), path.name, separator, header, verbatim)
    return sheet._replace(notes=[f"separated by {SEPARATORS[separator]}", *sheet.notes])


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
    rows = [(number, list(map(trim, cells))) for number, cells in _cells(_sample(file), separator)]
    if not rows:
        raise InputError(f"{name} holds no table: it is empty.")
    width = _width(rows)
    notes = []
    check_shape(1, width, 0)
    while width > 1 and len(rows) > 1 and _is_title(rows[0][1], rows[1][1], width):
        notes.append(f"row {rows.pop(0)[0]} skipped as a title")
    if header is None:
        header = _is_header(rows)
    notes.append(f"header in row {rows[0][0]}" if header else "no header")
    skipped, names = rows.pop(0) if header else (rows[0][0] - 1, [])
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
    return _without_margins(sheet, sorted(set(labels) - set(names), key=int))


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


def _cells(lines: list[str], separator: str) -> Rows:
    lines = [line.strip() + "\n" for line in lines] if separator == " " else lines
    rows = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), start=1)
    return [(number, cells) for number, cells in rows if "".join(cells).strip()]


def _width(rows: Rows) -> int:
    """The commonest number of cells; in a tie, the later rows', since titles come first."""
    return Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]


def _regularity(lines: list[str], separator: str) -> int:
    """How many rows have the commonest number of cells; 0 if the separator splits nothing."""
    try:
        rows = _cells(lines, separator)
    except csv.Error:  # with the wrong separator, a long row is one cell and is over csv's limit
        return 0
    if not rows or (width := _width(rows)) < 2:
        return 0
    return sum(len(cells) == width for _, cells in rows)


def _is_text(cell: str) -> bool:
    return cell not in MISSING and not NUMBER.fullmatch(cell)


def _is_title(cells: list[str], below: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if not _is_text(filled[0]):
        return False
    if len(filled) > 1 and len(cells) >= width - 1 and any(map(NUMBER.fullmatch, below)):
        return False  # data follow, so this is a header or is data itself
    return len(filled) == 1 or len(cells) != width or 2 * len(filled) <= width


def _is_header(rows: Rows) -> bool:
    (number, top), *rest = rows
    numbers = [cell for cell in top if NUMBER.fullmatch(cell)]
    if len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]:
        return True  # the names that pandas gives to unnamed columns
    over_numbers = False  # whether text stands above numbers
    one_offs = []  # whether text stands above labels that never repeat it
    for n, cell in enumerate(top):
        below = [cells[n].casefold() for _, cells in rest if n < len(cells) and cells[n] not in MISSING]
        if _is_text(cell) and 2 * sum(map(_is_text, below)) < len(below):
            over_numbers = True
        elif _is_text(cell) and 0 < 2 * len(set(below)) <= len(below):
            one_offs.append(cell.casefold() not in below)
    unlike_the_rest = over_numbers or all(one_offs or [not numbers])
    if unlike_the_rest and numbers:
        raise InputError(
            f"Row {number} could be a header or data: it holds the number {numbers[0]} and text unlike that "
            "below it. Say which, with `header=True` or `header=False`."
        )
    return unlike_the_rest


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
