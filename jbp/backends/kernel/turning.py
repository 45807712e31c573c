"""Moving numbers between vectors' lanes: transposing a block, and totalling many vectors at once."""

from collections.abc import Callable

import numpy as np

from jbp.backends.kernel.code import Code
from jbp.backends.kernel.values import INT64, Value


def turn(
    code: Code, dtype: np.dtype, source: str, rows: Value, target: str, stride: int, columns: int
) -> None:
    """target[c * stride + r] = source[rows[r] + c], for so many `columns`."""
    name = f"turn{dtype.itemsize}x{rows.width}x{columns}by{stride}"
    if name not in code.definitions:
        turner = Code(code.definitions)
        _write_turner(turner, np.dtype(f"i{dtype.itemsize}"), rows.width, stride, columns)
        code.definitions[name] = turner.text(name, "ptr %source, ptr %rows, ptr %target")
    offsets = code.on_stack(INT64, rows.width)
    code.store(offsets, rows)
    code.run(name, source, offsets, target)


def totals(vectors: list[Value], combine: Callable[[Value, Value], Value]) -> Value:
    """A vector whose lane n combines all the lanes of `vectors[n]`."""
    distance = vectors[0].width
    while distance := distance // 2:
        partners = [vectors[n + distance if n + distance < len(vectors) else n] for n in range(len(vectors))]
        vectors = [
            combine(*_exchanged(a, b, distance)) for a, b in zip(vectors[:distance], partners, strict=False)
        ]
    return vectors[0]


def _write_turner(code: Code, dtype: np.dtype, width: int, stride: int, columns: int) -> None:
    offsets = [code.load(code.address("%rows", n, INT64), INT64) for n in range(width)]
    rows = [code.address("%source", offset, dtype) for offset in offsets]

    def turn_square(first: int | Value, count: int) -> None:
        vectors = _transposed([code.load(code.address(row, first, dtype), dtype, width) for row in rows])
        target = code.address("%target", first * stride, dtype)
        for n in range(count):
            code.store(code.address(target, n * stride, dtype), vectors[n])

    squares, rest = divmod(columns, width)
    if squares:
        code.repeat(squares, lambda n, _: turn_square(n * width, width))
    if rest:
        turn_square(squares * width, rest)


def _transposed(rows: list[Value]) -> list[Value]:
    vectors = list(rows)
    distance = len(rows)
    while distance := distance // 2:
        for n in range(len(rows)):
            if not n & distance:
                vectors[n], vectors[n + distance] = _exchanged(vectors[n], vectors[n + distance], distance)
    return vectors


def _exchanged(a: Value, b: Value, distance: int) -> tuple[Value, Value]:
    """In every stretch of 2 * `distance` lanes, the second half of `a` is swapped with the first of `b`."""
    width = a.width
    low = [width + n - distance if n & distance else n for n in range(width)]
    return a.shuffled(b, low), a.shuffled(b, [n + distance for n in low])
