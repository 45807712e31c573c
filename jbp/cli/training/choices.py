"""Turn the options of `jbp train` into the arguments of `jbp.train`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import optax

import jbp
from jbp.cli.training.problems import Problem
from jbp.errors import InputError
from jbp.learning.rule import Rule
from jbp.settings import Number, check_name, checked

LEAST_BATCH_EPOCHS = 200  # in batch mode an epoch is only one update


def _adam(rate: Number = 0.003, momentum: Number | None = None, **options: Any) -> Rule:
    first_moment = {} if momentum is None else {"b1": checked("momentum", momentum, below=1)}
    return jbp.optimiser(optax.adam, learning_rate=checked("rate", rate), **first_moment, **options)


def _rprop(rate: Number = 0.1, **options: Any) -> Rule:
    return jbp.rprop(checked("rate", rate, positive=True), **options)


RULES: dict[str, Callable[..., Rule]] = {
    "momentum": jbp.momentum, "delta": jbp.delta, "adam": _adam, "bounded-momentum": jbp.bounded_momentum,
    "rprop": _rprop, "quickprop": jbp.quickprop, "delta-bar-delta": jbp.delta_bar_delta,
    "conjugate-gradient": jbp.conjugate_gradient, "lbfgs": jbp.lbfgs, "perceptron": jbp.perceptron,
}  # fmt: skip


@dataclass(frozen=True)
class Choices:
    """The options on learning, as they were typed. Those that are None leave the problem's own."""

    hidden: list[str] | None
    epochs: int | None
    rule: str | None
    rate: list[str] | None
    momentum: list[str] | None
    decay: list[str] | None
    init_range: list[str] | None
    batch_size: str | None
    tolerance: float | None

    @property
    def cells(self) -> int:
        """How many combinations of settings are swept."""
        typed = (self.rate, self.momentum, self.decay, self.init_range)
        return len(self.hidden or [1]) * math.prod(
            len(",".join(given).split(",")) for given in typed if given
        )

    def arguments(self, problem: Problem) -> dict[str, Any]:
        if self._rule_name(problem) == "perceptron":
            problem = _for_a_perceptron(problem)
        hidden = _sizes(self.hidden) if self.hidden else problem.hidden
        init_range = _number("--init-range", self.init_range) if self.init_range else problem.init_range
        rule = self._rule(problem)
        batch_size = "all" if rule.in_batch_mode and self.rule else problem.batch_size
        batch_size = batch_size if self.batch_size is None else _batch_size(self.batch_size)
        stop = problem.stop if self.tolerance is None else [jbp.within_tolerance(self.tolerance)]
        least = LEAST_BATCH_EPOCHS if batch_size == "all" else 1
        return {
            "network": problem.network(hidden, init_range),
            "rule": rule,
            "epochs": self.epochs or max(problem.epochs, least),
            "batch_size": batch_size,
            "stop": tuple(stop),
            "standardise": problem.standardise,
            "noise": problem.noise,
        }

    def _rule_name(self, problem: Problem) -> str:
        return (self.rule or problem.rule).casefold().replace("_", "-")

    def _rule(self, problem: Problem) -> Rule:
        name = self._rule_name(problem)
        check_name("rule", name, RULES)
        settings = dict(problem.settings) if name == problem.rule else {}
        if problem.decay is not None:
            settings["decay"] = problem.decay(len(problem.patterns))
        typed = {"rate": self.rate, "momentum": self.momentum, "decay": self.decay}
        settings |= {setting: _number(f"--{setting}", text) for setting, text in typed.items() if text}
        return RULES[name](**settings)


def _for_a_perceptron(problem: Problem) -> Problem:
    """Rosenblatt's: threshold units, with no hidden layer or decay, until an epoch passes with no mistake."""

    def network(hidden: Sequence[int], init_range: Any) -> jbp.Network:
        usual = problem.network(hidden or problem.hidden, init_range)
        layers = [
            jbp.Layer(x.name, x.unit_names or x.shape, "threshold")
            if x.loss and x.unit.range == (0, 1)
            else x
            for x in (usual.layers if hidden else usual.inputs + usual.outputs)
        ]
        if hidden:
            return jbp.Network(layers, usual.projections, init_range=init_range, truncate=usual.truncate)
        direct = [(a.name, b.name) for a in usual.inputs for b in usual.outputs]
        return jbp.Network(layers, direct, init_range=init_range)

    return replace(problem, network=network, hidden=[], decay=None, noise={}, stop=[jbp.error_below(1e-9)])


def group_sizes(flag: str, text: str | None) -> int | dict[str, int] | None:
    """A number of units, or "name=4,meaning=30"."""
    if text is None or text.strip().isdecimal():
        return None if text is None else int(text)
    pairs = [part.rpartition("=") for part in text.split(",")]
    sizes = {name.strip(): int(size) for name, _, size in pairs if name.strip() and size.strip().isdecimal()}
    if len(sizes) < len(pairs):
        raise InputError(f"{flag} takes a number, or each group's as in form=4,meaning=30; got {text!r}.")
    return sizes


def _number(flag: str, given: list[str]) -> Number:
    """Several values, with commas between or the option repeated, are a sweep."""
    try:
        values = [float(part) for text in given for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} takes a number, or several with commas between; got {','.join(given)!r}."
        ) from None
    return values[0] if len(values) == 1 else jbp.Sweep(values)


def _sizes(given: list[str]) -> list[Any]:
    """Commas part layers. With the option repeated, one layer's size is swept."""
    for text in given:
        if not all(part.strip().isdecimal() for part in text.split(",")):
            raise InputError(
                f"--hidden takes a number of units, or several with commas between; got {text!r}."
            )
    sizes = [[int(part) for part in text.split(",")] for text in given]
    if len(sizes) == 1:
        return [] if sizes == [[0]] else sizes[0]
    if any(len(row) > 1 or row == [0] for row in sizes):
        raise InputError("A sweep of --hidden is of one layer, with 1 unit or more: --hidden 2 --hidden 4.")
    return [jbp.Sweep([size for [size] in sizes], "hidden_size")]


def _batch_size(text: str) -> Any:
    if text != "all" and not text.isdecimal():
        raise InputError(f"--batch-size takes one number, or all; got {text!r}.")
    return text if text == "all" else int(text)
