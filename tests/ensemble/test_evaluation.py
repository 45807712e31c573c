"""`Run.evaluate`: pooled scores, and intervals that allow for the number of rows."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.metrics import r2_score

import jbp
from benchmarks import coverage
from jbp.results import responses

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 2))
Y = 100 + X @ [[2.0], [-1.0]] + RNG.normal(size=(30, 1))
LINEAR = jbp.mlp([2, 1], output="linear")


def regression(training, rule=None, **options):
    rule = rule or jbp.delta(0.02)
    return jbp.train(LINEAR, training, rule, epochs=30, standardise=["input", "output"], **options)


def estimate(tested):
    return tested["score"].sel(bound="estimate").values


@pytest.mark.parametrize("folds", [10, 15, 30])
def test_r_squared_under_folds_is_that_of_the_pooled_predictions(folds):
    training, test = jbp.folds(jbp.Patterns(X, Y), folds, subjects=30)
    run = regression(training)
    predicted = np.take_along_axis(run.outputs(X).values[..., 0], test.rows, 1)
    pooled = r2_score(Y[test.rows].ravel(), predicted.ravel())
    assert estimate(run.evaluate(test)) == pytest.approx(pooled, rel=1e-4)


def test_r_squared_skips_what_has_no_target_in_any_size_of_block(monkeypatch):
    d = np.where(np.arange(30)[:, None] == [3, 7], np.nan, 100 + X + X[:, ::-1] ** 2)
    patterns = jbp.Patterns(X, d).per_subject([range(30), [0, 2, 3, 5, 9]])
    run = jbp.train(jbp.mlp([2, 2], output="linear"), patterns, jbp.delta(0.05), epochs=20)
    subject, place = np.nonzero(patterns.rows >= 0)
    rows = patterns.rows[subject, place]
    y, known = run.outputs(X).values[subject, rows], ~np.isnan(d[rows])
    expected = np.mean([r2_score(d[rows][known[:, n], n], y[known[:, n], n]) for n in range(2)])
    whole = run.evaluate(patterns)
    assert estimate(whole) == pytest.approx(expected, rel=1e-4)
    monkeypatch.setattr(responses, "BLOCK", 48)
    xr.testing.assert_allclose(run.evaluate(patterns), whole)


def test_diverged_subjects_are_left_out_of_r_squared():
    patterns = jbp.Patterns(X, Y)
    start = {"input->output": [[[0, 0]], [[3e38, 3e38]], [[0, 1]]]}
    run = regression(patterns, subjects=3, weights=start)
    assert run.status.values.tolist() == ["limit", "diverged", "limit"]
    assert estimate(run.evaluate(patterns)) == pytest.approx(estimate(run.select([0, 2]).evaluate(patterns)))


def test_each_cell_of_a_sweep_is_scored_as_if_alone():
    training, test = jbp.holdout(jbp.Patterns(X, Y), 0.3, subjects=4)
    swept = regression(training, jbp.delta(jbp.Sweep([1e-4, 0.02]))).evaluate(test)
    xr.testing.assert_allclose(
        swept.sel(rate=0.02, drop=True), regression(training).evaluate(test), rtol=1e-3
    )


def fixed_answers(right, subjects):
    """Subjects that all give the same answers, and patterns of which they get these right."""
    weights = {"input->output": [[9.0]], "bias->output": [0.0]}
    patterns = jbp.Patterns(np.ones((len(right), 1)), np.asarray(right, float))
    return jbp.train(
        jbp.mlp([1, 1]), patterns, jbp.delta(), subjects=subjects, epochs=0, weights=weights
    ), patterns


@pytest.mark.parametrize("right", [140, 200])
def test_more_subjects_do_not_stand_in_for_more_rows(right):
    wilson = stats.binomtest(right, 200).proportion_ci(method="wilson")
    for subjects in (1, 50):
        run, patterns = fixed_answers(np.arange(200) < right, subjects)
        np.testing.assert_allclose(run.evaluate(patterns)["score"], [right / 200, *wilson], atol=1e-3)


def test_copies_of_a_row_count_once_if_they_are_a_group():
    right = np.arange(20) < 14
    run, once = fixed_answers(right, 1)
    _, copies = fixed_answers(right.repeat(10), 1)
    grouped = run.evaluate(copies, groups=np.arange(200) // 10)
    xr.testing.assert_allclose(grouped, run.evaluate(once))
    assert run.evaluate(copies)["score"][1] > grouped["score"][1] + 0.1


def test_the_spread_is_over_subjects():
    patterns = jbp.Patterns(X, X[:, 0] > 0)
    run = jbp.train(jbp.mlp([2, 1]), patterns, jbp.delta(), subjects=40, epochs=0)
    accuracy, tested = run.score()["accuracy"], run.evaluate(patterns)
    np.testing.assert_allclose(tested["by_subject"], accuracy, rtol=1e-6)
    np.testing.assert_allclose(tested["spread"], np.quantile(accuracy, [0.5, 0.025, 0.975]), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("division", coverage.DIVISIONS)
@pytest.mark.parametrize(
    "table", ["60 rows, random classes", "30 groups of 4 rows, random classes", "30 rows, R²"]
)
def test_the_interval_holds_the_truth_as_often_as_it_says(table, division):
    """A true coverage of 95% gives under 52 of 60 once in 350 times."""
    trials = pd.DataFrame(coverage.trial(*coverage.SOURCES[table], division, seed) for seed in range(60))
    assert trials["held"].sum() >= 52 and trials["held"].sum() > trials["seeds alone"].sum()
