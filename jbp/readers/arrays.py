"""Read NumPy's files, arrays and DataFrames as tables."""

import math
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from jbp.errors import InputError
from jbp.readers.files import check_archive, check_shape, check_size, damage_reported, listed
from jbp.readers.sheets import Sheet, asked_for, column_names, tidy_sheet, trim
from jbp.settings import unmasked

TARGET_ARRAYS = ("y", "target", "targets", "label", "labels", "outputs")


def read_npy(path: Path, verbatim: Collection[str]) -> Sheet:
    check_size(path)
    with damage_reported(path):  # mapped, so that a wrong header is refused before any memory is taken
        array = np.lib.format.open_memmap(path, mode="r")
    return from_array(array, verbatim)


def read_npz(path: Path, verbatim: Collection[str]) -> Sheet:
    """The arrays side by side, with one named like a target last. The columns of "x" are "x[1]", "x[2]"..."""
    check_archive(path)
    with damage_reported(path), np.load(path, allow_pickle=False) as archive:
        names = sorted(archive, key=lambda name: name.casefold() in TARGET_ARRAYS)
        arrays = {name: np.asarray(archive[name]) for name in names}
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{name!r} is {array.shape}" for name, array in arrays.items()) or "it has none"
        raise InputError(f"The arrays in {path.name} each need one row for each pattern, but {shapes}.")
    parts = []
    for name, array in arrays.items():
        part = _frame(array)
        labels = [name] if part.shape[1] == 1 else [f"{name}[{label}]" for label in part.columns]
        parts.append(part.set_axis(labels, axis=1))
    return from_frame(pd.concat(parts, axis=1), verbatim)._replace(notes=[f"from the arrays {listed(names)}"])


def from_array(array: np.ndarray, verbatim: Collection[str]) -> Sheet:
    sheet = from_frame(_frame(array), verbatim)
    return sheet._replace(notes=["from an array"], header=array.dtype.names is not None)


def from_frame(frame: pd.DataFrame, verbatim: Collection[str]) -> Sheet:
    """Rows keep the frame's own labels, if each has its own."""
    check_shape(len(frame), frame.shape[1], 0)
    named = not isinstance(frame.columns, pd.RangeIndex)
    names = column_names([trim(name) for name in frame.columns] if named else [], frame.shape[1])
    frame = frame.set_axis(names, axis=1)
    frame = frame if frame.index.is_unique and frame.index.nlevels == 1 else frame.reset_index(drop=True)
    for name, column in frame.items():
        if column.dtype.kind == "c" or (column.dtype == object and column.map(np.ndim).any()):
            raise InputError(f"Column {name!r} must hold one real number or label in each cell.")
    sheet = tidy_sheet(
        frame, ["from a DataFrame"], named, frame.__getitem__, verbatim=asked_for(names, verbatim)
    )
    return sheet._replace(literal=True)


def _frame(array: np.ndarray) -> pd.DataFrame:
    """A row for each entry along the first axis, numbered from 1, with any further axes flattened."""
    if not array.ndim or not array.size:
        raise InputError(f"An array needs a row for each pattern, and this one is shaped {array.shape}.")
    width = math.prod(array.shape[1:])
    check_shape(len(array), width, 0)
    if array.dtype.names and array.ndim == 1 and not any(array[name].ndim > 1 for name in array.dtype.names):
        frame = pd.DataFrame({name: _plain(array[name]) for name in array.dtype.names})
    else:
        frame = pd.DataFrame(_plain(array).reshape(-1, width), columns=[str(n + 1) for n in range(width)])
    return frame.set_axis(pd.RangeIndex(1, len(array) + 1))


def _plain(array: np.ndarray) -> np.ndarray:
    """In a type that pandas takes, and in this machine's byte order."""
    if array.dtype.kind not in "biufSUO":
        raise InputError(f"An array must hold real numbers or labels, not {array.dtype}.")
    if array.dtype.kind == "S":
        array = np.ma.array(np.strings.decode(np.asarray(array), "utf-8"), mask=np.ma.getmask(array))
    if array.dtype.kind in "iu" and not np.ma.is_masked(array):  # a long code would lose digits as a float
        return np.array(array, array.dtype.newbyteorder("="))
    return np.array(unmasked(array), float if array.dtype.kind in "biuf" else object)
