"""A back end's job as graphs: its functions of one member, traced on their arguments' leaves."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.tree_util import PyTreeDef
from jaxtyping import Array, PyTree

from jbp.backends.interface import Program, Unsupported
from jbp.backends.kernel.graph import Graph, graph_of

Forms = tuple[jax.ShapeDtypeStruct, ...]


@dataclass(frozen=True, eq=False)
class Function:
    """`graph` takes the leaves of (shared, own), and gives those of a result with this `structure`."""

    graph: Graph
    structure: PyTreeDef


@dataclass(frozen=True, eq=False)
class Steps:
    """Each graph takes the shared leaves, then the own, and then the state's."""

    prepare: Graph  # gives the own leaves that the others use, the state's, and whether it is running
    step: Graph  # gives the state's leaves, whether it is running, and the report
    observe: Function
    state_count: int


def forms(leaves: Sequence[np.ndarray], first_axis: int) -> Forms:
    return tuple(jax.ShapeDtypeStruct(x.shape[first_axis:], x.dtype) for x in leaves)


@lru_cache(maxsize=128)
def function(
    mapped: Callable[[PyTree, PyTree], PyTree], structure: PyTreeDef, leaves: Forms, key: Hashable
) -> Function:
    """`key` holds whatever else the trace depends on."""
    closed, result = _traced(lambda *given: mapped(*structure.unflatten(given)), *leaves)
    return Function(graph_of(closed), jax.tree.structure(result))


@lru_cache(maxsize=128)
def steps(
    program: Program,
    structures: tuple[PyTreeDef, PyTreeDef],
    leaves: tuple[Forms, Forms],
    reported: tuple[str, ...],
    key: Hashable,
) -> Steps:
    """`structures` and `leaves` are those of (shared, own), and of the state."""
    shared, own = structures[0].unflatten(leaves[0])
    shared_count = len(jax.tree.leaves(shared))

    def prepare(shared: PyTree, own: PyTree, state: PyTree) -> tuple[PyTree, PyTree, Array]:
        own, state = program.prepare(shared, own, state)
        return own, state, program.is_running(state)

    def step(shared: PyTree, own: PyTree, state: PyTree) -> tuple[PyTree, Array, list[Array]]:
        state, report = program.step(shared, own, state)
        return state, program.is_running(state), [report[name] for name in reported]

    preparing, (own, state, _) = _traced(prepare, shared, own, structures[1].unflatten(leaves[1]))
    stepped, (after, *_) = _traced(step, shared, own, state)
    if any(forms(jax.tree.leaves(x), 0) != leaves[1] for x in (state, after)):
        raise Unsupported("a state that changes its shape or type")  # it is updated in place
    stepping = graph_of(stepped)
    observing, observed = _traced(lambda *given: program.observe(*given), shared, own, state)
    graphs = stepping, graph_of(observing)
    state_count = len(leaves[1])
    places = range(shared_count, len(stepping.inputs) - state_count)
    used = stepping.used() | graphs[1].used()
    wanted = [any(graph.inputs[n] in used for graph in graphs) for n in places]
    kept = [True] * shared_count + wanted + [True] * state_count
    stepping, observing = (replace(graph, inputs=list(compress(graph.inputs, kept))) for graph in graphs)
    preparing = graph_of(preparing).only(wanted + [True] * (state_count + 1))
    return Steps(preparing, stepping, Function(observing, jax.tree.structure(observed)), state_count)


def _traced(function: Callable[..., PyTree], *arguments: PyTree) -> tuple[Any, PyTree]:
    traced = jax.jit(function).trace(*arguments)
    return traced.lojax.jaxpr, traced.out_info  # `traced.jaxpr` keeps some functions whole
