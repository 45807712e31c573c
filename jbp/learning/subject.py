"""What compiled code knows about one subject. Outside it, every array has a first axis of members."""

from enum import IntEnum
from typing import Any, NamedTuple

Numbers = Any  # one subject's array of JAX's inside compiled code, and all members' array of NumPy's outside


class Status(IntEnum):
    LIMIT = 0  # still learning when its epochs ran out
    CONVERGED = 1
    DIVERGED = 2


class Best(NamedTuple):
    """The epoch with the lowest error on the validation patterns."""

    params: dict[str, Numbers]
    error: Numbers
    epoch: Numbers


class SubjectState(NamedTuple):
    """All that changes as a subject learns. Lists of arrays can be saved without the code that made them."""

    params: dict[str, Numbers]
    optimiser: list[Numbers]  # the leaves of the optax state
    memory: list[Numbers]  # the leaves of what the stopping criteria remember
    epoch: Numbers  # epochs completed in this phase
    status: Numbers
    error: Numbers  # of the last epoch
    best: Best | None  # kept for early stopping
    trials: dict[str, Numbers] | None = None  # the last epoch's, while they are being recorded


class SubjectConstants(NamedTuple):
    """All that is fixed about a subject for one phase."""

    order_key: Numbers
    noise_key: Numbers
    age: Numbers  # epochs in earlier phases, from which its random draws go on
    rule_age: Numbers  # those of them under the present rule, from which its schedules go on
    optimiser_age: Numbers  # those of them since the optimiser's state, such as its momentum, began afresh
    pattern_age: Numbers  # those of them with the present patterns, from which a curriculum goes on
    scaling: dict[str, tuple[Numbers, Numbers]]  # by standardised layer: the means, and 1 / the deviations
    intact: dict[str, Numbers]  # by layer or array of weights, false for what is lesioned or was never wired
