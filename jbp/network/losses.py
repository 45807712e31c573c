"""Error measures E(y, d), each beside its hand-derived derivative. A NaN target is a don't-care."""

import copy
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jbp.errors import InputError
from jbp.network.units import Activity, Logistic, Softmax, Unit
from jbp.parts import Part, compiled_in
from jbp.settings import check_name, checked, set_fields

LEAST_OUTPUT = 1e-7


class Loss(Part):
    """Base class for loss functions. Subclass it with `error` and `derivative`; try `jbp.check_gradients`.

    An output within `radius` of its target has no error; further off, the target moves `radius` towards it.
    Like a unit, a loss is a pytree whose floats can be swept.
    """

    radius: float = 0.0

    def error(self, y: Activity, d: Activity) -> Activity:
        """Compute each unit's error E(y, d). A subclass must define it.

        Args:
            y: the outputs, shaped (..., unit).
            d: the targets, shaped like `y` and free of NaN.

        Returns:
            An array shaped like `y`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define error(y, d).")

    def derivative(self, y: Activity, d: Activity) -> Activity:
        """Compute ∂E/∂y for each unit. A subclass must define it.

        Args:
            y: the outputs, shaped (..., unit).
            d: the targets, shaped like `y` and free of NaN.

        Returns:
            An array shaped like `y`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define derivative(y, d).")

    def energy(self, unit: Unit, v: Activity, y: Activity, targets: Activity) -> Activity:
        """Compute each unit's share of the loss, where y = φ(v). Override it if the loss needs v.

        Args:
            unit: the output layer's activation function.
            v: the net inputs, shaped (..., unit).
            y: the outputs, shaped (..., unit).
            targets: shaped like `y`, with NaN for a don't-care.

        Returns:
            An array shaped like `y`.
        """
        return self.output_energy(unit, y, targets)

    def local_gradient(self, unit: Unit, v: Activity, y: Activity, targets: Activity) -> Activity:
        """Compute the output layer's local gradient, δ = -∂E/∂v = -φ'(v) ∂E/∂y (Eq. 14).

        Args:
            unit: the output layer's activation function.
            v: the net inputs, shaped (..., unit).
            y: the outputs, shaped (..., unit).
            targets: shaped like `y`, with NaN for a don't-care.

        Returns:
            An array shaped like `y`.
        """
        return unit.backward(v, y, self.blame(unit, y, targets))

    def output_energy(self, unit: Unit, y: Activity, targets: Activity) -> Activity:
        """Compute each unit's loss from its output alone, allowing for don't-cares and the radius.

        Args:
            unit: the output layer's activation function.
            y: the outputs, shaped (..., unit).
            targets: shaped like `y`, with NaN for a don't-care.

        Returns:
            An array shaped like `y`.
        """
        d, counts = self.desired(y, targets)
        return jnp.where(counts, self.error(y, d), 0)

    def blame(self, unit: Unit, y: Activity, targets: Activity) -> Activity:
        """Compute the error signal -∂E/∂y, allowing for don't-cares and the radius.

        Args:
            unit: the output layer's activation function.
            y: the outputs, shaped (..., unit).
            targets: shaped like `y`, with NaN for a don't-care.

        Returns:
            An array shaped like `y`.
        """
        d, counts = self.desired(y, targets)
        return jnp.where(counts, -self.derivative(y, d), 0)

    def desired(self, y: Activity, targets: Activity) -> tuple[Activity, Bool[Array, "... unit"]]:
        """Apply don't-cares and the radius to the targets.

        Args:
            y: the outputs, shaped (..., unit).
            targets: shaped like `y`, with NaN for a don't-care.

        Returns:
            The targets to use, which equal `y` where they do not count, and flags for where they count.
        """
        counts = ~jnp.isnan(targets)
        if isinstance(self.radius, float) and not self.radius:  # known to be 0 before compiling
            return jnp.where(counts, targets, y), counts
        counts &= ~(jnp.abs(y - targets) < self.radius)
        nearer = targets + jnp.where(y > targets, self.radius, -self.radius)
        return jnp.where(counts, nearer, y), counts


@dataclass(frozen=True)
class SquaredError(Loss):
    """Half the sum of squared errors.

        E = ½ Σ e², with e = d - y   (Eqs. 1 and 2)

    Args:
        radius: an output within this distance of its target has no error. Further off, the target moves this
            far towards the output.
    """

    radius: float = 0.0

    def __post_init__(self) -> None:
        set_fields(self, radius=checked("radius", self.radius))

    def error(self, y: Activity, d: Activity) -> Activity:
        return 0.5 * (d - y) ** 2

    def derivative(self, y: Activity, d: Activity) -> Activity:
        return y - d


