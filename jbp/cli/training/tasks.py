"""The built-in tasks of `jbp train`. To add one, write its function and list it in `TASKS`.

A function with a parameter takes `--size`.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jbp
from jbp.cli.training.problems import Builder, Problem, logistic_layers


def gate(name: str) -> Problem:
    patterns = jbp.tasks.gate(name)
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


def symmetry(bits: int = 6) -> Problem:
    patterns, settings = jbp.tasks.symmetry(bits), {"rate": 0.1, "reduction": "sum"}
    network = logistic_layers(patterns)
    return Problem(
        patterns, network, hidden=[2], epochs=20_000, init_range=0.3, settings=settings, batch_size="all"
    )


def t_and_c() -> Problem:
    """Layers of maps with shared 3 × 3 fields. The output sees each map's mean, so place cannot matter."""

    def network(hidden: Sequence[int], init_range: Any) -> jbp.Network:
        shapes = [(maps, 5 + 2 * n, 5 + 2 * n) for n, maps in enumerate([1, *hidden])]
        layers = [jbp.Layer(f"maps{n}" if n else "input", shape, "relu") for n, shape in enumerate(shapes)]
        links = [jbp.Projection(a.name, b.name, jbp.Convolution(3, padding=2)) for a, b in pairwise(layers)]
        links += [
            jbp.Projection(layers[-1].name, "means", jbp.Subsampling(shapes[-1][1])),
            jbp.Projection("means", "output"),
        ]
        layers += [
            jbp.Layer("means", (shapes[-1][0], 1, 1), "linear"),
            jbp.Layer("output", 1, loss="cross-entropy"),
        ]
        return jbp.Network(layers, links, init_range=init_range)

    return Problem(
        jbp.tasks.t_and_c(5),
        network,
        hidden=[4],
        epochs=500,
        init_range="fan-in",
        rule="adam",
        settings={"rate": 0.05},
        batch_size="all",
    )


def family_trees() -> Problem:
    """As in the ledger, at one rate."""
    trees = jbp.tasks.family_trees()

    def network(hidden: Sequence[int], init_range: Any) -> jbp.Network:
        return trees.network(
            hidden, hidden="tanh", output="softmax", loss="cross-entropy", init_range=init_range
        )

    return Problem(
        trees.shared,
        network,
        hidden=[12, 6],
        epochs=4000,
        rule="adam",
        settings={"rate": 0.01, "decay": 0.003},
        batch_size="all",
        stop=(),
        noise={"person code": 0.25, "relation code": 0.25},
    )


def two_spirals() -> Problem:
    patterns = jbp.tasks.two_spirals()
    network = _tanh_layers(patterns, "logistic")
    return Problem(
        patterns,
        network,
        hidden=[16, 16],
        epochs=3000,
        rule="adam",
        settings={"rate": 0.02},
        batch_size="all",
    )


def two_gaussians() -> Problem:
    patterns, test = jbp.tasks.two_gaussians(1000), jbp.tasks.two_gaussians(10_000, seed=1)
    settings = {"rate": 0.1, "momentum": 0.5}
    return Problem(
        patterns, logistic_layers(patterns), hidden=[4], epochs=100, settings=settings, stop=(), test=test
    )


def digits() -> Problem:
    patterns = jbp.tasks.digits()
    network, classes = _tanh_layers(patterns, "softmax"), patterns.targets.argmax(1)  # type: ignore[union-attr]
    return Problem(
        patterns,
        network,
        hidden=[32],
        epochs=30,
        init_range="fan-in",
        rule="adam",
        batch_size=32,
        stop=(),
        classes=classes,
    )


def shift_register(bits: int = 3) -> Problem:
    patterns = jbp.tasks.shift_register(bits)
    return Problem(
        patterns, _recurrent_layers(patterns, None), hidden=[2 * bits], epochs=2000, settings={"rate": 0.25}
    )


def temporal_xor() -> Problem:
    patterns, test = jbp.tasks.temporal_xor(), jbp.tasks.temporal_xor(seed=1)
    return Problem(
        patterns,
        _recurrent_layers(patterns, 1),
        hidden=[2],
        epochs=600,
        init_range=1,
        settings={"rate": 0.05},
        stop=(),
        test=test,
    )


def letters() -> Problem:
    patterns, test = jbp.tasks.letters(), jbp.tasks.letters(seed=1)
    return Problem(
        patterns,
        _recurrent_layers(patterns, 1),
        hidden=[20],
        epochs=200,
        settings={"rate": 0.01},
        stop=(),
        test=test,
    )


def _tanh_layers(patterns: jbp.Patterns, output: str) -> Builder:
    return lambda hidden, init_range: jbp.mlp(
        [patterns.input_count, *hidden, patterns.target_count],
        hidden="tanh",
        output=output,
        loss="cross-entropy",
        init_range=init_range,
    )


def _recurrent_layers(patterns: jbp.Patterns, truncate: int | None) -> Builder:
    return lambda hidden, init_range: jbp.elman(
        [patterns.input_count, *hidden, patterns.target_count], truncate=truncate, init_range=init_range
    )


TASKS: dict[str, Callable[..., Problem]] = {name: partial(gate, name) for name in ("xor", "and", "or")}
TASKS |= {
    task.__name__.replace("_", "-"): task
    for task in (
        parity, encoder, symmetry, t_and_c, family_trees, two_spirals, two_gaussians, digits,
        shift_register, temporal_xor, letters,
    )
}  # fmt: skip
SIZED = [name for name, task in TASKS.items() if inspect.signature(task).parameters]
