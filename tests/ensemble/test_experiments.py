"""Sweeps, phases, lesions, noise, frequencies and recording."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import jbp
from jbp import Sweep
from tests.oracles import assert_trees_close, mean_gradient, random_patterns

NETWORK, PATTERNS, OTHERS = jbp.mlp([3, 8, 2]), random_patterns(3, 2, 6), random_patterns(3, 2, 5, seed=1)
RULE = jbp.momentum(jbp.Schedule({0: 0.3, 7: 0.1}), 0.9)


def train(epochs=5, subjects=32, **options):
    return jbp.train(NETWORK, PATTERNS, RULE, subjects=subjects, epochs=epochs, **options)


def test_a_20_by_20_sweep_of_100_subjects_compiles_once(compilations):
    jbp.train(jbp.mlp([2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=1, subjects=64)  # one-off set-up
    compilations.clear()

    def sweep(rates):
        rule = jbp.momentum(Sweep(rates), Sweep(np.linspace(0, 0.95, 20)))
        return jbp.train(
            jbp.mlp([2, 2, 1], hidden=jbp.Logistic(1.25)), jbp.tasks.xor(), rule, subjects=100, epochs=50
        )

    assert sweep(np.linspace(0.1, 2, 20)).status.sizes == {"rate": 20, "momentum": 20, "subject": 100}
    sweep(np.linspace(3, 4, 20))
    assert len(compilations) == 1


def test_sweeps_of_noise_decay_and_criteria_equal_separate_runs():
    def run(noise, decay, level):
        rule, stop = jbp.delta(0.5, decay=decay), jbp.error_below(level)
        return jbp.train(
            NETWORK, PATTERNS, rule, subjects=4, epochs=30, noise={"hidden": noise}, stop=stop
        ).outcomes

    swept = run(Sweep([0, 0.3]), Sweep([0, 0.01]), Sweep([0.06, 0.08]))
    xr.testing.assert_allclose(
        swept.sel(noise=0.3, decay=0, error_below=0.08, drop=True), run(0.3, 0, 0.08), rtol=1e-4
    )


def test_two_phases_with_nothing_changed_equal_one():
    noise = {"input": 0.1, "hidden->output": 0.1}
    first, whole = train(5, noise=noise), train(12, noise=noise)
    second = first.then(epochs=7)
    xr.testing.assert_identical(second.weights, whole.weights)
    np.testing.assert_array_equal(second.history["error"], whole.history["error"][:, 5:])


def test_a_phase_with_other_patterns_and_another_rule_starts_from_the_weights_reached(float64):
    first = train(stop=jbp.error_below(1))
    second = first.then(epochs=1, patterns=OTHERS, rule=jbp.momentum(0.7, 0.5), batch_size="all", stop=())
    gradient = mean_gradient(NETWORK, first.params(3), OTHERS.inputs, OTHERS.targets)[1]
    assert (first.status == "converged").all() and (second.status == "limit").all()
    assert_trees_close(
        second.params(3), {name: w - 0.7 * gradient[name] for name, w in first.params(3).items()}
    )


def test_frozen_weights_stand_still_despite_momentum_and_decay():
    first = jbp.train(NETWORK, PATTERNS, jbp.momentum(decay=0.1), epochs=5)
    moved = (first.then(epochs=5, frozen=["hidden", "bias->output"]).weights != first.weights).any()
    assert [name for name in moved if moved[name]] == ["hidden->output"]


def test_added_output_units_start_at_random_and_leave_the_others_as_they_were():
    first = train(standardise=True).lesion({"hidden->output": 0.5})
    wider = random_patterns(3, 5, 6)
    grown = first.then(epochs=0, network=NETWORK.with_units("output", 3), patterns=wider)
    xr.testing.assert_allclose(grown.outputs(PATTERNS.inputs)[..., :2], first.outputs())
    assert (
        stats.kstest(grown.weights["hidden->output"][:, 2:].values.ravel(), "uniform", (-0.5, 1)).pvalue
        > 0.001
    )
    trained = grown.resume(50)
    assert (trained.score()["error"] < grown.score()["error"]).all()
    assert ((trained.weights["hidden->output"] == 0).sum(["to_output", "from_hidden"]) == 8).all()


def test_the_diverged_stay_diverged():
    network = jbp.mlp([3, 2], output="linear")
    first = jbp.train(network, PATTERNS, jbp.delta(Sweep([0.1, 1000])), epochs=20)
    assert first.then(epochs=2, rule=jbp.delta(0.1)).status.values.ravel().tolist() == ["limit", "diverged"]


def test_lesions_are_graded_nested_seeded_and_each_subjects_own():
    run = train(subjects=400)
    dead = (run.lesion({"hidden": Sweep([0, 0.25, 0.3, 1])}).activations("hidden") == 0).all("pattern")
    counts = dead.sum("unit")
    assert counts.min("subject").values.tolist() == [0, 2, 2, 8] and counts.max(
        "subject"
    ).values.tolist() == [0, 2, 3, 8]
    assert counts.sel(lesion=0.3).mean() == pytest.approx(0.3 * 8, abs=0.08)
    assert (dead.astype(int).diff("lesion") >= 0).all()
    assert stats.chisquare(dead.sel(lesion=0.25).sum("subject")).pvalue > 0.001

    def lost(run, **options):
        return (run.lesion({"hidden": 0.25}, **options).activations("hidden") == 0).all("pattern")

    xr.testing.assert_equal(lost(train(subjects=[77])), dead.sel(lesion=0.25, subject=[77], drop=True))
    assert (lost(run, seed=1) != lost(run)).any()


def test_a_lesioned_unit_is_like_one_with_no_outgoing_weights_and_learns_nothing(float64):
    lesioned = train().lesion({"hidden": 0.5})
    alive = (lesioned.activations("hidden") != 0).any("pattern").sel(subject=2).values
    params = lesioned.params(2)
    params["hidden->output"] *= alive
    expected = jbp.forward(NETWORK, params, PATTERNS.inputs).outputs["output"]
    np.testing.assert_allclose(lesioned.outputs().sel(subject=2), expected)
    retrained = lesioned.then(epochs=3, rule=jbp.delta(0.5))
    np.testing.assert_array_equal(
        (retrained.params(2)["input->hidden"] != params["input->hidden"]).any(1), alive
    )


def test_cut_connections_stay_cut_while_retraining_recovers_and_lesions_add_up():
    run = jbp.train(jbp.mlp([8, 5, 8]), jbp.tasks.encoder(), jbp.momentum(0.5), subjects=32, epochs=300)
    lesioned = run.lesion({"input->hidden": 0.5})
    retrained = lesioned.resume(300)
    xr.testing.assert_equal(retrained.weights["input->hidden"] == 0, lesioned.weights["input->hidden"] == 0)
    assert lesioned.score()["accuracy"].mean() + 0.2 < retrained.score()["accuracy"].mean()
    again = retrained.lesion({"input->hidden": 0.5}).weights["input->hidden"]
    assert ((again == 0).sum(["to_hidden", "from_input"]) == 30).all()


@pytest.mark.parametrize("batch_size", [1, 2, "all"])
@pytest.mark.parametrize(("part", "variance"), [("input", 2**2), ("input->output", 3**2)])
def test_noise_in_training_is_gaussian_fresh_and_absent_from_tests(part, variance, batch_size):
    network, patterns = jbp.mlp([1, 1], output="linear", bias=False), jbp.Patterns([3] * 4, [6] * 4)
    options = {"weights": {"input->output": [[2]]}, "noise": {part: 0.1}, "batch_size": batch_size}
    run = jbp.train(network, patterns, jbp.delta(0), subjects=64, epochs=200, **options)
    draws = 4 // (4 if batch_size == "all" else batch_size) if "->" in part else 4
    scaled = run.history["error"].values * 2 * draws / (0.1**2 * variance)
    assert stats.kstest(scaled.ravel(), stats.chi2(draws).cdf).pvalue > 0.001
    assert abs(np.corrcoef(scaled[:, 1:].ravel(), scaled[:, :-1].ravel())[0, 1]) < 0.04
    assert (run.score()["error"] == 0).all()


def test_noise_in_a_test_can_be_swept():
    run = train(subjects=200)
    added = run.activations("hidden", noise={"hidden": Sweep([0, 0.1, 0.5])}) - run.activations("hidden")
    np.testing.assert_allclose(added.std(["subject", "pattern", "unit"]), [0, 0.1, 0.5], rtol=0.03, atol=1e-6)


def test_a_noisy_subject_is_the_same_alone():
    noise = {"hidden": 0.3, "input->hidden": 0.2}
    xr.testing.assert_allclose(
        train(subjects=[40], noise=noise).weights,
        train(subjects=64, noise=noise).weights.sel(subject=[40]),
        atol=1e-5,
    )


@pytest.mark.parametrize(("count", "batch_size"), [(5, 1), (5, "all"), (120, 7)])
def test_patterns_are_sampled_by_frequency(count, batch_size):
    # Each presentation of pattern n adds 1 to weight n, and the threshold unit is always wrong.
    frequencies = np.r_[0, np.arange(count - 2) % 3 + 1, 0]
    patterns = jbp.Patterns(np.eye(count), np.ones(count), frequencies=frequencies)
    network, start = (
        jbp.mlp([count, 1], output="threshold", bias=False),
        {"input->output": np.full((1, count), -1e4)},
    )

    def presentations(patterns):
        run = jbp.train(
            network,
            patterns,
            jbp.perceptron(reduction="sum"),
            subjects=32,
            epochs=100,
            weights=start,
            batch_size=batch_size,
        )
        return run.weights["input->output"].values[:, 0].astype(float) + 1e4

    seen = presentations(patterns)
    assert (seen.sum(1) == 100 * count).all() and not seen[:, [0, -1]].any()
    assert (
        stats.chisquare(seen.sum(0)[1:-1], seen.sum() * frequencies[1:-1] / frequencies.sum()).pvalue > 0.001
    )
    seen = presentations(patterns.per_subject([[0, 3, 1]] * 31 + [[2]]))
    assert seen[31, 2] == seen[31].sum() == 100
    assert seen[:31, 3].sum() / seen[:31].sum() == pytest.approx(0.75, abs=0.02)


def test_recordings_equal_what_shorter_runs_end_with_and_change_nothing():
    record = jbp.Record(
        "error",
        "accuracy",
        "pattern_error",
        "hidden",
        "weights",
        per_decade=2,
        sets={"old": PATTERNS, "new": OTHERS},
    )
    run = train(12, record=record)
    assert run.recorded("error").dims == ("set", "subject", "epoch")
    assert run.recorded("error")["epoch"].values.tolist() == [0, 1, 3, 10]
    xr.testing.assert_identical(run.weights, train(12).weights)
    for epoch in (0, 3, 10):
        shorter = train(epoch)
        for name in ("error", "accuracy", "pattern_error"):
            np.testing.assert_allclose(
                run.recorded(name, "new").sel(epoch=epoch), shorter.score(OTHERS)[name], rtol=1e-5
            )
        np.testing.assert_allclose(
            run.recorded("hidden", "old").sel(epoch=epoch), shorter.activations("hidden"), rtol=1e-5
        )
        np.testing.assert_array_equal(
            run.recorded("input->hidden").sel(epoch=epoch), shorter.weights["input->hidden"]
        )
    xr.testing.assert_identical(
        train(3, record=record).resume(9).recorded("hidden", "new"), run.recorded("hidden", "new")
    )


def test_recording_ends_with_one_snapshot_after_the_last_subject_stops():
    run = train(10_000, stop=jbp.error_below(0.06), record=jbp.Record("error", every=50))
    epochs = run.recorded("error")["epoch"].values
    assert epochs[-2] < run.epochs.max() <= epochs[-1]
    np.testing.assert_allclose(run.recorded("error").isel(epoch=-1), run.score()["error"], rtol=1e-5)


@pytest.mark.parametrize(
    ("go", "complaint"),
    [
        (lambda run: run.then(epochs=1, pattern=OTHERS), "Did you mean 'patterns'"),
        (lambda run: run.then(epochs=1, frozen=["hiden"]), "Did you mean 'hidden'"),
        (lambda run: run.then(epochs=1, network=jbp.mlp([3, 4, 2])), "can grow but not shrink"),
        (lambda run: run.then(epochs=1, network=NETWORK.with_units("output", 1)), "targets have 2 columns"),
        (lambda run: run.then(epochs=1, network=jbp.mlp([3, 8, 8, 2])), "no projection input->hidden"),
        (
            lambda run: run.then(
                epochs=1,
                network=jbp.Network(
                    NETWORK.layers, [jbp.Projection("input", "hidden", density=0.5), ("hidden", "output")]
                ),
            ),
            "density",
        ),
        (lambda run: run.then(epochs=1, noise={"output": 1}), "sends to no other"),
        (lambda run: run.then(epochs=1, validation=jbp.tasks.xor()), "This is in validation"),
        (lambda run: run.then(epochs=1, checkpoint=True), "name of a file"),
        (lambda run: run.lesion({"hidden": 0.5}).resume(), "how many epochs"),
        (lambda run: run.lesion({"hidden": 30}), "at most 1"),
        (lambda run: run.lesion(0.3), "must name layers"),
        (
            lambda run: run.lesion({"hidden": Sweep([0.1, 0.2])}).lesion({"hidden": Sweep([0.3, 0.4])}),
            "name of its own",
        ),
        (lambda run: run.recorded("error"), "Nothing has been recorded"),
        (lambda run: run.then(epochs=10**8, record=jbp.Record("weights", every=1)), "GB"),
        (lambda run: run.then(epochs=1, record=jbp.Record("eror", every=1)), "Did you mean 'error'"),
        (lambda run: jbp.Record("error", every=1, at=[2]), "one of every"),
    ],
)
def test_mistakes_are_refused(go, complaint):
    with pytest.raises(ValueError, match=complaint):
        go(train(0))


def test_a_lesioned_output_unit_answers_0_and_is_left_out_of_the_error():
    lesioned = train().lesion({"output": Sweep([0.5, 1]), "hidden": Sweep([0, 0.1])})
    left = lesioned.intact("output")
    assert not lesioned.outputs().where(~left, 0).any()
    expected = ((lesioned.outputs() - PATTERNS.targets) ** 2 / 2 * left).sum("unit").mean("pattern")
    np.testing.assert_allclose(lesioned.score()["error"], expected, rtol=1e-5)
    assert (lesioned.then(epochs=1, stop=jbp.within_tolerance(0.5)).status.sel(lesion=1) == "limit").all()


def test_early_stopping_keeps_the_best_weights_of_a_subject_that_goes_on_to_diverge():
    network, rule = jbp.mlp([3, 2], output="linear"), jbp.delta(jbp.Schedule({0: 0.01, 10: 50}))
    run = jbp.train(network, PATTERNS, rule, epochs=40, validation=PATTERNS, stop=jbp.early_stopping(20))
    assert run.status.item() == "diverged"
    assert run.score()["error"].item() == pytest.approx(run.history["validation_error"].sel(epoch=10).item())


def test_chosen_units_are_lesioned_in_every_subject_and_can_be_looked_up():
    named = jbp.train(jbp.mlp([3, list("abcd"), 2]), PATTERNS, RULE, subjects=4, epochs=0)
    by_name, by_number = named.lesion({"hidden": ["b", "d"]}), named.lesion({"hidden": [1, 3], "input": 0})
    for run in (by_name, by_number):
        assert (run.intact("hidden") == [True, False, True, False]).all()
        assert ((run.activations("hidden") != 0) == run.intact("hidden")).all()
    assert named.lesion({"hidden": []}).intact("hidden").all()
    assert "50% of hidden" in repr(by_name) and named.intact("input->hidden").all()
    with pytest.raises(ValueError, match="no unit of layer 'hidden' called '4'"):
        named.lesion({"hidden": [4]})


def test_selected_subjects_are_those_that_would_have_trained_alone():
    def study(subjects):
        training, _ = jbp.holdout(PATTERNS, 0.3, subjects=9)
        stop, record = jbp.error_below(Sweep([0.02, 0.06])), jbp.Record("hidden", "weights", every=4)
        return jbp.train(NETWORK, training, RULE, subjects=subjects, epochs=12, stop=stop, record=record)

    whole, alone = study(9), study([2, 7, 8]).resume(4)
    flags = whole.status["subject"].isin([2, 7, 8])
    for chosen in ([8, 2, 7], flags.values, flags[::-1], flags.to_series()[::-1]):
        part = whole.select(chosen).resume(4)
        xr.testing.assert_allclose(part.history, alone.history, rtol=1e-4)
        xr.testing.assert_allclose(part.recorded("hidden"), alone.recorded("hidden"), rtol=1e-4)
    for wrong, complaint in [
        ([9], "no subject 9"),
        (whole.epochs > 0, "choose a cell"),
        ([1, 0, 1], "True and False"),
        ([], "No subject"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            whole.select(wrong)


def test_a_swept_tolerance_can_be_selected_by_keyword():
    run = train(epochs=0, stop=jbp.within_tolerance(Sweep([0.1, 0.4])))
    assert run.status.sel(within_tolerance=0.4).dims == ("subject",)
