"""Numeric settings: plain numbers, sweeps over several, and schedules that change with the epoch."""

import copy
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NoReturn, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from jbp.errors import InputError

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
RESULT_NAMES = {
    "subject", "epoch", "epochs", "pattern", "time", "unit", "set", "row", "layer", "bound", "status",
    "error", "accuracy", "pattern_error", "pattern_correct", "validation_error", "last_error", "best_epoch",
    "recorded_epoch",
}  # fmt: skip


@dataclass(frozen=True, init=False)
class Sweep:
    """Several values of one setting (a hyperparameter sweep), each tried on the same subjects.

    Results gain a dimension named after the setting, or `name`. Sweeps with different names are crossed;
    sweeps with the same name move together. If their values differ, each labels the dimension under its
    setting's name, such as "noise[hidden]".

    In place of a set of patterns, it takes a mapping from the names of conditions to their patterns. The
    dimension is then "condition" by default.

    Args:
        values: different numbers, or a mapping from the names of conditions to sets of patterns.
        name: the dimension's name in results. By default, the setting's.
    """

    values: tuple[Any, ...]
    name: str | None
    sets: tuple[Any, ...] = field(default=(), compare=False, repr=False)  # each condition's patterns

    def __init__(self, values: Iterable[float] | Mapping[str, Any], name: str | None = None) -> None:
        if isinstance(values, Mapping) and values and all(isinstance(key, str) for key in values):
            set_fields(self, values=tuple(values), name=name or "condition", sets=tuple(values.values()))
            return
        listed = _listed("A Sweep", values, "Sweep([0.1, 0.3])")
        if len(set(listed)) < len(listed):
            raise InputError(f"A Sweep's values label its cells, so they must differ; got {list(listed)}.")
        set_fields(self, values=listed, name=name)

    def named(self, default: str) -> Self:
        """With this name, unless it has one."""
        named = copy.copy(self)
        set_fields(named, name=self.name or default)
        return named

    def __rmul__(self, _: object) -> NoReturn:
        """The first thing that optax does with a learning rate."""
        raise InputError(
            f"A {type(self).__name__} cannot be multiplied: multiply its values first. To vary an optax "
            "optimiser's setting, give jbp the function that makes it: "
            "jbp.optimiser(optax.sgd, learning_rate=...)."
        )


@dataclass(frozen=True, init=False, repr=False)
class PerSubject(Sweep):
    """A value of one setting for each subject. It may stand wherever a `Sweep` of numbers may.

    Subject k gets `values[k]`, from a list or from a mapping by subjects' numbers, so every job of an array
    can pass them all. A list that is too short for that must have one for each subject, in order.

    Results gain a coordinate on "subject", named after the setting, or `name`.

    Args:
        values: a list of numbers, or a mapping from subjects' numbers to them.
        name: the coordinate's name in results. By default, the setting's.
    """

    subjects: tuple[int, ...] | None = None  # whose the values are, if they came by number

    def __init__(self, values: Iterable[float] | Mapping[int, float], name: str | None = None) -> None:
        subjects = None
        if isinstance(values, Mapping):
            subjects = tuple(check_count("A subject's number", k, least=0) for k in values)
            values = values.values()
        listed = _listed("PerSubject", values, "PerSubject([0.1, 0.7, 0.7])")
        set_fields(self, values=listed, name=name, subjects=subjects)

    def __repr__(self) -> str:
        return f"PerSubject(name={self.name!r})"  # merged runs keep the values in their design alone


@dataclass(frozen=True, init=False, repr=False)
class Free(Sweep):
    """A free parameter for `jbp.fit` to estimate.

    It may stand wherever a `Sweep` of numbers may, except for the size of a layer.

    Args:
        low: its least value. If this is above 0, the search is on a logarithmic scale.
        high: its greatest value.
        name: what the estimate is called; by default, after the setting. Settings of one name share a value.

    Examples:
        >>> Free(0.01, 10).at(np.array([0, 0.5, 1])).round(3).tolist()
        [0.01, 0.316, 10.0]
    """

    def __init__(self, low: float, high: float, name: str | None = None) -> None:
        bounds = tuple(checked("A bound of Free", x, sweep=False, signed=True) for x in (low, high))
        if not low < high:
            raise InputError(f"Free takes the least value and then the greatest; got {low:g} and {high:g}.")
        set_fields(self, values=bounds, name=name)

    def at(self, share: np.ndarray) -> np.ndarray:
        """The value that lies this share of the way from `low` to `high`."""
        low, high = self.values
        return np.clip(low * (high / low) ** share if low > 0 else low + (high - low) * share, low, high)

    def __repr__(self) -> str:
        return "Free({:g}, {:g})".format(*self.values)


def _listed(what: str, values: Any, example: str) -> tuple[float, ...]:
    is_list = isinstance(values, Iterable) and not isinstance(values, Mapping)
    listed = np.asarray(list(unmasked(values)) if is_list else values)
    if listed.ndim != 1 or not listed.size or listed.dtype.kind not in "iuf":
        raise InputError(f"{what} needs a list of numbers, such as {example}; got {values!r}.")
    return tuple(listed.tolist())


Number = float | Sweep
Traced = PyTree  # a `Number` as it was given, and one subject's value of it inside compiled code


