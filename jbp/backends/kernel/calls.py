"""A job's arrays as a kernel takes them, and the threads that call it."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from queue import SimpleQueue

import jax
import jax.numpy as jnp
import numpy as np

from jbp.backends.interface import Job, Unsupported, padded
from jbp.backends.kernel import plan, processor, tables, tracing
from jbp.backends.kernel.graph import Graph
from jbp.backends.kernel.kernels import Arguments, Kernel, Layout
from jbp.threads import in_threads

TILES_PER_WORKER = 4  # of the work that is left
LEAST_SHARED = 1 / 1000  # of a pause; less work is not worth a thread
PATIENCE = 60  # seconds for a team's threads to start

OnTile = Callable[[int, int], None]  # is told the first of the members just finished, and their count


class Inputs:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.shared = list(map(as_traced, jax.tree.leaves(job.shared)))
        self.own = [as_traced(x) for leaves in job.leaves for x in leaves]
        self.groups = tuple(n for n, leaves in enumerate(job.leaves) for _ in leaves)
        self.forms = tracing.forms(self.shared, 0) + tracing.forms(self.own, 1)
        self.float_bytes = jnp.result_type(float).itemsize
        self.key = job.code, self.float_bytes


class Caller:
    """For a kernel of these graphs, the last of which takes most of its time."""

    def __init__(self, inputs: Inputs, graphs: tuple[Graph, ...], build: Callable[[Layout], Kernel]) -> None:
        host = processor.host()
        width = host.vector_bytes // inputs.float_bytes
        self.job = inputs.job
        sparse_widths = [x.shape[-1] if tables.is_sparse(x) else 0 for x in inputs.shared]
        self.plan = plan.choose_plan(graphs, inputs.job.members, width, max(sparse_widths, default=0))
        lanes = self.plan.lanes
        sparse = tuple(lanes == 1 and columns > 0 for columns in sparse_widths)
        if self.job.may_decline and not any(sparse) and plan.suits_library(graphs[-1], self.plan):
            raise Unsupported("products so large that XLA's library is faster")
        try:
            self.kernel = build(Layout(host, lanes, width, self.plan.team > 1, sparse, inputs.groups))
        except RecursionError:
            raise Unsupported("hundreds of elementwise steps in one chain") from None
        self.arguments = tables.arguments(inputs.shared, sparse) | numbered("own", inputs.own)
        self.scratch: SimpleQueue[np.ndarray] = SimpleQueue()

    def __call__(self, arguments: Arguments, members: np.ndarray, steps: int, on_tile: OnTile) -> None:
        if not len(members):
            return
        listed = padded(members, math.ceil(len(members) / self.plan.lanes) * self.plan.lanes)
        given = {**self.arguments, **arguments, ("rows", "members"): listed}
        for n, part in enumerate(self.job.own):
            given["rows", n] = part.rows[listed].astype(np.int64)
        addresses = self.kernel.addresses(given)
        if self.plan.team > 1:
            self._in_teams(addresses, len(members))
            on_tile(0, len(members))
        else:
            self._in_tiles(addresses, len(members), steps, on_tile)

    def _in_tiles(self, addresses: list[int], members: int, steps: int, on_tile: OnTile) -> None:
        tiles = list(_tiles(self.plan, members, steps))
        self._make_scratch(min(len(tiles), self.plan.workers))

        def run(tile: tuple[int, int]) -> None:
            first, count = tile
            scratch = self.scratch.get()
            try:
                self.kernel(scratch, addresses, first, count, 0, 1)
            finally:
                self.scratch.put(scratch)
            on_tile(first, count)

        list(in_threads(run, tiles, self.plan.workers))

    def _in_teams(self, addresses: list[int], members: int) -> None:
        size = self.plan.team
        self._make_scratch(members)
        scratch = [self.scratch.get() for _ in range(members)]
        # A thread must not wait in the kernel for one that never came.
        started = threading.Barrier(members * size)

        def run(thread: int) -> None:
            member, rank = divmod(thread, size)
            started.wait(PATIENCE)
            self.kernel(scratch[member], addresses, member, 1, rank, size)

        list(in_threads(run, range(members * size), members * size))
        for each in scratch:
            self.scratch.put(each)

    def _make_scratch(self, count: int) -> None:
        for _ in range(count - self.scratch.qsize()):
            self.scratch.put(self.kernel.new_scratch())


def _tiles(chosen: plan.Plan, members: int, steps: int) -> Iterator[tuple[int, int]]:
    """Each one's first member and count. They shrink, so that even unequal cores finish together."""
    fewest = LEAST_SHARED * chosen.steps_per_pause / steps
    first = 0
    while left := members - first:
        vectors = max(fewest, left / (chosen.lanes * chosen.workers * TILES_PER_WORKER))
        count = min(left, math.ceil(vectors) * chosen.lanes)
        yield first, count
        first += count


def as_traced(x: np.ndarray) -> np.ndarray:
    """Contiguous, and in the type that JAX would give it."""
    return np.asarray(x, jax.dtypes.canonicalize_dtype(x.dtype), order="C")


def numbered(name: str, arrays: Sequence[np.ndarray]) -> dict[Hashable, np.ndarray | int]:
    return {(name, n): x for n, x in enumerate(arrays)}
