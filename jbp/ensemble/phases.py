"""How a phase of training begins: with new subjects, or with those of an earlier phase, perhaps lesioned."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from jbp.data.coding import Coding
from jbp.data.patterns import as_numbers
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.design import Design
from jbp.ensemble.lesions import NO_LESIONS, Lesions
from jbp.ensemble.likeness import alike, first_difference, lineage, rule_facts
from jbp.ensemble.loop import initial_state
from jbp.ensemble.memory import check_memory
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.scaling import fit_scaling
from jbp.ensemble.stand_ins import kind_of
from jbp.ensemble.state import Best, Status, Subject, Traits
from jbp.errors import InputError
from jbp.hardware.tiles import take
from jbp.learning.step import Learner
from jbp.learning.stopping import keeps_best
from jbp.learning.updates import remembers_curvature
from jbp.network.graph import Network
from jbp.network.layers import Projection
from jbp.network.weights import Start, draw_weights, draw_wiring
from jbp.seeds import Stream, keys
from jbp.settings import check_float32, check_name

Arrays = dict[str, Any]


class Kept(NamedTuple):
    """What a new phase keeps of its rule's past."""

    schedules: bool
    state: bool  # the optimiser's, such as its momentum


def first_phase(
    protocol: Protocol,
    design: Design,
    seed: int,
    epochs: int,
    given: Mapping[str, ArrayLike],
    standardise: bool | Collection[str] | None,
) -> Cohort:
    network, subjects, coding = protocol.network, design.subjects, _coding(None, protocol)
    given = _checked_weights(network, len(subjects), given)
    state = jax.tree.leaves(_state_shapes(protocol, design))
    check_memory(protocol, design, epochs, jnp.result_type(float) == np.float64, sum(x.size for x in state))
    origin, scaling = fit_scaling(network, protocol.patterns, subjects, standardise)
    start = design.by_cell(Start.of(network))
    params = draw_weights(network, seed, subjects, design.cells, start)
    for name, values in given.items():
        exists = network.owners[name].connection.exists if name in network.owners else True
        params[name].reshape(-1, len(subjects), *network.shapes[name])[:] = values * exists
    intact = draw_wiring(network, seed, subjects, design.cells, start)
    order_key, noise_key, scaling = take(
        (keys(seed, Stream.ORDER, subjects), keys(seed, Stream.NOISE, subjects), scaling),
        design.subject_of(np.arange(design.members)),
    )
    young = np.zeros(design.members, np.int32)
    traits = Traits(order_key, noise_key, young, young, young, scaling, intact)
    begun = _beginners(protocol, design, params, intact, _blank(state, design))
    shared = {name: w if w.shape == network.shapes[name] else "its own" for name, w in given.items()}
    return Cohort(protocol, design, seed, 0, origin, traits, begun, coding, lineage(None, weights=shared))


def next_phase(
    earlier: Cohort,
    protocol: Protocol,
    epochs: int,
    lesions: Lesions = NO_LESIONS,
    lesion_seed: int = 0,
    restart: bool = False,
) -> Cohort:
    """The same subjects, from the weights that they ended with. All but the diverged learn again."""
    network, before, phase = protocol.network, earlier.protocol.network, earlier.phase + 1
    coding = _coding(earlier.coding, protocol)
    design = earlier.design.continued(
        [*protocol.numbers, ("lesion", lesions.shares)], earlier.protocol.numbers
    )
    kept = Kept(False, False) if restart or any(lesions) else _kept(earlier, protocol, design)
    shapes = [] if kept.state else jax.tree.leaves(_state_shapes(protocol, design))
    state_size = earlier.state_size if kept.state else sum(x.size for x in shapes)
    check_memory(protocol, design, epochs, earlier.float64, earlier.state_size + state_size)

    stems = design.members_in(earlier.design)
    traits, params, status, ran = take(
        (earlier.traits, earlier.params(), earlier.subjects.status, earlier.subjects.epoch), stems
    )
    origin, scaling, intact = earlier.origin, traits.scaling, traits.intact
    if network != before:
        _check_growth(before, network)
        start = design.by_cell(Start.of(network))
        drawn = draw_weights(network, earlier.seed, design.subjects, design.cells, start, str(phase))
        params = {name: _grown(name, params.get(name), new) for name, new in drawn.items()}
        origin, scaling, intact = _regrown(earlier, network, design, traits, start)
    intact = intact | lesions.applied(network, design, intact, lesion_seed, phase)

    state = take(earlier.subjects.learner.optimiser, stems) if kept.state else _blank(shapes, design)
    begun = _beginners(protocol, design, params, intact, state)
    begun.status[status == Status.DIVERGED] = Status.DIVERGED
    traits = traits._replace(
        age=traits.age + ran,
        rule_age=(traits.rule_age + ran) * kept.schedules,
        optimiser_age=(traits.optimiser_age + ran) * kept.state,
        scaling=scaling,
        intact=intact,
    )
    past = lineage(earlier, **lesions._asdict(), lesion_seed=lesion_seed, kept=tuple(kept))
    return Cohort(protocol, design, earlier.seed, phase, origin, traits, begun, coding, past)


def _kept(earlier: Cohort, protocol: Protocol, design: Design) -> Kept:
    before = earlier.protocol
    if protocol.rule is not before.rule:
        old, new = (rule_facts(each.rule, each.network) for each in (before, protocol))
        if first_difference(old, new):
            return Kept(schedules=False, state=False)
    # The state belongs to the last weights, which early stopping leaves for the best.
    if earlier.subjects.best is not None or not alike(protocol.network, before.network):
        return Kept(schedules=True, state=False)
    if _same_error_surface(protocol, before):
        return Kept(schedules=True, state=True)
    return Kept(schedules=True, state=not remembers_curvature(_state_shapes(protocol, design)))


