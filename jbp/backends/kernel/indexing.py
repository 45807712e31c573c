"""Primitives that read or write at indices that are known only as the kernel runs.

Every index is clamped to its array, even where JAX has been promised that it is in bounds.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from jax.lax import GatherScatterMode

from jbp.backends.kernel import loops, reshaping
from jbp.backends.kernel.arrays import FIRST, Array, Axes, Index, Indices, long_axes, picked, uniform
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.teams import alone
from jbp.backends.kernel.turning import turn
from jbp.backends.kernel.values import BOOL, INT32, INT64, Value, constant, integers

COMPARED = 4  # rows, up to which choosing among them all beats looking one up
PERMUTED = 3  # vectors, up to which a table's column is searched in registers
FEWEST_TURNED = 3  # columns, from which members' rows are loaded whole and transposed


class Windows(NamedTuple):
    """Which element of a table goes with each element of an array of this `shape`."""

    shape: Shape
    axes: Axes  # for each axis of the table, the one that runs along it within a window
    starts: dict[int, Array]  # by the table's axis, where the windows start; each has this `shape`

    def last_start(self, table: Array, axis: int) -> int:
        within = self.axes[axis]
        return table.shape[axis] - (1 if within is None else self.shape[within])


def dynamic_slice(memory: Memory, x: Array, starts: Sequence[Array], shape: Shape) -> Array:
    return _taken(memory, x, _one_window(memory, x, starts, shape))


def gather(memory: Memory, x: Array, indices: Array, params: Mapping[str, Any], shape: Shape) -> Array:
    windows = _windows(memory, x, indices, shape, params["dimension_numbers"])
    result = _taken(memory, x, windows)
    if params["mode"] != GatherScatterMode.FILL_OR_DROP:
        return result
    filler = params["fill_value"]
    inside = _inside(memory, x, windows)
    return memory.mapped(lambda ok, value: ok.choose(value, filler), shape, x.dtype, [inside, result], 1)


def dynamic_update_slice(memory: Memory, x: Array, update: Array, starts: Sequence[Array]) -> Array:
    result = _changeable(memory, x)
    corner = _corner(memory, x, _one_window(memory, x, starts, update.shape), (FIRST,) * len(x.shape))
    loops.assign(memory, [(memory.window(result, _as_indices(x, corner), update.shape, x.axes), update)])
    return memory.filled(result)


def scatter(
    memory: Memory,
    x: Array,
    indices: Array,
    updates: Array,
    params: Mapping[str, Any],
    combine: Callable[..., Value],
) -> Array:
    windows = _windows(memory, x, indices, updates.shape, params["dimension_numbers"])
    is_clipped = params["mode"] == GatherScatterMode.CLIP
    counts = (
        uniform(updates.shape, constant(memory.code, True, BOOL))
        if is_clipped
        else _inside(memory, x, windows)
    )
    result = _changeable(memory, x)
    loops.make_readable(memory, [updates], None)

    def body(block: list[Indices], _: Carried) -> None:
        index = block[0]
        place = _moved(picked(index, windows.axes), _corner(memory, x, windows, index))
        old = memory.read(result, place)
        new = combine(old, memory.at(updates, index))
        memory.write(result, place, memory.at(counts, index).choose(new, old))

    with alone(memory.team) if x.size > 1 else nullcontext():  # each thread has its own single number
        loops.nest(memory.code, loops.steps_over(memory, updates.shape, None, False), body)
    return memory.filled(result)


def _one_window(memory: Memory, x: Array, starts: Sequence[Array], shape: Shape) -> Windows:
    moving = [axis for axis in x.axes if shape[axis] < x.shape[axis]]
    return Windows(shape, x.axes, {axis: memory.rearranged(starts[axis], shape, ()) for axis in moving})


def _windows(memory: Memory, x: Array, indices: Array, shape: Shape, dimensions: Any) -> Windows:
    """From a gather's or a scatter's dimension numbers, which differ only in name."""
    within, collapsed, indexed, batched, batches = dimensions
    among = [axis for axis in range(len(shape)) if axis not in within]
    kept = iter(within)
    axes = tuple(None if axis in (*collapsed, *batched) else next(kept) for axis in x.axes)
    parts = [loops.settled(memory, indices)]
    if len(indexed) > 1:
        parts = reshaping.split(memory, indices, len(among), [1] * len(indexed))
    starts = {
        axis: memory.rearranged(part, shape, (*among, None))
        for axis, part in zip(indexed, parts, strict=False)
    }
    starts |= {axis: memory.iota(shape, INT32, among[n]) for axis, n in zip(batched, batches, strict=True)}
    return Windows(shape, axes, starts)


def _taken(memory: Memory, x: Array, windows: Windows) -> Array:
    shape = windows.shape
    if x.uniform is not None:
        return uniform(shape, x.uniform, x.varies)
    table = loops.placed(memory, x)
    within = [
        axis for axis in memory.choices(x.shape) if (a := windows.axes[axis]) is not None and shape[a] > 1
    ]
    inner = min(within, key=lambda axis: (not table.is_along(axis), -table.shape[axis]), default=None)
    if inner is not None:
        loops.turned(memory, table, inner)
    if all(start.uniform is not None and not start.varies for start in windows.starts.values()):
        corner = _corner(memory, x, windows, (FIRST,) * len(shape))
        result = memory.window(table, _as_indices(x, corner), shape, windows.axes)
        result = memory.filled(result) if result.size == 1 else result
    else:
        varies = x.varies or any(start.varies for start in windows.starts.values())
        axis = memory.fullest_axis(shape) if inner is None else windows.axes[inner]
        result = Array(shape, x.dtype, varies)
        result.pending = lambda _: _copied(memory, table, windows, memory.empty(shape, x.dtype, varies, axis))
        if result.size == 1:
            return result.pending(None)
    if (
        x.sparse
        and list(windows.starts) == [0]
        and windows.axes[-1] == len(shape) - 1
        and shape[-1] == x.shape[-1]
    ):
        result.sparse = x.sparse.changed(lambda part: _taken(memory, part, _narrowed(memory, windows, part)))
    return result


def _narrowed(memory: Memory, windows: Windows, table: Array) -> Windows:
    """The same rows of a table with fewer columns."""
    shape = (*windows.shape[:-1], table.shape[-1])
    start = windows.starts[0]
    narrow = Array(shape, start.dtype, start.varies, partial(memory.at, start), [(start, start.axes)])
    narrow.uniform = start.uniform
    return Windows(shape, windows.axes, {0: narrow})


def _copied(memory: Memory, table: Array, windows: Windows, result: Array) -> Array:
    loops.make_readable(memory, list(windows.starts.values()), loops.inner_axis(memory, result))
    row = next((a for a in long_axes(table.shape) if table.places[0].strides[a] == 1), None)
    columns = None if row is None else windows.axes[row]
    is_by_member = result.varies and not table.varies
    lane_bytes = memory.processor.vector_bytes / memory.width
    is_in_words = table.dtype.itemsize == 4 and lane_bytes == 4
    can_permute = (
        memory.processor.permute and is_in_words and _has_rows(table, windows, PERMUTED * memory.width)
    )
    has_many_rows = not _has_rows(table, windows, COMPARED)
    if is_by_member and can_permute:
        by_column = loops.turned(memory, table, *windows.starts)
        _fill(memory, result, windows, partial(_permuted, memory, by_column, windows))
    elif is_by_member and has_many_rows and columns is not None and result.shape[columns] >= FEWEST_TURNED:
        _turn_rows(memory, table, windows, result, columns)
    else:
        _fill(memory, result, windows, partial(_element, memory, table, windows))
    return memory.filled(result)


def _fill(memory: Memory, result: Array, windows: Windows, element: Callable[[Indices], Value]) -> None:
    """Several elements of a window in each pass, which share the work on its start."""

    def body(block: list[Indices]) -> None:
        for index in block:
            memory.write(result, index, element(index))

    steps = loops.steps_over(memory, result.shape, loops.inner_axis(memory, result), True)
    last = list(steps)[-1] if steps else None
    if last in windows.axes and last is not None:
        steps[last] = steps[last]._replace(block=loops.WRITTEN_OUT)
    loops.write_loops(memory, steps, body, 1 if result.size > loops.WRITTEN_OUT else result.size)


def _permuted(memory: Memory, table: Array, windows: Windows, index: Indices) -> Value:
    """A column of the table fills a few vectors, from which each member's lane picks its own row."""
    code = memory.code
    width = memory.width
    [(axis, start)] = _corner(memory, table, windows, index).items()
    place = picked(index, windows.axes)
    pieces = []
    for rows in start.converted(INT32).spread(memory.lanes).pieces(width):
        chosen = rows
        for first in range(0, table.shape[axis], width):
            column = memory.read(table, (*place[:axis], Index(first, None, width), *place[axis + 1 :]))
            found = code.call(
                str(memory.processor.permute), [column.seen_as(INT32).spread(width), rows], INT32, width
            )
            chosen = rows.compare("ge", first).choose(found, chosen) if first else found
        pieces.append(chosen)
    while len(pieces) > 1:
        pieces = [a.shuffled(b, range(2 * a.width)) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0].seen_as(table.dtype)


