"""The base of every part that a user can write: units, losses, learning signals and stopping criteria."""

import copy
import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr
from jaxtyping import PyTree

from jbp.errors import InputError
from jbp.settings import Sweep, first_values, has_sweep

TRACED = "_traced"  # once set on a part, the names of its attributes that are leaves
CODE = "_code"  # once set, the `fingerprint` of what it computes


class Part:
    """Every subclass is a pytree, with no decorator needed.

    Its leaves are the attributes that are floats, arrays of floats or `Sweep`s. They are traced, so other
    values compile nothing. Any other attribute, such as a whole number or a name, shapes the compiled code.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        jax.tree_util.register_pytree_node(cls, _flatten, _unflatten)


def numbers_of(part: Part) -> dict[str, Any]:
    """The attributes that are traced, by name."""
    attributes = attributes_of(part)
    if TRACED in attributes:
        return {name: attributes[name] for name in attributes[TRACED]}
    return {name: value for name, value in attributes.items() if _is_traced(value)}


def attributes_of(part: object) -> dict[str, Any]:
    """All but those that a cached property has worked out."""
    return {
        name: value
        for name, value in sorted(vars(part).items())
        if not isinstance(getattr(type(part), name, None), cached_property)
    }


def compiled_in[SomePart: Part](part: SomePart) -> SomePart:
    """A copy with no leaves. Its numbers are constants in compiled code, so a slope of 1 costs nothing."""
    constant = copy.copy(part)
    vars(constant)[TRACED] = ()
    return constant


def is_compiled_in(part: object) -> bool:
    return isinstance(part, Part) and vars(part).get(TRACED) == ()


def is_users(part: object) -> bool:
    return not type(part).__module__.startswith("jbp.")


def frozen_copy(part: Any) -> Any:
    """A user's part as it is now, so that later changes to it reach no run. Its sweeps get names."""
    if not is_users(part):
        return part
    kept = copy.copy(part)
    for name, value in vars(part).items():
        if isinstance(value, Sweep):
            vars(kept)[name] = value.named(name)
        elif isinstance(value, Part):
            vars(kept)[name] = frozen_copy(value)
        else:
            with suppress(TypeError):  # a module, say, cannot be copied
                vars(kept)[name] = copy.deepcopy(value)
    return kept


def tried_out[SomePart: Part](part: SomePart, trial: Callable[[SomePart], PyTree]) -> SomePart:
    """A `frozen_copy` that shares compiled code with other parts only if `trial` shows that they act alike.

    If its code needs the values of its attributes, as in `if self.gain > 1`, those are compiled in.
    """
    if not is_users(part):
        return part
    kept = frozen_copy(part)
    vars(kept).pop(CODE, None)
    try:
        code = fingerprint(trial, first_values(kept))
    except Exception as cause:  # a traced value may upset plain Python in any way
        if has_sweep(kept):
            raise InputError(
                f"{type(part).__name__} holds a Sweep, so it must use its attributes through jax.numpy "
                f"alone. It failed with: {str(cause).splitlines()[0]}"
            ) from cause
        kept = compiled_in(kept)
        code = uuid.uuid4().hex  # if it fails again, training will say why
        with suppress(Exception):
            code = fingerprint(trial, kept)
    vars(kept)[CODE] = code
    return kept


def fingerprint(function: Callable[..., PyTree], *arguments: PyTree) -> str:
    """A checksum of what a function computes, which changes if a global variable that it reads does."""
    # A new function, so not from a cache.
    traced = jax.make_jaxpr(lambda *given: function(*given))(*arguments)
    checksum = hashlib.sha256(str(traced).encode())
    for constant in _constants(traced):
        if not isinstance(constant, jax.core.Tracer):
            checksum.update(np.asarray(constant).tobytes())
    return checksum.hexdigest()


def _constants(jaxpr: Any) -> Iterator[Any]:
    """A jaxpr's arrays, which its text leaves out, and those of the functions that it calls."""
    yield from jaxpr.consts
    for equation in jaxpr.eqns:
        for value in jax.tree.leaves(equation.params):
            if isinstance(value, Jaxpr):
                yield from _constants(value)


@contextmanager
def compiling_user_code() -> Iterator[None]:
    try:
        yield
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as cause:
        raise InputError(
            "Your own code is compiled, so it needs jax.numpy in place of NumPy or math, and jnp.where in "
            "place of `if`."
        ) from cause


class _Blank:
    """A part without its leaves. Equal ones share compiled code."""

    def __init__(self, part: Part, leaves: tuple[str, ...]) -> None:
        others = {name: x for name, x in attributes_of(part).items() if name not in leaves}
        others[TRACED] = leaves
        self.part = copy.copy(part)
        vars(self.part).clear()
        vars(self.part).update(others)
        self.key = type(part), hashable(others)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Blank) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def _flatten(part: Part) -> tuple[Iterable[Any], _Blank]:
    numbers = numbers_of(part)
    return numbers.values(), _Blank(part, tuple(numbers))


def _unflatten(blank: _Blank, leaves: Iterable[Any]) -> Part:
    part = copy.copy(blank.part)
    vars(part).update(zip(vars(part)[TRACED], leaves, strict=True))
    return part


def _is_traced(value: object) -> bool:
    if isinstance(value, np.ndarray | jax.Array):
        return value.dtype.kind == "f"
    return isinstance(value, float | np.floating | Sweep | Part)


def hashable(value: Any) -> object:
    """A key that is equal for equal arrays, dictionaries and lists."""
    if isinstance(value, np.ndarray | jax.Array):
        return value.shape, value.dtype, np.asarray(value).tobytes()
    if isinstance(value, dict):
        return frozenset((key, hashable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    with suppress(TypeError):
        return type(value), value, hash(value)
    return id(value)
