"""Copying members' rows of a NumPy array into the kernel's layout on a CPU, and out of it.

One function serves all arrays, since loops of their own would take longer to compile than to run.
"""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from jbp.backends.kernel.arrays import Array
from jbp.backends.kernel.code import Code
from jbp.backends.kernel.values import INT64, Value

PARAMETERS = "ptr %inside, ptr %outside, ptr %rows, i64 %before, i64 %inner, i64 %after, i64 %step"

Way = Literal["in", "out"]


def move(
    code: Code, way: Way, lanes: int, staged: Array, axis: int | None, step: int, pointer: str, rows: str
) -> None:
    """`step` is the room that `staged` gives to its innermost `axis`, or else to its lanes."""
    name = f"move_{way}{staged.dtype.itemsize}"
    if name not in code.definitions:
        mover = Code(code.definitions)
        _write_mover(mover, way, np.dtype(f"i{staged.dtype.itemsize}"), lanes)
        code.definitions[name] = mover.text(name, PARAMETERS)
    shape = staged.shape
    if axis is None:
        sizes = 1, 1, staged.size
    else:
        sizes = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    code.run(name, staged.places[0].pointer, pointer, rows, *sizes, step)


def _write_mover(code: Code, way: Way, dtype: np.dtype, lanes: int) -> None:
    """outside[rows[lane], i, j, k] is inside[(i * after + k) * step + j + lane]."""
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
