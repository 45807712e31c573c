"""Ctrl-C, and the SIGTERM that Slurm and containers send, held back until work can stop whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DEFAULT_HANDLERS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@contextmanager
def noted(second_ctrl_c_stops: bool = False) -> Iterator[list[int]]:
    """Yields a list that such signals are added to. One that the program handles itself is left to it."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        if second_ctrl_c_stops and number == signal.SIGINT:
            signal.signal(number, DEFAULT_HANDLERS[number])

    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    taken = [
        n for n, default in DEFAULT_HANDLERS.items() if in_main_thread and signal.getsignal(n) is default
    ]
    try:
        for number in taken:
            signal.signal(number, note)
        yield received
    finally:
        for number in taken:
            signal.signal(number, DEFAULT_HANDLERS[number])


@contextmanager
def held_back() -> Iterator[None]:
    """Such signals take effect once the block has ended."""
    with noted() as received:
        yield
    for number in received:
        signal.raise_signal(number)
