"""The design of an experiment: the same subjects in every cell of a grid of swept settings."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import PyTree
from numpy.typing import ArrayLike

from jbp.errors import InputError
from jbp.learning.penalties import Elimination
from jbp.settings import Schedule, Sweep, check_label, check_name

RESERVED = {
    "subject", "epoch", "epochs", "pattern", "time", "unit", "set", "row", "layer", "bound", "status",
    "error", "accuracy", "pattern_error", "validation_error", "last_error", "best_epoch", "recorded_epoch",
}  # fmt: skip

Named = Collection[tuple[Any, Any]]  # settings, each after its name


@dataclass(frozen=True)
class Design:
    """A member is one subject in one cell. Members are numbered cell by cell."""

    sweeps: dict[str, tuple[float, ...]]
    subjects: np.ndarray
    # Where settings share a dimension but not its values: by setting, that dimension and its own values.
    tied: dict[str, tuple[str, tuple[float, ...]]] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.sweeps.values()), len(self.subjects))

    @property
    def members(self) -> int:
        return math.prod(self.shape)

    @property
    def cells(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def dims(self) -> list[str]:
        return [*self.sweeps, "subject"]

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {name: list(values) for name, values in self.sweeps.items()}
        coords |= {setting: (dim, list(values)) for setting, (dim, values) in self.tied.items()}
        return coords | {"subject": self.subjects}

    def cell_of(self, members: np.ndarray) -> np.ndarray:
        return members // len(self.subjects)

    def subject_of(self, members: np.ndarray) -> np.ndarray:
        """Places in `subjects`."""
        return members % len(self.subjects)

    def places_of(self, subjects: np.ndarray) -> np.ndarray:
        """The members that are these subjects, cell by cell. The design's subjects must be in order."""
        cells = np.arange(0, self.members, len(self.subjects))
        return (cells[:, None] + self.subjects.searchsorted(subjects)).ravel()

    def place_of_cell(self, cell: Mapping[str, float]) -> tuple[int, ...]:
        """The index into the sweeps' dimensions of a cell that is named by its values."""
        for name in cell:
            check_name("swept setting", name, self.sweeps)
        place = []
        for name, values in self.sweeps.items():
            matches = np.flatnonzero(np.isclose(values, cell.get(name, np.nan), rtol=1e-5, atol=0))
            if not len(matches):
                listed = ", ".join(f"{value:g}" for value in values)
                raise InputError(
                    f"Give a value for each swept setting. The run tried {name} at {listed}; choose one, "
                    f"as in `{name}={values[0]:g}`."
                )
            place.append(int(matches[np.abs(np.take(values, matches) - cell[name]).argmin()]))
        return tuple(place)

    def flags(self, subjects: ArrayLike) -> np.ndarray:
        """For each subject, whether it is among these, which are numbers or are flags already."""
        if isinstance(subjects, xr.DataArray) and subjects.dims == ("subject",):
            subjects = subjects.to_series()
        if isinstance(subjects, pd.Series) and subjects.dtype == bool and subjects.index.name == "subject":
            subjects = subjects.index[subjects]  # they may be in another order
        given = np.atleast_1d(subjects)
        if given.dtype != bool and len(np.unique(given)) < given.size:
            raise InputError("A subject's number is repeated. Flags must be True and False, not 1 and 0.")
        if given.dtype == bool and given.shape != self.subjects.shape:
            raise InputError(
                f"Give one flag for each of the {len(self.subjects):,} subjects, not {given.shape}. "
                "In a sweep, first choose a cell, or combine them with .all(...)."
            )
        if given.dtype != bool and len(unknown := np.setdiff1d(given, self.subjects)):
            raise InputError(f"The run has no subject {unknown[0]}.")
        flags = given if given.dtype == bool else np.isin(self.subjects, given)
        if not flags.any():
            raise InputError("No subject is chosen.")
        return flags

    def by_cell(self, settings: PyTree) -> PyTree:
        """Every number in `settings` with the cells on a new first axis, so that a sweep compiles nothing."""
        grid = self.shape[:-1]
        dtype = jnp.result_type(float)

        def spread(setting: Sweep | ArrayLike) -> np.ndarray:
            if isinstance(setting, jax.core.Tracer):
                raise InputError("jbp.train cannot run under jit, vmap or grad. Use jbp.learner there.")
            if not isinstance(setting, Sweep):
                return np.broadcast_to(np.asarray(setting, dtype), (self.cells, *np.shape(setting)))
            along = [-1 if name == setting.name else 1 for name in self.sweeps]
            return np.broadcast_to(np.asarray(setting.values, dtype).reshape(along), grid).ravel()

        return jax.tree.map(spread, settings)

    def widened(self, settings: Named) -> "Design":
        """The design with a dimension for each sweep in `settings` that it does not have yet."""
        sweeps = dict(self.sweeps)
        swept = list(_sweeps(settings))
        for _, sweep in swept:
            name = str(sweep.name)
            check_label("A Sweep", name, RESERVED)
            if len(sweeps.setdefault(name, sweep.values)) != len(sweep.values):
                raise InputError(
                    f"The sweeps named {name!r} move together, so they need equally many values. "
                    'To cross them, name them apart: Sweep(values, name="...").'
                )
        tied = dict(self.tied)
        uneven = {sweep.name for _, sweep in swept if sweep.values != sweeps[str(sweep.name)]}
        for setting, sweep in swept:
            if sweep.name in uneven and (setting, sweep.values) != (sweep.name, sweeps[str(sweep.name)]):
                label = f"{setting}[{sweep.name}]" if setting in sweeps else setting
                tied[label] = str(sweep.name), sweep.values
        return Design(sweeps, self.subjects, tied)

    def continued(self, settings: Named, inherited: Named) -> "Design":
        """`widened`, for a later phase or test: a new sweep must not pass for an older dimension."""
        known = {sweep for _, sweep in _sweeps(inherited)}
        known |= {Sweep(values, dim) for dim, values in self.tied.values()}
        for _, sweep in _sweeps(settings):
            if sweep not in known and self.sweeps.get(str(sweep.name), sweep.values) != sweep.values:
                raise InputError(
                    f"The run already has a dimension {sweep.name!r}, with other values. "
                    'Give the new sweep a name of its own: Sweep(values, name="...").'
                )
        return self.widened(settings)

    def members_in(self, narrower: "Design") -> np.ndarray:
        """For each member, the one that it stems from in a design that this one widens."""
        members = np.arange(self.members)
        earlier_cell = self.cell_of(members) // (self.members // narrower.members)
        return earlier_cell * len(self.subjects) + self.subject_of(members)


def _sweeps(settings: Named, within: str = "") -> Iterator[tuple[str, Sweep]]:
    """Each sweep in the order written, after its setting's name, such as "noise[hidden]"."""
    for key, setting in settings:
        name = f"{within}[{key}]" if within else key
        if isinstance(setting, Sweep):
            yield name, setting
        elif isinstance(setting, Mapping):
            yield from _sweeps(setting.items(), name)
        elif isinstance(setting, Schedule):
            yield from _sweeps(setting.steps.items(), name)
        elif isinstance(setting, Elimination):
            yield from _sweeps(vars(setting).items(), name)
