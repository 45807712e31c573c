"""Sets of input and target patterns, shared by all subjects or particular to each."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from jbp.data.coding import Coding
from jbp.data.properties import checked_properties
from jbp.errors import InputError
from jbp.settings import Schedule, check_count, check_name, unmasked

if TYPE_CHECKING:
    import pandas as pd

Columns = np.ndarray | dict[str, np.ndarray]
MAX_SUBJECTS = 10**8
COLUMNS = ("inputs", "targets")


@dataclass(frozen=True, eq=False)
class Split:
    """How `jbp.holdout` or `jbp.folds` chose each subject's rows."""

    description: str  # all that two jobs must have in common
    folds: int  # each run of this many subjects has one division of the patterns between them
    groups: np.ndarray | None  # a number for each pattern, the same for those that were kept together


class Patterns:
    """A data set of inputs and targets, with one row for each pattern (example).

    Args:
        inputs: a (pattern, unit) array, or a mapping from layer names to such arrays. An array shaped
            (subject, pattern, unit) gives each subject its own patterns; a flat one is a single unit.
        targets: the same for the output layers. NaN, or a masked value, means "don't care".
        weights: a factor on each pattern's error, shaped (pattern,) or (subject, pattern).
        frequencies: shaped likewise. An epoch then draws as many patterns as there are, with replacement and
            in proportion to these. To scale the error by frequency instead, pass them as `weights`. A
            `jbp.Schedule` of such arrays changes them at given epochs.
        entry: shaped likewise: the epochs completed before each pattern joins the training set.
        names: a label for each pattern.
        properties: a DataFrame, or a mapping of columns, with a row for each pattern, such as its category.
            They label results, and are columns of `Run.table`.
        gaps: whether inputs may be missing, as NaN or masked. Each subject then fills a gap with that unit's
            mean over its own training patterns. In a layer with a clamp, a gap releases the unit.

    Examples:
        >>> Patterns([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
        <Patterns: 4 patterns, 2 inputs, 1 targets>
    """

    each = "pattern"  # what errors call the axis that runs through them
    axes: tuple[str, ...] = ("unit",)  # of one pattern
    options: tuple[str, ...] = ("weights", "frequencies", "entry", "names", "properties")

    def __init__(
        self,
        inputs: ArrayLike | Mapping[str, ArrayLike],
        targets: ArrayLike | Mapping[str, ArrayLike] | None = None,
        *,
        weights: ArrayLike | None = None,
        frequencies: ArrayLike | Schedule | None = None,
        entry: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        properties: "pd.DataFrame | Mapping[str, ArrayLike] | None" = None,
        gaps: bool = False,
    ) -> None:
        self.gaps = bool(gaps)
        self.inputs = self._columns("inputs", inputs)
        self.targets = None if targets is None else self._columns("targets", targets)
        self.weights = None if weights is None else _for_each_pattern("weights", weights)
        self.frequencies = None if frequencies is None else _frequencies(frequencies)
        self.entry = None if entry is None else _for_each_pattern("epochs of entry", entry)
        self.properties = None if properties is None else checked_properties(properties)
        self.names = None if names is None else np.array([str(name) for name in names])
        # With `rows`, each subject sees only some of the patterns: (subject, place), padded with -1.
        self.rows: np.ndarray | None = None
        self.subjects: np.ndarray | None = None  # whose patterns these are, unless they are everyone's
        self.split: Split | None = None
        self.coding: Coding | None = None  # of the file that they came from

        shapes = [
            (role, array.shape[: -len(self.axes)] if role in COLUMNS else array.shape)
            for role in COLUMNS + self.options
            for array in jax.tree.leaves(getattr(self, role))
        ]
        self._count = _agree("patterns", [(role, shape[-1]) for role, shape in shapes])
        if owners := [(role, shape[0]) for role, shape in shapes if len(shape) == 2]:
            self.subjects = np.arange(_agree("subjects", owners))

    def __len__(self) -> int:
        """The number of patterns, before any subject's own choice of them."""
        return self._count

    @property
    def steps(self) -> int:
        """The most time steps in a pattern."""
        return 1

    @property
    def input_count(self) -> int:
        return sum(array.shape[-1] for array in jax.tree.leaves(self.inputs))

    @property
    def target_count(self) -> int:
        return sum(array.shape[-1] for array in jax.tree.leaves(self.targets))

    @property
    def is_curriculum(self) -> bool:
        """Whether what is presented changes with the epoch."""
        return self.entry is not None or isinstance(self.frequencies, Schedule)

    def extras(self, change: Callable[[np.ndarray], np.ndarray] = lambda x: x) -> dict[str, Any]:
        """Collect the optional arrays, such as `weights` and `names`, as keyword arguments for a new set.

        Args:
            change: a function to apply to each array. By default they are left as they are.

        Returns:
            A dictionary by argument name, with None for those that were not given.
        """
        extras = {role: jax.tree.map(change, getattr(self, role)) for role in self.options}
        if self.properties:  # in their own order, which JAX does not keep
            extras["properties"] = {name: extras["properties"][name] for name in self.properties}
        return extras

    def __repr__(self) -> str:
        count = f"{len(self)} patterns"
        if self.rows is not None:
            count = f"up to {self.rows.shape[1]} of {count}"
        if self.subjects is not None:
            count += f" for each of {len(self.subjects)} subjects"
        return f"<{type(self).__name__}: {count}, {self.input_count} inputs, {self.target_count} targets>"

    def __getitem__(self, index: Any) -> Self:
        """The same choice of patterns for every subject: by position, slice, mask or name."""
        if self.rows is not None:
            raise InputError("These patterns differ between subjects, so choose from them before splitting.")
        if np.asarray(index).dtype.kind == "U":
            known = {str(name): n for n, name in enumerate(() if self.names is None else self.names)}
            for name in (wanted := np.atleast_1d(index).tolist()):
                check_name("pattern", name, known)
            index = np.concatenate([np.flatnonzero(self.names == name) for name in wanted])
        chosen = np.atleast_1d(np.arange(len(self))[index])
        columns = jax.tree.map(lambda a: a.take(chosen, -1 - len(self.axes)), (self.inputs, self.targets))
        part = type(self)(*columns, **self.extras(lambda a: a[..., chosen]), gaps=self.gaps)
        part.coding = self.coding
        return part

    def changed(self, **arguments: Any) -> Self:
        """Copy the patterns with other values for some of their arguments.

        Args:
            **arguments: any arguments of the constructor, such as `weights`, `targets` or `properties`.

        Returns:
            The new set of patterns.

        Examples:
            >>> Patterns([[0], [1]], [1, 0]).changed(weights=[1, 3]).weights.tolist()
            [1.0, 3.0]
        """
        if self.rows is not None:
            raise InputError("These patterns differ between subjects, so change them before splitting.")
        kept = {"inputs": self.inputs, "targets": self.targets, "gaps": self.gaps, **self.extras()}
        for name in arguments:
            check_name(f"argument of {type(self).__name__} called", name, kept)
        changed = type(self)(**kept | arguments)
        changed.coding = None if arguments.keys() & set(COLUMNS) else self.coding
        return changed

    def per_subject(
        self, rows: Iterable[ArrayLike] | Mapping[int, ArrayLike], subjects: int | Iterable[int] | None = None
    ) -> Self:
        """Give each subject its own list of these patterns. The data are not copied.

        Args:
            rows: for each subject, the positions of its patterns; or a mapping from subjects' numbers to such
                lists. Lists may differ in length.
            subjects: the numbers of the subjects that the lists belong to. By default 0, 1, 2, ..., or the
                mapping's keys.

        Returns:
            Patterns of which each subject sees only its own rows.
        """
        if self.rows is not None:
            raise InputError("These patterns are already divided among subjects.")
        if isinstance(rows, Mapping):
            return self.per_subject(rows.values(), list(rows) if subjects is None else subjects)
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            table = rows.copy()
            lengths = np.full(len(rows), rows.shape[1])
        else:
            lists = [np.asarray(own).ravel() for own in rows]
            lengths = np.array([len(own) for own in lists], int)
            table = np.concatenate(lists) if lists else lengths
        if not lengths.size or not lengths.all():
            raise InputError("Every subject needs at least one pattern.")
        if table.dtype.kind not in "iu" or table.min() < 0 or table.max() >= len(self):
            raise InputError(f"A subject's rows must be whole numbers from 0 to {len(self) - 1}.")
        padded = np.full((len(lengths), lengths.max()), -1, np.int32)
        padded[np.arange(lengths.max()) < lengths[:, None]] = table.ravel()
        return self.with_rows(padded, subject_numbers(len(padded) if subjects is None else subjects))

    def cued_by(self, *layers: str) -> Patterns:
        """Repeat each pattern once for each cue layer, with the other layers released from their clamps.

        The patterns must be static, shared by all subjects, and have their inputs by layer.

        Args:
            *layers: the names of the input layers to use as cues. By default, each has its turn.

        Returns:
            The new patterns. Their property "cue" says which layer holds the input.
        """
        if type(self) is not Patterns or self.subjects is not None or not isinstance(self.inputs, dict):
            raise InputError(
                "cued_by takes static patterns, the same for all subjects, with inputs by layer."
            )
        cues = layers or tuple(self.inputs)
        for name in cues:
            check_name("layer with inputs called", name, self.inputs)
        cue = np.repeat(cues, len(self))
        rows = np.tile(np.arange(len(self)), len(cues))
        inputs = {name: np.where(cue[:, None] == name, x[rows], np.nan) for name, x in self.inputs.items()}
        extras = self.extras(lambda x: x[rows])
        extras["properties"] = {**(extras["properties"] or {}), "cue": cue}
        return Patterns(inputs, jax.tree.map(lambda d: d[rows], self.targets), **extras, gaps=True)

    def with_rows(self, rows: np.ndarray, subjects: np.ndarray) -> Self:
        """Do as `per_subject` does, for rows that are already padded and known to be in range.

        Args:
            rows: positions shaped (subject, place), padded with -1.
            subjects: the number of the subject that each list belongs to.

        Returns:
            Patterns of which each subject sees only its own rows.
        """
        if len(rows) != len(subjects):
            raise InputError(f"There are rows for {len(rows)} subjects, but {len(subjects)} subjects.")
        self.places(subjects)
        divided = copy.copy(self)
        divided.rows = rows
        divided.subjects = subjects
        return divided

    def places(self, subjects: np.ndarray) -> np.ndarray:
        """Find where some subjects stand in `self.subjects`.

        Args:
            subjects: the subjects' numbers.

        Returns:
            An index for each. All are 0 if every subject shares the patterns.
        """
        if self.subjects is None:
            return np.zeros(len(subjects), int)
        if len(missing := np.setdiff1d(subjects, self.subjects)):
            raise InputError(
                f"The patterns belong to {len(self.subjects):,} subjects, and {missing[0]} is not one. "
                "An array with an axis of subjects has subject k's in place k."
            )
        order = np.argsort(self.subjects)
        return order[np.searchsorted(self.subjects, subjects, sorter=order)]

    def rows_of(self, subjects: np.ndarray) -> np.ndarray | None:
        """Get the positions of some subjects' own patterns.

        Args:
            subjects: the subjects' numbers.

        Returns:
            An array shaped (subject, place), padded with -1 to the longest list. None if each subject sees
            every pattern.
        """
        places = self.places(subjects)
        if self.rows is None:
            return None
        rows = self.rows[places]
        return rows[:, : (rows >= 0).sum(1).max()]

    def learned_by(self, subject: int) -> np.ndarray:
        """Find which patterns have any weight and any chance of being drawn.

        Args:
            subject: the subject's number, which matters only if weights or frequencies differ by subject.

        Returns:
            A flag for each pattern.
        """
        learned = np.ones(len(self), bool)
        for factors in (self.weights, self.frequencies):
            if stages := [x[subject] if x.ndim == 2 else x for x in jax.tree.leaves(factors)]:
                learned &= np.any(stages, axis=0)
        return learned

    def first(self, array: np.ndarray, wrong: np.ndarray) -> str:
        """Describe the first wrong value in these patterns' inputs or targets, for an error message.

        Args:
            array: the inputs or targets.
            wrong: flags of the same shape.

        Returns:
            The value and its place, in words.
        """
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        axes = ("subject", self.each, *self.axes)[-array.ndim :]
        return f"{array[place]:g} at " + ", ".join(f"{axis} {i}" for axis, i in zip(axes, place, strict=True))

    def _columns(self, role: str, given: Any) -> Columns:
        if not isinstance(given, Mapping):
            return self._array(role, given)
        if not given:
            raise InputError(f"The {role} are empty.")
        return {name: self._array(f"{role} of layer {name!r}", values) for name, values in given.items()}

    def _array(self, role: str, given: Any) -> np.ndarray:
        array = as_numbers(role, given)
        if not 0 <= array.ndim - len(self.axes) <= 2 or not array.size:
            shape = ", ".join((self.each, *self.axes))
            raise InputError(f"The {role} must be shaped ({shape}) and not be empty; got {array.shape}.")
        array = array[..., None] if array.ndim == len(self.axes) else array
        wrong = np.isinf(array) | self._missing(array) if role.startswith("inputs") else np.isinf(array)
        if wrong.any():
            hint = (
                " If inputs may be missing, masked or released from a clamp, say so with gaps=True."
                if np.isnan(array[wrong][0])
                else ""
            )
            raise InputError(f"The {role} hold {self.first(array, wrong)}.{hint}")
        return array

    def _missing(self, inputs: np.ndarray) -> np.ndarray:
        """The NaNs that are not allowed."""
        return np.zeros(inputs.shape, bool) if self.gaps else np.isnan(inputs)


