"""`jbp.learner`, under a user's own transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jbp
from jbp import Layer, Projection
from jbp.learning import learner
from jbp.learning.rules import RULES
from tests.oracles import assert_trees_close, numpy_training, random_patterns

NETWORK, PATTERNS, KEY = jbp.mlp([3, 4, 2]), random_patterns(3, 2, 6), jax.random.key(0)


def own_loop(network, rule, patterns, batch_size, start, epochs):
    """The weights and history of subjects that `start` as given, and see the patterns in order."""
    init, step = jbp.learner(network, rule, updates_per_epoch=len(patterns) // batch_size)
    batches = jax.tree.map(
        lambda x: x.reshape(-1, batch_size, *x.shape[1:]), (patterns.inputs, patterns.targets)
    )

    def epoch(state, _):
        state, info = jax.lax.scan(lambda state, batch: step(state, *batch), state, batches)
        return state, info.error.mean()

    def subject(weights):
        state, errors = jax.lax.scan(epoch, init(KEY, weights), length=epochs)
        return state.params, errors

    return jax.jit(jax.vmap(subject))(start)


def check_gives_trains_result(network, rule, patterns, batch_size):
    start = jbp.train(
        network, patterns, rule, subjects=3, epochs=0, batch_size=batch_size, shuffle=False, backend="vmap"
    )
    weights = {name: w.values for name, w in start.weights.items()}
    params, errors = own_loop(network, rule, patterns, batch_size, weights, 4)
    run = start.resume(4)
    assert_trees_close(params, {name: w.values for name, w in run.weights.items()}, 1e-8)
    np.testing.assert_allclose(errors, run.history["error"], rtol=1e-8)
    assert not np.allclose(errors[:, 0], errors[:, -1])


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * RULES[x]().in_batch_mode) for x in RULES]
)
def test_a_users_loop_gives_trains_result_with_every_rule(name, float64):
    rule = RULES[name]()
    if not rule.signal.supervised:
        network, patterns = jbp.mlp([3, 2], output="linear", bias=False), jbp.Patterns(PATTERNS.inputs)
        check_gives_trains_result(network, rule, patterns, 1)
    else:
        check_gives_trains_result(NETWORK, rule, PATTERNS, 6 if rule.in_batch_mode else 1)


@pytest.mark.parametrize(
    "rule",
    [
        jbp.momentum(jbp.Schedule({0: 0.5, 2: 0.1}), lambda epoch: 0.2 * epoch, decay=0.01),
        jbp.optimiser(optax.adam, learning_rate=lambda epoch: 0.1 / (1 + epoch)),
        optax.adam(0.1),
    ],
    ids=["momentum", "optimiser", "finished"],
)
@pytest.mark.slow
def test_and_with_schedules(rule, float64):
    rule = rule if isinstance(rule, jbp.Rule) else jbp.optimiser(rule)
    check_gives_trains_result(NETWORK, rule, PATTERNS, 2)


MAPS = jbp.Network(
    [Layer("input", (1, 3)), Layer("maps", (2, 2)), Layer("pool", (2, 1)), Layer("output", 2)],
    [
        Projection("input", "maps", jbp.Convolution(2)),
        Projection("maps", "pool", jbp.Subsampling()),
        ("pool", "output"),
    ],
)
SETTLING = jbp.Network(
    [Layer("input", 3), Layer("output", 2, dt=0.5)],
    [("input", "output"), Projection("output", "output", delay=1)],
)


@pytest.mark.parametrize("network", [MAPS, jbp.elman([3, 4, 2]), SETTLING], ids=["maps", "elman", "settling"])
@pytest.mark.slow
def test_and_with_other_architectures(network, float64):
    patterns = jbp.Sequences.held(PATTERNS, 3) if network.recurrent else PATTERNS
    check_gives_trains_result(network, jbp.momentum(0.3), patterns, 2)


def test_train_runs_this_very_step(monkeypatch):
    def idle(network, rule, state, *others, step=learner.step, **options):
        return state, step(network, rule, state, *others, **options)[1]

    monkeypatch.setattr(learner, "step", idle)
    network = jbp.mlp([["only", "in this", "test"], 2])
    run = jbp.train(network, PATTERNS, jbp.delta(), epochs=2)
    assert_trees_close(run.params(0), jbp.initial_weights(network))
    assert_trees_close(
        jbp.learner(network, jbp.delta())
        .step(jbp.learner(network, jbp.delta()).init(KEY), [1, 1, 1], [1, 1])[0]
        .params,
        jbp.initial_weights(network, KEY),
    )


def test_steps_are_plain_numpys_and_report_what_came_before_them(float64):
    init, step = jbp.learner(NETWORK, jbp.momentum(0.3, 0.9))
    state = start = init(KEY)
    errors = []
    for x, d in zip(PATTERNS.inputs, PATTERNS.targets, strict=True):
        before = jbp.forward(NETWORK, state.params, x).outputs["hidden"]
        state, info = step(state, x, d)
        errors.append(info.error)
        np.testing.assert_array_equal(info.activations["hidden"], before)
    batches = [[[n] for n in range(6)]]
    params, mean = numpy_training(
        start.params, PATTERNS.inputs, PATTERNS.targets, batches, lambda *_: 0.3, lambda _: 0.9
    )
    assert_trees_close(state.params, params)
    assert np.mean(errors) == pytest.approx(mean[0]) and state.updates == 6


def final_error(network, rule):
    init, step = jbp.learner(network, rule)
    _, info = jax.lax.scan(lambda s, _: step(s, PATTERNS.inputs, PATTERNS.targets), init(KEY), length=8)
    return info.error[-1]


@pytest.mark.parametrize(
    "learn",
    [
        lambda x: final_error(NETWORK, jbp.delta(x)),
        lambda x: final_error(NETWORK, jbp.momentum(0.5, x, decay=x / 100)),
        lambda x: final_error(NETWORK, jbp.delta({"input->hidden": x, "hidden->output": 2 * x})),
        lambda x: final_error(NETWORK, jbp.delta(jbp.Schedule({0: 1.0, 3: x}))),
        lambda x: final_error(NETWORK, jbp.delta(lambda epoch: x / (1 + epoch))),
        lambda x: final_error(NETWORK, jbp.optimiser(optax.adam, learning_rate=x / 10)),
        lambda x: final_error(NETWORK, optax.sgd(x)),
        lambda x: final_error(jbp.mlp([3, 4, 2], hidden=jbp.Logistic(x), init_range=x), jbp.delta(1.0)),
    ],
    ids=["rate", "momentum", "by projection", "Schedule", "function", "adam", "finished", "slope and range"],
)
@pytest.mark.slow
def test_learning_can_be_differentiated_and_mapped_over_a_setting(learn, float64):
    nearby = jax.jit(jax.vmap(learn))(jnp.array([0.5 - 1e-6, 0.5 + 1e-6])).tolist()
    slope = float(jax.jit(jax.grad(learn))(0.5))
    assert abs(slope) > 1e-5 and slope == pytest.approx((nearby[1] - nearby[0]) / 2e-6, rel=1e-4)


@pytest.mark.slow
def test_a_key_draws_weights_in_their_range_and_sparse_wiring_that_lasts():
    layers = [Layer("input", 20), Layer("output", 10)]
    network = jbp.Network(layers, [Projection("input", "output", density=0.25, init_range=2)])
    init, step = jbp.learner(network, jbp.delta(), frozen="bias->output")
    states = jax.jit(jax.vmap(init))(jax.random.split(KEY, 50))
    w = np.asarray(states.params["input->output"])
    assert ((w != 0).sum((1, 2)) == 50).all() and 1.99 < abs(w).max() <= 2 and abs(w.mean()) < 0.02
    assert len(np.unique(w != 0, axis=0)) == 50
    after = jax.jit(jax.vmap(step, (0, None, None)))(states, np.full(20, 0.1), np.ones(10))[0].params
    np.testing.assert_array_equal(after["input->output"] != w, w != 0)
    np.testing.assert_array_equal(after["bias->output"], states.params["bias->output"])


@pytest.mark.parametrize(
    ("attempt", "complaint"),
    [
        (lambda: jbp.learner(NETWORK, jbp.delta(jbp.Sweep([1, 2]))), "jax.vmap"),
        (lambda: jbp.learner(NETWORK, jbp.delta()).init(KEY, {"bias->hidden": [0]}), "must be shaped"),
        (lambda: (x := jbp.learner(NETWORK, jbp.delta())).step(x.init(KEY), [0, 0, 0]), "needs targets"),
        (lambda: (x := jbp.learner(NETWORK, jbp.delta())).step(x.init(KEY), [0, 0], [0, 0]), "2 columns"),
        (lambda: (x := jbp.learner(NETWORK, jbp.delta())).step(x.init(KEY), PATTERNS), "takes arrays"),
        (
            lambda: (x := jbp.learner(NETWORK, jbp.delta())).step(
                x.init(KEY), PATTERNS.inputs, PATTERNS.targets, weights=np.ones((6, 1))
            ),
            "for each pattern",
        ),
        (lambda: jbp.learner(NETWORK, jbp.delta()).init(0), "JAX key"),
        (
            lambda: jax.grad(lambda x: jbp.train(NETWORK, PATTERNS, jbp.delta(x), epochs=1))(0.1),
            "jbp.learner",
        ),
    ],
)
def test_mistakes_are_named(attempt, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        attempt()
