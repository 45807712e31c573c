"""Dates, however they are spelled, as days from 1970."""

import re
import warnings

import numpy as np
import pandas as pd

from jbp.data.coding import DateOrder
from jbp.errors import InputError
from jbp.readers.sheets import is_numeric, refuse, sample

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
YEAR = r"(?:\d{4}|\d\d)"
YEAR_LAST = re.compile(rf"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?({YEAR})(?=[ T,]|$)")  # may be ambiguous
SPELLINGS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d{4}-(?:0[1-9]|1[0-2])",
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d",  # but not a version, 1.2.10
    rf"(?:[a-z]+,? )?(?:{DAY}\.?[- ]?{MONTH},?[- ]?{YEAR}|{MONTH} {DAY},? \d{{4}})|{MONTH} \d{{4}}",
]
DATE = re.compile(rf"(?:{'|'.join(SPELLINGS)})(?:,?[ T]\d\d?:\d\d.*)?", re.IGNORECASE)


def holds_dates(column: pd.Series, numbers_too: bool) -> bool:
    """Whether most of its text is dates. With `numbers_too`, or all of its numbers are, as 20240304 is."""
    if is_numeric(column):
        could_be = numbers_too and 19e6 < column.values[0] < 21e6  # which rules most columns out at once
        return bool(could_be) and all(DATE.fullmatch(f"{x:.10g}") for x in sample(column))
    spellings = sample(column).astype(object).unique()
    return 2 * sum(bool(DATE.fullmatch(text)) for text in spellings) > len(spellings)


def as_days(
    column: pd.Series, day_first: bool | None, usual: DateOrder | None
) -> tuple[pd.Series, DateOrder]:
    """Also returns the order of day and month: as asked, else as the dates show, else the `usual` one."""
    codes, found = pd.factorize(column)
    texts = pd.Series([f"{x:.10g}" for x in found] if is_numeric(column) else found, dtype=object)
    times = pd.to_datetime(
        texts.where(texts.str.match(r"\d{4}-|\d{8}$")), format="ISO8601", errors="coerce", utc=True
    )
    others = texts[times.isna()]
    others = others[[bool(DATE.fullmatch(text)) for text in others]]
    order = _order(str(column.name), others, day_first, usual)
    if len(others):
        # pandas would swap a day and a month that do not fit, so the month is given by name.
        named = others.map(lambda text: YEAR_LAST.sub(lambda date: _with_month_named(date, order), text))
        with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
            times = times.fillna(pd.to_datetime(named, format="mixed", errors="coerce", utc=True))
    days = ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
    days = pd.Series(np.append(days, np.nan)[codes], column.index, name=column.name)
    refuse(
        column,
        column.notna() & days.isna(),
        "is not a date" if order == "plain" else f"is not a date, {order}",
    )
    return days, order


def _order(name: str, texts: pd.Series, day_first: bool | None, usual: DateOrder | None) -> DateOrder:
    pairs = {text: (int(date[1]), int(date[2])) for text in texts if (date := YEAR_LAST.match(text))}
    doubtful = [text for text, (first, second) in pairs.items() if first != second]
    if not doubtful:
        return "plain"
    if day_first is not None:
        return "day first" if day_first else "month first"
    for first, second in pairs.values():
        if max(first, second) > 12:
            return "day first" if first > 12 else "month first"
    if usual in ("day first", "month first"):
        return usual
    raise InputError(
        f"In column {name!r}, a date such as {doubtful[0]} may have its day or its month first. Say which, "
        "with `day_first=True` or `day_first=False`."
    )


def _with_month_named(date: re.Match[str], order: DateOrder) -> str:
    day, month = (date[2], date[1]) if order == "month first" else (date[1], date[2])
    if not 1 <= int(month) <= 12 or int(day) > 31:
        return "?"
    return f"{day} {'JanFebMarAprMayJunJulAugSepOctNovDec'[3 * int(month) - 3 :][:3]} {date[3]}"
