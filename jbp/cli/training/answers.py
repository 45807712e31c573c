"""What the commands call a layer and its answers."""

import numpy as np

import jbp


def is_linear(layer: jbp.Layer) -> bool:
    return layer.unit.middle is None


def states(layer: jbp.Layer) -> list[str]:
    """What to call a unit that is off, and one that is on."""
    return [f"{end:g}" for end in layer.unit.range]


def is_one_hot(targets: np.ndarray) -> bool:
    """Whether every pattern that has targets has one unit at 1 and the others at 0."""
    known = targets[~np.isnan(targets).all(-1)]
    return targets.shape[-1] > 1 and bool(np.isin(known, (0, 1)).all() and (known.sum(-1) == 1).all())


def titles(network: jbp.Network, coding: jbp.Coding | None) -> dict[str, str]:
    """What the user calls each output layer."""
    layers = [layer.name for layer in network.outputs]
    if coding is not None and len(coding.targets) == len(layers) and coding.header:
        return {layer: column.name for layer, column in zip(layers, coding.targets, strict=True)}
    return {layer: layer for layer in layers}
