import jax
import numpy as np
import optax
import pytest
import xarray as xr

import jbp
from jbp.seeds import Purpose, draw, keys, shuffle
from tests.oracles import assert_trees_close, numpy_training, random_patterns

XOR, TINY, RULE = jbp.tasks.xor(), jbp.mlp([2, 2, 1]), jbp.momentum(0.3, 0.9)
LAYOUTS = ["subjects", "units", "vmap"]


def expected_run(network, inputs, targets, subject, batch_size, epochs, bound, weights=None):
    key, count = keys(0, Purpose.ORDER, np.array([subject]))[0], len(inputs)
    orders = [np.asarray(shuffle(draw(key, jax.numpy.int32(e)), count, count, bound)) for e in range(epochs)]
    batches = [np.split(order, range(batch_size, count, batch_size)) for order in orders]
    start = jbp.initial_weights(network, subject=subject)
    return numpy_training(start, inputs, targets, batches, lambda *_: 0.3, lambda _: 0.9, weights)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("count", "batch_size"), [(5, 1), (41, 1), (41, 8), (41, 41)])
def test_every_layout_and_back_end_trains_as_plain_numpy_does(layout, count, batch_size, float64, force_plan):
    force_plan(layout=layout, steps_per_pause=2)
    network, data, weights = jbp.mlp([37, 19, 2]), random_patterns(37, 2, count), np.linspace(0, 2, count)
    patterns = jbp.Patterns(data.inputs, data.targets, weights=weights)
    run = jbp.train(network, patterns, RULE, subjects=7, epochs=3, batch_size=batch_size)
    for k in (0, 6):
        params, errors = expected_run(network, data.inputs, data.targets, k, batch_size, 3, count, weights)
        assert_trees_close(run.params(k), params)
        np.testing.assert_allclose(run.history["error"].sel(subject=k), errors, rtol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "batch_size", [pytest.param(1, marks=pytest.mark.slow), 4, pytest.param(30, marks=pytest.mark.slow)]
)
def test_subjects_with_their_own_patterns_and_unequal_splits(layout, batch_size, float64, force_plan):
    force_plan(layout=layout)
    rng, network = np.random.default_rng(0), jbp.mlp([3, 4, 2])
    inputs, targets = rng.normal(size=(3, 30, 3)), rng.uniform(size=(30, 2))
    rows = [np.arange(3, 30), [5, 1], np.arange(0, 30, 3)]
    run = jbp.train(
        network, jbp.Patterns(inputs, targets).per_subject(rows), RULE, epochs=3, batch_size=batch_size
    )
    for k, own in enumerate(rows):
        params, errors = expected_run(network, inputs[k, own], targets[own], k, batch_size, 3, 30)
        assert_trees_close(run.params(k), params)
        np.testing.assert_allclose(run.history["error"][k], errors, rtol=1e-10)
        error = jbp.backprop(network, run.params(k), inputs[k, own], targets[own])[0]
        assert run.score()["error"][k] == pytest.approx(float(error))


@pytest.mark.parametrize(
    "rule",
    [RULE, optax.chain(optax.clip_by_global_norm(0.05), optax.adam(0.02))],
    ids=["momentum", "clipped"],
)
def test_a_subject_is_the_same_alone_or_among_100000(rule):
    crowd = jbp.train(TINY, XOR, rule, subjects=100_000, seed=5, epochs=20)
    for k in (0, 77_777, 99_999):
        alone = jbp.train(TINY, XOR, rule, subjects=[k], seed=5, epochs=20)
        xr.testing.assert_allclose(alone.history, crowd.history.sel(subject=[k]), rtol=1e-4)
        xr.testing.assert_allclose(alone.weights, crowd.weights.sel(subject=[k]), atol=1e-5)
    assert len(np.unique(crowd.weights["input->hidden"].values.reshape(-1, 4), axis=0)) == 100_000


