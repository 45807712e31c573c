"""Sums and other reductions, with a block of results held in registers."""

import math
import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from jbp.backends.kernel import elementwise, loops
from jbp.backends.kernel.arrays import Array, Index, Indices, first_lanes, long_axes
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.loops import Steps
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.turning import totals
from jbp.backends.kernel.values import INT32, Value, constant

CHAINS = 8  # independent totals that keep the arithmetic units busy
WRITTEN_OUT = 24  # terms, up to which a loop is not worth having
TOTALLING = 1.6  # cycles for each vector whose lanes are combined
AFTERWARDS = 6  # cycles that later work is likely to spend on each vector of results
PANEL = 24_000  # bytes of one operand that stay in the nearest cache while rows pass over them

COMBINE: dict[str, Callable[[Value, Value], Value]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": elementwise.maximum,
    "min": elementwise.minimum,
    "and": operator.and_,
    "or": operator.or_,
}
Finish = Callable[[Indices, Value], None]


class Sum(NamedTuple):
    """`terms` has the result's axes, and then those that are combined."""

    terms: Array
    rank: int  # of the result
    how: str = "sum"
    length: Value | None = None  # if known only as the kernel runs, how many terms the one combined axis has

    @property
    def shape(self) -> Shape:
        return self.terms.shape[: self.rank]


class Schedule(NamedTuple):
    inner: int | None  # the result's innermost axis
    along: int | None  # the axis of the terms that vectors run along


def reduced(memory: Memory, x: Array, axes: Shape, how: str) -> Array:
    if x.cost >= loops.COSTLY and len(axes) < len(x.shape):
        loops.settled(memory, x)  # or a block would repeat its long code many times
    order = [axis for axis in x.axes if axis not in axes] + sorted(axes)
    terms = memory.rearranged(x, tuple(x.shape[axis] for axis in order), tuple(map(order.index, x.axes)))
    loops.store_pending(memory, x)
    return stored(memory, Sum(terms, len(x.shape) - len(axes), how), None)


def place_of_extreme(memory: Memory, x: Array, axis: int, how: str, dtype: np.dtype) -> Array:
    """argmax or argmin: the first such element, or the first NaN."""
    x = loops.settled(memory, x)
    extreme = reduced(memory, x, (axis,), how)
    extreme = memory.rearranged(extreme, x.shape, tuple(a for a in x.axes if a != axis))

    def candidate(value: Value, extreme: Value, place: Value) -> Value:
        return (value.compare("eq", extreme) | value.compare("ne", value)).choose(place, x.shape[axis])

    places = memory.mapped(candidate, x.shape, INT32, [x, extreme, memory.iota(x.shape, INT32, axis)], 3)
    first = reduced(memory, places, (axis,), "min")
    return memory.mapped(lambda place: place.converted(dtype), first.shape, dtype, [first], 1)


def running(memory: Memory, x: Array, axis: int, how: str, reverse: bool) -> Array:
    """cumsum and its like."""
    loops.make_readable(memory, [x], None)
    result = memory.empty(x.shape, x.dtype, x.varies, memory.fullest_axis(x.shape))
    length = x.shape[axis]

    def row(block: list[Indices]) -> None:
        def add(n: Value, before: Carried) -> Carried:
            index = (*block[0][:axis], Index(0, length - 1 - n if reverse else n), *block[0][axis + 1 :])
            total = COMBINE[how](before[0], memory.at(x, index))
            memory.write(result, index, total)
            return [total]

        width = memory.lanes if x.varies else 1
        memory.code.repeat(length, add, [constant(memory.code, _identity(how, x.dtype), x.dtype, width)])

    loops.write_loops(memory, {a: Steps(1 if a == axis else n) for a, n in enumerate(x.shape)}, row)
    return memory.filled(result)


