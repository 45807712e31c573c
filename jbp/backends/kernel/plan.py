"""How many members go in a vector, from a rough count of cycles. The choice changes only rounding."""

import math
import os
from dataclasses import dataclass
from functools import lru_cache

from jbp import machine
from jbp.backends.interface import SECONDS_PER_CALL
from jbp.backends.kernel import elementwise, processor, sizes
from jbp.backends.kernel.graph import Graph
from jbp.backends.kernel.lowering import ONE_AT_A_TIME

CYCLES_PER_SECOND = 3e9

# Cycles, fitted to a hundred random networks: with members one at a time, and with a vector of them.
INSTRUCTION = 0.2, 0.28
PRODUCT = 0.85, 1.1
SUM = 12, 0
WAIT = 80  # for each pass of a loop, however many vectors it takes on
CROWDING = 1.12  # for each doubling of those vectors, which leaves fewer registers to each
FEWEST_REGISTERS = 8  # for each of them
SHARED_LOOP = 120_000  # for each thread, the least that an average sum must take for a team to gain
MOST_IN_VECTORS = 2**22  # numbers in one array of a vector of members, which bounds each thread's memory
NEAR_CACHE = 96e3  # bytes, past which the first-level cache is of little help
STREAMING = 2  # the slowdown of a loop whose products read more than that, and use each number once
SLOWDOWNS = ((1e6, 1), (8e6, 2), (math.inf, 4))  # by the bytes that a loop works on

# XLA's library packs a product's factors for the caches. That pays if most of the work is in products whose
# two longer sides are at least LONG_SIDE, and whose third is at least SHORT_SIDE.
MOST = 0.8
LONG_SIDE = 1000
SHORT_SIDE = 256, 32  # with a thread for each member, and with a team


@dataclass(frozen=True)
class Plan:
    lanes: int  # members in a vector; 1 if they go one at a time
    workers: int  # threads
    team: int  # of them on each member
    steps_per_pause: float  # as many as one vector of members gets through in a fraction of a second


def choose_plan(graphs: tuple[Graph, ...], members: int, width: int) -> Plan:
    """For members that repeat the last of the graphs, on vectors of `width` floats."""
    workers = machine.cores()
    most = MOST_IN_VECTORS / sizes.largest_array(graphs) if can_share_vectors(graphs) else 1
    most = min(most, width * processor.host().registers // FEWEST_REGISTERS)
    choices = [1, *(lanes for lanes in (width, 2 * width, 4 * width) if lanes <= most)]
    cycles = {lanes: _cycles(graphs[-1], lanes, width) for lanes in choices}
    lanes = min(cycles, key=lambda lanes: cycles[lanes] * math.ceil(members / (lanes * workers)))
    team = 1
    if lanes == 1 and os.name == "posix":  # waiting threads call sched_yield
        team = max(1, min(workers // members, int(cycles[1] / (sizes.loops(graphs[-1]) * SHARED_LOOP))))
    return Plan(lanes, workers, team, SECONDS_PER_CALL * CYCLES_PER_SECOND * team / cycles[lanes])


def suits_library(graph: Graph, plan: Plan) -> bool:
    return _multiplications(graph, SHORT_SIDE[plan.team > 1], LONG_SIDE) > MOST * _multiplications(
        graph, 1, 1
    )


@lru_cache(maxsize=256)
def _multiplications(graph: Graph, short: int, long: int) -> int:
    """In one pass through the graph, by the products whose sides are at least so long."""
    count = 0
    for operation in graph.operations:
        count += sizes.passes(operation) * sum(
            _multiplications(body, short, long) for body in operation.bodies
        )
        if operation.name == "dot_general":
            *_, third, second, _ = sorted((1, 1, 1, *sizes.extent(operation)))
            count += math.prod(sizes.extent(operation)) * (third >= short and second >= long)
    return count


@lru_cache(maxsize=256)
def can_share_vectors(graphs: tuple[Graph, ...]) -> bool:
    return not any(operation.name in ONE_AT_A_TIME for graph in graphs for operation in graph.walk())


@lru_cache(maxsize=1024)
def _cycles(graph: Graph, lanes: int, width: int) -> float:
    """For one pass through the graph, by so many members at once."""
    shares = lanes > 1
    work = loops = 0.0
    for operation in graph.operations:
        name = operation.name
        vectors = sizes.vectors(sizes.extent(operation), lanes, width)
        if operation.bodies:
            loops += sizes.passes(operation) * sum(_cycles(body, lanes, width) for body in operation.bodies)
        elif name == "dot_general":
            work += SUM[shares] + PRODUCT[shares] * vectors
        elif name not in sizes.FREE:
            work += (
                SUM[shares] * name.startswith("reduce")
                + INSTRUCTION[shares] * elementwise.COSTS.get(name, 1) * vectors
            )
    slowdown = next(factor for most, factor in SLOWDOWNS if 4 * lanes * _footprint(graph) <= most)
    if 4 * lanes * _streamed(graph) > NEAR_CACHE:
        slowdown = max(slowdown, STREAMING)
    return loops + WAIT + work * slowdown * CROWDING ** math.log2(max(1, lanes / width))


def _footprint(graph: Graph) -> int:
    """The numbers that are likely to be stored: results, and what products read."""
    factors = {
        x for operation in graph.operations if operation.name == "dot_general" for x in operation.inputs
    }
    return sum(math.prod(x.shape) for x in factors.difference(graph.inputs).union(graph.outputs))


def _streamed(graph: Graph) -> int:
    """The numbers in the matrices that multiply single vectors."""
    products = [operation for operation in graph.operations if operation.name == "dot_general"]
    counts = {x: math.prod(x.shape) for operation in products for x in operation.inputs}
    return sum(
        counts[x] for x in {x for p in products for x in p.inputs if counts[x] == math.prod(sizes.extent(p))}
    )
