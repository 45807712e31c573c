"""Carry subjects over into a later phase's network, which may have more units, layers or projections."""

from typing import Any

import numpy as np

from jbp.design.grid import Design
from jbp.design.stand_ins import kind_of
from jbp.errors import InputError
from jbp.learning.subject import SubjectConstants
from jbp.network.graph import Network
from jbp.network.projections import Projection
from jbp.network.weights import Initialisation, draw_wiring
from jbp.results.state import EnsembleState

Arrays = dict[str, Any]


def check_growth(before: Network, network: Network) -> None:
    """A later network must hold the earlier one, or trained weights would be lost or would change meaning."""
    if network.swept_sizes != before.swept_sizes:
        raise InputError("A layer's size can be swept only from the first phase on, and in the same way.")
    later = {p.name: p for p in network.projections}
    for old in before.projections:
        if (new := later.get(old.name)) is None:
            raise InputError(f"The new network has no projection {old.name}. To cut it, use run.lesion.")
        if not _extends(new, old):
            raise InputError(f"The projection {old.name} can grow, but not change its kind, mask or density.")
    for layer in before.layers:
        names = layer.unit_names
        now = network[layer.name].unit_names
        if names and now and names != now[: len(names)]:
            raise InputError(f"New units go at the end of layer {layer.name!r}, after {list(names)}.")


def _extends(new: Projection, old: Projection) -> bool:
    if (kind_of(new.connection), new.density, new.tied) != (kind_of(old.connection), old.density, old.tied):
        return False
    shared = tuple(map(slice, np.minimum(old.connection.shape, new.connection.shape)))
    return np.array_equal(new.connection.exists[shared], old.connection.exists[shared])


def regrown(
    earlier: EnsembleState,
    network: Network,
    design: Design,
    constants: SubjectConstants,
    start: Initialisation,
) -> tuple[Arrays, Arrays, Arrays]:
    """The origin, scaling and wiring for another network. New units are whole, and are not standardised."""
    sizes = {layer.name: (layer.size,) for layer in network.layers}
    origin = {n: grown(n, x[None], np.zeros((1, *sizes[n])))[0] for n, x in earlier.origin.items()}
    scaling = {
        name: tuple(
            grown(name, x, np.full((design.members, *sizes[name]), neutral, x.dtype))
            for x, neutral in zip(constants.scaling[name], (0, 1), strict=True)
        )
        for name in origin
    }
    whole = {
        n: np.ones((design.members, *shape), bool)
        for n, shape in (sizes | network.shapes).items()
        if n in constants.intact
    }
    new = whole | draw_wiring(network, earlier.seed, design.subjects, design.cells, start)
    return origin, scaling, {name: grown(name, constants.intact.get(name), x) for name, x in new.items()}


def grown(name: str, old: np.ndarray | None, new: np.ndarray) -> np.ndarray:
    """`new`, with `old` in its leading corner."""
    if old is not None:
        if old.ndim != new.ndim or np.greater(old.shape, new.shape).any():
            raise InputError(
                f"{name!r} can grow but not shrink or change form: {old.shape[1:]} to {new.shape[1:]}."
            )
        new[tuple(map(slice, old.shape))] = old
    return new
