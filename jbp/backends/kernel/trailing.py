"""`vmap` that keeps the mapped axis last, where the CPU's vector lanes are.

`jax.vmap` moves the mapped axis to the front at every broadcast, product and loop, which leaves a tiny
layer's two or three units in the lanes. Here a function is traced once and replayed one operation at a time.
The operations that would move the axis have a rule below; every other one goes through `jax.vmap`, so any
unit, loss or optimiser gives the right answer.
"""

import math
import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal
from jaxtyping import Array

from jbp.backends.interface import Unsupported


class Arithmetic(NamedTuple):
    contract: Callable[[str, Array, Array], Array]  # an einsum of two arrays
    store: Callable[[Array], Array]  # applied to a value whose every element is about to be used many times
    total: Callable[[Array], Array] | None = None  # a sum along the last axis, where no lanes are
    batch: int | None = None  # under jax.named_scope(BATCH_SCOPE), an axis of this length is stored innermost


BROADCASTING = {
    "add", "add_any", "and", "atan2", "clamp", "div", "eq", "ge", "gt", "le", "lt", "max", "min", "mul", "ne",
    "or", "pow", "rem", "select_n", "shift_left", "shift_right_logical", "sub", "xor",
}  # fmt: skip
UNARY = {
    "abs", "convert_element_type", "exp", "integer_pow", "log", "log1p", "logistic", "neg", "not", "sign",
    "sqrt", "square", "tanh",
}  # fmt: skip
BATCH_SCOPE = "batch"
REDUCING = {"reduce_sum", "reduce_max"}
FEW_ROWS = 16  # in a table this short, testing every row beats a gather, which is not vectorised
VIEWS = {"broadcast_in_dim", "reshape", "slice", "squeeze"}
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def map_last(function: Callable[..., Any], arithmetic: Arithmetic, shared: Any, mapped: Any) -> Any:
    """`vmap(function, in_axes=(None, -1), out_axes=-1)(shared, mapped)`, in this `arithmetic`.

    If `mapped` holds no arrays, only the arithmetic changes.
    """
    lanes = [leaf.shape[-1] for leaf in jax.tree.leaves(mapped)][:1]
    one = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[:-1], leaf.dtype), mapped)
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(shared, one)
    if closed.effects:
        raise Unsupported
    results = _Replay(arithmetic).body(closed, jax.tree.leaves((shared, mapped)))
    results = [
        _spread(x, like.shape, lanes) for x, like in zip(results, jax.tree.leaves(shapes), strict=True)
    ]
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


