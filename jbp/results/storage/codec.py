"""Settings as JSON, and back. Only the kinds listed here can be rebuilt; code never is."""

from collections.abc import Callable
from typing import Any

import numpy as np
import optax

from jbp.data.patterns import Patterns, Split
from jbp.data.sequences import Sequences
from jbp.data.streams import Stream
from jbp.design.description import KINDS, describe
from jbp.design.recording import Record
from jbp.design.stand_ins import OPTAX, AbsentRule
from jbp.learning.rule import Rule
from jbp.learning.rules import RULES, optimiser
from jbp.learning.scoring import OwnRule
from jbp.learning.stopping import CRITERIA
from jbp.parts import compiled_in, is_compiled_in


def encode(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """JSON values for `value`. Each array goes to `store`, which names it."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        return {"kind": "array", "name": store(value)}
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple):
        return [encode(item, store) for item in value]
    if isinstance(value, dict):
        return {"kind": "dict", "items": [encode(item, store) for item in value.items()]}
    kind, arguments = describe(value)
    if is_compiled_in(value):  # so that a loaded run compiles to the same code, and rounds alike
        arguments["compiled_in"] = True
    return {"kind": kind} | {name: encode(argument, store) for name, argument in arguments.items()}


def decode(value: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, fetch) for item in value)
    if not isinstance(value, dict):
        return value
    if value["kind"] == "array":
        return fetch(value["name"])
    arguments = {
        name: decode(item, fetch) for name, item in value.items() if name not in ("kind", "compiled_in")
    }
    built = BUILDERS[value["kind"]](**arguments)
    return compiled_in(built) if value.get("compiled_in") else built


def _rule(name: str, arguments: dict[str, Any]) -> Rule:
    if name in RULES:
        return RULES[name](**arguments)
    return optimiser({f"optax.{n}": getattr(optax, n, None) for n in OPTAX}[name], **arguments)


def _patterns(kind: type[Patterns]) -> Callable[..., Patterns]:
    def build(rows: Any, subjects: np.ndarray, split: Split | None = None, **arguments: Any) -> Patterns:
        patterns = kind(**arguments)
        patterns.split = split
        return patterns if rows is None else patterns.with_rows(rows, subjects)

    return build


BUILDERS: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in KINDS} | {
    "dict": lambda items: dict(items),
    "Record": lambda names, **arguments: Record(*names, **arguments),
    "Patterns": _patterns(Patterns),
    "Sequences": _patterns(Sequences),
    "Criterion": lambda name, level, **others: CRITERIA[name](level, **others),
    "OwnRule": OwnRule,
    "Stream": _patterns(Stream),
    "Rule": _rule,
    "AbsentRule": lambda signal, **absent: AbsentRule(**absent).as_rule(signal),
}
