"""A command's results as JSON and as CSV."""

import json
import math
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jbp.drafts import Contents
from jbp.ensemble import storage
from jbp.ensemble.run import Run

FORMULA = re.compile(r"^(?![-+][0-9.]+(?:e[-+]?[0-9]+)?$)(?=[=+\-@\t\r])")  # but not a plain -1


def json_numbers(values: Any) -> list[float | None]:
    """JSON has no NaN or infinity."""
    return [x if math.isfinite(x) else None for x in np.asarray(values, float).tolist()]


def json_fields(names: Iterable[Any], values: Any) -> dict[str, float | None]:
    return dict(zip(map(str, names), json_numbers(values), strict=True))


def run_file(run: Run) -> Contents:
    return partial(storage.write, run._cohort)


def json_file(summary: dict[str, Any]) -> bytes:
    return (json.dumps(summary, indent=2) + "\n").encode()


def json_rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    finite = table.notna() & ~table.isin([math.inf, -math.inf])
    return table.astype(object).where(finite, None).to_dict("records")


def csv_file(table: pd.DataFrame, digits: int = 6) -> bytes:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""

    def as_text(cell: object) -> str:
        return FORMULA.sub("'", str(cell))

    safe, form = table.copy(deep=False), f"%.{digits}g"
    for name, column in table.items():
        if column.dtype.kind == "f":  # several times as quick as to_csv's float_format
            safe[name] = np.where(column.isna(), "", np.array([form % x for x in column.tolist()], object))
        elif column.dtype.kind not in "biu":
            safe[name] = column.map({cell: as_text(cell) for cell in column.dropna().unique()})
    return safe.to_csv(header=list(map(as_text, table.columns)), index=False).encode()
