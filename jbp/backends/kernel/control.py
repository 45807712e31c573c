"""Loops and branches, whose state is kept in memory and updated in place."""

from collections.abc import Callable, Sequence
from functools import partial

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import fusion, loops, patches
from jbp.backends.kernel.arrays import FIRST, Array, Axes, Index, Sparse, long_axes, sources, uniform
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.graph import Operation, Shape, carried_count, unstacked_count
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.values import Value

DENSE_PENALTY = 1.2  # on vectors along the axis that a product sums, whose lanes must then be added up
SPARSE_PENALTY = 100  # likewise if the other factor is sparse, for which the matrix would have to be turned

Run = Callable[..., list[Array]]  # `Lowering.run`
Pair = tuple[Array, Array]  # a target, and its new value


def scan(memory: Memory, run: Run, operation: Operation, xs: list[Array], spent: list[Array]) -> list[Array]:
    """It works in the memory of any first values that are `spent`."""
    [body] = operation.bodies
    length = operation.params["length"]
    count = carried_count(operation)
    unstacked = unstacked_count(operation)
    if not length:
        return xs[unstacked - count : unstacked]
    fixed = [loops.settled(memory, x) for x in xs[: unstacked - count]]
    stacked = [_by_rows(memory, x) for x in xs[unstacked:]]
    entries = [_placed_entries(memory, x) for x in xs[unstacked:]]
    state = begin(memory, xs[unstacked - count : unstacked], spent)
    outputs: list[Array] = []

    def step(n: Value, _: Carried) -> None:
        now = Index(0, length - 1 - n if operation.params["reverse"] else n)
        rows = [_row_read(memory, x, now) for x in stacked]
        for row, sparse in zip(rows, entries, strict=True):
            if sparse:
                row.sparse = sparse.changed(lambda part: _row(memory, part, now))
        current = list(map(memory.filled, state))
        results = run(body, [*fixed, *current, *rows], current)
        for x in results[count:]:
            axis = loops.best_axis(memory, x)
            inner = memory.fullest_axis((length, *x.shape)) if axis is None else axis + 1
            outputs.append(memory.empty((length, *x.shape), x.dtype, x.varies, inner))
            row = _row(memory, outputs[-1], now)
            row.places = [row.places[0]._replace(is_padded=axis is not None)]
            loops.assign(memory, [(row, x)])
            if x.cost and x.uniform is None:  # whatever is carried on need not work it out again
                x.become(memory.filled(row))
        update(memory, state, results[:count])

    memory.code.repeat(length, step)
    return list(map(memory.filled, state + outputs))


def while_loop(memory: Memory, run: Run, operation: Operation, xs: list[Array]) -> list[Array]:
    test, body = operation.bodies
    if test.outputs[0].shape:
        raise Unsupported("a while loop under vmap")
    for_test = operation.params["cond_nconsts"]
    count = for_test + operation.params["body_nconsts"]
    fixed = [loops.settled(memory, x) for x in xs[:count]]
    state = begin(memory, xs[count:])
    with memory.code.until_left() as go_on_if:
        now = list(map(memory.filled, state))
        [flag] = run(test, fixed[:for_test] + now)
        go_on_if(memory.at(flag, ()))
        update(memory, state, run(body, fixed[for_test:] + now))
    return list(map(memory.filled, state))


def cond(memory: Memory, run: Run, operation: Operation, xs: list[Array]) -> list[Array]:
    which = memory.at(xs[0], ()).at_least(0).at_most(len(operation.bodies) - 1)
    given = [loops.settled(memory, x) for x in xs[1:]]
    results = [
        memory.empty(x.shape, x.dtype, False, lasting_axis(memory, x.shape)) for x in operation.outputs
    ]
    for n, branch in enumerate(operation.bodies):
        with memory.code.when(which.compare("eq", n)):
            for pair in zip(results, run(branch, given), strict=True):
                loops.assign(memory, [pair])
    return list(map(memory.filled, results))


def lasting_axis(memory: Memory, shape: Shape) -> int | None:
    """The innermost axis for an array whose uses are not yet known.

    A matrix is most often summed along its last axis, which is quickest with vectors along another.
    """
    last = len(shape) - 1
    penalty = SPARSE_PENALTY if shape and shape[last] in memory.sparse_widths else DENSE_PENALTY
    return min(
        memory.choices(shape),
        key=lambda a: memory.vectors(shape, a) * (penalty if a == last else 1),
        default=None,
    )


