"""A phase of training in a back end's terms: one subject's epoch, and everyone's arrays."""

import jax
import jax.numpy as jnp
import numpy as np

from jbp.backends.interface import Indexed, Job, take
from jbp.data.sequences import Sequences
from jbp.design.conditions import Allotment, allotted
from jbp.design.pattern_arrays import PatternArrays
from jbp.design.protocol import Protocol
from jbp.learning.epoch import Epoch, Settings
from jbp.learning.subject import SubjectState
from jbp.network.losses import CrossEntropy
from jbp.results.state import Arrays, EnsembleState


def training_job(ensemble: EnsembleState) -> tuple[Epoch, Job, SubjectState]:
    """Also returns the state to start from, with room for any trials."""
    protocol = ensemble.protocol
    design = ensemble.design
    network = protocol.network
    trials = protocol.trials
    given = {"training": protocol.patterns, "validation": protocol.validation}
    allotments = {name: allotted(network, x, design) for name, x in given.items() if x is not None}
    sets = {name: ensemble.arrays_of(x, to_learn=name == "training") for name, x in allotments.items()}
    may_pad = not (trials or protocol.has_users_learning)  # a user's code might not expect padding
    if may_pad and ensemble.is_brief_phase(protocol.patterns, ensemble.planned):
        sets["training"] = sets["training"].in_a_usual_size()  # as when a vocabulary grows word by word
    batch_size = min(protocol.patterns_per_update, sets["training"].length)
    epoch = Epoch(batch_size, protocol.is_shuffled, protocol.frozen_weights, bool(protocol.stop), trials)

    presented_whole = dict(sets)
    if not any(criterion.presents_patterns for criterion in protocol.stop):
        del presented_whole["training"]
    units = sum(layer.size for layer in network.layers)
    held = 2 * sets["training"].length + sum(arrays.own_size for arrays in sets.values())
    held += max(0, ensemble.optimiser_size - network.weight_count)  # the working set allows for a momentum
    held += sum(2 * units * arrays.length * arrays.steps for arrays in presented_whole.values())

    subjects = ensemble.subjects
    if trials:
        time = (sets["training"].steps,) if isinstance(allotments["training"].patterns, Sequences) else ()
        shapes = trials.shapes(network, (sets["training"].length, *time))
        subjects = subjects._replace(
            trials={n: np.zeros((design.members, *x.shape), x.dtype) for n, x in shapes.items()}
        )
        held += 2 * sum(x.size for x in shapes.values())

    members = np.arange(design.members)
    job = Job(
        shared={name: arrays.shared for name, arrays in sets.items()},
        own=(
            design.indexed(_settings(protocol, sets, ensemble.output_origin)),
            _own_sets(sets, allotments),
            Indexed(ensemble.constants, members),
        ),
        floats=sets["training"].working_set(network, batch_size) + held,
        code=network.users_code(),
    )
    if protocol.has_users_learning:
        subject = take(subjects, 0)
        job = job.with_code_of(
            lambda shared, own: epoch.step(shared, *epoch.prepare(shared, own, _blank(subject)))
        )
    return epoch, job, subjects


def _settings(protocol: Protocol, sets: dict[str, PatternArrays], origin: Arrays) -> Settings:
    """With a quicker form of cross-entropy, if all its targets allow."""
    settings = protocol.settings._replace(origin=origin)
    names = [j for j, loss in protocol.network.losses.items() if _is_cross_entropy(loss)]
    tables = [part.table for arrays in sets.values() for part in (arrays.shared, arrays.own)]
    targets = jax.tree.leaves([table.targets.get(j) for table in tables for j in names])
    if not targets or any((d * (1 - d) > 0).any() for d in targets):
        return settings
    return jax.tree.map(
        lambda x: x.for_binary_targets() if _is_cross_entropy(x) else x, settings, is_leaf=_is_cross_entropy
    )


def _is_cross_entropy(part: object) -> bool:
    return type(part) is CrossEntropy


def _own_sets(sets: dict[str, PatternArrays], allotments: dict[str, Allotment]) -> Indexed:
    if len({allotment.dims for allotment in allotments.values()}) == 1:
        return Indexed({name: arrays.own for name, arrays in sets.items()}, allotments["training"].of_member)
    by_member = {name: take(arrays.own, allotments[name].of_member) for name, arrays in sets.items()}
    return Indexed(by_member, np.arange(len(allotments["training"].of_member)))


def _blank(subject: SubjectState) -> SubjectState:
    """So that its values are no part of the code's checksum."""
    return jax.tree.map(jnp.zeros_like, subject)
