"""All that `jbp train` and `jbp predict` do can be had from Python."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import confusion_matrix

import jbp
from jbp import analysis, recipes
from jbp.cli.options import in_options
from jbp.recipes import names
from tests.cli.commands import result_of

RNG = np.random.default_rng(0)
KINDS = np.arange(45) % 3
TABLE = pd.DataFrame(
    {"a": KINDS + RNG.normal(size=45), "b": RNG.normal(size=45), "kind": np.array(list("xyz"))[KINDS]}
)


@pytest.fixture(scope="module")
def outcome():
    recipe = recipes.for_file(jbp.read_table(TABLE), "t.csv").changed(hidden=[4], epochs=20, rate=0.03)
    return recipe.train(subjects=6, folds=3)


def test_a_recipe_gives_what_the_command_prints(outcome, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    options = "--hidden 4 --epochs 20 --rate .03 --subjects 6 --folds 3"
    printed = result_of("train", tmp_path / "t.csv", *options.split())
    assert outcome.summary() | {"notes": None} == printed | {"notes": None}


@pytest.mark.slow
def test_its_report_is_saved_over_nothing_unasked(outcome, tmp_path):
    report = outcome.report()
    assert "test accuracy" in report.save(tmp_path).read_text(encoding="utf-8")
    with pytest.raises(jbp.InputError, match="overwrite=True"):
        report.save(tmp_path)


@pytest.mark.parametrize("name", names.TASKS)
def test_each_task_suits_its_network(name):
    recipe = recipes.task(name, 3 if name in names.SIZED and name != "symmetry" else None).changed()
    assert jbp.train(patterns=recipe.patterns, **recipe.arguments() | {"epochs": 0}).limit == 0


def test_predictions_are_the_mean_outputs_with_columns_found_by_name(outcome):
    outputs = outcome.run.outputs(TABLE[["a", "b"]].to_numpy()).values
    table = outcome.run.predict(TABLE[["b", "a"]])
    chosen = outputs.mean(0).argmax(-1)
    assert table["kind"].tolist() == ["xyz"[n] for n in chosen]
    np.testing.assert_allclose(table["kind agreement"], (outputs.argmax(-1) == chosen).mean(0))
    np.testing.assert_array_equal(outcome.run.outputs(TABLE[["b", "a"]]), outputs)


def test_confusions_are_scikit_learns(outcome):
    test = outcome.division.sets["test"]
    answers = outcome.run.outputs(test).values.argmax(-1)
    expected = confusion_matrix(KINDS[test.rows].ravel(), answers.ravel())
    np.testing.assert_array_equal(outcome.run.confusions(test)["kind"], expected)
    np.testing.assert_array_equal(analysis.confusion(KINDS[test.rows], answers), expected)
    with pytest.raises(jbp.InputError, match="2 is not among the labels"):
        analysis.confusion([0, 1], [0, 2], labels=[0, 1])


def test_a_diverged_subject_has_no_vote():
    outputs = xr.DataArray([[[0.9]], [[np.nan]], [[0.8]], [[0.1]]], dims=["subject", "pattern", "unit"])
    votes = analysis.vote(outputs, jbp.Layer("output", 1))
    assert votes["on"].item() and votes["agreement"].item() == pytest.approx(2 / 3)
    assert (votes["mean"].item(), votes["deviation"].item()) == pytest.approx((0.6, np.std([0.9, 0.8, 0.1])))


def test_the_commands_turn_the_librarys_arguments_into_their_options():
    message = 'Say `header=False`, `kind="classes"`, `groups=`, `skip_proc=True` or `rate=0.1`.'
    assert in_options(message) == "Say --no-header, --as classes, --group, --skip-proc or --at rate=0.1."


@pytest.mark.slow
def test_training_resumes_from_its_own_checkpoint_only(tmp_path):
    def train(epochs, rate=0.5, **options):
        return jbp.train(
            jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.momentum(lambda _: rate), epochs=epochs, **options
        )

    options = {"checkpoint": tmp_path / "run.nc", "resume": True}
    train(3, **options)
    xr.testing.assert_identical(train(7, **options).history, train(7).history)
    with pytest.raises(jbp.InputError, match="another experiment"):
        train(9, rate=0.4, **options)
    assert jbp.load(tmp_path / "run.nc").limit == 7
