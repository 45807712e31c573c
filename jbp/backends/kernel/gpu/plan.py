"""How many threads each member gets on a GPU, from a rough count of cycles. It changes only rounding."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jbp.backends.interface import SECONDS_PER_CALL
from jbp.backends.kernel import elementwise, plan, sizes
from jbp.backends.kernel.gpu.code import WARP
from jbp.backends.kernel.gpu.driver import Card
from jbp.backends.kernel.graph import Graph

CYCLES_PER_SECOND = 1.7e9
MOST_WARPS = 16  # in a block, and at once on a multiprocessor
LARGEST_FOR_THREAD = 256  # elements in any one array

# Cycles. A thread or a warp waits for each instruction's result, unless others keep the multiprocessor busy.
THREAD_LATENCY = 3
THREAD_ISSUE = 0.7
WARP_LATENCY = 8
WARP_ISSUE = 0.8
LOOP_LATENCY = 300
LOOP_ISSUE = 12  # for each warp
LEAST_SHARE = 8  # instructions in a loop, for a warp to gain by taking them
SPILLED = 2  # the slowdown if shared memory cannot hold a member

# For "vmap", which launches a kernel or two for each sum, and streams arrays through the card's memory.
LAUNCHES = 8000
LIBRARY_PRODUCTS = 30  # in a cycle, on each multiprocessor
LIBRARY_ELEMENTS = 3


@dataclass(frozen=True)
class Plan(plan.Plan):
    warps: int  # for each member; 0 if each has one thread
    suits_library: bool  # whether "vmap" would be faster


class Work(NamedTuple):
    """In one pass through a graph, counted in vectors."""

    products: float
    instructions: float  # of other kinds
    elements: float  # that those give

    @property
    def total(self) -> float:
        return self.products + self.instructions


def choose_plan(graphs: tuple[Graph, ...], shared: int, members: int, card: Card, cards: int) -> Plan:
    """For members that repeat the last of the graphs, whose first `shared` inputs all have in common."""
    graph = graphs[-1]
    each = math.ceil(members / card.multiprocessors)
    fitting = card.most_shared // _stored_bytes(graph)
    cycles = {2**n: _in_blocks(graph, each, 2**n, fitting) for n in range(MOST_WARPS.bit_length())}
    own = [math.prod(x.shape) for x in graphs[0].inputs[shared:]]
    if max(sizes.largest_array(graphs), *own) <= LARGEST_FOR_THREAD:
        cycles[0] = _work(graph, 1).total * max(THREAD_LATENCY, THREAD_ISSUE * math.ceil(each / WARP))
    warps = min(cycles, key=cycles.__getitem__)
    steps_per_pause = SECONDS_PER_CALL * CYCLES_PER_SECOND / cycles[warps]
    by_library = _by_library(graph, members / (card.multiprocessors * cards))
    return Plan(1, members, 1, steps_per_pause, warps, by_library < cycles[warps])


def _in_blocks(graph: Graph, members: int, warps: int, fitting: int) -> float:
    """Cycles for a multiprocessor's members, of which its shared memory has room for so many `fitting`."""
    work = _work(graph, WARP).total
    loops = sizes.loops(graph)
    together = min(members, max(1, fitting), MOST_WARPS // warps)
    latency = LOOP_LATENCY * loops + WARP_LATENCY * max(work / warps, min(work, LEAST_SHARE * loops))
    issue = together * (WARP_ISSUE * work + LOOP_ISSUE * loops * warps)
    slowdown = 1 if fitting else SPILLED
    return math.ceil(members / together) * (latency + issue) * slowdown


def _by_library(graph: Graph, members: float) -> float:
    work = _work(graph, 1)
    return LAUNCHES * sizes.loops(graph) + members * (
        work.products / LIBRARY_PRODUCTS + work.elements / LIBRARY_ELEMENTS
    )


@lru_cache(maxsize=512)
def _work(graph: Graph, width: int) -> Work:
    parts = [Work(0, 1, 0)]
    for operation in graph.operations:
        vectors = sizes.vectors(sizes.extent(operation), 1, width)
        if operation.bodies:
            parts += [
                Work(*(sizes.passes(operation) * x for x in _work(body, width))) for body in operation.bodies
            ]
        elif operation.name == "dot_general":
            parts.append(Work(vectors, 0, 0))
        elif operation.name not in sizes.FREE:
            parts.append(Work(0, elementwise.COSTS.get(operation.name, 1) * vectors, vectors))
    return Work(*map(sum, zip(*parts, strict=True)))


@lru_cache(maxsize=256)
def _stored_bytes(graph: Graph) -> int:
    """About what a member keeps in shared memory."""
    sums = (
        x
        for operation in graph.walk()
        if operation.name in ("dot_general", "scan", "gather")
        for x in operation.outputs
    )
    return WARP * math.ceil(
        sum(x.dtype.itemsize * sizes.vectors(x.shape, 1, WARP) for x in (*sums, *graph.outputs))
    )