def subject_numbers(subjects: int | Iterable[int]) -> np.ndarray:
    """0 to n - 1 for a count n, or else the numbers given."""
    if not isinstance(subjects, Iterable):
        return np.arange(check_count("subjects", subjects, most=MAX_SUBJECTS))
    numbers = np.array(subjects if isinstance(subjects, np.ndarray) else list(subjects))
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu" or len(np.unique(numbers)) < len(numbers):
        raise InputError("subjects must be a count, or a list of subject numbers with no repeats.")
    check_count("A subject's number", int(numbers.min()), least=0)
    check_count("A subject's number", int(numbers.max()), least=0)
    return numbers.astype(int)


def as_numbers(role: str, given: Any) -> np.ndarray:
    """A read-only copy, so that later changes to the caller's array cannot reach a run."""
    given = unmasked(given)
    try:
        array = np.array(given, np.float32 if getattr(given, "dtype", None) == np.float32 else float)
    except (TypeError, ValueError) as cause:
        hint = " For several layers, pass a dictionary by name." if role in COLUMNS else ""
        raise InputError(f"The {role} must be numbers, in rows of equal length ({cause}).{hint}") from None
    array.flags.writeable = False
    return array


def _for_each_pattern(role: str, given: ArrayLike) -> np.ndarray:
    values = as_numbers(role, given)
    if values.ndim not in (1, 2) or not np.all((values >= 0) & np.isfinite(values)):
        raise InputError(f"The {role} must be one finite number, 0 or more, for each pattern.")
    return values


def _frequencies(given: ArrayLike | Schedule) -> Any:
    if not isinstance(given, Schedule):
        return _for_each_pattern("frequencies", given)
    return Schedule({start: _for_each_pattern("frequencies", x) for start, x in given.steps.items()})


def _agree(what: str, counts: list[tuple[str, int]]) -> int:
    if len({count for _, count in counts}) > 1:
        listed = ", ".join(f"{count} in the {role}" for role, count in counts)
        raise InputError(f"The numbers of {what} differ: {listed}.")
    return counts[0][1]


def is_one_hot(targets: np.ndarray) -> bool:
    """Whether every pattern that has targets has one unit at 1 and the others at 0."""
    known = targets[~np.isnan(targets).all(-1)]
    return targets.shape[-1] > 1 and bool(np.isin(known, (0, 1)).all() and (known.sum(-1) == 1).all())
