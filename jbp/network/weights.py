"""Initial weights, and the random wiring of sparse projections."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.seeds import Stream, thinned, uniform
from jbp.settings import Sweep, check_count
from jbp.threads import in_threads

ByCell = Mapping[str, np.ndarray]  # for each name, a number for each cell of a sweep
BLOCK = 2**17  # weights drawn at a time, which stay in the cache


def initial_weights(network: Network, *, seed: int = 0, subject: int = 0) -> Params:
    """The weights with which `jbp.train` starts this subject."""
    numbers: Any = network.init_ranges, network.densities
    if any(isinstance(number, Sweep) for number in jax.tree.leaves(numbers)):
        raise ValueError("The network holds a Sweep, so a subject has several sets of initial weights.")
    ranges, densities = jax.tree.map(lambda number: np.array([number], jnp.result_type(float)), numbers)
    subjects = np.array([check_count("subject", subject, least=0)])
    wiring = draw_wiring(network, seed, subjects, densities)
    weights = draw_weights(network, seed, subjects, ranges)
    return {name: jnp.asarray((w * wiring.get(name, 1))[0]) for name, w in weights.items()}


def draw_weights(
    network: Network, seed: int, subjects: np.ndarray, ranges: ByCell, label: str = ""
) -> dict[str, np.ndarray]:
    """Weights from U(-r, r) for these subjects in each cell in turn. The cells differ only in r."""
    ends = list(accumulate(map(math.prod, network.shapes.values())))
    weights = {
        name: np.empty((len(ranges[name]), len(subjects), *shape), ranges[name].dtype)
        for name, shape in network.shapes.items()
    }

    def fill(start: int) -> None:
        block = slice(start, start + step)
        draws = 2 * uniform(seed, Stream.WEIGHTS, subjects[block], ends[-1], label) - 1
        for (name, w), part in zip(weights.items(), np.split(draws, ends[:-1], axis=1), strict=True):
            np.multiply.outer(ranges[name], part.reshape(-1, *w.shape[2:]), out=w[:, block])

    step = max(1, BLOCK // ends[-1])
    list(in_threads(fill, range(0, len(subjects), step)))
    weights = {name: w.reshape(-1, *w.shape[2:]) for name, w in weights.items()}
    return weights | {name: p.connection.start(weights[name]) for name, p in network.owners.items()}


def draw_wiring(
    network: Network, seed: int, subjects: np.ndarray, densities: ByCell
) -> dict[str, np.ndarray]:
    """Which connections of each sparse projection these subjects have, in each cell in turn."""
    wiring = {}
    for name, density in densities.items():
        exists = network.owners[name].connection.exists
        draws = uniform(seed, Stream.WIRING, subjects, exists.size + 1, name)
        wiring[name] = thinned(exists.ravel(), 1 - density[:, None, None], draws).reshape(-1, *exists.shape)
    return wiring
