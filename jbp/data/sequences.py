"""Patterns that unfold in time."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from jbp.data.patterns import EXTRAS, Patterns, as_numbers
from jbp.errors import InputError
from jbp.settings import check_count


class Sequences(Patterns):
    """Like `Patterns`, but each pattern is a sequence, which the network starts from rest.

    Inputs and targets are lists of (time, unit) arrays, which may differ in length, or one array shaped
    (pattern, time, unit) in which NaN inputs pad the shorter sequences. A step with NaN targets is not
    scored. A sequence's error is the sum over its steps.
    """

    axes = ("time", "unit")

    def __init__(self, inputs: Any, targets: Any = None, **options: Any) -> None:
        listed = {tuple(map(len, x)) for part in (inputs, targets) for x in _by_layer(part) if _is_list(x)}
        if len(listed) > 1 and len({len(lengths) for lengths in listed}) == 1:
            n = int(np.ptp(list(listed), axis=0).argmax())
            raise InputError(
                f"Sequence {n} has inputs and targets of different lengths. Use NaN for no target."
            )
        if options.get("gaps"):
            raise InputError("A sequence's inputs cannot have gaps, since NaN marks its end.")
        super().__init__(inputs, targets, **options)
        columns = jax.tree.leaves((self.inputs, self.targets))
        if len({array.shape[-2] for array in columns}) > 1:
            raise InputError(
                f"The inputs and targets differ in their time steps: {[a.shape for a in columns]}."
            )
        ended = self.ended
        if any((np.isnan(x[..., 0]) != ended).any() for x in jax.tree.leaves(self.inputs)):
            raise InputError("A sequence must be equally long in every input layer.")
        if any((ended[..., None] & ~np.isnan(d)).any() for d in jax.tree.leaves(self.targets)):
            raise InputError("There are targets after the end of a sequence's inputs.")

    @classmethod
    def held(cls, patterns: Patterns, steps: int, *, scored: int = 1) -> Self:
        """For a network that settles: static inputs held for `steps`, targets in the last `scored`."""
        if isinstance(patterns, Sequences):
            raise InputError("These are sequences already.")
        early = np.arange(check_count("steps", steps)) < steps - check_count("scored", scored, most=steps)
        inputs = jax.tree.map(lambda x: np.repeat(x[..., None, :], steps, axis=-2), patterns.inputs)
        targets = jax.tree.map(lambda d: np.where(early[:, None], np.nan, d[..., None, :]), patterns.targets)
        held = cls(inputs, targets, **{role: getattr(patterns, role) for role in EXTRAS}, gaps=patterns.gaps)
        held.rows = patterns.rows
        held.subjects = patterns.subjects
        held.split = patterns.split
        held.coding = patterns.coding
        return held

    @property
    def steps(self) -> int:
        return jax.tree.leaves(self.inputs)[0].shape[-2]

    @property
    def ended(self) -> np.ndarray:
        """(pattern, time): whether a step is padding."""
        return np.isnan(jax.tree.leaves(self.inputs)[0][..., 0])

    def _array(self, role: str, given: Any) -> np.ndarray:
        if _is_list(given):
            parts = [as_numbers(role, part) for part in given]
            longest = max(map(len, parts))
            given = [np.concatenate([x, np.full((longest - len(x), *x.shape[1:]), np.nan)]) for x in parts]
        return super()._array(role, given)

    def _missing(self, inputs: np.ndarray) -> np.ndarray:
        """NaN anywhere but in whole steps that run to the end of a sequence that has begun."""
        blank = np.isnan(inputs).all(-1, keepdims=True)
        padding = np.logical_and.accumulate(blank[..., ::-1, :], axis=-2)[..., ::-1, :]
        return np.isnan(inputs) & ~(padding & ~padding[..., :1, :])


def _by_layer(given: Any) -> list[Any]:
    return list(given.values()) if isinstance(given, Mapping) else [given]


def _is_list(given: object) -> bool:
    return isinstance(given, Sequence) and len(given) > 0 and all(hasattr(x, "__len__") for x in given)
