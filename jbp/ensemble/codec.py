"""Describe a protocol as JSON, and rebuild it. Only the kinds listed here can be rebuilt; code never is."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Number, Real
from typing import Any, NoReturn

import jax
import numpy as np
import optax

from jbp.data.patterns import COLUMNS, EXTRAS, Patterns
from jbp.data.sequences import Sequences
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.recording import Record
from jbp.errors import InputError
from jbp.learning.penalties import Elimination
from jbp.learning.rule import Fixed, Rule
from jbp.learning.rules import RULES, optimiser
from jbp.learning.signals import HebbianSignal, PerceptronSignal, Signal
from jbp.learning.stopping import Criterion
from jbp.network.connections import Convolution, Dense, Masked, Subsampling, Transposed
from jbp.network.graph import Network
from jbp.network.layers import Layer, Projection
from jbp.network.losses import LOSSES, Loss
from jbp.network.units import UNITS, Unit
from jbp.settings import Schedule, Sweep

OPTAX = [
    "adabelief", "adadelta", "adafactor", "adagrad", "adam", "adamax", "adamaxw", "adamw", "adan", "amsgrad",
    "fromage", "lamb", "lars", "lbfgs", "lion", "nadam", "nadamw", "novograd", "polyak_sgd", "radam",
    "rmsprop", "rprop", "sgd", "sign_sgd", "sm3", "yogi",
]  # fmt: skip

OPTIONAL = ("settings", "arrays")  # of `Absent`


@dataclass(frozen=True)
class Absent(Unit, Loss):
    """Stands in for a user's own unit, loss or rule until it is passed to `jbp.load`."""

    name: str
    argument: str = "network"
    # Its attributes, or None in a file that lacks them.
    settings: str | None = None  # numbers and text
    arrays: str | None = None  # a checksum of each array or list of numbers

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"This run uses {self.name}, which is code, and code is never saved. "
            f"Pass it again: jbp.load(path, {self.argument}=...)."
        )

    error = derivative = __call__


class NotData(Exception):
    """Raised on meeting a user's own code."""


def encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """JSON values for `value`. Each array goes to `store`, which names it."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        return {"kind": "array", "name": store(value)}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Fixed):
        return encode(value.value, store)
    if type(value) in (list, tuple):
        return [encode(item, store) for item in value]
    if isinstance(value, Rule):
        return _encoded_rule(value, store)
    if isinstance(value, dict):
        return {"kind": "dict", "items": [encode(item, store) for item in value.items()]}
    if type(value) not in CLASSES:
        raise NotData
    return {"kind": type(value).__name__} | {k: encode(v, store) for k, v in _arguments(value).items()}


def outline(value: Any) -> Any:
    """What would be saved of `value`, for telling whether it is the thing that was."""
    return encode(value, checksum)


def checksum(array: np.ndarray) -> str:
    data = repr(array.tolist()).encode() if array.dtype.kind in "UO" else array.tobytes()
    return f"an array shaped {array.shape} with checksum {hashlib.sha256(data).hexdigest()[:12]}"


def decode(value: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, fetch) for item in value)
    if not isinstance(value, dict):
        return value
    if value["kind"] == "array":
        return fetch(value["name"])
    return BUILDERS[value["kind"]](**{k: decode(v, fetch) for k, v in value.items() if k != "kind"})


def _arguments(value: Any) -> dict[str, Any]:
    match value:
        case Layer():
            unit, loss = value.unit, value.loss
            if type(unit) not in CLASSES:  # a loss may depend on the kind of unit
                unit = _stand_in(unit)
                loss = loss and unit
            elif loss and type(loss) not in CLASSES:
                loss = _stand_in(loss)
            size = value.sweep or value.unit_names or value.shape
            return {
                "name": value.name,
                "size": size,
                "unit": unit,
                "bias": value.bias,
                "loss": loss,
                "dt": value.dt,
            }
        case Masked():
            return {"mask": value.exists}
        case Schedule():
            return {"steps": value.steps}
        case Patterns():
            return {role: getattr(value, role) for role in (*COLUMNS, *EXTRAS, "rows", "subjects")}
    derived = ("source", "target") if isinstance(value, Dense | Convolution | Subsampling) else ()
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in derived}


def _stand_in(own: Any) -> Absent:
    attributes = sorted((name, x) for name, x in getattr(own, "__dict__", {}).items() if name[0] != "_")
    plain = [f"{name}={x}" for name, x in attributes if isinstance(x, Number | str)]
    arrays = [f"{name}={checksum(np.asarray(x, float))}" for name, x in attributes if _holds_numbers(x)]
    return Absent(type(own).__name__, settings=", ".join(plain), arrays=", ".join(arrays) or None)


def _holds_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, Real) for item in value)
    return isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf"


def _encoded_rule(rule: Rule, store: Callable[[np.ndarray], str]) -> dict[str, Any]:
    stem = rule.name.removeprefix("optax.")
    from_optax = stem in OPTAX and rule.build is getattr(optax, stem, None)
    try:
        if rule.name not in RULES and not from_optax:
            raise NotData
        return {"kind": "Rule", "name": rule.name, "arguments": encode(rule.arguments, store)}
    except NotData:
        name = rule.build.name if isinstance(rule.build, Absent) else repr(rule)
        return {"kind": "AbsentRule", "name": name, "signal": encode(rule.signal, store)}


def _rule(name: str, arguments: dict[str, Any]) -> Rule:
    if name in RULES:
        return RULES[name](**arguments)
    return optimiser({f"optax.{n}": getattr(optax, n, None) for n in OPTAX}[name], **arguments)  # type: ignore[arg-type]


def _patterns(kind: type[Patterns]) -> Callable[..., Patterns]:
    def build(rows: np.ndarray | None, subjects: np.ndarray, **arguments: Any) -> Patterns:
        patterns = kind(**arguments)
        return patterns if rows is None else patterns.with_rows(rows, subjects)

    return build


CLASSES: set[type] = {
    Protocol, Network, Layer, Projection, Dense, Transposed, Masked, Convolution, Subsampling, Absent,
    *UNITS.values(), *LOSSES.values(), Signal, PerceptronSignal, HebbianSignal,
    Sweep, Schedule, Elimination, Criterion, Record, Patterns, Sequences,
}  # fmt: skip
BUILDERS: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in CLASSES} | {
    "dict": lambda items: dict(items),
    "Record": lambda names, **arguments: Record(*names, **arguments),
    "Patterns": _patterns(Patterns),
    "Sequences": _patterns(Sequences),
    "Rule": _rule,
    "AbsentRule": lambda name, signal: Rule(name.split("(")[0], Absent(name, "rule"), {}, signal=signal),
}