def _same_error_surface(one: Protocol, another: Protocol) -> bool:
    def shaping(protocol: Protocol) -> tuple[Any, ...]:
        return protocol.frozen_weights, protocol.noise, protocol.patterns_per_update

    return shaping(one) == shaping(another) and alike(one.patterns, another.patterns)


def _coding(inherited: Coding | None, protocol: Protocol) -> Coding | None:
    """That of the training patterns, or else the one that the run had. All sets must agree with it."""
    if inherited and protocol.patterns.coding:
        inherited.check_agrees(protocol.patterns.coding)
    coding = protocol.patterns.coding or inherited
    for patterns in protocol.sets.values():
        if coding and patterns.coding:
            coding.check_agrees(patterns.coding)
    return coding


def _state_shapes(protocol: Protocol, design: Design) -> optax.OptState:
    """One member's optimiser, with the shapes of its arrays in place of the arrays."""
    rule = jax.tree.map(lambda x: x[0], design.by_cell(protocol.settings.rule))
    shapes, dtype = protocol.network.shapes, jnp.result_type(float)
    return initial_state.eval_shape(
        rule, {name: jax.ShapeDtypeStruct(x, dtype) for name, x in shapes.items()}
    )


def _blank(shapes: list[jax.ShapeDtypeStruct], design: Design) -> list[np.ndarray]:
    """Room for every member's optimiser. The loop fills it in as a subject begins."""
    return [np.zeros((design.members, *x.shape), x.dtype) for x in shapes]


def _beginners(
    protocol: Protocol, design: Design, params: Arrays, intact: Arrays, state: list[np.ndarray]
) -> Subject:
    def full(value: float, dtype: Any) -> Any:
        return np.full(design.members, value, dtype)

    params = {name: np.where(intact[name], w, 0) if name in intact else w for name, w in params.items()}
    best, dtype = None, jnp.result_type(float)
    if keeps_best(protocol.stop):
        best = Best(jax.tree.map(np.copy, params), full(np.inf, dtype), full(0, np.int32))
    return Subject(Learner(params, state), full(0, np.int32), full(0, np.int32), full(np.nan, dtype), best)


def _check_growth(before: Network, network: Network) -> None:
    """A later network must hold the earlier one, or trained weights would be lost or would change meaning."""
    if network.swept_sizes != before.swept_sizes:
        raise InputError("A layer's size can be swept only from the first phase on, and in the same way.")
    later = {p.name: p for p in network.projections}
    for old in before.projections:
        if (new := later.get(old.name)) is None:
            raise InputError(f"The new network has no projection {old.name}. To cut it, use run.lesion.")
        if not _extends(new, old):
            raise InputError(f"The projection {old.name} can grow, but not change its kind, mask or density.")
    for layer in before.layers:
        names, now = layer.unit_names, network[layer.name].unit_names
        if names and now and names != now[: len(names)]:
            raise InputError(f"New units go at the end of layer {layer.name!r}, after {list(names)}.")


def _extends(new: Projection, old: Projection) -> bool:
    if (kind_of(new.connection), new.density, new.tied) != (kind_of(old.connection), old.density, old.tied):
        return False
    shared = tuple(map(slice, np.minimum(old.connection.shape, new.connection.shape)))
    return np.array_equal(new.connection.exists[shared], old.connection.exists[shared])


def _regrown(
    earlier: Cohort, network: Network, design: Design, traits: Traits, start: Start
) -> tuple[Arrays, Arrays, Arrays]:
    """The origin, scaling and wiring for another network. New units are whole, and are not standardised."""
    sizes = {layer.name: (layer.size,) for layer in network.layers}
    origin = {n: _grown(n, x[None], np.zeros((1, *sizes[n])))[0] for n, x in earlier.origin.items()}
    scaling = {
        name: tuple(
            _grown(name, x, np.full((design.members, *sizes[name]), neutral, x.dtype))
            for x, neutral in zip(traits.scaling[name], (0, 1), strict=True)
        )
        for name in origin
    }
    whole = {
        n: np.ones((design.members, *shape), bool)
        for n, shape in (sizes | network.shapes).items()
        if n in traits.intact
    }
    new = whole | draw_wiring(network, earlier.seed, design.subjects, design.cells, start)
    return origin, scaling, {name: _grown(name, traits.intact.get(name), x) for name, x in new.items()}


def _grown(name: str, old: np.ndarray | None, new: np.ndarray) -> np.ndarray:
    """`new`, with `old` in its leading corner."""
    if old is not None:
        if old.ndim != new.ndim or np.greater(old.shape, new.shape).any():
            raise InputError(
                f"{name!r} can grow but not shrink or change form: {old.shape[1:]} to {new.shape[1:]}."
            )
        new[tuple(map(slice, old.shape))] = old
    return new


def _checked_weights(network: Network, subjects: int, given: Mapping[str, ArrayLike]) -> Arrays:
    if not isinstance(given, Mapping):
        raise InputError(f"weights must map names, from {list(network.shapes)}, to arrays.")
    weights = {name: as_numbers(f"weights {name!r}", values) for name, values in given.items()}
    for name, values in weights.items():
        check_name("array of weights", name, network.shapes)
        shape = network.shapes[name]
        if values.shape not in (shape, (subjects, *shape)):
            raise InputError(
                f"The weights {name!r} must be shaped {shape}, with a row for each receiving unit, or "
                f"{(subjects, *shape)} to give each subject its own; got {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"The weights {name!r} must be finite numbers.")
        check_float32(f"A weight in {name!r}", values)
    return weights
