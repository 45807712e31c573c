"""Train an ensemble in rounds of epochs. Between rounds it can be recorded, saved or left."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jbp.backends import choice
from jbp.backends.hosts import Hosts
from jbp.backends.interface import Advanced, Population
from jbp.ensemble.job import training_job
from jbp.ensemble.recorder import Recorder
from jbp.learning.subject import Status
from jbp.results.history import Block, SpillFile
from jbp.results.state import EnsembleState

ROUND_FLOATS = 2**26  # of history


class Rounds:
    """Training under way, from `start` towards its planned epochs. `start` itself never changes."""

    def __init__(self, start: EnsembleState, hosts: Hosts) -> None:
        self.start = start
        self.hosts = hosts
        self.done = start.done
        self.backend = start.backend or choice.first_choice(start.asked_backend)
        self.status = start.subjects.status
        self.history = list(start.history)
        self.spill = SpillFile()
        self.population: Population | None = None  # made when it is first needed, since that compiles
        self.recorder = Recorder(start, hosts)
        self.recorder.record_if_due(start.done, lambda: start.subjects)

    @property
    def finished(self) -> bool:
        return self.done == self.start.planned

    def advance(self, progress: Callable[[int], None]) -> None:
        """One round. `progress` is told of work done or no longer needed, in epochs times members."""
        planned = self.start.planned
        next_stop = self.recorder.next_epoch(self.done)
        if not (running := int(np.count_nonzero(self.status == Status.LIMIT))):
            self.recorder.record_if_due(next_stop, lambda: self.ensemble().subjects)  # how they all ended
            self.done = planned
            return
        population = self._population()
        observes = population.observes and self.recorder.is_in_program and self.recorder.knows_its_size
        end = planned if observes else next_stop
        length = min(population.round_length(self.done), max(1, ROUND_FLOATS // running), end - self.done)
        due = self.recorder.due_within(self.done, length if observes else 0)
        advanced = population.advance(length, progress, (due - self.done).tolist())
        epochs, self.status = population.read(lambda subjects: (subjects.epoch, subjects.status))
        self.history.append(self._block(advanced, epochs))
        self.done += length
        progress(int(np.count_nonzero(self.status[advanced.members])) * (planned - self.done))
        if observes:
            self.recorder.keep(due, advanced.observed, epochs.max())
        else:
            self.recorder.record_if_due(
                self.done, lambda: population.read(lambda x: x._replace(optimiser=[], best=None))
            )

    def ensemble(self) -> EnsembleState:
        """As it now stands. Across hosts, every process must ask."""
        population = self.population
        return replace(
            self.start,
            subjects=population.read(lambda x: x._replace(trials=None))
            if population
            else self.start.subjects,
            backend=self.backend,
            done=self.done,
            history=tuple(self.history),
            snapshots=tuple(self.recorder.snapshots),
        )

    def _population(self) -> Population:
        if self.population is None:
            start = self.start
            epoch, job, subjects = training_job(start)
            program, job = self.recorder.along_with(epoch, job)
            curves = tuple(start.protocol.curves)
            self.backend, self.population = choice.start(
                program, job, subjects, curves, start.asked_backend, self.hosts
            )
        return self.population

    def _block(self, advanced: Advanced, epochs: np.ndarray) -> Block:
        """The round's history. A member's ends when it stops, or before the epoch in which it diverged."""
        members, curves, _ = advanced
        lengths = epochs[members] - (self.status[members] == Status.DIVERGED) - self.done
        kept = {name: self.spill.keep(curve) for name, curve in curves.items()}
        return Block(self.done, members, kept, lengths if (lengths < len(curves["error"])).any() else None)
