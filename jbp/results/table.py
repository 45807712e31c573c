"""`Run.table`: one tidy row for each subject, pattern and condition."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

RENAMED = {"pattern_error": "error", "pattern_correct": "correct"}


def tidy_table(
    scores: xr.Dataset, outcomes: xr.Dataset, activations: Mapping[str, xr.DataArray]
) -> pd.DataFrame:
    """The columns that say whose row it is, then the pattern's properties, and then what was measured."""
    errors = scores["pattern_error"]
    measured = {RENAMED.get(str(name), str(name)): x for name, x in scores.items() if "pattern" in x.dims}
    coords = {str(name): x for name, x in errors.coords.items()}
    columns = {str(dim): coords[str(dim)] for dim in errors.dims[:-1]}
    columns |= {name: x for name, x in coords.items() if "pattern" not in x.dims}
    columns |= {name: outcomes[name] for name in ("status", "epochs")}
    columns["pattern"] = coords.pop("name", coords.get("row", coords["pattern"]))
    is_real = columns["pattern"].notnull() if "row" not in coords else coords["row"] >= 0
    columns |= {name: x for name, x in coords.items() if name not in columns and name != "row"}

    def flat(x: xr.DataArray) -> np.ndarray:
        return x.variable.set_dims(errors.sizes).transpose(*errors.dims).values.ravel()

    parts = [pd.DataFrame({name: flat(x) for name, x in (columns | measured).items()})]
    for layer, y in activations.items():
        units = [f"{layer}[{unit}]" for unit in y["unit"].values]
        parts.append(pd.DataFrame(_at_last_step(y).reshape(-1, len(units)), columns=units))
    return pd.concat(parts, axis=1)[flat(is_real)].reset_index(drop=True).infer_objects()


def _at_last_step(y: xr.DataArray) -> np.ndarray:
    if "time" not in y.dims:
        return y.values
    last = np.maximum((~np.isnan(y.values[..., :1])).sum(-2, keepdims=True) - 1, 0)
    return np.take_along_axis(y.values, last, axis=-2)
