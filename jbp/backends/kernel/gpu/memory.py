"""Where a member's arrays are kept on a GPU, and how they are moved."""

import math
from typing import NamedTuple

import numpy as np

from jbp.backends.kernel.arrays import Array, dense_strides, long_axes
from jbp.backends.kernel.code import Carried
from jbp.backends.kernel.gpu.code import WARP, ThreadCode, WarpCode
from jbp.backends.kernel.memory import SPARE, Memory
from jbp.backends.kernel.movers import Way
from jbp.backends.kernel.processor import Processor
from jbp.backends.kernel.teams import Team
from jbp.backends.kernel.values import INT32, INT64, Value

LINE = 128  # bytes
TURNED_AT_ONCE = 8  # columns, whose loads wait side by side

MEETING = """
declare void @llvm.nvvm.barrier0()
define internal void @meet(ptr %unused, i64 %size) alwaysinline convergent {
  call void @llvm.nvvm.barrier0()
  ret void
}"""


class ThreadMemory(Memory):
    """All is on the thread's stack, from where LLVM moves what it can to registers."""

    code: ThreadCode

    def __init__(self, processor: Processor) -> None:
        super().__init__(ThreadCode(), processor, lanes=1, width=1)
        self.stack = 0  # bytes

    def allocated(self, dtype: np.dtype, count: int, staged: bool) -> str:
        self.stack += count * dtype.itemsize
        return self.code.on_stack(dtype, count)

    def move(self, way: Way, staged: Array, axis: int | None, pointer: str, rows: str) -> None:
        self.code.repeat(staged.size, lambda n, _: _move_element(self.code, way, staged, pointer, rows, n))


class _Allocation(NamedTuple):
    staged: bool
    size: int
    pointer: str


class BlockMemory(Memory):
    """For a block whose warps work as a team. Arrays are in its shared memory as far as they fit."""

    code: WarpCode
    team: Team

    def __init__(self, processor: Processor, warps: int) -> None:
        super().__init__(WarpCode(), processor, lanes=1, width=WARP)
        code = self.code
        rank = code.thread.binary("udiv", WARP) if warps > 1 else code.integer(0)
        self.team = Team(code, rank, code.integer(warps), MEETING)
        self.allocations: list[_Allocation] = []

    def allocated(self, dtype: np.dtype, count: int, staged: bool) -> str:
        size = math.ceil(count * dtype.itemsize / LINE) * LINE
        self.allocations.append(_Allocation(staged, size, self.code.name()))
        return self.allocations[-1].pointer

    def lay_out(self, most_shared: int) -> tuple[int, int]:
        """Place the arrays, and return the bytes that they take in `%shared` and in `%scratch`."""
        used = {"%shared": 0, "%scratch": 0}
        for staged, size, pointer in sorted(self.allocations):
            fits = used["%shared"] + size + SPARE <= most_shared
            where = "%shared" if fits and not staged else "%scratch"
            self.code.entry.append(f"{pointer} = getelementptr i8, ptr {where}, i64 {used[where]}")
            used[where] += size
        return used["%shared"] + SPARE, used["%scratch"] + SPARE

    def move(self, way: Way, staged: Array, axis: int | None, pointer: str, rows: str) -> None:
        def move_vector(n: Value) -> None:
            elements = (n * WARP + self.code.lane_numbers(WARP, INT64)).at_most(staged.size - 1)
            _move_element(self.code, way, staged, pointer, rows, elements)

        with self.team.between_meetings():
            self.team.share(math.ceil(staged.size / WARP), move_vector)

    def turn(
        self, dtype: np.dtype, source: str, rows: Value, target: str, stride: int, columns: Value
    ) -> None:
        """Each lane copies a row, from a column of its own, so that lanes use different banks of memory."""
        code = self.code
        lanes = code.lane_numbers(WARP, INT32)
        count = columns.converted(INT32)
        start = code.address(source, rows, dtype)

        def copy_some(_: Value, carried: Carried) -> Carried:
            at = list(carried)
            for _column in range(TURNED_AT_ONCE):  # any surplus is copied twice
                at.append((at[-1] + 1 < count).choose(at[-1] + 1, 0))
            values = [code.gather(start, column, dtype) for column in at[:-1]]
            for column, value in zip(at[:-1], values, strict=True):
                code.scatter(target, column.converted(INT64) * stride + lanes.converted(INT64), value)
            return at[-1:]

        passes = (columns + (TURNED_AT_ONCE - 1)).binary("udiv", TURNED_AT_ONCE)
        code.repeat(passes, copy_some, [lanes.binary("urem", count)])


def _move_element(code: ThreadCode, way: Way, staged: Array, pointer: str, rows: str, n: Value) -> None:
    """Element `n`, as NumPy counts them."""
    place = staged.places[0]
    inside = n.like(0)
    for axis in long_axes(staged.shape):
        index = n.binary("udiv", dense_strides(staged.shape)[axis]).binary("urem", staged.shape[axis])
        inside += index * place.strides[axis]
    ends = [(pointer, code.load(rows, INT64) * staged.size + n), (place.pointer, inside)]
    source, target = ends if way == "in" else ends[::-1]
    code.scatter(*target, code.gather(*source, staged.dtype))
