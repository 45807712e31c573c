"""The learning rules. Each also takes `decay`, `clip`, `reduction` and `signal`, which `delta` describes."""

import inspect
from collections.abc import Callable
from typing import Any, Unpack

import jax
import numpy as np
import optax

from jbp.errors import InputError
from jbp.learning import updates
from jbp.learning.rule import Fixed, Options, Rate, Rule, checked_rate, make_rule
from jbp.learning.schedules import Timed, is_schedule, timed
from jbp.learning.signals import HebbianSignal, PerceptronSignal
from jbp.settings import Number, Schedule, Sweep, check_count, checked

SUMMED: Options = {"reduction": "sum"}


def delta(rate: Rate = 0.1, **options: Unpack[Options]) -> Rule:
    """The delta rule, or plain gradient descent: Δw_ji = η δ_j y_i (Eq. 13).

    Args:
        rate: η. A number, a schedule, or a mapping from the names in `network.shapes` to either, or to an
            array with a rate for each connection. A bias left out takes the rate of its layer's weights.
        decay: λ adds λ w to the gradient of every weight but the biases. Or `jbp.weight_elimination`.
        clip: shortens a subject's whole gradient to this Euclidean norm, if it is longer.
        reduction: whether a batch's gradient is the "mean" over its patterns (Eq. 28) or their "sum".
        signal: a `jbp.Signal` of your own, in place of backprop.
    """
    return make_rule("delta", updates.descent, {"rate": checked_rate(rate)}, options)


def momentum(rate: Rate = 0.1, momentum: Timed = 0.9, **options: Unpack[Options]) -> Rule:
    """The generalised delta rule: Δw_ji(n) = α Δw_ji(n - 1) + η δ_j y_i (Eq. 26), with α the momentum.

    It scales by the rate and then accumulates, so it parts from `optax.sgd` when the rate changes.
    """
    settings = _with_momentum(rate, momentum)
    return make_rule("momentum", updates.generalised_delta, settings, options)


def bounded_momentum(
    rate: Rate = 0.1, momentum: Timed = 0.9, shrink: Timed = 0.0, **options: Unpack[Options]
) -> Rule:
    """LENS's default, "Doug's momentum": Eq. 26 on the summed gradient, scaled down to norm 1 if longer.

    `shrink` is LENS's weight decay: each change also takes off `shrink` times the weight, biases included,
    unscaled by the rate. Like LENS, the rule is in batch mode unless `batch_size` says otherwise.
    """
    settings = _with_momentum(rate, momentum) | {"shrink": timed("shrink", shrink, below=1)}
    bounded: Options = {"clip": 1.0, **SUMMED, **options}
    return make_rule("bounded_momentum", updates.shrinking_delta, settings, bounded, in_batch_mode=True)


def perceptron(rate: Rate = 1.0, **options: Unpack[Options]) -> Rule:
    """Rosenblatt's rule: Δw_ji = η (d_j - y_j) y_i.

    Only weights into the output layers learn. Hidden layers stay as they began, like his fixed features.
    """
    settings = {"rate": checked_rate(rate)}
    return make_rule("perceptron", updates.descent, settings, options, signal=PerceptronSignal())


def oja(rate: Rate = 0.01, **options: Unpack[Options]) -> Rule:
    """Oja's Hebbian rule: Δw_ji = η y_j (x_i - Σ_k y_k w_ki), for one linear layer and centred inputs.

    One unit finds the first principal component; several find an orthonormal basis of the leading ones.
    """
    settings = {"rate": checked_rate(rate)}
    return make_rule("oja", updates.descent, settings, options, signal=HebbianSignal(ordered=False))


def sanger(rate: Rate = 0.01, **options: Unpack[Options]) -> Rule:
    """Sanger's Hebbian rule: Oja's, summed over k ≤ j, so that unit j finds principal component j."""
    settings = {"rate": checked_rate(rate)}
    return make_rule("sanger", updates.descent, settings, options, signal=HebbianSignal(ordered=True))


def delta_bar_delta(
    rate: Rate = 0.1,
    growth: Timed = 0.05,
    shrink: Timed = 0.2,
    memory: Timed = 0.7,
    momentum: Timed = 0.0,
    **options: Unpack[Options],
) -> Rule:
    """Jacobs's (1988) rate for each weight, which starts at `rate`.

    It gains `growth` (κ) when the gradient agrees in sign with its running mean, and loses the share `shrink`
    (φ) when it disagrees. That mean keeps the share `memory` (θ) of itself at each update.
    """
    settings = {"rate": checked_rate(rate, checked), "growth": timed("growth", growth)}
    shares = {"shrink": shrink, "memory": memory, "momentum": momentum}
    settings |= {name: timed(name, share, below=1) for name, share in shares.items()}
    return make_rule("delta_bar_delta", updates.delta_bar_delta, settings, options, in_batch_mode=True)


def lens_delta_bar_delta(
    rate: Rate = 0.1,
    momentum: Timed = 0.9,
    increment: Timed = 0.1,
    decrement: Timed = 0.9,
    shrink: Timed = 0.0,
    **options: Unpack[Options],
) -> Rule:
    """Delta-bar-delta as LENS has it: Eq. 26 on the summed gradient, with a gain on each weight's rate.

    A gain starts at 1. It rises by `increment` while the last change still leads downhill, and otherwise is
    multiplied by `decrement`. `shrink` is as in `bounded_momentum`.
    """
    settings = _with_momentum(rate, momentum) | {
        "increment": timed("increment", increment),
        "decrement": timed("decrement", decrement, most=1),
        "shrink": timed("shrink", shrink, below=1),
    }
    summed: Options = {**SUMMED, **options}
    return make_rule(
        "lens_delta_bar_delta", updates.lens_delta_bar_delta, settings, summed, in_batch_mode=True
    )


