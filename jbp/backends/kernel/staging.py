"""Moving members' arrays between NumPy's layout, with a row for each, and the kernel's own."""

import math

import numpy as np

from jbp.backends.kernel import loops
from jbp.backends.kernel.arrays import Array
from jbp.backends.kernel.code import Carried, Code
from jbp.backends.kernel.control import lasting_axis
from jbp.backends.kernel.graph import Variable
from jbp.backends.kernel.memory import Memory
from jbp.backends.kernel.values import INT64, Value

PARAMETERS = (
    "ptr %inside, ptr %outside, ptr %rows, i64 %lanes, i64 %before, i64 %inner, i64 %after, i64 %step"
)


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
    """One function serves all arrays, since their own loops would take longer to compile than to run."""
    code = memory.code
    name = f"move_{way}{staged.dtype.itemsize}"
    if name not in code.definitions:
        code.definitions[name] = _mover(
            Code(code.definitions), name, way, np.dtype(f"i{staged.dtype.itemsize}")
        )
    shape = staged.shape
    if axis is None:
        sizes = 1, 1, staged.size, memory.lanes
    else:
        padded = memory.vectors([shape[axis]], 0) * memory.width
        sizes = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]), padded
    code.run(name, staged.places[0].pointer, pointer, rows, memory.lanes, *sizes)


def _mover(code: Code, name: str, way: str, dtype: np.dtype) -> str:
    """outside[rows[lane], i, j, k] is inside[(i * after + k) * step + j + lane]."""
    lanes, before, inner, after, step = (
        Value(code, f"%{x}", INT64) for x in ("lanes", "before", "inner", "after", "step")
    )

    def each_lane(lane: Value, _: Carried) -> None:
        row = code.load(code.address("%rows", lane, INT64), INT64)

        def each_element(i: Value, j: Value, k: Value) -> None:
            inside = code.address("%inside", (i * after + k) * step + j + lane, dtype)
            outside = code.address("%outside", ((row * before + i) * inner + j) * after + k, dtype)
            source, target = (outside, inside) if way == "in" else (inside, outside)
            code.store(target, code.load(source, dtype))

        code.repeat(
            before,
            lambda i, _: code.repeat(
                inner, lambda j, _: code.repeat(after, lambda k, _: each_element(i, j, k))
            ),
        )

    code.repeat(lanes, each_lane)
    return code.text(name, PARAMETERS)
