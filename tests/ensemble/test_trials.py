"""Trial-by-trial recording, and curricula, which it lets the tests watch."""

import numpy as np
import pytest
import xarray as xr

import jbp
from tests.oracles import assert_trees_close, numpy_training, random_patterns

pytestmark = pytest.mark.slow

PATTERNS = random_patterns(3, 2, 7)
NETWORK = jbp.mlp([3, 4, 2])
TRIALS = jbp.Record("output", "error", "accuracy", trials=True)


def train(patterns=PATTERNS, **options):
    return jbp.train(NETWORK, patterns, jbp.momentum(0.5, 0.5), **{"record": TRIALS, "subjects": 3} | options)


def like(**options):
    return jbp.Patterns(PATTERNS.inputs, PATTERNS.targets, **options)


def replayed(subject, batches):
    start = jbp.initial_weights(NETWORK, subject=subject)
    return numpy_training(start, PATTERNS.inputs, PATTERNS.targets, batches, lambda *_: 0.5, lambda _: 0.5)


@pytest.mark.parametrize(
    ("batch", "epochs", "layout"), [(1, 2, "subjects"), (1, 14, "subjects"), (3, 14, "units"), (7, 2, "vmap")]
)
def test_each_response_comes_before_its_update(batch, epochs, layout, force_plan, float64):
    force_plan(layout)
    run = train(epochs=epochs, batch_size=batch)
    outputs = run.recorded("output")
    assert outputs.dims == ("subject", "trial", "unit") and outputs.shape == (3, 7 * epochs, 2)
    shown = outputs["pattern"][1].values
    assert (np.sort(shown.reshape(epochs, 7)) == np.arange(7)).all()
    batches = [own[n : n + batch] for own in shown.reshape(epochs, 7) for n in range(0, 7, batch)]
    for n in (0, 1, len(batches) - 1):
        weights, _ = replayed(1, [batches[:n]] if n else [])
        expected = jbp.forward(NETWORK, weights, PATTERNS.inputs[batches[n]]).outputs["output"]
        np.testing.assert_allclose(
            outputs[1, sum(map(len, batches[:n])) :][: len(expected)], expected, atol=1e-10
        )
    np.testing.assert_allclose(run.recorded("error").groupby("epoch").mean().T.values.T, run.history["error"])
    right = ((outputs[1] > 0.5) == (PATTERNS.targets[shown] > 0.5)).all("unit")
    np.testing.assert_array_equal(run.recorded("accuracy")[1], right)
    assert_trees_close(run.params(1), train(epochs=epochs, batch_size=batch, record=None).params(1))


def test_a_given_order_stopping_saving_resuming_and_merging(tmp_path):
    named = like(names=list("abcdefg"), properties={"odd": np.arange(7) % 2 == 1})
    patterns = named.per_subject([[6, 6, 0], [1, 2, 3, 4], [5]])
    options = {"shuffle": False, "stop": jbp.error_below(jbp.PerSubject([1e-9, 9, 1e-9]))}
    whole = train(patterns, epochs=15, **options).recorded("output")
    assert "".join(whole["pattern"][0, :6].values) == "ggagga" and whole["odd"][1, :3].values.tolist() == [
        1,
        0,
        1,
    ]
    assert whole[..., 0].count("trial").values.tolist() == [45, 4, 15]
    assert whole["epoch"][2, :3].values.tolist() == [1, 2, 3]
    for n, subjects in enumerate([[0, 2], [1]]):
        train(patterns, epochs=2, subjects=subjects, **options).save(tmp_path / f"{n}.nc")
    merged = jbp.merge([jbp.load(tmp_path / f"{n}.nc").resume(13) for n in range(2)])
    np.testing.assert_allclose(merged.recorded("output"), whole, atol=1e-6)


def test_sequences_keep_their_steps_and_outputs_their_own_units():
    sequences = jbp.Sequences([[1, 0, 1], [0]], [[10, 30, 20], [50]])
    network, record = jbp.elman([1, 2, 1], output="linear"), jbp.Record("output", trials=True)
    run = jbp.train(
        network, sequences, jbp.delta(0), epochs=1, shuffle=False, standardise=["output"], record=record
    )
    np.testing.assert_allclose(run.recorded("output"), run.outputs(), rtol=1e-6)
    assert run.recorded("output").dims == ("subject", "trial", "time", "unit")


@pytest.mark.parametrize(("batch", "layout"), [(1, "subjects"), (2, "vmap"), ("all", "units")])
def test_patterns_enter_at_their_epochs(batch, layout, force_plan, float64, compilations):
    force_plan(layout)
    entry = np.array([2, 0, 0, 4, 2, 0, 9])
    run = train(like(entry=entry), epochs=3, batch_size=batch)
    compilations.clear()
    run = run.resume(2)
    assert not compilations
    shown = [x.values for _, x in run.recorded("error")["pattern"][2].groupby("epoch")]
    assert [sorted(rows) for rows in shown] == [np.flatnonzero(entry <= n).tolist() for n in range(5)]
    size = 7 if batch == "all" else batch
    weights, errors = replayed(2, [np.split(rows, range(size, len(rows), size)) for rows in shown])
    assert_trees_close(run.params(2), weights)
    np.testing.assert_allclose(run.history["error"][2], errors)


