"""A cohort: every subject's state in one phase of training, and what has been measured so far."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jbp.data.coding import Coding
from jbp.data.patterns import Patterns
from jbp.ensemble.design import Design
from jbp.ensemble.examples import Divided, divide
from jbp.ensemble.history import Block, dense
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.state import Status, Subject, Traits
from jbp.hardware.tiles import take


class Snapshot(NamedTuple):
    """What a `Record` took at one epoch. Each array has a first axis of members."""

    epoch: int
    weights: dict[str, np.ndarray]
    sets: dict[str, dict[str, np.ndarray]]

    def only(self, members: np.ndarray) -> "Snapshot":
        sets = {name: take(measures, members) for name, measures in self.sets.items()}  # in their own order
        return Snapshot(self.epoch, take(self.weights, members), sets)


@dataclass(frozen=True, eq=False)
class Cohort:
    protocol: Protocol
    design: Design
    seed: int
    phase: int  # how many came before
    origin: dict[str, np.ndarray]  # see `fit_scaling`
    traits: Traits
    subjects: Subject
    coding: Coding | None  # of the file that its patterns came from
    lineage: str | None  # a checksum of all that came before this phase; None if an old file did not say
    done: int = 0  # the limit on epochs that training has reached
    planned: int = 0  # the limit that it was heading for
    history: tuple[Block, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()

    @property
    def float64(self) -> bool:
        """A cohort keeps the precision that it began in."""
        return bool(self.subjects.error.dtype == np.float64)

    @property
    def state_size(self) -> int:
        """The numbers in one member's optimiser."""
        return sum(x[0].size for x in self.subjects.learner.optimiser)

    def params(self, *, best: bool = True) -> dict[str, Any]:
        """Every member's weights: with early stopping its best, unless told otherwise.

        A diverged subject's are NaN, unless they are the best of the epochs before it diverged.
        """
        subjects = self.subjects
        params, diverged = subjects.learner.params, subjects.status == Status.DIVERGED
        if best and subjects.best:
            params, diverged = subjects.best.params, diverged & (subjects.best.epoch == 0)
        return {name: np.where(diverged, np.nan, w.T).T for name, w in params.items()}

    def curves(self) -> dict[str, np.ndarray]:
        """The history as (member, epoch), up to the last epoch that any member ran."""
        last = int(self.subjects.epoch.max())
        return {name: dense(self.history, name, self.subjects.error, last).T for name in self.protocol.curves}

    def only(self, flags: np.ndarray) -> "Cohort":
        """The flagged subjects, in every cell."""
        members = np.flatnonzero(flags[self.design.subject_of(np.arange(self.design.members))])
        return replace(
            self,
            design=replace(self.design, subjects=self.design.subjects[flags]),
            traits=take(self.traits, members),
            subjects=take(self.subjects, members),
            history=tuple(block.only(members) for block in self.history),
            snapshots=tuple(snapshot.only(members) for snapshot in self.snapshots),
        )

    def divided(self, patterns: Patterns, *, to_learn: bool = False) -> Divided:
        return divide(self.protocol.network, patterns, self.design.subjects, self.origin, to_learn)
