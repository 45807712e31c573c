"""An ensemble's numbers as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from jbp.data.patterns import Patterns
from jbp.design.conditions import Allotment, allotted
from jbp.design.grid import Design
from jbp.design.lesions import present
from jbp.errors import InputError
from jbp.learning.measurement import SETTLING_TIME, score_names
from jbp.learning.subject import Status
from jbp.network.graph import Network
from jbp.results.state import EnsembleState

LONG_TEXT = 32  # bytes; longer names are shared rather than copied


def labelled(design: Design, by_member: np.ndarray, *dims: str) -> xr.DataArray:
    return xr.DataArray(_by_cell(design, by_member), design.coords, [*design.dims, *dims])


def _dataset(design: Design, arrays: dict[str, np.ndarray], **coords: np.ndarray) -> xr.Dataset:
    """Labelled all at once, since xarray is slow to align arrays that have labels already."""
    variables = {name: ([*design.dims, *coords], _by_cell(design, x)) for name, x in arrays.items()}
    return xr.Dataset(variables, {**design.coords, **coords})


def _by_cell(design: Design, by_member: np.ndarray) -> np.ndarray:
    values = by_member.reshape(design.shape + by_member.shape[1:])
    values.flags.writeable = False  # it may be a view of the state that a run goes on from
    return values


def history(ensemble: EnsembleState, part: slice = slice(None)) -> xr.Dataset:
    return _dataset(ensemble.design, ensemble.curves(part), epoch=epoch_numbers(ensemble)[part])


def epoch_numbers(ensemble: EnsembleState) -> np.ndarray:
    return np.arange(1, len(ensemble.epochs) + 1)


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
    return _dataset(ensemble.design, values)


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
    network: Network, design: Design, allotment: Allotment, name: str, values: np.ndarray, *before: str
) -> xr.DataArray:
    """A score, a layer's activations or a user's own measure, on these patterns."""
    count = values.ndim - 1 - len(before)
    if name not in (*score_names(network), SETTLING_TIME, *network.parts):
        return labelled(design, values, *before, *(f"{name}_axis{n}" for n in range(count))).rename(name)
    dims = {0: [], 1: ["pattern"], 2: ["pattern", "unit"], 3: ["pattern", "time", "unit"]}[count]
    array = labelled(design, values, *before, *dims).rename(name)
    coords: dict[str, Any] = {dim: np.arange(array.sizes[dim]) for dim in dims}
    if "unit" in dims:
        coords["unit"] = network[name].labels
    return array.assign_coords(coords | (items(design, allotment) if dims else {}))


def side_by_side(layers: list[xr.DataArray]) -> xr.DataArray:
    """Layers' activations as one array. Of several, the coordinate "layer" says whose each unit is."""
    if len(layers) == 1:
        return layers[0]
    parts = [part.assign_coords(layer=part.name, unit=part["unit"].astype(object)) for part in layers]
    return xr.concat(parts, "unit", coords=["layer"]).rename("outputs")


def items(design: Design, allotment: Allotment) -> dict[str, Any]:
    """Coordinates that say which pattern is which, and give their properties."""
    patterns = allotment.patterns
    known = properties(design, patterns)
    if patterns.rows is None:
        index = {} if patterns.names is None else {"pattern": patterns.names}
        return index | {name: ("pattern", x) for name, x in known.items()}
    coords = {name: for_each_owner(design, allotment, x) for name, x in known.items()}
    if allotment.dims == ("subject",):
        return coords | {"row": for_each_owner(design, allotment, np.arange(len(patterns)), blank=-1)}
    names = for_each_owner(design, allotment, np.asarray(patterns.names))
    coords = {name: _shared_if_alike(x) for name, x in (coords | {"name": names}).items()}
    if coords["name"].ndim == 1:
        coords["pattern"] = coords.pop("name")
    return coords


def _shared_if_alike(values: xr.Variable) -> xr.Variable:
    """What is the same in every condition is by "pattern" alone, so that grouping by it keeps them apart."""
    rows = values.values.reshape(-1, values.shape[-1])
    return xr.Variable("pattern", rows[0]) if (rows == rows[0]).all() else values


def properties(design: Design, patterns: Patterns) -> dict[str, np.ndarray]:
    for name in design.coords.keys() & (patterns.properties or ()):
        raise InputError(f'A setting and a property are both called {name!r}. Give the setting name="...".')
    return dict(patterns.properties or {})


def for_each_owner(
    design: Design, allotment: Allotment, values: np.ndarray, blank: Any = None
) -> xr.Variable:
    """From a value for each row of the table, or for each subject and row, to each owner's own list."""
    patterns, owners, _, dims = allotment
    rows = patterns.rows_of(owners)
    if rows is None:
        return (
            xr.Variable(["subject", "pattern"], values[owners])
            if values.ndim > 1
            else xr.Variable("pattern", values)
        )
    chosen = (
        at_rows(values, rows, blank)
        if values.ndim == 1
        else np.where(rows < 0, np.nan, values[owners[:, None], rows])
    )
    sizes = dict(zip(design.dims, design.shape, strict=True))
    return xr.Variable([*dims, "pattern"], chosen.reshape(*(sizes[dim] for dim in dims), -1))


def at_rows(values: np.ndarray, rows: np.ndarray, blank: Any = None) -> np.ndarray:
    """`values[rows]`, with NaN or `blank` for padding."""
    if values.itemsize > LONG_TEXT:
        values = values.astype(object)
    if rows.min(initial=0) >= 0:
        return values.take(rows)
    if blank is None:
        values = values.astype(float if values.dtype.kind in "iuf" else object)
    return np.where(rows < 0, np.nan if blank is None else blank, values[rows])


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
        allotment = allotted(network, ensemble.protocol.recorded_sets[in_set], design)
        array = measure(network, design, allotment, name, values, "epoch")
    return array.assign_coords(epoch=[snapshot.epoch for snapshot in snapshots])
