"""Tell whether cohorts belong to one experiment, and if not, where they differ."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from jbp.ensemble import codec
from jbp.ensemble.cohort import Cohort
from jbp.errors import InputError

Facts = dict[str, Any]  # plain values, by names such as "rule.rate"


def settings(cohort: Cohort) -> Facts:
    """All that the cohort's subjects have in common. A user's own code is known only by its name."""
    protocol = replace(cohort.protocol, frozen=tuple(sorted(cohort.protocol.frozen_weights)))
    return facts(
        {
            "seed": cohort.seed,
            "precision": cohort.subjects.error.dtype.name,
            "phase": cohort.phase + 1,
            **vars(protocol),
            "recorded sets": list(protocol.recorded_sets),
            "sweeps": list(cohort.design.sweeps.items()),
            "standardise": cohort.origin,
            "lesions": sorted(cohort.traits.intact),
            "epochs": cohort.planned,
            "epochs finished": cohort.done,
        }
    )


def facts(values: Mapping[str, Any]) -> Facts:
    encoded = {name: codec.outline(value) for name, value in values.items()}
    return dict(fact for name, value in encoded.items() for fact in _flattened(name, value))


def check_alike(named: Mapping[str, Facts], complaint: str) -> None:
    """Raise the `complaint`, and name the first difference, unless all have the same facts."""
    (first, usual), *others = named.items()
    for other, found in others:
        for name in usual | found:
            if (one := usual.get(name, "absent")) != (another := found.get(name, "absent")):
                raise InputError(f"{complaint}: {name} is {one} in {first}, but {another} in {other}.")


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    match value:
        case {"kind": "array", "name": digest}:
            yield name, digest
        case {"kind": "dict", "items": items}:
            for key, item in items:
                yield from _flattened(f"{name}.{key}", item)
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
