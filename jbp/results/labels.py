"""An ensemble's numbers as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from jbp.data.patterns import Patterns
from jbp.design.grid import Design
from jbp.design.lesions import present
from jbp.learning.probe import SCORES
from jbp.learning.subject import Status
from jbp.network.graph import Network
from jbp.results.state import EnsembleState


def labelled(design: Design, by_member: np.ndarray, *dims: str) -> xr.DataArray:
    values = by_member.reshape(design.shape + by_member.shape[1:])
    values.flags.writeable = False  # it may be a view of the state that a run goes on from
    return xr.DataArray(values, design.coords, [*design.dims, *dims])


def history(ensemble: EnsembleState) -> xr.Dataset:
    curves = {name: labelled(ensemble.design, x, "epoch") for name, x in ensemble.curves().items()}
    return xr.Dataset(curves, {"epoch": np.arange(1, int(ensemble.subjects.epoch.max()) + 1)})


def outcomes(ensemble: EnsembleState) -> xr.Dataset:
    subjects = ensemble.subjects
    values = {
        "status": np.array([status.name.lower() for status in Status])[subjects.status],
        "epochs": subjects.epoch,
        "error": np.where(
            (subjects.status == Status.DIVERGED) | (subjects.epoch == 0), np.nan, subjects.error
        ),
    }
    if subjects.best is not None:
        values["best_epoch"] = subjects.best.epoch
    return xr.Dataset({name: labelled(ensemble.design, x) for name, x in values.items()})


def weights(network: Network, design: Design, name: str, values: np.ndarray, *before: str) -> xr.DataArray:
    """One array of weights. `before` names any axes between the members and its own."""
    source, target = name.split("->")
    if source == "bias":
        dims = [f"to_{target}" if len(network[target].shape) == 1 else f"{target}_map"]
    else:
        dims = network.owners[name].connection.dims(source, target)
    units = {f"{side}_{layer.name}": layer.labels for layer in network.layers for side in ("to", "from")}
    coords = {dim: units[dim] for dim in dims if dim in units}
    return labelled(design, values, *before, *dims).assign_coords(coords).rename(name)


def all_weights(ensemble: EnsembleState) -> xr.Dataset:
    network = ensemble.protocol.network
    params = ensemble.params()
    return xr.Dataset(
        {name: weights(network, ensemble.design, name, params[name]) for name in network.shapes}
    )


def intact(ensemble: EnsembleState, name: str) -> xr.DataArray:
    network = ensemble.protocol.network
    design = ensemble.design
    flags = present(network, design, ensemble.constants.intact, name)
    if name in network.shapes:
        return weights(network, design, name, flags)
    return labelled(design, flags, "unit").assign_coords(unit=network[name].labels).rename(name)


def measure(
    network: Network, design: Design, patterns: Patterns, name: str, values: np.ndarray, *before: str
) -> xr.DataArray:
    """A score, a layer's activations or a user's own measure, on these patterns."""
    if name not in SCORES and name not in network.parts:
        axes = [f"{name}_axis{n}" for n in range(values.ndim - 1 - len(before))]
        return labelled(design, values, *before, *axes).rename(name)
    dims = ["pattern", *patterns.axes][: values.ndim - 1 - len(before)]
    array = labelled(design, values, *before, *dims).rename(name)
    coords: dict[str, Any] = {dim: np.arange(array.sizes[dim]) for dim in dims}
    if "unit" in dims:
        coords["unit"] = network[name].labels
    if dims and (rows := patterns.rows_of(design.subjects)) is not None:
        coords["row"] = ("subject", "pattern"), rows
    elif dims and patterns.names is not None:
        coords["pattern"] = patterns.names
    return array.assign_coords(coords)


def recorded(ensemble: EnsembleState, name: str, in_set: str | None) -> xr.DataArray:
    """A recorded array of weights or, with `in_set`, a recorded measure."""
    network = ensemble.protocol.network
    design = ensemble.design
    snapshots = ensemble.snapshots
    values = np.stack([(s.weights if in_set is None else s.sets[in_set])[name] for s in snapshots]).swapaxes(
        0, 1
    )
    if in_set is None:
        array = weights(network, design, name, values, "epoch")
    else:
        array = measure(network, design, ensemble.protocol.recorded_sets[in_set], name, values, "epoch")
    return array.assign_coords(epoch=[snapshot.epoch for snapshot in snapshots])
