"""A small experiment, for comparing the ways to divide its subjects among devices and processes."""

import jax
import xarray as xr

import jbp


def xor(**changes):
    """In float64, so that rounding moves no subject's last epoch. All but one of its 14 members converge."""
    options = {
        "subjects": 7,
        "epochs": 600,
        "stop": jbp.error_below(0.01),
        "record": jbp.Record("output", every=100),
    }
    rule = jbp.momentum(jbp.Sweep([0.5, 0.7]), 0.9)
    with jax.enable_x64(True):
        return jbp.train(jbp.mlp([2, 3, 1]), jbp.tasks.xor(), rule, **options | changes)


def assert_same_xor(run, expected):
    for part in ("history", "weights", "outcomes"):
        xr.testing.assert_allclose(getattr(run, part), getattr(expected, part), rtol=1e-8, atol=0)
    xr.testing.assert_allclose(run.recorded("output"), expected.recorded("output"), rtol=1e-8, atol=0)
