"""A small experiment, for comparing the ways to divide its subjects among devices and processes."""

import jax
import numpy as np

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


def results(run):
    return [run.history["error"], run.epochs, run.recorded("output"), *run.weights.values()]


def assert_same(found, run):
    for actual, expected in zip(found, results(run), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-8)
