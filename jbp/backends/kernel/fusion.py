"""Elementwise work on a product, done without a second array: as each block is made, or in its memory."""

from collections import Counter
from collections.abc import Collection, Sequence

from jbp.backends.kernel import elementwise, loops, sums
from jbp.backends.kernel.arrays import FIRST, Array, Indices, sources
from jbp.backends.kernel.graph import Graph, Variable
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.values import Value

FEWEST_FUSED = 1024  # elements; a smaller sum is cheap to store and read back, and compiles sooner


def heirs(graph: Graph, uses: Counter[Variable], stored: Collection[Variable]) -> dict[Variable, Variable]:
    """Each `stored` elementwise result that is all that reads some product, and that product."""
    products = {}
    for operation in graph.operations:
        result = operation.outputs[0]
        if operation.name == "dot_general":
            products[result] = result
        elif elementwise.is_elementwise(operation.name):
            for x in operation.inputs:
                is_alike = x.shape == result.shape and x.dtype == result.dtype
                if x in products and is_alike and uses[x] == 1 and x not in stored:
                    products[result] = products[x]
    return {x: product for x, product in products.items() if x in stored and x is not product}


def inherit(memory: Memory, x: Array, product: Array) -> None:
    """Store `x`, if it can do without memory of its own for the `product`, which nothing else reads."""
    if not product.pending or not x.cost or x.varies != product.varies:
        return
    if product.sum and product.size >= FEWEST_FUSED and x.cost < loops.COSTLY:
        axis = sums.scheduled(memory, product.sum, loops.wanted_axis(memory, x)).inner
        target = memory.empty(x.shape, x.dtype, x.varies, axis)
        if fused(memory, [(target, x)]):
            x.become(memory.filled(target))
            return
    if loops.best_axis(memory, x) == loops.inner_axis(memory, product):
        loops.assign(memory, [(product, x)])
        x.become(memory.filled(product))


def fused(memory: Memory, pairs: Sequence[tuple[Array, Array]]) -> bool:
    """Write the pairs as a pending sum makes each block, so that it is never stored. False if none suits."""
    first = pairs[0][0]
    pending = {(source, axes) for _, x in pairs for source, axes in sources(x) if source.pending}
    if len(pending) != 1:
        return False
    [(product, axes)] = pending
    axis = loops.inner_axis(memory, first)
    if product.sum is None or product.size != first.size:
        return False
    schedule = sums.scheduled(memory, product.sum, None if axis is None else axes.index(axis), insist=True)
    if sums.stretch_of(memory, product.sum, schedule):
        return False
    loops.make_readable(memory, [product.sum.terms], schedule.along)
    loops.make_readable(memory, [x for _, x in pairs], axis, but=product)

    def finish(index: Indices, value: Value) -> None:
        memory.code.known[product, index] = value  # where `memory.at` looks first
        loops.write_all(
            memory, pairs, tuple(index[axes.index(a)] if a in axes else FIRST for a in first.axes)
        )

    sums.accumulate(memory, product.sum, schedule, finish)
    return True
