"""How much there is to a graph and its operations, for the plans to weigh."""

import math
from functools import lru_cache

from jbp.backends.kernel.graph import Graph, Operation, Shape

PASSES_OF_WHILE = 3
FREE = ("broadcast_in_dim", "transpose", "reshape", "squeeze", "slice", "iota", "convert_element_type")


def passes(operation: Operation) -> int:
    return operation.params.get("length", PASSES_OF_WHILE if operation.name == "while" else 1)


def extent(operation: Operation) -> Shape:
    """The shape of the loops that it takes."""
    if operation.name == "dot_general":
        summed = operation.params["dimension_numbers"][0][0]
        return (*operation.outputs[0].shape, *(operation.inputs[0].shape[axis] for axis in summed))
    return (operation.inputs if operation.name.startswith(("reduce", "arg")) else operation.outputs)[0].shape


def vectors(shape: Shape, lanes: int, width: int) -> float:
    size = math.prod(shape)
    if lanes > 1:
        return size * lanes / width
    return min((size / length * math.ceil(length / width) for length in shape), default=1)


@lru_cache(maxsize=256)
def loops(graph: Graph) -> float:
    """About how many loops one pass through the graph runs: one for each sum."""
    inner = sum(
        passes(operation) * loops(body) for operation in graph.operations for body in operation.bodies
    )
    return 1 + inner + sum(operation.name.startswith(("dot", "reduce")) for operation in graph.operations)


@lru_cache(maxsize=256)
def largest_array(graphs: tuple[Graph, ...]) -> int:
    worked = (operation for graph in graphs for operation in graph.walk() if operation.name not in FREE)
    return max([1, *(math.prod(x.shape) for operation in worked for x in operation.outputs)])
