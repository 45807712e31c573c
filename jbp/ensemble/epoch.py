"""One epoch of one subject."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jbp.ensemble.examples import Examples, weight_noise, with_noise
from jbp.ensemble.state import Best, Sets, Settings, Status, Subject, Traits
from jbp.hardware.plan import Plan
from jbp.learning.step import Batch, Learner, Model, step
from jbp.learning.stopping import Progress
from jbp.network.graph import Network
from jbp.seeds import draw, sample, shuffle


@dataclass(frozen=True)
class Structure:
    """All that is compiled in."""

    network: Network
    batch_size: int
    shuffle: bool
    frozen: frozenset[str]
    plan: Plan


def run_epoch(
    structure: Structure, settings: Settings, sets: Sets, whole: Sets, traits: Traits, subject: Subject
) -> tuple[Subject, dict[str, Array]]:
    """Learn for one epoch and decide whether to go on. Also returns the epoch's entries in the history.

    `whole` holds each of `sets` as a single batch.
    """
    network, plan = structure.network, structure.plan
    model = Model(network, settings.rule.signal, traits.intact, structure.frozen, plan.across)
    learner, total = _present(structure, model, settings, sets.training, whole.training, traits, subject)
    params, epoch, best = learner.params, subject.epoch + 1, subject.best
    size = jnp.asarray(sets.training.size, float)
    record = {"error": total / size}
    if sets.validation is not None:
        record["validation_error"] = model.total_error(params, whole.validation) / sets.validation.size
    if best is not None:
        now = Best(params, record["validation_error"], epoch)
        best = optax.tree.where(now.error < best.error, now, best)

    learned_from = sets.training.as_drawn(whole.training)
    progress = Progress(
        error=record["error"],
        previous_error=subject.error,
        epochs_since_best=epoch if best is None else epoch - best.epoch,
        gradient_norm=lambda: optax.tree.norm(model.gradient(params, learned_from, 1 / size)[1]),
        largest_miss=lambda: model.largest_miss(params, learned_from),
    )
    status = jnp.int32(Status.LIMIT)
    for criterion in settings.criteria:
        status = jnp.where(criterion.met(progress), Status.CONVERGED.value, status)
    sound = jnp.isfinite(record["error"] + sum(w.sum() for w in params.values()))
    status = jnp.where(sound, status, Status.DIVERGED.value)

    # A select, never a product with 0 or 1, which would let NaN through.
    running = subject.status == Status.LIMIT.value
    after = optax.tree.where(running, Subject(learner, epoch, status, record["error"], best), subject)
    if not settings.criteria:  # only the diverged have stopped, and their weights are not worth keeping
        after = after._replace(learner=learner)
    return after, {name: jnp.where(running & sound, value, jnp.nan) for name, value in record.items()}


def _present(
    structure: Structure,
    model: Model,
    settings: Settings,
    examples: Examples,
    whole: Batch,
    traits: Traits,
    subject: Subject,
) -> tuple[Learner, Array]:
    """The epoch's patterns, batch by batch. Returns the total error too."""
    network, batch_size, size = structure.network, structure.batch_size, examples.size
    rule, age = settings.rule.at(traits.rule_age + subject.epoch), traits.age + subject.epoch
    noise_bits, sampled = draw(traits.noise_key, age), examples.thresholds is not None

    def learn(model: Model, learner: Learner, batch: Batch, count: Any, keyed_by: Array, place: Any) -> Any:
        batch = with_noise(network, batch, settings.noise, noise_bits, keyed_by)
        jitter = weight_noise(network, settings.noise, noise_bits, place)
        return step(model, rule, learner, batch, count, jitter)

    if batch_size >= examples.length and not sampled:  # batch mode, where order is immaterial
        return learn(model, subject.learner, whole, size, jnp.arange(examples.length), 0)

    length = math.ceil(examples.length / batch_size) * batch_size
    places = jnp.arange(length, dtype=jnp.int32)
    if sampled:
        order = sample(draw(traits.order_key, age), examples.thresholds, length)
    elif structure.shuffle:
        order = shuffle(draw(traits.order_key, age), size, length, examples.bound)
    else:
        order = jnp.where(places < size, places, 0)
    padded = examples.count is not None or length > examples.length
    if batch_size == 1:
        model = replace(model, across=lambda function, pattern: function(pattern))

    def next_batch(carry: tuple[Learner, Array], batch_at: tuple[Array, Array]) -> tuple[Any, None]:
        (learner, total), (chosen, place) = carry, batch_at
        real = place < size if padded else None
        count = batch_size if real is None else jnp.maximum(real.sum(), 1)
        batch = examples.batch(chosen, real, traits.scaling, structure.plan.pick)
        learned, energy = learn(model, learner, batch, count, place if sampled else chosen, place.min())
        if examples.count is not None:  # a subject with fewer patterns than others sits out the last batches
            learned = optax.tree.where(place.min() < size, learned, learner)
        return (learned, total + energy), None

    shape = (-1,) if batch_size == 1 else (-1, batch_size)
    batches = order.reshape(shape), places.reshape(shape)
    return jax.lax.scan(next_batch, (subject.learner, jnp.zeros(())), batches)[0]
