"""Read a sheet of an Excel workbook. Its cells become text, so that it is laid out as a CSV file would be."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jbp.errors import InputError
from jbp.readers.delimited import read_cells
from jbp.readers.files import check_archive, damage_reported, listed
from jbp.readers.sheets import Sheet, asked_for
from jbp.settings import check_name

MAX_CELLS = 5 * 10**7  # rows × columns, out to the furthest cell that holds anything
MAX_ROWS = 2**20  # Excel's own
MERGED = re.compile(rb'mergeCell\s+ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')


def read_workbook(path: Path, sheet: str | None, header: bool | None, verbatim: Collection[str]) -> Sheet:
    """By default the first visible sheet that holds a table. A formula gives the value last shown."""
    check_archive(path)
    with _opened(path, formulas=True) as book:
        title, others, rows = _chosen(path, book, sheet)
        with damage_reported(path):
            merged = _merged_ranges(book[title])
    if any(cell.startswith("=") for row in rows for cell in row):
        with _opened(path, formulas=False) as book, damage_reported(path):
            _work_out(rows, book[title])
    _fill_down(rows, merged)
    text = io.StringIO()
    width = max(map(len, rows), default=0)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        row + [""] * (width - len(row)) for row in rows
    )
    found = read_cells(text, lambda: io.StringIO(text.getvalue()), path.name, "\t", header, verbatim)
    unread = f" (not read: {listed(others)}; `sheet=` chooses)" if others and sheet is None else ""
    return found._replace(notes=[f"sheet {title!r}{unread}", *found.notes])


@contextmanager
def _opened(path: Path, formulas: bool) -> Iterator[Any]:
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
        with damage_reported(path):
            book = load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
        yield book


def _chosen(path: Path, book: Any, asked: str | None) -> tuple[str, list[str], list[list[str]]]:
    pages = {page.title: page for page in book.worksheets}
    if asked is None:
        titles = [title for title, page in pages.items() if page.sheet_state == "visible"]
    elif not (titles := asked_for(list(pages), [asked])):
        check_name("sheet", asked, pages)
    best: tuple[str, list[list[str]]] | None = None
    for title in titles:
        with damage_reported(path):
            rows = list(_rows(pages[title]))
        if sum(len(row) - row.count("") > 1 for row in rows) > 1:  # and not a cover sheet
            best = title, rows
            break
        best = best or ((title, rows) if any(rows) else None)
    if best is None:
        raise InputError(
            f"{path.name} holds no table: {'every' if asked is None else 'that'} sheet is empty."
        )
    return best[0], [other for other in pages if other != best[0]], best[1]


def _rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # some programs declare a wrong extent, which would cut the table short
    width = 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        row = list(map(_text, values))
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        if number > MAX_ROWS or (row and number * width > MAX_CELLS):
            raise InputError(
                f"by row {number:,} it is over the limit of {MAX_CELLS:,} cells. Delete any stray cells far "
                "from the table, or save it as CSV."
            )
        yield row


def _merged_ranges(page: Any) -> list[tuple[int, int, int]]:
    """Each one's first column, and its first and last row, from 1. A read-only sheet has no list of them."""
    from openpyxl.utils import range_boundaries

    with page._get_source() as source:
        bounds = [range_boundaries(found.decode()) for found in MERGED.findall(source.read())]
    return [(left, top, bottom) for left, top, _, bottom in bounds]


def _fill_down(rows: list[list[str]], merged: list[tuple[int, int, int]]) -> None:
    """A cell merged down several rows shows its value for them all, though only the first holds it."""
    for column, top, bottom in merged:
        first, *others = rows[top - 1 : bottom] or [[]]
        for row in filter(any, others if len(first) >= column else []):
            row += [""] * (column - len(row))
            row[column - 1] = first[column - 1]


def _work_out(rows: list[list[str]], page: Any) -> None:
    """Put in each formula's last value. One that a script wrote has none, and must not pass for a blank."""
    page.reset_dimensions()
    for row, cells in zip(rows, page.iter_rows(), strict=True):
        for n, cell in enumerate(cells[: len(row)]):
            if row[n].startswith("="):
                if cell.value is None and cell.data_type == "n":
                    raise InputError(
                        f"the formula in {cell.coordinate} has no value yet. Open the file in a spreadsheet "
                        "and save it."
                    )
                row[n] = _text(cell.value)


def _text(value: object) -> str:
    if type(value).__name__.endswith("Formula"):  # openpyxl's objects for array and data-table formulas
        return "="
    return "" if value is None else " ".join(str(value).split())
