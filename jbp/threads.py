"""Work on several cores, for libraries that release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jbp import machine

USUAL_WORKERS = 4


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], workers: int = 0) -> Iterator[Any]:
    """`map`, in order. After an error or Ctrl-C, items not yet begun are dropped."""
    if len(items := list(items)) < 2:  # starting a thread would cost more than a small job
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers or min(USUAL_WORKERS, machine.cores()))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
