"""A file's coding stays with the run, so that `jbp predict` finds each column by its name."""

import numpy as np
import pandas as pd
import pytest

import jbp
from jbp.ensemble import driver
from tests.cli.commands import result_of

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"small": RNG.normal(size=40), "large": 100 * RNG.normal(size=40)})
TABLE["y"] = 10 * TABLE["small"]


def train(patterns=None, subjects=2, **options):
    patterns = jbp.read_table(TABLE).patterns if patterns is None else patterns
    network, rule = jbp.mlp([2, 1], output="linear"), jbp.delta(0.05)
    return jbp.train(network, patterns, rule, subjects=subjects, epochs=20, standardise=True, **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("coded") / "run.nc"
    train().save(path, coding=jbp.read_table(TABLE).coding)
    return path


def answer_to_swapped_columns(path):
    path.with_name("new.csv").write_text("large,small\n15,1\n")
    return result_of("predict", path, path.with_name("new.csv"))["predictions"][0]["y"]


WAYS = {
    "saved again": lambda run: run,
    "resumed": lambda run: run.resume(10),
    "a new phase": lambda run: run.then(epochs=2, rule=jbp.delta(0.01)),
    "on plain arrays": lambda run: run.then(epochs=2, patterns=jbp.Patterns(TABLE.iloc[:, :2], TABLE["y"])),
    "lesioned": lambda run: run.lesion({"bias->output": 1}),
    "selected": lambda run: run.select([1]),
    "merged": lambda run: jbp.merge([run, train(subjects=[5])]),
    "a slice": lambda _: train(jbp.read_table(TABLE).patterns[5:]),
    "a holdout": lambda _: train(jbp.holdout(jbp.read_table(TABLE).patterns, 0.2, subjects=2)[0]),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_coding_stays_with_the_run(way, saved, tmp_path):
    WAYS[way](jbp.load(saved)).save(tmp_path / "other.nc")
    assert jbp.load_coding(tmp_path / "other.nc") == jbp.load_coding(saved)
    assert answer_to_swapped_columns(tmp_path / "other.nc") == pytest.approx(10, abs=2.5)


def test_a_checkpoint_that_a_kill_leaves_has_the_coding(tmp_path, monkeypatch):
    def killed(*_):
        raise SystemExit

    TABLE.to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr(driver.Rounds, "advance", killed)
    with pytest.raises(ValueError, match="Expecting value"):  # it printed nothing
        result_of("train", tmp_path / "t.csv", "--subjects", 2, "--checkpoint", tmp_path / "c.nc")
    assert jbp.load_coding(tmp_path / "c.nc").input_units == ["small", "large"]


def test_patterns_that_were_coded_another_way_are_refused(saved):
    run, swapped = jbp.load(saved), jbp.read_table(TABLE[["large", "small", "y"]]).patterns
    for use in (run.score, run.outputs, run.evaluate, lambda x: run.then(epochs=1, patterns=x)):
        with pytest.raises(jbp.InputError, match="read_like"):
            use(swapped)
    recoded = jbp.read_like(TABLE[["large", "small", "y"]], run.coding).patterns
    np.testing.assert_allclose(run.outputs(recoded), run.outputs())
