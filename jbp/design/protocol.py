"""What subjects are asked to do in one phase of training, checked before anything is compiled."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.data.streams import Stream
from jbp.design.conditions import Conditions, check_conditions, sets_in
from jbp.design.pattern_arrays import check_padding, check_targets, columns
from jbp.design.recording import Record
from jbp.errors import InputError
from jbp.learning.epoch import Settings
from jbp.learning.measurement import ERRORS, score_names
from jbp.learning.rule import Rule
from jbp.learning.rules import as_rule
from jbp.learning.scoring import Scoring
from jbp.learning.stopping import AccuracyReaches, Criterion, WithinTolerance, keeps_best
from jbp.learning.trials import Trials
from jbp.network.graph import Network
from jbp.network.weights import Initialisation
from jbp.parts import Part, frozen_copy, is_users, numbers_of
from jbp.settings import Free, Number, PerSubject, Sweep, check_count, check_name, checked, set_fields


@dataclass(frozen=True, eq=False)
class Protocol:
    """The arguments of `jbp.train` that a later phase inherits or changes."""

    network: Network
    patterns: Conditions
    rule: Rule
    batch_size: int | Literal["all"] | None
    shuffle: bool
    stop: tuple[Criterion, ...]
    validation: Conditions | None
    noise: dict[str, Number]
    frozen: tuple[str, ...]
    record: Record | None

    @property
    def settings(self) -> Settings:
        return Settings(
            self.network.structure, self.rule.for_network(self.network), self.stop, self.noise, {}
        )

    @property
    def numbers(self) -> list[tuple[str, Any]]:
        """Every setting that may be swept, after its name."""
        rule = self.rule.for_network(self.network)
        start = Initialisation.of(self.network)
        layers = self.network.computing
        return [
            *self.conditions.items(),
            *rule.settings.items(),
            ("decay", rule.decay),
            ("clip", rule.clip),
            *(number for criterion in self.stop for number in _numbers_in(criterion, "stop")),
            ("noise", self.noise),
            ("size", start.sizes),
            ("init_range", start.ranges),
            ("density", start.densities),
            ("init_mean", start.means),
            *(number for layer in layers for number in _numbers_in(layer.unit, layer.name)),
            *(number for layer in layers if layer.loss for number in _numbers_in(layer.loss, layer.name)),
            *((name, {layer.name: x}) for layer in layers for name, x in layer.numbers.items()),
            *_numbers_in(rule.signal, "signal"),
        ]

    @property
    def has_users_learning(self) -> bool:
        """Whether a rule, criterion or scoring rule is a user's. Units and losses are told by layer."""
        has_own_parts = any(map(is_users, (self.rule.signal, *self.stop)))
        return has_own_parts or self.rule.has_users_optimiser or any(x.holds_code for x in self.scorings)

    @property
    def scorings(self) -> list[Scoring]:
        """Those that are used while subjects learn."""
        of_criteria = [criterion.scoring for criterion in self.stop if isinstance(criterion, AccuracyReaches)]
        return [*of_criteria, self.trials.scoring] if self.trials else of_criteria

    @property
    def conditions(self) -> dict[str, Conditions]:
        """All its patterns, by the names that errors give them."""
        recorded = (self.record and self.record.sets) or {}
        given = {"patterns": self.patterns, "validation": self.validation}
        given |= {f"record.sets.{name}": patterns for name, patterns in recorded.items()}
        return {name: patterns for name, patterns in given.items() if patterns is not None}

    @property
    def sets(self) -> dict[str, Patterns]:
        """`conditions`, with each set of a sweep on its own."""
        sets: dict[str, Patterns] = {}
        for name, given in self.conditions.items():
            labels = [f"{name}[{x}]" for x in given.values] if isinstance(given, Sweep) else [name]
            sets |= dict(zip(labels, sets_in(given), strict=True))
        return sets

    def with_sets(self, sets: Mapping[str, Patterns]) -> Protocol:
        given: dict[str, Any] = {
            name: Sweep({x: sets[f"{name}[{x}]"] for x in old.values}, old.name)
            if isinstance(old, Sweep)
            else sets[name]
            for name, old in self.conditions.items()
        }
        record = copy.copy(self.record)
        if record and record.sets:
            set_fields(record, sets={name: given[f"record.sets.{name}"] for name in record.sets})
        return replace(self, patterns=given["patterns"], validation=given.get("validation"), record=record)

    @property
    def trials(self) -> Trials | None:
        return Trials(self.record.names, self.record.scoring) if self.record and self.record.trials else None

    @property
    def is_shuffled(self) -> bool:
        return self.shuffle and not isinstance(sets_in(self.patterns)[0], Stream)

    @property
    def curves(self) -> list[str]:
        """What the history holds."""
        return ["error"] if self.validation is None else ["error", "validation_error"]

    @property
    def patterns_per_update(self) -> int:
        if self.batch_size == "all" or (self.batch_size is None and self.rule.in_batch_mode):
            return 2**31 - 1
        return self.batch_size or 1

    @property
    def frozen_weights(self) -> frozenset[str]:
        return self.network.weights_named(self.frozen)

    @property
    def recorded_sets(self) -> dict[str, Conditions]:
        if self.record is None or not self.record.presents_patterns(self.network):
            return {}
        return self.record.sets or {"training": self.patterns}

    def checked(self) -> Protocol:
        """The protocol with each argument in one standard form."""
        network = self.network
        rule = self.rule
        _check_type("network", network, Network, "jbp.mlp([2, 2, 1])")
        rule = as_rule(rule)
        rule.for_network(network)
        batch_size = self.batch_size
        if batch_size not in (None, "all"):
            batch_size = check_count('batch_size, unless "all",', batch_size)
        protocol = replace(
            self,
            rule=rule,
            batch_size=batch_size,
            shuffle=bool(self.shuffle),
            stop=as_criteria(self.stop),
            noise=by_part("noise", network, self.noise),
            frozen=_several(self.frozen),
        )
        protocol._check_parts()
        return protocol

    def check_patterns(self, name: str, given: Conditions, measures: Collection[str] = ("error",)) -> None:
        """Refuse patterns on which these measures cannot be taken."""
        if isinstance(given, Sweep):
            check_conditions(name, given)
            if len({patterns.steps for patterns in given.sets}) > 1 and not self.network.plain_inputs:
                raise InputError(
                    f"The conditions of {name} need equally many steps, since only a plain input can show "
                    "where a sequence ends. To vary a cue's length, use Sequences.held(..., clamped=n)."
                )
            for label, patterns in zip(given.values, given.sets, strict=True):
                self.check_patterns(f"the condition {label!r} of {name}", patterns, measures)
            return
        _check_type(name, given, Patterns, "jbp.Patterns(inputs, targets)")
        scores = set(measures).intersection(score_names(self.network))
        try:
            columns(self.network, given)
            if isinstance(given, Sequences):
                check_padding(self.network, given)
            if scores.difference(ERRORS) or (scores and self.rule.signal.supervised):
                check_targets(self.network, given)
        except InputError as cause:
            raise InputError(f"{cause} (This is in {name}.)" if name != "patterns" else cause) from None

    def _check_parts(self) -> None:
        if self.record is not None:
            _check_type("record", self.record, Record, 'jbp.Record("accuracy", every=10)')
            self.record.check(self.network)
        measures = ["error", *(self.trials.names if self.trials else ())]
        if any(isinstance(criterion, WithinTolerance | AccuracyReaches) for criterion in self.stop):
            measures.append("accuracy")
        self.check_patterns("patterns", self.patterns, measures)
        for scoring in self.scorings:
            scoring.check(self.network, self.network.outputs)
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
        self.network.weights_named(self.frozen)
        if self.record is not None:
            for name, patterns in self.recorded_sets.items():
                self.check_patterns(f"the recorded set {name!r}", patterns, self.record.names)