def stored(memory: Memory, total: Sum, wanted: int | None) -> Array:
    """`wanted` is the axis that the result's reader would have innermost."""
    schedule = scheduled(memory, total, wanted)
    result = memory.empty(total.shape, total.terms.dtype, total.terms.varies, schedule.inner)

    def write(index: Indices, value: Value) -> None:
        memory.write(result, index, value)

    loops.make_readable(memory, [total.terms], schedule.along)
    if (stretch := stretch_of(memory, total, schedule)) is None:
        accumulate(memory, total, schedule, write)
        return memory.filled(result)

    def add_stretch(n: Value, _: Carried) -> None:
        def add(index: Indices, value: Value) -> None:
            write(index, value + (n > 0).choose(memory.read(result, index), 0))

        count = (total.terms.shape[-1] - n * stretch).at_most(stretch)
        accumulate(memory, total._replace(length=count), schedule, add, n * stretch)

    memory.code.repeat(math.ceil(total.terms.shape[-1] / stretch), add_stretch)
    return memory.filled(result)


def scheduled(memory: Memory, total: Sum, wanted: int | None, insist: bool = False) -> Schedule:
    terms = total.terms
    inners: list[Any] = [wanted] if insist else memory.choices(total.shape) or [None]
    combined = [axis for axis in memory.choices(terms.shape) if axis >= total.rank and total.length is None]

    def cycles(schedule: Schedule) -> float:
        inner, along = schedule
        results = math.prod(total.shape)
        work = memory.vectors(terms.shape, along) * max(0.5, terms.cost / 3)
        if along is not None:
            work += loops.turning_cycles(memory, terms, along)
        if along != inner:
            work = 1.15 * work + TOTALLING * max(results, 8)
        if wanted not in (None, inner):
            work += loops.TURNING * max(results, memory.width**2)
        return work + AFTERWARDS * memory.vectors(total.shape, inner)

    return min((Schedule(inner, along) for inner in inners for along in (inner, *combined)), key=cycles)


def stretch_of(memory: Memory, total: Sum, schedule: Schedule) -> int | None:
    """For a long sum, how many terms to add to all the results before going on to the next."""
    is_plain = total.how == "sum" and total.length is None and len(total.terms.shape) == total.rank + 1
    if not is_plain or schedule.inner != schedule.along or len(long_axes(total.shape)) < 2:
        return None
    *_, columns, rows = _blocked(memory, total, schedule).values()
    length = total.terms.shape[-1]
    most = PANEL // (columns.block * max(memory.width, memory.lanes) * total.terms.dtype.itemsize)
    return math.ceil(length / math.ceil(length / most)) if rows.passes > 1 and length > 2 * most > 0 else None


def accumulate(
    memory: Memory, total: Sum, schedule: Schedule, finish: Finish, skipped: Value | None = None
) -> None:
    """Give each element or vector of the result to `finish`. The terms must be readable."""
    inner, along = schedule
    steps = _blocked(memory, total, schedule)

    def block(indices: list[Indices]) -> None:
        # Along the longer side in turn, so that only the shorter side's factors must stay in registers.
        sides = sorted(steps, key=lambda axis: -len({index[axis] for index in indices}))
        indices = sorted(indices, key=lambda index: [index[axis].fixed for axis in sides])
        values = _combined(memory, total, along, indices, skipped)
        if along == inner:
            for index, value in zip(indices, values, strict=True):
                finish(index, value)
        elif inner is None:
            finish(indices[0], totals(values, COMBINE[total.how]).lane(0))
        else:
            rows: dict[Indices, list[tuple[Indices, Value]]] = {}
            for index, value in zip(indices, values, strict=True):
                rows.setdefault(index[:inner] + index[inner + 1 :], []).append((index, value))
            for row in rows.values():
                first = row[0][0]
                index = (*first[:inner], first[inner]._replace(span=len(row)), *first[inner + 1 :])
                finish(index, totals([value for _, value in row], COMBINE[total.how]))

    loops.write_loops(memory, steps, block)


