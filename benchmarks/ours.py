"""The workloads through `jbp.train`, from checking its arguments to reading its results."""

from itertools import pairwise

import numpy as np
import optax

import jbp
from benchmarks.workloads import ADAM_RATE, DT, INIT_RANGE, KERNEL, MOMENTUM, POOL, Workload
from jbp import train


def network(work: Workload, loss: str) -> jbp.Network:
    if work.kind == "dense":
        return jbp.mlp(work.sizes, init_range=INIT_RANGE, loss=loss)
    if work.kind == "recurrent":
        return jbp.elman(work.sizes, init_range=INIT_RANGE, truncate=None)
    if work.kind == "stream":
        return jbp.elman(work.sizes, init_range=INIT_RANGE)
    if work.kind == "gru":
        return jbp.gru(work.sizes, init_range=INIT_RANGE)
    if work.kind == "clamped":
        layers = [
            jbp.Layer(
                "visible", work.sizes[0], dt=DT, integrate="output", clamp="hard", loss="cross-entropy"
            ),
            jbp.Layer("hub", work.sizes[1], dt=DT, integrate="output"),
        ]
        links = [("visible", "hub"), ("hub", "hub"), ("hub", "visible")]
        return jbp.Network(layers, links, init_range=INIT_RANGE, synchronous=True)
    if work.kind == "table":
        return jbp.mlp(
            work.sizes, hidden="relu", output="softmax", loss="cross-entropy", init_range=INIT_RANGE
        )
    if work.kind == "reading":
        return jbp.mlp(work.sizes, loss="cross-entropy", init_range=INIT_RANGE)
    if work.kind == "continuous":
        inputs, hidden, outputs = work.sizes
        layers = [
            jbp.Layer("input", inputs),
            jbp.Layer("hidden", hidden, dt=DT),
            jbp.Layer("output", outputs),
        ]
        links = [("input", "hidden"), jbp.Projection("hidden", "hidden", delay=1), ("hidden", "output")]
        return jbp.Network(layers, links, init_range=INIT_RANGE)
    side, maps, outputs = work.sizes
    inner = side - KERNEL + 1
    layers = [
        jbp.Layer("image", (1, side, side)),
        jbp.Layer("maps", (maps, inner, inner)),
        jbp.Layer("pool", (maps, inner // POOL, inner // POOL)),
        jbp.Layer("output", outputs),
    ]
    connections = [jbp.Convolution(KERNEL), jbp.Subsampling(POOL), jbp.Dense()]
    links = [
        jbp.Projection(a.name, b.name, c) for (a, b), c in zip(pairwise(layers), connections, strict=True)
    ]
    return jbp.Network(layers, links, init_range=INIT_RANGE)


def run(
    work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int, loss: str = "squared-error"
) -> np.ndarray:
    kind = jbp.Stream if work.kind == "stream" else jbp.Sequences if work.has_time else jbp.Patterns
    trained = train(
        network(work, loss),
        kind(inputs, targets),
        jbp.optimiser(optax.adam, learning_rate=ADAM_RATE)
        if work.adam
        else jbp.momentum(work.rate, MOMENTUM),
        subjects=work.subjects,
        seed=seed,
        epochs=work.epochs,
        batch_size=work.batch_size,
        stop=[jbp.error_below(work.criterion)] if work.criterion else [],
        standardise=work.kind == "table",
        progress=False,
    )
    return trained.epochs.values if work.criterion else trained.history["error"].values[:, -1]
