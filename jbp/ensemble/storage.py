"""The saved run: one netCDF file, described in docs/file-format.md."""

import json
import os
import uuid
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jbp.data.coding import Coding
from jbp.ensemble import codec, labels
from jbp.ensemble.cohort import Cohort, Snapshot
from jbp.ensemble.design import Design
from jbp.ensemble.history import history_of
from jbp.ensemble.likeness import check_alike, facts
from jbp.ensemble.protocol import Protocol, as_rule
from jbp.ensemble.state import Best, Subject, Traits
from jbp.errors import InputError
from jbp.learning.step import Learner
from jbp.network.graph import Network

FORMAT = 1
LIBRARIES = ("jbp", "jax", "jaxlib", "optax", "numpy", "xarray")


def save(cohort: Cohort, path: Path, coding: Coding | None = None) -> None:
    """Write beside `path` and then rename, so that it holds either the old run or the new, never a part."""
    path = path.resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} must name a file in a folder that exists.")
    groups = _groups(cohort)
    if coding is not None:
        groups["/"].attrs["coding"] = coding.to_json()
    checksums = {
        group: {
            name: {"fletcher32": True} for name, x in data.data_vars.items() if x.size and x.dtype.kind != "U"
        }
        for group, data in groups.items()
    }
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:12]}.partial")  # two hosts may share a pid
    try:
        xr.DataTree.from_dict(groups).to_netcdf(partial, engine="h5netcdf", encoding=checksums)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(path: Path, network: Network | None, rule: Any) -> Cohort:
    with path.open("rb") as file:
        if file.read(4) != b"\x89HDF":
            raise InputError(f"{path} is not a saved jbp run.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False, phony_dims="sort") as tree:
            found = tree.attrs.get("jbp_format")
            cohort = _cohort(tree.load()) if found == FORMAT else None
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError) as cause:
        raise InputError(f"{path} is cut short or damaged ({type(cause).__name__}: {cause}).") from None
    if found is None:
        raise InputError(f"{path} is an HDF5 file, but not a saved jbp run.")
    if cohort is None:
        raise InputError(f"{path} is in format {found}, and this jbp reads up to {FORMAT}. Upgrade jbp.")
    return replace(cohort, protocol=_with_code(cohort.protocol, network, rule))


def load_coding(path: str | os.PathLike[str]) -> Coding | None:
    """The coding that was saved with a run, for `jbp.read_like`."""
    with xr.open_dataset(path, engine="h5netcdf", decode_times=False) as root:
        saved = root.attrs.get("coding")
    try:
        return None if saved is None else Coding.from_json(saved)
    except (LookupError, TypeError, ValueError):
        raise InputError(f"The coding in {path} is damaged.") from None


def _groups(cohort: Cohort) -> dict[str, xr.Dataset]:
    arrays: dict[int, np.ndarray] = {}

    def store(array: np.ndarray) -> str:
        arrays.setdefault(id(array), array)  # sets split from one table share it
        return f"a{list(arrays).index(id(array))}"

    subjects = cohort.subjects
    state = subjects._asdict() | subjects.learner._asdict() | cohort.traits._asdict()
    state |= {"best": subjects.best and subjects.best._asdict(), "origin": cohort.origin}
    del state["learner"]
    described = {
        "protocol": cohort.protocol,
        "sweeps": cohort.design.sweeps,
        "subjects": cohort.design.subjects,
        "state": state,
    } | {name: getattr(cohort, name) for name in ("seed", "phase", "done", "planned")}
    attributes = {
        "jbp_format": FORMAT,
        "versions": json.dumps({name: version(name) for name in LIBRARIES}),
        "run": json.dumps({name: codec.encode(value, store) for name, value in described.items()}),
    }
    root = labels.history(cohort).merge(labels.outcomes(cohort).rename(error="last_error"))
    return {
        "/": root.assign_attrs(attributes),
        "/weights": labels.all_weights(cohort),
        "/arrays": xr.Dataset(
            {f"a{n}": ([f"a{n}_{i}" for i in range(x.ndim)], x) for n, x in enumerate(arrays.values())}
        ),
        **_recordings(cohort),
    }


