import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from typer.testing import CliRunner

from jbp.cli.app import app


def jbp(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)])


def report(*arguments):
    result = jbp(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.parametrize(
    ("task", "shape"), [("xor", (4, 2, 1)), ("parity", (16, 4, 1)), ("encoder", (8, 8, 8))]
)
def test_most_subjects_learn_each_task(task, shape):
    result = report(task, "--subjects", 64)
    assert (result["patterns"], result["inputs"], result["outputs"]) == shape
    assert sum(result["status"].values()) == result["subjects"] == 64
    assert result["status"]["converged"] > 40 and result["test_accuracy"] is None


def test_the_files_agree_with_the_summary_and_are_not_overwritten(tmp_path):
    options = "xor", "--subjects", 64, "--epochs", 150, "--out", tmp_path / "new" / "folder"
    result, folder = report(*options), options[-1]
    subjects = pd.read_csv(folder / "subjects.csv")
    assert subjects["train_accuracy"].mean() == pytest.approx(result["train_accuracy"])
    assert (subjects["status"] == "limit").sum() == result["status"]["limit"] > 0
    assert pd.read_csv(folder / "learning_curves.csv")["epoch"].tolist() == list(range(1, 151))
    assert (folder / "learning_curves.png").read_bytes().startswith(b"\x89PNG")

    assert "--overwrite" in jbp(*options, "--seed", 1).stderr
    assert json.loads((folder / "summary.json").read_text()) == result
    assert report(*options, "--seed", 1, "--overwrite") != result


def test_a_table_of_classes_is_learned_whatever_its_scales(tmp_path):
    wine = datasets.load_wine(as_frame=True).frame
    wine["alcohol"] += 1e9
    wine[["target", *wine.columns[:-1]]].to_csv(tmp_path / "wine.csv")
    result = report(tmp_path / "wine.csv", "--target", "target", "--holdout", 0.25, "--subjects", 16)
    assert (result["inputs"], result["outputs"]) == (13, 3)
    assert result["test_accuracy"] > 0.95


def test_numeric_targets_are_learned_in_their_own_units(tmp_path):
    x = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    np.savetxt(tmp_path / "prices.csv", np.c_[x, 3e5 + 5e4 * x[:, 0] * x[:, 1]], delimiter=",")
    result = report(tmp_path / "prices.csv", "--holdout", 0.25, "--subjects", 16)
    assert result["test_r2"] > 0.95 and result["test_accuracy"] is None


def test_noise_is_not_learned_from_held_out_rows(tmp_path):
    rng = np.random.default_rng(0)
    np.savetxt(
        tmp_path / "noise.csv",
        np.c_[np.arange(100), rng.normal(size=(100, 20)), np.arange(100) < 50],
        delimiter=",",
    )
    result = report(tmp_path / "noise.csv", "--holdout", 0.3, "--subjects", 16)
    assert result["train_accuracy"] > 0.95 and result["test_accuracy"] < 0.65


def test_each_target_column_gets_its_own_outputs(tmp_path):
    (tmp_path / "logic.csv").write_text("a,b,xor,both\n0,0,0,no\n0,1,1,no\n1,0,1,no\n1,1,0,yes\n")
    result = report(tmp_path / "logic.csv", "--target", "xor", "--target", "both", "--subjects", 16)
    assert result["outputs"] == 4 and result["train_accuracy"] == 1


def test_sonar(real_data):
    result = report(
        real_data / "sonar" / "sonar.all-data", "--hidden", 12, "--holdout", 0.25, "--subjects", 200
    )
    assert (result["patterns"], result["inputs"]) == (208, 60)
    assert result["test_accuracy"] >= 0.82


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["xro"], "neither a file nor"),
        (["xor", "--hidden", "many"], "--hidden takes"),
        (["xor", "--holdout", 25], "below 1"),
        (["xor", "--rate", -1], "rate must be"),
        (["xor", "--target", "y"], "for tables"),
        (["xor", "--out", __file__], "need a folder"),
        (["xor", "--subjects", 10**7, "--epochs", 10**7], "GB"),
    ],
)
def test_mistakes_get_one_line_and_no_traceback(arguments, complaint):
    result = jbp(*arguments, "--json")
    assert result.exit_code == 1 and result.stdout == ""
    assert complaint in result.stderr and result.stderr.count("\n") == 1


def test_help_and_import_do_not_load_jax():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "jbp", "train", "--help"], capture_output=True, text=True
    )
    assert "TASK_OR_FILE" in listing.stdout and "typer" in listing.stderr and "jax" not in listing.stderr


@pytest.mark.slow
def test_results_are_written_even_if_every_subject_diverges(tmp_path):
    np.savetxt(tmp_path / "t.csv", np.random.default_rng(0).normal(size=(200, 3)), delimiter=",")
    result = report(tmp_path / "t.csv", "--rate", 1e30, "--subjects", 2, "--epochs", 3, "--out", tmp_path)
    assert result["status"]["diverged"] == 2 and (tmp_path / "learning_curves.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "epochs", "least"),
    [
        ("symmetry", 5000, 0.9), ("t-and-c", 300, 0.9), ("family-trees", 1500, 0.8),
        ("two-spirals", 1500, 0.85), ("two-gaussians", 10, 0.75), ("digits", 5, 0.85),
        ("shift-register", 2000, 0.8), ("temporal-xor", 200, 0.55), ("letters", 50, 0.7),
    ],
)  # fmt: skip
def test_each_classic_task_is_learned(task, epochs, least):
    result = CliRunner().invoke(app, ["train", task, "--subjects", "8", "--epochs", str(epochs), "--json"])
    assert json.loads(result.stdout)["train_accuracy"] > least


def test_a_perceptron_learns_and_and_or_but_never_xor(tmp_path):
    (tmp_path / "or.csv").write_text("a,b,OR\n0,0,0\n0,1,1\n1,0,1\n1,1,1\n")
    for task, converged in {"and": 32, tmp_path / "or.csv": 32, "xor": 0}.items():
        result = report(task, "--rule", "perceptron", "--subjects", 32)
        assert (result["hidden"], result["status"]["converged"]) == ([], converged)
        assert (result["train_accuracy"] == 1) == bool(converged)


@pytest.mark.slow
def test_hidden_sizes_are_swept_and_two_inputs_get_their_regions_drawn(tmp_path):
    result = report("xor", "--hidden", 1, "--hidden", 6, "--subjects", 32, "--out", tmp_path)
    one, six = result["sweep"]
    assert (one["hidden_size"], one["status"]["converged"]) == (1, 0) and six["status"]["converged"] > 28
    assert (tmp_path / "decisions.png").exists()
    (tmp_path / "new.csv").write_text("left,right\n0,1\nsome,1\n1,1\n0,0\n")
    asked = CliRunner().invoke(
        app, ["predict", str(tmp_path), str(tmp_path / "new.csv"), "--at", "hidden_size=6"]
    )
    assert "Column 'left' is mostly numbers, but row 3" in asked.stderr
