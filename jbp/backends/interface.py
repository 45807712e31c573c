"""What a back end is asked to do, and what it gives in return.

A member is one subject in one cell of a sweep. Outside a back end, members lie along each array's first axis.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import jax
import numpy as np
from jax.tree_util import PyTreeDef, treedef_tuple
from jaxtyping import Array, PyTree

from jbp.parts import compiling_user_code, fingerprint

SECONDS_PER_CALL = 0.3  # short enough for progress and Ctrl-C to be prompt


class Program(Hashable, Protocol):
    """Pure functions of one member. Equal programs share compiled code."""

    @property
    def can_stop(self) -> bool:
        """Whether members are expected to stop along the way."""

    def prepare(self, shared: PyTree, own: PyTree, state: PyTree) -> tuple[PyTree, PyTree]:
        """Work that need not be repeated at every step. Returns the `own` and `state` for `step`."""

    def step(self, shared: PyTree, own: PyTree, state: PyTree) -> tuple[PyTree, dict[str, Array]]:
        """The next state, and a report of named floats. Stepping a member that has stopped is harmless."""

    def observe(self, shared: PyTree, own: PyTree, state: PyTree) -> PyTree:
        """Arrays to be kept after some of the steps, or None."""

    def is_running(self, state: PyTree) -> Array:
        """It works elementwise, so it may be given many members' states at once, in NumPy too."""


class Indexed(NamedTuple):
    """Arrays in which member m has row `rows[m]`, so that members can share a row without copies."""

    arrays: PyTree
    rows: np.ndarray


@dataclass(frozen=True)
class Job:
    """The arguments of a function of one member, for all members.

    Args:
        shared: arrays that are the same for all.
        own: the function gets a tuple of one member's rows of them.
        floats: about how many numbers one member needs in memory as it works.
        code: a checksum of any user's code that the function calls, so that a change to it compiles again.
        may_decline: whether a back end should raise `Unsupported` if "vmap" would be faster.
    """

    shared: PyTree
    own: tuple[Indexed, ...]
    floats: int
    code: str = ""
    may_decline: bool = False

    @property
    def members(self) -> int:
        return len(self.own[0].rows)

    @cached_property
    def structure(self) -> Hashable:
        """That of the function's (shared, own). Compiled code takes their leaves, which is quicker."""
        own = treedef_tuple(structure for _, structure in self._flattened)
        return treedef_tuple([jax.tree.structure(self.shared), own])

    @property
    def leaves(self) -> list[list[np.ndarray]]:
        """Those of each part of `own`."""
        return [leaves for leaves, _ in self._flattened]

    def own_leaves(self, members: np.ndarray) -> list[np.ndarray]:
        rows = [as_slice(part.rows[members]) for part in self.own]
        return [rows_of(x, index) for leaves, index in zip(self.leaves, rows, strict=True) for x in leaves]

    def with_code_of(self, function: Callable[[PyTree, PyTree], PyTree]) -> Job:
        """For a `function(shared, own)` that calls a user's code."""
        own = tuple(take(part.arrays, part.rows[0]) for part in self.own)
        with compiling_user_code():
            return replace(self, code=fingerprint(function, self.shared, own))

    def only(self, members: np.ndarray) -> Job:
        return replace(self, own=tuple(Indexed(part.arrays, part.rows[members]) for part in self.own))

    @cached_property
    def _flattened(self) -> list[tuple[list[np.ndarray], PyTreeDef]]:
        return [jax.tree.flatten(part.arrays) for part in self.own]


class Advanced(NamedTuple):
    members: np.ndarray  # those that were running, in order
    reports: dict[str, np.ndarray]  # each (step, member). Steps after a member stopped mean nothing.
    observed: PyTree = None  # each (observation, member, ...), for all members


class Population(Protocol):
    """All members' states, wherever the back end keeps them. The arrays that it started from never change."""

    observes: bool  # whether `advance` takes `due`; if not, a caller must pause to look at the state

    def round_length(self, done: int) -> int:
        """How many steps suit the next call of `advance`, after `done` steps."""

    def advance(self, steps: int, progress: Callable[[int], None], due: Sequence[int] = ()) -> Advanced:
        """Step every member that is running, and observe all after each number of steps that is `due`.

        `progress` is told of work done, in steps times members.
        """

    def read(self, select: Callable[[PyTree], PyTree]) -> PyTree:
        """The selected part of the state, as NumPy arrays that later steps leave alone."""


class Backend(Protocol):
    """A module with these two functions. Either may raise `Unsupported`."""

    def start(self, program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> Population:
        """`reported` names the floats in a step's report."""

    def map_members(self, function: Callable[[PyTree, PyTree], PyTree], job: Job) -> PyTree:
        """Every member's `function(shared, own)`. Equal functions share compiled code."""


class Unsupported(Exception):
    """The back end cannot run this function, and "vmap" should."""


def take(tree: PyTree, members: np.ndarray | int) -> PyTree:
    return jax.tree.map(lambda x: rows_of(x, members), tree)


def rows_of(array: np.ndarray, rows: np.ndarray | slice | int) -> np.ndarray:
    return array[rows] if isinstance(rows, slice) else array.take(rows, 0)


def as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """Consecutive rows as a slice, which NumPy need not copy."""
    is_consecutive = len(rows) and rows[-1] - rows[0] + 1 == len(rows) and (np.diff(rows) == 1).all()
    return slice(rows[0], rows[-1] + 1) if is_consecutive else rows


def padded(members: np.ndarray, width: int) -> np.ndarray:
    """With the last one repeated up to `width`, so that one compilation serves any fewer."""
    return members[np.minimum(np.arange(width), len(members) - 1)]
