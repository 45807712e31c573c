"""What the training loop knows about one subject. Outside it, each array has a first axis of members."""

from enum import IntEnum
from typing import Any, NamedTuple

from jbp.ensemble.examples import Scaling
from jbp.learning.rule import Rule
from jbp.learning.step import Learner
from jbp.learning.stopping import Criterion
from jbp.network.backprop import Params


class Status(IntEnum):
    LIMIT = 0  # still learning when its epochs ran out
    CONVERGED = 1
    DIVERGED = 2


class Best(NamedTuple):
    params: Params
    error: Any
    epoch: Any


class Subject(NamedTuple):
    """All that changes as a subject learns."""

    learner: Learner  # outside the loop, the optimiser's state is a flat list of arrays
    epoch: Any  # epochs completed in this phase
    status: Any
    error: Any  # of the last epoch
    best: Best | None  # kept for early stopping


class Traits(NamedTuple):
    """All that is fixed about a subject for one phase."""

    order_key: Any
    noise_key: Any
    age: Any  # epochs in earlier phases, from which its random draws go on
    rule_age: Any  # those of them under the present rule, from which its schedules go on
    optimiser_age: Any  # those of them since the optimiser's state, such as its momentum, began afresh
    scaling: Scaling
    intact: dict[str, Any]  # see `Model`


class Settings(NamedTuple):
    """The numbers that a sweep may vary while subjects learn."""

    rule: Rule
    criteria: tuple[Criterion, ...]
    noise: dict[str, Any]


class Sets(NamedTuple):
    training: Any
    validation: Any
