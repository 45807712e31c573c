"""A network is data: named layers, and projections between them."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Self

import jax

from jbp.errors import InputError
from jbp.network.connections import Shape
from jbp.network.layers import InitRange, Layer, Projection, Size, checked_range
from jbp.network.losses import Loss, as_loss
from jbp.network.units import Softmax, Unit
from jbp.parts import numbers_of
from jbp.settings import Number, Sweep, check_count, check_name, first_values, set_fields


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, init=False)
class Network:
    """Layers and the projections between them, given as `Projection`s or as (source, target) pairs.

    It is a pytree, whose leaves are the numbers of its units and losses and any `dt`. It holds no weights.

    Args:
        init_range: r, for initial weights from U(-r, r). With "fan-in", a unit that has m incoming
            connections draws their weights with standard deviation 1 / √m, and its bias starts at 0.
        truncate: in a recurrent network, how many time steps each error reaches back through, its own
            included. 1 is Elman's rule; by default there is no limit.
    """

    layers: tuple[Layer, ...]
    projections: tuple[Projection, ...]
    init_range: InitRange
    truncate: int | None

    def __init__(
        self,
        layers: Iterable[Layer],
        projections: Iterable[Projection | tuple[str, str]],
        *,
        init_range: InitRange = 0.5,
        truncate: int | None = None,
    ) -> None:
        layers = tuple(layers)
        links = tuple(map(_as_projection, projections))
        _check_graph(layers, links)
        feeding = {p.source for p in links if p.source != p.target}
        set_fields(
            self,
            layers=tuple(layer if layer.name in feeding else _as_output(layer) for layer in layers),
            init_range=checked_range(init_range),
            truncate=None if truncate is None else check_count("truncate", truncate),
        )
        set_fields(self, projections=tuple(map(self._placed, links)))
        self._check_whole()

    def __getitem__(self, name: str) -> Layer:
        named = {layer.name: layer for layer in self.layers}
        check_name("layer", name, named)
        return named[name]

    def into(self, layer: Layer) -> list[Projection]:
        return [p for p in self.projections if p.target == layer.name]

    def out_of(self, layer: Layer) -> list[Projection]:
        return [p for p in self.projections if p.source == layer.name]

    @property
    def inputs(self) -> list[Layer]:
        return [layer for layer in self.layers if not self.into(layer)]

    @property
    def outputs(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.loss]

    @property
    def losses(self) -> dict[str, Loss]:
        """Each output layer's, by its name."""
        return {layer.name: layer.loss for layer in self.layers if layer.loss}

    @cached_property
    def computing(self) -> list[Layer]:
        """The hidden and output layers, each after all that feed it within a time step."""
        feeding = {layer.name: [p.source for p in self.into(layer) if not p.delay] for layer in self.layers}
        try:
            return [self[name] for name in TopologicalSorter(feeding).static_order() if self.into(self[name])]
        except CycleError as cycle:
            loop = " -> ".join(cycle.args[1])
            raise InputError(f"The projections form a loop, {loop}. Give one of them delay=1.") from None

    @property
    def recurrent(self) -> bool:
        return any(p.delay for p in self.projections) or any(layer.time_averaged for layer in self.computing)

    @property
    def owners(self) -> dict[str, Projection]:
        """The projections that have weights of their own, by name."""
        return {p.name: p for p in self.projections if not p.tied}

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The name and shape of every array of weights."""
        weights = {name: p.connection.shape for name, p in self.owners.items()}
        return weights | {layer.bias_name: layer.shape[:1] for layer in self.computing if layer.bias}

    @property
    def parts(self) -> list[str]:
        """The names of the layers and of the arrays of weights."""
        return [*(layer.name for layer in self.layers), *self.shapes]

    @property
    def weight_count(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @property
    def products(self) -> float:
        """The multiplications in a forward pass."""
        return sum(p.connection.products for p in self.projections)

    @property
    def init_ranges(self) -> dict[str, InitRange]:
        """r in U(-r, r) for every array of weights, or "fan-in"."""
        for_biases = 0.0 if isinstance(self.init_range, str) else self.init_range
        own = {p.name: self.init_range if p.init_range is None else p.init_range for p in self.projections}
        return {name: own.get(name, for_biases) for name in self.shapes}

    @property
    def densities(self) -> dict[str, Number]:
        return {p.name: p.density for p in self.projections if p.density is not None}

    @property
    def swept_sizes(self) -> dict[str, Sweep]:
        return {layer.name: layer.sweep for layer in self.layers if layer.sweep}

    @cached_property
    def structure(self) -> "Network":
        """The network without its initialisation settings, which compiled code does not depend on."""
        bare = [replace(p, init_range=None, density=None) for p in self.projections]
        return Network(self.layers, bare, truncate=self.truncate)

    def weights_named(self, names: Collection[str]) -> frozenset[str]:
        """The arrays of weights among `names`, where a layer's name stands for all the weights into it."""
        layers = {layer.name: layer for layer in self.computing}
        found = set(names)
        for name in names:
            check_name("layer or array of weights to freeze called", name, [*layers, *self.shapes])
            if name in layers:
                found |= {layers[name].bias_name, *(p.weights for p in self.into(layers[name]))}
        return frozenset(found.intersection(self.shapes))

    def users_code(self) -> str:
        """A checksum of any units and losses of the user's, which changes with a variable that they read."""
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            return ""  # nothing is compiled, and their code expects plain numbers
        return "".join(layer.users_code() for layer in self.computing)

    def described(self) -> str:
        """Each layer's name, size and kind of unit, on one line."""

        def words(layer: Layer) -> str:
            size = "/".join(map(str, layer.sweep.values)) if layer.sweep else f"{layer.size:,}"
            kind = "" if layer in self.inputs else f" {type(layer.unit).__name__.lower()}"
            return f"{layer.name} {size}{kind}"

        return ", ".join(map(words, self.layers))

    def with_units(self, layer: str, added: int | Sequence[str]) -> "Network":
        """The network with more units, by number or by name, at the end of a layer. See `Run.then`."""
        old = self[layer]
        new = Layer(layer, added)
        if old.sweep:
            raise InputError(f"The size of {layer!r} is swept, so it cannot grow.")
        if len(old.shape) > 1 or (old.unit_names is None) != (new.unit_names is None):
            raise InputError(f"Add names to a layer of named units, and a number to another: {old}.")
        size: Any = old.size + new.size if new.unit_names is None else [*old.labels, *new.unit_names]
        grown = Layer(layer, size, old.unit, bias=old.bias, loss=old.loss, dt=old.dt)
        layers = [grown if other is old else other for other in self.layers]
        return Network(layers, self.projections, init_range=self.init_range, truncate=self.truncate)

    def tree_flatten(self) -> tuple[list[Layer], tuple[Any, ...]]:
        fed = {p.target for p in self.projections}
        inputs = tuple(None if layer.name in fed else layer for layer in self.layers)
        others = [layer for layer in self.layers if layer.name in fed]
        return others, (inputs, self.projections, self.init_range, self.truncate)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], others: Iterable[Layer]) -> Self:
        inputs, projections, init_range, truncate = static
        remaining = iter(others)
        layers = tuple(layer or next(remaining) for layer in inputs)
        network = cls.__new__(cls)
        set_fields(network, layers=layers, projections=projections, init_range=init_range, truncate=truncate)
        return network

    def _placed(self, p: Projection) -> Projection:
        try:
            return replace(p, connection=p.connection.between(self[p.source].shape, self[p.target].shape))
        except InputError as cause:
            raise InputError(f"In the projection {p.name}, {cause}.") from None

    def _check_whole(self) -> None:
        if self.computing and not self.outputs:
            raise InputError("Every layer feeds another, so say which is the output by giving it a loss.")
        if self.truncate and not self.recurrent:
            raise InputError("truncate is for recurrent networks, and no projection has delay=1.")
        for layer in map(self.__getitem__, self.swept_sizes):
            if layer.loss or layer in self.inputs or isinstance(layer.unit, Softmax):
                raise InputError(
                    f"The size of {layer.name!r} cannot be swept: it is an input, output or softmax."
                )
        for layer in self.outputs:
            _check_one_range(layer)
        for p in self.projections:
            check_name("untied projection", p.weights, self.owners)
            if p.connection.shape != self.shapes[p.weights]:
                raise InputError(
                    f"{p.name} needs weights shaped {p.connection.shape}, but those of {p.tied} are "
                    f"{self.shapes[p.weights]}. To use them backwards, connect with jbp.Transposed()."
                )


