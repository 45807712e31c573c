"""A phase of training in a back end's terms: one subject's epoch, and everyone's arrays."""

import jax
import jax.numpy as jnp
import numpy as np

from jbp.backends.interface import Indexed, Job, take
from jbp.learning.epoch import Epoch
from jbp.learning.subject import SubjectState
from jbp.results.state import EnsembleState


def training_job(ensemble: EnsembleState) -> tuple[Epoch, Job]:
    protocol = ensemble.protocol
    design = ensemble.design
    network = protocol.network
    sets = {"training": ensemble.arrays_of(protocol.patterns, to_learn=True)}
    if ensemble.is_brief_phase(
        protocol.patterns, ensemble.planned
    ):  # as when a vocabulary grows word by word
        sets["training"] = sets["training"].in_a_usual_size()
    if protocol.validation is not None:
        sets["validation"] = ensemble.arrays_of(protocol.validation)
    batch_size = min(protocol.patterns_per_update, sets["training"].length)
    epoch = Epoch(batch_size, protocol.shuffle, protocol.frozen_weights, can_stop=bool(protocol.stop))

    presented_whole = dict(sets)
    if not any(criterion.presents_patterns for criterion in protocol.stop):
        del presented_whole["training"]
    units = sum(layer.size for layer in network.layers)
    held = 2 * sets["training"].length + sum(arrays.own_size for arrays in sets.values())
    held += max(0, ensemble.optimiser_size - network.weight_count)  # the working set allows for a momentum
    held += sum(2 * units * arrays.length * arrays.steps for arrays in presented_whole.values())

    members = np.arange(design.members)
    job = Job(
        shared={name: arrays.shared for name, arrays in sets.items()},
        own=(
            Indexed(design.by_cell(protocol.settings), design.cell_of(members)),
            Indexed({name: arrays.own for name, arrays in sets.items()}, design.subject_of(members)),
            Indexed(ensemble.constants, members),
        ),
        floats=sets["training"].working_set(network, batch_size) + held,
        code=network.users_code(),
    )
    if protocol.has_users_learning:
        subject = take(ensemble.subjects, 0)
        job = job.with_code_of(
            lambda shared, own: epoch.step(shared, *epoch.prepare(shared, own, _blank(subject)))
        )
    return epoch, job


def _blank(subject: SubjectState) -> SubjectState:
    """So that its values are no part of the code's checksum."""
    return jax.tree.map(jnp.zeros_like, subject)
