from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from jbp import InputError, models, vision
from jbp.models.megamix_study import readouts
from jbp.vision import EMOTIONS
from jbp.vision.textures import noise_textures

COUNTS = (
    1 + np.random.default_rng(0).multinomial(9, [1 / 6] * 6, 24) + 12 * np.tile(np.eye(6, dtype=int), (4, 1))
)
SHARES = COUNTS / COUNTS.sum(1, keepdims=True)


def table(faces, values):
    return pd.DataFrame(values, columns=["Happy", "surprised", "AFRAID", "sad", "disgust", "angry"]).assign(
        file=faces.files
    )


def test_counts_shares_single_votes_and_ratings_give_the_same_shares(rendered):
    counts = table(rendered, COUNTS)
    votes = counts.melt("file", var_name="response")
    tables = {
        "counts": counts[::-1],
        "under a folder": counts.assign(file="stimuli\\faces/" + counts["file"]),
        "percentages": table(rendered, 100 * SHARES),
        "votes": votes.loc[votes.index.repeat(votes["value"])],
        "ratings": table(rendered, 1 + 3.9 * SHARES),
        "counted responses": votes.rename(columns={"value": "count"}),
        "two raters": pd.concat([table(rendered, 1 + scale * SHARES) for scale in (2, 4)]),
    }
    for name, each in tables.items():
        ratings = models.read_ratings(each)
        np.testing.assert_allclose(ratings.of(rendered), SHARES, atol=1e-9)
        assert ratings.are_votes == (name not in ("ratings", "two raters"))
        assert (ratings.panels is None) == (name in ("percentages", "ratings"))


def test_what_could_be_votes_or_ratings_or_a_slip_is_refused(rendered):
    uneven = table(rendered, COUNTS * np.arange(1, 25)[:, None])
    np.testing.assert_allclose(models.read_ratings(uneven, "votes").of(rendered), SHARES)
    slips = {
        "Say which": uneven,
        "0 or more": table(rendered, -COUNTS),
        "no emotion's name": uneven.assign(response="suprise"),
    }
    for message, each in slips.items():
        with pytest.raises(InputError, match=message):
            models.read_ratings(each)


def test_jaffes_own_readme_is_matched_to_its_files(rendered, tmp_path):
    (tmp_path / "README").write_text(
        "# HAP SAD SUR ANG DIS FEA PIC\n1 4.0 1.0 2.0 1.0 1.0 1.0 AB-HA1\n1 3.0 3.0 1.0 1.0 1.0 AB-HA1\n"
    )
    faces = replace(rendered, files=["happy/AB.HA1.7.tiff", *rendered.files[1:]])
    ratings = models.read_ratings(tmp_path / "README")
    assert ratings.of(faces)[0].values.tolist() == [0.75, 0.25, 0, 0, 0, 0]
    assert ratings.of(faces, 1)[0].sel(response="sadness") == 0.5
    with pytest.raises(InputError, match="name no photograph of"):
        models.expressions(faces, ratings=ratings)


def test_a_bare_name_that_several_files_share_matches_none_of_them(rendered):
    faces = replace(
        rendered, files=[f"{a}/{e}.png" for a, e in zip(rendered.actors, rendered.emotions, strict=True)]
    )
    rows = table(rendered, COUNTS)[:2].assign(file=["fear.png", "r02\\Anger.JPG"])
    assert np.flatnonzero(models.read_ratings(rows).of(faces).notnull().any("response")).tolist() == [11]


def test_the_model_is_compared_with_the_people_who_saw_these_faces(rendered):
    study = models.expressions(rendered, subjects=8, ratings=models.read_ratings(table(rendered, COUNTS)))
    people = SHARES.reshape(4, 6, 6).mean(0)
    np.testing.assert_allclose(study.people, people)
    np.testing.assert_allclose(study.people_right, people.diagonal())
    found = {claim.text: x for claim, x in study.measurements.items()}
    by_actor = [
        stats.pearsonr(a, b)[0]
        for a, b in zip(study.responses.values.reshape(4, -1), SHARES.reshape(4, -1), strict=True)
    ]
    assert found["Its responses correlate highly with people's"].estimate == pytest.approx(np.mean(by_actor))
    accuracy = study.findings[0]
    assert accuracy.held and study.accuracy[0] > people.diagonal().mean() + 0.05  # better is no failure
    assert study.control.accuracy[0] < 0.4


@pytest.mark.slow
def test_megamix_on_noise_supports_nothing():
    study = models.megamix(noise_textures(4, seed=5), subjects=8)
    verdicts = [finding.verdict for finding in study.findings]
    assert "not specific" in verdicts and not any(finding.held for finding in study.findings)


@pytest.mark.slow
def test_the_circumplex_is_tested_only_against_peoples_own(rendered):
    study = models.megamix(rendered, subjects=8, actor="R02")
    assert study.human_order is None and study.findings[5].held is None
    copied = np.tile(study.prototypes.mean(["actor", "subject"]), (4, 1))
    rated = replace(study, ratings=models.read_ratings(table(rendered, copied)))
    assert rated.human_order == study.circumplex_order
    assert [x.estimate for x in list(rated.measurements.values())[5:]] == pytest.approx([6, 1])
    assert readouts.shared_neighbours(list(EMOTIONS), [*EMOTIONS[:4], "anger", "disgust"]) == 4


def test_a_boundary_effect_that_is_only_the_middle_steps_is_matched_away():
    across = xr.DataArray(np.eye(4, dtype=bool)[[1, 2, 1, 1, 2, 0]], dims=["continuum", "step"])
    humped = xr.DataArray(np.arange(6)[:, None] + [0, 3, 3, 0], dims=across.dims)
    assert readouts.matched_boundary_effect(humped + 0.25 * across, across) == pytest.approx(0.25)


@pytest.mark.slow
def test_untrained_units_respond_with_the_eyes_covered_but_complete_nothing():
    study = models.holons(vision.render_people(6), subjects=2, components=12)
    found = {claim.text: x for claim, x in study.measurements.items()}
    assert found["A holon responds with the eyes covered"].control.estimate > 0.5
    completed = found["A partial match is completed"]
    assert abs(completed.control.estimate) < 0.1 < completed.estimate