def _recordings(cohort: Cohort) -> dict[str, xr.Dataset]:
    def group(names: Any, in_set: str | None) -> xr.Dataset:
        # Within one file, a name stands for one thing: a layer may share its own with a sweep.
        parts = {_variable(cohort.protocol, name): labels.recorded(cohort, name, in_set) for name in names}
        apart = {
            name: x.rename(unit=f"{x.name}_unit") if "unit" in x.dims else x for name, x in parts.items()
        }
        return xr.Dataset({name: x.rename(epoch="recorded_epoch") for name, x in apart.items()})

    if not cohort.snapshots:
        return {}
    _, weights, sets = cohort.snapshots[0]
    return {"/recorded_weights": group(weights, None)} | {f"/recorded/{s}": group(sets[s], s) for s in sets}


def _variable(protocol: Protocol, name: str) -> str:
    return f"{name}_activity" if any(layer.name == name for layer in protocol.network.layers) else name


def _cohort(tree: Any) -> Cohort:
    def fetch(name: str) -> np.ndarray:
        return tree["arrays"][name].values

    run = {name: codec.decode(value, fetch) for name, value in json.loads(tree.attrs["run"]).items()}
    state, design = run.pop("state"), Design(run.pop("sweeps"), run.pop("subjects"))
    learner = Learner(state["params"], list(state["optimiser"]))
    subjects = Subject(
        learner, state["epoch"], state["status"], state["error"], state["best"] and Best(**state["best"])
    )
    traits = Traits(*(state[name] for name in Traits._fields))

    def by_member(array: Any) -> np.ndarray:
        return array.values.reshape(design.members, *array.shape[len(design.shape) :])

    def recordings(group: Any) -> dict[str, np.ndarray]:
        protocol = run["protocol"]
        names = [*protocol.record.measures(protocol.network), *protocol.network.shapes]
        variables = {name: _variable(protocol, name) for name in names}
        return {name: by_member(group[v]) for name, v in variables.items() if v in group.data_vars}

    def at(n: int, recorded: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: values[:, n] for name, values in recorded.items()}

    history = history_of({name: by_member(tree[name]).T for name in run["protocol"].curves})
    snapshots: tuple[Snapshot, ...] = ()
    if "recorded_weights" in tree:
        groups = dict(tree["recorded"].children) if "recorded" in tree else {}
        weights, sets = recordings(tree["recorded_weights"]), {s: recordings(groups[s]) for s in groups}
        epochs = next(iter(groups.values()), tree["recorded_weights"])["recorded_epoch"].values
        snapshots = tuple(
            Snapshot(int(epoch), at(n, weights), {s: at(n, sets[s]) for s in sets})
            for n, epoch in enumerate(epochs)
        )
    return Cohort(
        design=design, origin=state["origin"], traits=traits, subjects=subjects, history=history,
        snapshots=snapshots, **run,
    )  # fmt: skip


def _with_code(protocol: Protocol, network: Network | None, rule: Any) -> Protocol:
    """The protocol with the user's own code back in its place."""
    if network is not None:
        saved, given = facts({"network": protocol.network}), facts({"network": network})
        given |= {name: None for name, x in saved.items() if x is None and name.endswith(codec.OPTIONAL)}
        complaint = "That is not the network that was saved (to change networks, use run.then)"
        check_alike({"the file": saved, "the one given": given}, complaint)
        protocol = replace(protocol, network=network)
    if rule is not None:
        if codec.outline(rule := as_rule(rule)) != codec.outline(protocol.rule):
            raise InputError(f"The saved rule is {protocol.rule}, not {rule}. To change rules, use run.then.")
        protocol = replace(protocol, rule=rule)
    return protocol
