import json
import shutil
from functools import cache

import jax
import pytest
import xarray as xr
from typer.testing import CliRunner

import jbp
from jbp import diagnostics
from jbp.backends import vmap
from jbp.backends.kernel import tracing
from jbp.cli.app import app
from jbp.cli.cluster_text import check_text
from jbp.network import connections


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def only_xor(monkeypatch):
    xor = diagnostics.workloads(0)["xor"]
    monkeypatch.setattr(diagnostics, "workloads", lambda seed: {"xor": xor})


@pytest.mark.slow
def test_check_passes_and_says_when_there_is_only_a_cpu(only_xor, tmp_path):
    with jax.default_device("cpu"):
        result = command("check", "--subjects", 16, "--out", tmp_path)
    assert result.exit_code == 0 and "no GPU or TPU" in result.stdout and "Passed" in result.stdout
    report = json.loads((tmp_path / "summary.json").read_text())
    xor = report["workloads"]["xor"]
    assert report["passed"] and not report["accelerator"] and xor["cpu_seconds"] is None
    assert xor["seconds"] > 0 and 0 < xor["gradient_error"] < 1e-6 and 0 < xor["training_error"] < 1e-5
    assert "already holds summary.json" in command("check", "--out", tmp_path).stderr


@pytest.mark.slow
def test_check_fails_an_accelerator_that_rounds_products_as_tf32_does(only_xor, monkeypatch):
    def rounded(specification, *operands):
        if operands[0].dtype == "float32":
            operands = [jax.lax.reduce_precision(x, 8, 10) for x in operands]
        return jax.numpy.einsum(specification, *operands)

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(connections, "einsum", rounded)
    cached = [(vmap, "_compiled_steps"), (vmap, "_compiled_map"), (tracing, "steps"), (tracing, "function")]
    for module, name in cached:  # so that no other test shares this code
        monkeypatch.setattr(module, name, cache(getattr(module, name).__wrapped__))
    result = command("check", "--subjects", 16, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1 and report["accelerator"] and not report["passed"]
    assert report["workloads"]["xor"]["cpu_seconds"] > 0
    assert all(report["workloads"]["xor"][name] > limit for name, limit in report["tolerances"].items())
    assert "FAILED" in check_text(report)


def start(subjects):
    return jbp.train(jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.momentum(), subjects=subjects, epochs=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    for n in range(3):
        start(range(2 * n, 2 * n + 2)).save(folder / f"{n}.nc")
    return folder


@pytest.fixture
def jobs(saved, tmp_path, monkeypatch):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_merge_writes_the_whole_run_and_replaces_nothing_unless_told(jobs):
    report = json.loads(command("merge", "2.nc", "0.nc", "1.nc", "--subjects", 6, "--json").stdout)
    assert (report["subjects"], report["ranges"], report["status"]["limit"]) == (6, [[0, 5]], 6)
    again = "merge", "0.nc", "2.nc", "--out", "merge-results"
    assert "already holds run.nc" in command(*again).stderr
    xr.testing.assert_identical(jbp.load("merge-results/run.nc").weights, start(6).weights)
    assert "Wrote subjects 0 to 1, 4 to 5" in command(*again, "--overwrite").stdout


def test_merge_names_what_is_wrong_and_writes_nothing(jobs, tmp_path):
    for arguments, complaint in {
        ("2.nc", "--subjects", 7): "lack subjects 2 to 3, 6.",
        ("1.nc", "--subjects", 3): "more than 3 subjects: 3 too",
        ("--seed", 1): "seed 0, not 1",
        ("0.nc",): "Subject 0 is in run 1 (0.nc) and in run 2 (0.nc)",
        ("lost.nc",): "lost.nc",
    }.items():
        result = command("merge", "0.nc", *arguments)
        assert result.exit_code == 1 and complaint in result.stderr
    assert not (tmp_path / "merge-results").exists()