def _element(memory: Memory, table: Array, windows: Windows, index: Indices) -> Value:
    corner = _corner(memory, table, windows, index)
    place = picked(index, windows.axes)
    if all(start.width == 1 for start in corner.values()):
        return memory.read(table, _moved(place, corner))
    if _has_rows(table, windows, COMPARED):
        [(axis, start)] = corner.items()
        rows = [(*place[:axis], Index(n), *place[axis + 1 :]) for n in range(table.shape[axis])]
        chosen = memory.read(table, rows[0])
        for n, row in enumerate(rows[1:], 1):
            chosen = start.compare("eq", n).choose(memory.read(table, row), chosen)
        return chosen
    offsets = _offsets(table, corner)
    if table.varies:
        offsets += integers(memory.code, range(memory.lanes), offsets.dtype)
    return memory.code.gather(table.places[0].address(memory.code, place, table.dtype), offsets, table.dtype)


def _turn_rows(memory: Memory, table: Array, windows: Windows, result: Array, columns: int) -> None:
    """Each member's row is loaded as vectors, and a square of those is transposed."""
    code = memory.code
    width = memory.width
    goal = result.places[0]

    def body(block: list[Indices], _: Carried) -> None:
        index = block[0]
        offsets = (
            _offsets(table, _corner(memory, table, windows, index)).converted(INT64).spread(memory.lanes)
        )
        source = table.places[0].address(code, picked(index, windows.axes), table.dtype)
        for n, rows in enumerate(offsets.pieces(width)):
            target = code.address(goal.address(code, index, table.dtype), n * width, table.dtype)
            turn(code, table.dtype, source, rows, target, goal.strides[columns], result.shape[columns])

    steps = loops.steps_over(memory, result.shape, None, False)
    loops.nest(code, steps | {columns: loops.Steps(1)}, body)


