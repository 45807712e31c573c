"""How many members go in a vector, from a rough count of cycles. The choice changes only rounding."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from jbp import machine
from jbp.backends.interface import SECONDS_PER_CALL
from jbp.backends.kernel import elementwise
from jbp.backends.kernel.graph import Graph, Operation, Shape, Variable
from jbp.backends.kernel.lowering import ONE_AT_A_TIME

CYCLES_PER_SECOND = 3e9
TURNS_OF_WHILE = 3
FREE = ("broadcast_in_dim", "transpose", "reshape", "squeeze", "slice", "iota", "convert_element_type")
SLOWDOWNS = ((40e3, 1.0), (700e3, 1.6), (8e6, 3.0), (math.inf, 6.0))  # by the bytes that a loop works on


@dataclass(frozen=True)
class Plan:
    lanes: int  # members in a vector; 1 if they go one at a time
    workers: int  # threads
    steps_per_pause: float  # as many as one vector of members gets through in a fraction of a second


def choose_plan(graphs: tuple[Graph, ...], members: int, width: int) -> Plan:
    """For members that repeat the last of the graphs, on vectors of `width` floats."""
    workers = machine.cores()
    choices = [1, width, 2 * width, 4 * width] if can_share_vectors(graphs) else [1]
    cycles = {lanes: _cycles(graphs[-1], lanes, width) for lanes in choices}
    lanes = min(cycles, key=lambda lanes: cycles[lanes] * math.ceil(members / (lanes * workers)))
    return Plan(lanes, workers, SECONDS_PER_CALL * CYCLES_PER_SECOND / cycles[lanes])


@lru_cache(maxsize=256)
def can_share_vectors(graphs: tuple[Graph, ...]) -> bool:
    return not any(operation.name in ONE_AT_A_TIME for graph in graphs for operation in graph.walk())


@lru_cache(maxsize=1024)
def _cycles(graph: Graph, lanes: int, width: int) -> float:
    """For one vector of members: its instructions, and the wait along its longest chain."""
    work = inner = 0.0
    ready: dict[Variable, float] = defaultdict(float)
    for operation in graph.operations:
        turns = operation.params.get("length", TURNS_OF_WHILE if operation.name == "while" else 1)
        inner += turns * sum(_cycles(body, lanes, width) for body in operation.bodies)
        cost = 0 if operation.name in FREE or operation.bodies else elementwise.COSTS.get(operation.name, 1)
        work += cost * _vectors(_extent(operation), lanes, width)
        wait = 2.5 * cost + (12 if lanes == 1 and operation.name.startswith(("dot", "reduce")) else 0)
        ready |= dict.fromkeys(operation.outputs, wait + max((ready[x] for x in operation.inputs), default=0))
    slowdown = next(factor for most, factor in SLOWDOWNS if _footprint(graph) * 4 * lanes <= most)
    return inner + math.hypot(work * slowdown / 2.5, max(ready.values(), default=1))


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
