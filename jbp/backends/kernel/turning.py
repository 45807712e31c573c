"""Moving numbers between vectors' lanes: transposing a block, and totalling many vectors at once."""

from collections.abc import Callable

import numpy as np

from jbp.backends.kernel.code import Code
from jbp.backends.kernel.values import INT64, Value


def turn(
    code: Code, dtype: np.dtype, source: str, rows: Value, target: str, stride: int, columns: int | Value
) -> None:
    """target[c * stride + r] = source[rows[r] + c], for up to as many `columns` as there are `rows`."""
    name = f"turn{dtype.itemsize}x{rows.width}"
    if name not in code.definitions:
        code.definitions[name] = _turning(
            Code(code.definitions), name, np.dtype(f"i{dtype.itemsize}"), rows.width
        )
    offsets = code.on_stack(INT64, rows.width)
    code.store(offsets, rows)
    code.run(name, source, offsets, target, stride, columns)


def totals(vectors: list[Value], combine: Callable[[Value, Value], Value]) -> Value:
    """A vector whose lane n combines all the lanes of `vectors[n]`."""
    distance = vectors[0].width
    while distance := distance // 2:
        partners = [vectors[n + distance if n + distance < len(vectors) else n] for n in range(len(vectors))]
        vectors = [
            combine(*_exchanged(a, b, distance)) for a, b in zip(vectors[:distance], partners, strict=False)
        ]
    return vectors[0]


def _turning(code: Code, name: str, dtype: np.dtype, width: int) -> str:
    offsets = [code.load(code.address("%rows", n, INT64), INT64) for n in range(width)]
    vectors = [code.load(code.address("%source", offset, dtype), dtype, width) for offset in offsets]
    distance = width
    while distance := distance // 2:
        for n in range(width):
            if not n & distance:
                vectors[n], vectors[n + distance] = _exchanged(vectors[n], vectors[n + distance], distance)
    last = Value(code, "%columns", INT64) - 1
    for n in reversed(range(width)):  # any surplus lands on the last column, before the right one does
        code.store(
            code.address("%target", last.at_most(n) * Value(code, "%stride", INT64), dtype), vectors[n]
        )
    return code.text(name, "ptr %source, ptr %rows, ptr %target, i64 %stride, i64 %columns")


def _exchanged(a: Value, b: Value, distance: int) -> tuple[Value, Value]:
    """In every stretch of 2 * `distance` lanes, the second half of `a` is swapped with the first of `b`."""
    width = a.width
    low = [width + n - distance if n & distance else n for n in range(width)]
    return a.shuffled(b, low), a.shuffled(b, [n + distance for n in low])
