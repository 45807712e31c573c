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
from jbp.backends import vmap
from jbp.ensemble.job import training_job
from tests.ensemble.studies import assert_same, results, xor
from tests.ensemble.test_training import RULE
from tests.oracles import random_patterns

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
    """jbp takes the CPU for an accelerator."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


class Lowered(Exception):
    pass


def compiled_by(compile):
    """The back end's `_compile` is replaced, and its caches are out of use."""
    uncached = {name: getattr(vmap, name).__wrapped__ for name in ("_compiled_steps", "_compiled_map")}
    return patch.multiple(vmap, _compile=compile, **uncached)


def check_lowering(work):
    """Lower the first function that `work` would compile, for CUDA and for TPU."""
    exports = []

    def exporting(*parts, compile=vmap._compile):
        def export(*arguments):
            exports.append(jax.export.export(compile(*parts), platforms=["cuda", "tpu"])(*arguments))
            raise Lowered

        return export

    with compiled_by(exporting), suppress(Lowered):
        work()
    text = exports[0].mlir_module()
    assert not re.search(r"xla_cpu|inlineable|frontend_attributes|callback|bf16", text)
    assert not re.search(r"stablehlo\.(all_|collective|reduce_scatter)", text)
    for product in re.findall(r"stablehlo\.(?:dot|convolution).*", text):
        assert "precision = [HIGHEST, HIGHEST]" in product
    return exports


@pytest.mark.parametrize(
    ("network", "patterns", "rule", "options"),
    [
        (TINY, jbp.tasks.xor(), RULE, {"stop": jbp.within_tolerance(), "noise": {"hidden": 0.1}}),
        (WIDE, IMAGES, jbp.rprop(), {"validation": IMAGES, "stop": jbp.early_stopping()}),
        (WIDE, IMAGES, optax.adam(0.1), {"subjects": 2}),
        (WIDE, IMAGES, CARELESS, {"batch_size": 32}),
        (jbp.mlp([64, 10], output="softmax", loss="cross-entropy"), CLASSES, jbp.lbfgs(), {}),
        (jbp.elman([64, 32, 10], truncate=None), SEQUENCES, RULE, {"batch_size": 32}),
        (MAPS, IMAGES, RULE, {"batch_size": 4}),
        (jbp.mlp([64, 3], output="linear", bias=False), jbp.Patterns(IMAGES.inputs), jbp.sanger(), {}),
        (jbp.mlp([2, 1], output="threshold"), jbp.tasks.xor(), jbp.perceptron(), {}),
    ],
    ids=["tiny", "rprop", "adam", "own", "lbfgs", "recurrent", "convolutional", "hebbian", "perceptron"],
)  # fmt: skip
@pytest.mark.slow
def test_training_lowers_for_cuda_and_tpu_in_full_float32(network, patterns, rule, options, gpu):
    train = partial(jbp.train, network, patterns, rule, epochs=1, **{"subjects": 1000} | options)
    text = check_lowering(train)[0].mlir_module()
    assert "stablehlo.while" in text and "f64" not in text


def test_probing_lowers_too(gpu):
    run = jbp.train(WIDE, IMAGES, RULE, subjects=100, epochs=0)
    assert "stablehlo.dot_general" in check_lowering(run.score)[0].mlir_module()


@pytest.mark.parametrize("members", [1, 33, 1000, 100_000, 10**7])
@pytest.mark.parametrize(
    ("network", "patterns"), [(TINY, jbp.tasks.xor()), (WIDE, IMAGES)], ids=["tiny", "wide"]
)
def test_chunks_fit_and_carry_little_padding(network, patterns, members):
    work = training_job(jbp.train(network, patterns, RULE, epochs=0).state)[1].floats
    width = vmap._chunk_width(members, work, devices=1)
    assert -(-members // width) * width <= 1.13 * members
    assert min(members, 5000) <= width <= 1.125 * vmap.CHUNK_FLOATS / (2 * network.weight_count)


def test_an_accelerator_gets_vmap_unless_the_default_device_is_the_cpu(gpu):
    train = partial(jbp.train, TINY, jbp.tasks.xor(), RULE, epochs=0)
    assert train().backend == "vmap"
    with pytest.raises(ValueError, match="is for the CPU"):
        train(backend="kernel")
    with jax.default_device(jax.devices("cpu")[0]):
        assert train().backend == "kernel"


def test_state_stays_on_the_device_between_rounds(monkeypatch):
    fetched = []

    def write(whole, *others, write=vmap._write):
        fetched.append(len(jax.tree.leaves(whole)))
        write(whole, *others)

    monkeypatch.setattr(vmap, "_write", write)
    jbp.train(TINY, jbp.tasks.xor(), RULE, subjects=4, epochs=2000, backend="vmap")
    assert len(fetched) > 4 and set(fetched[:-1]) == {2}  # each one's epoch and status, and at the end all


@pytest.mark.parametrize("room", [0, 10**9], ids=["on the host", "on the device"])
def test_chunks_and_repacking_change_nothing(room, monkeypatch):
    expected = xor(subjects=20)
    monkeypatch.setattr(vmap, "WORTH_REPACKING", 8)
    monkeypatch.setattr(vmap, "_chunk_width", lambda *_: 7)
    monkeypatch.setattr(vmap, "_room", lambda _: room)
    assert_same(results(xor(subjects=20, backend="vmap")), expected)


@pytest.mark.slow
def test_three_devices_train_and_probe_as_one_does_and_never_communicate():
    command, root = [sys.executable, "-m", "tests.backends.sharded"], Path(__file__).parents[2]
    subprocess.run(command, check=True, cwd=root, env=os.environ | {"JAX_PLATFORMS": "cpu"}, timeout=180)
