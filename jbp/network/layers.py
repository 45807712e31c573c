"""Layers of units, and the projections that join them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jbp.errors import InputError
from jbp.network.connections import Connection, Dense, Shape
from jbp.network.losses import Loss, as_loss
from jbp.network.units import Activity, Logistic, Softmax, Unit, as_unit
from jbp.parts import CODE, attributes_of, frozen_copy, is_users, tried_out
from jbp.settings import (
    Number,
    Sweep,
    Traced,
    check_count,
    check_label,
    check_name,
    checked,
    first_values,
    has_sweep,
    set_fields,
    unmasked,
)

ByLayer = dict[str, Activity]
InitRange = Number | Literal["fan-in"]
Size = int | Sweep | Sequence[int] | Sequence[str]
RESERVED = ("bias", "weights", "error", "accuracy", "pattern_error")  # they share a namespace with layers


class _ComparedByValue:
    """Equal layers and projections share compiled code. A user's own part is equal only to itself."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return tuple(
            id(value) if isinstance(value, Unit | Loss | Connection) and is_users(value) else value
            for _, value in sorted(vars(self).items())
        )


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, init=False, eq=False)
class Layer(_ComparedByValue):
    """A named group of units.

    A layer that no projection reaches is an input, and only its size matters. A layer that has a `loss` is an
    output; so is one that feeds no other layer, with half squared error.

    Args:
        size: the number of units, a list of their names, or the shape (maps, height, width) of feature maps.
            A hidden layer's may be a `Sweep`: it has the most units, and in each cell some are absent.
        bias: whether each unit, or each map, has a bias.
        dt: below 1, the layer is time-averaged: at each step its field moves this share of the way to its
            net input, as in continuous-time and attractor networks.
    """

    name: str
    shape: Shape
    sweep: Sweep | None  # of its size
    unit_names: tuple[str, ...] | None
    unit: Unit
    bias: bool
    loss: Loss | None
    dt: Traced
    time_averaged: bool

    def __init__(
        self,
        name: str,
        size: Size,
        unit: Unit | str = "logistic",
        *,
        bias: bool = True,
        loss: Loss | str | None = None,
        dt: Number = 1.0,
    ) -> None:
        check_label("A layer", name, RESERVED)
        if "->" in name:
            raise InputError(f"A layer's name cannot hold '->', which names projections: {name!r}.")
        sweep = None
        if isinstance(size, Sweep):
            sweep = Sweep(size.values, size.name or f"{name}_size")
            size = max(check_count(f"The size of layer {name!r}", n) for n in size.values)
        sizes = list(size) if isinstance(size, Iterable) and not isinstance(size, str) else [size]
        named = not isinstance(size, str) and all(isinstance(n, str) for n in sizes)
        if named and len(set(sizes)) < len(sizes):
            raise InputError(f"The units of layer {name!r} need different names.")
        if any(isinstance(n, Sweep) for n in sizes):
            raise InputError(f"Layer {name!r} is made of maps, so its size cannot be swept.")
        shape: list[Any] = [len(sizes)] if named else sizes
        shape = [check_count(f"The size of layer {name!r}", n) for n in shape]
        unit = tried_out(as_unit(unit), partial(_try_unit, math.prod(shape)))
        if loss is not None:
            loss = tried_out(as_loss(loss, unit), partial(_try_loss, math.prod(shape)))
        dt = checked("dt", dt, positive=True, most=1)
        set_fields(
            self,
            name=name,
            shape=tuple(shape),
            sweep=sweep,
            unit_names=tuple(map(str, sizes)) if named else None,
            unit=unit,
            bias=bool(bias),
            loss=loss,
            dt=dt,
            time_averaged=not isinstance(dt, float) or dt < 1,
        )
        if isinstance(self.unit, Softmax) and self.size == 1:
            raise InputError(f"A softmax over one unit is always 1: make layer {name!r} logistic.")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def range(self) -> tuple[float, float]:
        """Its lowest and highest output. An output layer's is the same in every cell of a sweep."""
        return first_values(self.unit).range

    @property
    def middle(self) -> float | None:
        """The output above which a unit is on, or None if the units are unbounded."""
        low, high = self.range
        if any(isinstance(end, float) and math.isinf(end) for end in (low, high)):
            return None
        return (low + high) / 2

    @property
    def labels(self) -> np.ndarray:
        """Each unit's name, or else its number."""
        return np.arange(self.size) if self.unit_names is None else np.array(self.unit_names)

    @property
    def bias_name(self) -> str:
        """The bias is the weight from a fixed input of +1."""
        return f"bias->{self.name}"

    def biases(self, params: Mapping[str, Array]) -> Activity:
        """b_j for every unit. The units of a feature map share one."""
        biases = params[self.bias_name] if self.bias else jnp.zeros(self.shape[0])
        return jnp.repeat(biases, self.size // len(biases))

    def by_bias(self, delta: Activity) -> Array:
        """δ summed over the patterns, and over the units that share each bias."""
        return delta.sum(axis=range(delta.ndim - 1)).reshape(self.shape[0], -1).sum(axis=1)

    def users_code(self) -> str:
        """A checksum of what any unit or loss of the user's computes just now."""
        trials: list[tuple[Any, Any]] = [
            (self.unit, partial(_try_unit, self.size)),
            (self.loss, partial(_try_loss, self.size)),
        ]
        own = [tried_out(part, trial) for part, trial in trials if part and is_users(part)]
        return "".join(attributes_of(part)[CODE] for part in own)

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        fields = dict(vars(self))
        traced = ("unit", "loss", "dt") if self.time_averaged else ("unit", "loss")
        children = tuple(fields.pop(name) for name in traced)
        return children, (traced, tuple(sorted(fields.items())))

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], children: Iterable[Any]) -> Self:
        traced, fields = static
        layer = cls.__new__(cls)
        set_fields(layer, **dict(fields), **dict(zip(traced, children, strict=True)))
        return layer


