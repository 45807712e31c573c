"""The network and settings that suit a table of measurements, for `jbp train` and the estimators alike."""

import math
from collections.abc import Sequence
from itertools import pairwise

from jbp.network.builders import layer_names
from jbp.network.graph import Network
from jbp.network.layers import Layer
from jbp.network.projections import InitRange
from jbp.network.units import Unit

HIDDEN = 32
RATE = 0.003
BATCH_SIZE = 32


def network(
    inputs: int | Sequence[str],
    outputs: Sequence[Layer],
    hidden: Sequence[int],
    init_range: InitRange = "fan-in",
    unit: Unit | str = "relu",
) -> Network:
    """A chain of hidden layers, the last of which feeds every output layer."""
    body = [Layer("input", inputs)]
    names = layer_names("hidden", len(hidden))
    body += [Layer(name, size, unit) for name, size in zip(names, hidden, strict=True)]
    links = [*pairwise(layer.name for layer in body), *((body[-1].name, head.name) for head in outputs)]
    return Network([*body, *outputs], links, init_range=init_range)


def epochs(rows: int, batch_size: int = BATCH_SIZE) -> int:
    """Enough for about 2,000 updates, and at least 20."""
    return max(20, round(2000 / math.ceil(rows / batch_size)))


def decay(rows: int) -> float:
    """1 / rows, up to 0.01: the same prior on the weights, however much evidence there is."""
    return float(f"{1 / max(rows, 100):.2g}")
