"""`--out` replaces earlier results when asked to, and nothing else ever."""

import errno
import json
import os

import pytest

import jbp
from tests.cli.commands import command, complaint_of, result_of

pytestmark = pytest.mark.slow

XOR = "train", "xor", "--subjects", 4, "--epochs", 5
DATA = "x,y\n1,a\n2,b\n3,a\n4,b\n"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_file_that_is_read_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "subjects.csv").write_text(DATA)
    assert "which this command reads" in complaint_of("train", "subjects.csv", "--out", ".", "--overwrite")
    assert contents(tmp_path) == {"subjects.csv": DATA.encode()}


@pytest.mark.parametrize("name", ["subjects.csv", "report.html", "summary.json", "weights.png", "run.nc"])
def test_nor_is_any_other_file_of_the_users(name, tmp_path):
    (tmp_path / name).write_text(DATA)
    assert "which jbp did not write" in complaint_of(*XOR, "--out", tmp_path, "--overwrite")
    assert contents(tmp_path) == {name: DATA.encode()}


def test_predictions_do_not_replace_their_input(tmp_path):
    result_of(*XOR, "--out", tmp_path)
    (path := tmp_path / "predictions.csv").write_text("0,1\n1,1\n")
    assert "this command reads" in complaint_of("predict", tmp_path, path, "--out", tmp_path, "--overwrite")
    assert path.read_text() == "0,1\n1,1\n"


def test_overwriting_leaves_nothing_of_the_old_report_and_all_of_the_users(tmp_path):
    result_of(*XOR, "--rate", "0.1,0.2", "--out", tmp_path)
    (tmp_path / "notes.csv").write_text(DATA)
    assert (tmp_path / "sweep.png").exists()
    result_of(*XOR, "--out", tmp_path, "--overwrite")
    assert not (tmp_path / "sweep.png").exists() and (tmp_path / "notes.csv").read_text() == DATA


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_two_commands_with_one_folder_keep_both_results(flags, tmp_path, monkeypatch):
    def overtaken(*arguments, **options):
        monkeypatch.undo()
        result_of(*XOR, "--seed", 1, "--out", tmp_path)
        return jbp.recipes.Recipe.train(*arguments, **options)

    monkeypatch.setattr(jbp.recipes.Recipe, "train", overtaken)
    slower = command(*XOR, "--seed", 2, "--out", tmp_path, *flags)
    assert slower.exit_code == 1 and f"are in {tmp_path / 'results'}" in slower.stderr
    for seed, folder in [(1, tmp_path), (2, tmp_path / "results")]:
        assert (
            jbp.load(folder / "run.nc").seed
            == json.loads((folder / "summary.json").read_text())["seed"]
            == seed
        )


def test_ctrl_c_never_leaves_a_new_run_beside_an_old_report(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    result_of(*XOR, "--out", tmp_path)
    monkeypatch.setattr(jbp.recipes.Outcome, "report", interrupted)
    assert command(*XOR, "--seed", 1, "--out", tmp_path, "--overwrite").exit_code != 0
    assert list(contents(tmp_path)) == ["run.nc"] and jbp.load(tmp_path / "run.nc").seed == 1


def test_a_full_disk_costs_neither_the_old_results_nor_the_new_scores(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    result_of(*XOR, "--out", tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    result = command(*XOR, "--seed", 1, "--out", tmp_path, "--overwrite")
    assert result.exit_code == 1 and "train accuracy" in result.stdout
    assert "run.nc was not written: No space" in result.stderr and contents(tmp_path) == before
