"""What a new phase keeps of its rule's past, and what a schedule means."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
import xarray as xr

import jbp
from jbp import Schedule, Sweep
from tests.oracles import numpy_training, random_patterns

NETWORK, PATTERNS, OTHERS = jbp.mlp([3, 4, 2]), random_patterns(3, 2, 6), random_patterns(3, 2, 6, seed=1)


def train(rule, epochs=5, patterns=PATTERNS, **options):
    return jbp.train(NETWORK, patterns, rule, subjects=2, epochs=epochs, shuffle=False, **options)


def afresh(run, rule, epochs, patterns=PATTERNS):
    """The same weights under a rule that has no past."""
    return train(rule, epochs, patterns, weights={name: w.values for name, w in run.weights.items()})


def assert_same_weights(one, another):
    xr.testing.assert_allclose(one.weights, another.weights, rtol=1e-5, atol=1e-6)


def test_phases_of_one_trial_keep_their_momentum():
    run = train(jbp.momentum(0.5, 0.9), 0, PATTERNS[:1])
    start = {name: np.asarray(w, float) for name, w in run.params(0).items()}
    for trial in range(6):
        run = run.then(epochs=1, patterns=PATTERNS[trial : trial + 1])
    batches = [[[trial] for trial in range(6)]]
    expected, _ = numpy_training(
        start, PATTERNS.inputs, PATTERNS.targets, batches, lambda *_: 0.5, lambda _: 0.9
    )
    for name, weights in expected.items():
        np.testing.assert_allclose(run.params(0)[name], weights, atol=1e-5)


@pytest.mark.parametrize("rate", [Schedule({0: 0.5, 5: 0}), lambda epoch: 0.5 * (epoch < 5)])
def test_a_schedule_goes_on_through_new_patterns_unless_restarted(rate):
    annealed = train(jbp.delta(rate))
    assert_same_weights(annealed.then(epochs=3, patterns=OTHERS), annealed)
    again = annealed.then(epochs=3, patterns=OTHERS, restart=True)
    assert_same_weights(again, afresh(annealed, jbp.delta(0.5), 3, OTHERS))


@pytest.mark.parametrize("rule", [jbp.quickprop(), jbp.conjugate_gradient(), jbp.lbfgs()], ids=repr)
def test_curvature_is_kept_for_one_error_surface_only(rule, float64):
    run = train(rule)
    assert_same_weights(run.then(epochs=3, patterns=random_patterns(3, 2, 6)), run.resume(3))
    assert_same_weights(run.then(epochs=3, patterns=OTHERS), afresh(run, rule, 3, OTHERS))


def test_another_rule_starts_afresh():
    run, slower = train(jbp.momentum(0.5, 0.9)), jbp.momentum(0.4, 0.9)
    assert_same_weights(run.then(epochs=3, rule=slower), afresh(run, slower, 3))


@pytest.mark.parametrize(
    "make",
    [
        lambda: jbp.momentum(Schedule({0: 0.5, 5: 0.05}), 0.9),
        lambda: jbp.momentum(lambda epoch: 0.5 / (1 + epoch), 0.9),
        lambda: optax.adam(0.05),
    ],
)
@pytest.mark.slow
def test_the_same_call_does_the_same_in_memory_and_after_loading(make, tmp_path):
    rule = make()
    (run := train(rule)).save(tmp_path / "run.nc")
    expected = run.resume(4)
    assert_same_weights(run.then(epochs=4, rule=rule, patterns=PATTERNS), expected)
    for start in (run, jbp.load(tmp_path / "run.nc")):
        assert_same_weights(start.then(epochs=4, rule=make(), patterns=random_patterns(3, 2, 6)), expected)


def test_a_saved_rules_code_is_told_from_other_code(tmp_path):
    train(jbp.momentum(lambda epoch: 0.5 / (1 + epoch))).save(tmp_path / "run.nc")
    other = jbp.momentum(lambda epoch: 0.5 / (1 + 2 * epoch))
    with pytest.raises(jbp.InputError, match="acts differently"):
        jbp.load(tmp_path / "run.nc", rule=other)
    loaded = jbp.load(tmp_path / "run.nc")
    assert_same_weights(loaded.then(epochs=3, rule=other), afresh(loaded, other, 3))


def test_a_function_counts_epochs_in_every_rule():
    def rate(epoch):
        return 0.5 / (1 + epoch)

    expected = train(jbp.delta(Schedule({epoch: rate(epoch) for epoch in range(5)})))
    assert_same_weights(train(jbp.delta(rate)), expected)
    assert_same_weights(train(jbp.optimiser(optax.sgd, learning_rate=rate)), expected)


def test_halving_the_rate_for_ever_does_not_overflow():
    run = train(jbp.delta(lambda epoch: 0.5 / 2 ** (epoch // 2)), 100)
    assert (run.status == "limit").all()
    assert_same_weights(run, train(jbp.delta(Schedule({2 * n: 0.5 / 2**n for n in range(50)})), 100))


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (jbp.delta(lambda epoch: 0.5 - epoch / 16), "After 9 epochs.* rate"),
        (jbp.optimiser(optax.sgd, learning_rate=lambda epoch: 0.5 - epoch / 16), "After 9 epochs"),
        (jbp.momentum(0.1, lambda epoch: epoch / 8), "After 8 epochs.* momentum"),
        (jbp.delta(decay=lambda epoch: jnp.sqrt(7 - epoch) / 100), "After 8 epochs.* decay"),
    ],
)
def test_a_schedule_is_checked_over_the_epochs_to_come(rule, complaint):
    with pytest.raises(ValueError, match=complaint):
        train(rule, 20)
    early = train(rule, 0)
    for go_on in (early.resume, early.then):
        with pytest.raises(ValueError, match=complaint):
            go_on(epochs=20)


def test_noise_sweeps_of_one_name_are_each_labelled(tmp_path):
    noise = {"input": Sweep([0, 0.1], name="noise"), "hidden": Sweep([0, 0.7], name="noise")}
    train(jbp.delta(), noise=noise).save(tmp_path / "run.nc")
    loaded = jbp.load(tmp_path / "run.nc")
    assert "0.7" in repr(loaded)
    status = loaded.then(epochs=1).evaluate(PATTERNS)["by_subject"]
    assert status["noise[input]"].values.tolist() == [0, 0.1]
    assert status["noise[hidden]"].values.tolist() == [0, 0.7]
