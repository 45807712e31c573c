"""The design of an experiment: the same subjects in every cell of a grid of swept settings."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

from jbp.errors import InputError
from jbp.settings import Sweep, check_label

RESERVED = {
    "subject", "epoch", "epochs", "pattern", "time", "unit", "set", "row", "layer", "bound", "status",
    "error", "accuracy", "pattern_error", "validation_error", "last_error", "best_epoch", "recorded_epoch",
}  # fmt: skip


@dataclass(frozen=True)
class Design:
    """A member is one subject in one cell. Members are numbered cell by cell."""

    sweeps: dict[str, tuple[float, ...]]
    subjects: np.ndarray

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
    def coords(self) -> dict[str, Any]:
        return {name: list(values) for name, values in self.sweeps.items()} | {"subject": self.subjects}

    def cell_of(self, members: np.ndarray) -> np.ndarray:
        return members // len(self.subjects)

    def subject_of(self, members: np.ndarray) -> np.ndarray:
        """Places in `subjects`."""
        return members % len(self.subjects)

    def places_of(self, subjects: np.ndarray) -> np.ndarray:
        """The members that are these subjects, cell by cell. The design's subjects must be in order."""
        cells = np.arange(0, self.members, len(self.subjects))
        return (cells[:, None] + self.subjects.searchsorted(subjects)).ravel()

    def flags(self, subjects: Any) -> np.ndarray:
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

    def by_cell(self, settings: Any) -> Any:
        """Every number in `settings` with the cells on a new first axis, so that a sweep compiles nothing."""
        grid, dtype = self.shape[:-1], jnp.result_type(float)

        def spread(setting: Any) -> np.ndarray:
            if not isinstance(setting, Sweep):
                return np.broadcast_to(np.asarray(setting, dtype), (self.cells, *np.shape(setting)))
            along = [-1 if name == setting.name else 1 for name in self.sweeps]
            return np.broadcast_to(np.asarray(setting.values, dtype).reshape(along), grid).ravel()

        return jax.tree.map(spread, settings)

    def widened(self, settings: Any) -> "Design":
        """The design with a dimension for each sweep in `settings` that it does not have yet."""
        sweeps = dict(self.sweeps)
        for sweep in _sweeps(settings):
            name = str(sweep.name)
            check_label("A Sweep", name, RESERVED)
            if len(sweeps.setdefault(name, sweep.values)) != len(sweep.values):
                raise InputError(
                    f"The sweeps named {name!r} move together, so they need equally many values."
                )
        return Design(sweeps, self.subjects)

    def continued(self, settings: Any, inherited: Any) -> "Design":
        """`widened`, for a later phase or test: a new sweep must not pass for an older dimension."""
        for sweep in set(_sweeps(settings)) - set(_sweeps(inherited)):
            if self.sweeps.get(str(sweep.name), sweep.values) != sweep.values:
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


def _sweeps(settings: Any) -> list[Sweep]:
    """In the order that the user wrote them, where JAX would sort a dictionary's keys."""
    sweeps: list[Sweep] = []
    for leaf in jax.tree.leaves(settings, is_leaf=lambda node: isinstance(node, dict)):
        sweeps += _sweeps(list(leaf.values())) if isinstance(leaf, dict) else [leaf] * isinstance(leaf, Sweep)
    return sweeps
