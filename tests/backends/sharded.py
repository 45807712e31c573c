"""Checks that need several devices, which a process must ask for before JAX starts. See test_devices.py."""

import re
from unittest.mock import patch

import jax
import xarray as xr

import jbp
from jbp.backends import choice, vmap
from tests.backends.test_devices import check_lowering, compiled_by
from tests.ensemble.studies import assert_same, results, xor

COLLECTIVES = r"all-reduce|all-gather|all-to-all|collective-|reduce-scatter"


def on(devices, work):
    """What `work` returns, if all that it compiles gives results on just these devices, each by itself."""
    programs = []

    def spy(*parts, compile=vmap._compile):
        function = compile(*parts)

        def call(*arguments):
            programs.append(function.lower(*arguments).compile())
            return function(*arguments)

        return call

    with compiled_by(spy):
        result = work()
    assert len(programs) >= 2  # training and probing
    for program in programs:
        assert not re.search(COLLECTIVES, program.as_text())
        for sharding in jax.tree.leaves(program.output_shardings):
            assert sharding.device_set == set(devices)
            assert sharding.is_fully_replicated == (len(devices) == 1)
    return result


def in_batches():
    training, test = jbp.holdout(jbp.tasks.encoder(40), 0.25, subjects=5)
    run = jbp.train(
        jbp.mlp([40, 30, 40]), training, jbp.delta(), epochs=2, batch_size="all", standardise=True
    )
    return run.weights.merge(run.score(test))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 3)
    devices = jax.devices()
    choice.first_choice = lambda _: "vmap"
    with jax.default_device(devices[2]):
        run, batched = on(devices[2:], xor), on(devices[2:], in_batches)
    assert_same(results(on(devices, xor)), run)
    with jax.default_device("cpu"):
        xr.testing.assert_allclose(on(devices, in_batches), batched, atol=1e-6)
    with patch.object(jax, "default_backend", lambda: "gpu"):
        assert [exported.nr_devices for exported in check_lowering(xor)] == [3]