@dataclass(frozen=True)
class MarginError(Loss):
    """Squared error that ignores small misses.

        E = ½ Σ (d - y)², over the units with |d - y| ≥ margin

    Args:
        margin: a miss smaller than this counts as none, and a larger one counts in full.
    """

    margin: float = 0.2

    def __post_init__(self) -> None:
        set_fields(self, margin=checked("margin", self.margin))

    def error(self, y: Activity, d: Activity) -> Activity:
        return 0.5 * self.derivative(y, d) ** 2

    def derivative(self, y: Activity, d: Activity) -> Activity:
        return jnp.where(jnp.abs(y - d) < self.margin, 0, y - d)


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """Cross-entropy loss: binary on logistic units, and categorical on a softmax layer.

        Binary:       E = Σ d log(d / y) + (1 - d) log((1 - d) / (1 - y)),   δ = a (d - y)
        Categorical:  E = Σ d log(d / y) - d + y,                            δ = e - y Σ e, with e = d - y

    Here a is the logistic's slope. The targets' own entropy is taken off, so that a perfect output scores 0
    for graded targets too. The terms -d + y cancel when every unit of a softmax has a target, and keep each
    unit's error least at y = d when some do not. Both forms are worked out from the net input, so they stay
    finite when y rounds to 0 or 1. A layer that integrates its output has no such net input, so there
    y and 1 - y are taken to be at least 1e-7.

    Args:
        radius: an output within this distance of its target has no error. Further off, the target moves this
            far towards the output.
        margin: a miss smaller than this counts as none, and a larger one counts in full.
    """

    radius: float = 0.0
    margin: float | None = None
    is_binary = False

    def __post_init__(self) -> None:
        set_fields(self, radius=checked("radius", self.radius, below=0.5))
        if self.margin is not None:
            set_fields(self, margin=checked("margin", self.margin, below=1))

    def for_binary_targets(self) -> Self:
        """The same loss for targets that are all 0, 1 or NaN, whose entropy of 0 need not be worked out."""
        quicker = copy.copy(self)
        set_fields(quicker, is_binary=self.radius == 0)
        return quicker

    def desired(self, y: Activity, targets: Activity) -> tuple[Activity, Bool[Array, "... unit"]]:
        if self.margin is not None:
            targets = jnp.where(jnp.abs(y - targets) < self.margin, jnp.nan, targets)
        return super().desired(y, targets)

    def energy(self, unit: Unit, v: Activity, y: Activity, targets: Activity) -> Activity:
        d, counts = self.desired(y, targets)
        if isinstance(unit, Logistic):
            v = unit.slope * v
            energy = jnp.logaddexp(v, 0) - d * v
        else:
            energy = (y - d) - d * jax.nn.log_softmax(v, axis=-1)
        return jnp.where(counts, self._less_entropy(unit, energy, d), 0)

    def local_gradient(self, unit: Unit, v: Activity, y: Activity, targets: Activity) -> Activity:
        e = self.desired(y, targets)[0] - y
        return unit.slope * e if isinstance(unit, Logistic) else e - y * jnp.sum(e, axis=-1, keepdims=True)

    def output_energy(self, unit: Unit, y: Activity, targets: Activity) -> Activity:
        d, counts = self.desired(y, targets)
        energy = (-(1 - d) * _log(1 - y) if isinstance(unit, Logistic) else y - d) - d * _log(y)
        return jnp.where(counts, self._less_entropy(unit, energy, d), 0)

    def blame(self, unit: Unit, y: Activity, targets: Activity) -> Activity:
        e = self.desired(y, targets)[0] - y
        return e / jnp.maximum(y * (1 - y) if isinstance(unit, Logistic) else y, LEAST_OUTPUT)

    def _less_entropy(self, unit: Unit, energy: Activity, d: Activity) -> Activity:
        if self.is_binary:
            return energy
        return energy + _x_log_x(d) + (_x_log_x(1 - d) if isinstance(unit, Logistic) else 0)


def _log(y: Activity) -> Activity:
    return jnp.log(jnp.maximum(y, LEAST_OUTPUT))


def _x_log_x(x: Activity) -> Activity:
    return x * jnp.log(jnp.where(x > 0, x, 1))


LOSSES: dict[str, type[Loss]] = {
    "squared-error": SquaredError,
    "margin-error": MarginError,
    "cross-entropy": CrossEntropy,
}


def as_loss(loss: Loss | str, unit: Unit) -> Loss:
    if not isinstance(loss, Loss):
        check_name("loss", loss, LOSSES)
        loss = compiled_in(LOSSES[loss]())
    if isinstance(loss, CrossEntropy) and not isinstance(unit, Logistic | Softmax):
        raise InputError(f"Cross-entropy needs logistic or softmax output units, not {unit}.")
    return loss