@jax.tree_util.register_pytree_node_class
class Schedule:
    """A setting that changes in steps during training, such as a learning rate schedule.

    Args:
        steps: a mapping from the number of epochs completed to the value from then on. It must include 0.

    Examples:
        >>> rate = Schedule({0: 0.5, 20: 0.25})
        >>> float(rate(19)), float(rate(20))
        (0.5, 0.25)
    """

    def __init__(self, steps: Mapping[int, Any]) -> None:
        if not isinstance(steps, Mapping):
            raise InputError(
                f"A Schedule maps epochs to values, as in Schedule({{0: 0.5, 20: 0.25}}); got {steps!r}."
            )
        for start in steps:
            check_count("A Schedule's epoch", start, least=0)
        if 0 not in steps:
            raise InputError("A Schedule must say where it starts, as in Schedule({0: 0.5, 20: 0.25}).")
        self.steps = dict(sorted(steps.items()))

    def __call__(self, epoch: Array | int) -> Array:
        value = jnp.asarray(self.steps[0])
        for start, later in self.steps.items():
            value = jnp.where(epoch >= start, jnp.asarray(later), value)
        return value

    def __repr__(self) -> str:
        return f"Schedule({self.steps})"

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[int, ...]]:
        return tuple(self.steps.values()), tuple(self.steps)

    @classmethod
    def tree_unflatten(cls, starts: tuple[int, ...], values: Iterable[Any]) -> Self:
        return cls(dict(zip(starts, values, strict=True)))


def checked(name: str, setting: Any, *, sweep: bool = True, **bounds: Any) -> Any:
    """A float within the bounds that `checked_array` takes, or a sweep of such, named after the setting.

    Under a user's own `jit`, `vmap` or `grad`, a setting has no value to check.
    """
    if isinstance(setting, jax.core.Tracer):
        return setting
    if isinstance(setting, Sweep):
        if not sweep:
            raise InputError(f"{name} cannot be swept.")
        checked_array(name, setting.values, **bounds)
        return setting.named(name)
    if np.ndim(setting):
        hint = f" To compare several, pass jbp.Sweep({setting})." if sweep else ""
        raise InputError(f"{name} must be one number.{hint}")
    return float(checked_array(name, setting, **bounds))


def repeated(dim: str, repeats: int | None) -> Sweep | None:
    """A dimension along which only the random draws differ."""
    return None if repeats is None else Sweep(range(check_count("repeats", repeats, most=10**6)), dim)


def first_values(settings: PyTree) -> PyTree:
    """The settings of a sweep's first cell."""
    return jax.tree.map(lambda x: float(x.values[0]) if isinstance(x, Sweep) else x, settings)


def has_sweep(settings: PyTree) -> bool:
    return any(isinstance(leaf, Sweep) for leaf in jax.tree.leaves(settings))


def set_fields(frozen: object, **fields: object) -> None:
    """Give a frozen dataclass its checked values, while it is being made."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def checked_array(
    name: str,
    given: Any,
    *,
    signed: bool = False,
    positive: bool = False,
    below: float = math.inf,
    most: float = math.inf,
) -> np.ndarray:
    """Numbers that are finite even in float32, and 0 or more unless they are `signed`."""
    values = np.asarray(unmasked(given))
    if values.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a number; got {given!r}.")
    if (wrong := outside(abs(values) if signed else values, positive=positive, below=below, most=most)).any():
        lower = "a number" if signed else "above 0" if positive else "at least 0"
        upper = f"below {below:g}" if below < most else f"at most {most:g}" if most < below else "finite"
        raise InputError(f"{name} must be {lower} and {upper}; got {values[wrong].flat[0]:g}.")
    check_float32(name, values)
    return values.astype(float)


def outside(
    values: np.ndarray, *, positive: bool = False, below: float = math.inf, most: float = math.inf
) -> np.ndarray:
    """NaN is outside any bounds."""
    return ~((values > 0 if positive else values >= 0) & (values < below) & (values <= most))


def check_float32(name: str, values: np.ndarray) -> None:
    if (largest := float(abs(values).max(initial=0))) > LARGEST_FLOAT32:
        raise InputError(f"{name} is too large: {largest:g}, where float32 ends at {LARGEST_FLOAT32:.2g}.")


def unmasked(given: Any) -> Any:
    """`given`, with NaN for whatever a masked array hides. NumPy would convert the hidden values as data."""
    if isinstance(given, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in given):
        return [unmasked(row) for row in given]
    if not isinstance(given, np.ma.MaskedArray):
        return given
    if not np.ma.is_masked(given):
        return given.data
    return np.where(
        given.mask, np.nan, given.data if given.dtype.kind in "biuf" else given.data.astype(object)
    )


def check_label(what: str, name: object, reserved: Collection[str] = ()) -> None:
    """A name of the user's choosing, which will label results in memory and in a netCDF file."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[^/]*", name) or not name.isprintable():
        raise InputError(f"{what} needs a name that starts with a letter or digit and has no '/': {name!r}.")
    if name in reserved:
        raise InputError(f"{what} cannot be named {name!r}, which has another meaning in the results.")


def check_count(name: str, value: Any, *, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}.")
    return int(value)


def check_name(kind: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        close = get_close_matches(str(name), list(known), n=1)
        listed = ", ".join(map(repr, list(known)[:20])) + (", ..." if len(known) > 20 else "")
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"There is no {kind} {name!r}.{hint} The choices are {listed or 'none'}.")
