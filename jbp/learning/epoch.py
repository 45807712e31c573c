"""One epoch of one subject, for every rule, mode and architecture: the program that a back end repeats."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PyTree

from jbp.errors import InputError
from jbp.learning import learner
from jbp.learning.examples import Examples, drawn_noise, joined
from jbp.learning.learner import LearnerState, initial_optimiser
from jbp.learning.objective import Batch, Objective
from jbp.learning.probe import Probe
from jbp.learning.rule import Rule
from jbp.learning.stopping import Criterion, Progress
from jbp.learning.streams import StreamMemory, new_memory
from jbp.learning.subject import Best, Status, SubjectConstants, SubjectState
from jbp.learning.trials import Trials
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.seeds import draw, sample, shuffle
from jbp.settings import Traced

Sets = dict[str, Examples]  # "training", and perhaps "validation"


class Settings(NamedTuple):
    """The numbers that a sweep may vary while subjects learn."""

    network: Network
    rule: Rule
    criteria: tuple[Criterion, ...]
    noise: dict[str, Traced]
    origin: dict[str, Traced]  # what was taken off an output layer's targets before they were z-scored


class Own(NamedTuple):
    """What is particular to a subject, and stays the same from epoch to epoch."""

    settings: Settings
    sets: Sets  # those of their arrays that are not shared
    constants: SubjectConstants
    whole_sets: dict[str, Batch] | None = None  # each as one batch, if that differs between subjects


class Learning(NamedTuple):
    """What passes from one batch to the next."""

    params: Params
    optimiser: optax.OptState
    stream: StreamMemory | None


@dataclass(frozen=True)
class Epoch:
    """See `backends.interface.Program`. Its fields are compiled in, and all else is traced."""

    batch_size: int
    shuffle: bool
    frozen: frozenset[str]
    can_stop: bool  # whether there is a criterion
    trials: Trials | None = None  # what to keep of each presentation

    def prepare(
        self, shared: Sets, own: tuple[Settings, Sets, SubjectConstants], subject: SubjectState
    ) -> tuple[Own, SubjectState]:
        """Start any optimiser or memory that is new, and gather and scale the patterns outside the loop."""
        settings, own_sets, constants = own
        optimiser = jax.tree.leaves(initial_optimiser(settings.rule, subject.params))
        if _shapes(optimiser) != _shapes(subject.optimiser):
            raise InputError(
                f"The saved state does not fit {settings.rule.name}, in this version of optax. "
                "Go on with run.then(epochs=..., restart=True), which starts the rule afresh."
            )
        memory = jax.tree.leaves(initial_memory(settings.criteria))
        subject = subject._replace(
            optimiser=optax.tree.where(
                constants.optimiser_age + subject.epoch == 0, optimiser, subject.optimiser
            ),
            memory=optax.tree.where(subject.epoch == 0, memory, subject.memory),
        )
        is_particular = jax.tree.leaves((own_sets, constants.scaling))
        whole_sets = _whole_sets(joined(shared, own_sets), constants) if is_particular else None
        return Own(settings, own_sets, constants, whole_sets), subject

    def step(self, shared: Sets, own: Own, subject: SubjectState) -> tuple[SubjectState, dict[str, Array]]:
        """Learn for one epoch and decide whether to go on. Also returns its entries in the history."""
        sets = joined(shared, own.sets)
        whole_sets = own.whole_sets or _whole_sets(sets, own.constants)
        age = own.constants.pattern_age + subject.epoch
        now = sets["training"].at(age)
        whole = whole_sets["training"]
        if sets["training"].entry is not None:
            whole = whole._replace(weights=whole.weighted((jnp.arange(now.length) < now.size).astype(float)))
        learned, total_error, trials = self._learn(own, now, whole, subject)
        after = subject._replace(
            params=learned.params,
            optimiser=jax.tree.leaves(learned.optimiser),
            epoch=subject.epoch + 1,
            error=total_error / jnp.asarray(now.size, float),
        )
        after, errors = self._judge(own, sets, whole_sets, after, subject.error, age)

        # A select, never a product with 0 or 1, which would let NaN through.
        kept = optax.tree.where(self.is_running(subject), after, subject)
        if not self.can_stop:  # only the diverged have stopped, and their weights are of no use
            kept = kept._replace(params=after.params, optimiser=after.optimiser)
        return kept._replace(trials=trials), errors

    def observe(self, shared: Sets, own: Own, subject: SubjectState) -> None:
        return None

    def is_running(self, subject: SubjectState) -> Array:
        return subject.status == Status.LIMIT.value

    def _learn(
        self, own: Own, examples: Examples, whole: Batch, subject: SubjectState
    ) -> tuple[Learning, Array, PyTree]:
        """Present the patterns, batch by batch. Also returns their total error, and any trials."""
        network = own.settings.network
        scaling = own.constants.scaling
        rule = own.settings.rule.at(own.constants.rule_age + subject.epoch)
        age = own.constants.age + subject.epoch
        noise_bits = draw(own.constants.noise_key, age)
        optimiser = _unflattened(
            initial_optimiser.eval_shape(own.settings.rule, subject.params), subject.optimiser
        )
        is_stream = whole.resets is not None
        start = Learning(
            subject.params, optimiser, new_memory(network, subject.params) if is_stream else None
        )
        is_sampled = examples.thresholds is not None

        def update(
            before: Learning, batch: Batch, count: Array | int, chosen: Array, places: Array
        ) -> tuple[Learning, Array, PyTree]:
            """`chosen` are places in the subject's list of patterns, and `places` in the epoch."""
            draws = places if is_sampled else chosen
            state, info = learner.step(
                network,
                rule,  # it has no schedule left, so the count of updates is immaterial
                LearnerState(
                    before.params, before.optimiser, own.constants.intact, jnp.int32(0), before.stream
                ),
                batch.inputs,
                batch.targets,
                weights=batch.weights,
                count=count,
                noise=drawn_noise(network, own.settings.noise, noise_bits, batch, draws, places.min()),
                resets=batch.resets,
                frozen=self.frozen,
            )
            trials = None
            if self.trials:
                rows = jnp.where(places < examples.size, examples.rows_at(chosen), -1)
                trials = self.trials(network, scaling, own.settings.origin, batch, info, rows)
            return Learning(state.params, state.optimiser, state.stream), info.total_error, trials

        if self.batch_size >= examples.length and not is_sampled:  # batch mode, where order is immaterial
            places = jnp.arange(examples.length, dtype=jnp.int32)
            return update(start, whole, examples.size, places, places)

        length = math.ceil(examples.length / self.batch_size) * self.batch_size
        is_padded = examples.own_count is not None or length > examples.length

        def next_batch(carry: tuple[Learning, Array], now: tuple[Array, Array]) -> tuple[PyTree, PyTree]:
            before, total = carry
            chosen, places = now
            real = places < examples.size if is_padded else None
            count = self.batch_size if real is None else jnp.maximum(real.sum(), 1)
            after, error, trials = update(
                before, examples.batch(chosen, real, scaling), count, chosen, places
            )
            if (
                examples.own_count is not None
            ):  # with fewer patterns than others, it sits out the last batches
                after = optax.tree.where(places.min() < examples.size, after, before)
            return (after, total + error), trials

        order = self._order(examples, draw(own.constants.order_key, age), length)
        shape = (-1,) if self.batch_size == 1 else (-1, self.batch_size)
        batches = order.reshape(shape), jnp.arange(length, dtype=jnp.int32).reshape(shape)
        (after, total), trials = jax.lax.scan(next_batch, (start, jnp.zeros(())), batches)
        in_order = jax.tree.map(
            lambda x: x.reshape(length, *x.shape[len(shape) :])[: examples.length], trials
        )
        return after, total, in_order

    def _order(self, examples: Examples, bits: Array, length: int) -> Array:
        """Places in the subject's list of patterns, padded to `length`."""
        if examples.thresholds is not None:
            return sample(bits, examples.thresholds, length)
        if self.shuffle:
            return shuffle(bits, examples.size, length, examples.table_length)
        places = jnp.arange(length, dtype=jnp.int32)
        return jnp.where(places < examples.size, places, 0)

    def _judge(
        self,
        own: Own,
        sets: Sets,
        whole_sets: dict[str, Batch],
        subject: SubjectState,
        previous_error: Array,
        age: Array,
    ) -> tuple[SubjectState, dict[str, Array]]:
        """The subject with its new status, and its errors. Only a curriculum's last stage counts."""
        settings = own.settings
        objective = Objective(settings.network, settings.rule.signal, own.constants.intact, {}, self.frozen)
        probes = {
            name: Probe(
                objective,
                subject.params,
                x.at_end().as_drawn(whole_sets[name]),
                x.size,
                own.constants.scaling,
                settings.origin,
            )
            for name, x in sets.items()
        }
        errors = {"error": subject.error}
        if "validation" in probes:
            errors["validation_error"] = probes["validation"].error
        last_change = sets["training"].last_change
        best = subject.best
        if best is not None:
            now = Best(subject.params, errors["validation_error"], subject.epoch)
            is_outdated = (age <= last_change) & (last_change > 0) & jnp.isfinite(now.error)
            best = optax.tree.where((now.error < best.error) | is_outdated, now, best)

        progress = Progress(
            epoch=subject.epoch,
            error=subject.error,
            previous_error=previous_error,
            epochs_since_best=subject.epoch if best is None else subject.epoch - best.epoch,
            training=probes["training"],
            validation=probes.get("validation"),
        )
        memory, converged = _consult(settings.criteria, subject.memory, progress)
        is_finite = jnp.isfinite(subject.error + sum(w.sum() for w in subject.params.values()))
        status = jnp.where(converged & (age >= last_change), Status.CONVERGED.value, jnp.int32(Status.LIMIT))
        status = jnp.where(is_finite, status, Status.DIVERGED.value)
        return subject._replace(memory=memory, status=status, best=best), errors


