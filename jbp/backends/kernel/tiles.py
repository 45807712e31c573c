"""Hand tiles of members to a thread for each core. Between calls, members live in NumPy arrays.

Each round lists the members that are still running, so that the others give up their lanes.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from queue import SimpleQueue

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jbp.backends.interface import Advanced, Job, Program, padded
from jbp.backends.kernel import kernels, processor, tables, tracing
from jbp.backends.kernel.graph import Graph
from jbp.backends.kernel.kernels import Arguments, Kernel, Layout
from jbp.backends.kernel.plan import Plan, choose_plan
from jbp.threads import in_threads

PAUSES_PER_ROUND = 4  # so a round lasts about a second
SHORTEST_ROUND = 1 / 100  # of a pause; shorter rounds would spend more on their start than they saved
TILES_PER_WORKER = 4  # so that all finish at about the same time
LEAST_SHARED = 1 / 1000  # of a pause; less work is not worth a thread


def map_members(function: Callable[[PyTree, PyTree], PyTree], job: Job) -> PyTree:
    work = _Work(job)
    traced = tracing.function(function, job.structure, work.forms, work.key)
    plan, layout = work.planned((traced.graph,))
    results = [np.empty((job.members, *x.shape), x.dtype) for x in traced.graph.outputs]
    arguments = tables.arguments(work.shared, layout.sparse) | _numbered("result", results)
    work.run(kernels.mapping(traced, layout), plan, arguments, np.arange(job.members), 1, lambda *_: None)
    return traced.structure.unflatten(results)


def start(program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> "InTiles":
    return InTiles(program, job, state, reported)


class InTiles:
    """See `interface.Population`."""

    observes = True

    def __init__(self, program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> None:
        self.program = program
        self.reported = reported
        self.work = work = _Work(job)
        leaves, self.structure = jax.tree.flatten(state)
        self.leaves = list(map(_as_traced, leaves))
        self.lent = set(map(id, leaves))  # the arrays that a caller holds too, which must not change
        forms = work.forms, tracing.forms(self.leaves, 1)
        steps = tracing.steps(program, (job.structure, self.structure), forms, reported, work.key)
        self.observation = steps.observe
        self.plan, layout = work.planned((steps.prepare, steps.observe.graph, steps.step))
        self.kernel = kernels.stepping(steps, layout)
        self.tables = tables.arguments(work.shared, layout.sparse)

    def round_length(self, done: int) -> int:
        plan = self.plan
        vectors = max(1, math.ceil(len(self._running()) / (plan.lanes * plan.workers)))
        length = plan.steps_per_pause * min(1, PAUSES_PER_ROUND / vectors)
        if self.program.can_stop and plan.lanes > 1:  # pack them again often at first, when most are stopping
            length = min(length, max(SHORTEST_ROUND * plan.steps_per_pause / vectors, done / 4))
        elif self.program.can_stop:  # reports take room even for steps that are never made
            length = min(length, max(SHORTEST_ROUND * plan.steps_per_pause / vectors, done))
        return math.ceil(length)

    def advance(self, steps: int, progress: Callable[[int], None], due: Sequence[int] = ()) -> Advanced:
        members = self._running()
        reports = {name: np.empty((steps, len(members)), jnp.result_type(float)) for name in self.reported}
        before = self.leaves
        duplicate = np.empty_like if len(members) == self.work.job.members else np.copy
        self.leaves = [duplicate(x) if id(x) in self.lent else x for x in before]
        self.lent = set()
        everyone = self.work.job.members
        observed = [np.empty((len(due), everyone, *x.shape), x.dtype) for x in self.observation.graph.outputs]
        numbers = np.full(steps, -1, np.int64)
        numbers[np.asarray(due, int) - 1] = range(len(due))
        arguments = dict(self.tables)
        arguments |= {
            "steps": steps,
            "columns": len(members),
            "members": everyone,
            ("due",): numbers,
        }
        arguments |= _numbered("before", before) | _numbered("after", self.leaves)
        arguments |= _numbered("report", list(reports.values())) | _numbered("observed", observed)
        stopped = np.delete(np.arange(everyone), members) if len(due) else members[:0]

        def count_running(first: int, count: int) -> None:
            progress(steps * len(members[first : first + count]))

        self.work.run(
            self.kernel, self.plan, arguments, np.concatenate([members, stopped]), steps, count_running
        )
        return Advanced(members, reports, jax.tree.unflatten(self.observation.structure, observed))

    def read(self, select: Callable[[PyTree], PyTree]) -> PyTree:
        selected = select(jax.tree.unflatten(self.structure, self.leaves))
        self.lent.update(map(id, jax.tree.leaves(selected)))
        return selected

    def _running(self) -> np.ndarray:
        return np.flatnonzero(self.program.is_running(jax.tree.unflatten(self.structure, self.leaves)))


class _Work:
    """A job's arrays, as a kernel takes them."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.shared = list(map(_as_traced, jax.tree.leaves(job.shared)))
        parts = [jax.tree.leaves(part.arrays) for part in job.own]
        self.own = [_as_traced(x) for leaves in parts for x in leaves]
        self.groups = tuple(n for n, leaves in enumerate(parts) for _ in leaves)
        self.forms = tracing.forms(self.shared, 0) + tracing.forms(self.own, 1)
        self.float_bytes = jnp.result_type(float).itemsize
        self.key = job.code, self.float_bytes
        self.scratch: SimpleQueue[np.ndarray] = SimpleQueue()

    def planned(self, graphs: tuple[Graph, ...]) -> tuple[Plan, Layout]:
        host = processor.host()
        width = host.vector_bytes // self.float_bytes
        plan = choose_plan(graphs, self.job.members, width)
        sparse = tuple(plan.lanes == 1 and tables.is_sparse(x) for x in self.shared)
        return plan, Layout(host, plan.lanes, width, sparse, self.groups)

    def run(
        self,
        kernel: Kernel,
        plan: Plan,
        arguments: Arguments,
        members: np.ndarray,
        steps: int,
        on_tile: Callable[[int, int], None],
    ) -> None:
        if not len(members):
            return
        vectors = math.ceil(len(members) / plan.lanes)
        listed = padded(members, vectors * plan.lanes)
        rows: Arguments = {
            ("rows", n): part.rows[listed].astype(np.int64) for n, part in enumerate(self.job.own)
        }
        arguments = {**arguments, **rows, ("rows", "members"): listed, **_numbered("own", self.own)}
        addresses = kernel.addresses(arguments)
        pauses = vectors * steps / plan.steps_per_pause
        tiles = min(plan.workers * TILES_PER_WORKER, math.ceil(pauses / LEAST_SHARED))
        tile = math.ceil(vectors / tiles) * plan.lanes
        for _ in range(min(tiles, vectors, plan.workers) - self.scratch.qsize()):
            self.scratch.put(kernel.new_scratch())

        def run_tile(first: int) -> None:
            count = min(tile, len(members) - first)
            scratch = self.scratch.get()
            kernel(scratch, addresses, first, count)
            self.scratch.put(scratch)
            on_tile(first, count)

        list(in_threads(run_tile, range(0, len(members), tile), plan.workers))


def _as_traced(x: np.ndarray) -> np.ndarray:
    """Contiguous, and in the type that JAX would give it."""
    return np.asarray(x, jax.dtypes.canonicalize_dtype(x.dtype), order="C")


def _numbered(name: str, arrays: list[np.ndarray]) -> dict[Hashable, np.ndarray | int]:
    return {(name, n): x for n, x in enumerate(arrays)}
