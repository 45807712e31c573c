"""A learning rule is a signal, plus an optax transformation from gradients to weight changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypedDict

import jax
import numpy as np
import optax
from jaxtyping import Array
from numpy.typing import ArrayLike

from jbp.errors import InputError
from jbp.learning.penalties import Elimination
from jbp.learning.schedules import Scheduled, Timed, timed
from jbp.learning.signals import Signal
from jbp.network.graph import Network
from jbp.parts import frozen_copy, is_users
from jbp.settings import Schedule, check_name, checked_array

Rate = Timed | Mapping[str, Timed | ArrayLike]
SHARED = ("decay", "clip", "reduction")  # the options that are plain values


class Options(TypedDict, total=False):
    """What every rule takes besides its own settings."""

    decay: Timed | Elimination | None  # λ adds λ w to the gradient of every weight but the biases
    clip: Timed | None  # shortens a subject's whole gradient to this Euclidean norm, if it is longer
    reduction: Literal["mean", "sum"]  # of the gradient over a batch's patterns
    signal: Signal  # what to learn from, in place of the rule's own


@jax.tree_util.register_static
@dataclass(frozen=True, repr=False)
class Fixed:
    """A setting that is not a number, and so is compiled in."""

    value: Any

    def __repr__(self) -> str:
        return "..." if isinstance(self.value, optax.GradientTransformation) else repr(self.value)


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["settings", "decay", "clip", "signal"],
    meta_fields=["name", "build", "reduction", "in_batch_mode"],
)
@dataclass(frozen=True, repr=False, eq=False)
class Rule:
    """A learning rule, as made by `jbp.momentum`, `jbp.optimiser` and the other rule functions.

    Its numbers are traced, so changing them needs no recompilation. Users do not build one directly.

    Args:
        name: the rule's name, for display and for saved runs.
        build: makes the optax transformation from `settings`, given by keyword.
        settings: the rule's own hyperparameters, such as its learning rate.
        decay: the weight decay or `weight_elimination` penalty, if any.
        clip: the Euclidean norm at which the gradient is clipped, if any.
        reduction: whether a batch's gradient is the "mean" or the "sum" over its patterns.
        signal: the `Signal` that it learns from. By default, backpropagation.
        in_batch_mode: whether it trains on all patterns at once, unless `batch_size` says otherwise.
    """

    name: str
    build: Callable[..., optax.GradientTransformation]  # from `settings`, by keyword
    settings: dict[str, Any]
    decay: Any = None
    clip: Any = None
    reduction: str = "mean"
    signal: Signal = field(default_factory=Signal)
    in_batch_mode: bool = False  # whether it compares one update's gradient with the next

    def at(self, epoch: Array | int) -> Rule:
        """The rule as it stands after this many epochs, with plain values in place of schedules."""

        def value(setting: Any) -> Any:
            return setting(epoch) if isinstance(setting, Schedule | Scheduled) else setting

        return jax.tree.map(value, self, is_leaf=lambda node: isinstance(node, Schedule | Scheduled))

    @property
    def functions(self) -> list[Scheduled]:
        """The schedules that are a user's code."""
        leaves = jax.tree.leaves(self, is_leaf=lambda node: isinstance(node, Scheduled))
        return [leaf for leaf in leaves if isinstance(leaf, Scheduled)]

    @property
    def has_users_optimiser(self) -> bool:
        """Whether a function of the user's makes its transformation. That may read a global variable."""
        return not str(getattr(self.build, "__module__", None)).startswith(("jbp.", "optax."))

    def transformation(self) -> optax.GradientTransformationExtraArgs:
        """For a rule whose schedules have been resolved by `at`."""
        clip = optax.identity() if self.clip is None else optax.clip_by_global_norm(self.clip)
        settings = {name: x.value if isinstance(x, Fixed) else x for name, x in self.settings.items()}
        return optax.chain(clip, self.build(**settings))

    def for_network(self, network: Network) -> Rule:
        """The rule checked against the network, with any rates by projection completed."""
        self.signal.check(network)
        if not isinstance(rates := self.settings.get("rate"), dict):
            return self
        return replace(self, settings=self.settings | {"rate": _rate_of_each(network, rates)})

    @property
    def arguments(self) -> dict[str, Any]:
        """What the function called `name` takes to make this rule, with its own signal."""
        return self.settings | {name: getattr(self, name) for name in SHARED if name not in self.settings}

    def __repr__(self) -> str:
        """Saved runs know a user's rule by this text, so its form must not change."""
        listed = [f"{name}={x!r}" for name, x in self.arguments.items() if repr(x) not in ("None", "'mean'")]
        if is_users(self.signal):
            listed.append(f"signal={type(self.signal).__name__}")
        return f"{self.name}({', '.join(listed)})"


def make_rule(name: str, build: Any, settings: dict[str, Any], options: Options, **fixed: Any) -> Rule:
    for option in options:
        check_name(f"setting of {name} called", option, [*settings, *Options.__annotations__])
    decay = options.get("decay")
    clip = options.get("clip")
    reduction = options.get("reduction", "mean")
    if "signal" in options:
        if not isinstance(options["signal"], Signal):
            raise InputError(
                f"signal must be an instance of a subclass of jbp.Signal; got {options['signal']!r}."
            )
        if not options["signal"].supervised and type(options["signal"]).error is Signal.error:
            raise InputError(
                "A signal with supervised = False has no targets, so it must replace `error` too."
            )
        fixed["signal"] = frozen_copy(options["signal"])
    check_name("reduction", reduction, ["mean", "sum"])
    decay = decay if decay is None or isinstance(decay, Elimination) else timed("decay", decay)
    clip = None if clip is None else timed("clip", clip, positive=True)
    return Rule(name, build, settings, decay, clip, reduction, **fixed)


def checked_rate(rate: Any, check: Callable[[str, Any], Any] = timed) -> Any:
    """One rate, or one for each projection or connection."""
    if not isinstance(rate, Mapping):
        return check("rate", rate)
    is_array = {name: np.ndim(r) and not isinstance(r, jax.core.Tracer) for name, r in rate.items()}
    return {
        name: (checked_array if is_array[name] else check)(f"rate[{name}]", r) for name, r in rate.items()
    }


def _rate_of_each(network: Network, given: dict[str, Any]) -> dict[str, Any]:
    rates = dict(given)
    for name, rate in given.items():
        check_name("array of weights", name, network.shapes)
        if isinstance(rate, np.ndarray) and rate.shape != network.shapes[name]:
            raise InputError(f"The rates for {name!r} are shaped {rate.shape}, not {network.shapes[name]}.")
    for layer in network.computing:
        incoming = [given.get(p.weights) for p in network.weighted_into(layer)]
        if layer.bias and layer.bias_name not in rates and _are_one_number(incoming):
            rates[layer.bias_name] = incoming[0]
    if missing := [name for name in network.shapes if name not in rates]:
        raise InputError(f"No rate is given for {', '.join(map(repr, missing))}.")
    return rates


def _are_one_number(rates: list[Any]) -> bool:
    first = rates[0] if rates else None
    if first is None or any(np.ndim(rate) for rate in rates):
        return False
    if any(isinstance(rate, jax.core.Tracer) for rate in rates):
        return all(rate is first for rate in rates)
    return all(rate == first for rate in rates)
