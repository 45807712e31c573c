"""The errors of every epoch, kept round by round and only for the members that were still learning."""

import errno
import tempfile
import threading
import weakref
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

IN_MEMORY = 2**29  # bytes of history that training may add to memory. The rest waits in a temporary file.


class Block(NamedTuple):
    start: int  # the epochs that came before
    members: np.ndarray
    curves: dict[str, Any]  # each (epoch, member)
    # Of each member's curves, if some end early. Later entries mean nothing.
    lengths: np.ndarray | None = None

    def curve(self, name: str, epochs: range) -> np.ndarray:
        """Those of the run's epochs that it has, with NaN once a member has stopped."""
        first = max(0, epochs.start - self.start)
        curve = self.curves[name][first : max(0, epochs.stop - self.start)]
        if self.lengths is not None:
            np.copyto(curve, np.nan, where=first + np.arange(len(curve))[:, None] >= self.lengths)
        return curve

    def only(self, members: np.ndarray) -> Block:
        """For these members, in ascending order, who are numbered afresh."""
        kept = np.isin(self.members, members)
        curves = {name: np.asarray(curve)[:, kept] for name, curve in self.curves.items()}
        lengths = None if self.lengths is None else self.lengths[kept]
        return Block(self.start, members.searchsorted(self.members[kept]), curves, lengths)


def history_of(curves: dict[str, np.ndarray]) -> tuple[Block, ...]:
    """A history from every member's curves, from the first epoch on."""
    return (Block(0, np.arange(curves["error"].shape[1]), curves),)


def dense(history: tuple[Block, ...], name: str, like: np.ndarray, epochs: range) -> np.ndarray:
    """(epoch, member), with NaN once a member has stopped. `like` has one value for each member."""
    if len(history) == 1 and len(history[0].members) == len(like):
        return history[0].curve(name, epochs)
    curve = np.empty((len(epochs), len(like)), like.dtype)
    for block in history:
        part = block.curve(name, epochs)
        rows = curve[max(0, block.start - epochs.start) :][: len(part)]
        if len(block.members) == len(like):
            rows[:] = part
        else:
            rows[:] = np.nan
            rows[:, block.members] = part
    return curve


class SpillFile:
    """Keeps a long history out of memory until it is read."""

    def __init__(self) -> None:
        self.room = IN_MEMORY
        self.lock = threading.Lock()

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as this does)
        weakref.finalize(self, file.close)
        return file

    def keep(self, array: np.ndarray) -> np.ndarray | Spilled:
        self.room -= array.nbytes
        if self.room >= 0:
            return array
        try:
            return Spilled(self, array)
        except OSError:  # a full disk must not cost the work, and the run is known to fit in memory
            return array


class Spilled:
    def __init__(self, spill: SpillFile, array: np.ndarray) -> None:
        with spill.lock:
            self.spill = spill
            self.offset = spill.file.seek(0, 2)
            self.shape = array.shape
            self.dtype = array.dtype
            # Unbuffered, so that a full disk shows now and not when the history is read.
            if spill.file.write(array.data) < array.nbytes:
                raise OSError(errno.ENOSPC, "The history was not all written")

    def __getitem__(self, epochs: slice) -> np.ndarray:
        length, members = self.shape
        rows = range(length)[epochs]
        with self.spill.lock:
            self.spill.file.seek(self.offset + rows.start * members * self.dtype.itemsize)
            return np.fromfile(self.spill.file, self.dtype, len(rows) * members).reshape(len(rows), members)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return self[:]

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.__array__(),)
