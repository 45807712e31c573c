"""The ways that a projection can connect two layers, each beside its two hand-derived derivatives.

Activity is always a flat row of units. A layer of feature maps, shaped (map, height, width), lies in that
row map by map.
"""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from jbp.errors import InputError
from jbp.network.units import Activity
from jbp.settings import check_count, checked, set_fields, unmasked

Shape = tuple[int, ...]

# Accelerators round float32 products to fewer bits unless told otherwise.
einsum = partial(jnp.einsum, precision="highest")


@dataclass(frozen=True)
class Connection(ABC):
    """Base class for connectivity patterns. Subclass it with `shape`, `forward`, `backward` and `correlate`.

    `self.source` and `self.target` are the two layers' shapes. Activity may have leading axes of patterns.
    Put it in a network, and try `jbp.check_gradients` on that.

    Args:
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    # The shapes of the two layers, which the network fills in.
    source: Shape = field(default=(), kw_only=True, repr=False)
    target: Shape = field(default=(), kw_only=True, repr=False)

    has_weights: ClassVar[bool] = True

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """The shape of the weights."""

    @abstractmethod
    def forward(self, w: Array, y: Activity) -> Activity:
        """Compute what the projection adds to the net input of each receiving unit j: Σ_i w_ji y_i.

        Args:
            w: the weights, shaped `self.shape`.
            y: the sending layer's outputs, shaped (..., unit).

        Returns:
            An array shaped (..., receiving unit).
        """

    @abstractmethod
    def backward(self, w: Array, delta: Activity) -> Activity:
        """Backpropagate the error signal to each sending unit i: Σ_j δ_j w_ji.

        Args:
            w: the weights, shaped `self.shape`.
            delta: the receiving layer's local gradients δ, shaped (..., unit).

        Returns:
            An array shaped (..., sending unit).
        """

    @abstractmethod
    def correlate(self, delta: Activity, y: Activity) -> Array:
        """Compute δ_j y_i, which is minus the gradient, for each weight.

        Args:
            delta: the receiving layer's local gradients δ, shaped (..., unit).
            y: the sending layer's outputs, shaped (..., unit).

        Returns:
            An array shaped like the weights, summed over the patterns and over the connections that share
            each weight.
        """

    @property
    def fan_in(self) -> float:
        """The number of connections into each receiving unit."""
        return math.prod(self.source)

    @property
    def products(self) -> float:
        """The multiplications in a forward pass."""
        return self.fan_in * math.prod(self.target)

    @property
    def exists(self) -> np.ndarray:
        """Which of the weights belong to a connection."""
        return np.ones(self.shape, bool)

    def start(self, drawn: np.ndarray) -> np.ndarray:
        """Turn random draws into the initial weights. By default they are used as they are.

        Args:
            drawn: random weights, as a NumPy or JAX array, perhaps with a leading axis of subjects.

        Returns:
            The initial weights, in the same shape.
        """
        return drawn

    def dims(self, source: str, target: str) -> list[str]:
        """Name the axes of the weights, for `Run.weights`.

        Args:
            source: the sending layer's name.
            target: the receiving layer's name.

        Returns:
            A name for each axis.
        """
        if self.shape == (math.prod(self.target), math.prod(self.source)):
            return [f"to_{target}", f"from_{source}"]
        return [f"{source}_{target}_axis{n}" for n in range(len(self.shape))]

    def between(self, source: Shape, target: Shape) -> Self:
        """Copy the connection for two layers of given shapes. The network calls this.

        Args:
            source: the sending layer's shape.
            target: the receiving layer's shape.

        Returns:
            A copy with all of a subclass's attributes, but none that it cached.
        """
        placed = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(placed)[name]
        set_fields(placed, source=source, target=target)
        return placed


@dataclass(frozen=True)
class Dense(Connection):
    """A fully connected projection, in which w[j, i] is the weight from unit i to unit j.

    Args:
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    @property
    def shape(self) -> Shape:
        return math.prod(self.target), math.prod(self.source)

    def forward(self, w: Array, y: Activity) -> Activity:
        return einsum("ji,...i->...j", w, y)

    def backward(self, w: Array, delta: Activity) -> Activity:
        return einsum("...j,ji->...i", delta, w)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        return einsum("...j,...i->ji", delta, y)


