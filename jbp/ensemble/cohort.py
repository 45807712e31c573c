"""A cohort: every subject's state in one phase of training, and what has been measured so far."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import psutil

from jbp.data.patterns import Patterns
from jbp.ensemble.design import Design
from jbp.ensemble.examples import Divided, divide
from jbp.ensemble.history import Block, dense
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.state import Status, Subject, Traits
from jbp.errors import InputError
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
    done: int = 0  # the limit on epochs that training has reached
    planned: int = 0  # the limit that it was heading for
    history: tuple[Block, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()

    @property
    def float64(self) -> bool:
        """A cohort keeps the precision that it began in."""
        return bool(self.subjects.error.dtype == np.float64)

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
            design=Design(self.design.sweeps, self.design.subjects[flags]),
            traits=take(self.traits, members),
            subjects=take(self.subjects, members),
            history=tuple(block.only(members) for block in self.history),
            snapshots=tuple(snapshot.only(members) for snapshot in self.snapshots),
        )

    def divided(self, patterns: Patterns) -> Divided:
        return divide(self.protocol.network, patterns, self.design.subjects, self.origin)


def check_memory(protocol: Protocol, design: Design, epochs: int, float64: bool) -> None:
    """Refuse a run whose results could not fit in this machine."""
    network, record = protocol.network, protocol.record
    numbers = 4 * network.weight_count + len(protocol.curves) * epochs
    check_fits(design.members * numbers, float64, "the subjects, the epochs or the size of the network")
    if record is not None:
        widths = {layer.name: layer.size for layer in network.layers} | {"pattern_error": 1}
        width = sum(widths.get(name, 0) for name in record.names)
        each = sum(2 + width * len(patterns) * patterns.steps for patterns in protocol.recorded_sets.values())
        each += sum(int(np.prod(network.shapes[name])) for name in record.weights(network))
        times = epochs // record.every + 1 if record.every else len(record.epochs(epochs))
        check_fits(design.members * (numbers + 2 * times * each), float64, "how much or how often you record")


def check_fits(numbers: int, float64: bool, remedy: str) -> None:
    needed, memory = numbers * (8 if float64 else 4), psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"The results would need {needed / 1e9:,.0f} GB, and this machine has {memory / 1e9:,.0f} GB. "
            f"Lower {remedy}."
        )