def quickprop(rate: Rate = 0.5, growth: Timed = 1.75, **options: Unpack[Options]) -> Rule:
    """Fahlman's (1988) jump to the bottom of a parabola: Δw(n) = Δw(n - 1) g(n) / (g(n - 1) - g(n)).

    No jump is over `growth` (μ) times the last. A step of plain descent is added unless the gradient has
    turned against the last change. As in his program, gradients are summed and `decay` is 0.0001 by default.
    His other aids, an offset on φ' and a rate divided by fan-in, are not part of the rule.
    """
    settings = {"rate": checked_rate(rate), "growth": timed("growth", growth, positive=True)}
    his: Options = {"decay": 1e-4, **SUMMED, **options}
    return make_rule("quickprop", updates.quickprop, settings, his, in_batch_mode=True)


def rprop(
    step: Number = 0.1,
    growth: Timed = 1.2,
    shrink: Timed = 0.5,
    smallest: Timed = 1e-6,
    largest: Timed = 50.0,
    **options: Unpack[Options],
) -> Rule:
    """Riedmiller and Braun's resilient backprop, in the form iRprop⁻: only the gradient's sign is used.

    Each weight's step is multiplied by `growth` while the sign holds. When it flips, the step is multiplied
    by `shrink` and the weight rests for one update.
    """
    given = {"growth": growth, "shrink": shrink, "smallest": smallest, "largest": largest}
    settings = {"step": checked("step", step, positive=True)}
    settings |= {name: timed(name, value, positive=True) for name, value in given.items()}
    return make_rule("rprop", updates.rprop, settings, options, in_batch_mode=True)


def conjugate_gradient(**options: Unpack[Options]) -> Rule:
    """Polak and Ribière's conjugate directions, with a line search of up to 20 passes in each epoch."""
    return make_rule("conjugate_gradient", updates.conjugate_gradient, {}, options, in_batch_mode=True)


def lbfgs(memory: int = 10, **options: Unpack[Options]) -> Rule:
    """Limited-memory BFGS over the last `memory` updates, with a line search of up to 20 passes in each."""
    settings = {"memory": Fixed(check_count("memory", memory))}
    return make_rule("lbfgs", updates.lbfgs, settings, options, in_batch_mode=True)


def optimiser(
    make: Callable[..., optax.GradientTransformation] | optax.GradientTransformation, **settings: Any
) -> Rule:
    """Any optax optimiser, fed the hand-derived gradient: `optimiser(optax.adam, learning_rate=0.01)`.

    Given the function that makes it, float settings can be swept, put on a `Schedule`, or changed without
    compiling again. A function in place of a number is a schedule, and counts epochs as in every rule.
    A finished optimiser, such as `optax.adam(0.01)`, works too but is compiled as it is.
    """
    options: Any = {}
    finished = isinstance(make, optax.GradientTransformation)
    if not finished and not callable(make):
        raise InputError(f"A rule is one of jbp's, such as jbp.momentum(), or an optax optimiser: {make!r}.")
    # Where optax has a setting of the same name, such as rmsprop's decay, it is optax's that is meant.
    signature = inspect.signature(updates.as_given if finished else make)
    for name in Options.__annotations__.keys() & settings.keys() - signature.parameters.keys():
        options[name] = settings.pop(name)
    if finished:
        return make_rule("optax", updates.as_given, {"given": Fixed(make)}, options | settings)
    name = f"optax.{getattr(make, '__name__', 'optimiser')}"
    try:
        signature.bind(**settings)
    except TypeError as cause:
        raise InputError(f"{name} cannot take the settings {list(settings)}: {cause}.") from None
    return make_rule(name, make, {key: _traced(key, value) for key, value in settings.items()}, options)


def as_rule(rule: Rule | optax.GradientTransformation) -> Rule:
    if not isinstance(rule, Rule | optax.GradientTransformation):
        raise InputError(
            f"rule must be made like jbp.momentum(0.1) or optax.adam(0.01); got a {type(rule).__name__}."
        )
    return rule if isinstance(rule, Rule) else optimiser(rule)


def _with_momentum(rate: Rate, momentum: Timed) -> dict[str, Any]:
    return {"rate": checked_rate(rate), "momentum": timed("momentum", momentum, below=1)}


def _traced(name: str, setting: Any) -> Any:
    """Floats are numbers to trace; whole numbers, flags and masks shape an optimiser's code."""
    if isinstance(setting, jax.core.Tracer):
        return setting
    is_rate = name == "learning_rate" and (isinstance(setting, int | float) or callable(setting))
    if is_rate or isinstance(setting, Sweep | Schedule) or is_schedule(setting):
        return timed(name, setting)
    return float(setting) if isinstance(setting, float | np.floating) else Fixed(setting)


RULES: dict[str, Callable[..., Rule]] = {
    rule.__name__: rule
    for rule in (
        delta, momentum, bounded_momentum, perceptron, oja, sanger,
        delta_bar_delta, lens_delta_bar_delta, quickprop, rprop, conjugate_gradient, lbfgs,
    )
}  # fmt: skip