def as_criteria(given: Criterion | Sequence[Criterion] | None) -> tuple[Criterion, ...]:
    for criterion in _several(given):
        if isinstance(criterion, type):
            raise InputError(f"Pass a criterion, not its class: {criterion.__name__}().")
        _check_type(
            "stop", criterion, Criterion, "jbp.error_below(0.01), or from a subclass of jbp.Criterion"
        )
    return tuple(map(frozen_copy, _several(given)))


def _numbers_in(part: Part, owner: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """As in ("slope", {"hidden": 2.0})."""
    for name, value in numbers_of(part).items():
        if isinstance(value, Part):
            yield from _numbers_in(value, owner)
        else:
            yield name, {owner: value}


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
    amounts = dict(given or {})
    individual = {name: x for name, x in amounts.items() if isinstance(x, PerSubject | Free)}
    if len(individual) > 1:  # each is a coordinate of its own
        amounts |= {name: x.named(f"{what}[{name}]") for name, x in individual.items()}
    return {name: checked(what, amount, **bounds) for name, amount in amounts.items()}


def _several(given: Any) -> tuple[Any, ...]:
    """From a collection, one thing, or None."""
    return (
        tuple(given or ()) if isinstance(given, list | tuple | set | frozenset | Mapping | None) else (given,)
    )


def _check_type(name: str, given: object, kind: type, example: str) -> None:
    if not isinstance(given, kind):
        hint = " Pass its .patterns." if isinstance(getattr(given, "patterns", None), kind) else ""
        raise InputError(f"{name} must be made like {example}; got a {type(given).__name__}.{hint}")
