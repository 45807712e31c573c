"""Take what a `Record` asks for, at the epochs when it is due."""

from collections.abc import Callable

import jax
import numpy as np

from jbp.backends.hosts import Hosts
from jbp.learning.subject import Status, SubjectState
from jbp.results.memory import check_fits
from jbp.results.probing import Prober
from jbp.results.state import EnsembleState, Snapshot, nan_where


class Recorder:
    def __init__(self, start: EnsembleState, hosts: Hosts) -> None:
        network = start.protocol.network
        record = start.protocol.record
        self.hosts = hosts
        self.planned = start.planned
        self.float64 = start.float64
        self.snapshots = list(start.snapshots)
        self.due = record.epochs(start.planned) if record else np.zeros(0, int)
        self.weights = record.weights(network) if record else []
        self.probers = {
            name: Prober(start, patterns, record.responses(network), record.measures, {})
            for name, patterns in start.protocol.recorded_sets.items()
            if record
        }

    def next_epoch(self, done: int) -> int:
        """The next at which training must pause: to be recorded, or at its end."""
        place = self.due.searchsorted(done, "right")
        return int(self.due[place]) if place < len(self.due) else self.planned

    def record_if_due(self, epoch: int, read: Callable[[], SubjectState]) -> None:
        if self.due.searchsorted(epoch) == self.due.searchsorted(epoch, "right"):
            return
        subjects = read()
        if self.snapshots and self.snapshots[-1].epoch >= subjects.epoch.max():  # none has learned since
            return
        params = nan_where(subjects.status == Status.DIVERGED, subjects.params)
        measured = {name: prober(params, self.hosts) for name, prober in self.probers.items()}
        if not self.snapshots:  # the size of a user's own measure is known only now
            numbers = sum(x.size for x in jax.tree.leaves(measured))
            check_fits(2 * numbers * len(self.due), self.float64, "how much or how often you record")
        self.snapshots.append(Snapshot(epoch, {name: params[name] for name in self.weights}, measured))