class _Replay:
    """Evaluates jaxprs. A value with one axis more than its variable is mapped, along its last."""

    def __init__(self, arithmetic: Arithmetic, in_batch: bool = False) -> None:
        self.arithmetic = arithmetic
        self.in_batch = in_batch
        self.in_memory: dict[int, tuple[Any, Any]] = {}  # by identity: a value, and the copy to read instead

    def body(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        """A whole function or a loop's body. Its arguments are in memory, and what it stores stays inside."""
        inner = _Replay(self.arithmetic, self.in_batch)
        return inner.call(closed, inner.settled(arguments))

    def call(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = closed.jaxpr
        given = [*self.settled(closed.consts), *arguments]
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

        def read(atom: Any) -> Any:
            value = atom.val if isinstance(atom, Literal) else values[atom]
            return self.in_memory.get(id(value), (value, value))[1]

        inherited = self.in_batch
        for equation in jaxpr.eqns:
            self.in_batch = inherited or BATCH_SCOPE in str(equation.source_info.name_stack).split("/")
            operands = [read(atom) for atom in equation.invars]
            results = self.apply(equation, operands)
            name = equation.primitive.name
            if name in ("scan", "while") or (name in VIEWS and id(operands[0]) in self.in_memory):
                self.settled(results)
            values.update(zip(equation.outvars, results, strict=True))
        self.in_batch = inherited
        return [read(atom) for atom in jaxpr.outvars]

    def settled(self, values: Sequence[Any]) -> Sequence[Any]:
        self.in_memory |= {id(value): (value, value) for value in values}
        return values

    def stored(self, value: Any) -> Any:
        if id(value) not in self.in_memory:
            self.in_memory[id(value)] = value, *self.settled([self.arithmetic.store(value)])
        return self.in_memory[id(value)][1]

    def apply(self, equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        name = equation.primitive.name
        params = equation.params
        mapped = [jnp.ndim(x) > len(_shape(atom)) for x, atom in zip(operands, equation.invars, strict=True)]
        lanes = [x.shape[-1] for x, is_mapped in zip(operands, mapped, strict=True) if is_mapped][:1]
        if name in CALLS:
            return self.call(params[CALLS[name]], operands)
        if (
            self.in_batch
            and name in BROADCASTING | UNARY
            and self.arithmetic.batch in _shape(equation.outvars[0])
        ):
            return [_with_axis_innermost(equation, operands, self.arithmetic.batch)]
        if name == "optimization_barrier":
            return [self.stored(x) for x in operands]
        if name == "dot_general":
            return [self.arithmetic.contract(_specification(equation, mapped), *map(self.stored, operands))]
        if name == "reduce_sum" and not lanes and self.arithmetic.total and (kept := _leading(equation)):
            sums = self.arithmetic.total(operands[0].reshape(*kept, -1))
            return [sums.reshape(_shape(equation.outvars[0]))]
        if name in ("gather", "dynamic_slice") and mapped[1] and _picks_from_few_rows(equation):
            return [self.stored(_picked_by_select(equation, operands[0], operands[1], lanes))]
        if name == "scan":
            return self.scan(equation, operands, lanes)
        if name == "while" and lanes:
            return self.loop(equation, operands, lanes)
        if name == "cond" and mapped[0]:  # as under vmap, every branch runs and each lane takes its own
            branches = [self.call(branch, operands[1:]) for branch in params["branches"]]
            return _select(equation, operands[0], branches, lanes)
        if lanes and (name in BROADCASTING or name in REDUCING):
            # Fused in, an operand would be redone for each use, or make a sum's loop too large to vectorise.
            size = math.prod((*_shape(equation.outvars[0]), *lanes))
            operands = [
                self.stored(x) if m and x.size != size else x for x, m in zip(operands, mapped, strict=True)
            ]
        result = _mapped_operation(equation, operands, mapped, lanes)
        return result if equation.primitive.multiple_results else [result]

    def scan(self, equation: JaxprEqn, operands: list[Any], lanes: list[int]) -> list[Any]:
        # Stacked inputs and outputs have one axis more outside the loop than inside. Counting them this way
        # avoids the scan's own parameters, which differ between versions of JAX.
        body, length, reverse = (equation.params[name] for name in ("jaxpr", "length", "reverse"))
        inner = body.jaxpr
        carried = sum(_shape(a) == _shape(b) for a, b in zip(inner.outvars, equation.outvars, strict=True))
        unstacked = sum(_shape(a) == _shape(b) for a, b in zip(inner.invars, equation.invars, strict=True))
        constants = operands[: unstacked - carried]
        start = operands[unstacked - carried : unstacked]

        def iterate(carry: list[Array], slices: list[Array]) -> tuple[list[Array], list[Array]]:
            results = self.body(body, [*constants, *carry, *slices])
            return _carry(equation, results[:carried], lanes), results[carried:]

        start = _carry(equation, start, lanes)
        end, stacked = jax.lax.scan(iterate, start, operands[unstacked:], length=length, reverse=reverse)
        return [*end, *stacked]

    def loop(self, equation: JaxprEqn, operands: list[Any], lanes: list[int]) -> list[Any]:
        """A while loop that goes on until every lane is done, holding those that are."""
        params = equation.params
        first = params["cond_nconsts"]
        second = params["cond_nconsts"] + params["body_nconsts"]

        def going(carry: list[Any]) -> Array:
            return _spread(self.body(params["cond_jaxpr"], [*operands[:first], *carry])[0], (), lanes)

        def iterate(carry: list[Any]) -> list[Any]:
            advanced = self.body(params["body_jaxpr"], [*operands[first:second], *carry])
            return _select(equation, self.arithmetic.store(going(carry)), [carry, advanced], lanes)

        start = _carry(equation, operands[second:], lanes)
        return jax.lax.while_loop(lambda carry: going(carry).any(), iterate, start)


def _mapped_operation(equation: JaxprEqn, operands: list[Any], mapped: list[bool], lanes: list[int]) -> Any:
    name = equation.primitive.name
    params = equation.params
    bind = partial(equation.primitive.bind, **equation.primitive.get_bind_params(params))
    if not lanes:
        return bind(*operands)
    if name in BROADCASTING:
        shape = _shape(equation.outvars[0])
        return bind(*(_spread(x, shape, lanes, m) for x, m in zip(operands, mapped, strict=True)))
    if name == "broadcast_in_dim":
        axes = (*params["broadcast_dimensions"], len(params["shape"]))
        return jax.lax.broadcast_in_dim(operands[0], (*params["shape"], *lanes), axes)
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        return operands[0].reshape(*_shape(equation.outvars[0]), *lanes)
    if name == "transpose":
        return operands[0].transpose(*params["permutation"], len(params["permutation"]))
    return jax.vmap(bind, in_axes=[-1 if m else None for m in mapped], out_axes=-1)(*operands)


def _with_axis_innermost(elementwise: JaxprEqn, operands: list[Any], length: Any) -> Array:
    """XLA cancels the transposes between such operations, and folds the others into products and sums."""
    axis = _shape(elementwise.outvars[0]).index(length)
    turned = [jnp.moveaxis(x, axis, -1) if jnp.ndim(x) else x for x in operands]
    return jnp.moveaxis(_mapped_operation(elementwise, turned, [], []), -1, axis)


def _picks_from_few_rows(equation: JaxprEqn) -> bool:
    """Whether it is `table[rows]` for a short table."""
    table, rows = map(_shape, equation.invars[:2])
    if table[0] > FEW_ROWS or equation.params["slice_sizes"] != (1, *table[1:]):
        return False
    if equation.primitive.name == "dynamic_slice":
        return True
    numbers = equation.params["dimension_numbers"]
    return (
        equation.params["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS
        and numbers.start_index_map == numbers.collapsed_slice_dims == (0,)
        and numbers.offset_dims == tuple(range(len(rows) - 1, len(rows) + len(table) - 2))
    )


def _picked_by_select(equation: JaxprEqn, table: Array, rows: Array, lanes: list[int]) -> Array:
    table_shape = _shape(equation.invars[0])
    if table.ndim == len(table_shape):
        table = table[..., None]
    rows = rows.reshape(*rows.shape[:-2], *[1] * (len(table_shape) - 1), *lanes)
    picked = jnp.broadcast_to(table[0], (*_shape(equation.outvars[0]), *lanes))
    for row in range(1, len(table)):
        picked = jnp.where(rows >= row, table[row], picked)
    return picked


def _carry(loop: JaxprEqn, values: Sequence[Any], lanes: list[int]) -> list[Array]:
    """A loop's state, mapped throughout so that its shapes cannot change from one turn to the next."""
    return [_spread(x, _shape(atom), lanes) for x, atom in zip(values, loop.outvars, strict=False)]


def _select(equation: JaxprEqn, which: Array, choices: list[list[Any]], lanes: list[int]) -> list[Array]:
    """For each of the equation's results, each lane's choice."""
    shapes = map(_shape, equation.outvars)
    return [
        jax.lax.select_n(
            _spread(which, shape, lanes, mapped=True), *(_spread(x, shape, lanes) for x in options)
        )
        for shape, *options in zip(shapes, *choices, strict=True)
    ]


def _leading(total: JaxprEqn) -> tuple[int, ...] | None:
    """The size of what a sum keeps, if it runs over the last axes."""
    kept = _shape(total.outvars[0])
    return (math.prod(kept),) if min(total.params["axes"], default=0) >= len(kept) else None


def _specification(equation: JaxprEqn, mapped: list[bool]) -> str:
    """A dot_general as an einsum, with the mapped axis, Z, last."""
    (left_summed, right_summed), (left_batch, right_batch) = equation.params["dimension_numbers"]
    letters = iter(string.ascii_lowercase)
    left, right = ([next(letters) for _ in _shape(atom)] for atom in equation.invars)
    for i, j in zip((*left_summed, *left_batch), (*right_summed, *right_batch), strict=True):
        right[j] = left[i]
    out = [left[i] for i in left_batch] + [a for a in left + right if (a in left) != (a in right)]
    left_z, right_z, out_z = ("Z" if is_mapped else "" for is_mapped in (*mapped, any(mapped)))
    return f"{''.join(left)}{left_z},{''.join(right)}{right_z}->{''.join(out)}{out_z}"


def _spread(x: Any, shape: tuple[int, ...], lanes: list[int], mapped: bool | None = None) -> Array:
    """`x` at the full size of `shape` plus the lanes."""
    full = (*shape, *lanes)
    rank = jnp.ndim(x)
    if jnp.shape(x) == full and mapped is not False:
        return x
    if mapped is None:
        mapped = rank > len(shape)
    return jax.lax.broadcast_in_dim(x, full, [*range(rank - 1), len(shape)] if mapped else range(rank))


def _shape(atom: Any) -> tuple[int, ...]:
    return atom.aval.shape
