"""What subjects are asked to do in one phase of training, checked before anything is compiled."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import optax

from jbp.data.patterns import Patterns
from jbp.ensemble.examples import check_targets, columns
from jbp.ensemble.recording import SCORES, Record
from jbp.ensemble.state import Settings
from jbp.errors import InputError
from jbp.learning.rule import Rule
from jbp.learning.rules import optimiser
from jbp.learning.stopping import Criterion, keeps_best
from jbp.network.graph import Network
from jbp.network.weights import Start
from jbp.settings import Number, check_count, check_name, checked


@dataclass(frozen=True, eq=False)
class Protocol:
    """The arguments of `jbp.train` that a later phase inherits or changes."""

    network: Network
    patterns: Patterns
    rule: Rule
    batch_size: Any
    shuffle: bool
    stop: tuple[Criterion, ...]
    validation: Patterns | None
    noise: dict[str, Number]
    frozen: tuple[str, ...]
    record: Record | None

    @property
    def settings(self) -> Settings:
        return Settings(self.rule.for_network(self.network), self.stop, self.noise)

    @property
    def numbers(self) -> list[tuple[str, Any]]:
        """Every setting that may be swept, after its name."""
        rule, start = self.settings.rule, Start.of(self.network)
        return [
            *rule.settings.items(),
            ("decay", rule.decay),
            ("clip", rule.clip),
            *((criterion.name, criterion.level) for criterion in self.stop),
            ("noise", self.noise),
            ("size", start.sizes),
            ("init_range", start.ranges),
            ("density", start.densities),
        ]

    @property
    def sets(self) -> dict[str, Patterns]:
        """All its patterns, by the names that errors give them."""
        recorded = (self.record and self.record.sets) or {}
        sets = {"patterns": self.patterns, "validation": self.validation}
        sets |= {f"record.sets.{name}": patterns for name, patterns in recorded.items()}
        return {name: patterns for name, patterns in sets.items() if patterns is not None}

    def with_sets(self, sets: Mapping[str, Patterns]) -> "Protocol":
        record = copy.copy(self.record)
        if record and record.sets:
            vars(record).update(sets={name: sets[f"record.sets.{name}"] for name in record.sets})
        return replace(self, patterns=sets["patterns"], validation=sets.get("validation"), record=record)

    @property
    def curves(self) -> list[str]:
        """What the history holds."""
        return ["error"] if self.validation is None else ["error", "validation_error"]

    @property
    def patterns_per_update(self) -> int:
        in_batch_mode = self.rule.in_batch_mode if self.batch_size is None else self.batch_size == "all"
        return 2**31 - 1 if in_batch_mode else self.batch_size or 1

    @property
    def frozen_weights(self) -> frozenset[str]:
        """A layer's name stands for all the weights into it."""
        network = self.network
        layers = [layer for layer in network.computing if layer.name in self.frozen]
        into = [[layer.bias_name, *(p.weights for p in network.into(layer))] for layer in layers]
        return frozenset(self.frozen).union(*into).intersection(network.shapes)

    @property
    def recorded_sets(self) -> dict[str, Patterns]:
        if self.record is None or not self.record.measures(self.network):
            return {}
        return self.record.sets or {"training": self.patterns}

    def checked(self) -> "Protocol":
        """The protocol with each argument in one standard form."""
        network, rule = self.network, self.rule
        _check_type("network", network, Network, "jbp.mlp([2, 2, 1])")
        rule = as_rule(rule)
        rule.for_network(network)
        if self.batch_size not in (None, "all"):
            check_count('batch_size, unless "all",', self.batch_size)
        protocol = replace(
            self,
            rule=rule,
            batch_size=self.batch_size if self.batch_size in (None, "all") else int(self.batch_size),
            shuffle=bool(self.shuffle),
            stop=_several(self.stop),
            noise=by_part("noise", network, self.noise),
            frozen=_several(self.frozen),
        )
        protocol._check_parts()
        return protocol

    def check_patterns(self, name: str, patterns: Any, measures: Collection[str] = ("error",)) -> None:
        """Refuse patterns on which these measures cannot be taken."""
        _check_type(name, patterns, Patterns, "jbp.Patterns(inputs, targets)")
        try:
            columns(self.network, patterns)
            if "accuracy" in measures or (self.rule.signal.supervised and set(measures) & set(SCORES)):
                check_targets(self.network, patterns)
        except InputError as cause:
            raise InputError(f"{cause} (This is in {name}.)" if name != "patterns" else cause) from None

    def _check_parts(self) -> None:
        for criterion in self.stop:
            _check_type("stop", criterion, Criterion, "jbp.error_below(0.01)")
        needs_targets = any(criterion.name == "within_tolerance" for criterion in self.stop)
        self.check_patterns("patterns", self.patterns, SCORES if needs_targets else ("error",))
        if self.validation is not None:
            self.check_patterns("validation", self.validation)
        elif keeps_best(self.stop):
            raise InputError(
                "Early stopping needs validation patterns: pass validation=, as from jbp.holdout."
            )
        for layer in self.network.outputs:
            if layer.name in self.noise and not self.network.out_of(layer):
                raise InputError(
                    f"Noise is added to what a layer sends, and {layer.name!r} sends to no other."
                )
        for name in self.frozen:
            known = [*(layer.name for layer in self.network.computing), *self.network.shapes]
            check_name("layer or array of weights to freeze called", name, known)
        if self.record is not None:
            _check_type("record", self.record, Record, 'jbp.Record("accuracy", every=10)')
            self.record.check(self.network)
            for name, patterns in self.recorded_sets.items():
                self.check_patterns(f"the recorded set {name!r}", patterns, self.record.names)


def as_rule(rule: Any) -> Rule:
    if isinstance(rule, Rule):
        return rule
    _check_type("rule", rule, optax.GradientTransformation, "jbp.momentum(0.1) or optax.adam(0.01)")
    return optimiser(rule)


def by_part(
    what: str, network: Network, given: Mapping[str, Number] | None, **bounds: Any
) -> dict[str, Number]:
    """Amounts of noise or damage, by layer or array of weights."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f'{what} must name layers or arrays of weights, as in {{"hidden": 0.1}}; got {given!r}.'
        )
    for name in given or ():
        check_name("layer or array of weights", name, network.parts)
    return {name: checked(what, amount, **bounds) for name, amount in (given or {}).items()}


def _several(given: Any) -> tuple[Any, ...]:
    """From a collection, one thing, or None."""
    return tuple(given or ()) if isinstance(given, list | tuple | set | None) else (given,)


def _check_type(name: str, given: Any, kind: type, example: str) -> None:
    if not isinstance(given, kind):
        raise InputError(f"{name} must be made like {example}; got a {type(given).__name__}.")
