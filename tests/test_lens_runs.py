"""LENS's own results, by the recipes in docs/porting.md."""

import numpy as np
import pytest

import jbp
from jbp import Layer, Network


def standard(loss="cross-entropy"):
    return jbp.mlp([4, 5, 3], loss=loss)


def continuous(integrate):
    dynamics = {"dt": 1 / 5, "integrate": integrate}
    layers = [
        Layer("input", 4),
        Layer("hidden", 5, **dynamics),
        Layer("output", 3, loss="cross-entropy", **dynamics),
    ]
    return Network(
        layers, [("input", "hidden"), ("hidden", "output"), ("output", "hidden")], synchronous=True
    )


RECIPES = {
    "defaults": {},
    "frequencies-ignored": {"reading": {"freq": "ignore"}},
    "frequencies-as-weights": {"reading": {"freq": "weight"}},
    "delta-bar-delta": {"rule": jbp.lens_delta_bar_delta(0.02)},
    "momentum-with-decay": {"rule": jbp.bounded_momentum(shrink=0.01, clip=None)},
    "zero-error-radius": {"network": standard(jbp.CrossEntropy(margin=0.2))},
    "lesioned-output": {"lesion": {"output": [0]}},
    "input-integration": {"network": continuous("input"), "reading": {"ticks": 5}},
    "output-integration": {"network": continuous("output"), "reading": {"ticks": 5}},
}


def lens_weights(path, network):
    """After four integers: each unit's bias, and then its incoming weights in the order of connection."""
    numbers = np.loadtxt(path)[4:]
    weights = {}
    for layer in network.layers[1:]:
        sizes = {layer.bias_name: 1} | {p.name: network[p.source].size for p in network.into(layer)}
        rows, numbers = np.split(numbers, [layer.size * sum(sizes.values())])
        parts = np.split(rows.reshape(layer.size, -1), np.cumsum(list(sizes.values())), axis=1)
        weights |= {
            name: part.reshape(network.shapes[name]) for name, part in zip(sizes, parts, strict=False)
        }
    return weights


@pytest.mark.parametrize("backend", ["kernel", pytest.param("vmap", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RECIPES)
def test_thirty_updates_end_where_they_did_in_lens(name, backend, real_data):
    folder, recipe = real_data / "lens-runs" / name, RECIPES[name]
    network, rule = recipe.get("network", standard()), recipe.get("rule", jbp.bounded_momentum())
    patterns = jbp.read_lens(folder / "examples.ex", **recipe.get("reading", {})).patterns
    before, after = (lens_weights(folder / f"{when}.wt", network) for when in ("before", "after"))
    start = jbp.train(network, patterns, rule, epochs=0, weights=before, backend=backend)
    start = start.lesion(recipe.get("lesion", {}))
    total = start.score()["error"].item() * len(patterns)
    assert total == pytest.approx(float((folder / "before.error").read_text()), abs=1e-4)
    for array, weights in start.resume(30).params(0).items():
        np.testing.assert_allclose(weights, after[array], atol=1e-4, rtol=0, err_msg=array)
