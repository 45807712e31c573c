import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from typer.testing import CliRunner

import jbp
from jbp import models, vision
from jbp.cli.app import app
from jbp.models.expertise_study import study as expertise_study
from jbp.models.expertise_study.protocol import earlier_tasks
from jbp.vision.gallery import tilted


@pytest.fixture(scope="module")
def gallery():
    return vision.render_objects(3, ["cup", "can", "greeble"])


def saved(gallery, folder, renamed=None):
    for n, image in enumerate(gallery.images):
        category = (renamed or {}).get(gallery.categories[n], gallery.categories[n])
        (own := folder / category / gallery.individuals[n][-2:]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * image)).save(own / f"{n}.PNG")
    return folder


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_every_learner_finds_scikit_learns_subspace_even_when_each_row_sums_to_zero():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6)) * [5, 4, 3, 2, 0.3, 0.2] @ rng.normal(size=(6, 300))
    x -= x.mean(1, keepdims=True)
    oracle = PCA(4).fit(x)
    for method in ("pca", "hebbian", "autoencoder"):
        [found] = vision.fit_holons(x, 4, method=method)
        assert subspace_angles(found.templates.T, oracle.components_.T).max() < 0.02
        rebuilt = found.mean + found.encode(x) @ found.templates
        assert np.linalg.norm(
            rebuilt - oracle.inverse_transform(oracle.transform(x))
        ) < 0.02 * np.linalg.norm(x)
        if method != "autoencoder":
            np.testing.assert_allclose(found.variances * 40 / 39, oracle.explained_variance_, rtol=0.02)


def test_learning_in_a_basis_of_the_images_is_learning_on_pixels():
    rng = np.random.default_rng(1)
    pixels = rng.normal(size=(5, 12)) / 4
    basis, coordinates = np.linalg.qr(pixels.T)
    start = rng.normal(size=(2, 5)) / 4

    def learned(inputs, weights):
        network = jbp.mlp([inputs.shape[1], 2], output="linear", bias=False)
        run = jbp.train(
            network, jbp.Patterns(inputs), jbp.sanger(0.1), epochs=20, weights={"input->output": weights}
        )
        return run.weights["input->output"].values[0]

    np.testing.assert_allclose(
        learned(coordinates.T, start) @ basis.T, learned(pixels, start @ basis.T), atol=1e-5
    )


def test_tilting_is_a_rotation():
    image = np.random.default_rng(0).random((9, 9))
    np.testing.assert_allclose(tilted(image, 90), np.rot90(image), atol=1e-9)


@pytest.mark.slow
def test_holons_never_see_the_held_out_photographs_and_their_probes_match_plain_numpy():
    people = vision.render_people(4)
    study = models.holons(people, subjects=2, components=6)
    assert pd.Series(study.held_out).groupby(people.individuals).sum().tolist() == [1] * 4
    seen, new = (study.images[part].reshape(part.sum(), -1) for part in (~study.held_out, study.held_out))
    oracle, probes = PCA(6, svd_solver="full").fit(seen), study.probes.sel(learner="pca", subject=0)
    explained = study.variance_explained.sel(learner="pca", set="training")
    np.testing.assert_allclose(explained, oracle.explained_variance_ratio_.sum(), rtol=1e-4)
    covered = study.images[study.held_out].copy()
    covered[:, study.eyes] = 0
    whole, part = oracle.transform(new), oracle.transform(covered.reshape(4, -1))
    np.testing.assert_allclose(
        probes["eyes_covered"], (part / whole)[range(4), abs(whole).argmax(1)], atol=1e-3
    )
    assert study.eyes.start < 90 / 4 < study.eyes.stop  # the rendered pupils' row
    angles = subspace_angles(study.holons["autoencoder"][1].templates.T, oracle.components_.T)
    agreement = study.agreement.sel(pair="pca and autoencoder", subject=1)
    assert agreement.item() == pytest.approx(np.mean(np.cos(angles) ** 2), abs=1e-4)


@pytest.mark.slow
def test_both_networks_capture_98_percent_of_pcas_variance_on_orl(real_data, tmp_path):
    summary = json.loads(
        invoke("holons", real_data / "orl", "--subjects", 2, "--out", tmp_path, "--json").stdout
    )
    explained = summary["variance_explained"]
    assert (summary["stimuli"], summary["images"], summary["people"]) == ("orl", 400, 40)
    assert 0.98 * explained["pca"] <= min(explained.values()) <= max(explained.values()) == explained["pca"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["hebbian", "autoencoder"])
