"""What is saved in place of a user's own code: enough to show the results, and to know the code again."""

import hashlib
from dataclasses import dataclass
from numbers import Number, Real
from typing import Any, NoReturn

import jax
import numpy as np
import optax

from jbp.errors import InputError
from jbp.learning.behaviour import behaviour
from jbp.learning.rule import Fixed, Rule
from jbp.learning.rules import RULES
from jbp.learning.signals import Signal
from jbp.learning.stopping import Criterion
from jbp.network.connections import Connection, Shape
from jbp.network.graph import Network
from jbp.network.losses import Loss
from jbp.network.projections import Projection
from jbp.network.units import Unit
from jbp.parts import attributes_of
from jbp.settings import Sweep

OPTAX = [
    "adabelief", "adadelta", "adafactor", "adagrad", "adam", "adamax", "adamaxw", "adamw", "adan", "amsgrad",
    "fromage", "lamb", "lars", "lbfgs", "lion", "nadam", "nadamw", "novograd", "polyak_sgd", "radam",
    "rmsprop", "rprop", "sgd", "sign_sgd", "sm3", "yogi",
]  # fmt: skip


@dataclass(frozen=True)
class Absent(Unit, Loss):
    """For a unit, a loss, a measure or a scoring rule. Its attributes are None in a file that lacks them."""

    name: str
    argument: str = "network"
    settings: str | None = None  # numbers and text
    arrays: str | None = None  # a checksum of each array or list of numbers

    def __call__(self, *_: Any) -> NoReturn:
        _ask_for(self.name, self.argument)

    def derivative(self, *_: Any) -> NoReturn:
        self()

    def inverse(self, *_: Any) -> NoReturn:
        self()

    def error(self, *_: Any) -> NoReturn:
        self()


@dataclass(frozen=True, eq=False)
class AbsentConnection(Connection):
    code: Absent
    axes: tuple[str, ...]  # of the weights
    mask: np.ndarray

    @property
    def shape(self) -> Shape:
        return self.mask.shape

    @property
    def exists(self) -> np.ndarray:
        return self.mask

    def dims(self, source: str, target: str) -> list[str]:
        return list(self.axes)

    def forward(self, *_: Any) -> NoReturn:
        self.code()

    def backward(self, *_: Any) -> NoReturn:
        self.code()

    def correlate(self, *_: Any) -> NoReturn:
        self.code()


@dataclass(frozen=True, repr=False)
class AbsentCriterion(Criterion):
    code: Absent

    def init(self) -> NoReturn:
        self.code()

    def update(self, *_: Any) -> NoReturn:
        self.code()

    def __repr__(self) -> str:
        return f"{self.code.name}({self.code.settings})"


@dataclass(frozen=True)
class AbsentSignal(Signal):
    code: Absent
    supervised: bool

    def error(self, *_: Any) -> NoReturn:
        self.code()

    def check(self, network: Network) -> None:
        """The network was checked before it was saved."""


@dataclass(frozen=True)
class AbsentRule:
    """For a rule's `build`."""

    name: str
    behaviour: tuple[float, ...] | None = None

    def __call__(self, **_: Any) -> NoReturn:
        _ask_for(self.name, "rule")

    def as_rule(self, signal: Signal) -> Rule:
        return Rule(self.name.split("(")[0], self, {}, signal=signal)


def for_part(own: object, argument: str = "network") -> Absent:
    """`argument` is the one of `jbp.load` that takes the code again."""
    attributes = [(name, x) for name, x in attributes_of(own).items() if not name.startswith("_")]
    plain = [f"{name}={x}" for name, x in attributes if isinstance(x, Number | str | Sweep)]
    arrays = [f"{name}={checksum(np.asarray(x, float))}" for name, x in attributes if _holds_numbers(x)]
    return Absent(type(own).__name__, argument, ", ".join(plain), ", ".join(arrays) or None)


def for_connection(projection: Projection) -> AbsentConnection:
    own = projection.connection
    axes = tuple(own.dims(projection.source, projection.target))
    return AbsentConnection(for_part(own), axes, np.asarray(own.exists, bool))


def for_rule(rule: Rule, network: Network) -> Rule:
    """The rule itself, if it holds no code."""
    if is_data(rule) or isinstance(rule.build, AbsentRule):
        return rule
    return AbsentRule(repr(rule), behaviour(rule, network)).as_rule(rule.signal)


def kind_of(connection: Connection) -> str:
    return connection.code.name if isinstance(connection, AbsentConnection) else type(connection).__name__


def is_data(rule: Rule) -> bool:
    stem = rule.name.removeprefix("optax.")
    has_own_signal = _acts_as(rule.signal, RULES.get(rule.name, RULES["delta"])().signal)
    known = rule.name in RULES or (stem in OPTAX and rule.build is getattr(optax, stem, None))
    fixed = [x.value for x in rule.settings.values() if isinstance(x, Fixed)]
    plain = all(isinstance(x, Real | str | np.ndarray | np.generic) for x in jax.tree.leaves(fixed))
    holds_code = rule.functions or isinstance(rule.build, AbsentRule) or not has_own_signal
    return known and plain and not holds_code


def checksum(array: np.ndarray) -> str:
    data = repr(array.tolist()).encode() if array.dtype.kind in "UO" else np.ascontiguousarray(array).data
    return f"an array shaped {array.shape} with checksum {hashlib.sha256(data).hexdigest()[:12]}"


def _acts_as(one: Signal, another: Signal) -> bool:
    return type(one) is type(another) and attributes_of(one) == attributes_of(another)


def _ask_for(name: str, argument: str) -> NoReturn:
    raise InputError(
        f"This run uses {name}, which is code, and code is never saved. "
        f"Pass it again: jbp.load(path, {argument}=...)."
    )


def _holds_numbers(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, Real) for item in value)
    return isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf"
