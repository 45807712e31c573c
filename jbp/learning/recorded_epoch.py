"""An epoch together with the measures that a back end may take between one and the next."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jbp.learning.epoch import Epoch
from jbp.learning.measurement import Measurement
from jbp.learning.subject import Status, SubjectState

PARTS = 3  # of a subject's own arrays, for the epoch and for each set


@dataclass(frozen=True)
class RecordedEpoch:
    """See `backends.interface.Program`. Its arguments are the epoch's, and then each pattern set's."""

    epoch: Epoch
    measurement: Measurement  # taken on each set of patterns
    weights: tuple[str, ...]

    @property
    def can_stop(self) -> bool:
        return self.epoch.can_stop

    def prepare(self, shared: PyTree, own: PyTree, subject: SubjectState) -> tuple[PyTree, SubjectState]:
        prepared, subject = self.epoch.prepare(shared[0], own[:PARTS], subject)
        return [prepared, *(own[n : n + PARTS] for n in range(PARTS, len(own), PARTS))], subject

    def step(
        self, shared: PyTree, own: PyTree, subject: SubjectState
    ) -> tuple[SubjectState, dict[str, Array]]:
        return self.epoch.step(shared[0], own[0], subject)

    def observe(self, shared: PyTree, own: PyTree, subject: SubjectState) -> tuple[PyTree, list[PyTree]]:
        """The recorded weights, and each set's measures or the last epoch's trials."""
        has_diverged = subject.status == Status.DIVERGED.value
        params = {name: jnp.where(has_diverged, jnp.nan, w) for name, w in subject.params.items()}
        measured = [self.measurement(shared[n], own[n] + (params,)) for n in range(1, len(shared))]
        return [params[name] for name in self.weights], [subject.trials] if self.epoch.trials else measured

    def is_running(self, subject: SubjectState) -> Array:
        return self.epoch.is_running(subject)
