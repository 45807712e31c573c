"""The faster rules and the Hebbian ones, each against its definition or a closed form."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jbp
from tests.oracles import assert_trees_close, mean_gradient, random_patterns

NETWORK, PATTERNS, EPOCHS = jbp.mlp([3, 4, 2]), random_patterns(3, 2, 7), 15


def delta_bar_delta(g, w, state):
    rate, mean = state or (0.5, 0)
    rate = rate + 2 if g * mean > 0 else rate * 0.8 if g * mean < 0 else rate
    return -rate * g, (rate, 0.3 * g + 0.7 * mean)


def quickprop(g, w, state):
    g, (last_g, last) = 7 * g, state or (0, 0)
    if last == 0:
        change = -0.5 * g
    else:
        keeps_falling = g * last < 0
        jump = 1.75 if keeps_falling and abs(g) >= 1.75 / 2.75 * abs(last_g) else g / (last_g - g)
        if last_g * last >= 0:  # the last change went uphill, so the parabola has no bottom ahead
            jump = 1.75 if g * np.sign(last_g) <= 1.75 / 2.75 * abs(last_g) else g / (last_g - g)
        change = np.clip(jump, -1.75, 1.75) * last - 0.5 * g * keeps_falling
    return change, (g, change)


def rprop(g, w, state):
    size, last_g = state or (0.1, 0)
    if g * last_g < 0:
        return 0, (size * 0.5, 0)
    size *= 1.2 if g * last_g > 0 else 1
    return -np.sign(g) * size, (size, g)


@pytest.mark.parametrize(
    ("rule", "one_weight"),
    [
        (jbp.delta_bar_delta(0.5, 2), delta_bar_delta),
        (jbp.quickprop(decay=None), quickprop),
        (jbp.rprop(), rprop),
    ],
    ids=["delta-bar-delta", "quickprop", "rprop"],
)
def test_rules_that_adapt_each_weight(rule, one_weight, float64):
    w, unravel = ravel_pytree(jbp.initial_weights(NETWORK))
    states = [None] * len(w)
    for _ in range(EPOCHS):
        g = np.asarray(
            ravel_pytree(mean_gradient(NETWORK, unravel(w), PATTERNS.inputs, PATTERNS.targets)[1])[0]
        )
        changes, states = zip(*map(one_weight, g, np.asarray(w), states, strict=True), strict=True)
        w = w + np.array(changes)
    assert_trees_close(jbp.train(NETWORK, PATTERNS, rule, epochs=EPOCHS).params(0), unravel(w), 1e-6)


def test_bounded_momentum_follows_lens(float64):
    patterns = random_patterns(3, 2, 100)
    w, unravel = ravel_pytree(jbp.initial_weights(NETWORK))
    change, norms = 0, []
    for _ in range(EPOCHS):
        g = 100 * ravel_pytree(mean_gradient(NETWORK, unravel(w), patterns.inputs, patterns.targets)[1])[0]
        norms.append(np.linalg.norm(g))
        change = -0.1 * g / max(1, norms[-1]) + 0.9 * change - 0.01 * w
        w = w + change
    assert min(norms) < 1 < max(norms)
    assert_trees_close(
        jbp.train(NETWORK, patterns, jbp.bounded_momentum(shrink=0.01), epochs=EPOCHS).params(0), unravel(w)
    )


def test_weight_elimination_descends_its_cost(float64):
    def cost(w):
        u = [(x / 0.3) ** 2 for name, x in w.items() if "bias" not in name]
        return mean_gradient(NETWORK, w, PATTERNS.inputs, PATTERNS.targets)[0] + 0.02 * sum(
            (x / (1 + x)).sum() for x in u
        )

    start = jbp.initial_weights(NETWORK)
    run = jbp.train(
        NETWORK, PATTERNS, jbp.delta(1, decay=jbp.weight_elimination(0.02, 0.3)), epochs=1, batch_size="all"
    )
    assert_trees_close(run.params(0), jax.tree.map(lambda w, g: w - g, start, jax.grad(cost)(start)))


@pytest.mark.parametrize("layout", ["units", "vmap"])
@pytest.mark.parametrize("rule", [jbp.conjugate_gradient, jbp.lbfgs])
@pytest.mark.slow
def test_line_searches_reach_the_ridge_solution_that_descent_is_far_from(rule, layout, float64, force_plan):
    force_plan(layout=layout)
    rng = np.random.default_rng(0)
    x, d = rng.normal(size=(30, 5)) * [1, 2, 5, 10, 20], rng.normal(size=(30, 1))
    ridge = np.linalg.solve(x.T @ x / 30 + 0.1 * np.eye(5), x.T @ d / 30).T

    def distance(rule):
        network = jbp.mlp([5, 1], output="linear", bias=False)
        run = jbp.train(network, jbp.Patterns(x, d), rule, subjects=3, epochs=60, batch_size="all")
        return float(abs(run.weights["input->output"] - ridge).max(skipna=False))

    assert distance(rule(decay=0.1)) < 1e-6
    assert distance(jbp.delta(0.002, decay=0.1)) > 0.05


def test_line_searches_use_the_hand_derived_gradient():
    class Opaque(jbp.Unit):
        def __call__(self, v):
            return jax.nn.sigmoid(jax.lax.stop_gradient(v))  # autodiff would find no slope here

        def derivative(self, v, y):
            return y * (1 - y)

    opaque, usual = (jbp.mlp([3, 4, 2], hidden=unit, output=unit) for unit in (Opaque(), "logistic"))
    errors = [
        jbp.train(n, PATTERNS, jbp.conjugate_gradient(), epochs=5).history["error"] for n in (opaque, usual)
    ]
    np.testing.assert_allclose(*errors, rtol=1e-3)


@pytest.mark.parametrize("batch_size", [1, "all"])
def test_hebbian_rules_find_the_eigenvectors(batch_size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 6)) * [3, 2, 1.3, 0.6, 0.4, 0.2] @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    x -= x.mean(0)
    variances, vectors = (part[..., ::-1] for part in np.linalg.eigh(x.T @ x / 200))

    def train(rule, components):
        network = jbp.mlp([6, components], output="linear", bias=False, init_range=0.2)
        rate = jbp.Schedule({0: 0.002, 200: 0.0001}) if batch_size == 1 else 0.05
        run = jbp.train(network, jbp.Patterns(x), rule(rate), subjects=8, epochs=600, batch_size=batch_size)
        np.testing.assert_allclose(run.score()["error"], variances[components:].sum() / 2, rtol=0.01)
        return run.weights["input->output"].values

    np.testing.assert_allclose(abs(train(jbp.sanger, 3) @ vectors), [np.eye(3, 6)] * 8, atol=0.02)
    np.testing.assert_allclose(abs(train(jbp.oja, 1) @ vectors), [np.eye(1, 6)] * 8, atol=0.02)
    basis = train(jbp.oja, 3)
    np.testing.assert_allclose(basis.mT @ basis, [vectors[:, :3] @ vectors[:, :3].T] * 8, atol=0.02)


def test_hebbian_rules_refuse_other_networks():
    with pytest.raises(ValueError, match="linear units with no bias"):
        jbp.train(jbp.mlp([3, 2], output="linear"), PATTERNS, jbp.oja(), epochs=1)
