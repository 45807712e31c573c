"""Results as JSON and as CSV."""

import json
import math
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from jbp.drafts import Contents
from jbp.results.run import Run
from jbp.results.storage import run_file

FORMULA = re.compile(r"^(?![-+][0-9.]+(?:e[-+]?[0-9]+)?$)(?=[=+\-@\t\r])")  # but not a plain -1


def json_numbers(values: ArrayLike) -> list[float | None]:
    """JSON has no NaN or infinity."""
    return [x if math.isfinite(x) else None for x in np.asarray(values, float).tolist()]


def json_fields(names: Iterable[object], values: ArrayLike) -> dict[str, float | None]:
    return dict(zip(map(str, names), json_numbers(values), strict=True))


def saved_run(run: Run) -> Contents:
    return partial(run_file.write, run.state)


def json_file(summary: dict[str, Any]) -> bytes:
    return (json.dumps(summary, indent=2) + "\n").encode()


def json_rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    finite = table.notna() & ~table.isin([math.inf, -math.inf])
    return table.astype(object).where(finite, None).to_dict("records")


def csv_file(table: pd.DataFrame, digits: int = 6) -> bytes:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""

    def as_text(cell: object) -> str:
        return FORMULA.sub("'", str(cell))

    safe = table.copy(deep=False)
    form = f"%.{digits}g"
    for name, column in table.items():
        if column.dtype.kind == "f":  # several times as quick as to_csv's float_format
            safe[name] = np.where(column.isna(), "", np.array([form % x for x in column.tolist()], object))
        elif column.dtype.kind not in "biu":
            safe[name] = column.map({cell: as_text(cell) for cell in column.dropna().unique()})
    return safe.to_csv(header=list(map(as_text, table.columns)), index=False).encode()


def tidy(values: xr.DataArray, name: str) -> pd.DataFrame:
    return values.to_dataframe(name).reset_index()


def with_bounds(estimates: xr.DataArray) -> pd.DataFrame:
    return estimates.to_dataset("bound").to_dataframe().reset_index()
