"""Read a sheet of an Excel workbook. Its cells become text, so that it is laid out as a CSV file would be."""

import csv
import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from jbp.data.delimited import read_cells
from jbp.data.files import check_archive, damage_reported, listed
from jbp.data.sheets import Sheet, asked_for
from jbp.settings import check_name

MAX_CELLS = 5 * 10**7  # rows × columns, out to the furthest cell that holds anything
MAX_ROWS = 2**20  # Excel's own


def read_workbook(path: Path, sheet: str | None, header: bool | None, verbatim: Collection[str]) -> Sheet:
    """By default the first sheet that is visible and not empty. A formula gives the value last shown."""
    from openpyxl import load_workbook

    check_archive(path)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
        with damage_reported(path):
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            title, others, rows = _chosen(path, book, sheet)
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        row + [""] * (width - len(row)) for row in rows
    )
    found = read_cells(text, path.name, "\t", header, verbatim)
    unread = f" (not read: {listed(others)}; --sheet chooses)" if others and sheet is None else ""
    return found._replace(notes=[f"sheet {title!r}{unread}", *found.notes])


def _chosen(path: Path, book: Any, asked: str | None) -> tuple[str, list[str], list[list[str]]]:
    pages = {page.title: page for page in book.worksheets}
    if asked is None:
        titles = [title for title, page in pages.items() if page.sheet_state == "visible"]
    elif not (titles := asked_for(list(pages), [asked])):
        check_name("sheet", asked, pages)
    for title in titles:
        with damage_reported(path):
            rows = list(_rows(pages[title]))
        if any(rows):
            return title, [other for other in pages if other != title], rows
    raise ValueError(f"{path.name} holds no table: {'every' if asked is None else 'that'} sheet is empty.")


def _rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # some programs declare a wrong extent, which would cut the table short
    width = 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        row = ["" if value is None else " ".join(str(value).split()) for value in values]
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        if number > MAX_ROWS or (row and number * width > MAX_CELLS):
            raise ValueError(
                f"by row {number:,} it is over the limit of {MAX_CELLS:,} cells. Delete any stray cells far "
                "from the table, or save it as CSV."
            )
        yield row
