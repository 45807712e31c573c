"""`jbp.train`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import optax
from numpy.typing import ArrayLike

from jbp.data.patterns import Patterns, subject_numbers
from jbp.ensemble.design import Design
from jbp.ensemble.driver import Checkpoint
from jbp.ensemble.phases import first_phase
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.recording import Record
from jbp.ensemble.run import Amounts, PathLike, Run, trained
from jbp.errors import InputError
from jbp.learning.rule import Rule
from jbp.learning.stopping import Criterion
from jbp.network.graph import Network
from jbp.settings import check_count


def train(
    network: Network,
    patterns: Patterns,
    rule: Rule | optax.GradientTransformation,
    *,
    epochs: int,
    subjects: int | Iterable[int] | None = None,
    seed: int = 0,
    batch_size: int | Literal["all"] | None = None,
    shuffle: bool = True,
    stop: Criterion | Sequence[Criterion] = (),
    validation: Patterns | None = None,
    weights: Mapping[str, ArrayLike] | None = None,
    standardise: bool | Collection[str] | None = False,
    noise: Amounts | None = None,
    frozen: Collection[str] = (),
    record: Record | None = None,
    checkpoint: Checkpoint | PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Train an ensemble of networks, each an independent subject.

    Args:
        network: from `jbp.mlp`, `jbp.elman` or `jbp.Network`.
        patterns: the training `Patterns` or `Sequences`, shared or particular to each subject.
        rule: one of jbp's, such as `jbp.momentum(0.1, 0.9)`, or an optax optimiser.
        epochs: the limit. With no criterion to `stop` them, all subjects run every epoch.
        subjects: how many, or a list of their numbers. Subject k is the same in any ensemble. By default,
            those that the patterns belong to, or else one.
        seed: with a subject's number, fixes all its random draws.
        batch_size: patterns to each update: 1 is sequential mode, and "all" is batch mode. By default 1,
            except for rules that are made for batch mode, such as `jbp.rprop`.
        shuffle: whether each subject gets a fresh order in each epoch, or the order given.
        stop: criteria. A subject converges when it meets any of them.
        validation: patterns scored after every epoch, for the history and for `jbp.early_stopping`.
        weights: starting values for any of the arrays in `network.shapes`, for all subjects or for each.
        standardise: z-score the inputs, for each subject from its own training patterns. The run does the
            same to any later patterns. Or name the layers: inputs, and linear outputs too.
        noise: the standard deviation of Gaussian noise while learning, by name: on what a layer sends, afresh
            for each presentation, or on an array of weights, afresh for each batch.
        frozen: arrays of weights that do not learn. A layer's name stands for all its weights and biases.
        record: measures to take on a schedule.
        checkpoint: a new file to save the run to every minute, or a `jbp.Checkpoint`.
        progress: whether a long run shows a bar. It is shown only on a terminal.
    """
    asked: Any = network, patterns, rule, batch_size, shuffle, stop, validation, noise, frozen, record
    protocol = Protocol(*asked).checked()
    design = Design({}, _subjects(subjects, patterns)).widened(protocol.numbers)
    seed = check_count("seed", seed, least=0, most=2**63 - 1)
    epochs = check_count("epochs", epochs, least=0)
    cohort = first_phase(protocol, design, seed, epochs, {} if weights is None else weights, standardise)
    return trained(cohort, epochs, checkpoint, progress)


def _subjects(subjects: int | Iterable[int] | None, patterns: Patterns) -> np.ndarray:
    if subjects is None:
        return subject_numbers(1) if patterns.subjects is None else patterns.subjects
    numbers = subject_numbers(subjects)
    owners = len(numbers) if patterns.subjects is None else len(patterns.subjects)
    if not isinstance(subjects, Iterable) and owners != len(numbers):
        raise InputError(f"The patterns belong to {owners:,} subjects, but subjects={subjects}.")
    return numbers
