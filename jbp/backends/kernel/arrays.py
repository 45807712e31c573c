"""One member's arrays as the compiler sees them: a rule for each element, until one is needed in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jbp.backends.kernel.code import Code, Point
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.values import Value, integers

if TYPE_CHECKING:
    from jbp.backends.kernel.sums import Sum


class Index(NamedTuple):
    """A place along one axis: `fixed`, plus any part that is known only as the kernel runs."""

    fixed: int = 0
    moving: Value | None = None
    span: int = 0  # if not 0, it stands for this many consecutive places, in the first lanes of a vector

    def value(self, code: Code) -> Value:
        return code.integer(self.fixed) if self.moving is None else self.moving + self.fixed

    def moved(self, by: Value) -> Index:
        return self._replace(moving=by if self.moving is None else self.moving + by)


FIRST = Index()
Indices = tuple[Index, ...]
Axes = tuple[int | None, ...]  # for each axis of a part, the axis of the whole that runs along it


class Place(NamedTuple):
    """Where an array lies. A whole vector may be read at any element, since all memory has room to spare."""

    pointer: str
    strides: Shape
    memory: str  # the allocation that `pointer` is in
    is_padded: bool = False  # whether whole vectors may be written too

    def address(self, code: Code, index: Sequence[Index], dtype: np.dtype) -> str:
        pointer = self.pointer
        for along, stride in zip(index, self.strides, strict=True):
            if along.moving is not None and stride:
                pointer = code.address(pointer, along.moving * stride, dtype)
        fixed = sum(along.fixed * stride for along, stride in zip(index, self.strides, strict=True))
        return code.address(pointer, fixed, dtype)


class Sparse(NamedTuple):
    """An array's rows, as the columns and values of their non-zero entries."""

    columns: Array
    values: Array
    most: Value  # entries that any row has

    def changed(self, change: Callable[[Array], Array]) -> Sparse:
        return Sparse(change(self.columns), change(self.values), self.most)


class Patch(NamedTuple):
    """An array equals its `base` except where one row's `entries` lie along an `axis`."""

    entries: Sparse
    axis: int
    base: Array | None = None  # None for zeros


@dataclass(eq=False)
class Array:
    """It has `places` if it is in memory, else a `pending` way to put it there, else a `rule`."""

    shape: Shape
    dtype: np.dtype
    varies: bool  # whether each element is a vector of members
    rule: Callable[[Indices], Value] | None = None
    parts: list[tuple[Array, Axes]] = field(default_factory=list)  # what the rule reads
    cost: int = 0  # of the rule, in instructions
    places: list[Place] = field(default_factory=list)  # copies, each with another axis innermost
    since: Point | None = None  # from where in the code its memory holds it
    pending: Callable[[int | None], Array] | None = None  # given the axis that is wanted innermost
    sum: "Sum | None" = None  # what is pending, if its elements can be used as they are made
    uniform: Value | None = None  # every element, if they are all the same
    rescaled: Callable[[Value], Array] | None = None  # a cheaper way to multiply it by a number
    sparse: Sparse | None = None
    patch: Patch | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(len(self.shape)))

    @property
    def is_zero(self) -> bool:
        """Whether it is known to be all zeros before the kernel runs."""
        return self.uniform is not None and self.uniform.number == 0

    def is_along(self, axis: int) -> bool:
        """Whether vectors along that axis can be loaded."""
        return self.shape[axis] == 1 or any(place.strides[axis] in (0, 1) for place in self.places)

    def become(self, stored: Array) -> None:
        self.places = stored.places
        self.since = stored.since
        self.pending = self.sum = self.rescaled = None
        self.parts = []
        self.cost = 0


def uniform(shape: Shape, value: Value, varies: bool = False) -> Array:
    return Array(shape, value.dtype, varies or value.width > 1, lambda _: value, uniform=value)


def sources(x: Array) -> Iterator[tuple[Array, Axes]]:
    """The arrays, stored or pending, that `x` is worked out from."""
    waiting: list[tuple[Array, Axes]] = [(x, x.axes)]
    seen = set(waiting)
    while waiting:
        array, axes = waiting.pop()
        if array.places or array.pending:
            yield array, axes
        for part, inner in array.parts:
            if (found := (part, tuple(None if a is None else axes[a] for a in inner))) not in seen:
                seen.add(found)
                waiting.append(found)


def picked(index: Indices, axes: Axes) -> Indices:
    return tuple(FIRST if axis is None else index[axis] for axis in axes)


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length > 1]


def dense_strides(shape: Sequence[int], unit: int = 1) -> Shape:
    return tuple(unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def first_lanes(code: Code, count: int | Value, width: int) -> Value:
    lanes = integers(code, range(width))
    return lanes < (count.converted(lanes.dtype) if isinstance(count, Value) else count)
