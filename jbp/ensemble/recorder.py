"""Take what a `Record` asks for, at the epochs when it is due."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import PyTree

from jbp.backends.hosts import Hosts
from jbp.backends.interface import Job, Program
from jbp.learning.epoch import Epoch
from jbp.learning.measurement import Measurement
from jbp.learning.recorded_epoch import PARTS, RecordedEpoch
from jbp.learning.subject import Status, SubjectState
from jbp.results.memory import check_fits
from jbp.results.probing import Prober
from jbp.results.state import EnsembleState, Snapshot, nan_where
from jbp.results.trials import TRIALS

MOST_PAUSES = 12  # for so few, pausing takes less time than compiling the measures into the loop


class Recorder:
    def __init__(self, start: EnsembleState, hosts: Hosts) -> None:
        network = start.protocol.network
        record = start.protocol.record
        self.hosts = hosts
        self.is_in_program = False
        self.members = start.design.members
        self.planned = start.planned
        self.float64 = start.float64
        self.snapshots = list(start.snapshots)
        self.due = record.epochs(start.planned) if record else np.zeros(0, int)
        self.weights = record.weights(network) if record else []
        self.trials = start.protocol.trials
        self.measurement = record.measurement(network) if record else Measurement(())
        self.probers = {
            name: Prober(start, x, self.measurement) for name, x in start.protocol.recorded_sets.items()
        }

    @property
    def knows_its_size(self) -> bool:
        """A user's measure must be taken once, and found to fit, before it is taken many times over."""
        return bool(self.snapshots or self.trials)

    def along_with(self, epoch: Epoch, job: Job) -> tuple[Program, Job]:
        """Training that can also take the measures, if they are due too often to pause for."""
        if len(self.due) <= MOST_PAUSES or self.hosts.count > 1:
            return epoch, job
        self.is_in_program = True
        jobs = [prober.job for prober in self.probers.values()]
        return RecordedEpoch(epoch, self.measurement, tuple(self.weights)), Job(
            shared=[job.shared, *(each.shared for each in jobs)],
            own=(*job.own, *(part for each in jobs for part in each.own[:PARTS])),
            floats=job.floats + sum(each.floats for each in jobs),
            code=job.code + "".join(each.code for each in jobs),
        )

    def due_within(self, done: int, steps: int) -> np.ndarray:
        return self.due[self.due.searchsorted(done, "right") : self.due.searchsorted(done + steps, "right")]

    def keep(self, epochs: np.ndarray, observed: PyTree, last_learned: int) -> None:
        """What `RecordedEpoch.observe` gave at these epochs, for as long as any subject was learning."""
        if not len(epochs):
            return
        arrays, measures = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), observed)
        weights = dict(zip(self.weights, arrays, strict=True))
        if self.trials:
            sets = {TRIALS: measures[0]}
        else:
            by_set = zip(self.probers.items(), measures, strict=True)
            sets = {name: prober.finished(x) for (name, prober), x in by_set}
        for n, epoch in enumerate(epochs.tolist()):
            if self._last_epoch < last_learned:
                rows = slice(n * self.members, (n + 1) * self.members)
                now = {
                    name: {what: x[rows] for what, x in measured.items()} for name, measured in sets.items()
                }
                self.snapshots.append(Snapshot(epoch, {name: w[rows] for name, w in weights.items()}, now))

    @property
    def _last_epoch(self) -> int:
        if self.snapshots:
            return self.snapshots[-1].epoch
        return 0 if self.trials else -1  # there are no trials before the first epoch

    def next_epoch(self, done: int) -> int:
        """The next at which training must pause: to be recorded, or at its end."""
        place = self.due.searchsorted(done, "right")
        return int(self.due[place]) if place < len(self.due) else self.planned

    def record_if_due(self, epoch: int, read: Callable[[], SubjectState]) -> None:
        if self.due.searchsorted(epoch) == self.due.searchsorted(epoch, "right"):
            return
        subjects = read()
        if self._last_epoch >= subjects.epoch.max():  # none has learned since
            return
        if subjects.trials:
            self.snapshots.append(Snapshot(epoch, {}, {TRIALS: subjects.trials}))
            return
        params = nan_where(subjects.status == Status.DIVERGED, subjects.params)
        measured = {name: prober(params, self.hosts) for name, prober in self.probers.items()}
        if not self.snapshots:  # the size of a user's own measure is known only now
            numbers = sum(x.size for x in jax.tree.leaves(measured))
            check_fits(2 * numbers * len(self.due), self.float64, "how much or how often you record")
        self.snapshots.append(Snapshot(epoch, {name: params[name] for name in self.weights}, measured))
