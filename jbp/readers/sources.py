"""Tell what kind of file or object a user has brought, and get a table's cells from it."""

import os
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from jbp.errors import InputError
from jbp.readers import arrays
from jbp.readers.declared import PROBEN1_SETTING, SNNS_TITLE
from jbp.readers.delimited import ADVICE, read_delimited
from jbp.readers.files import check_readable, open_text, suffix
from jbp.readers.sheets import Sheet, asked_for, with_labels_as_written
from jbp.readers.weka import read_arff
from jbp.readers.workbooks import read_workbook

type Source = str | os.PathLike[str] | pd.DataFrame | np.ndarray
Format = Literal["table", "lens", "fann", "snns", "proben1"]

WORKBOOKS = (".xlsx", ".xlsm")
FORMATS: dict[str, Format] = dict.fromkeys((".csv", ".tsv", ".npy", ".npz", ".arff", *WORKBOOKS), "table")
FORMATS |= {".ex": "lens", ".bex": "lens", ".fann": "fann"}
COUNT = re.compile(r"[1-9][0-9]*")
THREE_ON_A_LINE = (["2", "1"], ["1", "2"], ["3", "3"])  # FANN sizes that look like a table of three columns


def format_of(source: Source) -> Format:
    """By the file's ending, or else by how it begins."""
    if isinstance(source, pd.DataFrame | np.ndarray):
        return "table"
    if known := FORMATS.get(suffix(path := Path(source))):
        return known
    check_readable(path)
    with open_text(path, ADVICE) as file:
        head = file.read(10**5).lstrip()
    if head.startswith(SNNS_TITLE):
        return "snns"
    if PROBEN1_SETTING.match(head):
        return "proben1"
    first, *rest = list(islice(filter(None, map(str.split, head.splitlines())), 10)) or [[]]
    if len(first) != 3 or not all(map(COUNT.fullmatch, first)):
        return "table"
    return "fann" if first[1:] in THREE_ON_A_LINE or any(len(cells) != 3 for cells in rest) else "table"


def read_sheet(source: Source, header: bool | None, sheet: str | None, verbatim: Collection[str]) -> Sheet:
    ending = "" if isinstance(source, pd.DataFrame | np.ndarray) else suffix(Path(source))
    if sheet is not None and ending not in WORKBOOKS:
        raise InputError(f"Only an .xlsx workbook has sheets, and {source_name(source)} is not one.")
    if isinstance(source, pd.DataFrame):
        found = arrays.from_frame(source, verbatim)
    elif isinstance(source, np.ndarray):
        found = arrays.from_array(source, verbatim)
    elif ending in WORKBOOKS:
        found = read_workbook(Path(source), sheet and str(sheet), header, verbatim)
    elif ending in (".npy", ".npz"):
        found = (arrays.read_npy if ending == ".npy" else arrays.read_npz)(Path(source), verbatim)
    elif ending == ".arff":
        found = read_arff(Path(source), verbatim)
    else:
        check_readable(Path(source))
        found = read_delimited(Path(source), header, verbatim)
    if found.frame.empty:
        raise InputError(f"{source_name(source)} holds no values.")
    return found


def headed_table(source: Source, labels: Collection[str] = ()) -> pd.DataFrame:
    """A small table with a header, such as one of people's scores. Any columns named in `labels` are text."""
    sheet = read_sheet(source, True, None, ())
    return with_labels_as_written(sheet, asked_for(list(sheet.frame.columns), labels))


def source_name(source: Source) -> str:
    return "The table" if isinstance(source, pd.DataFrame | np.ndarray) else Path(source).name
