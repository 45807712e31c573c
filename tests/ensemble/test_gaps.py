"""Missing inputs, against the same network on inputs that NumPy filled in."""

import numpy as np
import pytest

import jbp

RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.normal(3, 2, size=(24, 3))
INPUTS = np.where(RANDOM.random(WHOLE.shape) < 0.2, np.nan, WHOLE)
TARGETS = (WHOLE[:, :1] > 3).astype(float)


def train(patterns, **options):
    return jbp.train(jbp.mlp([3, 4, 1]), patterns, jbp.momentum(0.1), epochs=5, batch_size=None, **options)


@pytest.mark.parametrize("backend", ["kernel", "vmap"])
def test_each_subject_fills_gaps_from_its_own_training_rows(backend, tmp_path):
    training, test = jbp.holdout(jbp.Patterns(INPUTS, TARGETS, gaps=True), 0.25, subjects=3)
    train(training, subjects=3, backend=backend).save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc")
    for subject, (learned, held) in enumerate(zip(training.rows, test.rows, strict=True)):
        filled = np.where(np.isnan(INPUTS), np.nanmean(INPUTS[learned], axis=0), INPUTS)
        alone = train(jbp.Patterns(filled[learned], TARGETS[learned]), subjects=3, backend=backend)
        np.testing.assert_allclose(
            run.outputs(test)[subject], alone.outputs(filled[held])[subject], rtol=1e-5
        )


def test_a_filled_gap_has_a_z_score_of_zero():
    run = train(jbp.Patterns(INPUTS, TARGETS, gaps=True), subjects=2, standardise="input")
    nothing = jbp.Patterns(np.full((1, 3), np.nan), gaps=True)
    np.testing.assert_allclose(run.outputs(nothing), run.outputs(np.nanmean(INPUTS, 0)[None]), rtol=1e-5)


def test_a_gap_that_is_not_declared_is_refused():
    with pytest.raises(jbp.InputError, match="gaps=True"):
        jbp.Patterns(INPUTS, TARGETS)


def test_an_estimator_is_told_which_inputs_were_missing():
    x = np.random.default_rng(1).normal(size=(120, 2))
    unanswered = np.arange(120) % 2 == 0
    masked = np.ma.array(x, mask=np.c_[unanswered, np.zeros(120, bool)])
    model = jbp.EnsembleClassifier(random_state=0).fit(masked[:80], unanswered[:80])
    assert model.score(masked.filled(np.nan)[80:], unanswered[80:]) == 1
