"""What is known about each pattern besides its inputs and targets, such as its category or length."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jbp.errors import InputError
from jbp.settings import RESULT_NAMES, check_label

RESERVED = {*RESULT_NAMES, "name", "weight", "correct", "trial", "phase", "other", "response"}


def checked_properties(given: Any) -> dict[str, np.ndarray]:
    """Columns of numbers, flags or text. Missing text is empty."""
    if not isinstance(given, pd.DataFrame | Mapping):
        raise InputError('properties must be a DataFrame, or columns by name as in {"category": labels}.')
    properties = {}
    for name, values in given.items():
        check_label("A property", name, RESERVED)
        if np.ndim(values) != 1 or name in properties:
            raise InputError(f"The property {name!r} must be one column, with a value for each pattern.")
        column = pd.Series(values).infer_objects()
        if column.dtype.kind in "iuf" and column.hasnans:
            column = column.astype(float)
        elif column.dtype.kind not in "biuf" or column.hasnans:
            column = column.astype(object).where(column.notna(), "").map(str)
        properties[str(name)] = np.array(column.tolist())
    return properties
