"""`dot_general`: outer products, products with sums, and products with a sparse table."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import loops, patches, sums
from jbp.backends.kernel.arrays import FIRST, Array, Axes, Index, Indices, Sparse, picked, uniform
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.loops import Steps
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.teams import alone
from jbp.backends.kernel.values import INT64, Value, constant

Factor = tuple[Array, tuple[int, ...]]  # with, for each of its axes, the axis of the terms that runs along it


def dot(memory: Memory, a: Array, b: Array, dimensions: Any, shape: Shape, dtype: np.dtype) -> Array:
    """It stays pending until it is read, by when the best layout for it is known."""
    if dtype.kind == "b":
        raise Unsupported("a product of flags")
    summed, batch = dimensions
    rank = len(shape)
    free = iter(range(len(batch[0]), rank))
    factors = []
    for x, own_summed, own_batch in zip((a, b), summed, batch, strict=True):
        shared = {axis: n for n, axis in enumerate(own_batch)} | {
            axis: n for n, axis in enumerate(own_summed, rank)
        }
        if x.dtype != dtype:
            x = memory.mapped(lambda value: value.converted(dtype), x.shape, dtype, [x], 1)
        factors.append((x, tuple(shared[axis] if axis in shared else next(free) for axis in x.axes)))
    whole = (*shape, *(a.shape[axis] for axis in summed[0]))
    if math.prod(whole[rank:]) == 1:
        sides = [
            _spread(memory, x, shape, tuple(n if n < rank else None for n in axes)) for x, axes in factors
        ]
        outer = _outer(memory, sides[0], sides[1], constant(memory.code, 1, dtype))
        for x, axes in factors:
            outer.patch = outer.patch or (patches.of_vector(x, axes[-1]) if axes else None)
        return outer

    result = Array(shape, dtype, a.varies or b.varies)
    for (x, axes), (other, others) in (factors, factors[::-1]):
        kept = [axis for axis in others if axis < rank]
        if x.sparse and not batch[0] and len(kept) == 1 and shape[kept[0]] > 1:
            if axes[-1] >= rank and len(summed[0]) == 1:
                way = partial(_gathered_sum, memory, x.sparse, axes)
            elif axes[-1] < rank == 2:
                way = partial(_scattered_sum, memory, x.sparse, axes)
            else:
                continue
            result.pending = partial(way, (loops.settled(memory, other), others), shape)
            return result
    sides = [_spread(memory, x, whole, axes) for x, axes in factors]
    result.sum = sums.Sum(memory.mapped(operator.mul, whole, dtype, sides, 1), rank)
    result.pending = partial(sums.stored, memory, result.sum)
    if result.size == 1:
        return result.pending(None)
    result.rescaled = partial(_scaled, memory, result)
    return result


def _spread(memory: Memory, x: Array, shape: Shape, axes: Axes) -> Array:
    return memory.rearranged(loops.settled(memory, x), shape, axes)


def _scaled(memory: Memory, x: Array, scale: Value) -> Array:
    """Further scales are multiplied into this one, so that each element needs only one multiplication."""
    result = memory.mapped(operator.mul, x.shape, x.dtype, [x, uniform(x.shape, scale)], 1)
    result.rescaled = lambda factor: _scaled(memory, x, scale * factor)
    return result


def _outer(memory: Memory, a: Array, b: Array, scale: Value) -> Array:
    """Any scale goes on the factor that the innermost loop holds still, and so costs almost nothing."""

    def rule(index: Indices) -> Value:
        still, moving = sorted((memory.at(a, index), memory.at(b, index)), key=lambda value: value.width)
        return still * scale * moving

    varies = a.varies or b.varies or scale.width > 1
    if math.prod(a.shape) == 1:
        return uniform(a.shape, rule((FIRST,) * len(a.shape)), varies)
    result = Array(a.shape, a.dtype, varies, rule, [(a, a.axes), (b, b.axes)], cost=1)
    result.rescaled = lambda factor: _outer(memory, a, b, scale * factor)
    return result


def _gathered_sum(
    memory: Memory, sparse: Sparse, axes: Shape, dense: Factor, shape: Shape, _: int | None
) -> Array:
    """Along the table's rows, so that only the other factor's entries at their columns count."""
    other, others = dense
    rank = len(shape)
    inner = min(others)
    loops.make_readable(memory, [other], others.index(inner))
    loops.make_readable(memory, sparse[:2], None)

    def term(index: Indices) -> Value:
        entry = picked(index, axes)
        column = Index(0, memory.at(sparse.columns, entry).converted(INT64))
        return memory.at(sparse.values, entry) * memory.at(other, picked((*index[:rank], column), others))

    terms = Array((*shape, sparse.columns.shape[-1]), other.dtype, False, term, cost=1)
    result = memory.empty(shape, other.dtype, False, inner)
    total = sums.Sum(terms, rank, length=sparse.most)
    sums.accumulate(memory, total, sums.Schedule(inner, inner), partial(memory.write, result))
    return memory.filled(result)


def _scattered_sum(
    memory: Memory, sparse: Sparse, axes: Shape, dense: Factor, shape: Shape, _: int | None
) -> Array:
    """Down the table's rows, each of which adds to the result only at its own columns."""
    code = memory.code
    other, others = dense
    inner = min(others)
    loops.make_readable(memory, [other], others.index(inner))
    loops.make_readable(memory, sparse[:2], None)
    result = memory.empty(shape, other.dtype, False, inner)
    loops.assign(memory, [(result, uniform(shape, constant(code, 0, other.dtype)))])

    def add_entry(entry: Indices, column: Index, _: Value) -> None:
        value = memory.at(sparse.values, entry)
        places = dict(zip(axes, (*entry[:-1], column), strict=True))

        def add(block: list[Index], _: Carried) -> None:
            index = tuple(places.get(axis, block[0]) for axis in range(len(places) + 1))
            term = value * memory.at(other, picked(index, others))
            memory.write(result, index[:2], memory.read(result, index[:2]) + term)

        steps = Steps(memory.rounded(shape[inner]), width=memory.width)
        loops.along(code, steps, add, written_out=steps.passes <= loops.WRITTEN_OUT)

    with alone(memory.team):
        patches.for_entries(memory, sparse, add_entry)
    return memory.filled(result)
