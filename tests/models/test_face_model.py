from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from sklearn.linear_model import LinearRegression

from jbp import models, vision
from jbp.models.expression_study.study import receptive_fields
from jbp.models.face_model import humans
from jbp.models.face_model.model import fit_without, stack_folds
from jbp.models.megamix_study import readouts
from jbp.vision import EMOTIONS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def megamix(rendered):
    return models.megamix(rendered, subjects=8, actor="r02")


@pytest.mark.parametrize(
    "study", [models.expressions, partial(models.megamix, actor="R01")], ids=["expressions", "megamix"]
)
def test_nothing_that_is_fitted_sees_the_test_actor(study, rendered):
    images = rendered.images.copy()
    images[rendered.actors == "R01"] = np.random.default_rng(0).uniform(size=(6, 292, 240))
    usual, spoilt = (
        study(faces, subjects=8).run.weights for faces in (rendered, replace(rendered, images=images))
    )
    xr.testing.assert_identical(usual.isel(subject=slice(8)), spoilt.isel(subject=slice(8)))
    assert usual.sizes["subject"] == 8 or not usual.equals(spoilt)  # the other folds do learn from that actor


def test_shuffled_labels_are_not_learned(rendered):
    shuffled = np.random.default_rng(0).permuted(rendered.emotions.reshape(4, 6), axis=1).ravel()
    true, false = (
        models.expressions(replace(rendered, emotions=e), subjects=8) for e in (rendered.emotions, shuffled)
    )
    assert true.accuracy[0] > 0.8 and false.accuracy[0] < 0.4
    assert true.notes == ["17 components, not 50: the other actors' images have no more"]


def test_receptive_fields_are_the_regression_from_components_to_pixels(rendered, megamix):
    scores = fit_without(rendered, "R02", 50, "pca", 0).project(rendered.gabor)
    folds, seen = stack_folds(["R02"], [scores], 50), rendered.actors != "R02"
    regression = LinearRegression().fit(folds.scores[0, seen], rendered.images[seen].reshape(18, -1))
    weights = megamix.run.weights["input->output"].mean("subject").values
    expected = (weights - weights.mean(0)) @ regression.coef_.T
    for field, reference in zip(receptive_fields(rendered, folds, megamix.run).values, expected, strict=True):
        assert np.corrcoef(field.ravel(), reference)[0, 1] > 0.9999


def test_megamix_discriminates_by_correlation_and_names_the_ends(rendered, megamix):
    morphs = rendered.morph(6, 8, [0.3, 0.5]).reshape(2, -1)
    measured = megamix.discrimination.sel(layer="pixels", continuum="happiness-fear", step=40)
    assert measured.item() == pytest.approx(1 - np.corrcoef(morphs)[0, 1], rel=1e-3)
    chosen = megamix.outputs.mean(["actor", "subject"]).idxmax("response")
    assert (chosen.sel(level=10) == readouts.FIRST).mean() > 0.8
    assert (chosen.sel(level=90) == readouts.SECOND).mean() > 0.8
    assert "2 training examples" in megamix.notes[-2]


def test_the_layer_that_human_scores_were_copied_from_fits_them_best(megamix, tmp_path):
    scores = megamix.discrimination.sel(layer="Gabor").mean("actor").to_series()
    rows = [
        f"{name.split('-')[1]},{name.split('-')[0]},{100 - step},{3 * x}"
        for (name, step), x in scores.items()
    ]
    (tmp_path / "people.csv").write_text("\n".join(["first,second,step,score", *rows[:40]]))
    fitted = replace(megamix, human_discrimination=models.read_discrimination(tmp_path / "people.csv"))
    assert fitted.human_fit["Gabor"].r == pytest.approx(1) and fitted.findings[3].held is True
    assert megamix.findings[3].held is None


