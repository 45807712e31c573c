"""Shared arrays as a kernel reads them: with room to spare, and for a sparse table its entries too."""

from collections.abc import Hashable

import numpy as np

from jbp.backends.kernel.memory import LINE, SPARE

SPARSE_SHARE = 4  # a table is sparse if no row has over one in this many entries that are not 0
NARROWEST_SPARSE = 32


def aligned(size: int) -> np.ndarray:
    """So many bytes of zeros, from the start of a cache line."""
    room = np.zeros(LINE + size, np.uint8)
    return room[-room.ctypes.data % LINE :][:size]


def with_spare(array: np.ndarray) -> np.ndarray:
    """A copy past whose end a vector may be read."""
    copy = aligned(array.nbytes + SPARE)[: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def capacity(width: int) -> int:
    return width // SPARSE_SHARE


def is_sparse(array: np.ndarray) -> bool:
    if array.ndim < 2 or array.dtype.kind != "f" or array.shape[-1] < NARROWEST_SPARSE:
        return False
    most = capacity(array.shape[-1])
    return all(np.count_nonzero(rows, axis=-1).max() <= most for rows in (array[:8], array))


def arguments(shared: list[np.ndarray], sparse: tuple[bool, ...]) -> dict[Hashable, np.ndarray | int]:
    found: dict[Hashable, np.ndarray | int] = {}
    for n, table in enumerate(shared):
        found["shared", n] = with_spare(table)
        if sparse[n]:
            columns, values, found["most", n] = _entries(table)
            found["columns", n] = with_spare(columns)
            found["values", n] = with_spare(values)
    return found


def _entries(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's columns and values, padded with zeros, and the most that any row has."""
    *others, width = table.shape
    table = table.reshape(-1, width)
    rows, columns = np.nonzero(table)
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    shape = len(table), capacity(width)
    listed = np.zeros(shape, np.int32)
    values = np.zeros(shape, table.dtype)
    listed[rows, places] = columns
    values[rows, places] = table[rows, columns]
    return listed.reshape(*others, -1), values.reshape(*others, -1), int(places.max(initial=0)) + 1
