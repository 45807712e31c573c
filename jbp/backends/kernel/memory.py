"""Where arrays are kept, how their elements are read and written, and views of them.

There are two ways to fill a vector. With `lanes` above 1, each element is a vector of that many members.
With 1, members go one at a time, and vectors run along whichever axis an array has innermost.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from jbp.backends.kernel.arrays import (
    FIRST,
    Array,
    Axes,
    Indices,
    Place,
    dense_strides,
    first_lanes,
    long_axes,
    picked,
    uniform,
)
from jbp.backends.kernel.code import BYTE, Code
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.processor import Processor
from jbp.backends.kernel.teams import Team
from jbp.backends.kernel.values import Value, constant, integers

LINE = 64  # bytes in a cache line
SPARE = 256  # bytes after all memory, which is more than any vector along an axis
IN_REGISTERS = 8  # elements; such arrays go on the stack, from where LLVM can move them to registers


class Memory:
    """`width` is the number of floats in the processor's vectors."""

    def __init__(self, code: Code, processor: Processor, lanes: int, width: int) -> None:
        self.code = code
        self.processor = processor
        self.lanes = lanes
        self.width = width
        self.registers = processor.registers // max(1, lanes // width)
        self.team: Team | None = None
        self.sparse_widths: set[int] = set()  # of the tables that are read by their entries
        self.scratch = LINE  # bytes, of which the first are a team's counter

    def vectors(self, shape: Sequence[int], axis: int | None) -> int:
        """How many it takes to cover the shape."""
        size = math.prod(shape)
        return size if axis is None else size // shape[axis] * math.ceil(shape[axis] / self.width)

    def rounded(self, length: int) -> int:
        """Up to whole vectors."""
        return math.ceil(length / self.width) * self.width

    def choices(self, shape: Shape) -> list[int]:
        """The axes that vectors could run along, from the last."""
        return long_axes(shape)[::-1] if self.lanes == 1 else []

    def fullest_axis(self, shape: Shape) -> int | None:
        return min(self.choices(shape), key=lambda axis: self.vectors(shape, axis), default=None)

    def empty(
        self, shape: Shape, dtype: np.dtype, varies: bool, axis: int | None, staged: bool = False
    ) -> Array:
        """With `axis` innermost, and padded to whole vectors. LLVM must leave `staged` arrays in memory."""
        unit = self.lanes if varies else 1
        lengths = list(shape)
        if axis is not None:
            unit = self.rounded(lengths.pop(axis))
        strides = list(dense_strides(lengths, unit))
        if axis is not None:
            strides.insert(axis, 1)
        count = unit * math.prod(lengths)
        if not staged and math.prod(shape) <= (IN_REGISTERS if varies else 1):
            pointer = self.code.on_stack(dtype, count + (self.width if self.lanes == 1 else 0))
        else:
            pointer = self.code.name()
            self.code.entry.append(f"{pointer} = getelementptr i8, ptr %scratch, i64 {self.scratch}")
            # The extra line keeps arrays whose sizes are powers of two from competing for one cache set.
            self.scratch += (math.ceil(count * dtype.itemsize / LINE) + 1) * LINE
        place = Place(pointer, tuple(strides), pointer, is_padded=axis is not None)
        return Array(shape, dtype, varies, places=[place])

    def filled(self, x: Array) -> Array:
        """What its memory holds from here on. A single number is read at once."""
        if x.size == 1:
            return uniform(x.shape, self.read(x, (FIRST,) * len(x.shape)))
        return Array(x.shape, x.dtype, x.varies, places=x.places[:1], since=self.code.point())

    def at(self, x: Array, index: Indices) -> Value:
        if x.uniform is not None:
            return x.uniform
        if (value := self.code.known.get(key := (x, index))) is None:
            value = self.code.known[key] = x.rule(index) if x.rule and not x.places else self.read(x, index)
        return value

    def read(self, x: Array, index: Indices) -> Value:
        place = x.places[0]
        width = self.lanes if x.varies else 1
        for axis, along in enumerate(index):
            if along.span and x.shape[axis] > 1:
                place = next(place for place in x.places if place.strides[axis] in (0, 1))
                width = self.width if place.strides[axis] else 1
        return self.code.load(place.address(self.code, index, x.dtype), x.dtype, width)

    def write(self, x: Array, index: Indices, value: Value) -> None:
        place = x.places[0]
        span = max((along.span for along in index), default=0)
        value = value.spread(self.width if span else self.lanes if x.varies else 1)
        pointer = place.address(self.code, index, x.dtype)
        if 0 < span < self.width and not place.is_padded:
            self._store_part(pointer, value, span)
        elif value.is_choice and place.memory not in self.code.stack:
            self.code.store_whole(pointer, value)
        else:
            self.code.store(pointer, value)

    def _store_part(self, pointer: str, value: Value, count: int) -> None:
        if self.processor.has_masks:
            self.code.store(pointer, value, first_lanes(self.code, count, self.width))
            return
        done = 0
        while done < count:
            size = 2 ** ((count - done).bit_length() - 1)
            piece = value.shuffled(value, range(done, done + size)) if size > 1 else value.lane(done)
            self.code.store(self.code.address(pointer, done, value.dtype), piece)
            done += size

    def mapped(
        self, function: Callable[..., Value], shape: Shape, dtype: np.dtype, xs: list[Array], cost: int
    ) -> Array:
        """An elementwise function of arrays that have this shape."""
        varies = any(x.varies for x in xs)
        if all(x.uniform is not None for x in xs):
            return uniform(shape, function(*(x.uniform for x in xs)), varies)

        def rule(index: Indices) -> Value:
            return function(*[self.at(x, index) for x in xs])

        return Array(shape, dtype, varies, rule, [(x, x.axes) for x in xs], cost + max(x.cost for x in xs))

    def rearranged(self, x: Array, shape: Shape, axes: Axes) -> Array:
        """A transposition or a broadcast: axis `axes[n]` of the result runs along axis n of `x`."""
        if x.uniform is not None:
            return uniform(shape, x.uniform, x.varies)
        if shape == x.shape and axes == x.axes:
            return x
        axes = tuple(axis if length > 1 else None for axis, length in zip(axes, x.shape, strict=True))
        result = Array(
            shape, x.dtype, x.varies, lambda index: self.at(x, picked(index, axes)), [(x, axes)], x.cost
        )
        if rescaled := x.rescaled:
            result.rescaled = lambda factor: self.rearranged(rescaled(factor), shape, axes)
        if x.patch and x.patch.base is None and (axis := axes[x.patch.axis]) is not None:
            result.patch = x.patch._replace(axis=axis)
        if x.sparse and axes[-1] == len(shape) - 1 and result.size == x.size:
            result.sparse = x.sparse.changed(lambda y: self.rearranged(y, (*shape[:-1], y.shape[-1]), axes))
        return result

    def window(self, x: Array, start: Indices, shape: Shape, axes: Axes, steps: Sequence[int] = ()) -> Array:
        """Part of a stored array, from `start`: axis `axes[n]` of the result runs along axis n of `x`."""
        places = []
        for place in x.places:
            strides = [0] * len(shape)
            for axis, stride, step in zip(axes, place.strides, steps or [1] * len(axes), strict=True):
                if axis is not None:
                    strides[axis] = stride * step
            places.append(Place(place.address(self.code, start, x.dtype), tuple(strides), place.memory))
        part = Array(shape, x.dtype, x.varies, places=places)
        is_moved = any(along != FIRST for along in start)
        part.since = self.code.point() if is_moved else x.since
        return part

    def iota(self, shape: Shape, dtype: np.dtype, axis: int) -> Array:
        if shape[axis] == 1:
            return uniform(shape, constant(self.code, 0, dtype))

        def rule(index: Indices) -> Value:
            whole = np.dtype(np.int32) if dtype.kind == "f" or dtype == BYTE else dtype
            first = index[axis].value(self.code).converted(whole)
            steps = integers(self.code, range(self.width), whole) if index[axis].span else 0
            return (first + steps).converted(dtype)

        return Array(shape, dtype, False, rule)
