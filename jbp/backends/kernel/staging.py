"""Moving members' arrays between NumPy's layout, with a row for each, and the kernel's own."""

import math
from collections.abc import Callable

import numpy as np

from jbp.backends.kernel import loops
from jbp.backends.kernel.arrays import Array
from jbp.backends.kernel.code import Code
from jbp.backends.kernel.control import lasting_axis
from jbp.backends.kernel.graph import Variable
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.teams import alone
from jbp.backends.kernel.values import INT64, Value

PARAMETERS = "ptr %inside, ptr %outside, ptr %rows, i64 %before, i64 %inner, i64 %after, i64 %step"


def brought_in(memory: Memory, like: Variable, pointer: str, rows: str) -> Array:
    """Each lane's row of the array at `pointer`. `rows` points to their numbers."""
    axis = lasting_axis(memory, like.shape)
    staged = memory.empty(like.shape, like.dtype, memory.lanes > 1, axis, staged=True)
    _move(memory, "in", staged, axis, pointer, rows)
    return memory.filled(staged)


def send_out(memory: Memory, x: Array, pointer: str, rows: str) -> None:
    axis = loops.best_axis(memory, x)
    staged = memory.empty(x.shape, x.dtype, memory.lanes > 1, axis, staged=True)
    loops.assign(memory, [(staged, x)])
    _move(memory, "out", staged, axis, pointer, rows)


def _move(memory: Memory, way: str, staged: Array, axis: int | None, pointer: str, rows: str) -> None:
    """One function serves all arrays, since loops of their own would take longer to compile than to run."""
    code = memory.code
    name = f"move_{way}{staged.dtype.itemsize}"
    if name not in code.definitions:
        mover = Code(code.definitions)
        _write_mover(mover, way, np.dtype(f"i{staged.dtype.itemsize}"), memory.lanes)
        code.definitions[name] = mover.text(name, PARAMETERS)
    shape = staged.shape
    if axis is None:
        sizes = 1, 1, staged.size, memory.lanes
    else:
        sizes = (
            math.prod(shape[:axis]),
            shape[axis],
            math.prod(shape[axis + 1 :]),
            memory.rounded(shape[axis]),
        )
    with alone(memory.team):
        code.run(name, staged.places[0].pointer, pointer, rows, *sizes)


def _write_mover(code: Code, way: str, dtype: np.dtype, lanes: int) -> None:
    """outside[row, i, j, k] is inside[(i * after + k) * step + j], where `step` is the padded length of j.

    With several lanes it is their number, and outside[rows[lane], k] is inside[k * step + lane].
    """
    before, inner, after, step = (Value(code, f"%{x}", INT64) for x in ("before", "inner", "after", "step"))
    size = before * inner * after

    def each(count: int | Value, body: Callable[[Value], None]) -> None:
        code.repeat(count, lambda n, _: body(n))

    def move_row(lane: Value) -> None:
        row = code.address("%outside", code.load(code.address("%rows", lane, INT64), INT64) * size, dtype)

        def move(at: Value, n: Value) -> None:
            inside, outside = code.address("%inside", at, dtype), code.address(row, n, dtype)
            source, target = (outside, inside) if way == "in" else (inside, outside)
            code.store(target, code.load(source, dtype))

        def move_line(i: Value, k: Value) -> None:
            each(inner, lambda j: move((i * after + k) * step + j, (i * inner + j) * after + k))

        if lanes > 1:
            each(after, lambda k: move(k * step + lane, k))
        else:
            each(before, lambda i: each(after, lambda k: move_line(i, k)))

    each(lanes, move_row)