@dataclass(frozen=True, eq=False)
class Projection(_ComparedByValue):
    """Connections from the layer `source` to the layer `target`.

    Args:
        connection: `Dense`, `Masked`, `Convolution`, `Subsampling`, `Transposed` or your own `Connection`.
        delay: 1 carries the source's output from the previous time step, so it may close a loop.
        tied: the name of another projection, such as "input->hidden", whose weights this one uses.
        density: each subject has only this share of the connections, chosen at random.
        init_range: in place of the network's.
    """

    source: str
    target: str
    connection: Connection = Dense()  # noqa: RUF009 (it is frozen)
    _: KW_ONLY
    delay: int = 0
    tied: str | None = None
    density: Number | None = None
    init_range: InitRange | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.connection, Connection):
            raise InputError(f"A connection is made like jbp.Convolution(3); got {self.connection!r}.")
        if has_sweep(vars(self.connection)):
            raise InputError("A connection's attributes shape its weights, so they cannot be swept.")
        set_fields(self, connection=frozen_copy(self.connection))
        check_count("delay", self.delay, least=0, most=1)
        if self.tied and (self.density, self.init_range) != (None, None):
            raise InputError(f"{self.name} is tied, so set density and init_range on {self.tied}.")
        if self.density is not None:
            set_fields(self, density=checked("density", self.density, positive=True, most=1))
        if self.init_range is not None:
            set_fields(self, init_range=checked_range(self.init_range))

    @property
    def name(self) -> str:
        return f"{self.source}->{self.target}"

    @property
    def weights(self) -> str:
        """The name of the weights that it uses."""
        return self.tied or self.name

    @property
    def fan_in(self) -> float:
        """Connections to each unit. A swept density is left out, so that cells differ in wiring alone."""
        return self.connection.fan_in * (self.density if isinstance(self.density, float) else 1)


def _try_unit(size: int, unit: Unit) -> list[Any]:
    v = jnp.zeros(size)
    results = [unit(v), unit.range]
    with suppress(NotImplementedError):  # a unit that is never trained needs no derivative
        results.append(unit.backward(v, unit(v), v))
    return results


def _try_loss(size: int, loss: Loss) -> list[Activity]:
    y = jnp.zeros(size)
    results = []
    with suppress(NotImplementedError):
        results.append(loss.energy(Logistic(), y, y, y))
        results.append(loss.local_gradient(Logistic(), y, y, y))
    return results


def checked_range(init_range: InitRange) -> InitRange:
    if isinstance(init_range, str):
        check_name("init_range", init_range, ["fan-in"])
        return init_range
    return checked("init_range", init_range)


def by_layer(layers: Sequence[Layer], given: Any) -> dict[str, Any]:
    """Inputs or targets as one array for each layer, from a mapping or from columns side by side."""
    sizes = {layer.name: layer.size for layer in layers}
    role = "targets" if layers[0].loss else "inputs"
    if not isinstance(given, Mapping):
        given = unmasked(given)
        given = given if hasattr(given, "shape") else np.asarray(given, float)
        if given.shape[-1:] != (sum(sizes.values()),):
            wanted = " + ".join(f"{size} in {name!r}" for name, size in sizes.items())
            found = given.shape[-1] if given.shape else "no"
            raise InputError(f"The {role} have {found} columns, but the network's units are {wanted}.")
        ends = accumulate(sizes.values())
        return {name: given[..., end - sizes[name] : end] for name, end in zip(sizes, ends, strict=True)}
    if given.keys() != sizes.keys():
        raise InputError(f"The {role} are for layers {list(given)}, but the network needs {list(sizes)}.")
    return {layer.name: by_layer([layer], given[layer.name])[layer.name] for layer in layers}
