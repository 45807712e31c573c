"""`Run.table`: one tidy row for each subject, pattern and condition."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from jbp.design.conditions import Conditions
from jbp.learning.measurement import MEANS, Measurement
from jbp.learning.scoring import Scoring
from jbp.results.labels import labelled
from jbp.results.presenting import listed, measure, scores_of
from jbp.results.probing import Noisy

if TYPE_CHECKING:
    from jbp.results.run import Run

RENAMED = {"pattern_error": "error", "pattern_correct": "correct"}


def tidy_table(
    run: "Run", patterns: Conditions | None, layers: Collection[str], scoring: Scoring, noise: Noisy
) -> pd.DataFrame:
    """The columns that say whose row it is, then the pattern's properties, and then what was measured."""
    layers = [run.network[name].name for name in listed(layers)]
    names = [name for name in scores_of(run) if name not in MEANS]
    scores = measure(run, Measurement((*names, *layers), (), scoring), patterns, noise, with_names=True)
    errors = scores["pattern_error"]
    measured = {RENAMED.get(name, name): scores[name] for name in names}
    coords = {str(name): x for name, x in errors.coords.items()}
    columns = {str(dim): coords[str(dim)] for dim in errors.dims[:-1]}
    columns |= {name: x for name, x in coords.items() if "pattern" not in x.dims}
    columns["status"] = run.status
    columns["epochs"] = run.epochs + labelled(run.state.design, run.state.constants.age)
    columns["pattern"] = coords.pop("name", coords.get("row", coords["pattern"]))
    is_real = columns["pattern"].notnull() if "row" not in coords else coords["row"] >= 0
    columns |= {name: x for name, x in coords.items() if name not in columns and name != "row"}

    def flat(x: xr.DataArray) -> np.ndarray:
        return x.variable.set_dims(errors.sizes).transpose(*errors.dims).values.ravel()

    parts = [pd.DataFrame({name: flat(x) for name, x in (columns | measured).items()})]
    for layer in layers:
        y = scores[layer]
        units = [f"{layer}[{unit}]" for unit in y["unit"].values]
        parts.append(pd.DataFrame(_at_last_step(y).reshape(-1, len(units)), columns=units))
    return pd.concat(parts, axis=1)[flat(is_real)].reset_index(drop=True).infer_objects()


def _at_last_step(y: xr.DataArray) -> np.ndarray:
    if "time" not in y.dims:
        return y.values
    last = np.maximum((~np.isnan(y.values[..., :1])).sum(-2, keepdims=True) - 1, 0)
    return np.take_along_axis(y.values, last, axis=-2)
