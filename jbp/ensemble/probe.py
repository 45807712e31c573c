"""Present patterns to subjects, with learning off."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.design import Design
from jbp.ensemble.examples import Examples, joined, weight_noise, with_noise
from jbp.ensemble.memory import check_fits
from jbp.ensemble.recording import SCORES
from jbp.ensemble.state import Traits
from jbp.hardware.devices import replicated
from jbp.hardware.hosts import Hosts
from jbp.hardware.plan import Plan, choose_plan
from jbp.hardware.tiles import collect, compile_for, take
from jbp.learning.scores import has_target, is_right
from jbp.learning.signals import Signal
from jbp.learning.step import Model
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.seeds import draw
from jbp.settings import Number

Measured = dict[str, np.ndarray]
TEST_EPOCH = 2**31 - 1  # noise in a test is drawn as for this epoch, which training never reaches


def prober(
    cohort: Cohort,
    patterns: Patterns,
    names: tuple[str, ...],
    design: Design,
    noise: Mapping[str, Number],
    hosts: Hosts,
) -> Callable[[Params], Measured]:
    """A function from the cohort's weights to the scores and activations in `names`, for every member.

    `design` is the cohort's, widened by any sweeps in `noise`.
    """
    network, divided = cohort.protocol.network, cohort.divided(patterns)
    width = sum(network[name].size for name in names if name not in SCORES) + ("pattern_error" in names)
    check_fits(
        design.members * divided.length * divided.steps * width, cohort.float64, "the number of patterns"
    )
    members = hosts.largest_share(design.members)
    plan = choose_plan(network, members, divided.length, divided.length, divided.own_size, divided.steps)
    amounts, stems = design.by_cell(dict(noise)), design.members_in(cohort.design)
    shared = replicated(divided.shared, plan.devices)

    def arguments(params: Params, tile: np.ndarray) -> tuple[Any, Any]:
        own = take(divided.own, design.subject_of(tile)), take(amounts, design.cell_of(tile))
        return shared, (*own, *take((cohort.traits, params), stems[tile]))

    function = _compiled(network.structure, cohort.protocol.rule.signal, plan, names)
    compiled = compile_for(plan, function, partial(arguments, cohort.subjects.learner.params))
    unreal = _unreal(patterns, design)

    def measure(params: Params) -> Measured:
        measured = collect(plan, hosts, design.members, compiled, partial(arguments, params))
        for name, values in measured.items():
            if name == "accuracy":
                weights = np.asarray(next(iter(params.values()))).reshape(cohort.design.members, -1)
                values[np.isnan(weights[stems, 0])] = 0  # a diverged subject gets nothing right
            elif name != "error" and unreal is not None:
                by_cell = values.reshape(-1, len(design.subjects), *values.shape[1:])
                by_cell[:, unreal if name != "pattern_error" or unreal.ndim == 2 else unreal[..., 0]] = np.nan
            if name in cohort.origin and network[name].loss:
                measured[name] = values + cohort.origin[name]
        return measured

    return measure


def _unreal(patterns: Patterns, design: Design) -> np.ndarray | None:
    """(subject, pattern) or (subject, pattern, time): the padding, if there may be any."""
    rows = patterns.rows_of(design.subjects)
    if not isinstance(patterns, Sequences):
        return None if rows is None else rows < 0
    if rows is None:
        rows = np.broadcast_to(np.arange(len(patterns)), (len(design.subjects), len(patterns)))
    ended = patterns.ended
    return (ended[design.subjects[:, None], rows] if ended.ndim == 3 else ended[rows]) | (rows < 0)[..., None]


@lru_cache(maxsize=64)
def _compiled(network: Network, signal: Signal, plan: Plan, names: tuple[str, ...]) -> Callable[..., Any]:
    one_subject = partial(_probe_subject, network, signal, plan, names)
    return plan.jit(lambda shared, own: plan.leave(plan.each(one_subject, shared, plan.enter(own))))


def _probe_subject(
    network: Network,
    signal: Signal,
    plan: Plan,
    names: tuple[str, ...],
    shared: Examples,
    own: tuple[Examples, dict[str, Array], Traits, Params],
) -> dict[str, Array]:
    examples, (noise, traits, params) = joined(shared, own[0]), own[1:]
    model, scaling = Model(network, signal, traits.intact, frozenset(), plan.across), traits.scaling
    places, bits = jnp.arange(examples.length), draw(traits.noise_key, TEST_EPOCH)
    batch = with_noise(network, examples.whole(scaling, plan.pick), noise, bits, places)
    params = model.jittered(params, weight_noise(network, noise, bits, 0))
    trace = model.trace(params, batch)

    def in_own_units(values: ByLayer) -> ByLayer:
        scaled = {layer.name for layer in network.outputs} & scaling.keys()
        return {n: x / scaling[n][1] + scaling[n][0] if n in scaled else x for n, x in values.items()}

    measured = in_own_units(trace.sent)
    if "accuracy" in names:
        asked = has_target(batch.targets)
        asked &= jax.lax.broadcast_in_dim(places < examples.size, asked.shape, [0])
        right = asked & is_right(network, measured, in_own_units(batch.targets))
        measured["accuracy"] = right.sum(dtype=float) / asked.sum(dtype=float)
    if "error" in names:
        measured["error"] = model.errors(params, trace, batch).sum() / examples.size
    if "pattern_error" in names:
        errors = model.errors(params, trace, batch._replace(weights=None))
        measured["pattern_error"] = errors.reshape(examples.length, -1).sum(axis=1)
    return {name: measured[name] for name in names}
