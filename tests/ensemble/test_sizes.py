"""A swept layer size, held to separate networks of each size."""

import numpy as np
import pytest
import xarray as xr

import jbp
from jbp import Layer, Projection, Sweep
from tests.oracles import random_patterns

PATTERNS = random_patterns(3, 3, 6)
RULE = jbp.momentum(0.3, decay=0.05, clip=0.2)  # decay on absent weights would show in the clipped norm


def tied(size):
    layers = [Layer("input", 3), Layer("hidden", size), Layer("output", 3)]
    back = Projection("hidden", "output", jbp.Transposed(), tied="input->hidden")
    return jbp.Network(layers, [("input", "hidden"), back])


@pytest.mark.parametrize(
    ("build", "patterns", "rule"),
    [
        (lambda size: jbp.mlp([3, size, 4, 3]), PATTERNS, RULE),
        (lambda size: jbp.elman([3, size, 3], truncate=None), jbp.Sequences.held(PATTERNS, 3), RULE),
        (tied, PATTERNS, RULE),
    ],
    ids=["deep", "recurrent", "tied"],
)
def test_a_cell_learns_as_a_network_of_that_size_would(build, patterns, rule):
    start = jbp.train(build(Sweep([2, 5], "hidden_size")), patterns, rule, subjects=3, epochs=0)
    small, cell = build(2), start.weights.sel(hidden_size=2)
    weights = {name: cell[name].values[:, *map(slice, shape)] for name, shape in small.shapes.items()}
    alone = jbp.train(small, patterns, rule, subjects=3, epochs=8, weights=weights)
    swept = start.resume(8)
    xr.testing.assert_allclose(swept.history.sel(hidden_size=2, drop=True), alone.history, rtol=1e-4)
    assert (swept.activations(small.layers[1].name).sel(hidden_size=2)[..., 2:] == 0).all()


def test_fan_in_density_and_lesions_count_only_the_units_that_are_there(tmp_path):
    layers = [Layer("input", 3), Layer("hidden", Sweep([4, 40])), Layer("output", 3)]
    links = [Projection("input", "hidden", density=0.5), ("hidden", "output")]
    run = jbp.train(jbp.Network(layers, links, init_range="fan-in"), PATTERNS, RULE, subjects=300, epochs=0)
    run.save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc")
    squares = (run.weights["hidden->output"] ** 2).sum("from_hidden").mean(["subject", "to_output"])
    np.testing.assert_allclose(squares, 1, atol=0.05)
    assert (run.intact("input->hidden").sum(["to_hidden", "from_input"]).T == [6, 60]).all()
    assert (run.lesion({"hidden": 0.25}).intact("hidden").sum("unit").T == [3, 30]).all()


@pytest.mark.parametrize(
    ("go", "complaint"),
    [
        (lambda: jbp.mlp([2, Sweep([1, 2])]), "cannot be swept"),
        (lambda: jbp.mlp([Sweep([1, 2]), 2]), "cannot be swept"),
        (lambda: jbp.mlp([2, Sweep([0, 2]), 1]), "whole number from 1"),
        (lambda: jbp.mlp([2, Sweep([1, 2]), 1]).with_units("hidden", 1), "cannot grow"),
        (
            lambda: jbp.train(tied(2), PATTERNS, RULE, epochs=0).then(epochs=1, network=tied(Sweep([2, 3]))),
            "first phase",
        ),
    ],
)
def test_mistakes_are_refused(go, complaint):
    with pytest.raises(ValueError, match=complaint):
        go()
