"""What to record as subjects learn, and when."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from jbp.data.patterns import Patterns
from jbp.design.grid import RESERVED
from jbp.errors import InputError
from jbp.learning.probe import SCORES, Measure
from jbp.network.graph import Network
from jbp.settings import check_count, check_label, check_name, set_fields


@dataclass(frozen=True, init=False, eq=False)
class Record:
    """Measures to take on a schedule, with learning off. Read them with `run.recorded(name)`.

    >>> Record("accuracy", "hidden", per_decade=3).epochs(100).tolist()
    [0, 1, 2, 5, 10, 22, 46, 100]

    Args:
        names: any of "error", "accuracy" and "pattern_error"; a layer, for its activations; an array of
            weights; or "weights" for all of them.
        every: record at epoch 0 and then at this interval.
        per_decade: or at epoch 0 and then log-spaced, about this many times for each tenfold increase.
        at: or at these epochs.
        sets: the patterns to test on, by name. By default, {"training": the training patterns}.
        measures: your own, by name. Each is a function, in `jax.numpy`, from one subject's `jbp.Probe` of a
            set to a number or an array.
    """

    names: tuple[str, ...]
    every: int | None
    per_decade: int | None
    at: tuple[int, ...] | None
    sets: dict[str, Patterns] | None
    measures: dict[str, Measure]

    def __init__(
        self,
        *names: str,
        every: int | None = None,
        per_decade: int | None = None,
        at: int | Iterable[int] | None = None,
        sets: Mapping[str, Patterns] | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> None:
        if not (names or measures) or [every is None, per_decade is None, at is None].count(False) != 1:
            raise InputError(
                'Say what to record, and one of every, per_decade and at: Record("error", every=10).'
            )
        if sets is not None and not (isinstance(sets, Mapping) and sets):
            raise InputError('sets must name the patterns to test on, as in {"test": patterns}.')
        for name in sets or ():
            check_label("A set of patterns", name)
        if any(map(callable, names)) or not isinstance(measures, Mapping | None):
            raise InputError('Your own measures need names, as in Record(measures={"sparseness": function}).')
        for name, measure in (measures or {}).items():
            check_label("A measure", name, {*RESERVED, "weights"})
            if not callable(measure):
                raise InputError(f"The measure {name!r} must be a function of a jbp.Probe; got {measure!r}.")
        set_fields(
            self,
            names=names,
            every=None if every is None else check_count("every", every),
            per_decade=None if per_decade is None else check_count("per_decade", per_decade, most=1000),
            at=None if at is None else _in_order(at if isinstance(at, Iterable) else [at]),
            sets=None if sets is None else dict(sets),
            measures=dict(measures or {}),
        )

    def epochs(self, limit: int) -> np.ndarray:
        """The schedule up to `limit`. It does not depend on the limit, so a resumed run keeps to it."""
        if self.every:
            return np.arange(0, limit + 1, self.every)
        epochs = np.array(self.at or (), int)
        if self.per_decade:
            powers = np.arange(self.per_decade * (math.log10(limit + 1) + 1)) / self.per_decade
            epochs = np.unique(np.r_[0, np.rint(10**powers)].astype(int))
        return epochs[epochs <= limit]

    def check(self, network: Network) -> None:
        for name in self.names:
            check_name("measure, layer or array of weights", name, [*SCORES, "weights", *network.parts])
        for name in self.measures.keys() & network.parts:
            raise InputError(f"The measure {name!r} needs a name that no layer or array of weights has.")

    def weights(self, network: Network) -> list[str]:
        return [name for name in network.shapes if name in self.names or "weights" in self.names]

    def responses(self, network: Network) -> tuple[str, ...]:
        """The scores and layers among its names."""
        return tuple(name for name in self.names if name != "weights" and name not in network.shapes)

    def presents_patterns(self, network: Network) -> bool:
        return bool(self.measures or self.responses(network))


def _in_order(epochs: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({check_count("An epoch", n, least=0) for n in epochs}))
