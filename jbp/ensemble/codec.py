"""Describe a protocol as JSON, and rebuild it. Only the kinds listed here can be rebuilt; code never is."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import optax

from jbp.data.patterns import COLUMNS, EXTRAS, Patterns, Split
from jbp.data.sequences import Sequences
from jbp.ensemble import stand_ins
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.recording import Record
from jbp.ensemble.stand_ins import OPTAX, Absent, AbsentConnection, AbsentRule, checksum
from jbp.errors import InputError
from jbp.learning.penalties import Elimination
from jbp.learning.rule import Fixed, Rule
from jbp.learning.rules import RULES, optimiser
from jbp.learning.signals import HebbianSignal, PerceptronSignal, Signal
from jbp.learning.stopping import Criterion
from jbp.network.connections import Connection, Convolution, Dense, Masked, Subsampling, Transposed
from jbp.network.graph import Network
from jbp.network.layers import Layer, Projection
from jbp.network.losses import LOSSES
from jbp.network.units import UNITS
from jbp.settings import Schedule, Sweep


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
    kind = next((kind for kind in type(value).__mro__ if kind in CLASSES), None)
    if kind is None:
        raise InputError(f"A run that holds a {type(value).__name__} cannot be saved or compared.")
    return {"kind": kind.__name__} | {k: encode(v, store) for k, v in _arguments(value).items()}


def outline(value: Any) -> Any:
    """What would be saved of `value`, for telling whether it is the thing that was."""
    return encode(value, checksum)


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
                unit = stand_ins.for_part(unit)
                loss = loss and unit
            elif loss and type(loss) not in CLASSES:
                loss = stand_ins.for_part(loss)
            size = value.sweep or value.unit_names or value.shape
            return {
                "name": value.name,
                "size": size,
                "unit": unit,
                "bias": value.bias,
                "loss": loss,
                "dt": value.dt,
            }
        case Projection() if type(value.connection) not in CLASSES:
            return vars(value) | {"connection": stand_ins.for_connection(value)}
        case Masked():
            return {"mask": value.exists}
        case Schedule():
            return {"steps": value.steps}
        case Patterns():
            return {role: getattr(value, role) for role in (*COLUMNS, *EXTRAS, "rows", "subjects", "split")}
    derived = ("source", "target") if isinstance(value, Connection) else ()
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in derived}


def _encoded_rule(rule: Rule, store: Callable[[np.ndarray], str]) -> dict[str, Any]:
    if stand_ins.is_data(rule):
        return {"kind": "Rule", "name": rule.name, "arguments": encode(rule.arguments, store)}
    absent = rule.build if isinstance(rule.build, AbsentRule) else AbsentRule(repr(rule))
    signal, behaviour = encode((rule.signal, absent.behaviour), store)
    return {"kind": "AbsentRule", "name": absent.name, "signal": signal, "behaviour": behaviour}


def _rule(name: str, arguments: dict[str, Any]) -> Rule:
    if name in RULES:
        return RULES[name](**arguments)
    return optimiser({f"optax.{n}": getattr(optax, n, None) for n in OPTAX}[name], **arguments)  # type: ignore[arg-type]


def _patterns(kind: type[Patterns]) -> Callable[..., Patterns]:
    def build(rows: Any, subjects: np.ndarray, split: Split | None = None, **arguments: Any) -> Patterns:
        patterns = kind(**arguments)
        patterns.split = split
        return patterns if rows is None else patterns.with_rows(rows, subjects)

    return build


CLASSES: set[type] = {
    Protocol, Network, Layer, Projection, Dense, Transposed, Masked, Convolution, Subsampling,
    Absent, AbsentConnection,
    *UNITS.values(), *LOSSES.values(), Signal, PerceptronSignal, HebbianSignal,
    Sweep, Schedule, Elimination, Criterion, Record, Patterns, Sequences, Split,
}  # fmt: skip
BUILDERS: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in CLASSES} | {
    "dict": lambda items: dict(items),
    "Record": lambda names, **arguments: Record(*names, **arguments),
    "Patterns": _patterns(Patterns),
    "Sequences": _patterns(Sequences),
    "Rule": _rule,
    "AbsentRule": lambda signal, **absent: AbsentRule(**absent).as_rule(signal),
}
