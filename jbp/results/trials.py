"""What `Record(..., trials=True)` took, as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from jbp.design.conditions import allotted
from jbp.learning.trials import ROW
from jbp.results import labels
from jbp.results.probing import padding
from jbp.results.state import EnsembleState

TRIALS = "trials"  # their name among a snapshot's sets


def by_epoch(ensemble: EnsembleState, name: str) -> np.ndarray:
    """(member, epoch, place, ...), as it was taken. The rows are -1 wherever there was no trial."""
    parts = [np.ascontiguousarray(snapshot.sets[TRIALS][name]) for snapshot in ensemble.snapshots]
    like = parts[0]
    # With each member's epoch as one item, which is twice as quick where it is only a few numbers.
    items = [x.reshape(len(x), -1).view(f"V{like[0].nbytes}") for x in parts]
    values = np.concatenate(items, axis=1).view(like.dtype).reshape(len(like), len(parts), *like.shape[1:])
    has_stopped = np.arange(values.shape[1]) >= ensemble.subjects.epoch[:, None]
    values[has_stopped] = -1 if name == ROW else np.nan
    return values


def recorded(ensemble: EnsembleState, name: str) -> xr.DataArray:
    """(subject, trial, ...). Each subject's trials run on from epoch to epoch, and NaN follows its last."""
    network = ensemble.protocol.network
    design = ensemble.design
    allotment = allotted(network, ensemble.protocol.patterns, design)
    rows = by_epoch(ensemble, ROW)
    epochs = np.repeat(np.arange(1, rows.shape[1] + 1), rows.shape[2])[None]
    rows = rows.reshape(design.members, -1)
    values = by_epoch(ensemble, name)
    values = values.reshape(*rows.shape, *values.shape[3:])
    if rows.min() < 0:
        rows, epochs, values = _closed_up(rows, epochs, values)
    if (is_padding := padding(network, allotment, rows)) is not None:
        values[is_padding if values.ndim > 3 else is_padding[..., 0]] = np.nan
    if name in ensemble.output_origin:
        values = values + ensemble.origin[name]

    def along_trials(x: np.ndarray) -> tuple[list[str], np.ndarray]:
        return [*design.dims, "trial"], x.reshape(*design.shape, -1)

    patterns = allotment.patterns
    dims = ["trial", "time", "unit"] if values.ndim > 3 else ["trial", "unit"][: values.ndim - 1]
    array = labels.labelled(design, values, *dims).rename(name)
    coords: dict[str, Any] = {dim: np.arange(array.sizes[dim]) for dim in dims}
    if "unit" in dims:
        coords["unit"] = network[name].labels
    coords["epoch"] = ("trial", epochs[0]) if len(epochs) == 1 else along_trials(epochs)
    coords["pattern"] = along_trials(rows if patterns.names is None else labels.at_rows(patterns.names, rows))
    for title, column in labels.properties(design, patterns).items():
        coords[title] = along_trials(labels.at_rows(column, rows))
    return array.assign_coords(coords)


def _closed_up(rows: np.ndarray, epochs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Without the places at which a subject had no trial. The epochs stay one row if all subjects agree."""
    is_real = rows >= 0
    order = np.argsort(~is_real, axis=1, stable=True)[:, : is_real.sum(1).max()]
    members = np.arange(len(rows))[:, None]
    rows = rows[members, order]
    epochs = np.where(rows < 0, 0, epochs[0, order])
    common = epochs.max(0, keepdims=True)
    return rows, common if ((epochs == common) | (rows < 0)).all() else epochs, values[members, order]