def mlp(
    sizes: Sequence[Size],
    *,
    hidden: Unit | str = "logistic",
    output: Unit | str = "logistic",
    loss: Loss | str = "squared-error",
    bias: bool = True,
    init_range: InitRange = 0.5,
) -> Network:
    """A multilayer perceptron. Its layers are "input", "hidden" (or "hidden1", "hidden2", ...) and "output".

    A size may be a list of the units' names or, for a hidden layer, a `Sweep`.

    >>> mlp([2, 3, 1]).shapes
    {'input->hidden': (3, 2), 'hidden->output': (1, 3), 'bias->hidden': (3,), 'bias->output': (1,)}
    """
    if not isinstance(sizes, Iterable) or len(sizes) < 2:
        raise InputError(f"mlp needs the sizes of at least two layers, such as [2, 2, 1]; got {sizes!r}.")
    first, *middle, last = sizes
    names = layer_names("hidden", len(middle))
    layers = [
        Layer("input", first),
        *(Layer(name, size, hidden, bias=bias) for name, size in zip(names, middle, strict=True)),
        Layer("output", last, output, bias=bias, loss=loss),
    ]
    return Network(layers, pairwise(layer.name for layer in layers), init_range=init_range)


def elman(sizes: Sequence[Size], *, truncate: int | None = 1, **options: Any) -> Network:
    """Elman's simple recurrent network: an `mlp` whose hidden layers each see their own previous output.

    As in his rule, errors do not go back in time; `truncate=None` is full backprop through time.
    """
    network = mlp(sizes, **options)
    context = [Projection(layer.name, layer.name, delay=1) for layer in network.layers[1:-1]]
    if not context:
        raise InputError(f"An Elman network needs a hidden layer; got sizes {sizes}.")
    return Network(
        network.layers, [*network.projections, *context], init_range=network.init_range, truncate=truncate
    )


