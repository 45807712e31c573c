"""Write the code for a graph, one primitive at a time."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import (
    control,
    elementwise,
    fusion,
    indexing,
    loops,
    patches,
    products,
    reshaping,
    sums,
)
from jbp.backends.kernel.arrays import Array, uniform
from jbp.backends.kernel.graph import Graph, Operation, Variable
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.values import Value, constant

SCATTERS: dict[str, Callable[[Value, Value], Value]] = {
    "scatter": lambda _, new: new,
    "scatter-add": operator.add,
    "scatter-mul": operator.mul,
    "scatter-min": elementwise.minimum,
    "scatter-max": elementwise.maximum,
}
# These would have members in neighbouring lanes take different paths, or write to different places.
ONE_AT_A_TIME = {"while", "cond", "dynamic_update_slice", *SCATTERS}
VIEWS = ("transpose", "squeeze", "broadcast_in_dim")
SMOOTH = ("add", "mul", "div", "sqrt", "rsqrt")
MOST_REPEATS = 2  # of a cheap elementwise operation, in different loops


class Lowering:
    """`tables` are the graphs' constants that have more than one element."""

    def __init__(self, memory: Memory, tables: Mapping[Variable, Array]) -> None:
        self.memory = memory
        self.tables = tables

    def run(self, graph: Graph, arguments: Sequence[Any], state: Sequence[Array] = ()) -> list[Array]:
        """`state` are those of the arguments whose memory may be changed once nothing else needs them."""
        known = dict(zip(graph.inputs, arguments, strict=True))
        uses = Counter([x for operation in graph.operations for x in operation.inputs] + graph.outputs)
        changeable = {variable for variable, x in known.items() if x in state}
        to_store = _worth_storing(graph)
        heirs = fusion.heirs(graph, uses, to_store)
        inexact = _inexact_quotients(graph)

        def read(x: Variable) -> Array:
            if x.constant is None:
                return known[x]
            return self.tables.get(x) or uniform(
                x.shape, constant(self.memory.code, x.constant.item(), x.dtype)
            )

        for operation in graph.operations:
            xs = list(map(read, operation.inputs))
            is_shared = uses[operation.outputs[0]] > 1
            if elementwise.is_elementwise(operation.name):
                results = [self._elementwise(operation, xs, is_shared, operation.outputs[0] in inexact)]
            elif operation.name == "scan":
                spent = [
                    x for v, x in zip(operation.inputs, xs, strict=True) if v in changeable and uses[v] == 1
                ]
                results = control.scan(self.memory, self.run, operation, xs, spent)
            else:
                results = self._apply(operation, xs)
                if is_shared and operation.name == "dot_general" and results[0].rule:  # an outer product
                    results = [_rounded(self.memory, results[0])]
            for variable, result in zip(operation.outputs, results, strict=True):
                if variable in heirs:
                    fusion.inherit(self.memory, result, known[heirs[variable]])
                known[variable] = loops.settled(self.memory, result) if variable in to_store else result
        return list(map(read, graph.outputs))

    def _elementwise(self, operation: Operation, xs: list[Array], is_shared: bool, is_inexact: bool) -> Array:
        memory = self.memory
        name = operation.name
        [output] = operation.outputs
        function = elementwise.function_of(operation)
        if name == "convert_element_type" and xs[0].dtype == output.dtype:
            return xs[0]
        if is_inexact and xs[1].uniform is not None:
            name, function = "mul", operator.mul
            xs = [xs[0], uniform(xs[1].shape, 1 / xs[1].uniform, xs[1].varies)]
        xs = [reshaping.broadcast(memory, x, output.shape, x.axes) for x in xs]

        def rounded(*values: Value) -> Value:  # so that all who read a product see the same number
            return function(*values).seen_as(output.dtype)

        cost = elementwise.COSTS.get(name, 1)
        if is_shared:
            result = memory.mapped(rounded, output.shape, output.dtype, xs, cost)
        else:
            result = _rescaled(name, xs) or memory.mapped(function, output.shape, output.dtype, xs, cost)
        result.patch = patches.of_elementwise(name, xs)
        if name == "select_n":
            result.sparse = patches.entries_chosen(memory, result, xs[1:])
        return result

    def _apply(self, operation: Operation, xs: list[Array]) -> list[Array]:
        memory = self.memory
        params = operation.params
        match operation.name:
            case "while":
                return control.while_loop(memory, self.run, operation, xs)
            case "cond":
                return control.cond(memory, self.run, operation, xs)
            case "split":
                return reshaping.split(memory, xs[0], params["axis"], list(map(int, params["sizes"])))
            case "unstack":
                parts = reshaping.split(memory, xs[0], params["axis"], [1] * len(operation.outputs))
                return [reshaping.reshaped(memory, x, operation.outputs[0].shape) for x in parts]
        return [self._apply_single(operation, xs)]

    def _apply_single(self, operation: Operation, xs: list[Array]) -> Array:
        memory = self.memory
        params = operation.params
        shape = operation.outputs[0].shape
        dtype = operation.outputs[0].dtype
        name = operation.name
        if name == "iota":
            return memory.iota(shape, dtype, params["dimension"])
        if name == "empty":
            return uniform(shape, constant(memory.code, 0, dtype))
        if not xs:
            raise Unsupported(name)
        x, *others = xs
        match name:
            case "dot_general":
                return products.dot(memory, x, others[0], params["dimension_numbers"], shape, dtype)
            case "reduce_sum" | "reduce_prod" | "reduce_max" | "reduce_min" | "reduce_and" | "reduce_or":
                return (
                    sums.reduced(memory, x, params["axes"], name.removeprefix("reduce_"))
                    if params["axes"]
                    else x
                )
            case "cumsum" | "cumprod" | "cummax" | "cummin":
                return sums.running(memory, x, params["axis"], name.removeprefix("cum"), params["reverse"])
            case "argmax" | "argmin":
                return sums.place_of_extreme(memory, x, params["axes"][0], name.removeprefix("arg"), dtype)
            case "broadcast_in_dim":
                return reshaping.broadcast(memory, x, shape, params["broadcast_dimensions"])
            case "transpose":
                return reshaping.transposed(memory, x, params["permutation"])
            case "squeeze":
                return reshaping.reshaped(memory, x, shape)
            case "reshape":
                return reshaping.reshaped(
                    memory, reshaping.transposed(memory, x, params["dimensions"] or x.axes), shape
                )
            case "slice":
                return reshaping.sliced(memory, x, params["start_indices"], shape, params["strides"] or ())
            case "rev":
                return reshaping.reversed_along(memory, x, params["dimensions"])
            case "concatenate":
                return reshaping.concatenated(memory, xs, params["dimension"], shape)
            case "stack":
                return reshaping.stacked(memory, xs, params["axis"], shape)
            case "pad":
                return reshaping.padded(memory, x, others[0], params["padding_config"], shape)
            case "dynamic_slice":
                return indexing.dynamic_slice(memory, x, others, shape)
            case "dynamic_update_slice":
                return indexing.dynamic_update_slice(memory, x, others[0], others[1:])
            case "gather":
                return indexing.gather(memory, x, others[0], params, shape)
            case "scatter" if params["update_jaxpr"] is not None:
                raise Unsupported("x.at[...].apply")
            case _ if name in SCATTERS:
                return indexing.scatter(memory, x, others[0], others[1], params, SCATTERS[name])
        raise Unsupported(name)


