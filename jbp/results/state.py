"""Every subject's state in one phase of training, and what has been measured so far. It never changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jbp.backends.choice import BackendName
from jbp.backends.interface import take
from jbp.data.coding import Coding
from jbp.data.patterns import Patterns
from jbp.design.conditions import Allotment, Conditions, most_steps
from jbp.design.grid import Design
from jbp.design.pattern_arrays import PatternArrays, pattern_arrays
from jbp.design.protocol import Protocol
from jbp.design.standardisation import training_means
from jbp.errors import InputError
from jbp.learning.subject import Status, SubjectConstants, SubjectState
from jbp.results.history import Block, dense

Arrays = dict[str, np.ndarray]  # each with a first axis of members

MANY_PHASES = 2
BRIEF = 2e9  # multiplications in forward passes


class Snapshot(NamedTuple):
    """What a `Record` took at one epoch."""

    epoch: int
    weights: Arrays
    sets: dict[str, Arrays]

    def only(self, members: np.ndarray) -> Snapshot:
        sets = {name: take(measures, members) for name, measures in self.sets.items()}  # in their own order
        return Snapshot(self.epoch, take(self.weights, members), sets)


@dataclass(frozen=True, eq=False, kw_only=True)
class EnsembleState:
    protocol: Protocol
    design: Design
    seed: int
    phase: int  # how many came before
    origin: dict[str, np.ndarray]  # see `fit_scaling`
    constants: SubjectConstants
    subjects: SubjectState
    coding: Coding | None  # of the file that its patterns came from
    lineage: str | None  # a checksum of all that came before this phase; None if an old file did not say
    backend: BackendName | None = None  # that last trained it
    asked_backend: BackendName | None = None  # if the user chose one
    done: int = 0  # the limit on epochs that training has reached
    planned: int = 0  # the limit that it was heading for
    history: tuple[Block, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()

    @property
    def float64(self) -> bool:
        """An ensemble keeps the precision that it began in."""
        return bool(self.subjects.error.dtype == np.float64)

    @property
    def optimiser_size(self) -> int:
        """The numbers in one member's optimiser."""
        return sum(x[0].size for x in self.subjects.optimiser)

    @property
    def output_origin(self) -> dict[str, np.ndarray]:
        """What was taken off each output layer's targets, where that is not 0."""
        return {j: x for j, x in self.origin.items() if j in self.protocol.network.losses and x.any()}

    def params(self) -> Arrays:
        """Every member's weights, or with early stopping its best.

        A diverged subject's are NaN, unless they are the best of the epochs before it diverged.
        """
        diverged = self.subjects.status == Status.DIVERGED
        if best := self.subjects.best:
            return nan_where(diverged & (best.epoch == 0), best.params)
        return nan_where(diverged, self.subjects.params)

    @property
    def epochs(self) -> range:
        """Counted from 0, up to the last that any member ran."""
        return range(int(self.subjects.epoch.max()))

    def curves(self, part: slice = slice(None)) -> Arrays:
        """The history as (member, epoch), for that part of the epochs."""
        like = self.subjects.error
        return {name: dense(self.history, name, like, self.epochs[part]).T for name in self.protocol.curves}

    def only(self, flags: np.ndarray) -> EnsembleState:
        """The flagged subjects, in every cell."""
        members = np.flatnonzero(flags[self.design.subject_of(np.arange(self.design.members))])
        return replace(
            self,
            design=self.design.only(flags),
            constants=take(self.constants, members),
            subjects=take(self.subjects, members),
            history=tuple(block.only(members) for block in self.history),
            snapshots=tuple(snapshot.only(members) for snapshot in self.snapshots),
        )

    def is_brief_phase(self, patterns: Conditions, passes: int) -> bool:
        """Whether phases seem to be many, and this work on the patterns is quicker than compiling it."""
        products = self.design.members * passes * most_steps(patterns) * self.protocol.network.products
        return self.phase >= MANY_PHASES and products < BRIEF

    def arrays_of(self, allotment: Allotment, *, to_learn: bool = False) -> PatternArrays:
        network = self.protocol.network
        arrays = pattern_arrays(network, allotment.patterns, allotment.owners, self.origin, to_learn)
        if not (allotment.patterns.gaps and network.plain_inputs):
            return arrays
        if allotment.dims != ("subject",):
            raise InputError("Gaps cannot be filled in a Sweep of sets. Fill them in first.")
        shared = arrays.shared._replace(fills=dict.fromkeys(self.fills))  # type: ignore[arg-type]
        return arrays._replace(shared=shared, own=arrays.own._replace(fills=self.fills))  # type: ignore[arg-type]

    @cached_property
    def fills(self) -> dict[str, np.ndarray]:
        """By input layer, each subject's mean of each unit over its own training patterns."""
        network = self.protocol.network
        subjects = self.design.subjects
        by_cell = [mean.reshape(self.design.cells, -1) for mean, _ in self.constants.scaling.values()]
        patterns = self.protocol.patterns
        if not isinstance(patterns, Patterns) or any((means != means[0]).any() for means in by_cell):
            raise InputError("Gaps cannot be filled under a Sweep of training sets. Fill them in first.")
        means = {name: mean[: len(subjects)] for name, (mean, _) in self.constants.scaling.items()}
        return {
            layer.name: means[layer.name]
            if layer.name in means
            else training_means(network, patterns, subjects, layer.name).astype(self.subjects.error.dtype)
            for layer in network.plain_inputs
        }


def nan_where(flags: np.ndarray, params: Arrays) -> Arrays:
    """The weights, with NaN for the flagged members."""
    if not flags.any():
        return params
    return {name: np.where(flags, np.nan, w.T).T for name, w in params.items()}
