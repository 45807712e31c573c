"""The workloads. Unless their kind says otherwise: logistic units, half squared error and momentum."""

from typing import Literal, NamedTuple

import numpy as np

RATE, MOMENTUM, INIT_RANGE, ADAM_RATE = 0.1, 0.9, 0.5, 0.003
STEPS = 20  # in each sequence of a recurrent workload
DT = 0.2  # of a continuous one
ACTIVE = 5  # inputs and targets of each word in a reading one, as in Plaut et al. (1996)
KERNEL, POOL = 3, 2  # of a convolutional one
CLAMPED, SCORED = 8, 4  # the first and the last steps of a clamped one

Kind = Literal[
    "dense", "recurrent", "convolutional", "table", "continuous", "reading", "stream", "clamped", "gru"
]


class Workload(NamedTuple):
    """`sizes` are those of the layers. For a convolutional network they are (image side, maps, outputs).

    A "table" has the defaults of `jbp train`: ReLU units, a softmax, and z-scores. A "continuous" network is
    a recurrent one whose fields are time-averaged. "reading" has sparse inputs and cross-entropy.

    A "stream" is an Elman network on one sequence of one-hot words, whose `patterns` are its steps. A
    "clamped" network is a hub: its first layer is clamped, released and then scored, all units integrate
    their outputs at once, and the error is cross-entropy. A "gru" is recurrent, with gated units.
    """

    sizes: tuple[int, ...]
    patterns: int
    subjects: int
    batch_size: int
    epochs: int
    kind: Kind = "dense"
    adam: bool = False
    criterion: float | None = None  # each subject stops when its epoch's error is below this

    @property
    def rate(self) -> float:
        """Cross-entropy summed over steps and units needs a lower one."""
        return RATE / 50 if self.kind == "clamped" else RATE

    @property
    def has_time(self) -> bool:
        return self.kind in ("recurrent", "continuous", "clamped", "gru")

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Random inputs of about unit length and binary targets, or XOR if there is a criterion to meet."""
        if self.criterion:
            return np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), np.float32([[0], [1], [1], [0]])
        rng = np.random.default_rng(1)
        if self.kind == "reading":
            ranks = [rng.random((self.patterns, size)).argsort() for size in (self.sizes[0], self.sizes[-1])]
            return np.float32(ranks[0] < ACTIVE), np.float32(ranks[1] < ACTIVE)
        if self.kind == "stream":
            words = np.eye(self.sizes[0], dtype=np.float32)[
                rng.integers(self.sizes[0], size=self.patterns + 1)
            ]
            return words[:-1], words[1:]
        if self.kind == "clamped":
            items = rng.binomial(1, 0.3, (self.patterns, 1, self.sizes[0])).astype(np.float32)
            cues = np.where(
                np.arange(self.sizes[0]) % 2 == np.arange(self.patterns)[:, None, None] % 2, items, np.nan
            )
            time = np.arange(STEPS)[:, None]
            return np.where(time < CLAMPED, cues, np.nan), np.where(time >= STEPS - SCORED, items, np.nan)
        rows = (self.patterns, STEPS) if self.has_time else (self.patterns,)
        width = self.sizes[0] ** 2 if self.kind == "convolutional" else self.sizes[0]
        inputs = rng.standard_normal((*rows, width), np.float32) / width**0.5
        if self.kind == "table":
            return inputs, np.eye(self.sizes[-1], dtype=np.float32)[rng.integers(self.sizes[-1], size=rows)]
        return inputs, rng.binomial(1, 0.4, (*rows, self.sizes[-1])).astype(np.float32)


WORKLOADS = {
    "xor": Workload((2, 2, 1), patterns=4, subjects=8192, batch_size=1, epochs=500),
    "encoder": Workload((10, 5, 10), patterns=10, subjects=1024, batch_size=1, epochs=200),
    "readout": Workload((50, 6), patterns=42, subjects=64, batch_size=1, epochs=500),
    "deep-batch": Workload((36, 12, 12, 6, 24), patterns=100, subjects=64, batch_size=100, epochs=500),
    "digits-online": Workload((64, 32, 10), patterns=1792, subjects=64, batch_size=1, epochs=3),
    "digits-minibatch": Workload((64, 32, 10), patterns=1792, subjects=64, batch_size=32, epochs=20),
    "wide": Workload((784, 100, 10), patterns=2048, subjects=16, batch_size=32, epochs=4),
    "recurrent": Workload((6, 20, 6), patterns=50, subjects=128, batch_size=1, epochs=10, kind="recurrent"),
    "convolutional": Workload(
        (8, 4, 10), patterns=1792, subjects=64, batch_size=16, epochs=3, kind="convolutional"
    ),
    "to-criterion": Workload(
        (2, 2, 1), patterns=4, subjects=10_000, batch_size=1, epochs=10_000, criterion=0.01
    ),
    "table": Workload(
        (13, 32, 3), patterns=320, subjects=100, batch_size=32, epochs=200, kind="table", adam=True
    ),
    "continuous": Workload(
        (10, 30, 10), patterns=20, subjects=64, batch_size=20, epochs=100, kind="continuous"
    ),
    "reading": Workload(
        (105, 100, 61), patterns=2998, subjects=8, batch_size=2998, epochs=40, kind="reading"
    ),
    "stream": Workload((29, 50, 29), patterns=5000, subjects=32, batch_size=1, epochs=2, kind="stream"),
    "clamped": Workload((48, 24), patterns=24, subjects=32, batch_size=1, epochs=20, kind="clamped"),
    "gru": Workload((4, 8, 2), patterns=32, subjects=128, batch_size=4, epochs=40, kind="gru"),
}
