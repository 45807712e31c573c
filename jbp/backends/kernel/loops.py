"""Loops over arrays' elements: putting arrays in memory, with the axis innermost that suits their use."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from jbp.backends.kernel.arrays import FIRST, Array, Axes, Index, Indices, Place, long_axes, sources, uniform
from jbp.backends.kernel.code import Carried, Code
from jbp.backends.kernel.graph import Shape
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.teams import Team, alone
from jbp.backends.kernel.turning import turn
from jbp.backends.kernel.values import INT64, Value, integers

WRITTEN_OUT = 8  # elements or vectors, up to which a loop is not worth having
UNROLLED = 5  # elements in each pass of a cheap loop, whose own counting would otherwise tell
COSTLY = 20  # instructions for an element
IN_TURNS = 6  # vectors of costly elements that are worked out side by side
LONGEST_PASS = 180  # instructions that they may come to, to save compiling
TURNING = 0.25  # cycles for each element that is copied to another layout
EVENLY_SHARED = 32  # passes, from which a loop divides well among threads
FEWEST_TURNED = 24  # elements; fewer are copied one at a time


class Steps(NamedTuple):
    """How a loop moves along an axis."""

    length: int
    block: int = 1  # elements or vectors in one pass
    width: int = 0  # of a vector, if vectors run along this axis
    team: Team | None = None  # that divides the passes among its threads

    @property
    def passes(self) -> int:
        return math.ceil(self.length / (self.block * max(1, self.width)))


def along(
    code: Code,
    steps: Steps,
    body: Callable[[list[Index], Carried], Carried | None],
    carried: Sequence[Value] = (),
    written_out: bool = False,
) -> Carried:
    """Call `body` with the indices of each block in turn. The last block may be smaller."""
    unit = max(1, steps.width)
    stride = steps.block * unit
    whole = steps.length // stride
    carried = list(carried)

    def block(start: int, moving: Value | None, length: int) -> list[Index]:
        return [Index(start + n, moving, min(steps.width, length - n)) for n in range(0, length, unit)]

    if steps.team:
        steps.team.share(whole, lambda n: body(block(0, n * stride, stride), []))
        with code.when(steps.team.rank < 1):  # whose share is never the larger
            if rest := steps.length % stride:
                body(block(whole * stride, None, rest), [])
        return []
    done = 0
    if whole > 1 and not written_out:
        carried = code.repeat(whole, lambda n, now: body(block(0, n * stride, stride), now), carried)
        done = whole * stride
    for start in range(done, steps.length, stride):
        carried = body(block(start, None, min(stride, steps.length - start)), carried) or []
    return carried


def nest(
    code: Code,
    steps: Mapping[int, Steps],
    body: Callable[[list[Indices], Carried], Carried | None],
    carried: Sequence[Value] = (),
    written_out: int = 1,
) -> Carried:
    """Loops along all the axes, the first of `steps` outermost. Inner loops of few passes are written out."""
    order = list(steps)

    def descend(chosen: dict[int, list[Index]], carried: Carried) -> Carried | None:
        if not (rest := order[len(chosen) :]):
            return body(list(itertools.product(*(chosen[axis] for axis in range(len(order))))), carried)
        is_short = math.prod(steps[axis].passes for axis in rest) <= written_out
        return along(
            code,
            steps[rest[0]],
            lambda block, now: descend(chosen | {rest[0]: block}, now),
            carried,
            is_short,
        )

    return descend({}, list(carried)) or []


def write_loops(
    memory: Memory, steps: dict[int, Steps], body: Callable[[list[Indices]], None], written_out: int = 1
) -> None:
    """A `nest` that writes an array, and whose passes are independent."""
    team = memory.team
    if team and (long := [axis for axis in steps if steps[axis].passes > 1]):
        axis = next(
            (axis for axis in long if steps[axis].passes >= EVENLY_SHARED),
            max(long, key=lambda a: steps[a].passes),
        )
        steps = steps | {axis: steps[axis]._replace(team=team)}
        around: Any = team.between_meetings()
    elif team and all(each.length == 1 for each in steps.values()):  # each thread may have its own copy
        around = team.between_meetings()
    else:
        around = alone(team)
    with around:
        nest(memory.code, steps, lambda block, _: body(block), written_out=written_out)


def steps_over(memory: Memory, shape: Shape, axis: int | None, is_padded: bool) -> dict[int, Steps]:
    """With vectors along `axis`. Padding is worked on like the rest, which saves code for a ragged end."""
    steps = {a: Steps(length) for a, length in enumerate(shape) if a != axis}
    if axis is not None:
        length = memory.rounded(shape[axis]) if is_padded else shape[axis]
        steps[axis] = Steps(length, width=memory.width)
    return steps


def inner_axis(memory: Memory, x: Array) -> int | None:
    return next((axis for axis in memory.choices(x.shape) if x.places[0].strides[axis] == 1), None)


def assign(memory: Memory, pairs: Sequence[tuple[Array, Array]]) -> None:
    """Write arrays of one shape to their targets in one pass. An element is read before any is written."""
    first = pairs[0][0]
    axis = inner_axis(memory, first)
    make_readable(memory, [x for _, x in pairs], axis)
    steps = steps_over(memory, first.shape, axis, all(target.places[0].is_padded for target, _ in pairs))
    if max(x.cost for _, x in pairs) >= COSTLY:
        _assign_in_turns(memory, pairs, steps)
        return

    def body(block: list[Indices]) -> None:
        for index in block:
            write_all(memory, pairs, index)

    last = len(first.shape) - 1
    if memory.lanes > 1 and steps and steps[last].passes > WRITTEN_OUT:
        steps[last] = steps[last]._replace(block=UNROLLED)
    write_loops(memory, steps, body, WRITTEN_OUT)


def _assign_in_turns(memory: Memory, pairs: Sequence[tuple[Array, Array]], steps: dict[int, Steps]) -> None:
    """Each element is a long chain of instructions that wait for one another, so a pass takes several."""

    def values_at(index: Indices) -> list[Value]:
        return [memory.at(x, index) for _, x in pairs]

    def body(block: list[Indices]) -> None:
        found = memory.code.in_turns([partial(values_at, index) for index in block])
        for index, values in zip(block, found, strict=True):
            for (target, _), value in zip(pairs, values, strict=True):
                memory.write(target, index, value)

    chains = IN_TURNS * memory.width // max(memory.width, memory.lanes)
    room = max(1, min(chains, LONGEST_PASS // max(x.cost for _, x in pairs)))
    blocked = dict(steps)
    for axis, each in reversed(steps.items()):
        size = math.ceil(each.passes / math.ceil(each.passes / room))  # so that the blocks are even
        blocked[axis] = each._replace(block=size)
        room //= size
    write_loops(memory, blocked, body)


def write_all(memory: Memory, pairs: Sequence[tuple[Array, Array]], index: Indices) -> None:
    values = [memory.at(x, index) for _, x in pairs]
    for (target, _), value in zip(pairs, values, strict=True):
        memory.write(target, index, value)


def copy(memory: Memory, x: Array, axis: int | None) -> Array:
    target = memory.empty(x.shape, x.dtype, x.varies, axis)
    assign(memory, [(target, x)])
    return memory.filled(target)


def settled(memory: Memory, x: Array) -> Array:
    """`x`, which from now on costs nothing to read again."""
    for part in x.sparse[:2] if x.sparse else ():
        settled(memory, part)
    if x.pending:
        x.become(x.pending(None))
    elif x.cost:
        store_pending(memory, x)
        if len(x.parts) == 1 and x.cost == x.parts[0][0].cost:  # only a view of what takes the work
            settled(memory, x.parts[0][0])
            x.cost = 0
            x.rescaled = None
        else:
            x.become(copy(memory, x, best_axis(memory, x)))
    else:
        for source, _ in sources(x):
            if source.pending:
                source.become(source.pending(None))
    return x


def placed(memory: Memory, x: Array) -> Array:
    """An array like `x` that has `places`."""
    if settled(memory, x).places:
        return x
    if x.uniform is not None:
        single = memory.empty((), x.dtype, x.varies, None, staged=True)
        assign(memory, [(single, uniform((), x.uniform))])
        return memory.window(single, (), x.shape, ())
    if x.parts:
        [(part, axes)] = x.parts
        return memory.window(placed(memory, part), (FIRST,) * len(axes), x.shape, axes)
    return copy(memory, x, memory.fullest_axis(x.shape))


def best_axis(memory: Memory, x: Array) -> int | None:
    """The axis along which vectors of `x` are cheapest to work out, once what was pending is stored."""
    store_pending(memory, x)
    return _cheapest_axis(memory, x)


def store_pending(memory: Memory, x: Array) -> None:
    """Whatever `x` reads that is pending, in the layout that suits `x`."""
    _store_along(x, wanted_axis(memory, x))


def wanted_axis(memory: Memory, x: Array) -> int | None:
    """None if `x` reads nothing of its own size that has a layout yet."""
    has_layout = any(source.places and source.size == x.size for source, _ in sources(x))
    return _cheapest_axis(memory, x) if has_layout else None


def _cheapest_axis(memory: Memory, x: Array) -> int | None:
    def cycles(axis: int) -> float:
        return memory.vectors(x.shape, axis) * (1 + x.cost / 3) + turning_cycles(memory, x, axis)

    return min(memory.choices(x.shape), key=cycles, default=None)


def turning_cycles(memory: Memory, x: Array, axis: int) -> float:
    """What it costs to make `x` readable along the axis. A copy made outside this loop is nearly free."""
    total = 0.0
    for source, axes in sources(x):
        if source.since and axis in axes and not source.is_along(axes.index(axis)):
            padded = math.prod(max(length, memory.width) for length in source.shape if length > 1)
            total += TURNING * padded * (1 if source.since.depth >= memory.code.depth else 0.02)
    return total


def make_readable(memory: Memory, xs: Sequence[Array], axis: int | None, but: Array | None = None) -> None:
    """Store what is pending, and copy what lies along another axis."""
    for x in xs:
        _store_along(x, axis, but)
        for source, axes in sources(x):
            if axis is not None and axis in axes and source is not but:
                turned(memory, source, axes.index(axis))


def turned(memory: Memory, x: Array, axis: int) -> Array:
    """A stored array, with a copy that has `axis` innermost. It is made as early as can be: outside loops."""
    if x.is_along(axis):
        return x
    assert x.since
    strides = x.places[0].strides
    shape = tuple(length if stride else 1 for length, stride in zip(x.shape, strides, strict=True))
    target = memory.empty(shape, x.dtype, False, axis)
    across = next((a for a in long_axes(shape) if strides[a] == 1), None)
    with memory.code.back_at(x.since):
        if across is None or shape[across] * shape[axis] < FEWEST_TURNED:
            steps = steps_over(memory, shape, None, False)
            write_loops(memory, steps, lambda block: memory.write(target, block[0], memory.read(x, block[0])))
        else:
            _turn_blocks(memory, x, target, across, axis)
    place = target.places[0]
    spread = tuple(new if old else 0 for new, old in zip(place.strides, strides, strict=True))
    x.places = [*x.places, Place(place.pointer, spread, place.memory)]
    return x


def _turn_blocks(memory: Memory, x: Array, target: Array, across: int, axis: int) -> None:
    code = memory.code
    width = memory.width
    source, goal = x.places[0], target.places[0]

    def body(block: list[Indices]) -> None:
        index = block[0]
        last_row = x.shape[axis] - 1 - index[axis].value(code)
        rows = integers(code, range(width), INT64).at_most(last_row) * source.strides[axis]
        ends = source.address(code, index, x.dtype), goal.address(code, index, x.dtype)
        turn(code, x.dtype, ends[0], rows, ends[1], goal.strides[across], index[across].span)

    steps = steps_over(memory, target.shape, axis, True)
    steps[across] = Steps(x.shape[across], width=width)
    write_loops(memory, steps, body)


def _store_along(x: Array, axis: int | None, but: Array | None = None) -> None:
    for source, axes in list(sources(x)):
        if source.pending and source is not but:
            source.become(source.pending(_own_axis(axes, axis)))


def _own_axis(axes: Axes, axis: int | None) -> int | None:
    return axes.index(axis) if axis is not None and axis in axes else None
