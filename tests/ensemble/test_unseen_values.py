"""A value that is held out, masked or never drawn has no say in training."""

import numpy as np
import pytest
import xarray as xr

import jbp

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(40, 2)) / 100
TARGETS = (INPUTS[:, :1] > 0).astype(float)
NETWORK = jbp.mlp([2, 3, 1])


def train(patterns, **options):
    return jbp.train(NETWORK, patterns, jbp.momentum(0.5), **{"subjects": 2, "epochs": 20} | options)


@pytest.mark.parametrize("offset", [0, 2e9])
@pytest.mark.parametrize("outlier", [999999, 3e38])
def test_a_held_out_row_has_no_say_in_the_z_scores(offset, outlier):
    spoiled = INPUTS + offset
    spoiled[0] = outlier
    rows = [range(1, 40), range(1, 33)]  # of unequal lengths, so that one is padded
    clean, found = (
        train(jbp.Patterns(x, TARGETS).per_subject(rows), standardise=True) for x in (INPUTS, spoiled)
    )
    xr.testing.assert_allclose(found.weights, clean.weights, atol=2e-3)
    np.testing.assert_allclose(found.scaling("input")["deviation"][0], INPUTS[1:].std(0), rtol=1e-4)


@pytest.mark.parametrize("by", ["frequencies", "weights"])
def test_a_pattern_that_is_never_learned_neither_blocks_a_criterion_nor_scales_the_others(by):
    xor = jbp.tasks.xor()
    inputs, targets = np.r_[xor.inputs, [[0, 0], [1e6, 0]]], np.r_[xor.targets, [[1], [0]]]
    patterns = jbp.Patterns(inputs, targets, **{by: [1, 1, 1, 1, 0, 0]})
    run = train(patterns, subjects=8, epochs=2000, stop=jbp.within_tolerance(0.2), standardise=True)
    assert (run.status == "converged").sum() >= 4
    np.testing.assert_allclose(run.scaling("input")["mean"], 0.5)


def test_a_masked_target_is_a_dont_care():
    hidden = np.arange(40)[:, None] % 3 == 0
    masked = np.ma.array(np.where(hidden, 1 - TARGETS, TARGETS), mask=hidden)
    expected = train(jbp.Patterns(INPUTS, np.where(hidden, np.nan, TARGETS)))
    xr.testing.assert_identical(train(jbp.Patterns(INPUTS, masked)).weights, expected.weights)


MASKED = np.ma.array([[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]], mask=[[0, 0], [1, 0], [0, 0]])


@pytest.mark.parametrize(
    "use",
    [
        lambda: jbp.Patterns(MASKED, [0, 1, 0]),
        lambda: jbp.Patterns(list(MASKED), [0, 1, 0]),
        lambda: jbp.train(
            jbp.elman([2, 2, 1]), jbp.Sequences([MASKED], [np.zeros((3, 1))]), jbp.delta(), epochs=0
        ),
        lambda: jbp.Patterns(MASKED.data, [0, 1, 0], weights=MASKED[:, 0]),
        lambda: train(jbp.tasks.xor(), epochs=0, weights={"input->hidden": MASKED}),
        lambda: train(jbp.tasks.xor(), epochs=0).outputs(MASKED),
        lambda: jbp.EnsembleRegressor().fit(MASKED.data, MASKED[:, 0]),
    ],
)
def test_a_masked_value_is_missing_wherever_one_is_needed(use):
    with pytest.raises(ValueError, match=r"NaN|finite|missing|no value"):
        use()
