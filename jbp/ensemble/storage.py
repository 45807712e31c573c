"""The saved run: one netCDF file, described in docs/file-format.md."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from io import BufferedRandom
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

from jbp.data.coding import Coding
from jbp.drafts import write_whole
from jbp.ensemble import codec, labels, netcdf, stand_ins
from jbp.ensemble.cohort import Cohort, Snapshot
from jbp.ensemble.design import Design
from jbp.ensemble.history import history_of
from jbp.ensemble.likeness import check_alike, facts, rule_facts
from jbp.ensemble.protocol import Protocol, as_rule
from jbp.ensemble.state import Best, Subject, Traits
from jbp.errors import InputError
from jbp.learning.rule import Fixed, Rule
from jbp.learning.schedules import Scheduled
from jbp.learning.step import Learner
from jbp.network.graph import Network

FORMAT = 2
LIBRARIES = ("jbp", "jax", "jaxlib", "optax", "numpy", "xarray")


def save(cohort: Cohort, path: Path, make_way: Callable[[], None] = lambda: None) -> None:
    """`path` holds either the old run or the new, never a part. `make_way` is as for `write_whole`."""
    path = path.resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} must name a file in a folder that exists.")
    write_whole({path: partial(write, cohort)}, make_way)


def write(cohort: Cohort, file: BufferedRandom) -> None:
    netcdf.write(_groups(cohort), file)


def load(path: Path, network: Network | None, rule: Any) -> Cohort:
    # Opened once, so that a checkpoint cannot be replaced between checking and reading.
    with path.open("rb") as file:
        if file.read(len(netcdf.SIGNATURE)) != netcdf.SIGNATURE:
            raise InputError(f"{path} is not a saved jbp run, or its beginning is damaged.")
        try:
            found, cohort = _read(file)
        except MemoryError:
            raise
        except Exception as cause:  # without a seal, damage may surface as any error
            raise InputError(f"{path} is cut short or damaged: {cause}.") from cause
    if found is None:
        raise InputError(f"{path} is an HDF5 file, but not a saved jbp run.")
    if cohort is None:
        raise InputError(f"{path} is in format {found}, and this jbp reads up to {FORMAT}. Upgrade jbp.")
    return replace(cohort, protocol=_with_code(cohort.protocol, network, rule))


def load_coding(path: str | os.PathLike[str]) -> Coding | None:
    """The coding that was saved with a run, for `jbp.read_like`: `jbp.load(path).coding`."""
    return load(Path(path), None, None).coding


def _read(file: IO[bytes]) -> tuple[int | None, Cohort | None]:
    """The file's format, and its cohort if that format is known."""
    sealed = netcdf.check(file)
    with xr.open_datatree(file, engine="h5netcdf", decode_times=False, phony_dims="sort") as tree:
        found = tree.attrs.get("jbp_format")
        if found == FORMAT and not sealed:
            raise netcdf.Damaged("the checksum at its end is missing")
        return found, _cohort(tree.load()) if found in (1, FORMAT) else None


def _groups(cohort: Cohort) -> dict[str, xr.Dataset]:
    arrays: dict[int, np.ndarray] = {}

    def store(array: np.ndarray) -> str:
        arrays.setdefault(id(array), array)  # sets split from one table share it
        return f"a{list(arrays).index(id(array))}"

    protocol, subjects = cohort.protocol, cohort.subjects
    state = subjects._asdict() | subjects.learner._asdict() | cohort.traits._asdict()
    state |= {"best": subjects.best and subjects.best._asdict(), "origin": cohort.origin}
    del state["learner"]
    described = {
        "protocol": replace(protocol, rule=stand_ins.for_rule(protocol.rule, protocol.network)),
        "sweeps": cohort.design.sweeps,
        "tied": cohort.design.tied,
        "subjects": cohort.design.subjects,
        "state": state,
    } | {name: getattr(cohort, name) for name in ("seed", "phase", "lineage", "done", "planned")}
    attributes = {
        "jbp_format": FORMAT,
        "versions": json.dumps({name: version(name) for name in LIBRARIES}),
        "run": json.dumps({name: codec.encode(value, store) for name, value in described.items()}),
    }
    if cohort.coding is not None:
        attributes["coding"] = cohort.coding.to_json()
    root = labels.history(cohort).assign(labels.outcomes(cohort).rename(error="last_error"))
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
    if tree.attrs["jbp_format"] == 1:
        run = _from_format_1(run)
    state, design = run.pop("state"), Design(run.pop("sweeps"), run.pop("subjects"), run.pop("tied"))
    coding = Coding.from_json(tree.attrs["coding"]) if "coding" in tree.attrs else None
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
        snapshots=snapshots, coding=coding, **run,
    )  # fmt: skip


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    tied = Design(run["sweeps"], run["subjects"]).widened(run["protocol"].numbers).tied
    state = run["state"] | {"optimiser_age": run["state"]["rule_age"]}
    return run | {"tied": tied, "state": state, "lineage": None}


def _with_code(protocol: Protocol, network: Network | None, rule: Any) -> Protocol:
    """The protocol with the user's own code back in its place."""
    if network is not None:
        sides = {
            "the file": facts({"network": protocol.network}),
            "the one given": facts({"network": network}),
        }
        check_alike(sides, "That is not the network that was saved (to change networks, use run.then)")
        protocol = replace(protocol, network=network)
    if rule is not None:
        rule = _counting_as_saved(as_rule(rule), protocol.rule)
        saved, given = (rule_facts(each, protocol.network) for each in (protocol.rule, rule))
        complaint = (
            f"The saved rule is {protocol.rule.name}, and that is another (to change rules, use run.then)"
        )
        check_alike({"the file": saved, "the one given": given}, complaint)
        protocol = replace(protocol, rule=rule)
    return protocol


def _counting_as_saved(rule: Rule, saved: Rule) -> Rule:
    """A run begun in format 1 left an optimiser's schedules to optax, which counts updates. It goes on so."""
    if not isinstance(saved.build, stand_ins.AbsentRule):
        return rule
    settings = dict(rule.settings)
    for name, setting in rule.settings.items():
        in_epochs = f"{name}={setting!r}" in saved.build.name
        if isinstance(setting, Scheduled) and not in_epochs and saved.build.name.startswith("optax."):
            settings[name] = Fixed(setting.function)
    return replace(rule, settings=settings)
