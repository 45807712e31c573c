"""The design of an experiment: the same subjects in every cell of a grid of swept settings."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import PyTree
from numpy.typing import ArrayLike

from jbp.backends.interface import Indexed
from jbp.errors import InputError
from jbp.learning.penalties import Elimination
from jbp.settings import RESULT_NAMES, Free, PerSubject, Schedule, Sweep, check_label, check_name

Named = Collection[tuple[Any, Any]]  # settings, each after its name


@dataclass(frozen=True)
class Design:
    """A member is one subject in one cell. Members are numbered cell by cell."""

    sweeps: dict[str, tuple[Any, ...]]
    subjects: np.ndarray
    # Where settings share a dimension but not its values: by setting, that dimension and its own values.
    tied: dict[str, tuple[str, tuple[float, ...]]] = field(default_factory=dict)
    individual: dict[str, np.ndarray] = field(default_factory=dict)  # by `PerSubject`, the subjects' values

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
        coords |= {name: ("subject", values) for name, values in self.individual.items()}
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

    def only(self, flags: np.ndarray) -> Design:
        individual = {name: values[flags] for name, values in self.individual.items()}
        return replace(self, subjects=self.subjects[flags], individual=individual)

    def along(self, dim: str) -> np.ndarray:
        """Each member's place along a sweep's dimension."""
        shape = [-1 if name == dim else 1 for name in self.dims]
        return np.broadcast_to(np.arange(len(self.sweeps[dim])).reshape(shape), self.shape).ravel()

    def place_of_cell(self, cell: Mapping[str, float | str]) -> tuple[int, ...]:
        """The index into the sweeps' dimensions of a cell that is named by its values."""
        for name in cell:
            check_name("swept setting", name, self.sweeps)
        place = []
        for name, values in self.sweeps.items():
            if (found := _place_of(cell.get(name), values)) is None:
                shown = [repr(value) if isinstance(value, str) else f"{value:g}" for value in values]
                raise InputError(
                    f"Give a value for each swept setting. The run tried {name} at {', '.join(shown)}; "
                    f"choose one, as in `{name}={shown[0]}`."
                )
            place.append(found)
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

    def by_member(self, settings: PyTree) -> PyTree:
        """Every number in `settings`, with the members on a new first axis."""
        return self._spread(settings, len(self.subjects))

    def indexed(self, settings: PyTree) -> Indexed:
        """The settings as a back end takes them: as arrays, so that another value compiles nothing."""
        members = np.arange(self.members)
        if self.individual and any(isinstance(x, PerSubject) for x in jax.tree.leaves(settings)):
            return Indexed(self.by_member(settings), members)
        return Indexed(self._spread(settings, 1), self.cell_of(members))

    def widened(self, settings: Named, inherited: Named = ()) -> Design:
        """The design with a dimension for each new sweep, and a coordinate for each new `PerSubject`."""
        known = {setting for _, setting in _sweeps(inherited)}
        individual = dict(self.individual)
        for setting in (x for _, x in _sweeps(settings) if isinstance(x, PerSubject) and x not in known):
            check_label("A PerSubject", name := str(setting.name), RESULT_NAMES)
            own = self._of_subjects(setting)
            if not np.array_equal(individual.setdefault(name, own), own):
                raise InputError(
                    f"The subjects already have other values called {name!r}. "
                    'Give these a name of their own: PerSubject(values, name="...").'
                )

        sweeps = dict(self.sweeps)
        swept = [(name, x) for name, x in _sweeps(settings) if not isinstance(x, PerSubject)]
        for _, sweep in swept:
            check_label("A Sweep", name := str(sweep.name), RESULT_NAMES)
            values = sweeps.setdefault(name, sweep.values)
            if len(values) != len(sweep.values) or (sweep.sets and values != sweep.values):
                raise InputError(
                    f"The sweeps named {name!r} move together, so they need equally many values, and "
                    'conditions the same names. To cross them, name them apart: Sweep(values, name="...").'
                )
        tied = dict(self.tied)
        uneven = {sweep.name for _, sweep in swept if sweep.values != sweeps[str(sweep.name)]}
        for label, sweep in swept:
            is_own_label = sweep.sets or (label, sweep.values) == (sweep.name, sweeps[str(sweep.name)])
            if sweep.name in uneven and not is_own_label:
                tied[f"{label}[{sweep.name}]" if label in sweeps else label] = str(sweep.name), sweep.values
        for name in individual.keys() & {*sweeps, *tied}:
            raise InputError(f'A Sweep and a PerSubject are both called {name!r}. Give one name="...".')
        return Design(sweeps, self.subjects, tied, individual)

    def continued(self, settings: Named, inherited: Named) -> Design:
        """`widened`, for a later phase or test: a new sweep must not pass for an older dimension."""
        known = {sweep for _, sweep in _sweeps(inherited) if not isinstance(sweep, PerSubject)}
        known |= {Sweep(values, dim) for dim, values in self.tied.values()}
        for _, sweep in _sweeps(settings):
            is_new = not isinstance(sweep, PerSubject) and sweep not in known
            if is_new and self.sweeps.get(str(sweep.name), sweep.values) != sweep.values:
                raise InputError(
                    f"The run already has a dimension {sweep.name!r}, with other values. "
                    'Give the new sweep a name of its own: Sweep(values, name="...").'
                )
        return self.widened(settings, inherited)

    def members_in(self, narrower: Design) -> np.ndarray:
        """For each member, the one that it stems from in a design that this one widens."""
        members = np.arange(self.members)
        earlier_cell = self.cell_of(members) // (self.members // narrower.members)
        return earlier_cell * len(self.subjects) + self.subject_of(members)

    def _of_subjects(self, setting: PerSubject) -> np.ndarray:
        values = np.array(setting.values)
        if setting.subjects is not None:
            places = pd.Index(setting.subjects).get_indexer(pd.Index(self.subjects))
            for lacking in self.subjects[places < 0]:
                raise InputError(f"PerSubject has no value of {setting.name} for subject {lacking}.")
            return values[places]
        if len(values) > self.subjects.max():
            return values[self.subjects]
        if len(values) != len(self.subjects):
            raise InputError(
                f"There are {len(self.subjects):,} subjects, but PerSubject has {len(values):,} values of "
                f"{setting.name}."
            )
        return values

    def _spread(self, settings: PyTree, subjects: int) -> PyTree:
        """With a first axis that runs through so many subjects in each cell."""
        shape = *self.shape[:-1], subjects
        dtype = jnp.result_type(float)

        def spread(setting: Sweep | ArrayLike) -> np.ndarray:
            if isinstance(setting, jax.core.Tracer):
                raise InputError("jbp.train cannot run under jit, vmap or grad. Use jbp.learner there.")
            if not isinstance(setting, Sweep):
                return np.broadcast_to(np.asarray(setting, dtype), (math.prod(shape), *np.shape(setting)))
            if isinstance(setting, PerSubject):
                return np.tile(self.individual[str(setting.name)].astype(dtype), self.cells)
            along = [-1 if name == setting.name else 1 for name in self.dims]
            return np.broadcast_to(np.asarray(setting.values, dtype).reshape(along), shape).ravel()

        return jax.tree.map(spread, settings)


