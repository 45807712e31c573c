import itertools

import numpy as np
import optax
import pytest

import jbp
from tests.oracles import assert_trees_close, mean_gradient, numpy_training, random_patterns

NETWORK, PATTERNS = jbp.mlp([3, 4, 2]), random_patterns(3, 2, 7)
PER_CONNECTION = np.random.default_rng(0).uniform(0, 1, (4, 3))


def in_order(size, epochs):
    return [[range(7)[start : start + size] for start in range(0, 7, size)]] * epochs


@pytest.mark.parametrize(
    ("rule", "rate", "momentum", "options"),
    [
        (jbp.delta(0.3), lambda *_: 0.3, lambda _: 0, {}),
        (jbp.momentum(0.3, 0.8, decay=0.01), lambda *_: 0.3, lambda _: 0.8, {"decay": 0.01}),
        (jbp.momentum(0.3, 0.8, reduction="sum"), lambda *_: 0.3, lambda _: 0.8, {"mean": False}),
        (
            jbp.momentum(lambda epoch: 1 / (1 + epoch), jbp.Schedule({0: 0.5, 2: 0.9})),
            lambda epoch, _: 1 / (1 + epoch),
            lambda epoch: 0.5 if epoch < 2 else 0.9,
            {},
        ),
        (
            jbp.momentum({"input->hidden": PER_CONNECTION, "bias->hidden": 0, "hidden->output": 0.2}, 0.5),
            lambda _, name: {"input->hidden": PER_CONNECTION, "bias->hidden": 0}.get(name, 0.2),
            lambda _: 0.5,
            {},
        ),
    ],
    ids=["delta", "decay", "sum", "schedules", "rate for each"],
)
def test_rules_follow_the_equations_with_a_ragged_last_batch(rule, rate, momentum, options, float64):
    run = jbp.train(NETWORK, PATTERNS, rule, epochs=5, batch_size=3, shuffle=False)
    start = jbp.initial_weights(NETWORK)
    weights, errors = numpy_training(
        start, PATTERNS.inputs, PATTERNS.targets, in_order(3, 5), rate, momentum, **options
    )
    assert_trees_close(run.params(0), weights)
    np.testing.assert_allclose(run.history["error"][0], errors, rtol=1e-10)


@pytest.mark.parametrize("layout", ["subjects", "units"])
@pytest.mark.parametrize(
    ("rule", "reference"),
    [
        (jbp.optimiser(optax.adam, learning_rate=0.05, nesterov=True), optax.adam(0.05, nesterov=True)),
        (jbp.delta(0.5, clip=0.02), optax.chain(optax.clip_by_global_norm(0.02), optax.sgd(0.5))),
        (optax.lamb(0.1),) * 2,
        (optax.contrib.muon(0.05),) * 2,  # its own loop of products catches any aliasing in `stored`
    ],
    ids=["adam", "clipped", "lamb", "muon"],
)
def test_optax_optimisers_act_on_each_subject_alone(rule, reference, layout, float64, force_plan):
    force_plan(layout=layout)
    run = jbp.train(NETWORK, PATTERNS, rule, epochs=4, batch_size="all", subjects=3)
    params = jbp.initial_weights(NETWORK, subject=2)
    state = reference.init(params)
    for _ in range(4):
        change, state = reference.update(
            mean_gradient(NETWORK, params, PATTERNS.inputs, PATTERNS.targets)[1], state, params
        )
        params = optax.apply_updates(params, change)
    assert_trees_close(run.params(2), params, 1e-7)


def test_the_perceptron_rule_step_by_step():
    network, patterns = (
        jbp.mlp([2, 1], output="threshold"),
        jbp.Patterns(jbp.tasks.xor().inputs, [0, 1, 1, 1]),
    )
    start = {"input->output": [[0.0, 0.0]], "bias->output": [0.0]}
    run = jbp.train(network, patterns, jbp.perceptron(), epochs=4, shuffle=False, weights=start)
    weights, threshold, mistakes = np.zeros(2), 0.0, np.zeros(4)
    for epoch, (x, [teacher]) in itertools.product(
        range(4), zip(patterns.inputs, patterns.targets, strict=True)
    ):
        difference = teacher - (weights @ x >= threshold)
        weights, threshold = weights + difference * x, threshold - difference
        mistakes[epoch] += abs(difference)
    assert_trees_close(run.params(0), {"input->output": [weights], "bias->output": [-threshold]})
    np.testing.assert_array_equal(run.history["error"][0], mistakes / 8)


def test_a_perceptron_learns_the_fourteen_separable_functions_and_not_the_other_two():
    tables = np.array(list(itertools.product([0, 1], repeat=4)))
    patterns = jbp.Patterns(jbp.tasks.xor().inputs, tables[..., None])
    network = jbp.mlp([2, 1], output="threshold")
    run = jbp.train(network, patterns, jbp.perceptron(0.25), epochs=200, stop=jbp.within_tolerance(0))
    assert tables[run.status == "limit"].tolist() == [[0, 1, 1, 0], [1, 0, 0, 1]]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: jbp.momentum(-0.1), "rate must be at least 0"),
        (lambda: jbp.momentum(float("nan")), "rate must be"),
        (lambda: jbp.momentum(0.1, 1.0), "momentum must be at least 0 and below 1"),
        (lambda: jbp.momentum(0.1, jbp.Sweep([0.5, 1.5])), "got 1.5"),
        (lambda: jbp.momentum(0.1, jbp.Schedule({0: 0.5, 9: 2})), "got 2"),
        (lambda: jbp.momentum([0.1, 0.3]), r"jbp.Sweep\(\[0.1, 0.3\]\)"),
        (lambda: jbp.momentum("fast"), "must be a number"),
        (lambda: jbp.delta(lambda epoch: 0.5 if epoch < 10 else 0.1), "needs jax.numpy"),
        (lambda: jbp.delta(clip=0), "clip must be above 0"),
        (lambda: jbp.delta(reduction="total"), "'mean', 'sum'"),
        (lambda: jbp.Schedule({5: 0.1}), "where it starts"),
        (lambda: jbp.optimiser(optax.adam, learning_rate=-1), "learning_rate must be"),
        (lambda: jbp.optimiser(optax.adam, rate=0.1), "adam.*rate"),
        (
            lambda: jbp.delta({"input->hidden": 0.1}).for_network(NETWORK),
            "No rate is given for 'hidden->output'",
        ),
        (lambda: jbp.delta({"input->hiden": 0.1}).for_network(NETWORK), "Did you mean 'input->hidden'"),
        (lambda: jbp.delta({"input->hidden": np.ones((3, 4))}).for_network(NETWORK), r"not \(4, 3\)"),
    ],
)
def test_senseless_rules_are_refused(make, complaint):
    with pytest.raises(ValueError, match=complaint):
        make()