def begin(memory: Memory, starts: Sequence[Array], spent: Sequence[Array] = ()) -> list[Array]:
    """Memory for a loop's state, holding its first values."""
    state = []
    for x in starts:
        if x in spent and x.places:
            state.append(Array(x.shape, x.dtype, x.varies, places=x.places[:1]))
            continue
        has_layout = any(source.size == x.size for source, _ in sources(x))
        axis = loops.best_axis(memory, x) if has_layout else lasting_axis(memory, x.shape)
        state.append(memory.empty(x.shape, x.dtype, memory.lanes > 1, axis))
        loops.assign(memory, [(state[-1], x)])
    return state


def update(memory: Memory, state: list[Array], results: Sequence[Array]) -> None:
    """In place. Arrays that read one another element for element share a pass."""
    holders = {x.places[0].memory: x for x in state}
    for x in results:
        for source, _ in list(sources(x)):
            if source.pending and not _can_wait(source, holders):
                loops.store_pending(memory, x)
    safe = [
        x if _reads_in_step(target, x, holders) else loops.copy(memory, x, loops.inner_axis(memory, target))
        for target, x in zip(state, results, strict=True)
    ]
    for pairs in _sharing_passes(list(zip(state, safe, strict=True)), holders):
        is_patched = len(pairs) == 1 and patches.applied(memory, *pairs[0])
        if not is_patched and not fusion.fused(memory, pairs):
            loops.assign(memory, pairs)


def _can_wait(pending: Array, holders: dict[str, Array]) -> bool:
    """Whether a sum may be made as the state changes: if it is large, and reads none of it."""
    if pending.sum is None or pending.size < fusion.FEWEST_FUSED:
        return False
    return all(place.memory not in holders for x, _ in sources(pending.sum.terms) for place in x.places)


def _held(x: Array, holders: dict[str, Array]) -> list[tuple[Array, Array, Axes]]:
    """Where `x` reads the state: the array that holds it, and the source and axes that it is read by."""
    return [
        (holders[place.memory], source, axes)
        for source, axes in sources(x)
        for place in source.places
        if place.memory in holders
    ]


def _reads_in_step(target: Array, x: Array, holders: dict[str, Array]) -> bool:
    """Whether each element of `x` reads the state only at its own index, and in the target's layout."""
    return all(
        holder.shape == target.shape == source.shape
        and source.places[0] == holder.places[0]
        and holder.places[0].strides == target.places[0].strides
        and all(axes[axis] == axis for axis in long_axes(target.shape))
        for holder, source, axes in _held(x, holders)
    )


def _sharing_passes(pairs: list[Pair], holders: dict[str, Array]) -> list[list[Pair]]:
    """The pairs in groups, each of which touches its own part of the state and its own pending sums."""
    groups: list[tuple[set[object], list[Pair]]] = []
    for target, x in pairs:
        if x.places and x.places[0] == target.places[0]:  # it is unchanged
            continue
        touched: set[object] = {target, *(holder for holder, _, _ in _held(x, holders))}
        touched |= {
            (source, target.shape, target.places[0].strides) for source, _ in sources(x) if source.pending
        }
        joined = [group for group in groups if group[0] & touched]
        groups = [group for group in groups if group not in joined]
        members = [pair for _, group in joined for pair in group]
        groups.append((touched.union(*(keys for keys, _ in joined)), [*members, (target, x)]))
    return [group for _, group in groups]


def _by_rows(memory: Memory, x: Array) -> Array:
    """`x` in memory, with vectors along some other axis than its first."""
    if x.uniform is not None or not (x.parts or x.places or x.pending):
        return x
    x = loops.placed(memory, x)
    axis = memory.fullest_axis(x.shape[1:])
    if axis is not None and not any(map(x.is_along, long_axes((1, *x.shape[1:])))):
        loops.turned(memory, x, axis + 1)
    return x


def _placed_entries(memory: Memory, x: Array) -> Sparse | None:
    return x.sparse.changed(partial(loops.placed, memory)) if x.sparse and len(x.shape) > 1 else None


def _row_read(memory: Memory, x: Array, now: Index) -> Array:
    if x.places:
        row = _row(memory, x, now)
        return memory.filled(row) if row.size == 1 else row
    row = Array(x.shape[1:], x.dtype, x.varies, lambda index: memory.at(x, (now, *index)))
    if row.size == 1 or x.uniform is not None:
        return uniform(row.shape, memory.at(row, (FIRST,) * len(row.shape)), x.varies)
    return row


def _row(memory: Memory, x: Array, now: Index) -> Array:
    rest = x.shape[1:]
    return memory.window(x, (now, *[FIRST] * len(rest)), rest, (None, *range(len(rest))))
