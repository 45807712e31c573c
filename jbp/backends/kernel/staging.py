"""Moving members' arrays between NumPy's layout, with a row for each, and the kernel's own."""

from jbp.backends.kernel import loops
from jbp.backends.kernel.arrays import Array
from jbp.backends.kernel.control import lasting_axis
from jbp.backends.kernel.graph import Variable
from jbp.backends.kernel.memory import Memory


def brought_in(memory: Memory, like: Variable, pointer: str, rows: str) -> Array:
    """Each lane's row of the array at `pointer`. `rows` points to their numbers."""
    axis = lasting_axis(memory, like.shape)
    staged = memory.empty(like.shape, like.dtype, memory.lanes > 1, axis, staged=True)
    memory.move("in", staged, axis, pointer, rows)
    return memory.filled(staged)


def send_out(memory: Memory, x: Array, pointer: str, rows: str) -> None:
    axis = loops.best_axis(memory, x)
    staged = memory.empty(x.shape, x.dtype, memory.lanes > 1, axis, staged=True)
    loops.assign(memory, [(staged, x)])
    memory.move("out", staged, axis, pointer, rows)
