"""Hand tiles of members to a thread for each core. Between calls, members live in NumPy arrays.

Each round packs the members that are still running into full tiles, so that the others cost no time.
"""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef
from jaxtyping import Array, PyTree

from jbp.backends.devices import default_device
from jbp.backends.interface import Advanced, Job, Program, Unsupported, as_slice, padded, repeat, rows_of
from jbp.backends.kernel import xla
from jbp.backends.kernel.plan import Plan, choose_plan
from jbp.threads import in_threads

SHORTEST_ROUND = 1 / 32  # of a full-length call; shorter rounds would spend more on packing than they saved
CALLS_PER_ROUND = 16  # full-length calls for each worker: a few seconds at most


def map_members(function: Callable[[PyTree, PyTree], PyTree], job: Job) -> PyTree:
    plan = choose_plan(job.workload, job.members)
    shared = jax.tree.leaves(job.shared)
    example = job.own_leaves(np.zeros(plan.tile, int))
    compiled = compile_now(_mapped(function, job.structure, plan, job.code), shared, example)
    whole = jax.tree.map(lambda x: np.empty((job.members, *x.shape[1:]), x.dtype), compiled.out_info)

    def map_tile(tile: np.ndarray) -> None:
        results = compiled(shared, job.own_leaves(padded(tile, plan.tile)))
        _write(jax.tree.leaves(whole), tile, jax.tree.leaves(results))

    for_tiles(plan, np.arange(job.members), map_tile)
    return whole


def start(program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> "InTiles":
    return InTiles(program, job, state, reported)


class InTiles:
    """See `interface.Population`."""

    def __init__(self, program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> None:
        self.program = program
        self.job = job
        self.reported = reported
        self.plan = choose_plan(job.workload, job.members, program.can_stop)
        self.shared = jax.tree.leaves(job.shared)
        self.leaves, self.structure = jax.tree.flatten(state)
        self.lent = set(map(id, self.leaves))  # the arrays that a caller holds too, which must not change
        function = _stepped(program, job.structure, self.structure, reported, self.plan, job.code)
        self.compiled = compile_now(function, *self._arguments(self.leaves, np.zeros(1, int), 0))

    def round_length(self, done: int) -> int:
        plan = self.plan
        calls = max(1, math.ceil(len(self._running()) / (plan.tile * plan.workers)))
        length = min(plan.steps_per_call, max(1, plan.steps_per_pause * CALLS_PER_ROUND // calls))
        if self.program.can_stop and calls > 1:  # repack often at first, when most are stopping
            return min(length, max(math.ceil(SHORTEST_ROUND * plan.steps_per_pause), done // 4))
        return length

    def advance(self, steps: int, progress: Callable[[int], None]) -> Advanced:
        members = self._running()
        reports = {name: np.empty((steps, len(members)), jnp.result_type(float)) for name in self.reported}
        before = self.leaves
        duplicate = np.empty_like if len(members) == self.job.members else np.copy
        self.leaves = [duplicate(x) if id(x) in self.lent else x for x in before]
        self.lent = set()

        def advance_tile(tile: np.ndarray) -> None:
            leaves, tile_reports = self.compiled(*self._arguments(before, tile, steps))
            _write(self.leaves, tile, leaves)
            first = members.searchsorted(tile[0])
            for name, rows in reports.items():
                rows[:, first : first + len(tile)] = np.asarray(tile_reports[name])[:steps, : len(tile)]
            progress(steps * len(tile))

        for_tiles(self.plan, members, advance_tile)
        return Advanced(members, reports)

    def read(self, select: Callable[[PyTree], PyTree]) -> PyTree:
        selected = select(jax.tree.unflatten(self.structure, self.leaves))
        self.lent.update(map(id, jax.tree.leaves(selected)))
        return selected

    def _running(self) -> np.ndarray:
        return np.flatnonzero(self.program.is_running(jax.tree.unflatten(self.structure, self.leaves)))

    def _arguments(self, leaves: list[np.ndarray], tile: np.ndarray, steps: int) -> tuple[PyTree, ...]:
        tile = padded(tile, self.plan.tile)
        rows = as_slice(tile)
        return self.shared, self.job.own_leaves(tile), [rows_of(x, rows) for x in leaves], np.int32(steps)


def for_tiles(plan: Plan, members: np.ndarray, work: Callable[[np.ndarray], None]) -> None:
    # These settings belong to the calling thread.
    x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
    device = default_device()

    def run(first: int) -> None:
        with jax.enable_x64(x64), jax.default_device(device):
            work(members[first : first + plan.tile])

    list(in_threads(run, range(0, len(members), plan.tile), plan.workers))


def compile_now(function: Any, *arguments: PyTree) -> jax.stages.Compiled:
    """Before the workers start, since each of them would compile for itself."""
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple((x.shape, x.dtype) for x in leaves)
    x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
    return _compiled(function, structure, shapes, (x64, default_device()))


@lru_cache(maxsize=128)
def _compiled(
    function: Any, structure: PyTreeDef, shapes: tuple[Any, ...], settings: Hashable
) -> jax.stages.Compiled:
    traced = function.trace(*structure.unflatten([jax.ShapeDtypeStruct(*shape) for shape in shapes]))
    if traced.jaxpr.effects:  # such as jax.debug.print, which would show the padding too
        raise Unsupported
    return traced.lower().compile()


@lru_cache(maxsize=64)
def _stepped(
    program: Program,
    structure: PyTreeDef,
    state_structure: PyTreeDef,
    reported: tuple[str, ...],
    plan: Plan,
    code: str,
) -> Callable[..., PyTree]:
    def loop(
        shared_leaves: list[Array], own_leaves: list[Array], leaves: list[Array], steps: Array
    ) -> PyTree:
        shared, own = jax.tree.unflatten(structure, [*shared_leaves, *own_leaves])
        state = jax.tree.unflatten(state_structure, leaves)
        blank = {name: jnp.zeros((plan.steps_per_call, plan.tile)) for name in reported}
        state, reports = repeat(program, plan.each, shared, own, state, steps, blank)
        return jax.tree.leaves(state), reports

    def advance(shared: list[Array], own: list[Array], leaves: list[Array], steps: Array) -> PyTree:
        call = partial(xla.as_one_kernel, loop) if plan.one_kernel else loop
        leaves, reports = call(shared, plan.enter(own), plan.enter(leaves), steps)
        return plan.leave(leaves), reports

    return _jit(advance, plan)


@lru_cache(maxsize=64)
def _mapped(
    function: Callable[[PyTree, PyTree], PyTree], structure: PyTreeDef, plan: Plan, code: str
) -> Callable[..., PyTree]:
    def mapped(shared_leaves: list[Array], own_leaves: list[Array]) -> PyTree:
        shared, own = jax.tree.unflatten(structure, [*shared_leaves, *plan.enter(own_leaves)])
        return plan.leave(
            plan.each(partial(function), shared, own)
        )  # a new function, which JAX traces afresh

    return _jit(mapped, plan)


def _jit(function: Callable[..., PyTree], plan: Plan) -> Callable[..., PyTree]:
    return jax.jit(function, compiler_options=xla.known_options() if plan.one_kernel else None)


def _write(whole: list[np.ndarray], members: np.ndarray, tile: list[Array]) -> None:
    rows = as_slice(members)
    for all_rows, part in zip(whole, tile, strict=True):
        all_rows[rows] = np.asarray(part)[: len(members)]