def test_a_network_can_be_the_face_models_pca_stage(method, rendered):
    study = models.expressions(rendered, subjects=4, components=10, method=method)
    assert study.settings["components found by"] == method and study.accuracy[0] > 0.7


@pytest.mark.slow
def test_the_control_has_an_experts_outputs_and_nothing_to_individuate(gallery):
    tasks = earlier_tasks(gallery, "greeble")
    taught = {name: (~np.isnan(targets[0])).sum() for name, targets in tasks.items()}
    kinds = {name: len(np.unique(np.nan_to_num(targets), axis=0)) for name, targets in tasks.items()}
    assert taught == {"basic": 2, "control": 5, "cup expert": 5, "can expert": 5}
    assert kinds == {"basic": 2, "control": 2, "cup expert": 4, "can expert": 4}
    assert (
        len({targets.shape for targets in tasks.values()}) == 1
    )  # so a subject draws the same weights in all


@pytest.mark.slow
def test_earlier_training_never_sees_the_novel_category(gallery):
    study = models.expertise(gallery, novel="Greeble", subjects=6)
    variance = study.example.sel(condition="basic").values[:, gallery.categories == "greeble"].var(1).mean(1)
    np.testing.assert_allclose(study.results["hidden_variance"][0, 0, :, 0], variance, rtol=1e-5)
    # Untrained weights of an expert's size are at first the initial ones, and then larger.
    scaled = study.controls["untrained weights"].results["hidden_variance"].sel(condition="cup expert")[0]
    np.testing.assert_allclose(scaled[0], study.results["hidden_variance"][0, 0, 0], rtol=1e-5)
    assert (scaled[-1] > scaled[0]).all()

    others = np.where(gallery.categories[:, None, None] == "greeble", gallery.images[:, ::-1], gallery.images)
    again = models.expertise(replace(gallery, images=others), novel="greeble", subjects=6).results
    xr.testing.assert_allclose(again["known_variance"], study.results["known_variance"])
    assert (again["hidden_variance"] != study.results["hidden_variance"]).all()


def test_a_subject_that_never_learns_ranks_last_and_two_such_tie():
    epochs = np.array([[40, np.inf, np.inf], [30, 30, 30], [20, 10, np.inf], [np.nan] * 3])[None, :, None]
    coords = {
        "novel": ["b"],
        "condition": ["basic", "control", "a expert", "b expert"],
        "practice": [5],
        "subject": [0, 1, 2],
    }
    values = xr.DataArray(epochs, coords)
    study = expertise_study.Expertise(
        None, xr.Dataset({"epochs": values, "hidden_variance": values}), None, {}
    )
    # Against basic the ratios are 2, infinite and a tie; against the control 1.5, 3 and 0.
    assert study.advantage["speed"].sel(bound="estimate").values.ravel().tolist() == [2, 1.5]
    assert study.learned.item() == pytest.approx(6 / 9)


@pytest.mark.slow
def test_expertise_on_a_folder_keeps_names_as_text(gallery, tmp_path):
    folder = saved(gallery, tmp_path / "mine", {"cup": "<b>", "can": "=$1$"})
    summary = json.loads(
        invoke("expertise", folder, "--subjects", 6, "--out", tmp_path / "out", "--json").stdout
    )
    assert summary["stimuli"] == "mine" and list(summary["by_novel"]) == ["<b>", "=$1$", "greeble"]
    table = pd.read_csv(tmp_path / "out" / "subjects.csv").query("practice == 80 and condition == 'basic'")
    assert summary["epochs_to_learn"]["basic"] == table["epochs"].median() and "'=$1$" in set(table["novel"])
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_folders_that_will_not_do_are_refused(gallery, tmp_path):
    folder = saved(gallery, tmp_path / "set")
    for arguments, complaint in [
        (["expertise", folder / "cup"], "category/individual/view"),
        (["expertise", folder, "--novel", "greble"], "Did you mean 'greeble'"),
        (["expertise", saved(gallery, tmp_path / "two", {"can": "cup"})], "3 to 12 categories"),
        (["holons", folder / "cup" / "01", "--align", "never"], "need 10 faces"),
    ]:
        result = invoke(*arguments, "--out", tmp_path / "out")
        assert result.exit_code == 1 and complaint in result.stderr
