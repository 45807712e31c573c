"""A network is data: named layers, and projections between them."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import jax
import numpy as np

from jbp.errors import InputError
from jbp.network.connections import Shape
from jbp.network.layers import Layer, by_layer
from jbp.network.losses import Loss, as_loss
from jbp.network.projections import InitRange, Projection, checked_range
from jbp.network.units import Softmax
from jbp.parts import numbers_of
from jbp.settings import (
    LARGEST_FLOAT32,
    Number,
    PerSubject,
    Sweep,
    check_count,
    check_name,
    checked,
    first_values,
    set_fields,
)

Bounds = tuple[float | None, float | None]


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, init=False)
class Network:
    """A network's architecture: named layers and the projections between them.

    It is a pytree, whose leaves are the numbers of its units, losses and dynamics. It holds no weights.

    Args:
        layers: the `Layer`s, each with a different name.
        projections: `Projection`s, or (source, target) pairs of names for fully connected ones.
        init_range: r, for initial weights from U(-r, r). With "fan-in", a unit that has m incoming
            connections draws their weights with standard deviation 1 / √m, and its bias starts at 0.
        init_mean: added to those draws: one number for all weights and biases, or a mapping from some of the
            names in `shapes`, as in {"bias->output": -2}.
        bounds: (lowest, highest), within which weights start and stay, for all or by name. None is no limit.
        truncate: in a recurrent network, how many time steps each error reaches back through, its own
            included. 1 is Elman's rule; by default there is no limit.
        synchronous: whether all layers update at once, so that every projection with weights has a delay of
            1. Inputs then hold their first values before a sequence's first step too.
    """

    layers: tuple[Layer, ...]
    projections: tuple[Projection, ...]
    init_range: InitRange
    init_mean: tuple[
        tuple[str, Number], ...
    ]  # each after the name of its weights, so that they can be hashed
    bounds: tuple[tuple[str, tuple[float, float]], ...]
    truncate: int | None
    synchronous: bool

    def __init__(
        self,
        layers: Iterable[Layer],
        projections: Iterable[Projection | tuple[str, str]],
        *,
        init_range: InitRange = 0.5,
        init_mean: Number | Mapping[str, Number] = 0.0,
        bounds: Bounds | Mapping[str, Bounds] | None = None,
        truncate: int | None = None,
        synchronous: bool = False,
    ) -> None:
        layers = tuple(layers)
        links = tuple(map(_as_projection, projections))
        if synchronous:
            links = tuple(replace(p, delay=1) if p.connection.has_weights else p for p in links)
        _check_graph(layers, links)
        feeding = {p.source for p in links if p.source != p.target} | {p.gate for p in links}
        set_fields(
            self,
            layers=tuple(layer if layer.name in feeding else _as_output(layer) for layer in layers),
            init_range=checked_range(init_range),
            truncate=None if truncate is None else check_count("truncate", truncate),
            synchronous=bool(synchronous),
        )
        set_fields(self, projections=tuple(map(self._placed, links)))
        self._check_whole()
        means = [(name, checked("init_mean", x, signed=True)) for name, x in self._by_weights(init_mean)]
        set_fields(
            self,
            init_mean=tuple((name, x) for name, x in means if not isinstance(x, float) or x),
            bounds=tuple((name, _checked_bounds(x)) for name, x in self._by_weights(bounds)),
        )

    def __str__(self) -> str:
        return f"Network of {self.described()}; projections {', '.join(p.name for p in self.projections)}"

    def __getitem__(self, name: str) -> Layer:
        named = {layer.name: layer for layer in self.layers}
        check_name("layer", name, named)
        return named[name]

    def into(self, layer: Layer) -> list[Projection]:
        return [p for p in self.projections if p.target == layer.name]

    def out_of(self, layer: Layer) -> list[Projection]:
        return [p for p in self.projections if p.source == layer.name]

    def gated_by(self, layer: Layer) -> list[Projection]:
        return [p for p in self.projections if p.gate == layer.name]

    def weighted_into(self, layer: Layer) -> list[Projection]:
        """List the projections into a layer that have weights.

        Args:
            layer: the receiving `Layer`.

        Returns:
            The projections, in the network's order.
        """
        return [p for p in self.into(layer) if p.connection.has_weights]

    @property
    def inputs(self) -> list[Layer]:
        """The layers that patterns give values to: those that no projection reaches, and the clamped."""
        return [layer for layer in self.layers if layer.clamp or not self.into(layer)]

    @property
    def plain_inputs(self) -> list[Layer]:
        """The layers that no projection reaches."""
        return [layer for layer in self.layers if not self.into(layer)]

    def inputs_by_layer(self, given: Any) -> dict[str, Any]:
        """Split inputs into one array for each input layer.

        Args:
            given: an array with the layers' columns side by side, or a mapping from their names. A layer with
                a clamp that the mapping leaves out gets NaN, which releases it.

        Returns:
            A dictionary of arrays by layer name.
        """
        return _with_clamps_optional(self.inputs, given, "inputs")

    def targets_by_layer(self, given: Any) -> dict[str, Any]:
        """Split targets into one array for each output layer.

        Args:
            given: an array with the layers' columns side by side, or a mapping from their names. A layer with
                a clamp that the mapping leaves out gets NaN, which is no target.

        Returns:
            A dictionary of arrays by layer name.
        """
        return _with_clamps_optional(self.outputs, given, "targets")

    @property
    def outputs(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.loss]

    @property
    def losses(self) -> dict[str, Loss]:
        """The loss function of each output layer, by the layer's name."""
        return {layer.name: layer.loss for layer in self.layers if layer.loss}

    @cached_property
    def computing(self) -> list[Layer]:
        """The hidden and output layers, each after all that feed it within a time step."""
        feeding = {layer.name: [p.source for p in self.into(layer) if not p.delay] for layer in self.layers}
        for p in self.projections:
            if p.gate:
                feeding[p.target].append(p.gate)
        try:
            return [self[name] for name in TopologicalSorter(feeding).static_order() if self.into(self[name])]
        except CycleError as cycle:
            loop = " -> ".join(cycle.args[1])
            raise InputError(
                f"The projections form a loop, {loop}. Give one of them delay=1, or pass synchronous=True."
            ) from None

    @property
    def recurrent(self) -> bool:
        return any(p.delay for p in self.projections) or any(layer.time_averaged for layer in self.computing)

    @property
    def owners(self) -> dict[str, Projection]:
        """The projections that have weights of their own, by name."""
        return {p.name: p for p in self.projections if p.connection.has_weights and not p.tied}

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
    def structure(self) -> Network:
        """The network without its initialisation settings, which compiled code does not depend on."""
        bare = copy.copy(self)
        projections = tuple(replace(p, init_range=None, density=None) for p in self.projections)
        set_fields(bare, projections=projections, init_range=0.5, init_mean=())
        return bare

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that would build the same network again."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return given | {"init_mean": dict(self.init_mean), "bounds": dict(self.bounds)}

    def changed(self, **arguments: Any) -> Network:
        """Copy the network with other values for some of its arguments.

        Args:
            **arguments: any arguments of `Network`, as in `changed(truncate=5)`.

        Returns:
            The new network.
        """
        return Network(**self.arguments | arguments)

    def weights_named(self, names: Collection[str]) -> frozenset[str]:
        """Find the arrays of weights that some names stand for, as `frozen=` does.

        Args:
            names: of arrays of weights, or of layers. A layer stands for its biases and all the weights into
                it.

        Returns:
            The names of those arrays, as in `shapes`.
        """
        layers = {layer.name: layer for layer in self.computing}
        found = set(names)
        for name in names:
            check_name("layer or array of weights to freeze called", name, [*layers, *self.shapes])
            if name in layers:
                found |= {layers[name].bias_name, *(p.weights for p in self.weighted_into(layers[name]))}
        return frozenset(found.intersection(self.shapes))

    def users_code(self) -> str:
        """Return a checksum of any units and losses of your own, which tracks the variables they read."""
        if jax.config.jax_disable_jit:
            return ""  # nothing is compiled, and their code expects plain numbers
        return "".join(layer.users_code() for layer in self.computing)

    def described(self) -> str:
        """Describe each layer's name, size and kind of unit, on one line."""

        def words(layer: Layer) -> str:
            size = f"up to {layer.size:,}" if isinstance(layer.sweep, PerSubject) else f"{layer.size:,}"
            if type(layer.sweep) is Sweep:
                size = "/".join(map(str, layer.sweep.values))
            kind = "" if layer in self.plain_inputs else f" {type(layer.unit).__name__.lower()}"
            return f"{layer.name} {size}{kind}"

        return ", ".join(map(words, self.layers))

    def with_units(self, layer: str, added: int | Sequence[str]) -> Network:
        """Copy the network with more units at the end of one layer, to grow it in `Run.then`.

        Args:
            layer: the layer's name.
            added: how many units to add or, if the layer's units have names, the new names.

        Returns:
            The larger network.

        Examples:
            >>> import jbp
            >>> jbp.mlp([2, 3, 1]).with_units("hidden", 2).described()
            'input 2, hidden 5 logistic, output 1 logistic'
        """
        old = self[layer]
        new = Layer(layer, added)
        if old.sweep:
            raise InputError(f"The size of {layer!r} is swept, so it cannot grow.")
        if len(old.shape) > 1 or (old.unit_names is None) != (new.unit_names is None):
            raise InputError(f"Add names to a layer of named units, and a number to another: {old}.")
        size: Any = old.size + new.size if new.unit_names is None else [*old.labels, *new.unit_names]
        grown = Layer(layer, size, **old.options)
        return self.changed(layers=[grown if other is old else other for other in self.layers])

    def tree_flatten(self) -> tuple[list[Layer], tuple[Any, ...]]:
        fed = {p.target for p in self.projections}
        inputs = tuple(None if layer.name in fed else layer for layer in self.layers)
        others = [layer for layer in self.layers if layer.name in fed]
        settings = tuple((x.name, getattr(self, x.name)) for x in fields(self) if x.name != "layers")
        return others, (inputs, settings)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], others: Iterable[Layer]) -> Self:
        inputs, settings = static
        remaining = iter(others)
        layers = tuple(layer or next(remaining) for layer in inputs)
        network = cls.__new__(cls)
        set_fields(network, layers=layers, **dict(settings))
        return network

    def _placed(self, p: Projection) -> Projection:
        try:
            return replace(p, connection=p.connection.between(self[p.source].shape, self[p.target].shape))
        except InputError as cause:
            raise InputError(f"In the projection {p.name}, {cause}.") from None

    def _by_weights(self, given: Any) -> list[tuple[str, Any]]:
        if not isinstance(given, Mapping):
            return [] if given is None else [(name, given) for name in self.shapes]
        for name in given:
            check_name("array of weights", name, self.shapes)
        return [(name, given[name]) for name in self.shapes if name in given]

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
            if p.gate and self[p.gate].size not in (1, self[p.target].size):
                raise InputError(
                    f"The gate {p.gate!r} needs a unit for each in {p.target!r}, "
                    f"or one for all; it has {self[p.gate].size}."
                )
            if not p.connection.has_weights:
                continue
            check_name("untied projection", p.weights, self.owners)
            if p.connection.shape != self.shapes[p.weights]:
                raise InputError(
                    f"{p.name} needs weights shaped {p.connection.shape}, but those of {p.tied} are "
                    f"{self.shapes[p.weights]}. To use them backwards, connect with jbp.Transposed()."
                )


