import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jbp
from jbp import Layer, Projection
from jbp.ensemble import probe, rounds
from jbp.hardware import accelerator, plan
from tests.ensemble.test_training import LAYOUTS, RULE, expected_run
from tests.oracles import assert_trees_close, random_patterns

TINY, WIDE, IMAGES = jbp.mlp([2, 2, 1]), jbp.mlp([64, 32, 10]), random_patterns(64, 10, 64)
CLASSES, SEQUENCES = jbp.Patterns(IMAGES.inputs, np.eye(10)[[0] * 64]), jbp.Sequences.held(IMAGES, 3)
MAPS = jbp.Network(
    [Layer("image", (1, 8, 8)), Layer("maps", (8, 6, 6)), Layer("pool", (8, 3, 3)), Layer("output", 10)],
    [
        Projection("image", "maps", jbp.Convolution(3)),
        Projection("maps", "pool", jbp.Subsampling()),
        ("pool", "output"),
    ],
)
CARELESS = optax.stateless(lambda g, _: jax.tree.map(lambda x: -x @ jnp.eye(x.shape[-1]), g))


@pytest.fixture
def gpu(monkeypatch):
    """The plan is made for an accelerator, and runs on the CPU."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


class Lowered(Exception):
    pass


def check_lowering(work):
    """Lower the first function that `work` would compile, for CUDA and for TPU."""
    exports = []

    def export(chosen, function, arguments):
        assert not chosen.one_kernel  # which would also give the compiler the CPU's options
        example = arguments(np.zeros(chosen.width, int))
        exports.append(jax.export.export(function, platforms=["cuda", "tpu"])(*example))
        raise Lowered

    with (
        patch.object(rounds, "compile_for", export),
        patch.object(probe, "compile_for", export),
        suppress(Lowered),
    ):
        work()
    text = exports[0].mlir_module()
    assert not re.search(r"xla_cpu|inlineable|frontend_attributes|callback|bf16", text)
    assert not re.search(r"stablehlo\.(all_|collective|reduce_scatter)", text)
    for product in re.findall(r"stablehlo\.(?:dot|convolution).*", text):
        assert "precision = [HIGHEST, HIGHEST]" in product
    return exports


@pytest.mark.parametrize(
    ("network", "patterns", "rule", "options", "matrices"),
    [
        (TINY, jbp.tasks.xor(), RULE, {"stop": jbp.within_tolerance(), "noise": {"hidden": 0.1}}, False),
        (WIDE, IMAGES, jbp.rprop(), {"validation": IMAGES, "stop": jbp.early_stopping()}, True),
        (WIDE, IMAGES, optax.adam(0.1), {"subjects": 2}, False),
        (WIDE, IMAGES, CARELESS, {"batch_size": 32}, True),
        (jbp.mlp([64, 10], output="softmax", loss="cross-entropy"), CLASSES, jbp.lbfgs(), {}, True),
        (jbp.elman([64, 32, 10], truncate=None), SEQUENCES, RULE, {"batch_size": 32}, True),
        (MAPS, IMAGES, RULE, {"batch_size": 4}, True),
        (jbp.mlp([64, 3], output="linear", bias=False), jbp.Patterns(IMAGES.inputs), jbp.sanger(), {}, False),
        (jbp.mlp([2, 1], output="threshold"), jbp.tasks.xor(), jbp.perceptron(), {}, False),
    ],
    ids=["tiny", "rprop", "adam", "own", "lbfgs", "recurrent", "convolutional", "hebbian", "perceptron"],
)  # fmt: skip
def test_training_lowers_for_cuda_and_tpu_in_full_float32(network, patterns, rule, options, matrices, gpu):
    train = partial(jbp.train, network, patterns, rule, epochs=1, **{"subjects": 1000} | options)
    text = check_lowering(train)[0].mlir_module()
    assert "stablehlo.while" in text and "f64" not in text
    assert ("stablehlo.dot_general" in text) == matrices


def test_probing_lowers_too(gpu):
    run = jbp.train(WIDE, IMAGES, RULE, subjects=100, epochs=0)
    assert "stablehlo.dot_general" in check_lowering(run.score)[0].mlir_module()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_for_accelerators_trains_as_plain_numpy_does(layout, gpu, float64, force_plan):
    force_plan(layout=layout, tile=3)
    network, data = jbp.mlp([5, 4, 2]), random_patterns(5, 2, 7)
    run = jbp.train(network, data, RULE, subjects=7, epochs=3, batch_size=3)
    params, errors = expected_run(network, data.inputs, data.targets, 6, 3, 3, 7)
    assert_trees_close(run.params(6), params)
    np.testing.assert_allclose(run.history["error"][6], errors, rtol=1e-10)


@pytest.mark.parametrize("members", [1, 33, 1000, 100_000, 10**7])
@pytest.mark.parametrize("network", [TINY, WIDE], ids=["tiny", "wide"])
def test_an_accelerators_tiles_fit_and_carry_little_padding(network, members, gpu):
    chosen = plan.choose_plan(network, members, 1, 4, 0)
    assert -(-members // chosen.tile) * chosen.tile <= 1.13 * members
    floats = chosen.tile * (2 * network.weight_count + 2 * chosen.epochs_per_call)
    assert floats <= 1.125 * accelerator.DEVICE_FLOATS
    assert chosen.tile >= min(members, 5000)


def test_longer_epochs_make_an_accelerators_calls_fewer_epochs_long(gpu):
    lengths = [plan.choose_plan(WIDE, 1000, 1, patterns, 0).epochs_per_call for patterns in (4, 40, 4000)]
    assert lengths[0] > lengths[1] > lengths[2] == 1


def test_the_default_device_chooses_the_plan(gpu):
    with jax.default_device(jax.devices("cpu")[0]):
        assert plan.choose_plan(TINY, 1000, 1, 4, 0).on_cpu
    assert not plan.choose_plan(TINY, 1000, 1, 4, 0).on_cpu


@pytest.mark.slow
def test_three_devices_train_and_probe_as_one_does_and_never_communicate():
    command, root = [sys.executable, "-m", "tests.hardware.sharded"], Path(__file__).parents[2]
    subprocess.run(command, check=True, cwd=root, env=os.environ | {"JAX_PLATFORMS": "cpu"}, timeout=180)
