"""What a lesion takes from each subject."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from jbp.design.grid import Design
from jbp.design.protocol import by_part
from jbp.network.graph import Network
from jbp.network.layers import Layer
from jbp.seeds import Purpose, thinned, uniform
from jbp.settings import Number, Sweep, check_name, repeated

Asked = Mapping[str, Number | Sequence[int] | Sequence[str]]


class Lesions(NamedTuple):
    shares: dict[str, Number]  # of a layer's units or an array's weights, drawn for each subject
    units: dict[str, np.ndarray]  # by layer: whether each is taken, from all subjects alike
    repeats: Sweep | None = None  # of the draws

    @classmethod
    def checked(cls, network: Network, asked: Asked, repeats: int | None) -> Self:
        if not isinstance(asked, Mapping):
            return cls(by_part("lesion", network, asked), {})
        listed = {
            name: x
            for name, x in asked.items()
            if not isinstance(x, Sweep) and _is_list_of_units(np.asarray(x))
        }
        shares: dict[str, Any] = {name: x for name, x in asked.items() if name not in listed}
        units = {name: _chosen(network[name], np.asarray(x)) for name, x in listed.items()}
        return cls(by_part("lesion", network, shares, most=1), units, repeated("lesion_repeat", repeats))

    def applied(
        self, network: Network, design: Design, intact: dict[str, Any], seed: int, phase: int
    ) -> dict[str, np.ndarray]:
        """What is left of each lesioned layer or array of weights. Only repeats differ in their draws."""
        left = {name: present(network, design, intact, name) & ~lost for name, lost in self.units.items()}
        repeats = [""] if self.repeats is None else [f" {n}" if n else "" for n in self.repeats.values]
        for name, share in design.by_member(self.shares).items():
            before = present(network, design, intact, name)
            by_cell = before.reshape(design.cells, len(design.subjects), -1)
            labels = [f"{phase} {name}{repeat}" for repeat in repeats]
            draws = np.stack(
                [uniform(seed, Purpose.LESION, design.subjects, before[0].size + 1, x) for x in labels]
            )
            if self.repeats:
                draws = draws[design.along(str(self.repeats.name))[:: len(design.subjects)]]
            left[name] = thinned(by_cell, share.reshape(design.cells, -1, 1), draws).reshape(before.shape)
        return left


NO_LESIONS = Lesions({}, {})


def present(network: Network, design: Design, intact: dict[str, Any], name: str) -> np.ndarray:
    """For each member, which of a layer's units or an array's weights it has."""
    shape = network.shapes.get(name) or (network[name].size,)
    exists = network.owners[name].connection.exists if name in network.owners else True
    return np.broadcast_to(intact.get(name, exists), (design.members, *shape))


def _is_list_of_units(given: np.ndarray) -> bool:
    return given.ndim == 1 and (given.dtype.kind in "biuU" or not given.size)


def _chosen(layer: Layer, units: ArrayLike) -> np.ndarray:
    """Units are given by name, or by number from 0."""
    labels = (layer.labels if np.asarray(units).dtype.kind == "U" else np.arange(layer.size)).astype(str)
    for unit in (wanted := np.asarray(units).astype(str).tolist()):
        check_name(f"unit of layer {layer.name!r} called", unit, labels.tolist())
    return np.isin(labels, wanted)
