"""What `jbp train` reports, in the terminal, the page and JSON."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import jbp
from tests.cli.commands import command, result_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("folds", [10, 30])
def test_r_squared_under_folds_is_pooled(folds, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = 2 * x + rng.normal(size=30)
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    options = "--folds", folds, "--subjects", 30, "--epochs", 200, "--out", tmp_path / "out"
    result = result_of("train", tmp_path / "t.csv", *options)

    rows = jbp.folds(jbp.Patterns(x[:, None], y), folds, subjects=30)[1].rows
    predicted = np.take_along_axis(
        jbp.load(tmp_path / "out" / "run.nc").outputs(x[:, None]).values[..., 0], rows, 1
    )
    assert result["test_r2"] == pytest.approx(r2_score(y[rows].ravel(), predicted.ravel()), rel=1e-4)


def test_the_test_interval_is_as_wide_as_its_rows_demand_wherever_it_is_shown(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3))).add_prefix("x").assign(y=rng.choice(["p", "q"], 60))
    table.to_csv(tmp_path / "t.csv", index=False)
    line = "train", tmp_path / "t.csv", "--folds", 5, "--epochs", 50
    low, high = (result := result_of(*line))["intervals"]["test_accuracy"]
    assert high - low > 0.2  # 60 tosses of a coin give 0.25
    assert result["test_spread"][0] < result["test_accuracy"] < result["test_spread"][1]
    printed = command(*line, "--out", tmp_path / "out").stdout
    for text in (printed, (tmp_path / "out" / "report.html").read_text(encoding="utf-8")):
        assert f"{low:.1%} to {high:.1%}" in text and "test spread" in text and "only 60 patterns" in text


def test_the_accuracy_the_confusions_and_the_predictions_agree_on_an_output_of_a_half(tmp_path):
    result = result_of(
        "train", "xor", "--hidden", 0, "--batch-size", "all", "--subjects", 8, "--out", tmp_path
    )
    assert (jbp.load(tmp_path / "run.nc").outputs() == 0.5).any()
    counts = pd.read_csv(tmp_path / "confusion.csv")
    assert result["train_accuracy"] == counts.query("target == answer")["count"].sum() / 32 > 0

    np.save(tmp_path / "new.npy", jbp.tasks.xor().inputs)
    answers = pd.DataFrame(result_of("predict", tmp_path, tmp_path / "new.npy")["predictions"])
    assert (answers["output"] == np.where(answers["output mean"] > 0.5, "1", "0")).all()
