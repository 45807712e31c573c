"""How a phase of training begins: with new subjects, or with those of an earlier phase, perhaps lesioned."""

from collections.abc import Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jbp.data.patterns import as_numbers
from jbp.ensemble.codec import outline
from jbp.ensemble.cohort import Cohort, check_memory
from jbp.ensemble.design import Design
from jbp.ensemble.lesions import Lesions
from jbp.ensemble.loop import initial_state
from jbp.ensemble.protocol import Protocol
from jbp.ensemble.scaling import fit_scaling
from jbp.ensemble.state import Best, Status, Subject, Traits
from jbp.errors import InputError
from jbp.hardware.tiles import take
from jbp.learning.step import Learner
from jbp.learning.stopping import keeps_best
from jbp.network.graph import Network
from jbp.network.layers import Projection
from jbp.network.weights import Start, draw_weights, draw_wiring
from jbp.seeds import Stream, keys
from jbp.settings import check_float32, check_name

Arrays = dict[str, Any]


def first_phase(
    protocol: Protocol,
    design: Design,
    seed: int,
    given: Mapping[str, ArrayLike],
    standardise: bool | Collection[str],
) -> Cohort:
    network, subjects = protocol.network, design.subjects
    given = _checked_weights(network, len(subjects), given)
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
    traits = Traits(order_key, noise_key, young, young, scaling, intact)
    return Cohort(protocol, design, seed, 0, origin, traits, _beginners(protocol, design, params, intact))


def next_phase(
    earlier: Cohort, protocol: Protocol, epochs: int, lesions: Lesions, lesion_seed: int
) -> Cohort:
    """The same subjects, from the weights that they ended with. All but the diverged learn again."""
    network, before, phase = protocol.network, earlier.protocol.network, earlier.phase + 1
    design = earlier.design.continued((protocol.numbers, lesions.shares), earlier.protocol.numbers)
    check_memory(protocol, design, epochs, earlier.float64)
    subjects, traits, params = take(
        (earlier.subjects, earlier.traits, earlier.params()), design.members_in(earlier.design)
    )
    origin, scaling, intact = earlier.origin, traits.scaling, traits.intact
    if network != before:
        _check_growth(before, network)
        start = design.by_cell(Start.of(network))
        drawn = draw_weights(network, earlier.seed, design.subjects, design.cells, start, str(phase))
        params = {name: _grown(name, params.get(name), new) for name, new in drawn.items()}
        origin, scaling, intact = _regrown(earlier, network, design, traits, start)
    intact = intact | lesions.applied(network, design, intact, lesion_seed, phase)

    # What a rule has gathered about one error surface, such as Rprop's shrunken steps, misleads on another.
    same = all(getattr(protocol, part) is getattr(earlier.protocol, part) for part in ("rule", "patterns"))
    same &= network == before or outline(network) == outline(before)  # a user's units are never equal
    goes_on = same and not any(lesions) and subjects.best is None
    begun = _beginners(protocol, design, params, intact, subjects.learner.optimiser if goes_on else None)
    begun.status[subjects.status == Status.DIVERGED] = Status.DIVERGED
    rule_age = (traits.rule_age + subjects.epoch) * goes_on
    traits = traits._replace(
        age=traits.age + subjects.epoch, rule_age=rule_age, scaling=scaling, intact=intact
    )
    return Cohort(protocol, design, earlier.seed, phase, origin, traits, begun)


def _beginners(
    protocol: Protocol, design: Design, params: Arrays, intact: Arrays, state: Any = None
) -> Subject:
    def full(value: float, dtype: Any, shape: tuple[int, ...] = ()) -> Any:
        shape = design.members, *shape
        return np.full(shape, value, dtype) if value else np.zeros(shape, dtype)  # zeros are never written

    params = {name: np.where(intact[name], w, 0) if name in intact else w for name, w in params.items()}
    if state is None:  # only its shapes are needed here: the loop fills it in as a subject begins
        one = jax.tree.map(lambda x: x[0], (design.by_cell(protocol.settings.rule), params))
        state = [full(0, x.dtype, x.shape) for x in jax.tree.leaves(initial_state.eval_shape(*one))]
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
    if (type(new.connection), new.density, new.tied) != (type(old.connection), old.density, old.tied):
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
