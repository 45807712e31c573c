"""The processes that train one ensemble together under `jax.distributed`.

Each holds the whole cohort and works on its share of a round. They meet only here, between rounds, and every
process must make the same calls in the same order.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import jax
import numpy as np
from jax.experimental import multihost_utils

SMALLEST_PIECE, LARGEST_PIECE = 2**10, 2**22  # bytes from each process at once; they pass through a device


@dataclass
class Hosts:
    """By default, this process alone."""

    index: int = 0
    count: int = 1
    in_step: bool = True  # whether the others will come to another exchange

    @classmethod
    def present(cls) -> Self:
        return cls(jax.process_index(), jax.process_count())

    def share(self, members: np.ndarray) -> np.ndarray:
        return np.array_split(members, self.count)[self.index]

    def largest_share(self, members: int) -> int:
        return -(-members // self.count)

    def pool(self, tree: Any, members: np.ndarray) -> None:
        """Fill in the others' shares of `members`, along the first axis of each array."""
        if self.count == 1:
            return
        arrays, own = jax.tree.leaves(tree), self.share(members)
        messages = self._gather(b"".join(x[own].tobytes() for x in arrays))
        for share, message in zip(np.array_split(members, self.count), messages, strict=True):
            offset = 0
            for x in arrays:
                part = np.ndarray((len(share), *x.shape[1:]), x.dtype, message, offset)
                x[share], offset = part, offset + part.nbytes

    def tell(self, value: Any) -> list[Any]:
        """Every process's JSON value, once all have come this far."""
        if self.count == 1:
            return [value]
        return [json.loads(message) for message in self._gather(json.dumps(value).encode())]

    @contextmanager
    def together(self) -> Iterator[None]:
        """An error in one process is raised in all, or the rest would wait for it. End with an exchange."""
        try:
            yield
        except BaseException as error:
            if self.count > 1 and self.in_step:
                self._exchange(f"{type(error).__name__}: {error}".encode(), failed=True)
            raise

    def _gather(self, message: bytes) -> list[bytes]:
        self.in_step = False
        messages, failures = self._exchange(message, failed=False)
        for n in np.flatnonzero(failures):
            raise RuntimeError(f"Training stopped because process {n} failed. {messages[n].decode()}")
        self.in_step = True
        return messages

    def _exchange(self, message: bytes, failed: bool) -> tuple[list[bytes], np.ndarray]:
        """Every exchange begins alike, so word of a failure can take the place of any other."""
        lengths, failures = _all_gather(np.array([len(message), failed], "<i8").tobytes()).view("<i8").T
        longest = int(lengths.max())
        # Powers of two, since each size is compiled.
        size = min(max(SMALLEST_PIECE, 2 ** longest.bit_length()), LARGEST_PIECE)
        pieces = [_all_gather(message[n : n + size].ljust(size)) for n in range(0, max(1, longest), size)]
        return [row[:n].tobytes() for row, n in zip(np.hstack(pieces), lengths, strict=True)], failures


def _all_gather(piece: bytes) -> np.ndarray:
    """(process, byte). As bytes, float64 arrives whole whatever JAX's precision."""
    _first_meeting()
    return multihost_utils.process_allgather(np.frombuffer(piece, np.uint8))


@cache
def _first_meeting() -> None:
    """The CPU's first collective fails if a process is 30 s late. This waits for as long as all are alive."""
    if jax.default_backend() == "cpu":
        with multihost_utils.live_devices(jax.devices()):
            pass