@dataclass(frozen=True)
class Transposed(Dense):
    """A fully connected projection that uses its weights transposed, as a decoder tied to its encoder does.

    w[i, j] is the weight from unit i to unit j.

    Args:
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    @property
    def shape(self) -> Shape:
        return super().shape[::-1]

    def forward(self, w: Array, y: Activity) -> Activity:
        return super().backward(w, y)

    def backward(self, w: Array, delta: Activity) -> Activity:
        return super().forward(w, delta)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        return super().correlate(y, delta)

    def dims(self, source: str, target: str) -> list[str]:
        return [f"from_{source}", f"to_{target}"]


@dataclass(frozen=True, init=False, repr=False)
class Masked(Dense):
    """A sparse projection with a fixed pattern of connections.

    Args:
        mask: 0s and 1s shaped (receiving unit, sending unit). Unit i feeds unit j where `mask[j, i]` is 1.
    """

    rows: tuple[bytes, ...]  # the mask, in a form that can be hashed

    def __init__(self, mask: ArrayLike) -> None:
        mask = np.asarray(unmasked(mask))
        if mask.ndim != 2 or not np.isin(mask, (0, 1)).all() or not mask.any():
            raise InputError("A mask is a table of 0s and some 1s, with a row for each receiving unit.")
        set_fields(self, rows=tuple(map(bytes, mask.astype(np.uint8))))

    @cached_property
    def exists(self) -> np.ndarray:
        return np.frombuffer(b"".join(self.rows), bool).reshape(len(self.rows), -1)

    @property
    def fan_in(self) -> float:
        return self.exists.sum() / len(self.rows)

    @property
    def products(self) -> float:
        return self.exists.size

    def forward(self, w: Array, y: Activity) -> Activity:
        return super().forward(w * self.exists, y)

    def backward(self, w: Array, delta: Activity) -> Activity:
        return super().backward(w * self.exists, delta)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        return super().correlate(delta, y) * self.exists

    def start(self, drawn: np.ndarray) -> np.ndarray:
        return drawn * self.exists

    def between(self, source: Shape, target: Shape) -> Self:
        placed = super().between(source, target)
        if self.exists.shape != placed.shape:
            raise InputError(f"the mask must be shaped {placed.shape}, not {self.exists.shape}")
        return placed


@dataclass(frozen=True)
class Convolution(Connection):
    """A convolutional projection: local receptive fields that share their weights.

    The weights are w[receiving map, sending map, *place in the field]. Maps may have any number of axes.

    Args:
        kernel: the size of a receptive field: one number for all axes, or one for each.
        stride: the step from one field to the next, likewise.
        padding: the number of zeros added at both ends of an axis, likewise.
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    kernel: int | Shape
    stride: int | Shape = 1
    padding: int | Shape = 0

    def __post_init__(self) -> None:
        for name, least in (("kernel", 1), ("stride", 1), ("padding", 0)):
            set_fields(self, **{name: _counts(name, getattr(self, name), least)})

    @property
    def shape(self) -> Shape:
        return self.target[0], self.source[0], *self._each_axis(self.kernel)

    @property
    def fan_in(self) -> float:
        return math.prod(self.shape[1:])

    def forward(self, w: Array, y: Activity) -> Activity:
        v = einsum("mk,...kp->...mp", w.reshape(len(w), -1), _gathered(y, self._fields))
        return v.reshape(*v.shape[:-2], -1)

    def backward(self, w: Array, delta: Activity) -> Activity:
        by_field = einsum("...mp,mk->...kp", _by_map(delta, len(w)), w.reshape(len(w), -1))
        return _gathered(by_field.reshape(*delta.shape[:-1], -1), self._uses).sum(axis=-2)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        summed = einsum("...mp,...kp->mk", _by_map(delta, self.target[0]), _gathered(y, self._fields))
        return summed.reshape(self.shape)

    def dims(self, source: str, target: str) -> list[str]:
        places = [f"{source}_{target}_axis{n}" for n in range(len(self.source) - 1)]
        return [f"{target}_map", f"from_{source}_map", *places]

    def between(self, source: Shape, target: Shape) -> Self:
        placed = super().between(source, target)
        _check_maps(source, target, (target[0], *placed._windows.shape[1 : len(source)]))
        return placed

    def _each_axis(self, setting: int | Shape) -> Shape:
        axes = len(self.source) - 1
        if not axes or (isinstance(setting, tuple) and len(setting) != axes):
            raise InputError(f"{self} does not suit a layer shaped {self.source}; use (maps, height, width)")
        return setting if isinstance(setting, tuple) else (setting,) * axes

    @cached_property
    def _windows(self) -> np.ndarray:
        """The sending unit at [map, *receiving place, *place in the field]; -1 in the padding."""
        kernel, stride, padding = map(self._each_axis, (self.kernel, self.stride, self.padding))
        units = np.arange(math.prod(self.source)).reshape(self.source)
        units = np.pad(units, [(0, 0), *((p, p) for p in padding)], constant_values=-1)
        if np.greater(kernel, units.shape[1:]).any():
            raise InputError(f"a kernel of {kernel} does not fit in maps shaped {self.source[1:]}")
        windows = np.lib.stride_tricks.sliding_window_view(units, kernel, tuple(range(1, units.ndim)))
        return windows[:, *(slice(None, None, step) for step in stride)]

    @cached_property
    def _fields(self) -> np.ndarray:
        """The sending unit that weight k sees from receiving place p."""
        places = math.prod(self.target[1:])
        return self._windows.reshape(self.source[0], places, -1).swapaxes(1, 2).reshape(-1, places)

    @cached_property
    def _uses(self) -> np.ndarray:
        """Where each sending unit stands in `_fields`, flattened, for each place in the field; else -1.

        It lets the backward pass gather its sums, where the obvious scatter would not be vectorised.
        """
        k, p = np.nonzero(self._fields >= 0)
        field_size = math.prod(self.shape[2:])
        uses = np.full((field_size, math.prod(self.source)), -1)
        uses[k % field_size, self._fields[k, p]] = k * self._fields.shape[1] + p
        return uses


