"""The one comparison of settings: whether two runs are of one experiment and, if not, where they differ."""

import copy
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jbp.design import stand_ins
from jbp.design.description import describe
from jbp.design.protocol import Protocol
from jbp.errors import InputError
from jbp.learning.behaviour import behave_alike
from jbp.learning.rule import Rule
from jbp.network.graph import Network
from jbp.results.state import EnsembleState
from jbp.settings import PerSubject

Facts = dict[str, Any]  # plain values, by names such as "rule.rate"

LINEAGE = "the checksum of earlier phases, lesions and starting weights"
OPTIONAL = (".settings", ".arrays", ".split", ".behaviour", LINEAGE)  # None where an older file did not say


def facts(**values: object) -> Facts:
    return dict(fact for name, value in values.items() for fact in _flattened(name, value))


def shared_facts(ensemble: EnsembleState) -> Facts:
    """The settings that all its subjects have in common, which leaves out the rows that each was given."""
    protocol = _without_rows(ensemble.protocol)
    settings = {
        "seed": ensemble.seed,
        "precision": ensemble.subjects.error.dtype.name,
        "phase": ensemble.phase + 1,
        **vars(protocol),
        "rule": stand_ins.for_rule(protocol.rule, protocol.network),
        "frozen": sorted(protocol.frozen_weights),
        "recorded sets": list(protocol.recorded_sets),
        "shapes": protocol.network.shapes,
        "individual settings": sorted(ensemble.design.individual),
        "sweeps": list(ensemble.design.sweeps.items()),
        "standardise": dict.fromkeys(ensemble.origin, True),
        "lesions": sorted(ensemble.constants.intact),
        LINEAGE: ensemble.lineage,
    }
    return facts(**settings)


def subject_facts(ensemble: EnsembleState) -> Facts:
    """Which subjects it has, with their rows and their own settings."""
    rows = {name: (patterns.rows, patterns.subjects) for name, patterns in ensemble.protocol.sets.items()}
    numbers = ensemble.design.subjects
    individual = {name: x.astype(float) for name, x in ensemble.design.individual.items()}
    return facts(
        **{"the number of subjects": len(numbers)}, subjects=numbers, rows=rows, PerSubject=individual
    )


def epoch_facts(ensemble: EnsembleState) -> Facts:
    return {"epochs": ensemble.planned, "epochs finished": ensemble.done}


def rule_facts(rule: Rule, network: Network) -> Facts:
    return facts(rule=stand_ins.for_rule(rule, network))


def lineage(earlier: EnsembleState | None, **changes: object) -> str | None:
    """A checksum of all that led to a new phase, and of the `changes` made to its subjects as it begins."""
    if earlier is not None:
        if earlier.lineage is None:
            return None
        protocol = _without_rows(replace(earlier.protocol, record=None))
        changes |= vars(protocol) | {"frozen": sorted(protocol.frozen_weights)}
        changes |= {"epochs": earlier.done, "before": earlier.lineage}
    return hashlib.sha256(json.dumps(facts(**changes), sort_keys=True).encode()).hexdigest()[:16]


def alike(one: object, another: object) -> bool:
    """By value, so that saving and loading either changes nothing."""
    return one is another or first_difference(facts(value=one), facts(value=another)) is None


def first_difference(one: Facts, another: Facts) -> str | None:
    unknown = (*_unknown(one), *_unknown(another))
    for name in one | another:
        if name.startswith(unknown):
            continue
        if name not in one or name not in another:
            return name
        if name.endswith(".behaviour"):
            if not behave_alike(one[name], another[name]):
                return name
        elif one[name] != another[name]:
            return name
    return None


def check_alike(named: Mapping[str, Facts], complaint: str) -> None:
    """Raise the `complaint`, and name the first difference, unless all have the same facts."""
    first = min(named, key=lambda key: len(_unknown(named[key])))
    usual = named[first]
    for other, found in named.items():
        if (name := first_difference(usual, found)) is None:
            continue
        if name.endswith(".behaviour"):
            raise InputError(f"{complaint}: the rule's code acts differently in {first} and in {other}.")
        one = usual.get(name, "absent")
        another = found.get(name, "absent")
        raise InputError(f"{complaint}: {name} is {one} in {first}, but {another} in {other}.")


def _unknown(given: Facts) -> list[str]:
    return [name for name, value in given.items() if value is None and name.endswith(OPTIONAL)]


def _without_rows(protocol: Protocol) -> Protocol:
    sets = {name: copy.copy(patterns) for name, patterns in protocol.sets.items()}
    for patterns in sets.values():
        if patterns.rows is not None:
            patterns.rows = patterns.subjects = np.zeros((0, 0), int)
    return protocol.with_sets(sets)


def _flattened(name: str, value: object) -> Iterator[tuple[str, object]]:
    match value:
        case str():
            value = re.sub(r" at 0x\w+>", ">", value)  # a function's address is another in every process
            yield name, re.sub(r"(=-?\d+)\.0(?=,|$)", r"\1", value)  # an attribute of 2.0 is one of 2
        case PerSubject():  # its values are compared with the subjects
            yield name, repr(value)
        case np.generic():
            yield name, value.item()
        case None | int() | float():
            yield name, value
        case np.ndarray():
            yield name, stand_ins.checksum(value)
        case dict():
            for key, item in value.items():
                yield from _flattened(f"{name}.{key}", item)
        case list() | tuple() if name.endswith(".behaviour"):
            yield name, list(value)
        case list() | tuple():
            for n, item in enumerate(value):
                yield from _flattened(f"{name}[{n}]", item)
        case _:
            kind, arguments = describe(value)
            yield name, kind
            for key, argument in arguments.items():
                yield from _flattened(name if key == "arguments" else f"{name}.{key}", argument)
