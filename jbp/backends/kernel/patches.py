"""Arrays that differ from another only at a sparse vector's entries, such as weights after learning from it.

Only those entries need be written. As in products with a sparse table, 0 times anything counts as 0.
"""

from collections.abc import Callable, Sequence

from jbp.backends.kernel import loops
from jbp.backends.kernel.arrays import Array, Index, Indices, Patch, Sparse
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.loops import Steps
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.teams import alone
from jbp.backends.kernel.values import INT64, Value


def entries_chosen(memory: Memory, result: Array, cases: Sequence[Array]) -> Sparse | None:
    """A choice between a sparse array and 0, as in a mask, has entries only where that array has."""
    others = [x for x in cases if not x.is_zero]
    if len(others) != 1 or (entries := others[0].sparse) is None:
        return None
    loops.make_readable(memory, [result, *entries[:2]], None)
    values = memory.empty(entries.values.shape, result.dtype, False, len(result.shape) - 1)

    def choose(entry: Indices, column: Index, is_real: Value) -> None:
        memory.write(values, entry, is_real.choose(memory.at(result, (*entry[:-1], column)), 0))

    with alone(memory.team):
        for_entries(memory, entries, choose)
    return entries._replace(values=memory.filled(values))


def of_vector(x: Array, axis: int) -> Patch | None:
    """For an outer product, along whose `axis` runs the last of this factor."""
    return Patch(entries, axis) if (entries := _as_vector(x)) else None


def of_elementwise(name: str, xs: Sequence[Array]) -> Patch | None:
    for x, other in zip(xs, reversed(xs), strict=True):
        if x.patch is None or x.patch.base is not None:
            continue
        if name in ("mul", "neg") or (name in ("add", "sub") and other.is_zero):
            return x.patch
        if name == "add" or (name == "sub" and x is xs[1]):
            return x.patch._replace(base=other)
    return None


def applied(memory: Memory, target: Array, x: Array) -> bool:
    """Write `x` to the `target`, if it is a patch on what that already holds. False if it is not."""
    if x.patch is None or x.patch.base is None or x.patch.base.places[:1] != target.places[:1]:
        return False
    entries, axis, _ = x.patch
    inner = loops.inner_axis(memory, target)
    if inner == axis:
        return False
    loops.make_readable(memory, [x], inner)
    loops.make_readable(memory, entries[:2], None)
    steps = loops.steps_over(memory, target.shape, inner, target.places[0].is_padded) | {axis: Steps(1)}

    def apply(_: Indices, column: Index, is_real: Value) -> None:
        def write(block: list[Indices]) -> None:
            loops.write_all(memory, [(target, x)], (*block[0][:axis], column, *block[0][axis + 1 :]))

        with memory.code.when(is_real):
            loops.write_loops(memory, steps, write, loops.WRITTEN_OUT)

    for_entries(memory, entries, apply)
    return True


def for_entries(memory: Memory, entries: Sparse, body: Callable[[Indices, Index, Value], None]) -> None:
    """`body` gets an entry's index, its column, and whether it is real: padding is zeros in column 0."""

    def visit_row(block: list[Indices], _: Carried) -> None:
        def visit(n: Value, _: Carried) -> None:
            entry = (*block[0], Index(0, n))
            column = Index(0, memory.at(entries.columns, entry).converted(INT64))
            body(entry, column, memory.at(entries.values, entry).compare("ne", 0))

        memory.code.repeat(entries.most, visit)

    loops.nest(memory.code, loops.steps_over(memory, entries.columns.shape[:-1], None, False), visit_row)


def _as_vector(x: Array) -> Sparse | None:
    return x.sparse if x.sparse and x.size == x.shape[-1] else None
