"""What a back end is asked to do, and what it gives in return.

A member is one subject in one cell of a sweep. Outside a back end, members lie along each array's first axis.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from jbp.parts import compiling_user_code, fingerprint

MOST_STEPS_PER_CALL = 512  # rows of reports that one compiled call returns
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

    def is_running(self, state: PyTree) -> Array:
        """It works elementwise, so it may be given many members' states at once, in NumPy too."""


class Indexed(NamedTuple):
    """Arrays in which member m has row `rows[m]`, so that members can share a row without copies."""

    arrays: PyTree
    rows: np.ndarray


class Workload(NamedTuple):
    """The size of one member's work, from which a back end chooses how to lay it out."""

    weights: int
    products: float  # multiplications for one pattern at one time step, going forwards
    units: int  # values that are computed there
    inputs: int  # values that are given there
    gathered: float  # values that are picked out by index there
    stages: int  # products that must follow one another there
    batch: int  # patterns in one update
    time_steps: int
    updates: int  # in one step of the program
    held: int  # numbers that a member holds besides its weights and one batch

    @property
    def working_set(self) -> int:
        """The numbers that one update reads and writes."""
        return 2 * self.weights + 2 * self.batch * self.time_steps * (self.units + self.inputs)


@dataclass(frozen=True)
class Job:
    """The arguments of a function of one member, for all members.

    Args:
        shared: arrays of JAX's, which are the same for all.
        own: arrays of NumPy's. The function gets a tuple of one member's rows of them.
        code: a checksum of any user's code that the function calls, so that a change to it compiles again.
    """

    shared: PyTree
    own: tuple[Indexed, ...]
    workload: Workload
    code: str = ""

    @property
    def members(self) -> int:
        return len(self.own[0].rows)

    @cached_property
    def structure(self) -> Hashable:
        """That of the function's (shared, own). Compiled code takes their leaves, which is quicker."""
        return jax.tree.structure((self.shared, tuple(part.arrays for part in self.own)))

    def own_leaves(self, members: np.ndarray) -> list[np.ndarray]:
        rows = [as_slice(part.rows[members]) for part in self.own]
        return [rows_of(x, index) for leaves, index in zip(self._leaves, rows, strict=True) for x in leaves]

    def with_code_of(self, function: Callable[[PyTree, PyTree], PyTree]) -> "Job":
        """For a `function(shared, own)` that calls a user's code."""
        own = tuple(take(part.arrays, part.rows[0]) for part in self.own)
        with compiling_user_code():
            return replace(self, code=fingerprint(function, self.shared, own))

    def only(self, members: np.ndarray) -> "Job":
        return replace(self, own=tuple(Indexed(part.arrays, part.rows[members]) for part in self.own))

    @cached_property
    def _leaves(self) -> list[list[np.ndarray]]:
        return [jax.tree.leaves(part.arrays) for part in self.own]


class Advanced(NamedTuple):
    members: np.ndarray  # those that were running, in order
    reports: dict[str, np.ndarray]  # each (step, member). Steps after a member stopped mean nothing.


class Population(Protocol):
    """All members' states, wherever the back end keeps them. The arrays that it started from never change."""

    def round_length(self, done: int) -> int:
        """How many steps suit the next call of `advance`, after `done` steps."""

    def advance(self, steps: int, progress: Callable[[int], None]) -> Advanced:
        """Step every member that is running. `progress` is told of work done, in steps times members."""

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


Mapper = Callable[..., PyTree]  # (function, shared, own): applies function(shared, own) to several members


def repeat(
    program: Program, each: Mapper, shared: PyTree, own: PyTree, state: PyTree, steps: Array, blank: PyTree
) -> tuple[PyTree, PyTree]:
    """The loop that every back end compiles: up to `steps` steps, whose reports fill the rows of `blank`.

    Members meet only in the test of whether all have stopped.
    """
    own, state = each(lambda shared, both: program.prepare(shared, *both), shared, (own, state))

    def unfinished(carry: tuple[Array, PyTree, PyTree]) -> Array:
        done, state, _ = carry
        return (done < steps) & (program.is_running(state).any() if program.can_stop else True)

    def advance(carry: tuple[Array, PyTree, PyTree]) -> tuple[Array, PyTree, PyTree]:
        done, state, reports = carry
        state, report = each(lambda shared, both: program.step(shared, *both), shared, (own, state))

        def write(rows: Array, row: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(rows, row, done, 0, allow_negative_indices=False)

        return done + 1, state, jax.tree.map(write, reports, report)

    return jax.lax.while_loop(unfinished, advance, (jnp.int32(0), state, blank))[1:]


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
