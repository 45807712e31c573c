"""The peer in scikit-learn: a loop over seeds. Its logistic outputs come only with cross-entropy."""

import warnings
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from benchmarks.workloads import INIT_RANGE, MOMENTUM, RATE, Workload


class Network(MLPClassifier):
    def _init_coef(self, senders: int, receivers: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        drawn = self._random_state.uniform(-INIT_RANGE, INIT_RANGE, (senders + 1, receivers)).astype(dtype)
        return drawn[:-1], drawn[-1]


def run(work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    settings = {
        "solver": "sgd",
        "learning_rate_init": RATE,
        "momentum": MOMENTUM,
        "nesterovs_momentum": False,
    }
    settings |= {
        "alpha": 0,
        "batch_size": work.batch_size,
        "max_iter": work.epochs,
        "n_iter_no_change": work.epochs,
    }
    seeds = range(seed * work.subjects, (seed + 1) * work.subjects)
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        networks = (Network(work.sizes[1:-1], "logistic", random_state=k, **settings) for k in seeds)
        return np.array([network.fit(inputs, targets.squeeze()).loss_ for network in networks])