def initial_memory(criteria: tuple[Criterion, ...]) -> list[PyTree]:
    return [jax.tree.map(jnp.asarray, criterion.init()) for criterion in criteria]


def _consult(
    criteria: tuple[Criterion, ...], leaves: list[Array], progress: Progress
) -> tuple[list[Array], Array]:
    """The leaves of the criteria's new memories, and whether any of them is met."""
    new_leaves = []
    converged = jnp.bool(False)
    for criterion, memory in zip(criteria, _unflattened(initial_memory(criteria), leaves), strict=True):
        result = criterion.update(memory, progress)
        if not isinstance(result, tuple) or len(result) != 2 or jnp.size(result[1]) != 1:
            raise InputError(f"{criterion}: update must return its memory and one flag, as `memory, met`.")
        before = jax.tree.leaves(memory)
        after = [jnp.asarray(x) for x in jax.tree.leaves(result[0])]
        if _shapes(after) != _shapes(before):
            raise InputError(
                f"{criterion}: the memory must keep the form that init gave it, {_shapes(before)}, but "
                f"update returned {_shapes(after)}."
            )
        new_leaves += after
        converged |= jnp.asarray(result[1], bool).reshape(())
    return new_leaves, converged


def _whole_sets(sets: Sets, constants: SubjectConstants) -> dict[str, Batch]:
    return {name: examples.whole(constants.scaling) for name, examples in sets.items()}


def _unflattened(like: PyTree, leaves: list[Array]) -> PyTree:
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _shapes(arrays: list[Array]) -> list[str]:
    return [f"{x.dtype}{list(x.shape)}" for x in arrays]
