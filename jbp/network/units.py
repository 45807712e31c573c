"""Activation functions y = φ(v), each beside its hand-derived derivative."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbp.errors import InputError
from jbp.parts import Part, compiled_in
from jbp.settings import check_name, checked, set_fields

Activity = Float[Array, "... unit"]
EDGE = 0.001  # of a unit's range: `inverse` keeps this far from its ends, which no finite field reaches


class Unit(Part, ABC):
    """A kind of neuron. Subclass it with `__call__` and `derivative`, then try `jbp.check_gradients`.

    It is a pytree: attributes that are floats can be swept, and other values of them compile nothing.
    """

    @abstractmethod
    def __call__(self, v: Activity) -> Activity:
        """The output y = φ(v) for the local field v."""

    def derivative(self, v: Activity, y: Activity) -> Activity:
        """φ'(v), written in terms of v or y, whichever is simpler."""
        raise NotImplementedError(f"{type(self).__name__} must define derivative(v, y) to be trained.")

    def backward(self, v: Activity, y: Activity, signal: Activity) -> Activity:
        """Carry an error signal from the output back to the field. Override it if units interact."""
        return self.derivative(v, y) * signal

    def inverse(self, y: Activity) -> Activity:
        """A field that gives this output. Only soft clamps and layers that integrate their input need it."""
        raise NotImplementedError(f"{type(self).__name__} must define inverse(y).")

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and highest output, between which targets must lie."""
        return -math.inf, math.inf


@dataclass(frozen=True)
class Logistic(Unit):
    """φ(v) = 1 / (1 + exp(-a v)), with a the slope; φ' = a y (1 - y)."""

    slope: float = 1.0

    def __post_init__(self) -> None:
        set_fields(self, slope=checked("slope", self.slope, positive=True))

    def __call__(self, v: Activity) -> Activity:
        return jax.nn.sigmoid(self.slope * v)

    def derivative(self, v: Activity, y: Activity) -> Activity:
        return self.slope * y * (1 - y)

    def inverse(self, y: Activity) -> Activity:
        return _logit(y) / self.slope

    @property
    def range(self) -> tuple[float, float]:
        return 0, 1


@dataclass(frozen=True)
class Tanh(Unit):
    """φ(v) = a tanh(b v); φ' = (b / a) (a - y) (a + y)."""

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        set_fields(self, a=checked("a", self.a, positive=True), b=checked("b", self.b, positive=True))

    def __call__(self, v: Activity) -> Activity:
        return self.a * jnp.tanh(self.b * v)

    def derivative(self, v: Activity, y: Activity) -> Activity:
        return self.b / self.a * (self.a - y) * (self.a + y)

    def inverse(self, y: Activity) -> Activity:
        return _logit((1 + y / self.a) / 2) / (2 * self.b)

    @property
    def range(self) -> tuple[float, float]:
        return -self.a, self.a


@dataclass(frozen=True)
class Linear(Unit):
    """φ(v) = v; φ' = 1."""

    def __call__(self, v: Activity) -> Activity:
        return v

    def derivative(self, v: Activity, y: Activity) -> Activity:
        return jnp.ones_like(v)

    def inverse(self, y: Activity) -> Activity:
        return y


@dataclass(frozen=True)
class ReLU(Unit):
    """φ(v) = max(v, 0); φ' = 1 where v > 0, and 0 elsewhere."""

    def __call__(self, v: Activity) -> Activity:
        return jax.nn.relu(v)

    def derivative(self, v: Activity, y: Activity) -> Activity:
        return (y > 0).astype(y.dtype)

    def inverse(self, y: Activity) -> Activity:
        return y

    @property
    def range(self) -> tuple[float, float]:
        return 0, math.inf


@dataclass(frozen=True)
class Softmax(Unit):
    """y_j = exp(v_j) / Σ_k exp(v_k); ∂y_k/∂v_j = y_k ([j = k] - y_j)."""

    def __call__(self, v: Activity) -> Activity:
        return jax.nn.softmax(v, axis=-1)

    def backward(self, v: Activity, y: Activity, signal: Activity) -> Activity:
        return y * (signal - jnp.sum(y * signal, axis=-1, keepdims=True))

    def inverse(self, y: Activity) -> Activity:
        return jnp.log(jnp.maximum(y, EDGE))

    @property
    def range(self) -> tuple[float, float]:
        return 0, 1


@dataclass(frozen=True)
class Threshold(Unit):
    """φ(v) = 1 where v ≥ 0, and 0 elsewhere; the threshold θ is minus the bias.

    φ' = 0, so backprop cannot teach these units: that takes the perceptron rule.
    """

    def __call__(self, v: Activity) -> Activity:
        return (v >= 0).astype(v.dtype)

    def derivative(self, v: Activity, y: Activity) -> Activity:
        return jnp.zeros_like(v)

    @property
    def range(self) -> tuple[float, float]:
        return 0, 1


def _logit(y: Activity) -> Activity:
    y = jnp.clip(y, EDGE, 1 - EDGE)
    return jnp.log(y / (1 - y))


UNITS: dict[str, type[Unit]] = {
    kind.__name__.lower(): kind for kind in (Logistic, Tanh, Linear, ReLU, Softmax, Threshold)
}


def as_unit(unit: Unit | str) -> Unit:
    if isinstance(unit, Unit):
        return unit
    if isinstance(unit, type) and issubclass(unit, Unit):
        raise InputError(f"Pass a unit, not its class: {unit.__name__}().")
    check_name("unit", unit, UNITS)
    return compiled_in(UNITS[unit]())