def layer_names(stem: str, count: int) -> list[str]:
    """The stem for one layer, and numbered from 1 for several."""
    return [stem] if count == 1 else [f"{stem}{n + 1}" for n in range(count)]


def _as_projection(given: object) -> Projection:
    if not isinstance(given, Projection | tuple | list):
        raise InputError(f'A projection is a pair of layers, such as ("input", "hidden"); got {given!r}.')
    return given if isinstance(given, Projection) else Projection(*given)


def _as_output(layer: Layer) -> Layer:
    output = copy.copy(layer)
    set_fields(output, loss=layer.loss or as_loss("squared-error", layer.unit))
    return output


def _check_one_range(layer: Layer) -> None:
    """Targets and answers are set against an output layer's range, so a sweep must leave it alone."""
    for name, setting in numbers_of(layer.unit).items():
        for value in setting.values if isinstance(setting, Sweep) else ():
            unit = first_values(layer.unit)
            set_fields(unit, **{name: value})
            if unit.range != layer.range:
                raise InputError(
                    f"{name} sets the range of the output layer {layer.name!r}, so it cannot be swept."
                )


def _check_graph(layers: tuple[Layer, ...], projections: tuple[Projection, ...]) -> None:
    if not projections:
        raise InputError("A network needs at least one projection.")
    for kind, parts in (("layer", layers), ("projection", projections)):
        for name, count in Counter(part.name for part in parts).items():
            if count > 1:
                raise InputError(f"The {kind} {name!r} is given {count} times.")
    sources = {p.source for p in projections}
    targets = {p.target for p in projections}
    for name in sources | targets:
        check_name("layer", name, [layer.name for layer in layers])
    for layer in layers:
        if layer.name not in targets and (layer.loss or layer.name not in sources):
            raise InputError(f"No projection reaches layer {layer.name!r}, and it is not an input.")
    if not sources - targets:
        raise InputError("A network needs an input: a layer that no projection reaches.")