def blends(noticed):
    """Outputs in which the nearer emotion always comes first, and the other is second only if `noticed`."""
    outputs = np.tile(np.linspace(0.01, 0.06, 6), (15, 5, 1))
    for n, (a, b) in enumerate(humans.CONTINUA.values()):
        for level in range(5):
            near, far = (a, b) if level < 3 else (b, a)
            outputs[n, level, EMOTIONS.index(near)] = 0.9
            outputs[n, level, EMOTIONS.index(far)] += 0.2 * noticed
    coords = {"continuum": list(humans.CONTINUA), "level": humans.LEVELS, "response": list(EMOTIONS)}
    return xr.DataArray(outputs, coords)


def test_the_mixed_in_emotion_scores_only_when_it_rises_in_the_ranks():
    prototypes = xr.DataArray(
        np.eye(6) + np.linspace(0.01, 0.06, 6), {"emotion": list(EMOTIONS), "response": list(EMOTIONS)}
    )
    assert (readouts.mixed_in(blends(False), prototypes).sel(share=30) == 0).all()
    # It earns 2 points, where the five others averaged 3 / 5; the four absent ones share the 1 that is left.
    np.testing.assert_allclose(
        readouts.mixed_in(blends(True), prototypes).sel(share=30), [2 - 0.6, 0.25 - 0.6]
    )


def test_boundaries_and_the_way_round_the_hexagon():
    assert readouts.crosses_boundary(blends(True)).values.tolist() == [[False, False, True, False]] * 15
    chosen = readouts.round_the_hexagon(blends(True)).idxmax("response")
    assert chosen[[0, 4, 25, 29]].values.tolist() == ["happiness", "surprise", "anger", "happiness"]


@pytest.mark.parametrize("ring", [[0, 1, 2, 3, 4, 5], [3, 2, 1, 0, 5, 4], [0, 1, 2, 3, 5, 4]])
def test_the_circumplex_recovers_a_ring_whatever_its_start_and_direction(ring):
    angles = np.argsort(ring) * np.pi / 3
    outputs = np.exp(np.cos(angles - angles[:, None])) + np.random.default_rng(0).normal(0, 0.02, (3, 6, 6))
    prototypes = xr.DataArray(
        outputs, {"actor": list("abc"), "emotion": list(EMOTIONS), "response": list(EMOTIONS)}
    )
    expected = [EMOTIONS[n] for n in (ring if ring[0] == 0 else range(6))]
    assert readouts.circular_order(readouts.circumplex(prototypes)) == expected


def test_the_talks_own_statistics_come_out():
    assert humans.kendall_tau(*humans.TALK) == pytest.approx((0.667, 0.0441), abs=5e-4)
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    fit, expected = humans.correlation(a, a + b), stats.linregress(a, a + b)
    assert (fit.r, fit.df, fit.p) == pytest.approx((expected.rvalue, 28, expected.pvalue))


def test_a_human_confusion_matrix_is_read_by_name(tmp_path):
    counts, header = np.arange(36).reshape(6, 6) + 1, ",angry,disgusted,sad,afraid,surprised,happy"
    rows = [",".join([EMOTIONS[n].upper(), *map(str, counts[n, ::-1])]) for n in (2, 0, 1, 3, 5, 4)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    np.testing.assert_allclose(
        models.read_confusions(tmp_path / "a.csv"), counts / counts.sum(1, keepdims=True)
    )
    (tmp_path / "a.csv").write_text("\n".join([header, *rows[1:]]))
    with pytest.raises(ValueError, match="one row for fear"):
        models.read_confusions(tmp_path / "a.csv")


def test_the_model_on_cafe(real_data):
    faces = vision.read_faces(real_data / "cafe")
    assert models.expressions(faces).accuracy[0] >= 0.82
    times = models.megamix(faces).response_time.mean(["actor", "subject", "continuum"])
    assert times.idxmax("level") == 50


def test_no_finding_is_tested_on_outputs_near_chance(megamix):
    guessing = replace(megamix, prototypes=1 / 6 + (megamix.prototypes - 1 / 6) / 10)
    assert {f.held for f in guessing.findings} == {None} != {f.held for f in megamix.findings}
