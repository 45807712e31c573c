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
    """A data set with the network and training settings that suit it. Get one from `task` or `for_file`.

    The defaults are the classic way to learn a small task: momentum, one pattern at a time, until every
    output is within 0.1 of its target.

    Args:
        patterns: the patterns to learn from, before any are held out.
        network: a function that builds the network from `hidden` and `init_range`.
        name: what reports call the task.
        hidden: the size of each hidden layer.
        epochs: the most epochs to train for.
        init_range: r, for initial weights from U(-r, r); or "fan-in".
        rule: the learning rule's name, such as "momentum" or "adam".
        settings: the rule's keyword arguments, such as its learning `rate`.
        decay: a function from the number of patterns to the weight decay, used unless `settings` has one.
        batch_size: patterns to each update, or "all".
        stop: the stopping criteria.
        standardise: the names of the layers to z-score.
        noise: the standard deviation of Gaussian noise while learning, by layer or array of weights.
        test: patterns to score on, besides the training patterns.
        test_groups: a label for each test pattern, the same for any that are not independent.
        classes: a label for each pattern, to stratify a holdout or folds.
        groups: a label for each pattern, the same for those that must be held out together.
        notes: remarks on how a file was read.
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
    ) -> Recipe:
        """Copy the recipe with other choices, as the options of `jbp train` make them.

        Args:
            hidden: the size of the hidden layer, or of each.
            init_range: r, for initial weights from U(-r, r); or "fan-in".
            rule: the learning rule's name. A different rule starts from its own defaults. One that is made
                for batch mode gets whole batches.
            batch_size: patterns to each update, or "all".
            epochs: the most epochs. By default the recipe's own, raised to at least 200 in batch mode.
            tolerance: stop a subject once every output is this close to its target.
            **settings: the rule's learning `rate`, `momentum` or weight `decay`.

        Returns:
            The new `Recipe`.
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
        """Group labels that keep duplicate rows together in a split, if a file has many. Otherwise None."""
        return copies.as_groups(self.patterns) if self.patterns.coding else None

    def arguments(self) -> dict[str, Any]:
        """Build the recipe's keyword arguments for `jbp.train`.

        Returns:
            A dictionary of the network, rule, epochs, batch_size, stop, standardise and noise. Add the
            patterns, the subjects and the seed.
        """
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
        """Split the patterns, train the subjects and score them.

        Args:
            subjects: how many networks to train.
            seed: fixes the splits and every subject's random draws.
            holdout: the share of the patterns that each subject holds out at random as its test set.
            folds: the number of folds for cross-validation, in place of `holdout`. The subjects are rounded
                up to a multiple of it.
            checkpoint: a new file to save the run to every minute, or a `jbp.Checkpoint`.
            resume: whether to go on from the checkpoint, if it exists.

        Returns:
            An `Outcome`, with the run and its scores.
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
        return make(**settings)

    def _with_rule(self, name: str) -> Recipe:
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
