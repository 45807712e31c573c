"""A recipe: patterns, with the network and training that suit them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import optax

from jbp.data.patterns import Patterns
from jbp.design.grid import Design
from jbp.design.protocol import Protocol
from jbp.ensemble.training import train
from jbp.learning import rules
from jbp.learning.rule import Rule
from jbp.learning.stopping import Criterion, error_below, within_tolerance
from jbp.network.graph import Network
from jbp.network.layers import Layer
from jbp.network.projections import InitRange
from jbp.recipes import copies, names
from jbp.recipes.division import divide
from jbp.recipes.outcome import Outcome
from jbp.results.memory import check_fits
from jbp.results.storage.saved_file import Checkpoint, PathLike
from jbp.settings import Number, Sweep, check_name, checked

Builder = Callable[[Sequence[Any], InitRange], Network]
TOLERANCE = 0.1  # a task is learned when every output is this close to its target
LEAST_BATCH_EPOCHS = 200  # in batch mode an epoch is only one update


@dataclass(frozen=True)
class Recipe:
    """Patterns, with the network and training that suit them. Get one from `task` or `for_file`.

    The defaults are the classic way to learn a small task.

    Args:
        network: makes it from the sizes of the hidden layers and the range of the initial weights.
        rule: by name, to be called with `settings`.
        decay: from the number of training patterns, whichever rule is used.
        test: patterns to score on, besides the training patterns.
        test_groups: a label for each of those, the same for any that are not independent.
        classes, groups: a label for each pattern, for `jbp.holdout` and `jbp.folds`.
        notes: on how a file was read.
    """

    patterns: Patterns
    network: Builder
    _: KW_ONLY
    name: str = "patterns"
    hidden: Sequence[int | Sweep]
    epochs: int
    init_range: InitRange = 0.5
    rule: str = "momentum"
    settings: Mapping[str, Any] = field(default_factory=dict)
    decay: Callable[[int], float] | None = None
    batch_size: int | Literal["all"] = 1
    stop: Sequence[Criterion] = (within_tolerance(TOLERANCE),)
    standardise: Sequence[str] = ()
    noise: Mapping[str, float] = field(default_factory=dict)
    test: Patterns | None = None
    test_groups: np.ndarray | None = None
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None
    notes: Sequence[str] = ()

    def changed(
        self,
        *,
        hidden: int | Sweep | Sequence[int | Sweep] | None = None,
        init_range: InitRange | None = None,
        rule: str | None = None,
        batch_size: int | Literal["all"] | None = None,
        epochs: int | None = None,
        tolerance: float | None = None,
        **settings: Number,
    ) -> "Recipe":
        """The recipe with other choices, as the options of `jbp train` make them.

        Args:
            hidden: the size of the hidden layer, or of each.
            rule: by name. It starts from its own defaults, and gets whole batches if it is made for them.
            tolerance: stop a subject once every output is this close to its target.
            settings: the rule's `rate`, `momentum` or `decay`.
        """
        hidden = [hidden] if isinstance(hidden, int | Sweep) else hidden
        recipe = self if rule is None else self._with_rule(rule.casefold().replace("_", "-"))
        recipe = replace(recipe, settings={**recipe.settings, **settings})
        if batch_size is None:
            batch_size = "all" if rule and recipe._rule().in_batch_mode else recipe.batch_size
        return replace(
            recipe,
            hidden=recipe.hidden if hidden is None else hidden,
            init_range=recipe.init_range if init_range is None else init_range,
            batch_size=batch_size,
            epochs=epochs or max(recipe.epochs, LEAST_BATCH_EPOCHS if batch_size == "all" else 1),
            stop=recipe.stop if tolerance is None else [within_tolerance(tolerance)],
        )

    @cached_property
    def copies(self) -> np.ndarray | None:
        """Where many rows of a file are copies, and not by chance, a label that keeps each with its own."""
        return copies.as_groups(self.patterns) if self.patterns.coding else None

    def arguments(self) -> dict[str, Any]:
        """For `jbp.train`: all but the patterns, the subjects and the seed."""
        return {
            "network": self.network(self.hidden, self.init_range),
            "rule": self._rule(),
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "stop": tuple(self.stop),
            "standardise": self.standardise,
            "noise": self.noise,
        }

    def train(
        self,
        *,
        subjects: int = 100,
        seed: int = 0,
        holdout: float = 0,
        folds: int | None = None,
        checkpoint: Checkpoint | PathLike | None = None,
        resume: bool = False,
    ) -> Outcome:
        """Divide the patterns, train the subjects and score them.

        Args:
            holdout: test each subject on its own random share of the patterns.
            folds: or cross-validate. The subjects are rounded up to a multiple of this.
            checkpoint, resume: as for `jbp.train`.
        """
        arguments = self.arguments()
        self._check_room(subjects, arguments)
        division = divide(self, subjects, seed, holdout, folds)
        run = train(
            patterns=division.sets["train"],
            subjects=division.subjects,
            seed=seed,
            checkpoint=checkpoint,
            resume=resume,
            **arguments,
        )
        return Outcome(self, division, run)

    def _rule(self) -> Rule:
        settings = dict(self.settings)
        if self.decay is not None:
            settings.setdefault("decay", self.decay(len(self.patterns)))
        make = {"adam": _adam, "rprop": _rprop}.get(self.rule) or rules.RULES[self.rule.replace("-", "_")]
        return make(**settings)  # type: ignore[operator]

    def _with_rule(self, name: str) -> "Recipe":
        check_name("rule", name, names.RULES)
        if name == self.rule:
            return self
        recipe = replace(self, rule=name, settings={})
        return _for_a_perceptron(recipe) if name == "perceptron" else recipe

    def _check_room(self, subjects: int, arguments: dict[str, Any]) -> None:
        """Scores take a number for each subject and pattern. Refuse now, rather than after training."""
        settings = {name: arguments[name] for name in ("network", "rule", "batch_size", "stop", "noise")}
        protocol = Protocol(
            patterns=self.patterns, shuffle=True, validation=None, frozen=(), record=None, **settings
        )
        cells = Design({}, np.zeros(1, int)).widened(protocol.numbers).cells
        longest = max(len(patterns) * patterns.steps for patterns in (self.patterns, self.test) if patterns)
        check_fits(
            subjects * cells * longest, False, "the subjects, the values swept, or the number of patterns"
        )


def _adam(rate: Number = 0.003, momentum: Number | None = None, **options: Any) -> Rule:
    first_moment = {} if momentum is None else {"b1": checked("momentum", momentum, below=1)}
    return rules.optimiser(optax.adam, learning_rate=checked("rate", rate), **first_moment, **options)


def _rprop(rate: Number = 0.1, **options: Any) -> Rule:
    return rules.rprop(checked("rate", rate, positive=True), **options)


def _for_a_perceptron(recipe: Recipe) -> Recipe:
    """Rosenblatt's: threshold units, with no hidden layer or decay, until an epoch passes with no mistake."""

    def network(hidden: Sequence[Any], init_range: InitRange) -> Network:
        usual = recipe.network(hidden or recipe.hidden, init_range)
        layers = [
            Layer(x.name, x.unit_names or x.shape, "threshold") if x.loss and x.range == (0, 1) else x
            for x in (usual.layers if hidden else usual.inputs + usual.outputs)
        ]
        if hidden:
            return Network(layers, usual.projections, init_range=init_range, truncate=usual.truncate)
        direct = [(a.name, b.name) for a in usual.inputs for b in usual.outputs]
        return Network(layers, direct, init_range=init_range)

    return replace(recipe, network=network, hidden=[], decay=None, noise={}, stop=[error_below(1e-9)])
