"""Tell whether cohorts belong to one experiment, and if not, where they differ."""

import copy
import hashlib
import json
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jbp.ensemble import codec, stand_ins
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.protocol import Protocol
from jbp.errors import InputError
from jbp.learning.behaviour import behave_alike
from jbp.learning.rule import Rule
from jbp.network.graph import Network

Facts = dict[str, Any]  # plain values, by names such as "rule.rate"

LINEAGE = "the checksum of earlier phases, lesions and starting weights"
OPTIONAL = (".settings", ".arrays", ".split", ".behaviour", LINEAGE)  # None where an older file did not say


def settings(cohort: Cohort) -> Facts:
    """All that the cohort's subjects have in common, which leaves out the patterns that each was given."""
    protocol = _without_rows(cohort.protocol)
    return facts(
        {
            "seed": cohort.seed,
            "precision": cohort.subjects.error.dtype.name,
            "phase": cohort.phase + 1,
            **vars(protocol),
            "rule": stand_ins.for_rule(protocol.rule, protocol.network),
            "frozen": sorted(protocol.frozen_weights),
            "recorded sets": list(protocol.recorded_sets),
            "sweeps": list(cohort.design.sweeps.items()),
            "standardise": dict.fromkeys(cohort.origin, True),
            "lesions": sorted(cohort.traits.intact),
            "epochs": cohort.planned,
            "epochs finished": cohort.done,
            LINEAGE: cohort.lineage,
        }
    )


def lineage(earlier: Cohort | None, **changes: Any) -> str | None:
    """A checksum of all that led to a new phase, and of the `changes` made to its subjects as it begins."""
    if earlier is not None:
        if earlier.lineage is None:
            return None
        protocol = _without_rows(replace(earlier.protocol, record=None))
        changes |= vars(protocol) | {"frozen": sorted(protocol.frozen_weights)}
        changes |= {"epochs": earlier.done, "before": earlier.lineage}
    return hashlib.sha256(json.dumps(facts(changes), sort_keys=True).encode()).hexdigest()[:16]


def facts(values: Mapping[str, Any]) -> Facts:
    encoded = {name: codec.outline(value) for name, value in values.items()}
    return dict(fact for name, value in encoded.items() for fact in _flattened(name, value))


def rule_facts(rule: Rule, network: Network) -> Facts:
    return facts({"rule": stand_ins.for_rule(rule, network)})


def alike(one: Any, another: Any) -> bool:
    """By value, so that saving and loading either changes nothing."""
    return one is another or first_difference(facts({"": one}), facts({"": another})) is None


def first_difference(one: Facts, another: Facts) -> str | None:
    unknown = (*_unknown(one), *_unknown(another))
    for name in one | another:
        same = (
            behave_alike if name in one and name in another and name.endswith(".behaviour") else operator.eq
        )
        if not name.startswith(unknown) and not same(one.get(name, "absent"), another.get(name, "absent")):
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
        one, another = usual.get(name, "absent"), found.get(name, "absent")
        raise InputError(f"{complaint}: {name} is {one} in {first}, but {another} in {other}.")


def _unknown(given: Facts) -> list[str]:
    return [name for name, value in given.items() if value is None and name.endswith(OPTIONAL)]


def _without_rows(protocol: Protocol) -> Protocol:
    sets = {name: copy.copy(patterns) for name, patterns in protocol.sets.items()}
    for patterns in sets.values():
        if patterns.rows is not None:
            patterns.rows = patterns.subjects = np.zeros((0, 0), int)
    return protocol.with_sets(sets)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    match value:
        case {"kind": "array", "name": digest}:
            yield name, digest
        case {"kind": "dict", "items": items}:
            for key, item in items:
                yield from _flattened(f"{name}.{key}", item)
        case list() if name.endswith(".behaviour"):
            yield name, value
        case {"kind": kind, **parts}:
            yield name, kind
            for key, part in parts.items():
                yield from _flattened(name if key == "arguments" else f"{name}.{key}", part)
        case list():
            for n, item in enumerate(value):
                yield from _flattened(f"{name}[{n}]", item)
        case str():
            value = re.sub(r" at 0x\w+>", ">", value)  # a function's address is another in every process
            yield name, re.sub(r"(=-?\d+)\.0(?=,|$)", r"\1", value)  # an attribute of 2.0 is one of 2
        case _:
            yield name, value
