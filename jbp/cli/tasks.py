"""The built-in tasks of `jbp train`. To add one, write its function and list it in `TASKS`.

A function with a parameter takes `--size`.
"""

import inspect
import math
from collections.abc import Callable

import jbp
from jbp.cli.problems import Problem, logistic_layers


def xor() -> Problem:
    patterns = jbp.tasks.xor()
    return Problem(patterns, logistic_layers(patterns), hidden=[2], epochs=2000, settings={"rate": 0.5})


def parity(bits: int = 4) -> Problem:
    patterns = jbp.tasks.parity(bits)
    return Problem(
        patterns,
        logistic_layers(patterns),
        hidden=[2 * bits],
        epochs=5000,
        init_range=3,
        settings={"rate": 0.1},
    )


def encoder(size: int = 8) -> Problem:
    patterns = jbp.tasks.encoder(size)
    narrow = math.ceil(math.log2(size))
    return Problem(patterns, logistic_layers(patterns), hidden=[narrow], epochs=2000, settings={"rate": 0.5})


TASKS: dict[str, Callable[..., Problem]] = {"xor": xor, "parity": parity, "encoder": encoder}
SIZED = [name for name, task in TASKS.items() if inspect.signature(task).parameters]