def _as_projection(given: object) -> Projection:
    if not isinstance(given, Projection | tuple | list):
        raise InputError(f'A projection is a pair of layers, such as ("input", "hidden"); got {given!r}.')
    return given if isinstance(given, Projection) else Projection(*given)


def _with_clamps_optional(layers: list[Layer], given: Any, role: str) -> dict[str, Any]:
    named = layers
    if isinstance(given, Mapping):
        named = [layer for layer in layers if layer.name in given or not layer.clamp] or layers
    found = by_layer(named, given, role)
    patterns = next(iter(found.values())).shape[:-1]
    return {x.name: found.get(x.name, np.broadcast_to(np.nan, (*patterns, x.size))) for x in layers}


def _checked_bounds(given: Any) -> tuple[float, float]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"bounds are a pair, such as (0, None) or (-1, 1); got {given!r}.")
    low, high = (
        widest if x is None else checked("A bound", x, signed=True, sweep=False)
        for x, widest in zip(given, (-LARGEST_FLOAT32, LARGEST_FLOAT32), strict=True)
    )
    if low > high:
        raise InputError(f"bounds are (lowest, highest); got {given!r}.")
    return low, high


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
    sources = {p.source for p in projections} | {p.gate for p in projections if p.gate}
    targets = {p.target for p in projections}
    for name in sources | targets:
        check_name("layer", name, [layer.name for layer in layers])
    for layer in layers:
        if layer.name not in targets and (layer.loss or layer.name not in sources):
            raise InputError(f"No projection reaches layer {layer.name!r}, and it is not an input.")
        if layer.name not in targets and (layer.clamp or layer.rest is not None):
            raise InputError(f"No projection reaches the input {layer.name!r}, so it takes no clamp or rest.")
    if not sources - targets and not any(layer.clamp for layer in layers):
        raise InputError("A network needs an input: a layer that no projection reaches, or one with a clamp.")
