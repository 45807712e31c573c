"""When a subject has finished learning. Each subject is judged on its own, at the end of every epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jbp.settings import Number, checked


class Progress(NamedTuple):
    """What a criterion may ask. The functions cost a pass over the patterns, paid only if called."""

    error: Array
    previous_error: Array
    epochs_since_best: Array
    gradient_norm: Callable[[], Array]
    largest_miss: Callable[[], Array]


TESTS: dict[str, Callable[[Progress, Array], Array]] = {
    "error_below": lambda now, error: now.error < error,
    "error_change_below": lambda now, share: (
        jnp.abs(now.error - now.previous_error) <= share * now.previous_error
    ),
    "gradient_below": lambda now, norm: now.gradient_norm() < norm,
    "within_tolerance": lambda now, tolerance: now.largest_miss() <= tolerance,
    "early_stopping": lambda now, patience: now.epochs_since_best >= patience,
}


@partial(jax.tree_util.register_dataclass, data_fields=["level"], meta_fields=["name"])
@dataclass(frozen=True, repr=False)
class Criterion:
    name: str
    level: Any

    def met(self, now: Progress) -> Array:
        return TESTS[self.name](now, self.level)

    @property
    def passes(self) -> bool:
        """Whether it takes a pass of its own over all the training patterns."""
        return self.name in ("gradient_below", "within_tolerance")

    def __repr__(self) -> str:
        return f"{self.name}({self.level})"


def error_below(error: Number) -> Criterion:
    """Stop after the first epoch whose mean error, as in `run.history["error"]`, is below `error`."""
    return Criterion("error_below", checked("error_below", error, positive=True))


def error_change_below(share: Number = 0.001) -> Criterion:
    """Stop when the mean error changes by at most this share of itself from one epoch to the next.

    The textbook suggests 0.001 to 0.01, and warns that this may stop too soon: a plateau meets it too.
    """
    return Criterion("error_change_below", checked("error_change_below", share, below=1))


def gradient_below(norm: Number) -> Criterion:
    """Stop when the gradient of the mean error over all training patterns is shorter than `norm`.

    Each pattern counts by its weight and its frequency, as it does in training.
    """
    return Criterion("gradient_below", checked("gradient_below", norm, positive=True))


def within_tolerance(tolerance: Number = 0.4) -> Criterion:
    """Stop when every output is within `tolerance` of its target, for every training pattern.

    A pattern whose weight or frequency is 0 is never learned from, and does not count.
    """
    return Criterion("within_tolerance", checked("within_tolerance", tolerance))


def early_stopping(patience: Number = 20) -> Criterion:
    """Stop `patience` epochs after the lowest error on the validation patterns.

    The run keeps the weights from that best epoch, whatever ended the subject's training.
    """
    return Criterion("early_stopping", checked("patience", patience, positive=True))


def keeps_best(criteria: tuple[Criterion, ...]) -> bool:
    return any(criterion.name == "early_stopping" for criterion in criteria)
