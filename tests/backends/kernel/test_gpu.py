"""The kernel's GPU code: on a GPU if JAX has one, and otherwise, with fewer cases, emulated."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jbp
from jbp.backends.interface import Unsupported
from jbp.backends.kernel.gpu import calls, driver
from tests.backends.kernel.programs import program
from tests.backends.kernel.running import HAS_GPU, HOST, Warps, laid_out, on_kernel
from tests.backends.kernel.test_functions import check_accuracy
from tests.backends.kernel.test_networks import assert_alike, study
from tests.backends.kernel.test_programs import check

pytestmark = pytest.mark.slow
XOR = jbp.tasks.xor()
WITHOUT_ADAM = [seed for seed in range(36) if seed % 9 != 2]  # whose powers in float64 need the C library


@pytest.mark.parametrize("seed", range(3000, 3080 if HAS_GPU else 3012))
def test_random_programs_in_blocks(seed):
    with jax.enable_x64(seed % 3 == 0):
        check(*program(seed, members=3), Warps(2 ** (seed % (5 if HAS_GPU else 3))))


@pytest.mark.parametrize("seed", range(4000, 4040 if HAS_GPU else 4008))
def test_random_programs_in_threads(seed):
    with jax.enable_x64(seed % 3 == 0):
        try:
            check(*program(seed), Warps(0))
        except Unsupported as reason:
            assert HAS_GPU and "for one thread" in str(reason)
            pytest.skip("its arrays are too large for a thread")


@pytest.mark.parametrize("seed", WITHOUT_ADAM if HAS_GPU else [3, 4])
def test_random_studies(seed, float64):
    train = study(seed, with_libm=False)
    with laid_out(Warps(2 ** (seed % 5) if HAS_GPU else 2)):
        run = train("kernel")
    with jax.default_device("cpu"):
        assert_alike(run, train("vmap"))


@pytest.mark.parametrize("warps", [0, 1])
def test_subjects_stop_diverge_and_are_recorded_as_on_the_cpu(warps, float64, monkeypatch):
    def train(backend):
        rule = jbp.momentum(jbp.Sweep([1e30, 0.05]))
        options = {
            "stop": jbp.error_below(0.15),
            "record": jbp.Record("accuracy", every=1),
            "backend": backend,
        }
        return jbp.train(
            jbp.mlp([2, 5, 1], output="linear"), XOR, rule, subjects=3 if warps else 19, epochs=20, **options
        )

    monkeypatch.setattr(calls, "MOST_SCRATCH", 1)  # so that each block has a launch of its own
    with laid_out(Warps(warps)):
        run = train("kernel")
    with jax.default_device("cpu"):
        reference = train("vmap")
    assert run.backend == "kernel" and {"diverged", "converged"} <= set(run.status.values.flat)
    xr.testing.assert_equal(run.epochs, reference.epochs)
    for read in (lambda x: x.weights, lambda x: x.history, lambda x: x.recorded("accuracy")):
        xr.testing.assert_allclose(*(read(x).sel(rate=0.05) for x in (run, reference)), rtol=1e-6)


def test_elementary_functions():
    check_accuracy(np.float32, HOST, Warps(4))


@pytest.mark.parametrize("warps", [0, 1])
def test_subnormal_numbers_count_as_zero(warps):
    assert not on_kernel(lambda _, x: x * 1e-10, (), np.full((1, 2), 1e-30, np.float32), Warps(warps)).any()


def test_the_c_librarys_functions_are_refused():
    with pytest.raises(Unsupported, match="no C library"):
        on_kernel(lambda _, x: jnp.sin(x), (), np.ones((2, 3)), Warps(1))


def test_a_run_that_the_card_cannot_hold_goes_to_vmap(monkeypatch):
    with laid_out(Warps(0)):
        monkeypatch.setattr(driver.card(), "free_bytes", lambda: 200_000)
        runs = [jbp.train(jbp.mlp([2, 2, 1]), XOR, jbp.delta(), subjects=n, epochs=2) for n in (10, 1000)]
    assert [run.backend for run in runs] == ["kernel", "vmap"]
