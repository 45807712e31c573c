"""Any setting as its kind and the arguments that would make it again. A user's code gets a stand-in.

Saving a run and comparing two runs both start from this.
"""

from dataclasses import fields, is_dataclass
from typing import Any

from jbp.data.patterns import COLUMNS, Patterns, Split
from jbp.data.sequences import Sequences
from jbp.data.streams import Stream
from jbp.design import stand_ins
from jbp.design.protocol import Protocol
from jbp.design.recording import Record
from jbp.design.stand_ins import Absent, AbsentConnection, AbsentCriterion, AbsentRule, AbsentSignal
from jbp.errors import InputError
from jbp.learning import scoring
from jbp.learning.penalties import Elimination
from jbp.learning.rule import Fixed, Rule
from jbp.learning.signals import SIGNALS, Signal
from jbp.learning.stopping import AccuracyReaches, Criterion, LevelCriterion
from jbp.network.connections import CONNECTIONS, Connection, Masked
from jbp.network.graph import Network
from jbp.network.layers import Layer
from jbp.network.losses import LOSSES
from jbp.network.projections import Projection
from jbp.network.units import UNITS
from jbp.parts import is_users
from jbp.settings import PerSubject, Schedule, Sweep

Arguments = dict[str, Any]
KINDS: set[type] = {
    Protocol, Network, Layer, Projection, *UNITS.values(), *LOSSES.values(), *CONNECTIONS, *SIGNALS,
    Absent, AbsentConnection, AbsentCriterion, AbsentSignal,
    Sweep, PerSubject, Schedule, Elimination, Record, Patterns, Sequences, Stream, Split, *scoring.RULES,
}  # fmt: skip


def describe(value: object) -> tuple[str, Arguments]:
    """For anything but plain values, arrays, lists and dictionaries."""
    match value:
        case Rule():
            return _describe_rule(value)
        case Criterion() if is_users(value):
            return describe(AbsentCriterion(stand_ins.for_part(value, "stop")))
        case AccuracyReaches():
            return "Criterion", {"name": value.name, "level": value.level, "scoring": value.scoring}
        case scoring.OwnRule(function=function):
            name = getattr(function, "__name__", type(function).__name__)
            return "OwnRule", {
                "function": function if isinstance(function, Absent) else Absent(name, "scoring")
            }
        case LevelCriterion():
            return "Criterion", {"name": value.name, "level": value.level}
        case Signal() if is_users(value):
            return describe(AbsentSignal(stand_ins.for_part(value, "rule"), value.supervised))
    for kind in type(value).__mro__:
        if kind in KINDS:
            return kind.__name__, _arguments(value)
    raise InputError(f"A run that holds a {type(value).__name__} cannot be saved or compared.")


def _arguments(value: Any) -> Arguments:
    match value:
        case Network():
            return value.arguments
        case PerSubject(subjects=tuple(subjects)):
            return {"values": dict(zip(subjects, value.values, strict=True)), "name": value.name}
        case Sweep():
            values = dict(zip(value.values, value.sets, strict=True)) if value.sets else value.values
            return {"values": values, "name": value.name}
        case Layer():
            return _layer_arguments(value)
        case Projection() if type(value.connection) not in KINDS:
            return vars(value) | {"connection": stand_ins.for_connection(value)}
        case Masked():
            return {"mask": value.exists}
        case Schedule():
            return {"steps": value.steps}
        case Patterns():
            return {
                role: getattr(value, role)
                for role in (*COLUMNS, *value.options, "gaps", "rows", "subjects", "split")
            }
        case Record():
            return vars(value) | {"measures": {name: Absent(name, "measures") for name in value.measures}}
        case Signal() if not is_dataclass(value):
            return {}
    derived = ("source", "target") if isinstance(value, Connection) else ()
    return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in derived}


def _layer_arguments(layer: Layer) -> Arguments:
    unit = layer.unit
    loss = layer.loss
    if type(unit) not in KINDS:  # a loss may depend on the kind of unit
        unit = stand_ins.for_part(unit)
        loss = loss and unit
    elif loss and type(loss) not in KINDS:
        loss = stand_ins.for_part(loss)
    size = layer.sweep or layer.unit_names or layer.shape
    return {"name": layer.name, "size": size} | layer.options | {"unit": unit, "loss": loss}


def _describe_rule(rule: Rule) -> tuple[str, Arguments]:
    if stand_ins.is_data(rule):
        arguments = {name: x.value if isinstance(x, Fixed) else x for name, x in rule.arguments.items()}
        return "Rule", {"name": rule.name, "arguments": arguments}
    absent = rule.build if isinstance(rule.build, AbsentRule) else AbsentRule(repr(rule))
    return "AbsentRule", {"name": absent.name, "signal": rule.signal, "behaviour": absent.behaviour}
