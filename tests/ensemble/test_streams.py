import jax
import numpy as np
import pytest
from scipy.special import expit

import jbp
from tests.oracles import assert_trees_close

RNG = np.random.default_rng(0)
X, D = RNG.normal(size=(23, 3)), RNG.uniform(size=(23, 2))
RESETS = np.isin(np.arange(23), [7, 8, 15])
BACKENDS = ["subjects", "units", "vmap"]


def numpy_stream(start, x, d, resets, epochs, batch, truncate, rate=0.3, momentum=0.5):
    """Also returns each step's output. Errors go back through the activity that was stored at the time."""
    w = {name: np.array(values) for name, values in start.items()}
    change = {name: 0 * values for name, values in w.items()}
    outputs = []
    for _ in range(epochs):
        hidden, contexts = [], []
        for first in range(0, len(x), batch):
            steps = range(first, min(first + batch, len(x)))
            total = {name: 0 * values for name, values in w.items()}
            for t in steps:
                contexts.append(np.full(4, 0.5) if t == 0 or resets[t] else hidden[-1])
                hidden.append(
                    expit(w["input->hidden"] @ x[t] + w["hidden->hidden"] @ contexts[t] + w["bias->hidden"])
                )
                outputs.append(y := expit(w["hidden->output"] @ hidden[t] + w["bias->output"]))
                delta = (d[t] - y) * y * (1 - y)
                total["hidden->output"] += np.outer(delta, hidden[t])
                total["bias->output"] += delta
                blame = delta @ w["hidden->output"]
                for back in range(t, max(-1, t - truncate) if truncate else first - 1, -1):
                    delta = blame * hidden[back] * (1 - hidden[back])
                    total["input->hidden"] += np.outer(delta, x[back])
                    total["hidden->hidden"] += np.outer(delta, contexts[back])
                    total["bias->hidden"] += delta
                    blame = delta @ w["hidden->hidden"] * (not resets[back])
            for name in w:
                change[name] = momentum * change[name] + rate * total[name] / len(steps)
                w[name] += change[name]
    return w, np.array(outputs)


@pytest.mark.parametrize(
    ("batch", "truncate", "layout"),
    [
        *((1, 1, layout) for layout in BACKENDS),
        (5, None, "units"),
        (1, 3, "subjects"),
        (4, 3, "units"),
        *(
            pytest.param(*x, layout, marks=pytest.mark.slow)
            for x in [(5, 1), (4, 6), (23, 2)]
            for layout in BACKENDS
        ),
    ],
)
def test_a_stream_is_learned_as_by_a_plain_loop(batch, truncate, layout, force_plan, float64):
    force_plan(layout)
    network, stream = jbp.elman([3, 4, 2], truncate=truncate), jbp.Stream(X, D, resets=RESETS)
    record = jbp.Record("output", trials=True)
    run = jbp.train(
        network, stream, jbp.momentum(0.3, 0.5), subjects=3, epochs=2, batch_size=batch, record=record
    )
    weights, outputs = numpy_stream(jbp.initial_weights(network, subject=2), X, D, RESETS, 2, batch, truncate)
    assert_trees_close(run.params(2), weights)
    np.testing.assert_allclose(run.recorded("output")[2], outputs, atol=1e-12)
    np.testing.assert_allclose(
        run.history["error"][2], ((outputs.reshape(2, 23, 2) - D) ** 2).sum(-1).mean(1) / 2
    )


def test_subjects_may_have_their_own_streams_of_any_length_and_are_tested_with_context(float64, tmp_path):
    rows = [[3, 1, 1, 0, 9], [2, 2, 5, 4, 6, 0, 1, 12]]
    network = jbp.elman([3, 4, 2], truncate=None)
    stream = jbp.Stream(X, D).per_subject(rows)
    jbp.train(network, stream, jbp.momentum(0.3, 0.5), epochs=1, batch_size=3).save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc").resume(1)
    for k, own in enumerate(rows):
        start = jbp.initial_weights(network, subject=k)
        weights, _ = numpy_stream(start, X[own], D[own], [False] * 8, 2, 3, None)
        assert_trees_close(run.params(k), weights)
        _, outputs = numpy_stream(weights, X, D, [False] * 23, 1, 1, 1, rate=0)
        np.testing.assert_allclose(run.outputs(X)[k], outputs, atol=1e-12)
    np.testing.assert_allclose(
        run.predict(jbp.Stream(X))["output mean: 0"], run.outputs(X).mean("subject")[:, 0]
    )


@pytest.mark.slow
def test_a_learner_carries_a_stream_step_by_step(float64):
    network = jbp.elman([3, 4, 2], truncate=2)
    init, step = jbp.learner(network, jbp.momentum(0.3, 0.5), stream=True)
    start = init(jax.random.key(0))
    end, info = jax.lax.scan(lambda state, x: step(state, x[0], x[1], resets=x[2]), start, (X, D, RESETS))
    weights, outputs = numpy_stream(start.params, X, D, RESETS, 1, 1, 2)
    assert_trees_close(end.params, weights)
    np.testing.assert_allclose(info.activations["output"], outputs, atol=1e-12)


def test_a_network_without_memory_takes_a_stream_in_order():
    runs = [
        jbp.train(jbp.mlp([3, 2]), patterns, jbp.delta(), epochs=2, shuffle=shuffle)
        for patterns, shuffle in [(jbp.Stream(X, D), True), (jbp.Patterns(X, D), False)]
    ]
    assert_trees_close(runs[0].params(0), runs[1].params(0))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: jbp.Stream(X, D[1:]), "23 in the inputs, 22 in the targets"),
        (lambda: jbp.Stream(X, D, resets=[3, 9]), "True or False for each step"),
        (lambda: jbp.Stream(X, D, resets=[True]), "1 in the resets"),
        (lambda: jbp.holdout(jbp.Stream(X, D), 0.2, subjects=2), "Cut it"),
    ],
)
def test_mistakes_are_named(make, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        make()