def _rescaled(name: str, xs: list[Array]) -> Array | None:
    """If this only multiplies by a number an array that has a cheaper way to do that."""
    for x, other in zip(xs, reversed(xs), strict=True):
        if not x.rescaled or other.uniform is None:
            continue
        if name == "mul":
            return x.rescaled(other.uniform)
        if name == "sub" and x.dtype.kind == "f" and x is xs[1] and other.is_zero:
            return x.rescaled(other.uniform.like(-1))
    return None


def _rounded(memory: Memory, x: Array) -> Array:
    """So that all who read a product see the same number, and none fuses it into a sum."""
    result = memory.mapped(lambda value: value.seen_as(x.dtype), x.shape, x.dtype, [x], 0)
    result.rescaled = x.rescaled
    result.patch = x.patch
    return result


def _inexact_quotients(graph: Graph) -> set[Variable]:
    """Those that may be found by multiplying by a reciprocal, which is quicker but makes 41 / 41 less than 1.

    They are arrays divided by a setting, on their way to more arithmetic, as in Adam.
    """
    settings = _from_scalars(graph)
    exact = {x for operation in graph.operations if operation.name not in SMOOTH for x in operation.inputs}
    exact.update(graph.outputs)
    divisions = [(*each.inputs, *each.outputs) for each in graph.operations if each.name == "div"]
    return {
        quotient
        for _, divisor, quotient in divisions
        if divisor in settings and quotient.shape and quotient.dtype.kind == "f" and quotient not in exact
    }


def _from_scalars(graph: Graph) -> set[Variable]:
    """The single numbers that owe nothing to any array, such as Adam's corrections for bias."""
    read = [x for operation in graph.operations for x in operation.inputs]
    scalars = {x for x in (*graph.inputs, *(x for x in read if x.constant is not None)) if not x.shape}
    for operation in graph.operations:
        if scalars.issuperset(operation.inputs) and not operation.bodies:
            scalars.update(x for x in operation.outputs if not x.shape)
    return scalars


def _worth_storing(graph: Graph) -> set[Variable]:
    """The elementwise results that several loops would otherwise each work out."""
    loops_of: dict[Variable, set[object]] = defaultdict(set)
    for x in graph.outputs:
        loops_of[x].add(x.shape)  # a loop's results of one shape can share a pass
    chosen = set()
    for operation in reversed(graph.operations):
        output = operation.outputs[0]
        reading = loops_of[output]
        is_lazy = elementwise.is_elementwise(operation.name)
        if is_lazy and len(reading) > (1 if operation.name in elementwise.COSTS else MOST_REPEATS):
            chosen.add(output)
        is_lazy = (is_lazy or operation.name in VIEWS) and output not in chosen
        for x in operation.inputs:
            if is_lazy and math.prod(x.shape) == math.prod(output.shape):
                loops_of[x] |= reading
            elif operation.name == "dot_general":
                loops_of[x].add(output)
                chosen.add(x)
            else:
                loops_of[x].add(output)
    return chosen