def test_a_subjects_split_and_scaling_are_the_same_alone():
    network, patterns = jbp.mlp([3, 2]), random_patterns(3, 2, 40)

    def weights(subjects):
        training, _ = jbp.holdout(patterns, 0.3, subjects=subjects)
        return jbp.train(network, training, RULE, epochs=3, standardise=True).weights.sel(subject=37)

    xr.testing.assert_allclose(weights([37]), weights(50), atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("stop", [(), jbp.error_below(1e-9)], ids=["no criterion", "criterion"])
def test_a_diverged_subject_is_marked_and_harms_no_other(layout, stop, force_plan):
    force_plan(layout=layout, steps_per_pause=4)
    network, data = jbp.mlp([2, 1], output="linear"), random_patterns(2, 1, 6)

    def train(scales):
        patterns = jbp.Patterns(np.multiply.outer(scales, data.inputs), data.targets)
        return jbp.train(network, patterns, jbp.delta(0.1), epochs=30, stop=stop, batch_size="all")

    run, healthy = train([1, 100, 1]), train([1, 1, 1])
    assert run.status.values.tolist() == ["limit", "diverged", "limit"]
    errors, epoch = run.history["error"][1].values, int(run.epochs[1])
    assert 1 < epoch < 30
    assert (
        np.isfinite(errors[: epoch - 1]).all()
        and errors[epoch - 2] > 1e30
        and np.isnan(errors[epoch - 1 :]).all()
    )
    assert run.weights["input->output"][1].isnull().all() and run.score()["accuracy"][1] == 0
    xr.testing.assert_identical(run.weights.sel(subject=[0, 2]), healthy.weights.sel(subject=[0, 2]))


def test_weights_that_overflow_in_the_last_update_count_as_divergence():
    network, patterns = jbp.mlp([1, 1], output="linear"), jbp.Patterns([[1e10]], [[0]])
    run = jbp.train(network, patterns, jbp.delta(1e30), epochs=1, subjects=32)
    assert (run.status == "diverged").all()


def test_packing_the_subjects_still_learning_changes_nothing(force_plan):
    def train():
        return jbp.train(TINY, XOR, RULE, subjects=200, epochs=400, stop=jbp.error_below(0.01))

    force_plan(layout="subjects", steps_per_pause=1e9)
    whole = train()
    force_plan(layout="subjects", steps_per_pause=50)
    packed = train()
    assert 0 < (whole.status == "converged").sum() < 200
    xr.testing.assert_equal(packed.epochs, whole.epochs)
    xr.testing.assert_allclose(packed.history, whole.history, rtol=1e-3)


@pytest.mark.parametrize("stop", [(), jbp.error_below(0.05)], ids=["no criterion", "criterion"])
def test_resuming_equals_training_for_longer_and_leaves_the_first_run_alone(stop):
    def train(epochs):
        rule = jbp.momentum(jbp.Schedule({0: 0.3, 120: 0.5}), 0.9)
        return jbp.train(TINY, XOR, rule, subjects=32, epochs=epochs, stop=stop)

    first, whole = train(100), train(250)
    resumed = first.resume(epochs=150)
    for part in ("history", "weights", "outcomes"):
        xr.testing.assert_identical(getattr(resumed, part), getattr(whole, part))
        xr.testing.assert_identical(getattr(first, part), getattr(train(100), part))


def test_sweeps_are_crossed_and_use_the_same_subjects_in_every_cell():
    def train(rate, init_range):
        return jbp.train(
            jbp.mlp([2, 2, 1], init_range=init_range), XOR, jbp.momentum(rate), subjects=5, epochs=9
        )

    swept = train(jbp.Sweep([0.1, 0.3]), jbp.Sweep([0.5, 1, 2]))
    assert swept.history["error"].dims == ("rate", "init_range", "subject", "epoch")
    for rate, init_range in [(0.1, 2), (0.3, 0.5)]:
        cell = swept.history.sel(rate=rate, init_range=init_range, drop=True)
        xr.testing.assert_allclose(cell, train(rate, init_range).history, rtol=1e-4)


def test_other_numbers_and_data_compile_nothing(compilations):
    def train(n):
        network, rule = jbp.mlp([2, 5, 1], init_range=n), jbp.momentum(0.1 * n, 0.4 * n, decay=0.01 * n)
        stop = jbp.error_below(0.001 * n)
        return jbp.train(
            network, random_patterns(2, 1, 4, n), rule, subjects=60 + n, seed=n, epochs=600 * n, stop=stop
        )

    train(1)
    assert compilations
    compilations.clear()
    train(2)
    assert not compilations


def test_given_weights_replace_the_drawn_ones():
    own = np.arange(6.0).reshape(3, 1, 2)
    run = jbp.train(
        TINY, XOR, RULE, subjects=3, epochs=0, weights={"hidden->output": own, "bias->hidden": [7, 8]}
    )
    expected = jbp.initial_weights(TINY, subject=2) | {"hidden->output": [[4, 5]], "bias->hidden": [7, 8]}
    assert_trees_close(run.params(2), expected, 0)


def test_standardising_uses_each_subjects_training_rows_only(float64):
    rng, network = np.random.default_rng(0), jbp.mlp([3, 4, 1], output="linear")
    inputs, targets = rng.normal([5, -300, 7], [2, 40, 0], (20, 3)), rng.normal(1000, 50, (20, 1))
    training, test = jbp.holdout(jbp.Patterns(inputs, targets), 0.25, subjects=2)
    options = {"epochs": 3, "batch_size": 4, "shuffle": False}
    run = jbp.train(network, training, RULE, standardise=["input", "output"], **options)

    x, d = inputs[training.rows[1]], targets[training.rows[1]]
    z = (inputs - x.mean(0)) / [x[:, 0].std(), x[:, 1].std(), 1]
    by_hand = jbp.train(
        network,
        jbp.Patterns(z, (targets - d.mean()) / d.std())[training.rows[1]],
        RULE,
        subjects=[1],
        **options,
    )
    assert_trees_close(run.params(1), by_hand.params(1))
    np.testing.assert_allclose(run.scaling("output").sel(subject=1).to_dataarray(), [[d.mean()], [d.std()]])
    np.testing.assert_allclose(run.outputs(test)[1], by_hand.outputs(z[test.rows[1]])[0] * d.std() + d.mean())


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"patterns": random_patterns(3, 1, 4)}, "inputs have 3 columns.*2 in 'input'"),
        ({"patterns": random_patterns(2, 2, 4)}, "targets have 2 columns"),
        ({"patterns": jbp.Patterns({"eyes": XOR.inputs}, XOR.targets)}, r"\['eyes'\].*\['input'\]"),
        ({"patterns": jbp.Patterns(XOR.inputs, [1, -1, -1, 1])}, "-1 at pattern 1.*from 0 to 1"),
        ({"patterns": jbp.Patterns(XOR.inputs)}, "no targets"),
        ({"patterns": jbp.Patterns(XOR.inputs, [np.nan] * 4)}, "Every target is NaN"),
        ({"patterns": jbp.Patterns(XOR.inputs * 1e60, XOR.targets)}, "too large for float32"),
        ({"patterns": (XOR.inputs, XOR.targets)}, r"jbp.Patterns\(inputs, targets\)"),
        ({"patterns": jbp.holdout(XOR, 0.25, subjects=3)[0], "subjects": 5}, "belong to 3 subjects"),
        ({"patterns": jbp.holdout(XOR, 0.25, subjects=3)[0], "subjects": [7]}, "7 is not one"),
        ({"network": jbp.mlp([2, 2, 1], hidden="threshold")}, "jbp.perceptron"),
        (
            {
                "network": jbp.mlp([2, 2], output="softmax", loss="cross-entropy"),
                "patterns": jbp.Patterns(XOR.inputs, XOR.inputs),
            },
            "add up to 1.*0 at pattern 0",
        ),
        ({"rule": optax.adam}, r"optax.adam\(0.01\)"),
        ({"epochs": -1}, "epochs must be a whole number"),
        ({"epochs": 10**9, "subjects": 10**6}, "GB.*Lower"),
        ({"subjects": 0}, "subjects must be a whole number"),
        ({"subjects": [1, 1]}, "no repeats"),
        ({"seed": 0.5}, "seed must be"),
        ({"batch_size": 0}, "batch_size"),
        ({"stop": 0.01}, "jbp.error_below"),
        ({"stop": jbp.early_stopping()}, "needs validation"),
        ({"weights": {"hidden->output": np.ones((2, 1))}}, r"shaped \(1, 2\)"),
        ({"standardise": ["output"]}, "no input or linear output layer 'output'"),
    ],
)
def test_mistakes_are_refused_before_compiling(changes, complaint, compilations):
    with pytest.raises(ValueError, match=complaint):
        jbp.train(**{"network": TINY, "patterns": XOR, "rule": RULE, "epochs": 1} | changes)
    assert not compilations
