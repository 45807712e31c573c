"""Primitives that move elements by rules that are known before the kernel runs."""

import math
from collections.abc import Sequence

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import loops
from jbp.backends.kernel.arrays import FIRST, Array, Index, Place, dense_strides, long_axes, uniform
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.memory import Memory


def broadcast(memory: Memory, x: Array, shape: Shape, axes: Sequence[int]) -> Array:
    if math.prod(shape) > x.size:  # or each element would be worked out many times
        loops.settled(memory, x)
    return memory.rearranged(x, shape, tuple(axes))


def transposed(memory: Memory, x: Array, order: Sequence[int]) -> Array:
    return memory.rearranged(x, tuple(x.shape[axis] for axis in order), tuple(map(order.index, x.axes)))


def reshaped(memory: Memory, x: Array, shape: Shape) -> Array:
    if x.uniform is not None:
        return uniform(shape, x.uniform, x.varies)
    long = long_axes(shape)
    if [n for n in x.shape if n > 1] == [shape[axis] for axis in long]:
        return memory.rearranged(x, shape, tuple(long.pop(0) if n > 1 else None for n in x.shape))
    x = loops.placed(memory, x)
    for place in x.places:
        if (strides := _strides_for(x.shape, place.strides, shape)) is not None:
            return Array(
                shape, x.dtype, x.varies, places=[Place(place.pointer, strides, place.memory)], since=x.since
            )
    flat = memory.empty((x.size,), x.dtype, x.varies, None)
    pointer = flat.places[0].pointer
    place = Place(pointer, dense_strides(x.shape, flat.places[0].strides[0]), pointer)
    dense = Array(x.shape, x.dtype, x.varies, places=[place])
    loops.assign(memory, [(dense, x)])
    return reshaped(memory, memory.filled(dense), shape)


def sliced(memory: Memory, x: Array, start: Sequence[int], shape: Shape, steps: Sequence[int] = ()) -> Array:
    if x.uniform is not None:
        return uniform(shape, x.uniform, x.varies)
    part = memory.window(loops.placed(memory, x), tuple(map(Index, start)), shape, x.axes, steps)
    return memory.filled(part) if part.size == 1 else part


def split(memory: Memory, x: Array, axis: int, lengths: Sequence[int]) -> list[Array]:
    x = loops.placed(memory, x)
    return [
        sliced(memory, x, _with([0] * len(x.shape), axis, sum(lengths[:n])), _with(x.shape, axis, length))
        for n, length in enumerate(lengths)
    ]


def reversed_along(memory: Memory, x: Array, axes: Sequence[int]) -> Array:
    start = [x.shape[axis] - 1 if axis in axes else 0 for axis in x.axes]
    return sliced(memory, x, start, x.shape, [-1 if axis in axes else 1 for axis in x.axes])


def concatenated(memory: Memory, xs: Sequence[Array], axis: int, shape: Shape) -> Array:
    inner = loops.best_axis(memory, max(xs, key=lambda x: (x.uniform is None, x.size)))
    inner = memory.fullest_axis(shape) if inner is None else inner
    result = memory.empty(shape, xs[0].dtype, any(x.varies for x in xs), inner)
    done = 0
    for x in xs:
        start = tuple(Index(done) if a == axis else FIRST for a in x.axes)
        loops.assign(memory, [(memory.window(result, start, x.shape, x.axes), x)])
        done += x.shape[axis]
    return memory.filled(result)


def stacked(memory: Memory, xs: Sequence[Array], axis: int, shape: Shape) -> Array:
    return concatenated(memory, [reshaped(memory, x, _with(shape, axis, 1)) for x in xs], axis, shape)


def padded(memory: Memory, x: Array, filler: Array, widths: Sequence[Shape], shape: Shape) -> Array:
    if any(min(low, high) < 0 for low, high, _ in widths):
        raise Unsupported("negative padding")
    result = memory.empty(shape, x.dtype, x.varies or filler.varies, memory.fullest_axis(shape))
    loops.assign(memory, [(result, memory.rearranged(filler, shape, ()))])
    start = tuple(Index(low) for low, _, _ in widths)
    inside = memory.window(result, start, x.shape, x.axes, [between + 1 for _, _, between in widths])
    loops.assign(memory, [(inside, x)])
    return memory.filled(result)


def _strides_for(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """Those that show the same memory in a new shape, if any do."""
    runs: list[list[int]] = []  # lengths and strides, with axes that follow on in memory merged
    for axis in long_axes(old):
        if runs and runs[-1][1] == old[axis] * strides[axis]:
            runs[-1] = [runs[-1][0] * old[axis], strides[axis]]
        else:
            runs.append([old[axis], strides[axis]])
    found = [0] * len(new)
    for axis in long_axes(new):
        runs[0][0], rest = divmod(runs[0][0], new[axis])
        if rest:
            return None
        found[axis] = runs[0][0] * runs[0][1]
        if runs[0][0] == 1:
            del runs[0]
    return tuple(found)


def _with(numbers: Sequence[int], axis: int, number: int) -> Shape:
    return (*numbers[:axis], number, *numbers[axis + 1 :])