def individual_settings(settings: Named) -> list[PerSubject]:
    return [setting for _, setting in _sweeps(settings) if isinstance(setting, PerSubject)]


def _place_of(wanted: float | str | None, values: tuple[Any, ...]) -> int | None:
    if wanted in values:
        return values.index(wanted)
    if wanted is None or isinstance(wanted, str) or isinstance(values[0], str):
        return None
    nearest = int(np.abs(np.subtract(values, wanted)).argmin())
    return nearest if np.isclose(values[nearest], wanted, rtol=1e-5, atol=0) else None


def _sweeps(settings: Named, within: str = "") -> Iterator[tuple[str, Sweep]]:
    """Each sweep in the order written, after its setting's name, such as "noise[hidden]"."""
    for key, setting in settings:
        name = f"{within}[{key}]" if within else key
        if isinstance(setting, Free):
            raise InputError(f"{name} is {setting}, which is for jbp.fit. To try some values, use jbp.Sweep.")
        if isinstance(setting, Sweep):
            yield name, setting
        elif isinstance(setting, Mapping):
            yield from _sweeps(setting.items(), name)
        elif isinstance(setting, Schedule):
            yield from _sweeps(setting.steps.items(), name)
        elif isinstance(setting, Elimination):
            yield from _sweeps(vars(setting).items(), name)
