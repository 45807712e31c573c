"""A cohort's numbers as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from jbp.data.patterns import Patterns
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.design import Design
from jbp.ensemble.lesions import present
from jbp.ensemble.state import Status
from jbp.network.graph import Network


def labelled(design: Design, by_member: Any, *dims: str) -> xr.DataArray:
    values = by_member.reshape(design.shape + by_member.shape[1:])
    values.flags.writeable = False  # it may be a view of the state that a run goes on from
    return xr.DataArray(values, design.coords, [*design.dims, *dims])


def history(cohort: Cohort) -> xr.Dataset:
    curves = {name: labelled(cohort.design, x, "epoch") for name, x in cohort.curves().items()}
    return xr.Dataset(curves, {"epoch": np.arange(1, int(cohort.subjects.epoch.max()) + 1)})


def outcomes(cohort: Cohort) -> xr.Dataset:
    subjects = cohort.subjects
    values = {
        "status": np.array([status.name.lower() for status in Status])[subjects.status],
        "epochs": subjects.epoch,
        "error": np.where(subjects.status == Status.DIVERGED, np.nan, subjects.error),
    }
    values |= {} if subjects.best is None else {"best_epoch": subjects.best.epoch}
    return xr.Dataset({name: labelled(cohort.design, x) for name, x in values.items()})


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


def all_weights(cohort: Cohort) -> xr.Dataset:
    network, params = cohort.protocol.network, cohort.params()
    return xr.Dataset({name: weights(network, cohort.design, name, params[name]) for name in network.shapes})


def intact(cohort: Cohort, name: str) -> xr.DataArray:
    network, design = cohort.protocol.network, cohort.design
    flags = present(network, design, cohort.traits.intact, name)
    if name in network.shapes:
        return weights(network, design, name, flags)
    return labelled(design, flags, "unit").assign_coords(unit=network[name].labels).rename(name)


def measure(
    network: Network, design: Design, patterns: Patterns, name: str, values: np.ndarray, *before: str
) -> xr.DataArray:
    """A score, or a layer's activations, on these patterns."""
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


def recorded(cohort: Cohort, name: str, in_set: str | None) -> xr.DataArray:
    """A recorded array of weights or, with `in_set`, a recorded measure."""
    network, design, snapshots = cohort.protocol.network, cohort.design, cohort.snapshots
    values = np.stack([(s.weights if in_set is None else s.sets[in_set])[name] for s in snapshots], axis=1)
    if in_set is None:
        array = weights(network, design, name, values, "epoch")
    else:
        array = measure(network, design, cohort.protocol.recorded_sets[in_set], name, values, "epoch")
    return array.assign_coords(epoch=[snapshot.epoch for snapshot in snapshots])
