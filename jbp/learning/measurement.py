"""Tests of one subject, as functions for a back end to map over all."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jbp.errors import InputError
from jbp.learning.examples import Examples, drawn_noise, in_own_units, joined
from jbp.learning.objective import Batch, Objective
from jbp.learning.probe import Measure, Probe
from jbp.learning.scoring import USUAL, Marks, Scoring, marks_by_layer, together
from jbp.learning.signals import Signal
from jbp.learning.subject import SubjectConstants
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.network.settling import settle
from jbp.seeds import draw
from jbp.settings import Traced

ERRORS = ("error", "pattern_error")
MEANS = ("error", "accuracy")  # the scores that are one number for a set
SETTLING_TIME = "->time"  # no layer can have this name
TEST_EPOCH = 2**31 - 1  # noise in a test is drawn as for this epoch, which training never reaches


class TestSettings(NamedTuple):
    """The numbers that a sweep may vary in a test."""

    network: Network
    signal: Signal
    noise: dict[str, Traced]
    repeat: Traced  # which of several noisy tests this is
    origin: dict[str, Traced]  # as in training


Tested = tuple[TestSettings, Examples, SubjectConstants, Params]


def correctness_names(network: Network) -> list[str]:
    """Whether each pattern is right: in all output layers and, if there are several, in each."""
    each = [f"{j}_correct" for j in network.losses if len(network.losses) > 1]
    return ["pattern_correct", *(name for name in each if name not in network.parts)]


def score_names(network: Network) -> list[str]:
    return ["error", "accuracy", "pattern_error", *correctness_names(network)]


def correctness(network: Network, marks: dict[str, Marks]) -> dict[str, Array]:
    found = {f"{j}_correct": own.correct for j, own in marks.items()}
    found["pattern_correct"] = together(marks).correct
    return {name: found[name] for name in correctness_names(network)}


@dataclass(frozen=True)
class Measurement:
    """Takes the scores and layers in `names`."""

    names: tuple[str, ...]
    own_measures: tuple[tuple[str, Measure], ...] = ()  # a user's functions, each after its name
    scoring: Scoring = USUAL

    def __call__(self, shared: Examples, own: Tested) -> dict[str, Array]:
        settings, own_examples, constants, params = own
        network = settings.network
        examples = joined(shared, own_examples)
        batch = examples.whole(constants.scaling)
        objective = _objective(settings, constants, batch)
        probe = Probe(objective, params, batch, examples.size, constants.scaling, settings.origin)

        measured = {name: getattr(probe, name) for name in ERRORS if name in self.names}
        measured |= {name: probe.from_origin[name] for name in self.names if name in network.parts}
        if "accuracy" in self.names:
            measured["accuracy"] = probe.accuracy_by(self.scoring)
        if len(measured) < len(set(self.names)):
            measured |= correctness(network, probe.marks(self.scoring))
        wanted = {name: measured[name] for name in self.names}
        return wanted | {name: _taken(name, measure, probe) for name, measure in self.own_measures}


@dataclass(frozen=True)
class Settling:
    """Takes the layers, the correctness and the `SETTLING_TIME` in `names`, once each pattern has settled."""

    names: tuple[str, ...]
    threshold: float
    limit: int
    watch: tuple[str, ...]
    scoring: Scoring
    own_measures = ()

    def __call__(self, shared: Examples, own: Tested) -> dict[str, Array]:
        settings, own_examples, constants, params = own
        network = settings.network
        batch = joined(shared, own_examples).whole(constants.scaling)
        first_step = batch._replace(inputs={i: x[:, :1] for i, x in batch.inputs.items()})
        objective = _objective(settings, constants, first_step)
        outputs, time = settle(
            network,
            objective.noisy(params),
            batch.inputs,
            objective.damage,
            threshold=self.threshold,
            limit=self.limit,
            watch=self.watch,
        )
        measured = in_own_units(network, constants.scaling, outputs)
        if batch.targets:
            last = {j: _last_known(d) for j, d in batch.targets.items()}
            targets = in_own_units(network, constants.scaling, last)
            measured |= correctness(
                network,
                marks_by_layer(self.scoring, network, measured, targets, settings.origin, has_time=False),
            )
        measured[SETTLING_TIME] = time
        return {name: measured[name] for name in self.names}


def _objective(settings: TestSettings, constants: SubjectConstants, batch: Batch) -> Objective:
    bits = draw(constants.noise_key, TEST_EPOCH - settings.repeat.astype(jnp.int32))
    patterns = jnp.arange(len(next(iter(batch.inputs.values()))))
    noise = drawn_noise(settings.network, settings.noise, bits, batch, patterns, 0)
    return Objective(settings.network, settings.signal, constants.intact, noise)


def _last_known(targets: Array) -> Array:
    """From (pattern, time, unit): those of the last step that has any."""
    time = jnp.arange(targets.shape[-2])
    last = jnp.where(jnp.isnan(targets).all(-1), 0, time).max(-1, keepdims=True)
    return jnp.where((time == last)[..., None], targets, 0).sum(-2)


def _taken(name: str, measure: Measure, probe: Probe) -> Array:
    value = measure(probe)
    if value is None or isinstance(value, dict):
        raise InputError(
            f"The measure {name!r} must return a number or an array; got {type(value).__name__}."
        )
    return jnp.asarray(value, float)
