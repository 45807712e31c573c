import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from jbp.cli.app import app

ACTORS = {"R01": "<b>", "R02": "=1+1", "R03": r"$\frac$", "R04": "plain"}


def jbp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def photographs(folder, faces, keep=slice(None), mode="L"):
    folder.mkdir()
    rows = ["file,actor,emotion"]
    for n in np.arange(len(faces.images))[keep]:
        Image.fromarray(np.uint8(255 * faces.images[n])).convert(mode).save(folder / f"{n:02}.png")
        rows.append(f"{n:02}.png,{ACTORS[faces.actors[n]]},{faces.emotions[n]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.slow
def test_megamix_runs_with_no_data_and_says_that_its_faces_are_rendered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "megamix-results").mkdir()
    summary = json.loads(jbp("megamix", "--actor", "R03", "--subjects", 8, "--also", "svg", "--json").stdout)
    assert (summary["stimuli"], summary["subjects"], summary["continua"]) == ("rendered", 8, 15)
    assert np.argmax(summary["response_time"]) == 2 and len(set(summary["circumplex_order"])) == 6
    folder = tmp_path / "megamix-results-2"
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Rendered faces, not photographs" in page
    assert re.findall(r'src="(.{10})', page) == ["data:image"] * len(list(folder.glob("*.png")))
    assert {x.stem for x in folder.glob("*.svg")} == {x.stem for x in folder.glob("*.png")}
    times = pd.read_csv(folder / "response_time.csv")
    np.testing.assert_allclose(times.groupby("level")["estimate"].mean(), summary["response_time"], rtol=1e-4)
    assert set(times["stimuli"]) == {"rendered"}


@pytest.mark.slow
def test_expressions_on_a_folder_keeps_names_as_text_and_does_not_overwrite(rendered, tmp_path):
    folder, out = photographs(tmp_path / "<i>mine", rendered, mode="RGBA"), tmp_path / "out"
    rows = [
        f"{emotion}," + ",".join(map(str, np.roll(range(6), n)))
        for n, emotion in enumerate(rendered.emotions[:6])
    ]
    (tmp_path / "people.csv").write_text("\n".join(["shown," + ",".join(rendered.emotions[:6]), *rows]))
    options = "--subjects", 8, "--hidden", 5, "--human", tmp_path / "people.csv", "--out", out
    summary = json.loads(jbp("expressions", folder, *options, "--json").stdout)
    assert (summary["stimuli"], summary["images"], summary["actors"]) == ("<i>mine", 24, 4)
    assert summary["accuracy"] == pytest.approx(np.mean(list(summary["per_emotion"].values())))
    assert summary["accuracy"] > 0.7 and summary["error_correlation"]["df"] == 28
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;mine" in page and "<i>" not in page
    assert "'=1+1" in set(pd.read_csv(out / "subjects.csv")["actor"])
    assert "--overwrite" in jbp("expressions", folder, *options).stderr


@pytest.mark.parametrize(
    ("keep", "complaint"),
    [
        (slice(12), "at least 3 actors"),
        (np.arange(24) % 6 != 2, "Fear is posed by 0 actors"),
        (slice(0), "no rows"),
    ],
)
@pytest.mark.slow
def test_a_set_that_will_not_do_is_refused(keep, complaint, rendered, tmp_path):
    result = jbp(
        "megamix",
        photographs(tmp_path / "few", rendered, keep),
        "--align",
        "never",
        "--out",
        tmp_path / "out",
    )
    assert result.exit_code == 1 and complaint in result.stderr and not (tmp_path / "out").exists()