def test_a_curriculum_goes_on_through_phases_and_no_subject_stops_before_its_end(tmp_path):
    patterns = like(entry=[[0, 0, 3, 3, 3, 3, 3], [0, 1, 1, 1, 1, 1, 1], [0] * 7])
    assert train(patterns, epochs=9, stop=jbp.error_below(99)).epochs.values.tolist() == [4, 2, 1]
    train(patterns, epochs=2).save(tmp_path / "run.nc")
    early = jbp.load(tmp_path / "run.nc")
    assert early.then(epochs=2).recorded("error")[0].count() == 2 + 7
    assert (
        early.then(epochs=2, patterns=like(entry=[0, 1, 2, 3, 4, 5, 6])).recorded("error")[0].count() == 1 + 2
    )


@pytest.mark.parametrize("entry", [None, [0, 0, 0, 0, 0, 0, 1]])
def test_frequencies_follow_their_schedule(entry, tmp_path):
    early, late = np.array([3, 1, 0, 0, 0, 0, 4]), np.array([0, 0, 1, 1, 2, 2, 2])
    patterns = like(frequencies=jbp.Schedule({0: early, 2: late}), entry=entry)
    train(patterns, epochs=1, subjects=1000).save(tmp_path / "run.nc")
    shown = jbp.load(tmp_path / "run.nc").resume(2).recorded("error")["pattern"]
    first = early * (np.arange(7) < 6) if entry else early
    for (_, rows), expected in zip(shown.groupby("epoch"), [first, early, late], strict=True):
        shares = np.bincount(rows.values.ravel(), minlength=7) / rows.size
        np.testing.assert_allclose(shares, expected / expected.sum(), atol=0.02)
        assert not shares[expected == 0].any()


def test_phases_read_as_one_curve():
    early = train(
        epochs=4, stop=jbp.error_below(jbp.PerSubject([9, 1e-9, 1e-9])), record=jbp.Record("error", every=2)
    )
    damaged = early.lesion({"hidden": jbp.Sweep([0.25, 0.5])})
    late = damaged.then(epochs=2, stop=())
    curve = jbp.across_phases([early, damaged, late])
    assert curve.dims == ("lesion", "subject", "epoch") and curve["phase"].values.tolist() == [
        1,
        1,
        1,
        1,
        3,
        3,
    ]
    assert (curve[:, 0, :4] == early.history["error"][0, 0]).all()
    np.testing.assert_array_equal(curve.sel(epoch=[5, 6]), late.history["error"])
    assert jbp.across_phases([early, late], "error")["epoch"].values.tolist() == [0, 2, 4, 4, 6]
    first = train(epochs=1)
    trials = jbp.across_phases([first, first.then(epochs=1)], "output")
    xr.testing.assert_allclose(trials.drop_vars("phase"), train(epochs=2).recorded("output"))
    with pytest.raises(jbp.InputError, match="in order"):
        jbp.across_phases([late, early])


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: jbp.Record("output", trials=True, every=2), "one of every"),
        (lambda: train(epochs=1, record=jbp.Record("weights", trials=True)), "every=1"),
        (lambda: train(like(entry=[1] * 7), epochs=1), "whose entry is 0"),
        (lambda: train(like(entry=[0.5] * 7), epochs=1), "whole numbers"),
        (lambda: train(like(frequencies=jbp.Schedule({0: [1] * 7, 5: [0] * 7})), epochs=1), "after 5 epochs"),
        (lambda: like(frequencies=jbp.Schedule({0: [1] * 7, 5: [1]})), "1 in the frequencies"),
    ],
)
def test_mistakes_are_named(make, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        make()


def test_trials_are_drawn_as_a_learning_curve():
    errors = train(epochs=2).recorded("error")
    ax = jbp.plots.learning_curves(errors)
    assert ax.get_xlabel() == "trial"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), errors.median("subject"))


def test_one_conditions_curriculum_holds_no_other_back():
    steady, changing = np.ones(7), jbp.Schedule({0: np.ones(7), 4: np.arange(7)})
    sets = jbp.Sweep({"steady": like(frequencies=steady), "changing": like(frequencies=changing)})
    assert train(sets, epochs=9, stop=jbp.error_below(99)).epochs[:, 0].values.tolist() == [1, 5]


def test_early_stopping_keeps_no_weights_from_before_the_last_stage():
    opposite = jbp.Patterns(PATTERNS.inputs, 1 - PATTERNS.targets)
    options = {"validation": opposite, "stop": jbp.early_stopping(2), "epochs": 50, "record": None}
    assert train(like(entry=[0] * 6 + [20]), **options).outcomes["best_epoch"].min() > 20
    assert train(**options).outcomes["best_epoch"].max() < 20
