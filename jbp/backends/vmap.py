"""The "vmap" back end: plain `jit` and `vmap`. It is the reference for any other, and runs GPUs and TPUs.

Members are divided into chunks that fit a device's memory, and each chunk is shared among the local devices.
A chunk's state stays there from one round to the next.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.tree_util import PyTreeDef
from jaxtyping import Array, PyTree

from jbp import machine
from jbp.backends.devices import local_devices
from jbp.backends.interface import (
    SECONDS_PER_CALL,
    Advanced,
    Job,
    Program,
    padded,
    take,
)

MOST_STEPS_PER_CALL = 512  # rows of reports that one compiled call returns
AXIS = "members"
EVERYWHERE = PartitionSpec()
DIVIDED = PartitionSpec(AXIS)
CHUNK_FLOATS = 2**28  # all that a device holds for one call: 1 GB in float32
UNPADDED = 64  # up to this many members, none is repeated, so that jax.debug.print shows each once
WORTH_REPACKING = 1024  # members, since a smaller chunk must be compiled


def map_members(function: Callable[[PyTree, PyTree], PyTree], job: Job) -> PyTree:
    mesh = _mesh(job.members)
    mapped = _compiled_map(function, job.structure, mesh, job.code)
    shared = _placed(jax.tree.leaves(job.shared), mesh, EVERYWHERE)
    width = _chunk_width(job.members, job.floats, mesh.size)
    whole = None
    for first in range(0, job.members, width):
        members = np.arange(first, min(first + width, job.members))
        results = mapped(shared, _placed(job.own_leaves(padded(members, width)), mesh, DIVIDED))
        if whole is None:
            whole = jax.tree.map(lambda x: np.empty((job.members, *x.shape[1:]), x.dtype), results)
        _write(whole, members, results)
    return whole


def start(program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> OnDevices:
    return OnDevices(program, job, state, reported)


@dataclass
class _Chunk:
    members: np.ndarray
    state: PyTree  # padded to the chunk's width
    own: list[Array] | None  # None if the devices have no room to keep it


class OnDevices:
    """See `interface.Population`."""

    observes = False

    def __init__(self, program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> None:
        self.program = program
        self.job = job
        self.mesh = _mesh(job.members)
        self.compiled = _compiled_steps(program, job.structure, reported, self.mesh, job.code)
        self.shared = _placed(jax.tree.leaves(job.shared), self.mesh, EVERYWHERE)
        self.reported = reported
        self.steps_per_round = 1
        self.running = np.array(program.is_running(state))
        self._pack(state)

    def round_length(self, done: int) -> int:
        return self.steps_per_round

    def advance(self, steps: int, progress: Callable[[int], None], due: Sequence[int] = ()) -> Advanced:
        members = np.flatnonzero(self.running)
        packed = sum(len(chunk.members) for chunk in self.chunks)
        if packed >= max(WORTH_REPACKING, 4 * len(members)):  # so that those who have stopped cost no time
            self._pack(self.read(lambda state: state))
        began = time.perf_counter()
        dtype = jnp.result_type(float)
        reports = {name: np.empty((steps, len(members)), dtype) for name in self.reported}
        chunks = [chunk for chunk in self.chunks if self.running[chunk.members].any()]
        for chunk in chunks:
            lanes = np.flatnonzero(self.running[chunk.members])
            columns = members.searchsorted(chunk.members[lanes])
            for name, rows in self._advance_chunk(chunk, steps).items():
                reports[name][:, columns] = np.asarray(rows)[:steps, lanes]
            progress(steps * len(lanes))
        # The next round's length follows from this one's time. It changes no result.
        pace = steps * max(1, len(chunks)) / (time.perf_counter() - began)
        self.steps_per_round = int(np.clip(SECONDS_PER_CALL * pace, 1, MOST_STEPS_PER_CALL))
        return Advanced(members, reports)

    def read(self, select: Callable[[PyTree], PyTree]) -> PyTree:
        whole = jax.tree.map(np.array, select(self.on_host))
        for chunk in self.chunks:
            _write(whole, chunk.members, select(chunk.state))
        return whole

    def _advance_chunk(self, chunk: _Chunk, steps: int) -> dict[str, Array]:
        own = self._own(chunk.members) if chunk.own is None else chunk.own
        state = _placed(chunk.state, self.mesh, DIVIDED)
        state, running, reports = self.compiled((self.shared, np.int32(steps)), (own, state))
        chunk.state = jax.device_get(state) if chunk.own is None else state
        self.running[chunk.members] = np.asarray(running)[: len(chunk.members)]
        return reports

    def _pack(self, state: PyTree) -> None:
        """Divide the members that are running into chunks. `on_host` is up to date for all the others."""
        self.on_host = state
        self.chunks: list[_Chunk] = []
        if not len(members := np.flatnonzero(self.running)):
            return
        self.width = _chunk_width(len(members), self.job.floats, self.mesh.size)
        one_member = self.job.own_leaves(members[:1]), take(state, members[:1])
        needed = len(members) * sum(x.nbytes for x in jax.tree.leaves(one_member))
        stays = len(members) <= self.width or needed <= _room(self.mesh)
        for part in np.split(members, range(self.width, len(members), self.width)):
            self.chunks.append(
                _Chunk(part, take(state, padded(part, self.width)), self._own(part) if stays else None)
            )

    def _own(self, members: np.ndarray) -> list[Array]:
        return _placed(self.job.own_leaves(padded(members, self.width)), self.mesh, DIVIDED)


@lru_cache(maxsize=64)
def _compiled_steps(
    program: Program, structure: PyTreeDef, reported: tuple[str, ...], mesh: Mesh, code: str
) -> Callable[..., PyTree]:
    def advance(for_all: tuple[list[Array], Array], for_each: tuple[list[Array], PyTree]) -> PyTree:
        shared_leaves, steps = for_all
        own_leaves, state = for_each
        shared, own = jax.tree.unflatten(structure, [*shared_leaves, *own_leaves])
        blank = {name: jnp.zeros((MOST_STEPS_PER_CALL, len(own_leaves[0]))) for name in reported}
        state, reports = _repeat(program, shared, own, state, steps, blank)
        return state, program.is_running(state), reports

    return _compile(advance, mesh, (DIVIDED, DIVIDED, PartitionSpec(None, AXIS)))


def _repeat(
    program: Program, shared: PyTree, own: PyTree, state: PyTree, steps: Array, blank: PyTree
) -> tuple[PyTree, PyTree]:
    """Up to `steps` steps, whose reports fill the rows of `blank`, or fewer if all members stop."""
    own, state = _each(lambda shared, both: program.prepare(shared, *both), shared, (own, state))

    def unfinished(carry: tuple[Array, PyTree, PyTree]) -> Array:
        done, state, _ = carry
        return (done < steps) & (program.is_running(state).any() if program.can_stop else True)

    def advance(carry: tuple[Array, PyTree, PyTree]) -> tuple[Array, PyTree, PyTree]:
        done, state, reports = carry
        state, report = _each(lambda shared, both: program.step(shared, *both), shared, (own, state))

        def write(rows: Array, row: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(rows, row, done, 0, allow_negative_indices=False)

        return done + 1, state, jax.tree.map(write, reports, report)

    return jax.lax.while_loop(unfinished, advance, (jnp.int32(0), state, blank))[1:]


@lru_cache(maxsize=64)
def _compiled_map(
    function: Callable[[PyTree, PyTree], PyTree], structure: PyTreeDef, mesh: Mesh, code: str
) -> Callable[..., PyTree]:
    def mapped(shared_leaves: list[Array], own_leaves: list[Array]) -> PyTree:
        return _each(function, *jax.tree.unflatten(structure, [*shared_leaves, *own_leaves]))

    return _compile(mapped, mesh, DIVIDED)


def _each(function: Callable[[PyTree, PyTree], PyTree], shared: PyTree, own: PyTree) -> PyTree:
    if len(jax.tree.leaves(own)[0]) > 1:
        return jax.vmap(partial(function, shared))(own)
    # Without vmap, a lone subject's code sees plain arrays under jax.disable_jit.
    result = function(shared, jax.tree.map(lambda x: x[0], own))
    return jax.tree.map(lambda x: jnp.asarray(x)[None], result)


def _compile(
    function: Callable[[PyTree, PyTree], PyTree], mesh: Mesh, results: PyTree
) -> Callable[..., PyTree]:
    """Each device runs the function on its own members, loops and all, so none ever waits for another."""
    # Accelerators round products to fewer bits. jbp's own ask for full precision, but a user's may not.
    function = jax.default_matmul_precision("highest")(function)
    if mesh.size > 1:
        # check_vma would ask that a loop's state differ between devices from the start, or never.
        function = jax.shard_map(
            function, mesh=mesh, in_specs=(EVERYWHERE, DIVIDED), out_specs=results, check_vma=False
        )
    return jax.jit(function)


def _chunk_width(members: int, floats: int, devices: int) -> int:
    """Equal chunks that fit, rounded up by an eighth at most so that similar ensembles share code."""
    each = math.ceil(members / devices)
    fits = max(1, CHUNK_FLOATS // (floats + 2 * MOST_STEPS_PER_CALL))
    even = math.ceil(each / math.ceil(each / fits))
    step = 1 if even <= UNPADDED else 2 ** (even.bit_length() - 4)
    return devices * step * math.ceil(even / step)


def _mesh(members: int) -> Mesh:
    devices = local_devices()[: 1 if jax.config.jax_disable_jit else members]
    return Mesh(np.array(devices), (AXIS,))


def _placed(tree: PyTree, mesh: Mesh, how: PartitionSpec) -> PyTree:
    return jax.device_put(tree, NamedSharding(mesh, how) if mesh.size > 1 else mesh.devices[0])


def _room(mesh: Mesh) -> int:
    """The bytes that may stay on the devices: a quarter of their memory, as a call makes copies."""
    if limits := mesh.devices[0].memory_stats():
        return mesh.size * limits.get("bytes_limit", 0) // 4
    return machine.memory() // 4


def _write(whole: PyTree, members: np.ndarray, chunk: PyTree) -> None:
    for all_rows, rows in zip(jax.tree.leaves(whole), jax.tree.leaves(chunk), strict=True):
        all_rows[members] = np.asarray(rows)[: len(members)]
