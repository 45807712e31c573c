"""What stands beside a score, and what `jbp predict` does without."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.commands import command, result_of

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(60, 4)).round(3), columns=list("abcd"))
BRIEF = ("--subjects", 20, "--holdout", 0.25)


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def test_a_rare_class_shows_in_the_scores(tmp_path):
    path = saved(NOISE.assign(y=["ill"] * 4 + ["well"] * 56), tmp_path / "t.csv")
    found = result_of("train", path, *BRIEF, "--epochs", 20)
    assert found["commonest_class"] == "well" and found["commonest_class_share"] == pytest.approx(14 / 15)
    each = found["class_accuracy"]
    assert found["test_accuracy"] == pytest.approx((14 * each["well"] + each["ill"]) / 15)
    assert each["ill"] < 0.3


def test_copies_of_a_row_are_held_out_with_it(tmp_path):
    rows = NOISE.assign(y=RANDOM.choice(["p", "q"], 60))
    found = result_of("train", saved(pd.concat([rows] * 5), tmp_path / "t.csv"), *BRIEF)
    assert found["test_copies"] == 0
    assert found["intervals"]["test_accuracy"][0] < 0.5 < found["intervals"]["test_accuracy"][1]


def test_copies_in_a_test_file_are_remarked_on(tmp_path):
    rows = NOISE.assign(y=["p", "q"] * 30)
    paths = saved(rows[:40], tmp_path / "a.csv"), saved(rows[30:], tmp_path / "b.csv")
    result = command("train", paths[0], "--test", paths[1], "--subjects", 2, "--epochs", 1)
    assert "33% of the test patterns have a copy" in result.output


def test_prediction_needs_no_targets_and_takes_new_gaps(tmp_path):
    rows = NOISE.assign(y=np.where(NOISE["a"] > 0, "p", "q"))
    result_of("train", saved(rows, tmp_path / "t.csv"), "--subjects", 4, "--out", tmp_path / "out")
    new = saved(
        pd.DataFrame({"a": [2, -2], "b": [None, 0], "c": 0, "d": 0, "y": "unknown"}), tmp_path / "n.csv"
    )
    assert [row["y"] for row in result_of("predict", tmp_path / "out", new)["predictions"]] == ["p", "q"]
