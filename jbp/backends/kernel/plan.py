"""How many members go in a vector, from a rough count of cycles. The choice changes only rounding."""

import math
import os
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jbp import machine
from jbp.backends.interface import SECONDS_PER_CALL
from jbp.backends.kernel import elementwise, processor
from jbp.backends.kernel.graph import Graph, Operation, Shape
from jbp.backends.kernel.lowering import ONE_AT_A_TIME

CYCLES_PER_SECOND = 3e9
PASSES_OF_WHILE = 3
FREE = ("broadcast_in_dim", "transpose", "reshape", "squeeze", "slice", "iota", "convert_element_type")

FEWEST_REGISTERS = 8  # for each vector of members
SHARED_LOOP = 120_000  # for each thread, the least that an average sum must take for a team to gain
MOST_IN_VECTORS = 2**22  # numbers in one array of a vector of members, which bounds each thread's memory
WIDE_SPARSE = 128  # columns, from which reading a table by its entries gains more than sharing vectors
FAR_CACHES = 1e6, 8e6  # bytes, past which the second and third levels of cache are of little help

# XLA's library packs a product's factors for the caches. That pays if most of the work is in products whose
# two longer sides are at least LONG_SIDE, and whose third is at least SHORT_SIDE.
MOST = 0.8
LONG_SIDE = 1000
SHORT_SIDE = 256, 32  # with a thread for each member, and with a team


class Costs(NamedTuple):
    """In cycles. A pair has those with members one at a time, and with a vector of them."""

    instruction: tuple[float, float]
    product: tuple[float, float]
    sum: tuple[float, float]
    wait: tuple[float, float]  # for each pass of a loop, however many vectors it takes on
    crowding: float  # a factor for each doubling of those vectors, which leaves fewer registers to each
    near_cache: float  # bytes, past which the first level of cache is of little help
    streaming: float  # a factor for a loop whose products overflow that and use each number once
    slowdowns: tuple[float, float, float]  # by how many of the FAR_CACHES a loop overflows


# Fitted to random networks, with AVX-512 and with AVX2.
WIDE = Costs((0.2, 0.28), (0.85, 1.1), (12, 0), (80, 80), 1.12, 96e3, 2, (1, 2, 4))
NARROW = Costs((0.33, 0.27), (0.61, 0.76), (9, 0), (23, 35), 1.09, 64e3, 1.35, (1, 1.1, 2.35))


@dataclass(frozen=True)
class Plan:
    lanes: int  # members in a vector; 1 if they go one at a time
    workers: int  # threads
    team: int  # of them on each member
    steps_per_pause: float  # as many as one vector of members gets through in a fraction of a second


def choose_plan(graphs: tuple[Graph, ...], members: int, width: int, sparse_width: int) -> Plan:
    """For members that repeat the last of the graphs, on vectors of `width` floats.

    `sparse_width` is that of the widest sparse table, or 0.
    """
    workers = machine.cores()
    may_share = can_share_vectors(graphs) and sparse_width < WIDE_SPARSE
    most = MOST_IN_VECTORS / _largest_array(graphs) if may_share else 1
    most = min(most, width * processor.host().registers // FEWEST_REGISTERS)
    choices = [1, *(lanes for lanes in (width, 2 * width, 4 * width) if lanes <= most)]
    costs = WIDE if processor.host().vector_bytes == 64 else NARROW
    cycles = {lanes: _cycles(graphs[-1], lanes, width, costs) for lanes in choices}
    lanes = min(cycles, key=lambda lanes: cycles[lanes] * math.ceil(members / (lanes * workers)))
    team = 1
    if lanes == 1 and os.name == "posix":  # waiting threads call sched_yield
        team = max(1, min(workers // members, int(cycles[1] / (_loops(graphs[-1]) * SHARED_LOOP))))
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
        count += _passes(operation) * sum(_multiplications(body, short, long) for body in operation.bodies)
        if operation.name == "dot_general":
            *_, third, second, _ = sorted((1, 1, 1, *_extent(operation)))
            count += math.prod(_extent(operation)) * (third >= short and second >= long)
    return count


@lru_cache(maxsize=256)
def can_share_vectors(graphs: tuple[Graph, ...]) -> bool:
    return not any(operation.name in ONE_AT_A_TIME for graph in graphs for operation in graph.walk())


@lru_cache(maxsize=256)
def _largest_array(graphs: tuple[Graph, ...]) -> int:
    worked = (operation for graph in graphs for operation in graph.walk() if operation.name not in FREE)
    return max([1, *(math.prod(x.shape) for operation in worked for x in operation.outputs)])


@lru_cache(maxsize=1024)
def _cycles(graph: Graph, lanes: int, width: int, costs: Costs) -> float:
    """For one pass through the graph, by so many members at once."""
    shares = lanes > 1
    work = loops = 0.0
    for operation in graph.operations:
        name = operation.name
        vectors = _vectors(_extent(operation), lanes, width)
        if operation.bodies:
            loops += _passes(operation) * sum(_cycles(body, lanes, width, costs) for body in operation.bodies)
        elif name == "dot_general":
            work += costs.sum[shares] + costs.product[shares] * vectors
        elif name not in FREE:
            work += costs.sum[shares] * name.startswith("reduce")
            work += costs.instruction[shares] * elementwise.COSTS.get(name, 1) * vectors
    slowdown = costs.slowdowns[bisect_left(FAR_CACHES, 4 * lanes * _footprint(graph))]
    if 4 * lanes * _streamed(graph) > costs.near_cache:
        slowdown = max(slowdown, costs.streaming)
    crowding = costs.crowding ** math.log2(max(1, lanes / width))
    return loops + costs.wait[shares] + work * slowdown * crowding


@lru_cache(maxsize=256)
def _loops(graph: Graph) -> float:
    """About how many loops one pass through the graph runs: one for each sum."""
    inner = sum(
        _passes(operation) * _loops(body) for operation in graph.operations for body in operation.bodies
    )
    return 1 + inner + sum(operation.name.startswith(("dot", "reduce")) for operation in graph.operations)


def _passes(operation: Operation) -> int:
    return operation.params.get("length", PASSES_OF_WHILE if operation.name == "while" else 1)


def _extent(operation: Operation) -> Shape:
    """The shape of the loops that it takes."""
    if operation.name == "dot_general":
        summed = operation.params["dimension_numbers"][0][0]
        return (*operation.outputs[0].shape, *(operation.inputs[0].shape[axis] for axis in summed))
    return (operation.inputs if operation.name.startswith(("reduce", "arg")) else operation.outputs)[0].shape


def _vectors(shape: Shape, lanes: int, width: int) -> float:
    size = math.prod(shape)
    if lanes > 1:
        return size * lanes / width
    return min((size / length * math.ceil(length / width) for length in shape), default=1)


def _footprint(graph: Graph) -> int:
    """The numbers that are likely to be stored: results, and what products read."""
    factors = {
        x for operation in graph.operations if operation.name == "dot_general" for x in operation.inputs
    }
    return sum(math.prod(x.shape) for x in factors.difference(graph.inputs).union(graph.outputs))


def _streamed(graph: Graph) -> int:
    """The numbers in the matrices that multiply single vectors."""
    products = [operation for operation in graph.operations if operation.name == "dot_general"]
    sizes = {x: math.prod(x.shape) for operation in products for x in operation.inputs}
    return sum(sizes[x] for x in {x for p in products for x in p.inputs if sizes[x] == math.prod(_extent(p))})
