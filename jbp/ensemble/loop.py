"""The one training loop: the epoch of a single subject, mapped over a tile and repeated."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jbp.ensemble.epoch import Structure, run_epoch
from jbp.ensemble.examples import Scaling, joined
from jbp.ensemble.state import Sets, Status, Subject, Traits
from jbp.errors import InputError
from jbp.learning.rule import Rule
from jbp.learning.step import Learner
from jbp.network.backprop import Params

Curves = dict[str, Array]  # each (epoch, subject)


@lru_cache(maxsize=64)
def compiled_epochs(structure: Structure) -> Callable[..., tuple[Subject, Curves]]:
    plan = structure.plan

    def train_tile(shared: Any, own: Any) -> tuple[Subject, Curves]:
        subjects, curves = plan.call(partial(_run_epochs, structure), shared, plan.enter(own))
        params, state = subjects.learner
        return plan.leave(subjects._replace(learner=Learner(params, jax.tree.leaves(state)))), curves

    return plan.jit(train_tile, axes=(0, 1))


@jax.jit
def initial_state(rule: Rule, params: Params) -> Any:
    return rule.at(0).transformation().init(params)


def _run_epochs(structure: Structure, shared: tuple[Sets, Array], own: Any) -> tuple[Subject, Curves]:
    """A tile's next epochs. Its subjects meet only in the test of whether all have stopped."""
    plan, (shared_sets, epochs), (settings, own_sets, traits, subjects) = structure.plan, shared, own

    def whole_sets(shared_sets: Sets, own: tuple[Sets, Scaling]) -> Sets:
        sets = joined(shared_sets, own[0])
        return Sets(*(None if examples is None else examples.whole(own[1], plan.pick) for examples in sets))

    # Gathering and scaling a whole set is done once, outside the loop.
    particular = own_sets, traits.scaling
    own_whole = plan.each(whole_sets, shared_sets, particular) if jax.tree.leaves(particular) else None

    def one_subject(shared_sets: Sets, own: Any) -> tuple[Subject, Curves]:
        (settings, own_sets, whole, traits), subject = own
        whole = whole or whole_sets(shared_sets, (own_sets, traits.scaling))
        return run_epoch(structure, settings, joined(shared_sets, own_sets), whole, traits, subject)

    def unfinished(carry: tuple[Array, Subject, Curves]) -> Array:
        done, subjects, _ = carry
        return (done < epochs) & (subjects.status.min() == Status.LIMIT.value if settings.criteria else True)

    def advance(carry: tuple[Array, Subject, Curves]) -> tuple[Array, Subject, Curves]:
        done, subjects, curves = carry
        fixed = settings, own_sets, own_whole, traits
        subjects, record = plan.each(one_subject, shared_sets, (fixed, subjects))
        write = partial(jax.lax.dynamic_update_index_in_dim, index=done, axis=0, allow_negative_indices=False)
        return done + 1, subjects, jax.tree.map(write, curves, record)

    names = ["error"] if shared_sets.validation is None else ["error", "validation_error"]
    blank = {name: jnp.full((plan.epochs_per_call, plan.tile), jnp.nan) for name in names}
    subjects = plan.each(_begin, None, (settings.rule, traits, subjects))
    return jax.lax.while_loop(unfinished, advance, (jnp.int32(0), subjects, blank))[1:]


def _begin(_: None, own: tuple[Rule, Traits, Subject]) -> Subject:
    """Give the optimiser's state its structure, and its initial values if it begins afresh."""
    rule, traits, subject = own
    params, kept = subject.learner
    fresh, structure = jax.tree.flatten(initial_state(rule, params))
    if [(x.shape, x.dtype) for x in kept] != [(x.shape, x.dtype) for x in fresh]:
        raise InputError(
            f"The saved state does not fit {rule.name}, in this version of optax. "
            "Go on with run.then(epochs=..., restart=True), which starts the rule afresh."
        )
    state = optax.tree.where(traits.optimiser_age + subject.epoch == 0, fresh, kept)
    return subject._replace(learner=Learner(params, jax.tree.unflatten(structure, state)))
