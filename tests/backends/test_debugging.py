"""JAX's own ways to debug work in training."""

import jax
import jax.numpy as jnp
import pytest
import xarray as xr

import jbp

pytestmark = pytest.mark.slow


def xor(hidden="logistic", **options):
    return jbp.train(
        jbp.mlp([2, 2, 1], hidden=hidden), jbp.tasks.xor(), jbp.momentum(), **{"epochs": 2} | options
    )


@pytest.mark.parametrize("subjects", [1, 3])
@pytest.mark.parametrize(
    "mode",
    [jax.disable_jit, lambda: jax.debug_nans(True), lambda: jax.debug_infs(True)],
    ids=["disable_jit", "debug_nans", "debug_infs"],
)
def test_xor_trains_as_usual(mode, subjects):
    options = {
        "subjects": subjects,
        "stop": jbp.within_tolerance(0.1),
        "record": jbp.Record("error", every=1),
    }
    with mode():
        run = xor(**options)
        scores = run.score()
    usual = xor(**options)
    assert (run.backend, usual.backend) == ("vmap", "kernel")
    xr.testing.assert_allclose(run.history, usual.history)
    xr.testing.assert_allclose(scores, usual.score())


def test_subjects_that_stop_early_put_no_nan_in_the_way():
    with jax.debug_nans(True):
        run = xor(subjects=8, epochs=2000, stop=jbp.within_tolerance(0.4))
    assert (run.history["error"].count("epoch") == run.epochs).all() and run.epochs.std() > 0


class Root(jbp.Logistic):
    def __call__(self, v):
        return jnp.sqrt(v - 9)


def test_debug_nans_finds_the_operation_in_a_users_unit():
    assert xor(Root()).status.item() == "diverged"
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        xor(Root())
    with jax.debug_nans(True), jax.disable_jit(), pytest.raises(FloatingPointError, match="sqrt"):
        xor(Root())


def test_without_jit_a_lone_subjects_unit_sees_plain_numbers():
    class Spy(jbp.Logistic):
        def __call__(self, v):
            seen.append(v)
            return super().__call__(v)

    seen = []
    network = jbp.mlp([2, 2, 1], hidden=Spy())
    seen.clear()
    with jax.disable_jit():
        jbp.train(network, jbp.tasks.xor(), jbp.delta(), epochs=1)
    assert len([v.tolist() for v in seen]) == 4


class Talking(jbp.Logistic):
    def __call__(self, v):
        jax.debug.print("field {}", v)
        return super().__call__(v)


@pytest.mark.parametrize("batch_size", [1, "all"])
def test_debug_print_shows_each_presentation_to_each_subject_once(batch_size, capsys):
    run = xor(Talking(), subjects=3, batch_size=batch_size)
    jax.effects_barrier()
    assert run.backend == "vmap"
    assert capsys.readouterr().out.count("field") == 3 * 2 * (4 if batch_size == 1 else 1)
