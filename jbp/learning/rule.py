"""A learning rule is a signal, plus an optax transformation from gradients to weight changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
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
from jbp.settings import Schedule, check_name, checked_array

Rate = Timed | Mapping[str, Timed | ArrayLike]


class Options(TypedDict, total=False):
    """What every rule takes besides its own settings."""

    decay: Timed | Elimination | None  # λ adds λ w to the gradient of every weight but the biases
    clip: Timed | None  # shortens a subject's whole gradient to this Euclidean norm, if it is longer
    reduction: Literal["mean", "sum"]  # of the gradient over a batch's patterns


@jax.tree_util.register_static
@dataclass(frozen=True, repr=False)
class Fixed:
    """A setting that is not a number, and so is compiled in."""

    value: Any

    def __repr__(self) -> str:
        return "..." if isinstance(self.value, optax.GradientTransformation) else repr(self.value)


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["settings", "decay", "clip"],
    meta_fields=["name", "build", "reduction", "signal", "in_batch_mode"],
)
@dataclass(frozen=True, repr=False, eq=False)
class Rule:
    """How weights change. Its numbers are traced, so other values need no compilation."""

    name: str
    build: Callable[..., optax.GradientTransformation]  # from `settings`, by keyword
    settings: dict[str, Any]
    decay: Any = None
    clip: Any = None
    reduction: str = "mean"
    signal: Signal = Signal()  # noqa: RUF009 (it is frozen)
    in_batch_mode: bool = False  # whether it compares one update's gradient with the next

    def at(self, epoch: Array | int) -> "Rule":
        """The rule as it stands after this many epochs, with plain values in place of schedules."""

        def value(setting: Any) -> Any:
            if isinstance(setting, Fixed):
                return setting.value
            return setting(epoch) if isinstance(setting, Schedule | Scheduled) else setting

        return jax.tree.map(value, self, is_leaf=lambda node: isinstance(node, Schedule | Fixed | Scheduled))

    @property
    def functions(self) -> list[Scheduled]:
        """The schedules that are a user's code."""
        leaves = jax.tree.leaves(self, is_leaf=lambda node: isinstance(node, Scheduled))
        return [leaf for leaf in leaves if isinstance(leaf, Scheduled)]

    def transformation(self) -> optax.GradientTransformationExtraArgs:
        """For a rule whose schedules have been resolved by `at`."""
        clip = optax.identity() if self.clip is None else optax.clip_by_global_norm(self.clip)
        return optax.chain(clip, self.build(**self.settings))

    def for_network(self, network: Network) -> "Rule":
        """The rule checked against the network, with any rates by projection completed."""
        self.signal.check(network)
        if not isinstance(rates := self.settings.get("rate"), dict):
            return self
        return replace(self, settings=self.settings | {"rate": _rate_of_each(network, rates)})

    @property
    def arguments(self) -> dict[str, Any]:
        """What the function called `name` takes to make this rule."""
        return {name: getattr(self, name) for name in Options.__annotations__} | self.settings

    def __repr__(self) -> str:
        shown = {name: self.arguments[name] for name in [*self.settings, *Options.__annotations__]}
        listed = [f"{name}={x!r}" for name, x in shown.items() if x is not None and repr(x) != "'mean'"]
        return f"{self.name}({', '.join(listed)})"


def make_rule(name: str, build: Any, settings: dict[str, Any], options: Options, **fixed: Any) -> Rule:
    for option in options:
        check_name(f"setting of {name} called", option, [*settings, *Options.__annotations__])
    decay, clip, reduction = options.get("decay"), options.get("clip"), options.get("reduction", "mean")
    check_name("reduction", reduction, ["mean", "sum"])
    decay = decay if decay is None or isinstance(decay, Elimination) else timed("decay", decay)
    clip = None if clip is None else timed("clip", clip, positive=True)
    return Rule(name, build, settings, decay, clip, reduction, **fixed)


def checked_rate(rate: Any, check: Callable[[str, Any], Any] = timed) -> Any:
    """One rate, or one for each projection or connection."""
    if not isinstance(rate, Mapping):
        return check("rate", rate)
    return {name: (checked_array if np.ndim(r) else check)(f"rate[{name}]", r) for name, r in rate.items()}


def _rate_of_each(network: Network, given: dict[str, Any]) -> dict[str, Any]:
    rates = dict(given)
    for name, rate in given.items():
        check_name("array of weights", name, network.shapes)
        if isinstance(rate, np.ndarray) and rate.shape != network.shapes[name]:
            raise InputError(f"The rates for {name!r} are shaped {rate.shape}, not {network.shapes[name]}.")
    for layer in network.computing:
        incoming = [given.get(p.weights) for p in network.into(layer)]
        alike = all(not isinstance(r, np.ndarray) and r is not None and r == incoming[0] for r in incoming)
        if layer.bias and alike:
            rates.setdefault(layer.bias_name, incoming[0])
    if missing := [name for name in network.shapes if name not in rates]:
        raise InputError(f"No rate is given for {', '.join(map(repr, missing))}.")
    return rates