def _combined(
    memory: Memory, total: Sum, along: int | None, indices: list[Indices], skipped: Value | None
) -> list[Value]:
    """The totals at these indices. If there are few, each is kept in several parts that grow side by side."""
    code = memory.code
    terms = total.terms
    combine = COMBINE[total.how]
    width = memory.width if along is not None else memory.lanes if terms.varies else 1
    start = constant(code, _identity(total.how, terms.dtype), terms.dtype, width)
    shape = terms.shape[total.rank :]
    steps = loops.steps_over(
        memory, shape, None if along is None or along < total.rank else along - total.rank, False
    )
    passes = math.prod(each.passes for each in steps.values())
    written_out = max(1, WRITTEN_OUT // (len(indices) * max(1, terms.cost // 3)))
    ways = 1
    if passes > written_out and total.length is None and terms.cost < loops.COSTLY:
        last = list(steps)[-1]
        ways = max(
            1,
            min(
                CHAINS * memory.registers // memory.processor.registers // len(indices),
                steps[last].passes // 2,
            ),
        )
        steps[last] = steps[last]._replace(block=ways)

    def add(places: list[Indices], before: Carried) -> Carried:
        after = list(before)
        for way, place in enumerate(places):
            span = max((along.span for along in place), default=0)
            for n, index in enumerate(indices, way * len(indices)):
                after[n] = combine(before[n], memory.at(terms, index + place)).spread(width)
                if 0 < span < width:
                    after[n] = first_lanes(code, span, width).choose(after[n], before[n])
        return after

    starts = [start] * (ways * len(indices))
    if total.length is None:
        parts = loops.nest(code, steps, add, starts, written_out // ways)
    else:
        first = code.integer(0) if skipped is None else skipped
        parts = code.repeat(total.length, lambda n, before: add([(Index(0, n + first),)], before), starts)
    return [reduce(combine, parts[n :: len(indices)]).seen_as(terms.dtype) for n in range(len(indices))]


def _blocked(memory: Memory, total: Sum, schedule: Schedule) -> dict[int, Steps]:
    """Loops over the result in which the last two, over columns and then rows, take a block at a time."""
    inner, along = schedule
    shape = total.shape
    if not (long := long_axes(shape)):
        return {axis: Steps(1) for axis in range(len(shape))}
    across = long[-1] if inner is None else inner
    down = max((axis for axis in long if axis != across), key=shape.__getitem__, default=None)
    rows = 1 if down is None else shape[down]
    registers = (
        memory.registers
        if total.terms.cost <= 1
        else max(3, min(6, memory.registers) - total.terms.cost // 8)
    )
    if along != inner:
        columns = Steps(shape[across], memory.width)
        height = max(1, (registers - 4) // min(shape[across], memory.width))
    elif inner is None:
        height, breadth = _block(rows, shape[across], registers)
        columns = Steps(shape[across], breadth)
    else:
        count = memory.vectors([shape[across]], 0)
        height, breadth = _block(rows, count, registers)
        columns = Steps(count * memory.width, breadth, memory.width)
    steps = {axis: Steps(n) for axis, n in enumerate(shape) if axis not in (across, down)} | {across: columns}
    return steps if down is None else steps | {down: Steps(rows, height)}


@cache
def _block(rows: int, columns: int, registers: int) -> tuple[int, int]:
    """The height and breadth that take least time, where a ragged edge also costs more code.

    With just `CHAINS` totals, any late load leaves a unit idle.
    """

    def pieces(length: int, size: int) -> list[tuple[int, int]]:
        return [(size, length // size)] + [(length % size, 1)] * (length % size > 0)

    def cycles(block: tuple[int, int]) -> float:
        kinds = [(h, b, m * n) for h, m in pieces(rows, block[0]) for b, n in pieces(columns, block[1])]
        work = sum(count * (max(h * b, CHAINS + 2) + 0.3 * (h + b)) for h, b, count in kinds)
        return work * (1 + 0.0012 * sum(h * b for h, b, _ in kinds))

    blocks = [(h, b) for h in range(1, min(rows, 12) + 1) for b in range(1, min(columns, 12) + 1)]
    fitting = [(h, b) for h, b in blocks if h * b + min(h, b) + 1 <= registers]
    return min(fitting or [(1, 1)], key=cycles)


def _identity(how: str, dtype: np.dtype) -> Any:
    if how in ("sum", "or", "prod"):
        return how == "prod"
    if dtype.kind == "f":
        return -math.inf if how == "max" else math.inf
    if dtype.kind == "b":
        return how != "max"
    return {"max": np.iinfo(dtype).min, "min": np.iinfo(dtype).max, "and": ~dtype.type(0)}[how]