def _has_rows(table: Array, windows: Windows, most: int) -> bool:
    """Whether each window is one of at most so many rows."""
    axis, *others = windows.starts
    return (
        not others and table.shape[axis] <= most and windows.last_start(table, axis) == table.shape[axis] - 1
    )


def _corner(memory: Memory, table: Array, windows: Windows, index: Indices) -> dict[int, Value]:
    """Where the window starts that an element belongs to."""
    corner = {}
    for axis, starts in windows.starts.items():
        start = _signed(memory.at(starts, index))
        corner[axis] = start.at_least(0).at_most(windows.last_start(table, axis))
    return corner


def _inside(memory: Memory, table: Array, windows: Windows) -> Array:
    def is_inside(*starts: Value) -> Value:
        pairs = zip(windows.starts, map(_signed, starts), strict=True)
        return ~reduce(operator.or_, [(x < 0) | (x > windows.last_start(table, axis)) for axis, x in pairs])

    return memory.mapped(is_inside, windows.shape, BOOL, list(windows.starts.values()), 3)


def _signed(start: Value) -> Value:
    if start.dtype == np.uint64:
        start = start.at_most(np.iinfo(INT64).max)
    return start if start.dtype == INT32 else start.converted(INT64)


def _offsets(table: Array, corner: dict[int, Value]) -> Value:
    strides = table.places[0].strides
    reach = sum(length * abs(stride) for length, stride in zip(table.shape, strides, strict=True))
    dtype = INT32 if reach < 2**30 else INT64
    return reduce(operator.add, [start.converted(dtype) * strides[axis] for axis, start in corner.items()])


def _moved(index: Indices, corner: dict[int, Value]) -> Indices:
    return tuple(
        x.moved(corner[axis].converted(INT64)) if axis in corner else x for axis, x in enumerate(index)
    )


def _as_indices(x: Array, corner: dict[int, Value]) -> Indices:
    return _moved((FIRST,) * len(x.shape), corner)


def _changeable(memory: Memory, x: Array) -> Array:
    result = memory.empty(x.shape, x.dtype, x.varies, loops.best_axis(memory, x))
    loops.assign(memory, [(result, x)])
    return result
