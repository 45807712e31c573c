"""A table's cells as tidy columns of numbers or of labels, whatever kind of file they came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from jbp.errors import InputError

MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
AMOUNT = re.compile(r"[-+−($€£\s]*[.,]?\d[\d\s.,']*([eE][-+]?\d+)?[%)$€£\s]*")  # a number, plain or not
DIGITS = re.compile(r"[0-9]+(\.[0-9]*|[eE][0-9]+)?")  # a program would give the exponent a sign
CODE = re.compile(r"0[0-9]+")  # no quantity is written so
SAMPLE_CELLS = 2000  # well over the most labels that a column may have


class Sheet(NamedTuple):
    """Columns of floats or of trimmed text, indexed by row number in the file, and how they were read."""

    frame: pd.DataFrame
    notes: list[str]
    faults: dict[str, str]  # for each column that is mostly numbers but was kept as text, why
    header: bool  # whether the columns have names of their own
    as_text: Callable[[list[str]], pd.DataFrame]  # reads these columns again, without making numbers of them
    literal: bool = False  # whether it is a DataFrame or an array, of which nothing is guessed away
    codes: frozenset[str] = frozenset()  # columns whose numbers are labels, such as 0101
    row_names: str | None = None  # a first column with no heading
    targets: tuple[str, ...] | None = None  # if the format says which; () if it has some and does not say


def tidy_sheet(
    frame: pd.DataFrame,
    notes: list[str],
    header: bool,
    as_text: Callable[[list[str]], pd.DataFrame],
    decimal: str = ".",
    verbatim: Collection[str] = (),
) -> Sheet:
    """The frame less its blank rows. Columns in `verbatim` stay text, so that a name keeps its zeros."""
    columns = {}
    faults = {}
    codes = set()
    for name, column in frame.items():
        if column.dtype.kind in "iuf" and name not in verbatim:
            columns[name] = column if column.dtype == float else column.astype(float)
            continue
        columns[name] = text = _trimmed(column)
        if name not in verbatim and _is_mostly_numbers(text):
            numbers = _numbers(text, decimal)
            if len(wrong := text[text.notna() & numbers.isna()]):
                faults[str(name)] = (
                    f"Column {name!r} is mostly numbers, but row {wrong.index[0]} holds {wrong.iloc[0]!r}. "
                    "Write every value in it as a plain number."
                )
            else:
                columns[name] = numbers
                if isinstance(column.dtype, pd.CategoricalDtype) or any(map(CODE.fullmatch, sample(text))):
                    codes.add(str(name))
    tidy = pd.DataFrame(columns, copy=False)
    tidy = tidy if _has_a_full_column(tidy) else tidy.dropna(how="all")
    return Sheet(tidy, notes, faults, header, as_text, codes=frozenset(codes))


def with_labels_as_written(sheet: Sheet, names: Collection[str]) -> pd.DataFrame:
    """The frame, with any numbers in these columns as text: 1.1 and 1.10, or 1 and 01, are different labels.

    The labels of such a column are categories, in the order of their numbers.
    """
    if not (numeric := [name for name in names if is_numeric(sheet.frame[name])]):
        return sheet.frame
    frame = sheet.frame.copy(deep=False)
    written = sheet.as_text(numeric)
    for name in numeric:
        numbers = frame[name].to_numpy()
        codes, spellings = pd.factorize(written[name].reindex(frame.index).mask(np.isnan(numbers)))
        values = np.empty(len(spellings) + 1)  # the spare place takes the empty cells
        values[codes] = numbers
        labels = list(map(_label, spellings, values, strict=False))
        order = dict.fromkeys(label for _, label in sorted(zip(values, labels, strict=False)))
        places = pd.Index(list(order), dtype=object).get_indexer(labels)
        frame[name] = pd.Categorical.from_codes(np.append(places, -1)[codes], list(order))
    return frame


def _label(written: object, number: float) -> str:
    """Programs write a whole number as 1, 1.0 or 1.0e+00, and none of those means another label."""
    text = trim(written).replace(",", ".")
    return re.sub(r"\.0*$", "", text) if DIGITS.fullmatch(text) else f"{number:.15g}"


def column_names(names: list[str], width: int) -> list[str]:
    """A column with no name takes its number."""
    taken = set(names)
    names = names + [""] * (width - len(names))
    names = [name or (f"column {n}" if str(n) in taken else str(n)) for n, name in enumerate(names, 1)]
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise InputError(
                f"{count} columns are named {name!r}. Rename them, or say if there is no header."
            )
    return names


def asked_for(names: list[str], asked: Collection[str]) -> list[str]:
    """Those of the columns that are named in `asked`, in any letter case, or else numbered there."""
    known = {str(n + 1): name for n, name in enumerate(names)} | {name.casefold(): name for name in names}
    return [known[key] for key in (trim(name).casefold() for name in asked) if key in known]


def trim(text: object) -> str:
    """One spelling for spaces, accents and full-width letters and digits, which look alike on a screen."""
    if not (text := str(text)).isascii():
        text = unicodedata.normalize("NFC", text).translate(FULL_WIDTH)
    return " ".join(text.split())


def refuse(column: pd.Series, wrong: pd.Series, complaint: str) -> None:
    if wrong.any():
        raise InputError(f"Row {wrong.idxmax()}, column {column.name!r}, {complaint}.")


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind == "f"


def sample(column: pd.Series) -> pd.Series:
    """The cells that have values or, of a long column, a few thousand from all along it."""
    cells = column.iloc[:: max(1, len(column) // SAMPLE_CELLS)].dropna()
    return cells if len(cells) else column.dropna()


def _trimmed(column: pd.Series) -> pd.Series:
    """Each distinct value is looked at once, and none if all are tidy, which matters in a long column."""
    cells = np.asarray(column, object)
    if sample(column).nunique() >= SAMPLE_CELLS and _are_tidy(cells):
        return column  # names, most likely, which there is no gain in numbering
    codes, found = pd.factorize(cells)
    text = pd.Series(found if _are_tidy(found) else list(map(trim, found)), dtype=object)
    merged, labels = pd.factorize(text.mask(text.isin(MISSING)))
    categories = pd.Categorical.from_codes(np.append(merged, -1)[codes], labels, validate=False)
    return pd.Series(categories, column.index, name=column.name)


def _are_tidy(cells: np.ndarray) -> bool:
    if pd.api.types.infer_dtype(cells, skipna=False) != "string" or not frozenset(MISSING).isdisjoint(cells):
        return False
    text = f"|{'|'.join(cells)}|"
    spaced = " " in text and any(stray in text for stray in ("  ", "| ", " |"))
    return text.isascii() and text.isprintable() and not spaced


def _is_mostly_numbers(text: pd.Series) -> bool:
    cells = sample(text).astype(object)
    meant = pd.to_numeric(cells, errors="coerce").notna() | cells.map(AMOUNT.fullmatch).notna()
    return 2 * meant.sum() > len(cells)


def _numbers(text: pd.Series, decimal: str) -> pd.Series:
    codes, found = pd.factorize(text)
    plain = pd.Series(found, dtype=object).str.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":  # a point could then be a thousands separator
        plain = plain.mask(plain.str.contains(".", regex=False)).str.replace(",", ".")
    values = np.append(pd.to_numeric(plain, errors="coerce").to_numpy(float), np.nan)
    return pd.Series(values[codes], text.index, name=text.name)


def _has_a_full_column(frame: pd.DataFrame) -> bool:
    return any(is_numeric(column) and column.notna().all() for _, column in frame.items())