@dataclass(frozen=True)
class Subsampling(Connection):
    """Average pooling: the mean of each block of units, times one weight for each map, which starts at 1.

    Args:
        size: the side of a block. It must divide the sides of the sending maps.
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    size: int = 2

    def __post_init__(self) -> None:
        check_count("size", self.size)

    @property
    def shape(self) -> Shape:
        return self.source[:1]

    @property
    def fan_in(self) -> float:
        return self.size ** (len(self.source) - 1)

    def forward(self, w: Array, y: Activity) -> Activity:
        return (w[:, None] * self._means(y)).reshape(*y.shape[:-1], -1)

    def backward(self, w: Array, delta: Activity) -> Activity:
        patterns = delta.shape[:-1]
        share = (w[:, None] / self.fan_in * _by_map(delta, len(w))).reshape(*patterns, *self._blocks(1))
        return jnp.broadcast_to(share, (*patterns, *self._blocks(self.size))).reshape(*patterns, -1)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        return einsum("...mp->m", _by_map(delta, self.source[0]) * self._means(y))

    def start(self, drawn: np.ndarray) -> np.ndarray:
        return 0 * drawn + 1

    def dims(self, source: str, target: str) -> list[str]:
        return [f"{target}_map"]

    def between(self, source: Shape, target: Shape) -> Self:
        if len(source) < 2 or any(side % self.size for side in source[1:]):
            raise InputError(f"a layer shaped {source} is not maps whose sides divide by {self.size}")
        _check_maps(source, target, (source[0], *(side // self.size for side in source[1:])))
        return super().between(source, target)

    def _blocks(self, side: int) -> Shape:
        """(map, row of blocks, side, column of blocks, side)"""
        return self.target[0], *(n for count in self.target[1:] for n in (count, side))

    def _means(self, y: Activity) -> Array:
        blocks = y.reshape(*y.shape[:-1], *self._blocks(self.size))
        sums = blocks.sum(axis=range(y.ndim + 1, blocks.ndim, 2))
        return sums.reshape(*y.shape[:-1], self.target[0], -1) / self.fan_in


@dataclass(frozen=True)
class Copy(Connection):
    """A one-to-one projection with no weights, from each unit to its counterpart in a layer of the same size.

    Args:
        factor: a fixed number that multiplies what is copied.
        source: the sending layer's shape. The network fills it in.
        target: the receiving layer's shape. The network fills it in.
    """

    factor: float = 1.0
    has_weights = False

    def __post_init__(self) -> None:
        set_fields(self, factor=checked("factor", self.factor, signed=True, sweep=False))

    @property
    def shape(self) -> Shape:
        return (0,)

    @property
    def fan_in(self) -> float:
        return 1

    def forward(self, w: Array, y: Activity) -> Activity:
        return y if self.factor == 1 else self.factor * y

    def backward(self, w: Array, delta: Activity) -> Activity:
        return self.forward(w, delta)

    def correlate(self, delta: Activity, y: Activity) -> Array:
        return jnp.zeros(self.shape)

    def between(self, source: Shape, target: Shape) -> Self:
        if math.prod(source) != math.prod(target):
            raise InputError(
                f"a copy needs layers of one size, not {math.prod(source)} and {math.prod(target)}"
            )
        return super().between(source, target)


CONNECTIONS = (Dense, Transposed, Masked, Convolution, Subsampling, Copy)


def _by_map(activity: Activity, maps: int) -> Array:
    return activity.reshape(*activity.shape[:-1], maps, -1)


def _gathered(activity: Activity, index: np.ndarray) -> Array:
    """`activity[..., index]`, with 0 where the index is -1."""
    values = jnp.asarray(activity).at[..., np.maximum(index, 0)].get(mode="promise_in_bounds")
    return values if index.min() >= 0 else jnp.where(index >= 0, values, 0)


def _counts(name: str, given: object, least: int) -> int | Shape:
    if isinstance(given, list | tuple):
        return tuple(check_count(name, n, least=least) for n in given)
    return check_count(name, given, least=least)


def _check_maps(source: Shape, target: Shape, expected: Shape) -> None:
    if target != expected:
        raise InputError(f"from a layer shaped {source}, the target must be shaped {expected}, not {target}")
