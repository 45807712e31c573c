"""A jaxpr as the compiler wants it: calls written out in place, and nothing that no result needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

from jbp.backends.interface import Unsupported

CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2")
IDENTITIES = ("copy", "stop_gradient", "optimization_barrier", "name")
CHAINS = {"softplus_excess": ("abs", "neg", "exp", "log1p")}  # the costly part of softplus and logaddexp
DTYPES = {np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}  # noqa: SIM905

Shape = tuple[int, ...]


@dataclass(eq=False)
class Variable:
    shape: Shape
    dtype: np.dtype
    constant: np.ndarray | None = None


class Operation(NamedTuple):
    name: str  # of JAX's primitive
    params: dict[str, Any]
    inputs: list[Variable]
    outputs: list[Variable]
    bodies: tuple[Graph, ...] = ()  # of a loop or a branch


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: list[Variable]
    operations: list[Operation]
    outputs: list[Variable]

    def used(self) -> set[Variable]:
        return {x for operation in self.operations for x in operation.inputs}.union(self.outputs)

    def walk(self) -> Iterator[Operation]:
        """Every operation, in loops and branches too."""
        for operation in self.operations:
            yield operation
            for body in operation.bodies:
                yield from body.walk()

    def constants(self) -> list[Variable]:
        """Those that have more than one element, in loops and branches too."""
        graphs = [self, *(body for operation in self.walk() for body in operation.bodies)]
        read = [x for operation in self.walk() for x in operation.inputs] + [
            x for g in graphs for x in g.outputs
        ]
        return [x for x in read if x.constant is not None and x.constant.size > 1]

    def only(self, wanted: Sequence[bool]) -> Graph:
        """With just the `wanted` outputs, and the operations that lead to them."""
        outputs = list(compress(self.outputs, wanted))
        live = set(outputs)
        needed = []
        for operation in reversed(self.operations):
            if not live.isdisjoint(operation.outputs):
                needed.append(_trimmed_scan(operation, live) if operation.name == "scan" else operation)
                live.update(needed[-1].inputs)
        return Graph(self.inputs, needed[::-1], outputs)


def graph_of(jaxpr: Any) -> Graph:
    if jaxpr.effects:  # such as jax.debug.print
        raise Unsupported("side effects")
    inputs = [_variable(aval) for aval in jaxpr.in_avals]
    operations: list[Operation] = []
    outputs = _inline(jaxpr, inputs, operations)
    return Graph(inputs, _shortened(operations), outputs).only([True] * len(outputs))


def carried_count(scan: Operation) -> int:
    """How many of a scan's outputs are carried, and not stacked."""
    return sum(a.shape == b.shape for a, b in zip(scan.bodies[0].outputs, scan.outputs, strict=True))


def unstacked_count(scan: Operation) -> int:
    """How many of a scan's inputs its body takes whole: the fixed ones, and then the carried."""
    return sum(a.shape == b.shape for a, b in zip(scan.bodies[0].inputs, scan.inputs, strict=True))


def _inline(jaxpr: Any, inputs: list[Variable], operations: list[Operation]) -> list[Variable]:
    constants = [_variable(v.aval, x) for v, x in zip(jaxpr.constvars, jaxpr.consts, strict=True)]
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

    def read(atom: Any) -> Variable:
        return _variable(atom.aval, atom.val) if isinstance(atom, Literal) else known[atom]

    for equation in jaxpr.eqns:
        name = equation.primitive.name
        params = equation.params
        given = list(map(read, equation.invars))
        if name in CALLS:
            results = _inline(params.get("jaxpr") or params["call_jaxpr"], given, operations)
        elif name == "scan" and params["length"] == 1:
            results = _inline_one_pass(equation, given, operations)
        elif name in IDENTITIES:
            results = given
        else:
            results = [_variable(v.aval) for v in equation.outvars]
            operations.append(
                Operation(name, params, given, results, tuple(map(graph_of, _bodies(name, params))))
            )
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _inline_one_pass(scan: Any, given: list[Variable], operations: list[Operation]) -> list[Variable]:
    """A scan of length 1, as in a stream, is its body, with an axis of length 1 taken off and put back."""

    def shaped(x: Variable, aval: Any) -> Variable:
        if x.shape == aval.shape:
            return x
        operations.append(Operation("squeeze", {}, [x], [_variable(aval)], ()))
        return operations[-1].outputs[0]

    body = scan.params["jaxpr"]
    results = _inline(body, list(map(shaped, given, body.in_avals, strict=True)), operations)
    return [shaped(x, v.aval) for x, v in zip(results, scan.outvars, strict=True)]


def _shortened(operations: list[Operation]) -> list[Operation]:
    """With each of the `CHAINS` as one operation. Its links are left for whatever else reads them."""
    makers = {x: operation for operation in operations for x in operation.outputs}

    def shortened(last: Operation) -> Operation:
        for name, links in CHAINS.items():
            x = last.outputs[0]
            for link in reversed(links):
                if x not in makers or makers[x].name != link:
                    break
                [x] = makers[x].inputs
            else:
                return Operation(name, {}, [x], last.outputs)
        return last

    return [shortened(operation) for operation in operations if operation.outputs]


def _bodies(name: str, params: dict[str, Any]) -> Sequence[Any]:
    match name:
        case "scan":
            return [params["jaxpr"]]
        case "while":
            return [params["cond_jaxpr"], params["body_jaxpr"]]
        case "cond":
            return params["branches"]
    return []


def _variable(aval: Any, value: Any = None) -> Variable:
    if getattr(aval, "dtype", None) not in DTYPES or 0 in aval.shape:
        raise Unsupported(f"an array of {aval}")
    return Variable(aval.shape, aval.dtype, None if value is None else np.asarray(value, aval.dtype))


def _trimmed_scan(scan: Operation, live: set[Variable]) -> Operation:
    """Without the stacked outputs that nothing reads, and the inputs that only they needed."""
    carried = carried_count(scan)
    wanted = [n < carried or x in live for n, x in enumerate(scan.outputs)]
    body = scan.bodies[0].only(wanted)
    unstacked = unstacked_count(scan)
    used = body.used().union(body.inputs[unstacked - carried : unstacked])
    kept = [x in used for x in body.inputs]
    return scan._replace(
        inputs=list(compress(scan.inputs, kept)),
        outputs=list(compress(scan.outputs, wanted)),
        bodies=(replace(body, inputs=list(compress(body.inputs, kept))),),
    )
